"""Folded stacks: lines of `root;caller;callee count`, as flame graph tools exchange them."""

import re
from typing import BinaryIO

import numpy as np
import polars as pl

from perfloom._native.arrays import Floats
from perfloom.errors import InvalidDataError, UsageError
from perfloom.formats.numbers import NUMBER_PATTERN, parse_numbers
from perfloom.formats.source import Source
from perfloom.model.frames import OUTSIDE_ANY_REGION, Kind
from perfloom.model.locations import single_location
from perfloom.model.metric import Cells, Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile
from perfloom.model.tree import CallTree
from perfloom.model.units import SECONDS

_COUNT = re.compile(NUMBER_PATTERN)
_LAST_WORD = r"[ \t]([^ \t]+)$"
# The file does not say what it counts: samples, microseconds and bytes are all common.
_METRIC = Metric("samples", aliases=("time",))

_PARTS_OF_A_SECOND = {10**3: "milliseconds", 10**6: "microseconds", 10**9: "nanoseconds"}
# Flame graph tools count in doubles, which are exact up to here.
_LARGEST_TOTAL = 2**53
_SMALLEST_ROUNDED = 1000


def sniff(source: Source) -> bool:
    lines = [
        line.split() for line in source.head_text.split("\n") if line.strip() and not line.startswith("#")
    ]
    if not source.head_is_all:
        if len(lines) == 1:  # one stack that is longer than the head
            return (
                source.head_text.count(";") > 100 and "\0" not in source.head_text and "{" not in lines[0][0]
            )
        del lines[-1:]
    counted = [len(words) > 1 and _COUNT.fullmatch(words[-1]) is not None for words in lines]
    if not any(counted) or "\0" in source.head_text:
        return False
    # A semicolon on its own starts a comment in a log of jobs.
    stacks = [
        at for at, words in enumerate(lines) if counted[at] and ";" in "".join(words) and words[0] != ";"
    ]
    if not stacks:  # bare names, which a table of numbers must not pass for
        return all(counted) and all(len(words) == 2 and not _COUNT.fullmatch(words[0]) for words in lines)
    return sum(counted[stacks[0] :]) * 2 >= len(lines) - stacks[0]


def read(source: Source) -> Profile:
    lines, warnings = _counted_lines(source)
    before = lines["stack"].str.extract(_LAST_WORD)
    if len(lines) > 1 and before.str.contains(r"^[\d.]+$").fill_null(False).all():
        warnings.append(
            "every line ends in two numbers, so they are read as a differential: before and after"
        )
        counts = {Metric("after"): lines["count"], Metric("before"): before}
        stacks = lines["stack"].str.replace(_LAST_WORD, "").str.strip_chars_end()
    else:
        counts, stacks = {_METRIC: lines["count"]}, lines["stack"]

    paths = stacks.str.strip_chars(" \t;").replace("", OUTSIDE_ANY_REGION).str.split(";")
    names = paths.explode().str.strip_chars(" ")
    distinct = names.unique(maintain_order=True)
    frame = names.cast(pl.Enum(distinct)).to_physical()
    frames = distinct.to_frame("name").with_columns(
        kind=pl.when(pl.col("name") == OUTSIDE_ANY_REGION)
        .then(pl.lit(Kind.PLACEHOLDER))
        .otherwise(pl.lit(Kind.FUNCTION))
    )
    tree, leaf = CallTree.from_stacks(frame.to_numpy(), paths.list.len().to_numpy(), frames)

    values = {}
    for metric, texts in counts.items():
        numbers = parse_numbers(texts, lines["number"])
        if (numbers < 0).any():
            raise InvalidDataError(f"line {lines['number'][int(numbers.argmin())]}: the count is negative")
        values[metric] = Cells.build(leaf, 0, numbers)
    return Profile(
        tree=tree, locations=single_location(), values=values, origin=Origin(warnings=tuple(warnings))
    )


def _counted_lines(source: Source) -> tuple[pl.DataFrame, list[str]]:
    """Each line's `number`, `stack` and `count`."""
    line, count = pl.col("line"), pl.col("count")
    lines = (
        pl.DataFrame({"line": source.text().split("\n")})
        .with_row_index("number", offset=1)
        .with_columns(line.str.strip_chars_end())
        .with_columns(count=line.str.tail(64).str.extract(rf"[ \t]({NUMBER_PATTERN})$"))
        # A frame's name may start with '#' too.
        .filter((line != "") & (~line.str.starts_with("#") | (count.is_not_null() & line.str.contains(";"))))
    )
    counted = lines["count"].is_not_null()
    if not counted.any():
        raise InvalidDataError("no line ends in a count; the file may be cut short")

    # What a program printed before the stacks ends with the last line that is no stack.
    first_stack = (counted & lines["line"].str.contains(";")).arg_max() or 0
    strays = (~counted).arg_true()
    if late := strays.filter(strays > first_stack).to_list():
        hint = "; the file may be cut short" if late[0] == len(lines) - 1 else ""
        raise InvalidDataError(f"line {lines['number'][late[0]]} does not end in a count{hint}")
    skipped = strays[-1] + 1 if len(strays) else 0
    warnings = [f"{skipped} line(s) before the first stack were skipped"] if skipped else []
    stack = line.str.head(line.str.len_chars() - count.str.len_chars()).str.strip_chars_end()
    return lines[skipped:].select("number", "count", stack=stack), warnings


def write(profile: Profile, stream: BinaryIO, metric: str | None = None) -> list[str]:
    """One line a call path, summed over locations. Counts are whole numbers, since many tools need that."""
    found, tree = profile.additive_metric(metric, "a flame graph"), profile.tree
    values = profile.exclusive(found)
    if (values < 0).any():
        name = tree.names[int(values.argmin())]
        raise UsageError(f"folded stacks cannot hold the negative {found.name!r} of {name!r}; write CSV")
    if not values.any():
        raise UsageError(f"{found.name!r} is zero everywhere, so there are no stacks to write")
    factor = _factor(values)
    counts = np.rint(values * factor)

    given = tree.frames["name"]
    names = given.str.replace_all(";", ":").str.replace_all(r"[\r\n]", " ").str.replace(r"^\s*$", "(unnamed)")
    words = [name.encode() + b";" for name in names]
    # flamegraph.pl takes a number at the end of a stack for a second count, unless a semicolon follows it.
    closed = names.str.contains(r"\s[\d.]+$").to_list()
    stack, ends = bytearray(), [0]
    for frame, depth, count in zip(tree.frame.tolist(), tree.depth.tolist(), counts.tolist(), strict=True):
        del stack[ends[depth] :], ends[depth + 1 :]
        stack += words[frame]
        ends.append(len(stack))
        if count:
            stream.write((stack if closed[frame] else stack[:-1]) + b" %d\n" % count)

    notes = []
    if factor > 1:
        unit = _PARTS_OF_A_SECOND.get(factor) if found.unit == SECONDS else None
        notes.append(f"the counts are {found.name!r} times {factor:,}" + (f", so {unit}" if unit else ""))
    if renamed := (names != given).sum():
        notes.append(f"{renamed:,} name(s) were empty or had a semicolon or line break, and were changed")
    return notes


def _factor(values: Floats) -> int:
    """The first power of 1,000 that leaves each value whole or with four digits."""
    total = float(values.sum())
    # Anything smaller is what subtracting inclusive values leaves behind.
    real, factor = values[values > total * 1e-14], 1
    while total * factor * 1000 <= _LARGEST_TOTAL and factor < 10**300:
        small = real[real * factor < _SMALLEST_ROUNDED] * factor
        if np.allclose(small, np.rint(small), rtol=1e-6, atol=0):
            break
        factor *= 1000
    return factor
