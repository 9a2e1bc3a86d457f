"""What a cubin says of its kernels."""

from typing import NamedTuple

from perfloom.formats import elf

_ENTRY = 0x10  # in a symbol's `st_other`
_SIZED_RECORD, _FRAME_SIZE, _REGISTERS = 0x04, 0x11, 0x2F  # in `.nv.info`


class Resources(NamedTuple):
    registers: int | None
    stack_bytes: int | None


def kernel_resources(cubin: bytes) -> dict[str, Resources]:
    places = {section.name: section.place for section in elf.section_headers(cubin)}
    symbols, strings, records = (
        cubin[places.get(name, slice(0))] for name in (".symtab", ".strtab", ".nv.info")
    )
    stated: dict[int, dict[int, int]] = {_FRAME_SIZE: {}, _REGISTERS: {}}
    at = 0
    while at < len(records):
        form, attribute, size = elf.unpack("<BBH", records, at)
        if form == _SIZED_RECORD and attribute in stated:
            number, value = elf.unpack("<II", records, at + 4)
            stated[attribute][number] = value
        at += 4 + size * (form == _SIZED_RECORD)
    return {
        symbol.name: Resources(stated[_REGISTERS].get(number), stated[_FRAME_SIZE].get(number))
        for number, symbol in enumerate(elf.symbols(symbols, strings))
        if symbol.other & _ENTRY and symbol.section
    }
