"""The .pcf file, which names states, types of events and their values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from perfloom import limits

COUNTER_GRADIENT = 7
_MOST_COPIED_NAMES = 2**23

_NAMED = re.compile(r"(-?[0-9]{1,20})(?:\s+(.*))?")
_TYPE = re.compile(r"(\d{1,9})\s+(\d{1,10})(?:\s+(.*))?")
_PRECISION = re.compile(r"PRECISION\s+(\d{1,2})")
_SECTION = re.compile(r"[A-Z_]+")


@dataclass
class EventType:
    label: str
    gradient: int = 0
    values: dict[int, str] = field(default_factory=dict)
    precision: int = 0  # how many of a value's digits are decimals

    def lines(self, type_: int) -> Iterator[str]:
        yield from ("", "", "EVENT_TYPE", f"{self.gradient}  {type_} {one_line(self.label)}")
        if self.precision:
            yield f"PRECISION {self.precision}"
        if self.values:
            yield "VALUES"
            yield from (f"{value}   {one_line(name)}" for value, name in sorted(self.values.items()))


@dataclass
class Pcf:
    states: dict[int, str] = field(default_factory=dict)
    types: dict[int, EventType] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> "Pcf":
        pcf, copied = cls(), 0
        for heading, lines in _sections(text):
            if heading == "STATES":
                pcf.states |= _named(lines)
            elif heading == "EVENT_TYPE":
                for type_, declared in _declarations(lines):
                    # A type may be declared again, as where a user's labels are appended to Extrae's.
                    if earlier := pcf.types.get(type_):
                        copied += len(earlier.values) + len(declared.values)
                        limits.check_count(
                            copied, _MOST_COPIED_NAMES, "names of values twice in its .pcf file"
                        )
                        declared.values = earlier.values | declared.values
                        declared.label = declared.label or earlier.label
                        declared.precision = declared.precision or earlier.precision
                    pcf.types[type_] = declared
        return pcf

    def text(self) -> str:
        return "\n".join(self._lines()) + "\n"

    def _lines(self) -> Iterator[str]:
        yield from (
            "DEFAULT_OPTIONS",
            "",
            "LEVEL               THREAD",
            "UNITS               NANOSEC",
            "",
            "",
        )
        yield from ("DEFAULT_SEMANTIC", "", "THREAD_FUNC          State As Is", "", "", "STATES")
        yield from (f"{value}    {one_line(name)}" for value, name in sorted(self.states.items()))
        for type_, each in sorted(self.types.items()):
            yield from each.lines(type_)


def _sections(text: str) -> Iterator[tuple[str, list[str]]]:
    heading = ""
    lines: list[str] = []
    for line in map(str.strip, text.split("\n")):
        if line not in ("VALUES", "PRECISION") and _SECTION.fullmatch(line):
            yield heading, lines
            heading, lines = line, []
        elif line:
            lines.append(line)
    yield heading, lines


def _declarations(lines: list[str]) -> Iterator[tuple[int, EventType]]:
    """The types of one section share its values."""
    end = lines.index("VALUES") if "VALUES" in lines else len(lines)
    values = _named(lines[end:])
    precisions = [int(found[1]) for found in map(_PRECISION.fullmatch, lines) if found]
    for found in filter(None, map(_TYPE.fullmatch, lines[:end])):
        yield int(found[2]), EventType(found[3] or "", int(found[1]), values, *precisions[-1:])


def _named(lines: list[str]) -> dict[int, str]:
    """Records are read as signed numbers, and an address may have its top bit set."""
    matches = filter(None, map(_NAMED.fullmatch, lines))
    return {(int(found[1]) + 2**63) % 2**64 - 2**63: found[2] or "" for found in matches}


def one_line(name: str) -> str:
    return re.sub(r"[\r\n]+", " ", name).strip() or "(unnamed)"
