"""An ELF file's sections, symbols and dynamic relocations."""

import io
import struct
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from perfloom.errors import InputError, naming_file
from perfloom.formats import elf
from perfloom.formats.source import Source

X86_64, AARCH64 = "x86-64", "AArch64"
OBJECT, FUNCTION, SECTION, FILE, INDIRECT_FUNCTION = 1, 2, 3, 4, 10

_MACHINES = {"EM_X86_64": X86_64, "EM_AARCH64": AARCH64}
_WRITABLE, _ALLOCATED, _EXECUTABLE, _THREAD_LOCAL = 0x1, 0x2, 0x4, 0x400
_RELATIVE = {X86_64: 8, AARCH64: 1027}
_NULL, _SYMBOLS, _RELOCATIONS, _NOT_STORED, _DYNAMIC_SYMBOLS = 0, 2, 4, 8, 11
_RELOCATION = struct.Struct("<QIIq")
_HIGHEST_ADDRESS = 2**60


@dataclass(frozen=True)
class Section:
    name: str
    type: int
    address: int
    size: int
    flags: int
    link: int
    data: memoryview

    @property
    def is_code(self) -> bool:
        return bool(self.flags & _EXECUTABLE)

    @property
    def is_constant(self) -> bool:
        return not self.flags & (_EXECUTABLE | _WRITABLE)

    @property
    def is_loaded(self) -> bool:
        return bool(self.flags & _ALLOCATED and not self.flags & _THREAD_LOCAL and self.size)


class Elf:
    def __init__(self, path: Path) -> None:
        self.path = path
        content = Source(path).content()
        if not content.startswith(elf.MAGIC):
            raise InputError(path, "is not an ELF binary")
        try:
            file = ELFFile(io.BytesIO(content))
            self.machine = self._machine_of(file)
            self.is_position_independent = file["e_type"] == "ET_DYN"
        except (ELFError, OverflowError, ValueError, AssertionError):
            raise InputError(path, elf.DAMAGED) from None
        self.sections = self._sections(memoryview(content))
        if (text := self.section(".text")) and text.type == _NOT_STORED:
            raise InputError(
                path, "holds only debug information; give the binary itself, before it was stripped"
            )
        self._loaded = sorted((s for s in self.sections if s.is_loaded), key=lambda s: s.address)
        self._starts = [section.address for section in self._loaded]

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def section_at(self, address: int) -> Section | None:
        index = bisect_right(self._starts, address) - 1
        inside = index >= 0 and address < self._starts[index] + self._loaded[index].size
        return self._loaded[index] if inside else None

    def read(self, address: int, size: int) -> bytes:
        """Fewer bytes if the section ends first."""
        section = self.section_at(address)
        return bytes(section.data[address - section.address :][:size]) if section else b""

    def integer(self, address: int, size: int, *, signed: bool = False) -> int | None:
        if size == 8 and address in self._relocations[0]:
            return self._relocations[0][address]
        raw = self.read(address, size)
        return int.from_bytes(raw, "little", signed=signed) if len(raw) == size else None

    @cached_property
    def symbols(self) -> list[elf.Symbol]:
        return next((self._symbols(s) for s in self.sections if s.type == _SYMBOLS), [])

    @property
    def imports(self) -> dict[int, str]:
        """The name that the loader resolves, for each slot of the global offset table."""
        return self._relocations[1]

    @cached_property
    def build_id(self) -> str | None:
        note = self.section(".note.gnu.build-id")
        return note.data[16 : 16 + int.from_bytes(note.data[4:8], "little")].hex() if note else None

    @cached_property
    def _relocations(self) -> tuple[dict[int, int], dict[int, str]]:
        pointers, imports = {}, {}
        names = next((self._symbols(s) for s in self.sections if s.type == _DYNAMIC_SYMBOLS), [])
        for section in self._loaded:
            if section.type == _RELOCATIONS:
                with naming_file(self.path):
                    relocations = elf.rows(_RELOCATION, section.data)
                for slot, kind, symbol, addend in relocations:
                    if kind == _RELATIVE[self.machine]:
                        pointers[slot] = addend
                    elif 0 < symbol < len(names):
                        imports[slot] = names[symbol].name
        return pointers, imports

    def _symbols(self, table: Section) -> list[elf.Symbol]:
        if table.link >= len(self.sections):
            raise InputError(self.path, elf.DAMAGED)
        with naming_file(self.path):
            return elf.symbols(table.data, self.sections[table.link].data)

    def _machine_of(self, file: ELFFile) -> str:
        if file["e_machine"] not in _MACHINES or file.elfclass != 64 or not file.little_endian:
            found = (
                f"{file.elfclass}-bit {'' if file.little_endian else 'big-endian '}{file.get_machine_arch()}"
            )
            raise InputError(self.path, f"is for {found}; only {X86_64} and {AARCH64} are supported")
        if file["e_type"] not in ("ET_EXEC", "ET_DYN"):
            raise InputError(self.path, "is not a linked program or shared library")
        return _MACHINES[file["e_machine"]]

    def _sections(self, content: memoryview) -> list[Section]:
        with naming_file(self.path):
            headers = elf.section_headers(content)
        sections, room = [], len(content)
        for name, kind, flags, address, offset, size, link in headers:
            length = 0 if kind in (_NULL, _NOT_STORED) else size
            data = content[offset:][:length]
            room -= length  # no byte is in two sections
            if len(data) < length or room < 0:
                raise InputError(self.path, elf.DAMAGED)
            if address + size >= _HIGHEST_ADDRESS:
                raise InputError(self.path, "is a kernel or is damaged: it has addresses that no program has")
            sections.append(Section(name, kind, address, size, flags, link, data))
        return sections
