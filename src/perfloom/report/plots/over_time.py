"""What a trace's locations do over time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import plotly.graph_objects as go
import polars as pl

from perfloom import diagnose
from perfloom.analysis.lane_marks import Marks
from perfloom.analysis.lanes import NOTHING, Lanes
from perfloom.diagnose.evidence import Evidence
from perfloom.errors import UsageError
from perfloom.model.trace import Trace, require_trace
from perfloom.report.page.timeline import lane_title, thinned
from perfloom.report.plots.palette import ALERT, INK, QUIET, Palette
from perfloom.report.plots.parts import Names, figure, height_for, rows_axis, text

# Plotly makes an element of each bar, so a figure gets the room of one in so many runs on a page.
_PAGE_SHARES = 20
_IN_LEGEND = 10
_MOST_LABELS = 48
_NO_SPANS = "the trace has no regions that take time"
_TIME_AXIS = {"title": "time since the start (s)"}


def timeline(trace: Trace) -> go.Figure:
    """The innermost function of each location, with messages, waits and the critical path over it."""
    evidence = Evidence(diagnose.run(require_trace(trace)), _PAGE_SHARES)
    if not (drawn := evidence.timeline()):
        raise UsageError(_NO_SPANS)
    lanes, marks = drawn
    rows = rows_axis([text(lane_title(location)) for location in lanes.locations.iter_rows(named=True)])
    step = -(-len(lanes.lanes) // _MOST_LABELS)
    return figure(
        "Timeline",
        [*_bars(lanes, Palette(trace), Names(trace)), *(_lines(marks) if marks else ())],
        [*thinned(lanes, marks), *(evidence.graph.notes if evidence.graph else ())],
        barmode="overlay",
        showlegend=True,
        xaxis=_TIME_AXIS,
        yaxis={**rows, "tickvals": rows["tickvals"][::step], "ticktext": rows["ticktext"][::step]},
        height=height_for(max(len(lanes.lanes), 9), 32),
    )


def _bars(lanes: Lanes, colour: Palette, named: Names) -> Iterator[go.Bar]:
    pieces = pl.concat(
        pl.DataFrame(
            {
                "function": lane.function[:-1],
                "start": lane.start[:-1] / 1e9,
                "time": np.diff(lane.start) / 1e9,
            }
        ).with_columns(lane=row)
        for row, lane in enumerate(lanes.lanes)
    ).filter(pl.col("function") != NOTHING)
    longest = pieces.group_by("function").agg(pl.col("time").sum()).sort("time", "function", descending=True)
    leading = longest["function"].head(_IN_LEGEND).to_list()

    def bars(rows: pl.DataFrame, name: str, colours: Any, in_full: str, **more: Any) -> go.Bar:
        return go.Bar(
            name=name,
            base=rows["start"].to_list(),
            x=rows["time"].to_numpy(),
            y=rows["lane"].to_numpy(),
            customdata=rows["time"].to_numpy(),
            orientation="h",
            width=0.8,
            marker={"color": colours, "line": {"width": 0}},
            hovertemplate=in_full + "<br>%{customdata:.3~s}s<extra></extra>",
            **more,
        )

    for function in leading:
        name = lanes.names[function]
        yield bars(pieces.filter(function=function), named.short(name), colour(name), named.hover(name))
    if (others := pieces.filter(~pl.col("function").is_in(leading))).height:
        names = lanes.names.gather(others["function"]).to_list()
        hovers = {name: named.hover(name) for name in set(names)}
        yield bars(
            others,
            "other functions",
            list(map(colour, names)),
            "%{hovertext}",
            hovertext=[hovers[name] for name in names],
        )


def _lines(marks: Marks) -> Iterator[go.Scatter]:
    sorts = (
        ("messages", marks.messages.rows, "target", 0, {"color": QUIET, "width": 1}),
        ("waits", marks.waits.rows, "lane", 0.3, {"color": ALERT, "width": 3}),
        ("critical path", marks.path.rows, "lane", -0.3, {"color": INK, "width": 3}),
    )
    for name, rows, last_lane, offset, line in sorts:
        if rows.height:
            gap = np.full(rows.height, np.nan)
            x = np.column_stack([rows["start"].to_numpy(), rows["end"].to_numpy(), gap]).ravel() / 1e9
            y = np.column_stack([rows["lane"].to_numpy(), rows[last_lane].to_numpy(), gap]).ravel() + offset
            yield go.Scatter(name=name, x=x, y=y, mode="lines", line=line, hoverinfo="skip")


def time_profile(trace: Trace) -> go.Figure:
    """The share of each of the main functions in each slice of the run."""
    if not (phases := Evidence(diagnose.run(require_trace(trace))).time_profile()):
        raise UsageError(_NO_SPANS)
    colour, named, bins = Palette(trace), Names(trace), phases.shares.shape[1]
    width = phases.duration / bins
    parts = [(named.short(name), named.hover(name), colour(name)) for name in phases.names]
    parts.append(("other functions", "other functions", "#888888"))
    bars = [
        go.Bar(
            name=name,
            x=(np.arange(bins) + 0.5) * width,
            y=shares,
            width=width,
            marker={"color": shade, "line": {"width": 0}},
            hovertemplate=in_full + "<br>%{y:.1%}<extra></extra>",
        )
        for (name, in_full, shade), shares in zip(parts, phases.shares, strict=True)
        if shares.any()
    ]
    return figure(
        "Time profile",
        bars,
        barmode="stack",
        showlegend=True,
        xaxis=_TIME_AXIS,
        yaxis={"title": "share of the recorded time", "tickformat": ".0%"},
    )
