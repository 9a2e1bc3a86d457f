"""The spans of a log: entry methods, idle time, packing, and the user's bracketed events."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from perfloom._native import spans as nesting
from perfloom._native import tree as tree_scans
from perfloom._native.arrays import Bools, Indexes, Ints
from perfloom.formats.projections.log import ENTRY, Log, Record
from perfloom.formats.projections.symbols import Symbols
from perfloom.model.arrays import indexes, look_up
from perfloom.model.lookup import innermost_spans
from perfloom.model.part import Paths, Spans, unpack_nested
from perfloom.model.stretches import EARLIEST, LATEST

_BEGINS = (Record.BEGIN_PROCESSING, Record.BEGIN_IDLE, Record.BEGIN_PACK, Record.BEGIN_UNPACK)
# These are logged once the user's event is over, with the times that the user gives.
_OUT_OF_TURN = (Record.USER_EVENT_PAIR, Record.USER_BRACKETED_NOTE)
_BRACKETS = (Record.BEGIN_USER_EVENT_PAIR, Record.END_USER_EVENT_PAIR, Record.USER_EVENT_PAIR)
_BRACKET_ID, _NESTED_ID = 1, 5


class Brackets(NamedTuple):
    start: Ints
    end: Ints
    frame: Indexes

    def where(self, kept: Bools) -> "Brackets":
        return Brackets(self.start[kept], self.end[kept], self.frame[kept])


class Nested(NamedTuple):
    spans: Spans
    paths: Paths
    span_of_row: Indexes
    crossing: Brackets  # those that start in one entry method and end in another, and so are no spans
    problems: dict[str, int]


def nest(log: Log, symbols: Symbols) -> Nested:
    # A record that ends an entry method may name another one, so records are paired by their kind alone.
    kind = np.full(256, -1, np.int32)
    for number, begin in enumerate(_BEGINS):
        kind[[begin, begin + 1]] = number
    key, enters = kind[log.record], np.isin(log.record, _BEGINS)
    time = log.time.copy()
    time[log.rows(*_OUT_OF_TURN)] = 0
    time = np.where(key >= 0, time, np.maximum.accumulate(time))
    nested, span_of_row = nesting.nest_events(time, key, enters)
    # The entry method that ends the program is still running when the log is closed.
    misnested, stray, left_open, backwards = nested[2]
    repairs = (misnested, stray, max(left_open - log.is_whole, 0), backwards)
    spans, _, problems = unpack_nested((*nested[:2], repairs))

    begins = np.flatnonzero(enters)
    frame = indexes([-1, symbols.idle, symbols.pack, symbols.unpack])[key[begins]]
    frame[frame < 0] = symbols.entry_frames(log.field(ENTRY, begins[frame < 0]))
    brackets = _brackets(log, symbols)
    fits = _fit(spans, brackets)
    if not fits.any():
        path_parent, path_frame, node = tree_scans.intern(spans.parent, frame)
        return Nested(
            spans._replace(node=node), Paths(path_parent, path_frame), span_of_row, brackets, problems
        )

    inside = brackets.where(fits)
    start, end, frame = (
        np.r_[spans.start, inside.start],
        np.r_[spans.end, inside.end],
        np.r_[frame, inside.frame],
    )
    order = np.lexsort((-end, start))
    spans, paths, crossed = unpack_nested(nesting.nest_intervals(start[order], end[order], frame[order]))
    problems = {text: problems.get(text, 0) + crossed.get(text, 0) for text in problems | crossed}
    return Nested(spans, paths, look_up(np.argsort(order), span_of_row), brackets.where(~fits), problems)


def _brackets(log: Log, symbols: Symbols) -> Brackets:
    rows = log.rows(*_BRACKETS)
    columns = (log.record[rows], log.time[rows], log.field(_BRACKET_ID, rows), log.field(_NESTED_ID, rows))
    opened: dict[tuple[bool, int, int], list[int]] = defaultdict(list)
    found = []
    for record, time, id_, nested_id in zip(*(column.tolist() for column in columns), strict=True):
        starts = opened[record == Record.USER_EVENT_PAIR, id_, nested_id]
        if record != Record.BEGIN_USER_EVENT_PAIR and starts:
            start = starts.pop()
            found.append((start, max(start, time), id_))
        elif record != Record.END_USER_EVENT_PAIR:
            starts.append(time)
    # The outer of two that share their times ends last.
    first, last, ids = np.array(found[::-1], np.int64).reshape(-1, 3).T
    return Brackets(first, last, symbols.bracket_frames(ids))


def _fit(spans: Spans, brackets: Brackets) -> Bools:
    """Whether a bracket lies within every span that it starts or ends in."""
    first, last = span_around(spans, brackets.start), span_around(spans, brackets.end)
    room_after, room_before = np.append(spans.end, LATEST)[first], np.append(spans.start, EARLIEST)[last]
    return np.asarray((room_after >= brackets.end) & (room_before <= brackets.start))


def span_around(spans: Spans, times: Ints) -> Indexes:
    """The innermost span that starts before each time and ends after it."""
    return innermost_spans(spans._replace(end=spans.end - 1), times, before=True)
