"""Sorts the events of one file into tracks."""

import hashlib
import re
from collections import Counter as Tally
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfloom._native.arrays import Bools, Indexes, Ints
from perfloom.formats.chrome import dialects
from perfloom.formats.chrome.batch import NO_TIME, Batch
from perfloom.formats.chrome.scanning import Document
from perfloom.formats.chrome.sections import Sections, clang_totals
from perfloom.formats.source import Source
from perfloom.formats.tracks.store import (
    TRANSFER,
    TYPE_BITS,
    Direction,
    Events,
    Role,
    TrackStore,
    event_records,
)
from perfloom.model.arrays import indexes
from perfloom.model.frames import Kind
from perfloom.model.part import ValueType

_BEGINS, _ENDS, _ASYNCHRONOUS, _FLOWS = "BbS", "EeF", "beSF", "stf"
_INSTANTS = "iIRnTp" + _FLOWS
_FLOW_ATTRIBUTES = {"s": "flow start", "t": "flow step", "f": "flow end"}
_UNNAMED = "(unnamed)"
_NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?", re.ASCII)
# Of a name that is repeated for each thread or counter. The rest is cut off.
LONGEST_NAME = 1000


class Row(NamedTuple):
    """A row of the viewer: a thread, or the asynchronous events of one category in a process."""

    pid: str
    tid: str
    asynchronous: bool = False


class FileEvents:
    """Reads a file into the store, and keeps what is needed to tell which track is what."""

    def __init__(self, source: Source, store: TrackStore, counters: dict[str, int]) -> None:
        self.path, self._store, self._counters = source.path, store, counters
        self.rows: dict[Row, int] = {}
        self.first_event: dict[int, int] = {}  # each track's place in the file
        self._events_before, self._has_kineto_events = 0, False
        self.with_spans: set[int] = set()
        self.on_gpu: set[int] = set()
        self.thread_names: dict[tuple[str, str], str] = {}
        self.process_names: dict[str, dict[str, str]] = defaultdict(dict)  # the last name and labels
        self.sections = Sections(self.process_names, self.thread_names)
        self.problems: Tally[str] = Tally()
        document = Document(source)
        self.facts = document.facts
        for columns in document.batches():
            batch = Batch(columns)
            self._add(batch)
            self._events_before += len(batch.phase)
        self.complete = document.complete
        self.problems.update(sorted(document.left_out))

    @property
    def is_kineto(self) -> bool:
        return self._has_kineto_events or not self.facts.keys().isdisjoint(dialects.KINETO_MEMBERS)

    @property
    def is_own(self) -> bool:
        return dialects.OWN_HEADER in self.facts

    def _add(self, batch: Batch) -> None:
        self._has_kineto_events |= bool(batch.among(batch.category, dialects.KINETO_CATEGORIES).any())
        if self.is_own:
            batch.phase[batch.has_phase("X") & (batch.duration == 0)] = ord("B")
            batch.phase[batch.has_phase("M") & batch.among(batch.name, (dialects.END_OF_EMPTY_SPAN,))] = ord(
                "E"
            )
        self._add_names(batch, np.flatnonzero(batch.has_phase("M")))
        known, timed = batch.has_phase("XC" + _BEGINS + _ENDS + _INSTANTS), batch.time != NO_TIME
        self._count("{} event(s) without a time are left out", known & ~timed)
        self._count(
            "{} event(s) of other types, such as samples and snapshots, are left out",
            ~known & ~batch.has_phase("M\0"),
        )
        wanted = (
            known & timed & ~(batch.has_phase(_FLOWS) & batch.among(batch.category, dialects.LAUNCH_ARROWS))
        )
        wanted &= ~batch.among(batch.pid, dialects.WINDOW_PROCESSES[: 3 if self.is_kineto else 2])
        if self.is_own:
            transfers = batch.among(batch.category, (dialects.MESSAGE, dialects.COLLECTIVE))
            self._add_transfers(batch, np.flatnonzero(wanted & transfers))
            wanted &= ~transfers & ~batch.among(batch.category, (dialects.ARRIVAL,))
        elif not self.is_kineto:
            wanted &= ~self.sections.relabel(batch) & ~clang_totals(batch)
        self._add_samples(batch, np.flatnonzero(wanted & batch.has_phase("C")))
        self._add_events(batch, np.flatnonzero(wanted & ~batch.has_phase("C")))

    def _add_names(self, batch: Batch, rows: Ints) -> None:
        arguments = batch.argument_rows(rows)
        for at in arguments[batch.type[arguments] == ValueType.LABEL].tolist():
            row, text = batch.owner[at], batch.text(batch.value[at]).strip()[:LONGEST_NAME]
            pid, what = batch.text(batch.pid[row]), (batch.text(batch.name[row]), batch.text(batch.key[at]))
            if what == ("thread_name", "name"):
                self.thread_names[pid, batch.text(batch.tid[row])] = text
            elif what in (("process_name", "name"), ("process_labels", "labels")):
                self.process_names[pid][what[1]] = text

    def _add_events(self, batch: Batch, rows: Ints) -> None:
        role = np.full(len(rows), Role.INSTANT, np.uint8)
        for each, letters in ((Role.SPAN, "X"), (Role.BEGIN, _BEGINS), (Role.END, _ENDS)):
            role[batch.has_phase(letters)[rows]] = each
        start, duration, category = batch.time[rows], batch.duration[rows], batch.category[rows]
        self._count(
            "{} event(s) have no duration, or a negative one, and count as 0",
            (role == Role.SPAN) & (duration < 0),
        )
        self._count(
            "{} kernel(s) ran under CUPTI's counters, which do not time them; their durations are nominal",
            batch.among(category, (dialects.COUNTED_RANGE,)),
        )
        duration = np.maximum(duration, 0)
        # The host's waits are drawn on the GPU's streams too, where they would count twice and hide kernels.
        waits = batch.among(category, (dialects.SYNCHRONISATION,))
        role[waits] = Role.INSTANT

        name, is_instant = np.empty(len(rows), np.int32), role == Role.INSTANT
        name[is_instant] = batch.translate(self._store.label, batch.name[rows[is_instant]])
        name[~is_instant] = batch.translate(self._frame, batch.name[rows[~is_instant]], category[~is_instant])
        name[(role == Role.END) & (batch.name[rows] == 0)] = -1

        track, asynchronous = self._tracks(batch, rows), batch.has_phase(_ASYNCHRONOUS)[rows]
        end = start + duration
        end[asynchronous] = batch.translate(_fingerprint, batch.id[rows[asynchronous]])
        self.with_spans.update(np.unique(track[~is_instant]).tolist())
        self.on_gpu.update(np.unique(track[batch.translate(self._is_on_gpu, category) > 0]).tolist())

        events = self._with_arguments(batch, rows, event_records(role, start, end, name, batch.counts[rows]))
        events = self._with_attribute(events, waits, "duration", duration[waits])
        for phase, attribute in _FLOW_ATTRIBUTES.items():
            flows = batch.has_phase(phase)[rows]
            events = self._with_attribute(
                events, flows, attribute, batch.translate(_fingerprint, batch.id[rows[flows]])
            )
        self._store.add(track, events)

    def _with_arguments(self, batch: Batch, rows: Ints, records: NDArray[Any]) -> Events:
        at = batch.argument_rows(rows)
        types, values = batch.type[at], batch.value[at]
        is_text = types == ValueType.LABEL
        values[is_text] = batch.translate(self._store.label, values[is_text])
        return Events(
            records, indexes(batch.translate(self._store.label, batch.key[at]) << TYPE_BITS | types), values
        )

    def _with_attribute(self, events: Events, chosen: Bools, name: str, values: Ints) -> Events:
        if not values.size:
            return events
        at = np.cumsum(events.records["attributes"])[chosen]
        events.records["attributes"][chosen] += 1
        key = self._store.label(name) << TYPE_BITS | ValueType.INTEGER
        return Events(events.records, np.insert(events.keys, at, key), np.insert(events.values, at, values))

    def _add_samples(self, batch: Batch, rows: Ints) -> None:
        """Each numeric argument of a counter event is a counter of its own."""
        at = batch.argument_rows(rows)
        kind, bits = batch.type[at], batch.value[at]
        value = np.where(kind == ValueType.REAL, bits.view(np.float64), bits)
        is_text = kind == ValueType.LABEL
        value[is_text] = batch.translate(_number_bits, bits[is_text]).view(np.float64)
        wordy = is_text & np.isnan(value)
        self._count("{} counter value(s) that are not numbers are left out", wordy)
        at, bits = at[~wordy], value[~wordy].view(np.int64)
        if not at.size:
            return
        rows = batch.owner[at].astype(np.int64)
        counter = batch.translate(self._counter, batch.name[rows], batch.id[rows], batch.key[at])
        records = event_records(Role.SAMPLE, batch.time[rows], bits, counter)
        self._store.add(
            self._tracks(batch, rows), Events(records, np.empty(0, np.int32), np.empty(0, np.int64))
        )

    def _add_transfers(self, batch: Batch, rows: Ints) -> None:
        records = np.empty(len(rows), TRANSFER)
        for field in ("span", "wait_span", "peer", "communicator", "tag", "link"):
            records[field] = batch.integers(field, rows, -1)
        for field in ("bytes", "received"):
            records[field] = batch.integers(field, rows, 0)
        records["start"] = batch.time[rows] + batch.integers("after_ns", rows, 0)
        records["end"] = records["start"] + batch.integers("duration_ns", rows, 0)
        phase = batch.phase[rows]
        records["direction"] = np.select(
            [phase == ord("s"), phase == ord("f")], [Direction.SEND, Direction.RECEIVE], Direction.COLLECTIVE
        )
        collective = records["direction"] == Direction.COLLECTIVE
        records["peer"][collective] = batch.integers("root", rows[collective], -1)
        records["tag"][collective] = batch.translate(dialects.operation_code, batch.name[rows[collective]])
        track = self._tracks(batch, rows)
        self._store.spills.transfers.add(track, records)
        self._store.note_times(track, records["start"])

    def _tracks(self, batch: Batch, rows: Ints) -> Indexes:
        track, asynchronous = np.empty(len(rows), np.int32), batch.has_phase(_ASYNCHRONOUS)[rows]
        plain, other = rows[~asynchronous], rows[asynchronous]
        track[~asynchronous] = batch.translate(self._track, batch.pid[plain], batch.tid[plain])
        track[asynchronous] = batch.translate(
            lambda pid, category: self._track(pid, category, True), batch.pid[other], batch.category[other]
        )
        for key, first in zip(*np.unique(track, return_index=True), strict=True):
            self.first_event.setdefault(int(key), self._events_before + int(rows[first]))
        return track

    def _track(self, pid: str, tid: str, asynchronous: bool = False) -> int:
        row = Row(pid, tid, asynchronous)
        return self.rows.setdefault(row, self._store.track((self.path, row)))

    def _category(self, text: str) -> str:
        category = text.lower()
        return category if self.is_kineto or self.is_own or category not in dialects.COMMON_WORDS else ""

    def _is_on_gpu(self, category: str) -> bool:
        return self._category(category) in dialects.ON_GPU

    def _frame(self, name: str, category: str) -> int:
        return self._store.frames.add(
            name or _UNNAMED, dialects.KINDS.get(self._category(category), Kind.FUNCTION)
        )

    def _counter(self, name: str, instance: str, key: str) -> int:
        if not self.is_own:
            name = name[:LONGEST_NAME] + (f"[{instance[:LONGEST_NAME]}]" if instance else "")
        return self._counters.setdefault(
            name if key in ("value", name) else f"{name} {key}", len(self._counters)
        )

    def _count(self, problem: str, affected: Bools) -> None:
        if affected.any():
            self.problems[problem] += int(affected.sum())


def _number_bits(text: str) -> int:
    """Viewers take a counter's value from a string too. NaN if that is no number."""
    number = float(text) if _NUMBER.fullmatch(text) else np.nan
    return int(np.float64(number).view(np.int64))


def _fingerprint(identifier: str) -> int:
    """A number stays itself, so that users can find it in the file."""
    if identifier.isascii() and identifier.isdigit() and len(identifier) < 19:
        return int(identifier)
    return int.from_bytes(hashlib.blake2b(identifier.encode(), digest_size=7).digest())
