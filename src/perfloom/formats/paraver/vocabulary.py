"""Turns the types and values that a trace uses into frames, counters and labels."""

import re
from collections.abc import Collection, Iterable
from enum import IntEnum

import numpy as np

from perfloom import limits
from perfloom._native.arrays import Indexes, Ints
from perfloom._native.paraver import MESSAGE_TYPE, STATE_TYPE
from perfloom.formats.paraver import event_types as known
from perfloom.formats.paraver.event_types import RegionType
from perfloom.formats.paraver.numbering import NOT_CREATED, PAPI_PRESETS, RUNNING, STATES, WAITING_STATES
from perfloom.formats.paraver.pcf import COUNTER_GRADIENT, EventType, Pcf
from perfloom.model import units
from perfloom.model.arrays import indexes
from perfloom.model.definitions import Counter
from perfloom.model.frames import FrameIndex, Kind

_UNDECLARED = EventType("")
_SHORTENED = re.compile(r".{8}\.\..{8} \[(.+)\]")
_WITH_UNIT = re.compile(r"(?=.*\]$)(.*) \[unit: (.*)\]")
_NAME_IN_BRACKETS = re.compile(r"(Absolute )?\((\S+)\).*")


class Role(IntEnum):
    REGION = 0
    COMPANION = 1
    COMMUNICATION = 2
    INSTANT = 3


def region_types(pcf: Pcf) -> dict[int, RegionType]:
    by_label = {region.label: region for region in known.REGION_TYPES.values()}
    return known.REGION_TYPES | {
        type_: by_label[label]
        for type_, label in known.RENUMBERED_BY_LABEL.items()
        if pcf.types.get(type_, _UNDECLARED).label == label
    }


def named_types(pcf: Pcf) -> set[int]:
    """Those whose values stand for something."""
    return {*region_types(pcf), *(type_ for type_, declared in pcf.types.items() if declared.values)}


def name_of_state_span(state: str) -> str:
    return "(computation)" if state == STATES[RUNNING] else f"({state})"


def is_uncore(type_: int, pcf: Pcf) -> bool:
    """Such a counter belongs to a socket or a memory controller, not to the code that reads it."""
    return type_ // 2_000_000 == known.UNCORE_COUNTERS // 2_000_000 and _is_counter(type_, pcf)


class Vocabulary:
    """Columns by row of `types`, by row of the pairs, and by row of `states`. A missing index is -1."""

    def __init__(self, pcf: Pcf, types: Iterable[int], pairs: Collection[tuple[int, int]]) -> None:
        self._pcf, self._regions = pcf, region_types(pcf)
        self._frames = FrameIndex()
        self._labels: dict[str, int] = {}
        listed = sorted({*types} - {STATE_TYPE, MESSAGE_TYPE})
        row_of = {type_: row for row, type_ in enumerate(listed)}
        self.types: Ints = np.array(listed, np.int64)
        self.role = np.array([self._role(type_) for type_ in listed], np.uint8)
        self.recursive = np.array([t in self._regions and self._regions[t].recursive for t in listed], bool)
        self.type_label = indexes([self._label(self.type_name(type_)) for type_ in listed])
        self._define_counters(listed)

        used = sorted(pair for pair in pairs if pair[0] != STATE_TYPE)
        self.pair_type = indexes([row_of[type_] for type_, _ in used])
        self.pair_value: Ints = np.array([value for _, value in used], np.int64)
        # A last row serves the events that have no pair.
        self.pair_frame = indexes([*(self._frame(*pair) for pair in used), -1])
        self.pair_label = indexes([*(self._label(self._value_name(*pair)) for pair in used), -1])

        states = sorted(value for type_, value in pairs if type_ == STATE_TYPE)
        self.states: Ints = np.array(states, np.int64)
        self.state_label = indexes([self._label(self._state_name(state)) for state in states])
        self.state_frame = indexes([self._state_frame(state) for state in states])

        self.value_label, self.text_label = self._label("value"), self._label("label")
        self.frames = self._frames.table()
        self.labels = tuple(self._labels)

    def type_name(self, type_: int) -> str:
        declared = self._pcf.types.get(type_, _UNDECLARED).label.rstrip(":")
        return declared or known.LABELS.get(type_) or f"event {type_}"

    def _role(self, type_: int) -> Role:
        if type_ in self._regions:
            return Role.REGION
        if type_ in known.COMPANIONS:
            return Role.COMPANION
        return Role.COMMUNICATION if type_ in known.COMMUNICATION else Role.INSTANT

    def _define_counters(self, types: list[int]) -> None:
        """Types of one name are one counter."""
        counters: dict[Counter, int] = {}
        self.counter_of_type: Indexes = np.full(len(types), -1, np.int32)
        divisors = {}
        for row, type_ in enumerate(types):
            if _is_counter(type_, self._pcf):
                counter = counters.setdefault(_counter(type_, self._pcf), len(counters))
                self.counter_of_type[row] = counter
                divisors[counter] = 10.0 ** self._pcf.types.get(type_, _UNDECLARED).precision
        limits.check_count(sum(each.chargeable for each in counters), limits.MOST_METRICS, "counters")
        self.counters = tuple(counters)
        self.divisor = np.array(list(divisors.values()))

    def _label(self, text: str | None) -> int:
        return -1 if text is None else self._labels.setdefault(text, len(self._labels))

    def _value_name(self, type_: int, value: int) -> str | None:
        name = self._pcf.types.get(type_, _UNDECLARED).values.get(value)
        return found[1] if (found := _SHORTENED.fullmatch(name or "")) else name or None

    def _frame(self, type_: int, value: int) -> int:
        region = self._regions.get(type_)
        if region is None or value == 0:
            return -1
        name = region.names.get(value)
        if region.name_of_label is None:
            return -1 if name is None else self._frames.add(name, region.kind)
        if label := self._value_name(type_, value):
            name = region.name_of_label.format(label)
        return self._frames.add(name or f"{region.label} {value}", region.kind)

    def _state_name(self, state: int) -> str:
        declared = None if state == RUNNING else self._pcf.states.get(state)
        return declared or STATES.get(state) or f"state {state}"

    def _state_frame(self, state: int) -> int:
        if state == NOT_CREATED or known.REGIONS_ARE_COMPLETE in self._pcf.types:
            return -1
        kind = Kind.IDLE if state in WAITING_STATES else Kind.PLACEHOLDER
        return self._frames.add(name_of_state_span(self._state_name(state)), kind)


def declared_counters(pcf: Pcf) -> dict[str, int]:
    """The type of each counter that counts increases, by its name."""
    counters = {type_: _counter(type_, pcf) for type_ in pcf.types if _is_counter(type_, pcf)}
    return {counter.name: type_ for type_, counter in counters.items() if counter.chargeable}


def _is_counter(type_: int, pcf: Pcf) -> bool:
    """From 45000000 on, counters share their range with Extrae's notes on the use of resources."""
    if 42_000_000 <= type_ < 45_000_000:
        return True
    if declared := pcf.types.get(type_):
        if declared.precision and not declared.values:  # a measured quantity, whatever its number
            return True
        return 45_000_000 <= type_ < 50_000_000 and declared.gradient == COUNTER_GRADIENT
    return 45_000_000 <= type_ < 48_000_000 and type_ % 1_000_000 >= 100


def _counter(type_: int, pcf: Pcf) -> Counter:
    absolute = type_ // known.ABSOLUTE_OFFSET % 2 == 1
    label = pcf.types.get(type_, _UNDECLARED).label
    if not 42_000_000 <= type_ < 50_000_000:
        return Counter(label or f"counter {type_}", None, "level", False)
    unit: str | None = units.COUNT
    if found := _WITH_UNIT.fullmatch(label):
        name, unit = found[1], found[2] or None
    elif found := _NAME_IN_BRACKETS.fullmatch(label):
        name = (found[1] or "") + found[2]
    elif label:
        name = re.split(r"\s[\[(]", label)[0].rstrip()
    else:
        preset = PAPI_PRESETS.get(type_ - absolute * known.ABSOLUTE_OFFSET)
        name = "Absolute " * absolute + preset if preset else f"counter {type_}"
    return Counter(name, unit, "level" if absolute else "increase", not is_uncore(type_, pcf))
