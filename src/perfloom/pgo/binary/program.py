"""A binary whose functions are decoded when they are first needed."""

from collections import Counter
from functools import cached_property
from pathlib import Path

from perfloom.pgo.binary import listing as kinds
from perfloom.pgo.binary.aarch64 import AArch64Decoder
from perfloom.pgo.binary.debug_lines import DebugLines, has_debug_lines
from perfloom.pgo.binary.elf import X86_64, Elf
from perfloom.pgo.binary.landing_pads import exception_tables, landing_pads
from perfloom.pgo.binary.listing import Decoder, Listing, Search, UndecodableError
from perfloom.pgo.binary.symbols import Functions
from perfloom.pgo.binary.x86 import X86Decoder

# An interpreter whose every handler jumps through the whole table has about 10.
MOST_CASES_PER_INSTRUCTION = 128
_ONE_LARGE_TABLE = 2**12


class Program:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.elf = Elf(path)
        self.functions = Functions(self.elf)
        self.decoder: Decoder = (X86Decoder if self.elf.machine == X86_64 else AArch64Decoder)(self.elf)
        self.undecodable: set[int] = set()
        self.warnings: list[str] = []
        self._exception_tables = exception_tables(self.elf)
        self._listings: dict[int, Listing | None] = {}
        self._callees: dict[int, Counter[int]] = {}

    @cached_property
    def debug_lines(self) -> DebugLines | None:
        try:
            return DebugLines(self.elf) if has_debug_lines(self.elf) else None
        except ValueError as error:
            self.warnings.append(f"matched without the debug lines of {self.path}: {error}")
            return None

    def listing(self, function: int) -> Listing | None:
        """None for a stub, and for a function that cannot be decoded."""
        if function not in self._listings:
            try:
                self._listings[function] = (
                    None if self.functions.is_stub[function] else self._decode(function)
                )
            except UndecodableError:
                self._listings[function] = None
                self.undecodable.add(function)
        return self._listings[function]

    def callees(self, function: int) -> Counter[int]:
        """How many direct calls and tail calls lead to each other function."""
        if function not in self._callees:
            targets = listing.target.values() if (listing := self.listing(function)) else ()
            called = map(self.functions.function_at, targets)
            self._callees[function] = Counter(callee for callee in called if callee not in (function, -1))
        return self._callees[function]

    def _decode(self, function: int) -> Listing:
        listing = Listing()
        spans = [(self.functions.start[p], self.functions.end[p]) for p in self.functions.parts[function]]
        for start, end in spans:
            code = self.elf.read(start, end - start)
            if len(code) < end - start:
                raise UndecodableError
            self.decoder.decode(start, code, listing)
            listing.pads.update(
                landing_pads(self.elf, start, end - start, self._exception_tables.get(start, 0))
            )
        inside = set(listing.address)
        for target in set(listing.target.values()) - inside:
            if self.functions.function_at(target) == function:
                raise UndecodableError
        listing.pads &= inside
        # A case that cannot happen may point just past the code.
        allowed = inside | {end for _, end in spans}
        search, room = Search(listing), _ONE_LARGE_TABLE + MOST_CASES_PER_INSTRUCTION * len(inside)
        for index, kind in enumerate(listing.kind):
            if kind == kinds.INDIRECT_JUMP:
                entries = self.decoder.cases(search, index, allowed)
                if (room := room - len(entries)) < 0:
                    raise UndecodableError
                cases = [case for case in entries if case in inside]
                if set(cases) - {self.functions.start[function]}:
                    listing.cases[listing.address[index]] = cases
        return listing
