"""The global definitions of an archive, by kind and id."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from perfloom._native import otf2 as native
from perfloom._native.arrays import UInt64s
from perfloom.errors import InvalidDataError
from perfloom.formats.otf2.records import DEFINITION_FIELDS, DEFINITION_LAYOUTS, Definition, Type
from perfloom.formats.source import decode_name

UNDEFINED = 2**32 - 1

# Definitions refer to strings by id, so a small file could stand for far more text than it holds.
_FREE_TEXT, _TEXT_A_BYTE = 2**26, 16

COMM_LOCATIONS, COMM_GROUP, COMM_SELF = 4, 5, 6
MPI = 4
# Before OTF2 1.2 groups had no paradigm, and other numbers for these types.
_OLD_MPI_GROUP_TYPES = {4: COMM_GROUP, 5: COMM_SELF, 6: COMM_LOCATIONS}

_NAMED_BY = {
    Type.ATTRIBUTE: (Definition.ATTRIBUTE,),
    Type.LOCATION: (Definition.LOCATION,),
    Type.REGION: (Definition.REGION,),
    Type.GROUP: (Definition.GROUP,),
    Type.COMM: (Definition.COMM, Definition.INTER_COMM),
    Type.PARAMETER: (Definition.PARAMETER,),
    Type.WINDOW: (Definition.WINDOW,),
    Type.GENERATOR: (Definition.GENERATOR,),
    Type.FILE: (Definition.FILE, Definition.DIRECTORY),
    Type.HANDLE: (Definition.HANDLE,),
    Type.LOCATION_GROUP: (Definition.LOCATION_GROUP,),
}
# References of these types can be told in words.
DESCRIBED_TYPES = (Type.STRING, Type.SOURCE, *_NAMED_BY)


class Group(NamedTuple):
    id: int
    type: int
    paradigm: int
    ranks_are_global: bool
    members: UInt64s


class Definitions:
    def __init__(self, content: bytes, chunk_size: int) -> None:
        whole, columns = native.decode_definitions(content, chunk_size, DEFINITION_LAYOUTS)
        if not whole:
            raise InvalidDataError("the OTF2 definitions are cut short or damaged")
        self._content = content
        self._record, self._first_field, self._fields = columns
        self._strings = self._pairs(Definition.STRING, "offset")
        self._texts: dict[int, str] = {}
        self._names: dict[int, dict[int, int]] = {}
        self._sources = {
            id_: (file, line) for id_, file, line in self.rows(Definition.SOURCE, "id file line")
        }
        clocks = self.rows(Definition.CLOCK, "ticks_per_second origin date")
        if not clocks or not clocks[0][0]:
            raise InvalidDataError("the OTF2 definitions give no clock resolution")
        self.ticks_per_second, self.origin, self._date = clocks[0]

    def column(self, kind: Definition, field: str) -> UInt64s:
        """A field that precedes any list. It is UNDEFINED where an older writer left it out."""
        records = np.flatnonzero(self._record == kind)
        at = self._first_field[records] + DEFINITION_FIELDS[kind].index(field)
        present = at < self._first_field[records + 1]
        values = np.full(len(records), UNDEFINED, np.uint64)
        values[present] = self._fields[at[present]]
        return values

    def rows(self, kind: Definition, fields: str) -> list[tuple[int, ...]]:
        return list(zip(*(self.column(kind, field).tolist() for field in fields.split()), strict=True))

    def lists(self, kind: Definition) -> list[tuple[list[int], UInt64s, list[int]]]:
        """For each record that has a list: the fields before it, its items, and the fields after it."""
        start = DEFINITION_FIELDS[kind].index("members")
        split = []
        for record in np.flatnonzero(self._record == kind):
            fields = self._fields[self._first_field[record] : self._first_field[record + 1]]
            if len(fields) < start:
                raise InvalidDataError("an OTF2 definition lacks some of its fields")
            end = start + int(fields[start - 1])
            split.append((fields[: start - 1].tolist(), fields[start:end], fields[end:].tolist()))
        return split

    def groups(self) -> list[Group]:
        groups = []
        for (id_, _, old_type), members, newer in self.lists(Definition.GROUP):
            kind, paradigm, flags = (
                newer if len(newer) == 3 else (_OLD_MPI_GROUP_TYPES.get(old_type, 0), MPI, 0)
            )
            groups.append(Group(id_, kind, paradigm, bool(flags & 1), members))
        return groups

    def string(self, id_: int) -> str:
        offset = self._strings.get(id_)
        if offset is not None and id_ not in self._texts:
            self._texts[id_] = decode_name(self._content[offset : self._content.find(0, offset)])
        return self._texts.get(id_, "")

    def strings(self, ids: Iterable[int]) -> list[str]:
        """For a column of a table, which holds a copy of each."""
        texts = [self.string(id_) for id_ in ids]
        if sum(map(len, texts)) > _FREE_TEXT + _TEXT_A_BYTE * len(self._content):
            raise InvalidDataError(
                f"its names add up to over {_TEXT_A_BYTE} times its definitions, which is the limit"
            )
        return texts

    def describe(self, kind: int, id_: int) -> str:
        """What a reference stands for, in words. Empty if it is undefined."""
        if kind == Type.STRING:
            return self.string(id_)
        if kind == Type.SOURCE:
            file, line = self._sources.get(id_, (UNDEFINED, 0))
            return f"{self.string(file)}:{line}" if id_ in self._sources else ""
        if kind not in self._names:
            tables = [self._pairs(definition, "name") for definition in _NAMED_BY[Type(kind)]]
            self._names[kind] = {key: name for table in tables for key, name in table.items()}
        return self.string(self._names[kind].get(id_, UNDEFINED))

    def metadata(self) -> dict[str, Any]:
        if self._date in (UNDEFINED, 2**64 - 1):
            return {}
        return {"date": datetime.fromtimestamp(self._date // 10**9, UTC).isoformat()}

    def _pairs(self, kind: Definition, field: str) -> dict[int, int]:
        return dict(zip(self.column(kind, "id").tolist(), self.column(kind, field).tolist(), strict=True))
