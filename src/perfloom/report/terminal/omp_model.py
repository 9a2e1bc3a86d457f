"""Graphs, training, predictions and scores of the OpenMP model."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Group, RenderableType

from perfloom.model.units import format_count
from perfloom.report.terminal.parts import facts, plain, table
from perfloom.report.text import format_microseconds

if TYPE_CHECKING:
    from perfloom.openmp import Evaluation, Graph, Predictions, Training

_MOST_ROWS = 20
_MODELS = {
    "tree": "network: raw tree",
    "edges": "network: + edges",
    "weights": "network: + weights",
    "analytic": "analytic alone",
    "corrected": "analytic + network",
    "full": "full model",
}


def graph_view(graph: "Graph", output: Path | None) -> RenderableType:
    edges = ", ".join(f"{count} {name}" for name, count in Counter(it["type"] for it in graph.edges).items())
    rows = [
        ("Code", f"{graph.function} at {graph.path}:{graph.line}"),
        ("Graph", f"{format_count(len(graph.nodes), 'node')}; edges: {edges}"),
        ("Sizes", ", ".join(f"{name}={value}" for name, value in graph.sizes.items())),
        ("Threads", str(graph.threads)),
        ("Other nests", ", ".join(f"--line {line}" for line in graph.other_nests)),
        ("Written to", str(output or "")),
    ]
    loops = table(">Line", "Loop", ">Trips", ">Iterations")
    for loop in graph.loops:
        bounds = f"{loop['variable']} in range({loop['range']})" if loop["range"] else "(bounds unknown)"
        trips = f"{loop['trips']:,.1f}".removesuffix(".0")
        loops.add_row(
            str(loop["line"]), plain("  " * loop["depth"] + bounds), trips, f"{loop['iterations']:,}"
        )
    return Group(facts([row for row in rows if row[1]]), "", loops)


def training_view(training: "Training", output: Path) -> RenderableType:
    model = training.model
    counts = ((training.rows, "row"), (training.kernels, "kernel"), (training.applications, "application"))
    parts = [
        "analytic prices",
        *["network"] * bool(model.network),
        *["calibration"] * bool(model.calibration),
    ]
    return facts(
        [
            ("Fitted to", ", ".join(format_count(*it) for it in counts)),
            ("Error", f"{training.error:.2f}× on those rows; `omp evaluate` tells it for new ones"),
            ("Written to", f"{output} ({', '.join(parts)})"),
        ]
    )


def predictions_view(found: "Predictions", output: Path | None) -> RenderableType:
    if output:
        return plain(f"Wrote {format_count(len(found.rows), 'prediction')} to {output}")
    grid = table("Function", "Variant", "Sizes", ">Predicted", ">80% interval")
    for row in found.rows.head(_MOST_ROWS).rename(lambda name: name.strip().lower()).iter_rows(named=True):
        time, low, high = (format_microseconds(row[name]) for name in ("predicted_us", "low_us", "high_us"))
        grid.add_row(
            *(plain(row[name]) for name in ("function", "variant", "sizes")), time, f"{low} to {high}"
        )
    more = len(found.rows) - _MOST_ROWS
    return Group(grid, plain(f"and {more:,} more; -o writes all", "dim")) if more > 0 else grid


def evaluation_view(found: "Evaluation") -> RenderableType:
    parts: list[RenderableType] = []
    if rows := [it for it in found.rows if it["split"] == "random"]:
        grid = table("Random split", ">Error", ">NRMSE, GPU", ">NRMSE, CPU", ">In interval")
        for row in rows:
            rmse = (_number(row[name], ".4f") for name in ("nrmse_gpu", "nrmse_cpu"))
            grid.add_row(_name(row), _number(row["error"], ".2f"), *rmse, _number(row["coverage"], ".0%"))
        parts += [grid, ""]
    if rows := [it for it in found.rows if it["split"] == "application"]:
        grid = table("Application left out", ">Error", ">Regret", ">In interval", "Worst application")
        for row in rows:
            own = (it for it in found.applications if _name(it) == _name(row))
            worst = max(own, key=lambda it: it["error"])
            scores = (_number(row[name], ".2f") for name in ("error", "regret"))
            coverage = _number(row["coverage"], ".0%")
            grid.add_row(_name(row), *scores, coverage, plain(f"{worst['app']} ({worst['error']:.2f})"))
        parts += [grid, ""]
    legend = (
        "Error: the median factor between predicted and measured. NRMSE: RMSE over the range of the times.\n"
        "Regret: the chosen variant's time over the best one's, for data that starts on the host."
    )
    return Group(*parts, *(plain(line, "dim") for line in legend.splitlines()))


def _name(row: dict[str, Any]) -> str:
    return _MODELS[row["model"]] + (f" + {row['measured_rows']} rows" if row["measured_rows"] else "")


def _number(value: float | None, form: str) -> str:
    return "–" if value is None else format(value, form)
