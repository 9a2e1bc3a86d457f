"""Finds the trace reports in the text that `nsys stats` prints, and reads their columns."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from perfloom.errors import InvalidDataError
from perfloom.formats.numbers import parse_numbers, proven_marks
from perfloom.formats.tool_csv import read_cells, without_grouping
from perfloom.model import units

# A report is told by its columns, in lower case and without their units.
_REPORTS = {
    "gpu": {"start", "duration", "strm", "name"},
    "api": {"start", "duration", "name", "corrid", "pid", "tid"},
    "mpi": {"start", "duration", "event", "pid", "tid"},
    "launches": {
        "api start",
        "api dur",
        "kernel start",
        "kernel dur",
        "pid",
        "tid",
        "devid",
        "api function",
        "kernel name",
    },
    "projections": {"name", "orig start", "orig duration", "pid", "tid"},
    "ranges": {"start", "end", "name", "pid", "tid"},
}
_TIME_HEADING = re.compile(r"start ?\(", re.IGNORECASE)
_SIZES = ("stcsmem", "dymsmem", "bytes", "throughput")
_LONGEST_HEADER = 2000
_CHATTER = re.compile(
    r"^(?:Processing \[|Running \[|SKIPPED: |Generating SQLite |Using .* for SQL | ?\*\* )", re.MULTILINE
)


@dataclass(frozen=True)
class Header:
    report: str
    separator: str | None  # None in the formats "column" and "table"
    units: dict[str, str | None]  # by column
    start: int
    end: int


def find_headers(text: str) -> Iterator[Header]:
    end = 0
    while found := _TIME_HEADING.search(text, end):
        start, end = text.rfind("\n", 0, found.start()) + 1, text.find("\n", found.end()) + 1 or len(text)
        if end - start > _LONGEST_HEADER:
            continue
        line = text[start:end]
        separator = max(" ,;\t|", key=lambda each: line.count(each) if each != " " else 0)
        stated: dict[str, str | None] = {}
        for at, cell in enumerate(re.split("  +" if separator == " " else re.escape(separator), line)):
            name, _, unit = cell.strip(' "\n').partition("(")
            name = name.strip().lower()
            stated[name if name not in stated else f"{name}({at})"] = unit.removesuffix(")") or None
        if report := next((name for name, needed in _REPORTS.items() if needed <= stated.keys()), None):
            is_for_reading = separator == " " or line.startswith("|")
            yield Header(report, None if is_for_reading else separator, stated, start, end)


def find_sections(text: str) -> Iterator["Section"]:
    headers = list(find_headers(text))
    for header, following in zip(headers, [*(each.start for each in headers), len(text)][1:], strict=True):
        chatter = _CHATTER.search(text, header.end, following)
        body = text[header.end : chatter.start() if chatter else following]
        yield Section(header, body, text.count("\n", 0, header.end) + 1)


def _with_quotes_escaped(body: str, separator: str) -> str:
    """nsys puts a cell in quotes if it holds a comma, but does not double the quotes within it."""
    mark = re.escape(separator)
    stray = re.compile(rf'"(?<=[^{mark}\n"]")[^{mark}\n"]')
    cell = re.compile(rf'(?<![^{mark}])(?:"(.*?)(?:"(?={mark}|$)|$)|([^{mark}]+))')

    def quoted(found: re.Match[str]) -> str:
        return '"' + (found[1] or found[2] or "").replace('"', '""') + '"'

    if not stray.search(body):
        return body
    return "\n".join(cell.sub(quoted, line) if stray.search(line) else line for line in body.split("\n"))


class Section:
    def __init__(self, header: Header, body: str, first_line: int) -> None:
        if header.separator is None:
            raise InvalidDataError("it is laid out for reading, which clips names; run 'nsys stats -f csv'")
        self.report, self._units = header.report, header.units
        self.rounding = 1  # of the coarsest times that were asked for, in nanoseconds
        rows = _with_quotes_escaped(body, header.separator).encode()
        cells = read_cells(rows, header.separator, len(header.units))
        cells = cells.select(pl.all().str.strip_chars().replace("", None))
        is_remark = pl.first().str.contains("^(?:#|```)") & pl.nth(1).is_null()
        is_row = pl.any_horizontal(pl.all().is_not_null()) & ~is_remark.fill_null(False)
        filled = cells.select(is_row).to_series()
        self._cells = dict(zip(header.units, cells.filter(filled), strict=True))
        self._lines = filled.arg_true() + first_line

    def __len__(self) -> int:
        return len(self._lines)

    def texts(self, column: str, *, needed: bool = False) -> pl.Series:
        cells = self._cells.get(column, pl.repeat(None, len(self), dtype=pl.String, eager=True))
        if "name" not in column:  # some versions spell out what does not apply
            cells = cells.replace("None", None)
        if needed:
            self._refuse(cells.is_null(), f"the {column!r} column is empty; the file may be cut short")
        return cells

    def integers(self, column: str, *, needed: bool = False) -> pl.Series:
        return self._scaled(column, self.texts(column, needed=needed), 1)

    def times(self, column: str) -> pl.Series:
        """In nanoseconds."""
        unit, factor = units.base_unit(self._units[column])
        if unit != units.SECONDS:
            raise InvalidDataError(f"the {column!r} column has no known unit of time")
        texts = self.texts(column, needed=True)
        self._refuse(
            texts.str.contains(r"^\d(?:[.,]\d{0,5})?[eE]\+"),
            "a spreadsheet has rounded this time; use the file as nsys wrote it",
        )
        scale = round(factor * 1e9)
        if scale > 1 and (decimals := texts.str.extract("[.,]([0-9]{1,9})").str.len_bytes()).count():
            self.rounding = max(self.rounding, scale // 10 ** decimals.drop_nulls().sort()[-1])
        return self._scaled(column, texts, scale)

    def sizes(self, column: str) -> pl.Series:
        """In bytes, or bytes a second. Null where the unit is unknown."""
        unit, factor = units.base_unit(re.sub(r"/s$|ps$", "", self._units.get(column) or ""))
        # nsys gives every size three decimals, so one column alone may not prove its mark.
        marks = proven_marks(pl.concat(self.texts(each).unique() for each in _SIZES))
        values = parse_numbers(self.texts(column), self._lines, "," if marks == {","} else None)
        return pl.Series(values, nan_to_null=True) * (factor if unit == units.BYTES else np.nan)

    def _scaled(self, column: str, texts: pl.Series, factor: int) -> pl.Series:
        exact = texts.cast(pl.Int64, strict=False)
        if factor == 1 and exact.null_count() == texts.null_count():
            return exact
        texts = without_grouping(texts) if factor == 1 else texts
        values = (pl.Series(parse_numbers(texts, self._lines)) * factor).round().cast(pl.Int64, strict=False)
        self._refuse(values.is_null() & texts.is_not_null(), f"the {column!r} column is out of range")
        return values

    def _refuse(self, faulty: pl.Series, cause: str) -> None:
        if faulty.any():
            raise InvalidDataError(f"line {self._lines[faulty.arg_true()[0]]}: {cause}")
