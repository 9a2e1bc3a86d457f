"""One profile.NODE.CONTEXT.THREAD file: a thread's rows for one metric."""

import html
import re
from dataclasses import dataclass

import numpy as np

from perfloom._native.arrays import Floats, Indexes
from perfloom.errors import InputError
from perfloom.formats.source import Source
from perfloom.model.arrays import indexes

HEADER = re.compile(
    r"^ *(\d{1,9}) templated_functions(?:_MULTI_(.*\S)|(_hw_counters))? *(?:\n|\Z)", re.MULTILINE
)
# These count microseconds. Wall clocks come first.
CLOCKS = (
    *("TIME", "GET_TIME_OF_DAY", "P_WALL_CLOCK_TIME", "PAPI_TIME", "LINUX_TIMERS", "CLOCK_GET_TIME"),
    *("CRAY_TIMERS", "BGL_TIMERS", "BGP_TIMERS", "BGQ_TIMERS", "TAU_MPI_WTIME", "TAUGPU_TIME"),
    *("CPU_TIME", "P_VIRTUAL_TIME", "PAPI_VIRTUAL_TIME"),
)

# TAU wraps text that has a "<" or "&" in CDATA.
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_ATTRIBUTE = re.compile(r"<name>([^<]*)</name>\s*<value>([^<]*)</value>")
_AGGREGATES = re.compile(r"\s*\d+ aggregates")
# Rows of these groups repeat a timer's cost, by call site or by the value of a parameter.
_REPEATS = ("TAU_CALLSITE", "TAU_PARAM")


@dataclass(frozen=True)
class ThreadFile:
    metric: str
    preamble: str
    name: Indexes  # each row's number in the table of names
    calls: Floats
    exclusive: Floats
    inclusive: Floats

    @property
    def metadata(self) -> dict[str, str]:
        escaped = _CDATA.sub(lambda found: html.escape(found[1]), self.preamble)
        return {html.unescape(name): html.unescape(value) for name, value in _ATTRIBUTE.findall(escaped)}

    @property
    def host(self) -> str | None:
        found = _ATTRIBUTE.match(self.preamble, max(self.preamble.find("<name>Hostname<"), 0))
        return found[2] if found else None


def read_file(source: Source, names: dict[str, int]) -> ThreadFile:
    """Adds to `names`, which all files share, as their rows are mostly the same."""
    text = source.text()
    header = HEADER.search(text)
    if header is None:
        raise InputError(source.path, "is no TAU profile" if text.strip() else "the file is empty")
    preamble, quote, body = text[header.end() :].partition('\n"')
    count, lines = int(header[1]), [line for line in (quote + body).split("\n") if line.strip()]
    if count and not (len(lines) > count and _AGGREGATES.match(lines[count])):
        raise InputError(
            source.path, f"is cut short or damaged: it lacks the {count:,} rows that it announces"
        )

    numbers, row_names = [], []
    for line in lines[:count]:
        start, found, groups = line.rpartition(' GROUP="')
        name, _, fields = (start if found else line).rpartition('" ')
        if not found or (_REPEATS[0] not in groups and _REPEATS[1] not in groups):
            row_names.append(names.setdefault(name[1:], len(names)))
            numbers.append(fields)
    table = _table(numbers)
    if table is None:
        bad = next((fields for fields in numbers if _table([fields]) is None), numbers[-1])
        line_number = text.count("\n", 0, max(text.find(bad, header.end() + len(preamble)), 0)) + 1
        raise InputError(source.path, f"line {line_number}: {bad[:40]!r} is not a row of calls and costs")
    metric = header[2] or ("counter" if header[3] else "TIME")
    metric = metric.upper() if metric.upper() in CLOCKS else metric  # TAU takes these in any case
    return ThreadFile(metric, preamble, indexes(row_names), table[:, 0], table[:, 2], table[:, 3])


def _table(rows: list[str]) -> Floats | None:
    """TAU prints in the program's locale, which may have a decimal comma."""
    if not rows:
        return np.zeros((0, 4))
    if not all(map(str.strip, rows)):
        return None
    try:
        table = np.loadtxt([row.replace(",", ".") for row in rows], ndmin=2, comments=None)
    except ValueError:
        return None
    return table if table.shape[1] >= 4 and (np.abs(table) < 1e200).all() else None
