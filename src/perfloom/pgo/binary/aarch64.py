"""Decoding AArch64."""

import re
from functools import cache

import capstone

from perfloom.pgo.binary import listing as kinds
from perfloom.pgo.binary.data_names import DataNames
from perfloom.pgo.binary.elf import Elf
from perfloom.pgo.binary.listing import Listing, Search, UndecodableError

_KINDS = [
    (re.compile(pattern), kind)
    for pattern, kind in (
        (r"nop", kinds.NOP),
        (r"bl", kinds.CALL),
        (r"blr(?:a[ab]z?)?", kinds.INDIRECT_CALL),
        (r"b", kinds.JUMP),
        (r"br(?:a[ab]z?)?", kinds.INDIRECT_JUMP),
        (r"bc?\.\w+|[ct]bn?z", kinds.BRANCH),
        (r"ret(?:a[ab])?", kinds.RETURN),
        (r"brk|udf", kinds.TRAP),
    )
]
_CONDITIONS = kinds.conditions(
    {
        "equal": ("b.eq cbz tbz", "b.ne cbnz tbnz"),
        "less": ("b.lt b.le b.lo b.ls b.mi", "b.ge b.gt b.hs b.hi b.pl"),
        "overflow": ("b.vs", "b.vc"),
    }
)
_LAST_NUMBER = re.compile(r"(?:, )?#(0x[0-9a-f]+|\d+)$")
_WITHIN_PAGE = re.compile(r", \[?(x\d+)(?:, #(0x[0-9a-f]+|\d+))?\]?$")
_TABLE_ENTRY = re.compile(r"ldr(s?)([bhw]?) ([wx])\d+, \[(x\d+), [wx]\d+[^\]]*\]")
_SCALED_SUM = re.compile(r"add x\d+, (x\d+), [wx]\d+(?:, (\w+)(?: #(\d))?)?")
_BOUND = re.compile(r"cmp [wx]\d+, #(\w+)")
_LOOK_BACK = 24
_MOST_CASES = 4096


class AArch64Decoder:
    shaping = ((r"\[(?:sp|x29)[^\]]*\]", "[stack]"), (r"\b([xwbhsdqvzp])\d+\b", "$1"))

    def __init__(self, elf: Elf) -> None:
        self._elf, self._names = elf, DataNames(elf)
        self._capstone = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
        # Every word is four bytes, so data and unknown instructions do no harm.
        self._capstone.skipdata = True

    def decode(self, start: int, code: bytes, listing: Listing) -> None:
        if start % 4 or len(code) % 4:
            raise UndecodableError
        pages: dict[str, int] = {}
        for address, _, mnemonic, operands in self._capstone.disasm_lite(code, start):
            kind, written = _kind(mnemonic), operands.partition(",")[0]
            names_address = kind in (kinds.CALL, kinds.BRANCH, kinds.JUMP) or mnemonic in ("adr", "adrp")
            if names_address and (found := _LAST_NUMBER.search(operands)):
                operands, place = operands[: found.start()], int(found[1], 0)
                if kind:
                    listing.target[address] = place
                elif mnemonic == "adrp":
                    pages[written] = place
                else:
                    listing.reference[address] = place
                    operands += f", {self._names[place]}"
            elif (found := _WITHIN_PAGE.search(operands)) and found[1] in pages:
                listing.reference[address] = place = pages[found[1]] + int(found[2] or "0", 0)
                operands = f"{operands[: found.start()]}, {self._names[place]}"
            if mnemonic != "adrp" and not kind and not mnemonic.startswith(("st", "cm", "tst")):
                pages.pop(written.replace("w", "x"), None)
            listing.address.append(address)
            listing.kind.append(kind)
            listing.text.append(f"{mnemonic} {operands}" if operands else mnemonic)

    def cases(self, search: Search, jump: int, inside: set[int]) -> list[int]:
        """Entries are addresses, or distances from a label, which may be scaled and signed."""
        listing, origin, shift, signed = search.listing, 0, 0, False
        for index in range(jump - 1, max(jump - _LOOK_BACK, -1), -1):
            if entry := _TABLE_ENTRY.fullmatch(listing.text[index]):
                break
            if not origin and (total := _SCALED_SUM.fullmatch(listing.text[index])):
                origin, shift = _loaded_into(search, index, total[1]), int(total[3] or 0)
                signed = (total[2] or "").startswith("s")
        else:
            return []
        size = {"b": 1, "h": 2, "w": 4}.get(entry[2], 4 if entry[3] == "w" else 8)
        table = _loaded_into(search, index, entry[4])
        end = search.next_reference(table)
        targets = []
        for place in range(table, end, size)[: _bound(search, index) if size < 8 else _MOST_CASES]:
            value = self._elf.integer(place, size, signed=signed or bool(entry[1]))
            if value is None or (target := value if size == 8 else origin + (value << shift)) not in inside:
                break
            targets.append(target)
        return targets

    def condition(self, text: str) -> tuple[str, bool]:
        mnemonic = text.partition(" ")[0]
        return _CONDITIONS.get(mnemonic, (mnemonic, False))


@cache
def _kind(mnemonic: str) -> int:
    return next((kind for pattern, kind in _KINDS if pattern.fullmatch(mnemonic)), kinds.PLAIN)


def _loaded_into(search: Search, before: int, register: str) -> int:
    return search.loaded(before, f"adr {register}, @", f"add {register}, @")


def _bound(search: Search, load: int) -> int:
    """Any byte would pass for an entry, so the check of the index has to tell where the table ends."""
    listing = search.listing
    start = next((i + 1 for i in range(load - 1, -1, -1) if listing.kind[i] >= kinds.FIRST_TERMINATOR), 0)
    branch = start - 1
    if branch < 0 or listing.text[branch] != "b.hi":
        branch = search.jumps_to.get(("b.ls", listing.address[start]), 0)
    for index in range(branch - 1, max(branch - _LOOK_BACK, -1), -1):
        if bound := _BOUND.fullmatch(listing.text[index]):
            return int(bound[1], 0) + 1
    return _MOST_CASES
