"""Cost by rank."""

import plotly.graph_objects as go
import polars as pl

from perfloom import analysis
from perfloom.analysis.heat import heat_map
from perfloom.errors import UsageError
from perfloom.model.metric import Scope
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace, as_profile
from perfloom.model.units import format_value
from perfloom.report.headline import ACTIVITY_LABELS
from perfloom.report.plots.palette import ACTIVITY_COLOURS
from perfloom.report.plots.parts import Names, figure, height_for, hover, quantity, rows_axis

_MOST_RANKS = 256


def time_by_rank(data: Profile | Trace, metric: str | None = None) -> go.Figure:
    """Each rank's computation, MPI, idle time and start-up as a stacked bar."""
    found = as_profile(data).additive_metric(metric, "dividing time among ranks")
    rows = analysis.time_by_rank(data, found.name)
    group = max(-(-rows.height // _MOST_RANKS), 1)
    rows = rows.with_columns(bar=pl.int_range(pl.len()) // group)
    rows = (
        rows.sort("computation", descending=True, maintain_order=True).unique("bar", keep="first").sort("bar")
    )
    ranks = ["mean" if rank is None else str(rank) for rank in rows["rank"]]
    bars = [
        go.Bar(
            name=title,
            x=ranks,
            y=rows[activity].to_list(),
            marker={"color": ACTIVITY_COLOURS[activity], "line": {"width": 0}},
            hovertext=[
                hover(f"rank {rank}", f"{title} {format_value(value, found.unit)}")
                for rank, value in zip(ranks, rows[activity], strict=True)
            ],
            hoverinfo="text",
            textposition="none",
        )
        for activity, title in ACTIVITY_LABELS.items()
        if rows[activity].abs().sum()
    ]
    return figure(
        "Time by rank",
        bars,
        [f"of every {group} ranks, the one that computes longest" if group > 1 else ""],
        barmode="relative",
        bargap=0.2 if rows.height <= 64 else 0,
        showlegend=True,
        xaxis={"title": "rank", "type": "category", "nticks": 17},
        yaxis={"title": quantity(found.name, found.unit)},
    )


def ranks_by_functions(
    data: Profile | Trace, metric: str | None = None, *, n: int = 20, scope: Scope = "exclusive"
) -> go.Figure:
    """A heat map of up to `n` of the costliest functions on every rank."""
    if scope not in ("exclusive", "inclusive"):
        raise UsageError(f"the scope must be 'exclusive' or 'inclusive', not {scope!r}")
    if n < 1:
        raise UsageError(f"the number of functions must be at least 1, not {n}")
    profile = as_profile(data)
    found = profile.additive_metric(metric, "a heat map")
    heat = heat_map(profile, found.name, most_rows=n, most_columns=_MOST_RANKS)
    if heat is None:
        raise UsageError(f"a heat map needs the {found.name} of two ranks or more, each on its own")
    values = (heat.exclusive if scope == "exclusive" else heat.inclusive).largest
    ranks = [
        str(first) if first == last else f"{first}-{last}"
        for first, last in zip(heat.first, heat.last, strict=True)
    ]
    named = Names(data)
    cells = go.Heatmap(
        z=values,
        x=ranks,
        zmin=min(values.min(), 0),
        zmax=values.max(),
        colorscale="Viridis",
        colorbar={"title": {"text": quantity(f"{scope} {found.name}", found.unit), "side": "right"}},
        hovertext=[
            [
                named.hover(name, f"rank {rank}", format_value(value, found.unit))
                for rank, value in zip(ranks, row, strict=True)
            ]
            for name, row in zip(heat.names, values.tolist(), strict=True)
        ],
        hoverinfo="text",
    )
    notes = [
        f"{len(values):,} of {heat.functions:,} functions" if len(values) < heat.functions else "",
        "a column shows the largest value of its ranks" if (heat.last > heat.first).any() else "",
    ]
    return figure(
        "Ranks by functions",
        [cells],
        notes,
        xaxis={"title": "rank", "type": "category", "nticks": 17},
        yaxis=rows_axis([named.short(name) for name in heat.names]),
        height=height_for(len(values)),
    )
