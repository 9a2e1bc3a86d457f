"""One thread's run as steps. A step is a burst of computation and the stop that ends it.

A stop is an MPI call, or whatever else interrupts the Running state, such as an OpenMP barrier. Calls that
follow each other at once have a burst of no length between them.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from perfloom._native import tree as tree_scans
from perfloom._native.arrays import Bools, Floats, Indexes, Ints
from perfloom.errors import InputError, PerfloomError, UsageError
from perfloom.formats.paraver.numbering import RUNNING, STATES
from perfloom.formats.paraver.rows import readings
from perfloom.formats.paraver.states import StateDeriver
from perfloom.merge.hashing import hash_bytes, hash_texts
from perfloom.merge.sites import Sites, find_sites
from perfloom.merge.traffic import Traffic, find_traffic
from perfloom.model.arrays import indexes, look_up
from perfloom.model.frames import Kind
from perfloom.model.part import Part
from perfloom.model.stretches import EARLIEST, LATEST, Stretches
from perfloom.model.trace import Trace
from perfloom.names import MPI_PATTERN, canonical_name

# Every burst has a cell for each of them.
_MOST_COUNTERS = 1024
_PAUSE, _END = "(pause)", "(end)"
# How often these interrupt a burst depends on timing.
_POLL = re.compile(r"MPI_(Test(all|any|some)?|Im?probe|Request_get_status|Win_test|Wtime)|\(trace flush\)")


def refusal(trace: Trace, label: str, cause: str) -> PerfloomError:
    return InputError(trace.path, cause) if trace.path else UsageError(f"{label}: {cause}")


class Counts(NamedTuple):
    """A column for each counter, with NaN where it was not read."""

    burst: Floats
    before: Floats  # during the stop before the burst


@dataclass(frozen=True)
class Steps:
    start: Ints
    end: Ints
    sites: Sites
    traffic: Traffic
    counts: Counts
    unread: int  # how many bursts end with no reading of any counter

    @property
    def duration(self) -> Ints:
        return self.end - self.start

    @property
    def stop_duration(self) -> Ints:
        return np.append(self.start[1:], self.end[-1:]) - self.end

    @property
    def is_poll(self) -> Bools:
        """A test that completes a receive is none, since every run makes it."""
        polls: Bools = self.sites.named(_POLL) & (self.traffic.received == 0)
        polls[-1:] = False
        return polls


class StepFinder:
    """`counters` names the columns of the counts."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._derive_states = trace, StateDeriver(trace)
        self._names = [canonical_name(name) for name in trace.frames["name"]]
        self._name_hashes = hash_texts(self._names)
        self._is_mpi = trace.frames["name"].str.contains(MPI_PATTERN).to_numpy()
        self._is_function = (trace.frames["kind"] == Kind.FUNCTION).to_numpy() & ~self._is_mpi
        self._groups = hash_bytes(each.ranks.astype(np.int32).tobytes() for each in trace.communicators)
        self.counters = list(dict.fromkeys(each.name for each in trace.counters if each.chargeable))
        if len(self.counters) > _MOST_COUNTERS:
            cause = f"has {len(self.counters):,} counters, and the limit for bursts is {_MOST_COUNTERS:,}"
            raise refusal(trace, "the trace", cause)
        self._column = indexes([self.counters.index(c.name) if c.chargeable else -1 for c in trace.counters])

    def __call__(self, location: int) -> Steps:
        part = self._trace.part(location)
        outermost = self._outermost_calls(part)
        calls = indexes(np.flatnonzero((outermost == np.arange(len(outermost)))[part.spans.node]))
        start, end, span, is_call = _steps(self._running(part), part, calls)

        # A worker thread stops by leaving the function that it was given.
        frame = part.paths.frame[part.spans.node]
        roots = np.flatnonzero((part.spans.parent < 0) & self._is_function[frame])
        leaves = np.flatnonzero(~is_call)
        leaves = leaves[_occurs(end[leaves], part.spans.end[roots])]
        span[leaves] = roots[np.searchsorted(part.spans.end[roots], end[leaves])]

        name = look_up(frame, span)
        texts = [*self._names, *(f"({label})" for label in part.labels), _PAUSE, _END]
        name[span < 0] = len(self._names) + _state_at(part, end[span < 0])
        name[-1:][span[-1:] < 0] = len(texts) - 1

        # What happens in a call that an MPI call makes belongs to the outer one, which precedes it.
        step = np.zeros(len(part.spans.node), np.int32)
        step[span[is_call]] = np.flatnonzero(is_call)
        step = np.where(outermost[part.spans.node] >= 0, np.maximum.accumulate(step), -1)
        return Steps(
            start,
            end,
            find_sites(part, span, name, texts, self._name_hashes),
            find_traffic(part, step, len(start), self._groups),
            self._counts(part, start, end),
            int(np.count_nonzero((end > start) & ~_occurs(end, part.samples.time))),
        )

    def _outermost_calls(self, part: Part) -> Indexes:
        """For each path, the MPI call that it is or lies in, or -1."""
        parent, is_mpi = part.paths.parent, self._is_mpi[part.paths.frame]
        within_call = look_up(tree_scans.nearest_marked(parent, is_mpi), parent) >= 0
        return tree_scans.nearest_marked(parent, is_mpi & ~within_call)

    def _running(self, part: Part) -> tuple[Ints, Ints]:
        running = np.array([label == STATES[RUNNING] for label in part.labels], bool)[part.states.name]
        if running.size or not part.spans.start.size:
            start, end = part.states.start[running], part.states.end[running]
            order = np.argsort(start, kind="stable")
            start, end = start[order], end[order]
            return np.maximum(start, np.maximum.accumulate(np.r_[EARLIEST, end])[:-1]), end
        start, end, state = self._derive_states(part)
        return start[state == RUNNING], end[state == RUNNING]

    def _counts(self, part: Part, start: Ints, end: Ints) -> Counts:
        """A reading tells the increase since the last one, so a stretch of time has those in (start, end]."""
        samples, width = part.samples, len(self.counters)
        passed = np.searchsorted(samples.time, np.column_stack([start, end]).ravel(), "right")
        slot = np.repeat(np.arange(len(passed) + 1), np.diff(passed, prepend=0, append=len(samples.time)))
        column, value = self._column[samples.counter], readings(self._trace.counters, samples)
        cell = slot * width + column
        if not (kept := (column >= 0) & np.isfinite(value)).all():
            cell, value = cell[kept], value[kept]
        size = len(passed) * width
        sums = np.where(
            np.bincount(cell, minlength=size)[:size], np.bincount(cell, value, size)[:size], np.nan
        )
        sums = sums.reshape(len(start), 2, width)
        return Counts(sums[:, 1].copy(), sums[:, 0].copy())


def _steps(running: tuple[Ints, Ints], part: Part, calls: Indexes) -> tuple[Ints, Ints, Indexes, Bools]:
    """Each burst's start and end, the span that stops it or -1, and whether that is a call."""
    entered, left = part.spans.start[calls], part.spans.end[calls]
    _, start, end = Stretches(np.append(EARLIEST, left), np.append(entered, LATEST)).clip(*running)
    start, end = start[end > start], end[end > start]
    next_call = np.searchsorted(entered, end)
    leads_to_call = np.diff(next_call, append=len(calls)) > 0

    bare = np.ones(len(calls), bool)
    bare[next_call[leads_to_call]] = False
    at = np.searchsorted(end, entered[bare], "right")
    following = np.searchsorted(part.spans.start, end)
    span = np.where(np.append(part.spans.start, EARLIEST)[following] == end, following, -1)
    span[leads_to_call] = calls[next_call[leads_to_call]]
    return (
        np.insert(start, at, entered[bare]),
        np.insert(end, at, entered[bare]),
        indexes(np.insert(span, at, calls[bare])),
        np.insert(leads_to_call, at, True),
    )


def _state_at(part: Part, times: Ints) -> Ints:
    """The label of the state that starts at each time. One past the labels if that is Running, or none."""
    start, end, label = part.states
    stops = np.array([text != STATES[RUNNING] for text in part.labels], bool)[label] & (end > start)
    order = np.flatnonzero(stops)[np.argsort(start[stops], kind="stable")]
    at = np.searchsorted(start[order], times)
    return np.where(
        np.append(start[order], EARLIEST)[at] == times, np.append(label[order], 0)[at], len(part.labels)
    )


def _occurs(times: Ints, among: Ints) -> Bools:
    return np.asarray(np.append(among, EARLIEST)[np.searchsorted(among, times)] == times)
