"""The little that is needed of 64-bit ELF files: their sections, and what a cubin says of its kernels."""

import mmap
import struct
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

from perfloom.errors import InvalidDataError
from perfloom.formats.source import decode_name

Image: TypeAlias = bytes | mmap.mmap

MAGIC = b"\x7fELF"
DAMAGED = "is cut short or damaged"
_CUDA_MACHINE = 190
_SECTION, _SYMBOL = struct.Struct("<I20xQQI20x"), struct.Struct("<IxBH16x")
_MOST_SHARING = 16  # names may share their ends, and so be longer in all than their table
_MANY_SECTIONS = 0xFFFF
_ENTRY = 0x10  # in a symbol's `st_other`
_SIZED_RECORD, _FRAME_SIZE, _REGISTERS = 0x04, 0x11, 0x2F  # in `.nv.info`


class Resources(NamedTuple):
    registers: int | None
    stack_bytes: int | None


def is_cubin(image: Image) -> bool:
    return image[:4] == MAGIC and int.from_bytes(image[18:20], "little") == _CUDA_MACHINE


def unpack(layout: str | struct.Struct, image: Image, at: int) -> tuple[Any, ...]:
    layout = struct.Struct(layout) if isinstance(layout, str) else layout
    if at + layout.size > len(image):
        raise InvalidDataError(DAMAGED)
    return layout.unpack_from(image, at)


def sections(image: Image) -> dict[str, slice]:
    """Where each section lies."""
    start, size, count, names = unpack("<Q10xHHH", image, 0x28)
    if not start:
        return {}
    # The first row holds what is too large for the file's header.
    _, _, true_count, true_names = unpack(_SECTION, image, start)
    count, names = count or true_count, true_names if names == _MANY_SECTIONS else names
    if size != _SECTION.size or start + count * size > len(image) or names >= count:
        raise InvalidDataError(DAMAGED)
    rows = list(_SECTION.iter_unpack(image[start : start + count * size]))
    _, offset, length, _ = rows[names]
    name_at = _strings(image[offset : offset + length], (name for name, *_ in rows))
    return {name_at[name]: slice(offset, offset + length) for name, offset, length, _ in rows}


def kernel_resources(cubin: bytes) -> dict[str, Resources]:
    places = sections(cubin)
    symbols, strings, records = (
        cubin[places.get(name, slice(0))] for name in (".symtab", ".strtab", ".nv.info")
    )
    if len(symbols) % _SYMBOL.size:
        raise InvalidDataError(DAMAGED)
    stated: dict[int, dict[int, int]] = {_FRAME_SIZE: {}, _REGISTERS: {}}
    at = 0
    while at < len(records):
        form, attribute, size = unpack("<BBH", records, at)
        if form == _SIZED_RECORD and attribute in stated:
            symbol, value = unpack("<II", records, at + 4)
            stated[attribute][symbol] = value
        at += 4 + size * (form == _SIZED_RECORD)
    kernels = {
        symbol: name
        for symbol, (name, other, section) in enumerate(_SYMBOL.iter_unpack(symbols))
        if other & _ENTRY and section
    }
    name_at = _strings(strings, kernels.values())
    return {
        name_at[name]: Resources(stated[_REGISTERS].get(symbol), stated[_FRAME_SIZE].get(symbol))
        for symbol, name in kernels.items()
    }


def _strings(table: bytes, starts: Iterable[int]) -> dict[int, str]:
    found, room = {}, _MOST_SHARING * len(table)
    for start in set(starts):
        end = table.find(b"\0", start)
        if end < 0 or (room := room - (end - start)) < 0:
            raise InvalidDataError(DAMAGED)
        found[start] = decode_name(table[start:end])
    return found
