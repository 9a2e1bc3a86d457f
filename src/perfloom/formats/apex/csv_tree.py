"""apex_tasktree.csv: each rank's tasks in pre-order, a row each."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from perfloom import limits
from perfloom._native.arrays import Floats
from perfloom.errors import InvalidDataError
from perfloom.formats.apex.metrics import CALLS, LONGEST, SHORTEST, THREADS, TIME
from perfloom.formats.nested import NestedNodes
from perfloom.formats.numbers import parse_numbers, proven_marks
from perfloom.formats.source import Source
from perfloom.formats.threads import Thread
from perfloom.model.metric import Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile
from perfloom.model.units import BYTES, COUNT, format_count

_HEADER = re.compile(r"^(?=.*process rank)(?=.*node index)[^,;\t|\n]*([,;\t|])", re.MULTILINE | re.IGNORECASE)
# A name as APEX writes it, which does not escape quotes.
_QUOTING_NAME = re.compile(
    r'^(\d+,\d+,(?:"\[[\d,]*\]"|\d+),\d+,")([^"\n]*".*)(?=",\d+,\d+,\d+\.\d{9},)', re.MULTILINE
)
_RANK, _DEPTH, _NAME, _TIME = "process rank", "depth", "name", "total time(s)"
_STANDARD: dict[str, Metric | str | None] = {
    _RANK: _RANK,
    _DEPTH: _DEPTH,
    _TIME: TIME,
    "calls": CALLS,
    "minimum time(s)": SHORTEST,
    "maximum time(s)": LONGEST,
    "threads": THREADS,
    **dict.fromkeys(
        (_NAME, "node index", "parent index", "inclusive time(s)", "mean time(s)", "stddev time(s)")
    ),
}
_PAPI_EVENT = re.compile(r"[^\s_:]*+[_:]\S*")


def sniff(source: Source) -> bool:
    return _HEADER.search(source.head_text) is not None


def read(source: Source) -> Profile:
    table = _Table()
    text = source.text()
    for line, cells in _rows(text):
        table.add(line, cells)
    if not table.last_row_fits and not text.endswith("\n"):
        raise InvalidDataError(f"line {table.lines[-1]}: it is cut short")
    if not table.names:
        raise InvalidDataError("it holds no measurements")
    columns = table.numbers()
    nodes, parent = NestedNodes(), _parents(_whole(columns.pop(_DEPTH)[1], table.lines), table.lines)
    for above, name in zip(parent, table.names, strict=True):
        nodes.add(above, nodes.frames.add(name))
    threads = [Thread(rank, ()) for rank in _whole(columns.pop(_RANK)[1], table.lines)]
    finished = np.ones(len(parent), bool)
    if THREADS in columns:
        finished[columns[THREADS][0]] = columns[THREADS][1] != 0
    finished |= np.array(parent) < 0

    for metric, (rows, values) in sorted(columns.items(), key=lambda column: column[0] != TIME):
        assert isinstance(metric, Metric)
        if metric in table.inclusive and not np.isfinite(values).all():
            line = table.lines[rows[np.isfinite(values).argmin()]]
            raise InvalidDataError(f"line {line}: its {metric.name} is not finite")
        kept = finished[rows]
        measured = dict(zip(np.array(rows)[kept].tolist(), values[kept].tolist(), strict=True))
        for row, value in (_own(measured, parent) if metric in table.inclusive else measured).items():
            nodes.measure(row, threads[row], metric, value)
    warning = (
        f"the counters of {format_count(table.unlike_header, 'row')} do not fit the header and are left out; "
        "APEX names only those of rank 0"
    )
    return nodes.profile(Origin(warnings=(warning,) * (table.unlike_header > 0)))


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """From the header on, with their line numbers."""
    header = _HEADER.search(text)
    assert header
    before = text.count("\n", 0, header.start())
    escaped = _QUOTING_NAME.sub(lambda row: row[1] + row[2].replace('"', '""'), text[header.start() :])
    reader = csv.reader(io.StringIO(escaped), delimiter=header[1], skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield before + reader.line_num, stripped
    except csv.Error as error:
        raise InvalidDataError(f"line {before + reader.line_num}: {error}") from None


class _Table:
    """The cells that are not blank, by column. A rank may have a header of its own."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.lines: list[int] = []
        self.inclusive = {TIME}
        self.unlike_header = 0
        self.last_row_fits = True
        self._cells: dict[Metric | str, list[tuple[int, str]]] = defaultdict(list)
        self._place: dict[str, int] = {}  # of each standard column
        self._columns: list[Metric | str | None] = []

    def add(self, line: int, cells: list[str]) -> None:
        if _RANK in map(str.lower, cells):
            self._set_header(line, cells)
            return
        if not self._place:
            raise InvalidDataError(f"line {line}: the column {_RANK!r} is missing")
        standard = max(self._place.values()) + 1
        if len(cells) < standard:
            raise InvalidDataError(f"line {line}: it is cut short")
        if blank := [column for column in (_RANK, _DEPTH, _TIME) if not cells[self._place[column]]]:
            raise InvalidDataError(f"line {line}: its {blank[0]} is blank")
        self.last_row_fits = len(cells) >= len(self._columns) and not any(cells[len(self._columns) :])
        self.unlike_header += not self.last_row_fits and any(cells[standard:])
        for column, cell in zip(
            self._columns, cells if self.last_row_fits else cells[:standard], strict=False
        ):
            if column and cell:
                self._cells[column].append((len(self.names), cell))
        self.names.append(cells[self._place[_NAME]])
        self.lines.append(line)

    def _set_header(self, line: int, cells: list[str]) -> None:
        while not cells[-1]:
            cells.pop()
        self._place = {cell.lower(): at for at, cell in enumerate(cells) if cell.lower() in _STANDARD}
        if missing := [column for column in (_RANK, _DEPTH, _NAME, _TIME) if column not in self._place]:
            raise InvalidDataError(f"line {line}: the column {missing[0]!r} is missing")
        if len(named := [cell.lower() for cell in cells if cell]) > len(set(named)):
            raise InvalidDataError(f"line {line}: two columns have one name")
        standard = max(self._place.values()) + 1
        # The header has PAPI's counters last, but the rows have them before APEX's own.
        papi = [Metric(cell, COUNT) for cell in cells[standard:] if _PAPI_EVENT.fullmatch(cell)]
        others = [cell for cell in cells[standard:] if not _PAPI_EVENT.fullmatch(cell)]
        self._columns = [*map(_meaning, cells[:standard]), *papi, *map(_meaning, others)]
        self.inclusive.update(papi)

    def numbers(self) -> dict[Metric | str, tuple[list[int], Floats]]:
        """Each column's rows and values."""
        limits.check_count(len(self._cells), limits.MOST_METRICS, "columns")
        texts = {column: pl.Series([text for _, text in cells]) for column, cells in self._cells.items()}
        mark, lines = min(proven_marks(texts[TIME]), default=None), pl.Series(self.lines)
        rows = {column: [row for row, _ in cells] for column, cells in self._cells.items()}
        return {
            column: (rows[column], parse_numbers(texts[column], lines.gather(rows[column]), mark))
            for column in texts
        }


def _meaning(column: str) -> Metric | str | None:
    """Of a counter's statistics, only the total is kept."""
    if column.lower() in _STANDARD:
        return _STANDARD[column.lower()]
    statistic, _, name = column.partition(" ")
    unit = BYTES if name.lower().endswith("bytes") else None
    return Metric(name, unit) if statistic.lower() == "total" else None


def _whole(values: Floats, lines: list[int]) -> list[int]:
    for value, line in zip(values.tolist(), lines, strict=True):
        if not value.is_integer():
            raise InvalidDataError(f"line {line}: its rank or depth is not a whole number")
    return list(map(int, values.tolist()))


def _parents(depths: list[int], lines: list[int]) -> list[int]:
    parent, path = [], [-1]
    for row, (depth, line) in enumerate(zip(depths, lines, strict=True)):
        if not 0 <= depth < len(path):
            raise InvalidDataError(f"line {line}: its task has no parent")
        parent.append(path[depth])
        path[depth + 1 :] = [row]
    return parent


def _own(inclusive: dict[int, float], parent: list[int]) -> dict[int, float]:
    """Tasks run beside their parent, so together they may take longer. APEX's JSON has zero then too."""
    own = dict(inclusive)
    for row, value in inclusive.items():
        if parent[row] in own:
            own[parent[row]] -= value
    return {row: max(value, 0) for row, value in own.items()}
