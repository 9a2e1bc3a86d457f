"""Sorts and nests one track's events into a part of the trace."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from perfloom._native import spans as nesting
from perfloom._native.arrays import Bools, Indexes, Ints
from perfloom.errors import InvalidDataError
from perfloom.formats.tracks.store import TYPE_BITS, Direction, Role, Spills
from perfloom.model.arrays import indexes, look_up
from perfloom.model.lookup import innermost_spans
from perfloom.model.part import (
    Attributes,
    Collectives,
    Instants,
    Messages,
    Part,
    Paths,
    Samples,
    Spans,
    ValueType,
    unpack_nested,
)

_Events: TypeAlias = dict[str, NDArray[Any]]  # the columns of the store's records


class _Nested(NamedTuple):
    spans: Spans
    paths: Paths
    problems: dict[str, int]
    span_of_event: Indexes


@dataclass(frozen=True)
class PartLoader:
    spills: Spills
    labels: pl.Series
    tracks: Sequence[int]  # of each location
    shifts: Sequence[int]  # what to add to each location's times

    def __call__(self, location: int) -> Part:
        track, shift = self.tracks[location], self.shifts[location]
        events = _columns_of(self.spills.records.read(track))
        role, counts = events["role"], events.pop("attributes")
        _check_times(shift, events["start"], events["end"][role == Role.SPAN])
        events["start"] += shift
        np.add(events["end"], shift, out=events["end"], where=role == Role.SPAN)

        rows = _by_time(events["start"], role == Role.SAMPLE)
        read_at, counter, bits = (events[field][rows] for field in ("start", "name", "end"))
        marks = _by_time(events["start"], role == Role.INSTANT)
        marked_at, label = events["start"][marks], events["name"][marks]

        spans, paths, problems, span_of_event = _nest(events)
        samples = Samples(
            read_at, innermost_spans(spans, read_at, before=True), counter, bits.view(np.float64)
        )
        instants = Instants(marked_at, innermost_spans(spans, marked_at), label)

        transfers = self.spills.transfers.read(track)
        _check_times(shift, transfers["start"], transfers["end"])
        transfers["start"] += shift
        transfers["end"] += shift
        added = span_of_event[role <= Role.BEGIN] if transfers.size else span_of_event[:0]
        for field in ("span", "wait_span"):
            known = (transfers[field] >= 0) & (transfers[field] < len(added))
            transfers[field] = look_up(added, np.where(known, transfers[field], -1))

        attributes = self._attributes(track, counts, span_of_event, marks)
        labels = self._keep_used_labels(instants, attributes)
        return Part(
            location=location,
            spans=spans,
            paths=paths,
            sends=_messages(transfers, Direction.SEND),
            receives=_messages(transfers, Direction.RECEIVE),
            collectives=_collectives(transfers),
            samples=samples,
            instants=instants,
            attributes=attributes,
            labels=labels,
            problems=problems,
        )

    def _attributes(self, track: int, counts: Indexes, span: Indexes, marks: Ints) -> Attributes:
        values, keys = self.spills.values.read(track), self.spills.keys.read(track)
        if not keys.size:
            return Attributes._make(column.copy() for column in Attributes())
        types = keys.astype(np.uint8) & np.uint8(2**TYPE_BITS - 1)
        keys >>= TYPE_BITS
        instant = np.full(len(span), -1, np.int32)
        instant[marks] = np.arange(len(marks))
        of_instant = (
            np.repeat(instant, counts) if counts[marks].any() else np.broadcast_to(np.int32(-1), len(keys))
        )
        table = Attributes(np.repeat(span, counts), of_instant, keys, types, values)
        owned = (span >= 0) | (instant >= 0)
        if counts[~owned].any():
            kept = np.repeat(owned, counts)
            return Attributes._make(column[kept] for column in table)
        return table

    def _keep_used_labels(self, instants: Instants, attributes: Attributes) -> list[str]:
        """Renumbers the tables' labels in place."""
        is_text = attributes.type == ValueType.LABEL
        texts = attributes.value[is_text]
        columns = (instants.name, attributes.name, texts)
        # One of thousands of locations should not take time for the labels of all the others.
        if sum(map(len, columns)) < len(self.labels) // 16:
            used = np.unique(np.concatenate(columns))
            renumber: Callable[[Any], Any] = used.searchsorted
        else:
            is_used = np.zeros(len(self.labels), bool)
            for column in columns:
                is_used[column] = True
            used, renumber = np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1).take
        instants.name[:], attributes.name[:], attributes.value[is_text] = map(renumber, columns)
        return self.labels.gather(used).to_list()


def _check_times(shift: int, *columns: Ints) -> None:
    """The difference of any two must fit in 64 bits."""
    for times in columns:
        if times.size and not -(2**62) < int(times.min()) + shift <= int(times.max()) + shift < 2**62:
            raise InvalidDataError("its times are more than a century apart")


def by_nesting(start: Ints, end: Ints) -> Ints:
    """The order in which each interval follows those around it. Equal ones keep theirs."""
    order = np.argsort(start, kind="stable")
    ordered = start[order]
    same = ordered[1:] == ordered[:-1]
    if same.any():
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
        order[tied] = order[tied][np.lexsort((-end[order[tied]], ordered[tied]))]
    return order


def _columns_of(records: NDArray[Any]) -> _Events:
    return {field: records[field].copy() for field in records.dtype.names or ()}


def _by_time(time: Ints, chosen: Bools) -> Ints:
    rows = np.flatnonzero(chosen)
    return rows[np.argsort(time[rows], kind="stable")]


def _nest(events: _Events) -> _Nested:
    """Uses the columns up as it goes, because one thread may hold most of a trace."""
    role = events["role"]
    if not (role == Role.SPAN).any():
        # Only the order of its begins and ends tells where a span without duration belongs.
        return _nest_pairs(events)
    problems: Counter[str] = Counter()
    ends = begin_of_end = np.flatnonzero(role == Role.END)
    if ends.size or (role == Role.BEGIN).any():
        paired = _nest_pairs(events)
        begins = _by_time(events["start"], role == Role.BEGIN)
        events["end"][begins] = paired.spans.end
        ends = ends[paired.span_of_event[ends] >= 0]
        begin_of_end = begins[paired.span_of_event[ends]]
        problems.update(paired.problems)
        del paired
    order = indexes(by_nesting(events["start"], events["end"]))
    order = order[(role <= Role.BEGIN)[order]]
    ordered = [events.pop(field)[order] for field in ("start", "end", "name")]
    spans, paths, repairs = unpack_nested(nesting.nest_intervals(*ordered))
    del ordered
    problems.update(repairs)
    span_of_event = np.full(len(role), -1, np.int32)
    span_of_event[order] = np.arange(len(order), dtype=np.int32)
    span_of_event[ends] = span_of_event[begin_of_end]
    return _Nested(spans, paths, dict(problems), span_of_event)


def _nest_pairs(events: _Events) -> _Nested:
    """An end closes the innermost span, whatever its name."""
    role, start = events["role"], events["start"]
    span_of_event = np.full(len(role), -1, np.int32)
    rows = indexes(_by_time(start, (role == Role.BEGIN) | (role == Role.END)))
    if not rows.size:
        return _Nested(Spans(), Paths(), {}, span_of_event)
    # One more event, which opens nothing, is where spans end that were left open.
    last = events["end"].max(where=role == Role.SPAN, initial=start.max())
    time, enters = np.append(start[rows], last), np.append(role[rows] == Role.BEGIN, False)
    no_names = np.zeros(len(time), np.int32)
    no_names[-1] = -1
    nested, span = nesting.nest_events(time, no_names, enters)
    problems = unpack_nested(nested)[2]
    span_of_event[rows], span[-1] = span[:-1], -1
    del nested, no_names
    nested, _ = nesting.nest_events(time, look_up(events["name"][rows[enters[:-1]]], span), enters)
    spans, paths, _ = unpack_nested(nested)
    return _Nested(spans, paths, problems, span_of_event)


def _fields(transfers: NDArray[Any], direction: Direction, fields: str) -> list[NDArray[Any]]:
    chosen = transfers[transfers["direction"] == direction]
    return [np.ascontiguousarray(chosen[field]) for field in fields.split()]


def _messages(transfers: NDArray[Any], direction: Direction) -> Messages:
    return Messages(*_fields(transfers, direction, "start span wait_span peer communicator tag bytes link"))


def _collectives(transfers: NDArray[Any]) -> Collectives:
    fields = "start end span wait_span tag communicator peer bytes received"
    table = Collectives(*_fields(transfers, Direction.COLLECTIVE, fields))
    return table._replace(operation=table.operation.astype(np.uint8))
