"""Cost by call path and by function."""

import numpy as np
import plotly.graph_objects as go

from perfloom import analysis
from perfloom.analysis.flames import flames
from perfloom.errors import UsageError
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace, as_profile
from perfloom.model.units import format_count, format_share, format_value
from perfloom.report.plots.palette import INK, LINE, Palette
from perfloom.report.plots.parts import Names, figure, height_for, quantity, rows_axis

_MOST_NODES = 3000
_LEVELS_AT_ONCE = 24


def flame_graph(data: Profile | Trace, metric: str | None = None, *, inverted: bool = False) -> go.Figure:
    """The call tree as an icicle, summed over locations. `inverted` puts callers under their callees."""
    profile, colour, named = as_profile(data), Palette(data), Names(data)
    found = profile.additive_metric(metric, "a flame graph")
    summed = profile.select_metrics(found.name).aggregate()
    own = summed.exclusive(found.name)
    if (total := own.sum()) <= 0:
        raise UsageError(f"a flame graph needs costs above zero, and {found.name!r} adds up to {total:g}")
    both = flames(summed, found.name, most_values=_MOST_NODES, ranks=np.empty(0, np.int64))
    flame = both.inverted if inverted else both.top_down
    names, depths = flame.nodes["name"].to_list(), flame.nodes["depth"].to_list()
    parents, inclusive = _parents(depths), np.r_[total, flame.inclusive[0]]
    # Sums of floats can put children above their parent, and Plotly then draws nothing from totals.
    remainder = np.maximum(inclusive - np.bincount(parents, inclusive[1:], len(inclusive)), 0)
    icicle = go.Icicle(
        ids=[str(box) for box in range(len(inclusive))],
        parents=["", *map(str, parents)],
        labels=["all", *map(named.short, names)],
        values=remainder,
        branchvalues="remainder",
        hovertext=[
            named.hover(name, f"{format_value(value, found.unit)}, {format_share(value / total)}")
            for name, value in zip(["all", *names], inclusive.tolist(), strict=True)
        ],
        hoverinfo="text",
        marker={"colors": [LINE, *map(colour, names)]},
        leaf={"opacity": 1},
        textfont={"color": INK},
        tiling={"orientation": "v"},
        maxdepth=_LEVELS_AT_ONCE,
        sort=False,
    )
    levels = max(depths) + 2
    notes = [
        f"{found.name}, {format_value(total, found.unit)} over all locations",
        f"{format_count(flame.left_out, 'small call path')} left out" if flame.left_out else "",
        f"callers up to {both.inverted_levels} levels" if inverted and both.inverted_levels else "",
        "click a box for deeper levels" if levels > _LEVELS_AT_ONCE else "",
        "costs below zero have no width" if own.min() < -1e-6 * total else "",
    ]
    title = "Inverted flame graph" if inverted else "Flame graph"
    return figure(title, [icicle], notes, height=height_for(min(levels, _LEVELS_AT_ONCE), 30))


def _parents(depths: list[int]) -> list[int]:
    """From depths in pre-order. Box 0 holds all, and the others follow it."""
    parents, open_boxes = [], [0]
    for box, depth in enumerate(depths, 1):
        parents.append(open_boxes[depth])
        open_boxes[depth + 1 :] = [box]
    return parents


def flat_profile(data: Profile | Trace, metric: str | None = None, *, n: int = 20) -> go.Figure:
    """The own cost of the `n` costliest functions, or of all for 0."""
    top = analysis.top(data, metric, n)
    scope = "exclusive" if top.rows["exclusive"].count() else "inclusive"
    names, named = top.rows["name"].to_list(), Names(data)
    bars = go.Bar(
        x=top.rows[scope].to_list(),
        y=list(range(len(names))),
        orientation="h",
        marker={"color": list(map(Palette(data), names))},
        hovertext=[
            named.hover(name, f"self {format_value(own, top.unit)}", f"total {format_value(whole, top.unit)}")
            for name, own, whole in top.rows["name", "exclusive", "inclusive"].iter_rows()
        ],
        hoverinfo="text",
    )
    return figure(
        "Flat profile",
        [bars],
        [f"{len(names):,} of {top.functions:,} functions" if len(names) < top.functions else ""],
        xaxis={"title": quantity(f"{scope} {top.metric} over all locations", top.unit)},
        yaxis=rows_axis([named.short(name) for name in names]),
        height=height_for(len(names)),
    )
