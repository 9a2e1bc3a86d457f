"""Who waited for whom, and what the run takes when it is replayed with other durations."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from perfloom._native import replay as scans
from perfloom._native.arrays import Bools, Floats, Indexes, Ints, UInt8s
from perfloom.analysis.replay import dependencies, keys
from perfloom.analysis.replay.calls import Calls, take
from perfloom.analysis.replay.dependencies import Dependencies
from perfloom.analysis.replay.run import Clocks, clock_warnings, reconstruct
from perfloom.model import units
from perfloom.model.frames import Kind
from perfloom.model.trace import Trace
from perfloom.names import STARTUP_PATTERN

_NOTABLE_SHARE = 0.01

_latest: "WeakKeyDictionary[Trace, Graph]" = WeakKeyDictionary()


class Durations(NamedTuple):
    """For each call, in nanoseconds: the work since the call before, and its time apart from waiting."""

    work: Floats
    own: Floats


@dataclass(frozen=True, kw_only=True)
class Graph:
    calls: Calls
    dependencies: Dependencies
    recorded: Bools  # the calls that post or complete something whose partner is known
    steps: Bools  # the calls in which all ranks synchronise
    clocks: Clocks
    notes: tuple[str, ...]

    @cached_property
    def _held_up(self) -> tuple[Indexes, UInt8s]:
        calls, (gives, takes, meetings) = self.calls, self.dependencies
        last = gives.call[keys.largest(gives.meeting, calls.start[gives.call], meetings)][takes.meeting]
        rows = np.flatnonzero(
            (calls.start[last] >= calls.start[takes.call])
            & (calls.timeline[last] != calls.timeline[takes.call])
        )
        first, lengths = keys.runs(takes.call[rows])
        call = np.repeat(np.arange(len(first)), lengths)
        rows = rows[keys.largest(call, calls.start[last[rows]], len(first))]
        partner, kind = np.full(len(calls.start), -1, np.int32), np.zeros(len(calls.start), np.uint8)
        partner[takes.call[rows]], kind[takes.call[rows]] = last[rows], takes.kind[rows]
        return partner, kind

    @property
    def partner(self) -> Indexes:
        """For each call, the last of those that it depends on, or -1 if they all started before it."""
        return self._held_up[0]

    @property
    def kind(self) -> UInt8s:
        """Where there is a partner, the place in `dependencies.KINDS` of the wait for it."""
        return self._held_up[1]

    @cached_property
    def wait(self) -> Ints:
        calls, held = self.calls, np.flatnonzero(self.partner >= 0)
        wait = np.zeros(len(calls.start), np.int64)
        wait[held] = np.minimum(calls.start[self.partner[held]], calls.end[held]) - calls.start[held]
        return wait

    @cached_property
    def origin(self) -> int:
        return int(self.calls.start.min())

    @cached_property
    def run_time(self) -> int:
        return int(self.calls.end.max()) - self.origin

    @cached_property
    def uses_network(self) -> Bools:
        """All calls but start-up, file access and the time before a timeline begins."""
        network = ~self.calls.named(f"{STARTUP_PATTERN}|(?i:mpi_file_)")
        network[self.calls.first[:-1]] = False
        return network

    @cached_property
    def opaque_time(self) -> Ints:
        """Each timeline's time in calls of which the trace does not say whether, or for whom, they waited."""
        calls = self.calls
        return np.add.reduceat(
            (calls.end - calls.start) * (self.uses_network & ~self.recorded), calls.first[:-1]
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        calls = self.calls
        if self.opaque_time.sum() <= _NOTABLE_SHARE * self.run_time * len(calls.rank):
            return self.notes
        opaque = self.uses_network & ~self.recorded
        node = int(np.bincount(calls.node[opaque], (calls.end - calls.start)[opaque]).argmax())
        idle = calls.tree.matching(pl.col("kind") == Kind.IDLE)[node]
        return (
            *self.notes,
            f"{units.format_seconds(self.opaque_time.sum() / 1e9)} of all ranks' time is in "
            f"{'idling' if idle else 'calls'} without a known partner (most in {calls.tree.names[node]}), "
            "where waiting cannot be told from transfer",
        )

    def durations(self) -> Durations:
        """As recorded, in new arrays that the caller may change."""
        calls = self.calls
        work = np.zeros(len(calls.start))
        np.subtract(calls.start[1:], calls.end[:-1], out=work[1:])
        work[calls.first[:-1]] = 0
        own = (calls.end - calls.start).astype(np.float64)
        own -= self.wait
        return Durations(work, own)

    def replay(self, durations: Durations) -> float:
        """The run time in nanoseconds."""
        return float(self._scan(durations)[0].max())

    def gain(self, durations: Durations) -> float:
        """The share of the run time that these durations save. Negative if they cost time."""
        return 1 - self.replay(durations) / self._baseline[0] if self._baseline[0] else 0.0

    @cached_property
    def _baseline(self) -> tuple[float, Bools]:
        end, broken = self._scan(self.durations())
        return float(end.max()), broken

    def _scan(self, durations: Durations) -> tuple[Floats, Bools]:
        gives, takes, meetings = self.dependencies
        return scans.replay(self.calls.first, *durations, *gives, takes.call, takes.meeting, meetings)

    def without_cycles(self) -> "Graph":
        calls, takes, held = self.calls, self.dependencies.takes, np.flatnonzero(self.partner >= 0)
        # A circle needs time to stand still or go back all the way round.
        if (calls.start[self.partner[held]] < calls.end[held]).all():
            return self
        cyclic = self._baseline[1][takes.meeting]
        if not cyclic.any():
            return self
        return replace(
            self,
            dependencies=self.dependencies._replace(takes=take(takes, ~cyclic)),
            notes=(
                *self.notes,
                f"{cyclic.sum():,} call(s) would wait in a circle, and are taken not to wait",
            ),
        )

    def with_common_start(self) -> "Graph":
        """The run as it would have been if all ranks had begun together."""
        calls, (work, own) = self.calls, self.durations()
        is_main = np.diff(calls.rank, prepend=-1) != 0
        last_start = int(calls.end[calls.first[:-1][is_main]].max())
        own -= np.clip(last_start - calls.start - self.wait, 0, own)
        end = self.origin + np.round(self._scan(Durations(work, own))[0]).astype(np.int64)
        start = np.append(0, end[:-1]) + work.astype(np.int64)
        start[calls.first[:-1]] = self.origin
        late, notes = last_start - self.origin, self.notes
        if late > _NOTABLE_SHARE * self.run_time:
            delay = units.format_seconds(late / 1e9)
            notes += (f"the tracer started the ranks up to {delay} apart; waiting for that is left out",)
        return replace(self, calls=replace(calls, start=start, end=end), notes=notes)


def build_graph(trace: Trace) -> Graph:
    """The last graph is kept while its trace lives, because one question about a trace leads to the next."""
    graph = _latest.get(trace)
    if graph is None:
        _latest.clear()
        graph = _latest[trace] = _build(trace)
    return graph


def _build(trace: Trace) -> Graph:
    run = reconstruct(trace)
    derived = dependencies.derive(run)
    graph = Graph(
        calls=run.calls,
        dependencies=derived,
        recorded=dependencies.recorded_calls(run, derived),
        steps=dependencies.synchronising_calls(run),
        clocks=run.clocks,
        notes=(*run.warnings, *clock_warnings(run.clocks)),
    )
    del run
    graph = graph.without_cycles()
    # EZTrace sets up its archive on rank 0 while the other ranks already run.
    return graph.with_common_start() if graph.clocks.unrelated and graph.clocks.checked else graph
