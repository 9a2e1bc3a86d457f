"""Reduces each location to its communication calls and the work between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from perfloom._native import replay as scans
from perfloom._native import tree as tree_scans
from perfloom._native.arrays import Bools, Indexes, Ints, UInt8s
from perfloom.analysis.replay.call_finder import CallFinder
from perfloom.model.arrays import indexes
from perfloom.model.frames import OUTSIDE_ANY_REGION, Kind, with_placeholders
from perfloom.model.locations import LocationKind, rank_column
from perfloom.model.part import Messages, Part
from perfloom.model.trace import Trace
from perfloom.model.tree import CallTree
from perfloom.names import MPI_PATTERN, STARTUP_PATTERN

NOT_STARTED = "(not yet started)"
IS_CALL = pl.col("name").str.contains(f"{MPI_PATTERN}|{STARTUP_PATTERN}") | (pl.col("kind") == Kind.IDLE)

Table = TypeVar("Table", bound=tuple[Any, ...])


class Ends(NamedTuple):
    """One end of each message, in the order of posting. `post` and `done` are calls; `done` may be -1."""

    post: Indexes
    done: Indexes
    time: Ints
    peer: Indexes
    communicator: Indexes
    tag: Indexes
    bytes: Ints
    link: Ints


class Shares(NamedTuple):
    """Each rank's share in each collective, in the order of posting."""

    post: Indexes
    done: Indexes
    operation: UInt8s
    communicator: Indexes
    root: Indexes


class Work(NamedTuple):
    """Exclusive time by call path between calls. Rows `first[c]` to `first[c + 1]` precede call c."""

    first: Indexes
    node: Indexes
    time: Ints


@dataclass(frozen=True, kw_only=True)
class Calls:
    """The calls of all timelines, which are the main threads and whichever other locations communicate.

    Those of timeline i run from `first[i]` to `first[i + 1]`, and do not overlap. Two are added: the first is
    the time before the location's first event, and the last is its last event. A record outside MPI is a call
    of no duration.
    """

    tree: CallTree  # the trace's, with two more roots: OUTSIDE_ANY_REGION and NOT_STARTED
    location: Indexes  # by timeline
    rank: Indexes  # by timeline
    first: Indexes
    start: Ints
    end: Ints
    node: Indexes
    span: Indexes
    work: Work

    @cached_property
    def timeline(self) -> Indexes:
        return np.repeat(np.arange(len(self.rank), dtype=np.int32), np.diff(self.first))

    def rank_of(self, call: Indexes) -> Indexes:
        return self.rank[self.timeline[call]]

    def named(self, pattern: str) -> Bools:
        return self.tree.matching(pl.col("name").str.contains(pattern))[self.node]


class Records(NamedTuple):
    sends: Ends
    receives: Ends
    shares: Shares


class _Timeline(NamedTuple):
    start: Ints
    end: Ints
    path: Indexes
    span: Indexes
    work: tuple[Indexes, Indexes, Ints]
    records: Records


def take(table: Table, rows: Any) -> Table:
    return type(table)(*(column[rows] for column in table))


def concatenate(tables: Sequence[Table]) -> Table:
    return type(tables[0])(*(np.concatenate(columns) for columns in zip(*tables, strict=True)))


def extract(trace: Trace) -> tuple[Calls, Records] | None:
    """None if no rank has events."""
    if trace.stored_profile is not None:
        trace = replace(trace, stored_profile=None)
    tree, ranks = trace.to_profile().tree, rank_column(trace.locations)
    is_main = trace.locations.select((pl.col("thread") == 0) & (pl.col("kind") != LocationKind.SAMPLER))
    marks = trace.frames.select(call=IS_CALL, idle=pl.col("kind") == Kind.IDLE).fill_null(False)
    of_part = partial(
        _of_part, marks["call"].to_numpy(), marks["idle"].to_numpy(), is_main.to_series().to_numpy()
    )

    locations, first = [], [0]
    pieces: list[list[Any]] = [[] for _ in range(7)]
    records = []
    for location, line in enumerate(trace.map(of_part, "Collecting calls")):
        if line is None or ranks[location] < 0:
            continue
        node_of = indexes(np.append(trace.nodes(location), len(tree)))
        node, (count, path, time) = node_of[line.path], line.work
        node[0] = len(tree) + 1
        for piece, column in zip(
            pieces, (line.start, line.end, node, line.span, count, node_of[path], time), strict=True
        ):
            piece.append(column)
        records.append([_renumbered(table, first[-1]) for table in line.records])
        locations.append(location)
        first.append(first[-1] + len(node))
    if not locations:
        return None
    start, end, node, span, count, work_node, time = (np.concatenate(pieces.pop(0)) for _ in range(7))
    # The native core's `long long` is another type to NumPy, for which `ufunc.at` is fifteen times slower.
    start, end, time = (column.view(np.int64) for column in (start, end, time))
    calls = Calls(
        tree=_with_placeholder_roots(tree),
        location=indexes(locations),
        rank=ranks[locations],
        first=indexes(first),
        start=start,
        end=end,
        node=node,
        span=span,
        work=Work(indexes(np.append(0, np.cumsum(count))), work_node, time),
    )
    return calls, Records(*map(concatenate, zip(*records, strict=True)))


def outermost_calls(is_call: Bools, part: Part) -> tuple[Indexes, Bools]:
    """The spans of the calls that lie in no other, and which paths are such a call or lie in one."""
    parent = part.paths.parent
    marked = is_call[part.paths.frame]
    # A leaf that holds a collective is one, whatever library it belongs to.
    holders = part.collectives.span[part.collectives.span >= 0]
    is_leaf = np.bincount(parent + 1, minlength=len(parent) + 1)[1:] == 0
    marked |= is_leaf & (np.bincount(part.spans.node[holders], minlength=len(parent)) > 0)
    inside = tree_scans.nearest_marked(parent, marked) >= 0
    outermost = inside & ~np.append(inside, False)[parent]
    return indexes(np.flatnonzero(outermost[part.spans.node])), inside


def _of_part(is_call: Bools, is_idle: Bools, is_main: Bools, part: Part) -> _Timeline | None:
    spans, collectives = part.spans, part.collectives
    communicates = part.sends.time.size or part.receives.time.size or collectives.start.size
    if part.extent is None or not (is_main[part.location] or communicates):
        return None
    span, inside = outermost_calls(is_call, part)
    begin, finish = part.extent
    span = indexes(np.concatenate([[-1], span, [-1]]))
    start, end = (np.concatenate([[begin], column[span[1:-1]], [finish]]) for column in spans[:2])
    path_of = np.append(spans.node, np.int32(len(inside)))
    finder = CallFinder(start, end, span, np.append(inside, False)[path_of])

    sends, receives = part.sends, part.receives
    completed = (receives.wait_span >= 0) | (receives.peer >= 0) | (receives.link >= 0)
    after_idling = np.append(is_idle[part.paths.frame], False)[path_of[span]]
    receive_done = finder.find(receives.wait_span, receives.time, completed, after_idling)
    posted_apart = (receives.span >= 0) & (receives.span != receives.wait_span)
    receive_post = finder.find(receives.span, receives.time, posted_apart | ~completed)
    found = (
        finder.find(sends.span, sends.time),
        finder.find(sends.wait_span, sends.time, finder.in_call[sends.wait_span]),
        np.where(receive_post == -1, receive_done, receive_post),
        receive_done,
        finder.find(collectives.span, collectives.start),
        finder.find(collectives.wait_span, collectives.end),
    )
    start, end, span, (sent, sent_done, asked, received, joined, left) = finder.with_points(found)
    return _Timeline(
        start,
        end,
        path_of[span],
        span,
        scans.split_work(spans.start, spans.end, spans.node, len(inside), start, end),
        Records(
            _ends(sends, sent, sent_done),
            _ends(receives, asked, received),
            Shares(joined, left, collectives.operation, collectives.communicator, collectives.root),
        ),
    )


def _ends(messages: Messages, post: Indexes, done: Indexes) -> Ends:
    return Ends(post, done, messages.time, messages.peer, messages.communicator, messages.tag, *messages[-2:])


def _renumbered(table: Any, first: int) -> Any:
    return table._replace(post=table.post + first, done=np.where(table.done < 0, -1, table.done + first))


def _with_placeholder_roots(tree: CallTree) -> CallTree:
    frames = with_placeholders(tree.frames, OUTSIDE_ANY_REGION, NOT_STARTED)
    frame = np.append(tree.frame, [frames.height - 2, frames.height - 1])
    return CallTree(indexes(np.append(tree.parent, [-1, -1])), indexes(frame), frames)
