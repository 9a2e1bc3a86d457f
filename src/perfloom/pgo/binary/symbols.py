"""The table of functions.

A function is one or more parts: its body, and the cold parts that a compiler has split from it. Profiles
name parts. Both are numbered by address, and a function has the number of its body.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator

from perfloom.errors import InputError
from perfloom.formats.elf import Symbol
from perfloom.pgo.binary import plt
from perfloom.pgo.binary.elf import FILE, FUNCTION, INDIRECT_FUNCTION, SECTION, Elf

NO_FUNCTION = -1

_COLD_PART = re.compile(r"(.+)\.cold(?:\.\d+)?")
_STUB_SIZE = 8
_LONGEST_PATH = 4096


class Functions:
    def __init__(self, elf: Elf) -> None:
        found: dict[int, list[tuple[Symbol, str, list[str]]]] = defaultdict(list)
        for symbol, file, labels in _labelled(elf):
            section = elf.section_at(symbol.address)
            if symbol.type in (FUNCTION, INDIRECT_FUNCTION) and section and section.is_code:
                found[symbol.address].append((symbol, file, labels))
        if not found:
            raise InputError(elf.path, "is stripped: it has no symbol table of functions")
        stubs = {
            address: f"{name}@PLT"
            for address, name in plt.stubs(elf)
            if address not in found and elf.section_at(address)
        }
        for address, name in stubs.items():
            found[address].append((Symbol(name, FUNCTION, False, 0, 0, address, _STUB_SIZE), "", [name]))

        self.start = sorted(found)
        aliases = [found[address] for address in self.start]
        self.names = [[symbol.name for symbol, _, _ in each] for each in aliases]
        self.file = [each[0][1] for each in aliases]
        self.label = [each[0][2][0] for each in aliases]  # the name in a profile
        self.is_stub = [address in stubs for address in self.start]
        self.by_label = {
            label: part for part, each in enumerate(aliases) for _, _, labels in each for label in labels
        }
        self.end = [self._end(elf, part, max(a[0].size for a in each)) for part, each in enumerate(aliases)]
        self.owner = self._owners()
        self.parts: dict[int, list[int]] = defaultdict(list)
        for part, owner in enumerate(self.owner):
            self.parts[owner].append(part)

    def __len__(self) -> int:
        return len(self.start)

    def part_at(self, address: int) -> int:
        part = bisect_right(self.start, address) - 1
        return part if part >= 0 and address < self.end[part] else NO_FUNCTION

    def function_at(self, address: int) -> int:
        part = self.part_at(address)
        return self.owner[part] if part >= 0 else NO_FUNCTION

    def _end(self, elf: Elf, part: int, size: int) -> int:
        section = elf.section_at(self.start[part])
        assert section
        limit = min([section.address + section.size, *self.start[part + 1 : part + 2]])
        return min(self.start[part] + size, limit) if size else limit

    def _owners(self) -> list[int]:
        bodies: dict[tuple[str, str | None], list[int]] = defaultdict(list)  # by name, and file or any
        for part, names in enumerate(self.names):
            for name in names:
                bodies[name, self.file[part]].append(part)
                bodies[name, None].append(part)
        owners = list(range(len(self)))
        seen: Counter[tuple[str, str]] = Counter()
        for part, names in enumerate(self.names):
            if (cold := _COLD_PART.fullmatch(names[0])) and not _COLD_PART.fullmatch(cold[1]):
                named = (bodies.get((cold[1], file)) for file in (self.file[part], "", None))
                if choices := next(filter(None, named), None):
                    owners[part] = choices[min(seen[names[0], self.file[part]], len(choices) - 1)]
                    seen[names[0], self.file[part]] += 1
        return owners


def _labelled(elf: Elf) -> Iterator[tuple[Symbol, str, list[str]]]:
    """BOLT numbers the local symbols of one name by address: `name/2`, or `name/file.c/1`."""
    file, placed = "", []
    for symbol in elf.symbols:
        if symbol.type == FILE:
            file = file if symbol.name == "ld-temp.o" else symbol.name[:_LONGEST_PATH]
        elif symbol.type != SECTION and symbol.name and symbol.address and _is_in_memory(elf, symbol):
            placed.append((symbol, file if symbol.is_local else ""))
    numbers: Counter[str] = Counter()
    for symbol, file in sorted(placed, key=lambda each: (each[0].address, each[0].type != FUNCTION)):
        if not symbol.is_local:
            yield symbol, file, [symbol.name]
            continue
        stems = [symbol.name, f"{symbol.name}/{file}"] if file and symbol.type == FUNCTION else [symbol.name]
        numbers.update(stems)
        yield symbol, file, [f"{stem}/{numbers[stem]}" for stem in stems]


def _is_in_memory(elf: Elf, symbol: Symbol) -> bool:
    # Numbers beyond the table mark absolute symbols, and those of sections that are listed elsewhere.
    return symbol.section >= len(elf.sections) or elf.sections[symbol.section].address > 0
