"""BOLT's fdata: a line for each branch, or for each sampled address."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile

import numpy as np

from perfloom._native.arrays import Ints
from perfloom.errors import InputError
from perfloom.formats.source import Source

UNKNOWN = -1
BEYOND_ANY_FUNCTION = 2**48
LARGEST_SUM = 2**56  # of all counts; leaves room to scale them
TOO_LARGE = "has counts that are too large to be real"

_NAME_AND_OFFSET = r" +((?=[^ ])[^ \\]*(?:\\.[^ \\]*)*) +([0-9a-fA-F]{1,16}) +"
_PLACE, _IN_MEMORY = f"([012]){_NAME_AND_OFFSET}", f"[345]{_NAME_AND_OFFSET}"
_COUNT = r"([0-9]{1,18})"
_BRANCH = re.compile(f"{_PLACE}{_PLACE}{_COUNT} +{_COUNT}")
_SAMPLE = re.compile(f"{_PLACE}{_COUNT}")
_MEMORY_ACCESS = re.compile(f"{_IN_MEMORY}{_IN_MEMORY}{_COUNT}")
_START = re.compile(f"[0-5]{_NAME_AND_OFFSET}[0-9]")
_SAMPLED, _TRANSLATED = "no_lbr", "boltedcollection"
_HEADER = re.compile(rf"{_TRANSLATED}|{_SAMPLED}(?: .*)?")
_LAST_WORDS_OF_MERGING = re.compile(r"Profile from \d+ files merged\.")
_ESCAPED = re.compile(r"\\(.)")


@dataclass(frozen=True)
class Records:
    """`source` and `target` index `labels`, or are `UNKNOWN`. Samples have only a source."""

    labels: list[str]
    source: Ints
    source_offset: Ints
    target: Ints
    target_offset: Ints
    mispredicted: Ints
    count: Ints
    events: tuple[str, ...] | None  # what was sampled; None if there are branch records
    # Back from an optimised binary, so that a branch's source is only somewhere in its block.
    is_translated: bool
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def from_rows(
        cls,
        labels: list[str],
        rows: list[tuple[int, ...]],
        *,
        events: tuple[str, ...] | None,
        is_translated: bool,
        warnings: list[str],
    ) -> "Records":
        source, at, target, to, wrong, count = np.array(rows, np.int64).reshape(-1, 6).T
        return cls(labels, source, at, target, to, wrong, count, events, is_translated, warnings)

    @property
    def is_sampled(self) -> bool:
        return self.events is not None


def sniff(source: Source) -> bool:
    return any(_HEADER.fullmatch(line) or _BRANCH.fullmatch(line) for _, line in _lines(source.head_text))


def read(source: Source) -> Records:
    """Profiles of one kind may have been joined end to end."""
    numbers: dict[str, int] = {}
    rows: list[tuple[int, ...]] = []
    events: dict[str, None] = {}
    text, pattern, accesses, is_translated = source.text(), _BRANCH, 0, False

    def place(is_symbol: str, label: str, offset: str) -> tuple[int, int]:
        if is_symbol == "0":
            return UNKNOWN, 0
        return numbers.setdefault(label, len(numbers)), min(int(offset, 16), BEYOND_ANY_FUNCTION)

    for number, line in _lines(text):
        if found := pattern.fullmatch(line):
            fields = found.groups()
            rest = (*place(*fields[3:6]), int(fields[6])) if pattern is _BRANCH else (UNKNOWN, 0, 0)
            rows.append((*place(*fields[:3]), *rest, int(fields[-1])))
        elif line == _TRANSLATED:
            is_translated = True
        elif _HEADER.fullmatch(line) and (pattern is _SAMPLE or not rows):
            pattern = _SAMPLE
            events.update(dict.fromkeys(line.split()[1:]))
        elif _MEMORY_ACCESS.fullmatch(line):
            accesses += 1
        elif line and not _LAST_WORDS_OF_MERGING.fullmatch(line):
            expected = "a branch" if pattern is _BRANCH else "a sample"
            raise InputError(source.path, f"line {number} is not {expected} in BOLT's fdata")
    warnings = [f"records of memory accesses are left out: {accesses:,}"] if accesses else []
    if text[-1:].isdigit():
        warnings.append("its last line has no end, so it may be cut short")
    return Records.from_rows(
        [_ESCAPED.sub(r"\1", label) for label in numbers],
        rows,
        events=tuple(events) if pattern is _SAMPLE else None,
        is_translated=is_translated,
        warnings=warnings,
    )


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """With their numbers, from the first that starts as fdata does. What precedes that is other output."""
    lines = enumerate(map(str.strip, text.replace("\t", " ").split("\n")), start=1)
    return dropwhile(lambda each: not (_START.match(each[1]) or _HEADER.fullmatch(each[1])), lines)


def encode(records: Records) -> bytes:
    escaped = ("1 " + label.replace("\\", "\\\\").replace(" ", "\\ ") for label in records.labels)
    places = [*escaped, "0 [unknown]"]
    columns = (records.source, records.source_offset, records.target, records.target_offset)
    rows = zip(*(column.tolist() for column in (*columns, records.mispredicted, records.count)), strict=True)
    if records.is_sampled:
        lines = [f"{places[row[0]]} {row[1]:x} {row[5]}" for row in rows]
    else:
        lines = [
            f"{places[a]} {at:x} {places[b]} {to:x} {wrong} {count}" for a, at, b, to, wrong, count in rows
        ]
    # perf2bolt writes these two in the other order, in which llvm-bolt does not read them.
    header = [" ".join((_SAMPLED, *(records.events or ())))] * records.is_sampled
    header += [_TRANSLATED] * records.is_translated
    return "".join(f"{line}\n" for line in (*header, *lines)).encode()
