"""Decoding x86-64."""

import re
from bisect import bisect_right
from functools import cache, cached_property

import capstone

from perfloom.pgo.binary import listing as kinds
from perfloom.pgo.binary.data_names import DataNames
from perfloom.pgo.binary.elf import Elf
from perfloom.pgo.binary.listing import Listing, Search, UndecodableError

_KINDS = {
    "nop": kinds.NOP,
    "call": kinds.CALL,
    "jmp": kinds.JUMP,
    "ret": kinds.RETURN,
    "ud2": kinds.TRAP,
    "ud1": kinds.TRAP,
}
_INDIRECT = {kinds.CALL: kinds.INDIRECT_CALL, kinds.JUMP: kinds.INDIRECT_JUMP}
_CONDITIONS = kinds.conditions(
    {
        "equal": ("je", "jne"),
        "less": ("jl jle jb jbe js", "jge jg jae ja jns"),
        "parity": ("jp", "jnp"),
        "overflow": ("jo", "jno"),
    }
)
_RELATIVE = re.compile(r"rip(?: ([+-]) (\w+))?")
_LONG_NUMBER = re.compile(r"0x[0-9a-f]{6,8}\b")
_LOAD_ADDRESS = re.compile(rb"[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?=(....))", re.DOTALL)
_TABLE_ENTRY = re.compile(
    r"(?:movsxd|mov|jmp) (?:\w+, )?([dq])word ptr (?:ds:)?\[(?:(\w+) \+ )?(\w+)(\*[48])?( \+ @\d*)?\]"
)
_LOOK_BACK = 40
_LONGEST_INSTRUCTION, _AT_ONCE = 15, 2048


class X86Decoder:
    shaping = (
        (r"\[(?:rsp|rbp -)[^\]]*\]", "[stack]"),
        (r"\br(?:[abcd]x|[sd]i|bp|\d+)\b", "r64"),
        (r"\b(?:e(?:[abcd]x|[sd]i|bp)|r\d+d)\b", "r32"),
        (r"\b(?:[abcd]x|[sd]i|bp|r\d+w)\b", "r16"),
        (r"\b(?:[abcd][lh]|[sd]il|bpl|r\d+b)\b", "r8"),
        (r"\b([xyz]mm|k)\d+", "$1"),
    )

    def __init__(self, elf: Elf) -> None:
        self._elf, self._names = elf, DataNames(elf)
        self._capstone = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)

    def decode(self, start: int, code: bytes, listing: Listing) -> None:
        done = 0
        while done < len(code):
            # In pieces, since Capstone copies its input, and stops at each instruction that it lacks.
            end = min(done + _AT_ONCE, len(code))
            if rows := list(self._capstone.disasm_lite(code[done:end], start + done)):
                done = rows[-1][0] + rows[-1][1] - start
            self._add(rows, listing)
            if done < end and (end == len(code) or not rows):
                size = _vector_instruction_size(code[done : done + _LONGEST_INSTRUCTION])
                self._add([(start + done, size, "vector", "")], listing)
                done += size

    def cases(self, search: Search, jump: int, inside: set[int]) -> list[int]:
        table, size = self._table(search, jump)
        if not table:
            return []
        following = bisect_right(self._table_starts, table)
        end = min([*self._table_starts[following : following + 1], search.next_reference(table)])
        targets = []
        for entry in range(table, end, size):
            value = self._elf.integer(entry, size, signed=True)
            if value is None or (target := value + table * (size == 4)) not in inside:
                break
            targets.append(target)
        return targets

    def condition(self, text: str) -> tuple[str, bool]:
        return _CONDITIONS.get(text, (text, False))

    def _add(self, rows: list[tuple[int, int, str, str]], listing: Listing) -> None:
        fixed, loaded = not self._elf.is_position_independent, self._elf.section_at
        add_kind, add_text = listing.kind.append, listing.text.append
        listing.address += [row[0] for row in rows]
        for address, size, mnemonic, operands in rows:
            kind, mnemonic = _classified(mnemonic)
            if kind:
                if kinds.CALL <= kind <= kinds.JUMP and operands[:1].isdigit():
                    listing.target[address], operands = int(operands, 0), ""
                else:
                    kind, operands = _INDIRECT.get(kind, kind), "" if kind == kinds.NOP else operands
            if "rip" in operands and (found := _RELATIVE.search(operands)):
                place = address + size + (int(found[1] + found[2], 0) if found[1] else 0)
                listing.reference[address] = place
                operands = operands.replace(found[0], self._names[place])
            elif fixed and (found := _LONG_NUMBER.search(operands)) and loaded(place := int(found[0], 0)):
                listing.reference[address] = place
                operands = operands.replace(found[0], self._names[place])
            add_kind(kind)
            add_text(f"{mnemonic} {operands}" if operands else mnemonic)

    def _table(self, search: Search, jump: int) -> tuple[int, int]:
        """The address of the table that a jump reads, and the size of its entries."""
        listing, text = search.listing, search.listing.text
        wanted = {text[jump].removeprefix("jmp ")}
        for index in range(jump, max(jump - _LOOK_BACK, -1), -1):
            mnemonic, _, operands = text[index].partition(" ")
            written, _, source = operands.partition(", ")
            if index < jump and (written not in wanted or mnemonic in ("cmp", "test")):
                continue
            if entry := _TABLE_ENTRY.fullmatch(text[index]):
                size = 4 if entry[1] == "d" else 8
                if entry[5]:
                    return listing.reference[listing.address[index]], size
                return search.loaded(index, f"lea {entry[2]}, [@") if entry[4] else 0, size
            if mnemonic in ("add", "mov") and source.isalnum():
                wanted.add(source)
            elif index < jump and mnemonic != "lea":
                break
        return 0, 0

    @cached_property
    def _table_starts(self) -> list[int]:
        """All addresses that code loads. The next table would read as more entries of this one."""
        return sorted(
            {
                section.address + load.end() + 4 + int.from_bytes(load[1], "little", signed=True)
                for section in self._elf.sections
                if section.is_code
                for load in _LOAD_ADDRESS.finditer(section.data)
            }
        )


@cache
def _classified(mnemonic: str) -> tuple[int, str]:
    bare = mnemonic.rpartition(" ")[2]  # without `bnd`, `notrack` or `rep`
    if bare in _KINDS:
        return _KINDS[bare], bare
    return (kinds.BRANCH, bare) if bare.startswith(("j", "loop")) else (kinds.PLAIN, mnemonic)


def _vector_instruction_size(code: bytes) -> int:
    """Capstone lacks the newer AVX-512 and AMX instructions. None of them branches, so their size will do."""
    prefix = {0xC5: 2, 0xC4: 3, 0x62: 4}.get(code[0])
    if prefix is None or len(code) < prefix + 2:
        raise UndecodableError
    table = 1 if prefix == 2 else code[1] & 7
    opcode, mode, memory = code[prefix], code[prefix + 1] >> 6, code[prefix + 1] & 7
    size = prefix + 2
    if mode < 3:
        indexed = memory == 4
        base = int.from_bytes(code[size : size + 1]) & 7 if indexed else memory
        size += indexed + (4 if mode == 2 or (mode == 0 and base == 5) else mode)
    size += table == 3 or (table == 1 and opcode in (0x70, 0x71, 0x72, 0x73, 0xC2, 0xC4, 0xC5, 0xC6))
    if size > len(code) or table not in (1, 2, 3, 5, 6):
        raise UndecodableError
    return size
