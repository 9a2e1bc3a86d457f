"""The tables of a 64-bit, little-endian ELF file: sections, symbols and strings.

pyelftools follows links between sections without end, and makes an object of every field of every symbol.
"""

import mmap
import struct
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from perfloom.errors import InvalidDataError
from perfloom.formats.source import decode_name

Image: TypeAlias = bytes | memoryview | mmap.mmap

MAGIC = b"\x7fELF"
DAMAGED = "is cut short or damaged"
_SECTION, _SYMBOL = struct.Struct("<IIQQQQI20x"), struct.Struct("<IBBHQQ")
_MANY_SECTIONS = 0xFFFF
# Linkers let equal names, and the ends of names, share their bytes.
_MOST_SHARING = 16
_FREE_FOR_EACH = 64


class SectionHeader(NamedTuple):
    name: str
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int

    @property
    def place(self) -> slice:
        return slice(self.offset, self.offset + self.size)


class Symbol(NamedTuple):
    name: str
    type: int
    is_local: bool
    other: int
    section: int
    address: int
    size: int


def unpack(layout: str | struct.Struct, image: Image, at: int) -> tuple[Any, ...]:
    layout = struct.Struct(layout) if isinstance(layout, str) else layout
    if at + layout.size > len(image):
        raise InvalidDataError(DAMAGED)
    return layout.unpack_from(image, at)


def rows(layout: struct.Struct, table: bytes | memoryview) -> Iterator[tuple[Any, ...]]:
    if len(table) % layout.size:
        raise InvalidDataError(DAMAGED)
    return layout.iter_unpack(table)


def section_headers(image: Image) -> list[SectionHeader]:
    start, size, count, names = unpack("<Q10xHHH", image, 0x28)
    if not start:
        return []
    # The first row holds what is too large for the file's header.
    *_, true_count, true_names = unpack(_SECTION, image, start)
    count, names = count or true_count, true_names if names == _MANY_SECTIONS else names
    if size != _SECTION.size or start + count * size > len(image) or names >= count:
        raise InvalidDataError(DAMAGED)
    table = list(rows(_SECTION, image[start : start + count * size]))
    *_, offset, length, _ = table[names]
    if offset + length > len(image):
        raise InvalidDataError(DAMAGED)
    texts = strings_at(image[offset : offset + length], (row[0] for row in table))
    return [SectionHeader(text, *row[1:]) for text, row in zip(texts, table, strict=True)]


def symbols(table: bytes | memoryview, strings: bytes | memoryview) -> list[Symbol]:
    entries = list(rows(_SYMBOL, table))
    names = strings_at(strings, (entry[0] for entry in entries))
    return [
        Symbol(name, info & 15, info < 16, *rest)
        for name, (_, info, *rest) in zip(names, entries, strict=True)
    ]


def strings_at(table: bytes | memoryview, offsets: Iterable[int]) -> list[str]:
    """Each ends at a zero byte, or with the table."""
    text = bytes(table) + b"\0"
    room, strings = _MOST_SHARING * len(text), []
    for start in offsets:
        raw = text[start : text.find(0, start)]
        room += _FREE_FOR_EACH - len(raw)
        if room < 0:
            raise InvalidDataError(
                f"its names come to over {_MOST_SHARING} times the size of their table, which is the limit"
            )
        strings.append(decode_name(raw))
    return strings
