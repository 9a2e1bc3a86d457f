"""What the page's scripts draw, and the view to which each finding leads."""

from typing import TYPE_CHECKING, Any

import polars as pl

from perfloom.analysis import Top
from perfloom.analysis.heat import Heat, HeatMap
from perfloom.diagnose import Diagnosis
from perfloom.diagnose.evidence import Evidence
from perfloom.model.finding import Finding
from perfloom.names import MPI_PATTERN, STARTUP_PATTERN, labelled_name
from perfloom.report.headline import ACTIVITY_LABELS
from perfloom.report.page.flame import LONGEST_NAME, flames_data, named, rounded
from perfloom.report.page.timeline import timeline_data
from perfloom.report.text import Labels, labels_in

if TYPE_CHECKING:
    from perfloom.analysis.scaling_curves import Curve, ScalingCurves

TITLES = {
    "scaling": "Scaling",
    "roofline": "Roofline",
    "kernels": "Kernels",
    "timeline": "Timeline",
    "phases": "Time profile",
    "flame": "Flame graph",
    "heat": "Heat map",
    "ranks": "Time by rank",
    "matrix": "Communication matrix",
    "sizes": "Message sizes",
    "tree": "Call tree",
    "flat": "Flat profile",
}
# The first of a rule's views that the page has shows its evidence. The flame graph is always there.
_EVIDENCE = {
    "load-imbalance": ("heat",),
    "late-sender": ("timeline",),
    "late-receiver": ("timeline",),
    "collective-wait": ("timeline",),
    "mpi-time": ("timeline", "heat"),
    "startup-cost": ("phases", "ranks"),
    "small-messages": ("sizes",),
    "scaling": ("scaling",),
    "hot-path": (),
}
_MATRIX_SIDE = 256
_LEADING = 30
_MOST_POINTS = 200


def view_data(evidence: Evidence, scaling: "ScalingCurves | None") -> dict[str, Any]:
    """By the keys of TITLES, without the views that the data does not support."""
    diagnosis, timeline, phases = evidence.diagnosis, evidence.timeline(), evidence.time_profile()
    heat, sizes, roofline = evidence.heat_map(), evidence.message_sizes(), evidence.roofline()
    ranks, gpu, labels = diagnosis.time_by_rank, diagnosis.gpu, labels_in(diagnosis.top.rows)
    notes = evidence.graph.notes if evidence.graph else ()
    views: dict[str, Any] = {
        "scaling": scaling and _scaling(scaling, labels),
        "timeline": timeline and timeline_data(*timeline, notes, labels),
        "phases": phases
        and {**named(phases.names, labels), "shares": rounded(phases.shares, 3), "duration": phases.duration},
        "roofline": None if roofline is None else _roofline(roofline, labels),
        "kernels": {} if gpu and gpu.kernels.height else None,
        "flame": flames_data(evidence.flames(), labels),
        "heat": heat and _heat(heat, labels),
        "ranks": {
            "rank": ranks["rank"],
            "parts": [[label, rounded(ranks[name].to_numpy())] for name, label in ACTIVITY_LABELS.items()],
        }
        if ranks.height > 1
        else None,
        "matrix": None
        if diagnosis.comm_matrix is None
        else matrix_data(diagnosis.comm_matrix, diagnosis.info.ranks),
        "sizes": None if sizes is None else sizes.to_dict(),
        "tree": {} if diagnosis.profile.tree.depth.any() else None,
        "flat": {},
    }
    return {view: data for view, data in views.items() if data is not None}


def leads(diagnosis: Diagnosis, views: dict[str, Any]) -> list[dict[str, Any]]:
    """For each finding: its `view`, and the call `path` and `ranks` to point out there."""
    kernels = set(diagnosis.gpu.kernels["name"]) if diagnosis.gpu else set()

    def view(finding: Finding) -> str:
        wanted: tuple[str, ...] = _EVIDENCE.get(finding.rule, ("timeline", "kernels"))
        if len(finding.call_path) == 1 and finding.call_path[0] in kernels:
            on_roof = finding.call_path[0][:LONGEST_NAME] in views.get("roofline", {}).get("names", ())
            wanted = ("roofline",) if on_roof and finding.rule.endswith("-bound") else ("kernels",)
        return next((each for each in wanted if each in views), "flame")

    return [
        {
            "view": view(finding),
            "path": [name[:LONGEST_NAME] for name in finding.call_path],
            "ranks": finding.ranks,
        }
        for finding in diagnosis.findings
    ]


def leading_functions(tops: list[Top]) -> list[tuple[str, bool]]:
    """The functions that get the clearest colours, costliest first, and whether each belongs to MPI."""
    shares = pl.concat(
        top.rows.head(_LEADING).select("name", share=pl.col("exclusive") / (top.total or 1)) for top in tops
    )
    names = shares.group_by("name").sum().sort("share", "name", descending=True).head(_LEADING)
    is_mpi = pl.col("name").str.contains(f"{MPI_PATTERN}|{STARTUP_PATTERN}")
    return names.select(pl.col("name").str.head(LONGEST_NAME), is_mpi=is_mpi).rows()


def _heat(heat: HeatMap, labels: Labels) -> dict[str, Any]:
    def of_scope(scope: Heat) -> dict[str, Any]:
        return {**vars(scope), "largest": rounded(scope.largest), "least": rounded(scope.least)}

    scopes = {"self": of_scope(heat.exclusive), "total": of_scope(heat.inclusive)}
    return {
        **named(heat.names, labels),
        "functions": heat.functions,
        "first": heat.first,
        "last": heat.last,
        **scopes,
    }


def matrix_data(pairs: pl.DataFrame, ranks: int) -> dict[str, Any]:
    ends = pl.col("sender", "receiver")
    ranks = max(ranks, pairs.select(pl.max_horizontal(ends).max()).item() + 1 if pairs.height else 0)
    block = -(-ranks // _MATRIX_SIDE)
    cells = pairs.group_by(ends // block).agg(pl.col("messages", "bytes").sum()).sort("sender", "receiver")
    return {"ranks": ranks, "block": block, **cells.to_dict()}


def _roofline(points: pl.DataFrame, labels: Labels) -> dict[str, Any]:
    shown = points.head(_MOST_POINTS)
    return {
        **named(shown["name"], labels),
        **shown.drop("name").to_dict(),
        "leftOut": points.height - shown.height,
    }


def _scaling(curves: "ScalingCurves", labels: Labels) -> dict[str, Any]:
    limits = curves.limits
    return {
        "unit": limits.unit,
        "metric": limits.metric,
        "mode": limits.mode,
        "sizes": limits.sizes["size"],
        "efficiency": limits.sizes["efficiency"],
        "grid": curves.grid,
        "ideal": curves.ideal,
        "curves": [_curve(curve, labels) for curve in (curves.whole, *curves.paths)],
    }


def _curve(curve: "Curve", labels: Labels) -> dict[str, Any]:
    path = [name[:LONGEST_NAME] for name in curve.path]
    label = (
        " in ".join(labelled_name(name, labels.get(name)) for name in curve.path[:-3:-1]) or "the whole run"
    )
    return {**curve._asdict(), "path": path, "name": path[-1] if path else label, "label": label}
