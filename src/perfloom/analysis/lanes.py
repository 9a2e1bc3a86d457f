"""What each location does over time, in a bounded number of pieces."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from perfloom import parallel
from perfloom._native import tree as scans
from perfloom._native.arrays import Bools, Indexes, Ints
from perfloom.analysis.regions import frames_where
from perfloom.analysis.replay.graph import Graph
from perfloom.model.arrays import distinct_rows, look_up
from perfloom.model.frames import OUTSIDE_ANY_REGION, PARTS_OF_FUNCTIONS
from perfloom.model.locations import LocationKind
from perfloom.model.lookup import innermost_spans
from perfloom.model.part import Part
from perfloom.model.trace import Trace

NOTHING, _OUTSIDE = -1, 0
_GROUPS = 16
_DETAIL_SHARE = 0.3  # of a sampled lane's pieces


class Lane(NamedTuple):
    """From each `start` to the next, the innermost `function`. The last is NOTHING.

    A lane with too many spans is sampled, and has all of them only between the two times in `detail`.
    """

    start: Ints
    function: Indexes
    detail: tuple[int, int] | None = None


@dataclass(frozen=True)
class Lanes:
    """`locations` are rows of the trace's, with their `location`. Times are nanoseconds from the start."""

    names: pl.Series
    locations: pl.DataFrame
    lanes: list[Lane]
    left_out: int  # locations
    spacing: float  # of the samples
    detail: tuple[int, int]  # a lane that is unusually busy then has less


def lanes(trace: Trace, graph: Graph | None, *, most_lanes: int, most_pieces: int, ranks: Ints) -> Lanes:
    """With a graph, the times are those of its corrected clocks.

    The given `ranks` are never left out, and the stretch in full detail is around the longest wait for them.
    """
    table = trace.locations.with_row_index("location").filter(pl.col("kind") != LocationKind.SAMPLER)
    chosen = _spread(table, most_lanes, ranks)
    names, function = distinct_rows(
        pl.DataFrame({"name": [OUTSIDE_ANY_REGION]}).vstack(trace.frames[["name"]])
    )
    (first, last), pieces = trace.extent, 2 * trace.counts["spans"]
    room = most_pieces if pieces <= most_pieces else most_pieces // max(chosen.height, 1)
    reach = int((last - first) * min(room * table.height / pieces, 1) * _DETAIL_SHARE / 2)
    focus = _focus(graph, ranks) if graph and graph.wait.any() else (last - first) // 2
    slicer = _Slicer(
        trace=trace,
        graph=graph,
        function=function[1:],
        is_function=frames_where(trace, ~pl.col("kind").is_in(PARTS_OF_FUNCTIONS)),
        room=room,
        instants=_instants(first, last, max(room // 2, 1)),
        detail=(max(focus - reach, 0), focus + reach),
    )
    found = list(parallel.map_ordered(slicer, chosen["location"].to_list(), "Drawing the timeline"))
    return Lanes(
        names=names["name"],
        locations=chosen.filter([lane is not None for lane in found]),
        lanes=[lane for lane in found if lane],
        left_out=table.height - chosen.height,
        spacing=(last - first) / len(slicer.instants),
        detail=slicer.detail,
    )


def _spread(table: pl.DataFrame, most: int, ranks: Ints) -> pl.DataFrame:
    """Threads other than the main ones go first. Evenly spaced groups stay, as neighbours communicate."""
    is_main = pl.col("thread") == 0
    leading = table.filter(is_main | (pl.col("kind") == LocationKind.STREAM))
    pool = leading if table.height > most and 2 * leading.height >= most else table
    if pool.height <= most:
        return pool
    wanted = pl.col("rank").is_in(ranks[: most // 4].tolist()) & is_main
    group = pl.int_range(pl.len()) // max(most // _GROUPS, 1)
    return pool.filter(wanted | (group % -(-pool.height // most) == 0))


def _focus(graph: Graph, ranks: Ints) -> int:
    waiting = np.flatnonzero(graph.wait)
    blamed = waiting[np.isin(graph.calls.rank_of(graph.partner[waiting]), ranks)]
    calls = blamed if blamed.size else waiting
    longest = calls[graph.wait[calls].argmax()]
    return int(graph.calls.start[longest] + graph.wait[longest]) - graph.origin


def _instants(first: int, last: int, count: int) -> Ints:
    """One at random in each equal slice, because a fixed step would beat against a program's period."""
    places = (np.arange(count) + np.random.default_rng(0).random(count)) / count
    return first + (places * (last - first)).astype(np.int64)


@dataclass(frozen=True, kw_only=True)
class _Slicer:
    trace: Trace
    graph: Graph | None
    function: Indexes  # by frame
    is_function: Bools  # by frame
    room: int  # for the pieces of one lane
    instants: Ints
    detail: tuple[int, int]

    def __call__(self, location: int) -> Lane | None:
        part, place = self.trace.part(location), self.trace.locations.row(location, named=True)
        spans, paths = part.spans, part.paths
        is_main = (place["kind"], place["thread"]) == (LocationKind.THREAD, 0)
        if part.extent is None or not (len(spans.start) or is_main):
            return None
        shown = partial(self._shown, part, place["rank"])
        (first, last), edges, detail = part.extent, np.r_[spans.start, spans.end], None
        if len(edges) > self.room:
            samples = np.r_[first, self.instants[(self.instants > first) & (self.instants < last)], last]
            since, until = first + np.interp(self.detail, shown(samples), samples - first).astype(np.int64)
            close = np.unique(np.r_[since, edges[(edges > since) & (edges < until)], until])
            close = close[: self.room - len(self.instants) + 1]
            edges, detail = np.r_[samples, close], tuple(shown(close[[0, -1]]).tolist())
        time = np.unique(np.r_[first, edges, last])
        charged = scans.nearest_marked(paths.parent, self.is_function[paths.frame] | (paths.parent < 0))
        span = innermost_spans(spans, time + 1, before=True)  # in the nanosecond that begins at each time
        function = look_up(self.function[paths.frame[charged]], look_up(spans.node, span))
        if is_main:
            function[:-1] = np.maximum(function[:-1], _OUTSIDE)
        changes = np.diff(function, prepend=NOTHING - 1) != 0
        return Lane(shown(time[changes]), function[changes], detail)

    def _shown(self, part: Part, rank: int | None, time: Ints) -> Ints:
        if self.graph is None:
            return time - self.trace.extent[0]
        time = _on_common_clock(self.graph, part, rank, time) - self.graph.origin
        return np.maximum.accumulate(np.maximum(time, 0))


def _on_common_clock(graph: Graph, part: Part, rank: int | None, time: Ints) -> Ints:
    calls, clocks = graph.calls, graph.clocks
    line = np.flatnonzero(calls.location == part.location)
    if clocks.unrelated and line.size:
        # The graph has moved these calls to a common start, and the work between them must follow.
        own = np.arange(calls.first[line[0]], calls.first[line[0] + 1])
        own = own[(calls.span[own] >= 0) & (calls.end[own] > calls.start[own])]
        if own.size:
            recorded = np.c_[part.spans.start[calls.span[own]], part.spans.end[calls.span[own]]].ravel()
            shift = np.c_[calls.start[own], calls.end[own]].ravel() - recorded
            moved = np.interp(time - recorded[0], recorded - recorded[0], shift - shift[0])
            return np.asarray(time + shift[0] + moved.round().astype(np.int64))
    clock = np.flatnonzero(clocks.ranks == rank)
    return clocks.correction.apply(int(clock[0]), time) if clock.size else time
