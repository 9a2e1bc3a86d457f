"""Logical steps and lateness, after Isaacs et al.

Operations that exchange messages with each other form a phase, and phases equally far from the start form a
leap. Within a leap, sends that have equally many sends before them share a step, and receives follow as early
as they can. Operations of one step should end together, so one that ends after the others is late.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from perfloom._native import replay as scans
from perfloom._native.arrays import Bools, Indexes, Ints
from perfloom.analysis.replay import keys
from perfloom.analysis.replay.calls import Calls
from perfloom.analysis.replay.run import (
    HOW_TO_RECORD,
    Run,
    clock_warnings,
    reconstruct,
    require_communication,
)
from perfloom.errors import UsageError
from perfloom.model.arrays import indexes, look_up
from perfloom.model.trace import Trace

_KINDS = ("send", "collective", "receive", "computation")
_SEND, _COLLECTIVE, _RECEIVE, _COMPUTATION = range(len(_KINDS))


@dataclass(frozen=True)
class Lateness:
    """`rows` has `rank`, `location`, `step`, `kind`, `name`, `end_s`, `lateness_s` and `differential_s`.

    Each send, receive and collective has an odd step, and the computation before it the even one below, named
    after its costliest function. `differential_s` is the lateness that a row did not inherit from the one
    before it or from those that it waits for. `causes` sums it by `rank`, `kind` and `name`, largest first.
    `ranks` has each rank's largest `lateness_s` and the sum of its `differential_s`.
    """

    steps: int
    rows: pl.DataFrame
    causes: pl.DataFrame
    ranks: pl.DataFrame
    warnings: tuple[str, ...]


class _Graph(NamedTuple):
    """Operations in each location's order. Each `taker` of a meeting depends on all its `giver`s."""

    call: Indexes
    kind: Ints
    begins_line: Bools
    giver: Indexes
    given: Indexes
    taker: Indexes
    taken: Indexes
    meetings: int


def lateness(trace: Trace) -> Lateness:
    """Lines the ranks up by the order of their communication, and measures how far each lags at each step."""
    require_communication(trace)
    if trace.ranks < 2:
        raise UsageError("lateness compares ranks; record a run of several, and keep all of them")
    run = reconstruct(trace)
    graph = _graph(run)
    if not graph.call.size:
        raise UsageError(
            f"no message or collective of the trace has a partner; {HOW_TO_RECORD}, of all ranks"
        )
    step, cycles = _steps(graph)
    rows = _table(run.calls, graph, step, trace.extent[0])
    causes = (
        rows.filter(pl.col("differential_s") > 0)
        .group_by("rank", "kind", "name")
        .agg(pl.col("differential_s").sum(), times=pl.len().cast(pl.Int64))
        .sort("differential_s", "rank", "kind", "name", descending=[True, False, False, False])
    )
    ranks = rows.group_by("rank").agg(pl.col("lateness_s").max(), pl.col("differential_s").sum()).sort("rank")
    in_seconds = (pl.col("^.*_s$") / 1e9).round(9)
    circular = [
        f"{cycles:,} operation(s) wait for each other in a circle, so their steps are a guess"
    ] * bool(cycles)
    warnings = (*run.warnings, *clock_warnings(run.clocks), *circular)
    rows, causes, ranks = (table.with_columns(in_seconds) for table in (rows, causes, ranks))
    return Lateness(2 * int(step.max()) + 2, rows, causes, ranks, warnings)


def _graph(run: Run) -> _Graph:
    pairs, groups = run.pairs, run.groups
    messages = len(pairs.send)
    call = np.concatenate(
        [run.sends.post[pairs.send], np.where(groups.done < 0, groups.post, groups.done), pairs.done]
    )
    kind = np.repeat([_SEND, _COLLECTIVE, _RECEIVE], [messages, len(groups.post), messages])
    # All messages of one call are one operation, but each of its collectives is one of its own.
    instance = np.concatenate([np.zeros(messages, np.int32), groups.instance, np.zeros(messages, np.int32)])
    _, first, operation = np.unique(keys.pack(call, kind, instance), return_index=True, return_inverse=True)
    meeting = np.concatenate([np.arange(messages), groups.instance + messages, np.arange(messages)])
    links = []
    for side in (kind != _RECEIVE, kind != _SEND):
        order = np.argsort(operation[side], kind="stable")
        links += [indexes(operation[side][order]), indexes(meeting[side][order])]
    begins_line = np.diff(run.calls.timeline[call[first]], prepend=-1) != 0
    giver, given, taker, taken = links
    meetings = int(meeting.max(initial=-1)) + 1
    return _Graph(call[first], kind[first], begins_line, giver, given, taker, taken, meetings)


def _steps(graph: _Graph) -> tuple[Ints, int]:
    """Each operation's step, and how many dependencies had to be ignored."""
    phase = _phases(graph)
    enters_phase = graph.begins_line | (np.diff(phase, prepend=-1) != 0)
    visit, visited = indexes(np.arange(enters_phase.sum())), phase[enters_phase]
    meet = (visit, visited, visit, visited, int(phase.max()) + 1)
    leap_of_visit, _ = _longest_paths(graph.begins_line[enters_phase], np.ones(len(visit), bool), *meet)
    leap = leap_of_visit[np.cumsum(enters_phase) - 1]
    stride, cycles = _longest_paths(enters_phase, graph.kind != _RECEIVE, *graph[3:])
    first, lengths = keys.runs(keys.pack(np.cumsum(enters_phase), stride))
    turn = keys.counting(lengths) + np.repeat(graph.kind[first] == _RECEIVE, lengths)
    return np.unique(keys.pack(leap, stride, turn), return_inverse=True)[1], cycles


def _phases(graph: _Graph) -> Indexes:
    """Partners belong to one phase, and so do phases of which each precedes the other on some location."""
    from scipy.sparse import coo_array, csgraph

    count, follower = len(graph.call), np.flatnonzero(~graph.begins_line)
    anchor = np.zeros(graph.meetings, np.int32)
    anchor[graph.given] = graph.giver
    source = np.concatenate([follower - 1, graph.taker, anchor[graph.taken]], dtype=np.int32)
    target = np.concatenate([follower, anchor[graph.taken], graph.taker], dtype=np.int32)
    edges = coo_array((np.ones(len(source), bool), (source, target)), shape=(count, count))
    return indexes(csgraph.connected_components(edges, connection="strong")[1])


def _longest_paths(
    begins: Bools,
    counts: Bools,
    giver: Indexes,
    given: Indexes,
    taker: Indexes,
    taken: Indexes,
    meetings: int,
) -> tuple[Ints, int]:
    """The most operations that count on any path to each. That is its time in a replay where they last 1."""
    first, work = indexes(np.append(np.flatnonzero(begins), len(begins))), counts.astype(np.float64)
    end, broken = scans.replay(first, work, np.zeros(len(work)), giver, given, taker, taken, meetings)
    return end.astype(np.int64), int(broken.sum())


def _table(calls: Calls, graph: _Graph, step: Ints, origin: int) -> pl.DataFrame:
    """The times are still nanoseconds, so that they sum exactly."""
    call = graph.call
    opens_call, closes_call = np.diff(call, prepend=-1) != 0, np.diff(call, append=-1) != 0
    arrival = np.where(opens_call, calls.start[call], np.iinfo(np.int64).max)
    # The send of a call that also receives is over when it is posted.
    departure = np.where(closes_call | (graph.kind != _SEND), calls.end[call], calls.start[call])
    late = _behind_first(departure, step)
    late_before = np.where(graph.begins_line, 0, np.roll(late, 1))
    late_arriving = np.where(opens_call, _behind_first(arrival, step), late_before)

    of_meeting, inherited = np.zeros(graph.meetings, np.int64), late_arriving.copy()
    np.maximum.at(of_meeting, graph.given, np.where(graph.kind == _SEND, late, late_arriving)[graph.giver])
    np.maximum.at(inherited, graph.taker, of_meeting[graph.taken])

    kept = np.column_stack([opens_call, np.ones(len(call), bool)])

    def both(of_computation: Ints | Indexes, of_operation: Ints | Indexes) -> Ints:
        return np.asarray(np.column_stack([of_computation, of_operation])[kept])

    line = both(calls.timeline[call], calls.timeline[call])
    return pl.DataFrame(
        {
            "rank": calls.rank[line],
            "location": calls.location[line],
            "step": both(2 * step, 2 * step + 1),
            "kind": pl.Series(_KINDS).gather(both(np.full(len(call), _COMPUTATION), graph.kind)),
            "name": calls.tree.names.gather(both(_costliest_before(calls, call), calls.node[call])),
            "end_s": both(arrival, departure) - origin,
            "lateness_s": both(late_arriving, late),
            "differential_s": np.maximum(both(late_arriving - late_before, late - inherited), 0),
        }
    )


def _behind_first(time: Ints, step: Ints) -> Ints:
    earliest = np.full(step.max() + 1, np.iinfo(np.int64).max)
    np.minimum.at(earliest, step, time)
    return time - earliest[step]


def _costliest_before(calls: Calls, call: Indexes) -> Indexes:
    """The node with the most time since the operation before. Where no time passed, the call's caller."""
    work, outside = calls.work, len(calls.tree) - 2
    following = np.searchsorted(call, np.arange(len(calls.start)))
    following[np.append(calls.timeline[call], -1)[following] != calls.timeline] = len(call)
    row = keys.largest(np.repeat(following, np.diff(work.first)), work.time, len(call) + 1)[:-1]
    caller = calls.tree.parent[calls.node[call]]
    return np.where(row >= 0, look_up(work.node, row), np.where(caller < 0, outside, caller))
