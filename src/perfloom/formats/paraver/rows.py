"""One location's states and events, as rows of time, kind of record and two fields."""

from typing import Any

import numpy as np
import polars as pl

from perfloom._native.arrays import Bools, Floats, Ints
from perfloom.formats.paraver import event_types as known
from perfloom.formats.paraver.calls import Calls, Does
from perfloom.formats.paraver.codebook import Codebook
from perfloom.formats.paraver.numbering import RUNNING, STATES
from perfloom.formats.paraver.states import StateDeriver
from perfloom.formats.paraver.vocabulary import name_of_state_span
from perfloom.formats.tour import tour
from perfloom.model.definitions import Counter
from perfloom.model.part import Collectives, Part, Samples, ValueType
from perfloom.model.trace import Trace

STATE, EVENT, MESSAGE = 1, 2, 3

_LARGEST = np.nextafter(2.0**63, 0)


def make_rows(time: Ints, kind: Any, first: Any, second: Any) -> Ints:
    rows = np.empty((len(time), 4), np.int64)
    rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3] = time, kind, first, second
    return rows


def whole_numbers(values: Floats, factors: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray((values * factors).clip(-_LARGEST, _LARGEST).round())


def readings(counters: tuple[Counter, ...], samples: Samples) -> Floats:
    """Paraver's counters are increases, or else absolute."""
    values = samples.value.copy()
    is_total = np.array([counter.mode == "total" for counter in counters], bool)
    if is_total.any():
        rows = np.flatnonzero(is_total[samples.counter])
        rows = rows[np.argsort(samples.counter[rows], kind="stable")]
        is_first = np.diff(samples.counter[rows], prepend=-1) != 0
        with np.errstate(over="ignore", invalid="ignore"):
            values[rows] = np.where(is_first, 0, np.diff(values[rows], prepend=0))
    return values


class RowMaker:
    def __init__(self, trace: Trace, book: Codebook, calls: Calls) -> None:
        self._trace, self._book, self._calls = trace, book, calls
        self._has_states = trace.counts["states"] > 0
        self._derive_states = StateDeriver(trace)
        self._states_give_spans = (
            self._has_states and name_of_state_span(STATES[RUNNING]) in trace.frames["name"]
        )
        if not self._states_give_spans:
            book.declare(known.REGIONS_ARE_COMPLETE)

    def __call__(self, part: Part) -> Ints:
        """In the order in which rows of one time are to be written."""
        time, span, enters = tour(part.spans)
        frame = part.paths.frame[part.spans.node]
        book, crossed = self._book, frame[span]
        value = np.where(enters, book.frame_value[crossed], book.frame_exit[crossed])
        written = np.flatnonzero(~self._given_by_states(part)[part.spans.node[span]])
        crossings = make_rows(time, EVENT, book.frame_type[crossed], value)[written]

        # What describes a span follows its entry, since several spans may start at once.
        details = [self._collectives(part), self._attributes(part, part.attributes.instant < 0)]
        described = np.concatenate([spans for spans, _ in details])
        order = np.argsort(np.r_[written, np.flatnonzero(enters)[described]], kind="stable")
        events = np.concatenate([crossings, *(rows for _, rows in details)])[order]
        return np.concatenate(
            [
                self._states(part) if self._has_states else self._derived_states(part),
                events,
                self._completions(part),
                self._instants(part),
                self._samples(part),
            ]
        )

    def _given_by_states(self, part: Part) -> Bools:
        """The paths that a reader makes from the states."""
        names = [name_of_state_span(part.labels[label]) for label in np.unique(part.states.name).tolist()]
        named = self._trace.frames["name"].gather(part.paths.frame).is_in(names).to_numpy()
        return np.asarray(named & (part.paths.parent < 0) & self._states_give_spans)

    def _states(self, part: Part) -> Ints:
        start, end, name = part.states
        labels, which = np.unique(name, return_inverse=True)
        states = np.array(self._book.states_of(part.labels[label] for label in labels.tolist()), np.int64)
        return make_rows(start, STATE, end, states[which])

    def _derived_states(self, part: Part) -> Ints:
        start, end, state = self._derive_states(part)
        return make_rows(start, STATE, end, state)

    def _collectives(self, part: Part) -> tuple[Any, Ints]:
        table = Collectives._make(column[part.collectives.span >= 0] for column in part.collectives)
        rank = self._trace.locations["rank"][part.location]
        rooted = table.span[table.root == rank]
        delay = table.start - part.spans.start[table.span]
        lead = part.spans.end[np.where(table.wait_span < 0, table.span, table.wait_span)] - table.end
        fields = {
            known.SENT: (table.span, table.sent),
            known.RECEIVED: (table.span, table.received),
            known.COMMUNICATOR: (table.span, table.communicator + 1),
            known.IS_ROOT: (rooted, np.ones(len(rooted), np.int64)),
            known.COLLECTIVE_DELAY: (table.span[delay != 0], delay[delay != 0]),
            known.COLLECTIVE_LEAD: (table.span[lead != 0], lead[lead != 0]),
        }
        rows = [self._events(part.spans.start[span], type_, value) for type_, (span, value) in fields.items()]
        return np.concatenate([span for span, _ in fields.values()]), np.concatenate(rows)

    def _completions(self, part: Part) -> Ints:
        rows = []
        for type_, table in (
            (known.SEND_COMPLETED, part.sends),
            (known.COLLECTIVE_COMPLETED, part.collectives),
        ):
            tied = np.flatnonzero((table.span >= 0) & (table.wait_span >= 0))
            span, wait_span = table.span[tied], table.wait_span[tied]
            posted = part.sends.time[tied] if table is part.sends else part.spans.start[span]
            does = self._calls.does[part.paths.frame[part.spans.node[span]]]
            later = (span != wait_span) | (does & np.uint8(Does.RETURN_EARLY) != 0)
            end = part.spans.end[wait_span[later]]
            rows.append(self._events(end, type_, end - posted[later]))
        return np.concatenate(rows)

    def _events(self, time: Ints, type_: int, value: Any) -> Ints:
        if time.size:
            self._book.declare(type_)
        return make_rows(time, EVENT, type_, value)

    def _samples(self, part: Part) -> Ints:
        time, _, counter, _ = part.samples
        value = readings(self._trace.counters, part.samples)
        finite = np.isfinite(value)
        scaled = whole_numbers(np.where(finite, value, 0), self._book.counter_factor[counter])
        rows = make_rows(time, EVENT, self._book.counter_type[counter], scaled)
        return rows if finite.all() else rows[finite]

    def _instants(self, part: Part) -> Ints:
        """An event's value is the instant's `value`, else 1. Further attributes are events of their own."""
        attributes, time = part.attributes, part.instants.time
        own = attributes.instant >= 0
        is_value = own & _named(part, "value") & (attributes.type == ValueType.INTEGER)
        is_label = own & _named(part, "label") & (attributes.type == ValueType.LABEL)
        value = np.ones(len(time), np.int64)
        value[attributes.instant[is_value]] = attributes.value[is_value]
        types = self._types(part, part.instants.name)

        labelled = attributes.instant[is_label]
        pairs = pl.DataFrame([types[labelled], value[labelled], attributes.value[is_label]]).unique(
            maintain_order=True
        )
        for type_, number, label in pairs.iter_rows():
            if type_ not in known.COMPANIONS:
                self._book.declare(type_).values[number] = part.labels[label]
        # Callers are numbered anew, like those that describe spans.
        callers = np.isin(types[labelled], list(known.COMPANIONS))
        value[labelled[callers]] = self._values(
            part, types[labelled[callers]], attributes.value[is_label][callers]
        )
        _, further = self._attributes(part, own & ~is_value & ~is_label)
        return np.concatenate([make_rows(time, EVENT, types, value), further])

    def _attributes(self, part: Part, chosen: Bools) -> tuple[Any, Ints]:
        attributes = part.attributes
        placed = (attributes.span >= 0) | (attributes.instant >= 0)
        span, instant, name, kind, value = (
            column[chosen & placed & (attributes.type != ValueType.REAL)] for column in attributes
        )
        types, labelled = self._types(part, name), kind == ValueType.LABEL
        value[labelled] = self._values(part, types[labelled], value[labelled])
        time = np.where(
            instant < 0, np.append(part.spans.start, 0)[span], np.append(part.instants.time, 0)[instant]
        )
        return span, make_rows(time, EVENT, types, value)

    def _types(self, part: Part, names: Any) -> Ints:
        types = np.zeros(len(part.labels), np.int64)
        for label in np.flatnonzero(np.bincount(names)).tolist():
            types[label] = self._book.type_of(part.labels[label])
        return np.asarray(types[names])

    def _values(self, part: Part, types: Ints, labels: Ints) -> Ints:
        pairs, which = np.unique(types << 31 | labels, return_inverse=True)
        values = [self._book.value_of(pair >> 31, part.labels[pair & 2**31 - 1]) for pair in pairs.tolist()]
        return np.array(values, np.int64)[which]


def _named(part: Part, name: str) -> Bools:
    return np.array([label == name for label in part.labels], bool)[part.attributes.name]
