"""What a file of AMD's profilers holds, from its first lines."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

from perfloom.errors import InvalidDataError
from perfloom.formats.source import Source

Kind = Literal["dispatches", "counters", "statistics", "other statistics", "device"]

# Our name for a column, and the letters of its names in all versions.
_SPELLINGS = {
    "name": "kernelname name",
    "dispatch": "dispatchid index",
    "process": "pid processid",
    "start": "beginns starttimestamp",
    "end": "endns endtimestamp stoptimestamp",
    "operation": "operation",
    "run": "guid",
    "duration": "durationns",
    "count": "calls",
    "total": "totaldurationns",
    "threads": "grd gridsize",
    "block_threads": "wgr workgroupsize",
    "shared_bytes": "lds ldsperworkgroup ldsblocksize groupsegmentsize",
    "scratch_bytes": "scr scratchperworkitem scratchsize privatesegmentsize",
    "vector registers": "archvgpr vgpr vgprcount",
    "matrix registers": "accumvgpr accumvgprcount",
    "warp_threads": "wavesize",
    "counter": "countername",
    "value": "countervalue",
    **{f"threads {axis}": f"gridsize{axis}" for axis in "xyz"},
    **{f"block_threads {axis}": f"workgroupsize{axis}" for axis in "xyz"},
}
_OURS = {theirs: ours for ours, spellings in _SPELLINGS.items() for theirs in spellings.split()}
_TELLING = re.compile(r"kernel[-_ ]?name|total[-_ ]?duration[-_ ]?ns|cu_per_gpu|numcu|cu_count")
_IGNORED_IN_HEADINGS = re.compile("[-_ ]")
# Statistics of calls and copies have the same columns as those of kernels.
_NO_KERNEL = re.compile(
    r"(?:hip|hsa_|__hip|roctx|nccl)[A-Za-z_0-9]+$|Copy\w+To\w+$|FillBuffer$|MEMORY_|KERNEL_DISPATCH|H(?:IP|SA)_API"
)
# Ranges and libraries' calls may have any name, so only the file's tells.
_OTHER_STATISTICS = re.compile(r"(?:_api|domain|copy|memory|allocation|[._]h(?:ip|sa))_stats\.[ct]sv$")
_OTHER_TRACES = ('"Domain","Function",', '"Kind",', '"Guid",')
_NAMES_SAMPLED = 200
_LONGEST_START = 2**22


@dataclass(frozen=True)
class Header:
    """`counters` have a row for each counter of a launch, and `dispatches` a column."""

    kind: Kind
    separator: str
    columns: tuple[str, ...]
    ours: tuple[str, ...]  # the same, under our names where we have one
    line: int  # its number in the file
    sample: tuple[dict[str, str], ...] = ()

    @property
    def names(self) -> set[str]:
        return {row["name"] for row in self.sample}

    @property
    def process(self) -> str | None:
        return self.sample[0].get("process") if self.sample else None

    @property
    def measured(self) -> frozenset[str]:
        return frozenset({*self.ours, *(row.get("counter", "") for row in self.sample)})

    @property
    def holds_kernels(self) -> bool:
        if self.kind == "statistics" and self.sample:
            return not all(map(_NO_KERNEL.match, self.names))
        return self.kind not in ("device", "other statistics")

    def rows(self, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
        """By line number. rocprof leaves some names unquoted, so surplus fields are part of the name."""
        at = self.ours.index("name") if "name" in self.ours else 0
        reader = csv.reader(lines, delimiter=self.separator)
        try:
            for row in reader:
                if not "".join(row).strip() or row[0].startswith(("#", "```")):
                    continue
                if (surplus := len(row) - len(self.columns)) > 0:
                    row[at : at + surplus + 1] = [self.separator.join(row[at : at + surplus + 1])]
                if surplus < 0:
                    raise InvalidDataError(f"line {self.line + reader.line_num} is cut short")
                yield self.line + reader.line_num, row
        except csv.Error as error:
            raise InvalidDataError(f"line {self.line + reader.line_num}: {error}") from None


def header_of(source: Source) -> Header | None:
    """It may follow titles, or what the program printed."""
    if not _TELLING.search(source.head_text.lower()):
        return None
    lines = source.head_text.split("\n")
    header = next(filter(None, map(_header, lines, count(1))), None)
    if header and header.line == len(lines) and not source.head_is_all:  # thousands of counters
        lines = next(source.blocks(_LONGEST_START)).decode(errors="replace").split("\n")
        header = _header(lines[header.line - 1], header.line)
    if header is None:
        return None
    if header.kind == "statistics" and _OTHER_STATISTICS.search(source.plain_path.name):
        return replace(header, kind="other statistics")
    sample = []
    with suppress(InvalidDataError):  # the head ends within a row, and reading tells of any other damage
        for _, row in header.rows(lines[header.line :][:_NAMES_SAMPLED]):
            sample.append(dict(zip(header.ours, row, strict=True)))
    return replace(header, sample=tuple(sample))


def is_side_file(source: Source) -> bool:
    """Whether a run leaves this beside its kernels: the description of a GPU, or calls, copies or ranges."""
    header = header_of(source)
    return not header.holds_kernels if header else source.head_text.startswith(_OTHER_TRACES)


def _header(line: str, number: int) -> Header | None:
    if "\0" in line or not _TELLING.search(line.lower()):
        return None
    separator = max(",;\t|", key=line.count)
    columns = tuple(it.strip().strip('"') for it in line.split(separator))
    ours = tuple(_OURS.get(_IGNORED_IN_HEADINGS.sub("", it.lower()), it) for it in columns)
    kind = _kind(set(ours))
    return Header(kind, separator, columns, ours, number) if kind else None


def _kind(columns: set[str]) -> Kind | None:
    if columns & {"cu_per_gpu", "numCU", "Cu_Count"}:
        return "device"
    if {"name", "counter", "value"} <= columns:
        return "counters"
    if {"name", "count", "total"} <= columns:
        return "statistics"
    # Nsight Compute has a kernel's name and grid too, but no work-groups.
    is_timed_or_shaped = columns & {"block_threads", "block_threads x", "start"}
    return "dispatches" if "name" in columns and is_timed_or_shaped else None
