"""Translates the ids in OTF2 events into the trace's frames, ranks and counters."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from perfloom import limits
from perfloom._native.arrays import Floats, Indexes, Ints, UInt8s, UInt32s
from perfloom.formats.otf2.definitions import (
    COMM_GROUP,
    COMM_LOCATIONS,
    COMM_SELF,
    UNDEFINED,
    Definitions,
    Group,
)
from perfloom.formats.otf2.records import Definition
from perfloom.formats.otf2.topology import Topology
from perfloom.model import units
from perfloom.model.arrays import indexes, look_up
from perfloom.model.definitions import Communicator, Counter
from perfloom.model.frames import FrameIndex, Kind

_GPU_PARADIGMS = frozenset({5, 18, 19, 23})  # CUDA, OpenACC, OpenCL, HIP
_WRAPPER, _DATA_TRANSFER, _ARTIFICIAL, _ALLOCATIONS, _KERNEL = 2, 30, 31, (35, 36, 37), 40
_OPENMP, _BARRIERS = 3, (15, 16)
_ASYNCHRONOUS = 2
_ROOT_IS_SELF = UNDEFINED - 1
_MOST_MEMBERS = 2**27  # of communicators that differ in their groups


class _Ids:
    """Finds the position of each id in a list, or -1. Ids may be sparse."""

    def __init__(self, ids: Sequence[int] | NDArray[Any]) -> None:
        listed = np.asarray(ids, np.int64)
        self._order = np.argsort(listed, kind="stable")
        self._sorted = np.append(listed[self._order], -1)

    def __call__(self, ids: NDArray[Any]) -> Indexes:
        if len(ids) > 1 and ids.min() == ids.max():
            row = self._sorted[:-1].searchsorted(int(ids[0]))
            return np.full(len(ids), self._order[row] if self._sorted[row] == ids[0] else -1, np.int32)
        at = np.searchsorted(self._sorted[:-1], ids)
        return look_up(self._order, np.where(self._sorted[at] == ids, at, -1))


def _groups(key: Indexes) -> list[tuple[int, Ints | slice]]:
    """Each key with its rows. There is at least one row."""
    if key.min() == key.max():
        return [(int(key[0]), slice(None))]
    order = np.argsort(key, kind="stable")
    return [(int(key[rows[0]]), rows) for rows in np.split(order, np.flatnonzero(np.diff(key[order])) + 1)]


class Regions:
    def __init__(self, definitions: Definitions) -> None:
        index = FrameIndex()
        rows = definitions.rows(Definition.REGION, "id name file line role paradigm")
        names, files = (definitions.strings(row[field] for row in rows) for field in (1, 2))
        frame = [
            index.add(
                name or f"(region {id_})",
                _region_kind(role, paradigm),
                file or None,
                line if 0 < line < UNDEFINED else None,
            )
            for (id_, _, _, line, role, paradigm), name, file in zip(rows, names, files, strict=True)
        ]
        self.undefined = index.add("(undefined region)", Kind.PLACEHOLDER)
        self.frames: pl.DataFrame = index.table()
        self._frame = indexes([*frame, self.undefined])
        self._position = _Ids([row[0] for row in rows])

        order = np.argsort(definitions.column(Definition.CONTEXT, "id"))
        self.context_id, self.context_parent, self.context_region = (
            definitions.column(Definition.CONTEXT, field)[order].astype(np.uint32)
            for field in ("id", "parent", "region")
        )

    def frame_of(self, ids: UInt32s) -> Indexes:
        return self._frame[self._position(ids)]


def _region_kind(role: int, paradigm: int) -> Kind:
    if paradigm == _OPENMP and role in _BARRIERS:
        return Kind.IDLE
    if role == _KERNEL:
        return Kind.KERNEL
    if paradigm not in _GPU_PARADIGMS or role == _ARTIFICIAL:
        return Kind.FUNCTION
    if role == _DATA_TRANSFER:
        return Kind.COPY
    return Kind.API if role == _WRAPPER or role in _ALLOCATIONS else Kind.KERNEL


class Communicators:
    """Events name a peer by its rank within a communicator, or within an intercommunicator's far side."""

    def __init__(self, definitions: Definitions, topology: Topology) -> None:
        groups = definitions.groups()
        # A last row serves the members that are out of range.
        self._everyone = {
            group.paradigm: indexes([*(topology.rank_of.get(id_, -1) for id_ in group.members.tolist()), -1])
            for group in groups
            if group.type == COMM_LOCATIONS
        }
        # EZTrace gives one id to two groups, and means the one that a communicator can refer to.
        by_id = {group.id: group for group in sorted(groups, key=lambda g: g.type in (COMM_GROUP, COMM_SELF))}
        rows = [
            *definitions.rows(Definition.COMM, "id name group"),
            *definitions.rows(Definition.INTER_COMM, "id name group other_group"),
        ]
        self.index_of = _Ids([row[0] for row in rows])
        self._sides = [[by_id.get(group) for group in row[2:]] for row in rows]
        # A program may duplicate one communicator thousands of times.
        distinct = {row[2:]: sides for row, sides in zip(rows, self._sides, strict=True)}
        size = sum(len(side.members) for sides in distinct.values() for side in sides if side)
        limits.check_count(size, _MOST_MEMBERS, "members of communicators")
        ranks = {
            key: np.concatenate([self._members(side) for side in sides]) for key, sides in distinct.items()
        }
        names = definitions.strings(row[1] for row in rows)
        self.definitions = tuple(
            Communicator(name, ranks[row[2:]]) for name, row in zip(names, rows, strict=True)
        )

    def world_ranks(self, communicator: Indexes, peer: UInt32s, own_rank: int) -> Indexes:
        """-1 where a peer is unknown or lies outside its communicator."""
        ranks = np.full(len(peer), -1, np.int32)
        for used, rows in _groups(communicator):
            if used >= 0:
                members = self._peers(used, own_rank)
                ranks[rows] = np.where(peer[rows] < len(members), members.take(peer[rows], mode="clip"), -1)
        ranks[peer == _ROOT_IS_SELF] = own_rank
        return ranks

    def _peers(self, communicator: int, own_rank: int) -> Indexes:
        sides = self._sides[communicator]
        side = sides[-1] if len(sides) == 1 or own_rank in self._members(sides[0]) else sides[0]
        if side is not None and side.type == COMM_SELF:
            return indexes([own_rank])
        if side is not None and side.ranks_are_global:
            peers = self._everyone.get(side.paradigm, indexes([-1]))
        else:
            peers = self.definitions[communicator].ranks if len(sides) == 1 else self._members(side)
        return peers if peers.size else indexes([-1])

    def _members(self, group: Group | None) -> Indexes:
        if group is None or group.type not in (COMM_GROUP, COMM_LOCATIONS):
            return indexes([])
        everyone = self._everyone.get(group.paradigm, indexes([-1]))
        if group.type == COMM_LOCATIONS:
            return everyone[: min(len(group.members), len(everyone) - 1)]
        return everyone[np.minimum(group.members, len(everyone) - 1)]


class Counters:
    """An event names a class of metrics, or an instance of one, and has a value for each of its members."""

    def __init__(self, definitions: Definitions) -> None:
        rows = definitions.rows(Definition.METRIC_MEMBER, "id name mode base exponent unit")
        names, stated_units = (definitions.strings(row[field] for row in rows) for field in (1, 5))
        members = {}
        for (id_, _, mode, base, exponent, _), name, stated in zip(rows, names, stated_units, strict=True):
            unit, factor = units.base_unit(stated)
            members[id_] = (name, unit, _mode(mode), factor * _scale(base, exponent))

        counters: dict[Counter, int] = {}
        slots: list[tuple[int, float]] = []  # each member of each class: its counter and factor
        classes: dict[int, range] = {}
        for (id_,), listed, rest in definitions.lists(Definition.METRIC_CLASS):
            first = len(slots)
            for member in takewhile(members.__contains__, listed.tolist()):
                name, unit, how, factor = members[member]
                counter = Counter(name, unit, how, rest[:1] != [_ASYNCHRONOUS])
                slots.append((counters.setdefault(counter, len(counters)), factor))
            classes[id_] = range(first, len(slots))
        for id_, of_class in definitions.rows(Definition.METRIC_INSTANCE, "id class"):
            classes[id_] = classes.get(of_class, range(0))

        limits.check_count(sum(each.chargeable for each in counters), limits.MOST_METRICS, "counters")
        self.definitions = tuple(counters)
        self._class = _Ids(list(classes))
        # The last rows serve what is not defined.
        self._first = indexes([*(each.start for each in classes.values()), 0])
        self._size = indexes([*map(len, classes.values()), 0])
        self._counter = indexes([*(slot[0] for slot in slots), -1])
        self._factor = np.array([*(slot[1] for slot in slots), 0.0])

    def resolve(self, metric: UInt32s, member: UInt8s, value: Floats) -> tuple[Indexes, Floats]:
        """Each value's counter, or -1, and the value in the counter's unit."""
        of_class = self._class(metric)
        slot = np.where(member < self._size[of_class], self._first[of_class] + member, -1)
        with np.errstate(over="ignore", invalid="ignore"):
            return self._counter[slot], value * self._factor[slot]


def _mode(mode: int) -> Literal["total", "increase", "level"]:
    """The low bits say accumulated, absolute or relative; the high ones start, point, last or next."""
    value, timing = mode & 0xF, mode >> 4
    if value == 0 and timing in (0, 1):
        return "total"
    return "increase" if value in (0, 2) and timing != 3 else "level"


def _scale(base: int, exponent: int) -> float:
    signed = exponent - 2**64 if exponent >= 2**63 else exponent
    return float((10.0 if base else 2.0) ** max(-300, min(signed, 300)))
