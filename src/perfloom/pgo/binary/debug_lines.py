"""Which line of which source function an instruction comes from, through inlined calls."""

import zlib

import numpy as np

from perfloom import limits
from perfloom._native import dwarf
from perfloom._native.arrays import Indexes, Ints, UInt8s
from perfloom.errors import InvalidDataError
from perfloom.formats.elf import strings_at
from perfloom.pgo.binary.elf import Elf
from perfloom.pgo.columns import find

_SCOPE_SECTIONS = ("info", "abbrev", "ranges", "rnglists", "addr", "str_offsets")
_COMPRESSED, _ZLIB, _COMPRESSION_HEADER = 0x800, 1, 24
_LONGEST_CHAIN_OF_ORIGINS = 4
# Scopes around one address, on average: inlined calls, and functions that the linker has folded into one.
MOST_OVERLAP = 256
_DAMAGED = "the debug information is damaged"


class DebugLines:
    """Raises `ValueError` if the debug information cannot be read.

    A scope is a function or an inlined call, with `parent`, `call_line`, `call_column` and `name`, which is
    an index into `names`. These columns end with a row for no scope, so that -1 can be looked up.
    """

    def __init__(self, elf: Elf) -> None:
        lowest = min(section.address for section in elf.sections if section.is_code and section.is_loaded)
        address, line, column = _without_discarded(*dwarf.lines(_section(elf, "line")), lowest)
        # Where one sequence ends and the next starts, the start counts.
        order = np.lexsort((line >= 0, address))
        self.address = address[order]
        self._line, self._column = (np.append(each[order].clip(0), 0) for each in (line, column))
        sections = [_section(elf, name) for name in _SCOPE_SECTIONS]
        (offset, origin, name, parent, call_line, call_column), ranges = dwarf.scopes(*sections)
        self.parent, self.call_line, self.call_column = (
            np.append(parent, -1),
            np.append(call_line, 0),
            np.append(call_column, 0),
        )
        name, refers_to = np.append(name, -1), np.append(find(offset, origin), -1)
        for _ in range(_LONGEST_CHAIN_OF_ORIGINS):
            name = np.where(name == -1, name[refers_to], name)
        places, self.name = np.unique(name, return_inverse=True)
        # Sorted, they are those within the entries, none (-1), and those in the table of strings.
        self.names = [
            *strings_at(sections[0].tobytes(), (~places[places < -1]).tolist()),
            "",
            *strings_at(_section(elf, "str").tobytes(), places[places >= 0].tolist()),
        ]
        self._bounds, self._scope = _innermost(*ranges, parent, lowest)

    def at(self, addresses: Ints) -> tuple[Ints, Ints, Ints]:
        """The innermost scope or -1, and the line and column or 0."""
        row = np.searchsorted(self.address, addresses, "right") - 1
        scope = self._scope[np.searchsorted(self._bounds, addresses, "right") - 1]
        return scope, self._line[row], self._column[row]


def has_debug_lines(elf: Elf) -> bool:
    return bool(elf.section(".debug_line") and elf.section(".debug_info"))


def _without_discarded(
    address: Ints, line: Indexes, column: Indexes, lowest: int
) -> tuple[Ints, Indexes, Indexes]:
    """Linkers move discarded code to address 0, from where a long function reaches into the real code."""
    starts = np.append(True, line < 0)[:-1]
    sequence = np.cumsum(starts) - 1
    # A row at the very end of its sequence has no code, and would claim that of the next.
    is_empty = (line >= 0) & (address == np.append(address[line < 0], -1)[sequence])
    kept = (address[starts] >= lowest)[sequence] & ~is_empty
    return address[kept], line[kept], column[kept]


def _innermost(scope: Indexes, start: Ints, end: Ints, parent: Indexes, lowest: int) -> tuple[Ints, Ints]:
    """The addresses at which the scope changes, and the scope from each on."""
    outermost = np.where(parent >= 0, parent, np.arange(len(parent)))
    for _ in range(len(parent).bit_length()):
        outermost = outermost[outermost]
    kept = (start >= lowest) & (end > start)
    # Calls that are inlined into discarded code may lie at a distance from 0.
    kept &= np.isin(outermost[scope], scope[kept])
    bounds = np.unique(np.append(start[kept], end[kept]))
    innermost = np.full(len(bounds) + 1, -1)
    first, last = np.searchsorted(bounds, [start[kept], end[kept]])
    if (last - first).sum() > MOST_OVERLAP * len(first):
        raise InvalidDataError(f"its functions overlap more than {MOST_OVERLAP} deep, which is the limit")
    for inner, since, until in zip(scope[kept].tolist(), first.tolist(), last.tolist(), strict=True):
        innermost[since:until] = inner
    return bounds, innermost


def _section(elf: Elf, name: str) -> UInt8s:
    section = elf.section(f".debug_{name}")
    data: bytes | memoryview = section.data if section else b""
    if section and section.flags & _COMPRESSED:
        if int.from_bytes(data[:4], "little") != _ZLIB:
            raise InvalidDataError(
                "it is compressed, and not by zlib; run objcopy --decompress-debug-sections"
            )
        size, unpacker = int.from_bytes(data[8:16], "little"), zlib.decompressobj()
        limits.check_expansion(len(data), size)
        try:
            data = unpacker.decompress(data[_COMPRESSION_HEADER:], size + 1)
        except zlib.error:
            raise InvalidDataError(_DAMAGED) from None
        if len(data) != size:
            raise InvalidDataError(_DAMAGED)
    return np.frombuffer(data, np.uint8)
