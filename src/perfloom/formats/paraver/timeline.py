"""One thread's spans, from the events that enter and leave regions and from the states between them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfloom._native import spans as nesting
from perfloom._native import tree as tree_scans
from perfloom._native.arrays import Bools, Indexes, Ints
from perfloom.formats.tour import tour
from perfloom.model.arrays import indexes, look_up
from perfloom.model.part import Paths, Spans, unpack_nested
from perfloom.model.stretches import EARLIEST, LATEST, Stretches


class Crossings(NamedTuple):
    """Events that enter a frame, or leave where `frame` is -1. A leave ends the last region of its type."""

    time: Ints
    type: Indexes
    frame: Indexes


class Timeline:
    """`frame` has each span's frame, and `entered` the span of each crossing that enters one."""

    def __init__(
        self, crossings: Crossings, recursive: Bools, states: tuple[Ints, Ints, Indexes], last_time: int
    ) -> None:
        time, type_, frame = _with_implied_leaves(crossings, recursive)
        enters = frame >= 0
        nested, _ = nesting.nest_events(
            np.append(time, last_time), np.append(type_, np.int32(-1)), np.append(enters, False)
        )
        regions, _, self.problems = unpack_nested(nested)

        roots = np.flatnonzero(regions.parent < 0)
        before, start, end, state_frame = _outside(regions.start[roots], regions.end[roots], *states)
        at = np.append(roots, len(regions.start))[before]
        self.entered = indexes(np.arange(len(regions.start)))
        self.entered += np.cumsum(np.bincount(at, minlength=len(regions.start) + 1), dtype=np.int32)[:-1]
        fillers = at + np.arange(len(at))

        def merged(of_regions: NDArray[Any], of_states: Any) -> NDArray[Any]:
            column = np.empty(len(of_regions) + len(fillers), of_regions.dtype)
            column[self.entered], column[fillers] = of_regions, of_states
            return column

        parent = merged(look_up(self.entered, regions.parent), -1)
        self.frame: Indexes = merged(frame[enters], state_frame)
        path_parent, path_frame, node = tree_scans.intern(parent, self.frame)
        self.spans = Spans(merged(regions.start, start), merged(regions.end, end), parent, node)
        self.paths = Paths(path_parent, path_frame)

        self._times, span, entering = tour(self.spans)
        self._open: Indexes = np.r_[np.int32(-1), np.where(entering, span, parent[span])]

    def before(self, times: Ints) -> Indexes:
        """The innermost span that is open just before each time."""
        return self._open.take(np.searchsorted(self._times, times, "left"))

    def after(self, times: Ints) -> Indexes:
        return self._open.take(np.searchsorted(self._times, times, "right"))

    def before_sorted(self, times: Ints) -> Indexes:
        """Like `before`, and faster for times that are in order and outnumber the spans."""
        passed = np.searchsorted(times, self._times, "right")
        return np.repeat(self._open, np.diff(passed, prepend=0, append=len(times)))

    def starting(self, times: Ints, wanted: Bools) -> Indexes:
        """A wanted span that starts at each time. Times that repeat in a row take such spans in turn."""
        spans = np.flatnonzero(wanted)
        first, last = (np.searchsorted(self.spans.start[spans], times, side) for side in ("left", "right"))
        rows = np.arange(len(times))
        turn = rows - np.maximum.accumulate(rows * (np.diff(times, prepend=0) != 0))
        return look_up(spans, np.where(first < last, np.minimum(first + turn, last - 1), -1))


def simultaneous(time: Ints, anchors: Ints) -> Indexes:
    """For each row, the last of the anchor rows up to it, else the next, that has the same time, or -1."""
    rows_until_next = np.diff(anchors, prepend=0, append=len(time))
    anchor = np.repeat(np.arange(-1, len(anchors), dtype=np.int32), rows_until_next)
    anchor_time = np.r_[-1, time[anchors], -1]
    later = np.flatnonzero(np.repeat(anchor_time[:-1], rows_until_next) != time)
    anchor[later] = np.where(anchor_time[anchor[later] + 2] == time[later], anchor[later] + 1, -1)
    return anchor


def _with_implied_leaves(crossings: Crossings, recursive: Bools) -> Crossings:
    """To Paraver a value holds until the next. Where leaves are missing, a value so ends the one before."""
    enters = crossings.frame >= 0
    surplus = np.bincount(crossings.type, 2.0 * enters - 1, len(recursive))
    implied = []
    for type_ in np.flatnonzero((surplus > 1) & ~recursive):
        rows = np.flatnonzero(crossings.type == type_)
        implied.append(rows[1:][enters[rows[1:]] & enters[rows[:-1]]])
    if not implied:
        return crossings
    at = np.concatenate(implied)
    time, types, frame = crossings
    return Crossings(np.insert(time, at, time[at]), np.insert(types, at, types[at]), np.insert(frame, at, -1))


def _outside(
    root_start: Ints, root_end: Ints, start: Ints, end: Ints, frame: Indexes
) -> tuple[Ints, Ints, Ints, Indexes]:
    """The pieces of the states that lie in no region: the root that follows each, start, end and frame."""
    start = np.maximum(start, np.maximum.accumulate(np.r_[0, end])[:-1])  # the earlier of two states holds
    gaps = Stretches(np.append(EARLIEST, root_end), np.append(root_start, LATEST))
    state, start, end = gaps.clip(start, end)
    kept = (end > start) & (frame[state] >= 0)
    start, end = start[kept], end[kept]
    return np.searchsorted(root_start, start, "right"), start, end, frame[state[kept]]
