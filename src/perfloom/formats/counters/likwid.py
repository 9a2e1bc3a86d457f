"""The output of `likwid-perfctr` and `likwid-mpirun`, as tables or, with -O, as CSV."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from perfloom.errors import InvalidDataError
from perfloom.formats.counters.runs import Run, combined

_REGION = re.compile(r"(?:TABLE,)?Region (.*?), ?Group \d.*|Region: (.*)")
_NO_REGION = re.compile(r"TABLE,Group \d|Group \d+: ")
_COUNTER = re.compile(r"[A-Z][A-Z0-9]{2}")
_NO_VALUE = ("-", "nil")  # of a CPU that did not count
_RUNTIMES = ("Runtime (RDTSC) [s]", "RDTSC Runtime [s]")
_RATE = re.compile(r"(.*?)(?: ?bandwidth)? ?\[?([MG])(Bytes?|FLOP|UOPS)/s\]?", re.IGNORECASE)


@dataclass
class _Table:
    kind: str  # "Event", "Metric" or "Region Info"
    region: str
    columns: list[str]  # those of values
    rows: list[tuple[str, list[float]]] = field(default_factory=list)

    @property
    def is_summary(self) -> bool:
        return self.columns[0] == "Sum"


def read_runs(text: str) -> list[Run]:
    """One for each run of a region. Its groups of events take turns, so they are combined as perf would."""
    groups: list[list[_Table]] = []
    for table in _tables(text):
        last = groups[-1][-1] if groups else None
        follows = last and last.region == table.region and _stage(last) < _stage(table)
        groups += [] if follows else [[]]
        groups[-1].append(table)
    regions: dict[tuple[str, int], list[Run]] = {}
    repeats = Counter[tuple[str, ...]]()  # a group that comes again is of a later run
    for tables in groups:
        if (run := _run(tables)).totals:
            repeats[run.name, *run.totals] += 1
            regions.setdefault((run.name, repeats[run.name, *run.totals]), []).append(run)
    return [combined(runs) for runs in regions.values()]


def _stage(table: _Table) -> tuple[int, bool]:
    return ("Region Info", "Event", "Metric").index(table.kind), table.is_summary


def _tables(text: str) -> Iterator[_Table]:
    region, table = "", None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.startswith("+-"):
            continue
        boxed = line.startswith("|")
        cells = [it.strip() for it in (line.strip("|").split("|") if boxed else line.rstrip(",").split(","))]
        if cells[:2] == ["Event", "Counter"] or (cells[0] in ("Metric", "Region Info") and len(cells) > 1):
            table = _Table(cells[0], region, cells[1 + (cells[0] == "Event") :] or [""])
            yield table
        elif named := _REGION.fullmatch(line):
            region, table = named[1] or named[2] or "", None
        elif _NO_REGION.match(line):
            region, table = "", None
        elif table and cells[0] not in ("TABLE", "STRUCT") and (boxed or len(cells) > len(table.columns)):
            if not boxed and table.kind == "Event" and not _COUNTER.match(cells[1]):
                table = None  # the program's own output
                continue
            if len(cells) < len(table.columns) + 1 + (table.kind == "Event") or boxed != line.endswith("|"):
                raise InvalidDataError(f"line {number}: a row of LIKWID's table is cut short")
            try:
                table.rows.append((_name(cells, table), [*map(_number, cells[-len(table.columns) :])]))
            except ValueError:
                if table.kind == "Event":
                    raise InvalidDataError(f"line {number}: a count of LIKWID's is no number") from None
                table = None  # a program's own table of metrics, say
        else:
            table = None


def _name(cells: list[str], table: _Table) -> str:
    """With the counter's options, since EDGEDETECT, say, makes it count another thing."""
    _, colon, options = cells[1].partition(":") if table.kind == "Event" else ("", "", "")
    return cells[0].removesuffix(" STAT") + colon + options


def _number(text: str) -> float:
    value = 0 if text in _NO_VALUE else float(text.replace(",", "."))
    return value if math.isfinite(value) else 0


def _run(tables: list[_Table]) -> Run:
    run, rates = Run(tables[0].region), {}
    # Summaries come after the tables that they sum up, and are only needed without those.
    first = {table.kind: table for table in reversed(tables)}
    for table in (first[kind] for kind in ("Region Info", "Event", "Metric") if kind in first):
        if not table.is_summary:
            run.cpus = len(table.columns)
        for name, values in table.rows:
            total = values[0] if table.is_summary else sum(values)
            if name in _RUNTIMES:
                longest = max(values[1:] if table.is_summary else values, default=0)
                # Either table may have the time with more digits.
                run.elapsed = max(
                    run.elapsed or 0, longest, key=lambda it: len(f"{it:e}".split("e")[0].rstrip("0."))
                )
            elif table.kind == "Event" and name != "Region calls":
                run.add(name, total)
            elif rate := _RATE.fullmatch(name):
                label = f"{rate[1]} {'bytes' if rate[3].lower().startswith('byte') else rate[3].upper()}"
                rates[label.strip()] = total * (1e9 if rate[2] == "G" else 1e6)
    run.elapsed = run.elapsed or None
    for name, per_second in rates.items() if run.elapsed else ():
        run.add(name, per_second * (run.elapsed or 0))
    return run
