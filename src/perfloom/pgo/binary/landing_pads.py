"""Where exceptions land: the call-site tables that `.eh_frame` points to."""

from collections.abc import Iterator
from contextlib import suppress

from perfloom.pgo.binary.elf import Elf, Section

_OMITTED = 0xFF
_PC_RELATIVE = 0x10
_SIZES = {0x0: 8, 0x2: 2, 0x3: 4, 0x4: 8, 0xA: 2, 0xB: 4, 0xC: 8}
_UNSIGNED_LEB, _SIGNED_LEB = 0x1, 0x9
_LONG_FORM = 0xFFFFFFFF


class _Cursor:
    """Raises `LookupError` at the section's end, and for an encoding or number that cannot be."""

    def __init__(self, section: Section, offset: int) -> None:
        self.section, self.offset = section, offset

    def byte(self) -> int:
        self.offset += 1
        return self.section.data[self.offset - 1]

    def fixed(self, size: int, *, signed: bool = False) -> int:
        self.offset += size
        if self.offset > len(self.section.data):
            raise IndexError
        return int.from_bytes(self.section.data[self.offset - size : self.offset], "little", signed=signed)

    def leb(self, *, signed: bool = False) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value - (0x80 << shift) if signed and byte & 0x40 else value
        raise IndexError

    def encoded(self, encoding: int) -> int:
        here, form = self.section.address + self.offset, encoding & 0xF
        if form in (_UNSIGNED_LEB, _SIGNED_LEB):
            value = self.leb(signed=form == _SIGNED_LEB)
        else:
            value = self.fixed(_SIZES[form], signed=form > 8)
        return value + here if value and encoding & 0x70 == _PC_RELATIVE else value


def exception_tables(elf: Elf) -> dict[int, int]:
    """For the start of each function that has one, its table's address."""
    frames, tables = elf.section(".eh_frame"), {}
    if not frames or not elf.section(".gcc_except_table"):
        return {}
    cursor, encodings = _Cursor(frames, 0), {}
    with suppress(LookupError):
        while length := cursor.fixed(4):
            entry = cursor.offset - 4
            length = cursor.fixed(8) if length == _LONG_FORM else length
            body = cursor.offset
            if not (back := cursor.fixed(4)):
                encodings[entry] = _common_encodings(cursor)
            elif "L" in (common := encodings[body - back]):
                start = cursor.encoded(common.get("R", 0))
                cursor.encoded(common.get("R", 0) & 0xF)
                cursor.leb()
                tables[start] = cursor.encoded(common["L"])
            cursor.offset = body + length
    return tables


def landing_pads(elf: Elf, start: int, size: int, table: int) -> Iterator[int]:
    section = elf.section_at(table) if table else None
    if section is None:
        return
    cursor = _Cursor(section, table - section.address)
    with suppress(LookupError):
        base = start if (encoding := cursor.byte()) == _OMITTED else cursor.encoded(encoding)
        if cursor.byte() != _OMITTED:
            cursor.leb()
        encoding = cursor.byte()
        end = cursor.leb() + cursor.offset
        # Code has fewer call sites than bytes, and many functions may name one long table.
        for _ in range(size):
            if cursor.offset >= end:
                return
            _, _, pad = (cursor.encoded(encoding) for _ in range(3))
            cursor.leb()
            if pad:
                yield base + pad


def _common_encodings(cursor: _Cursor) -> dict[str, int]:
    """Those of a common information entry: R for addresses, and L for the table's."""
    version = cursor.byte()
    augmentation = bytes(iter(cursor.byte, 0)).decode("latin-1")
    if not augmentation.startswith("z"):
        return {}
    cursor.leb()
    cursor.leb(signed=True)
    cursor.byte() if version == 1 else cursor.leb()
    cursor.leb()
    encodings = {}
    for letter in augmentation:
        if letter in "LPR":
            encodings[letter] = cursor.byte()
        if letter == "P":
            cursor.encoded(encodings[letter])
    return {letter: encoding for letter, encoding in encodings.items() if encoding != _OMITTED}
