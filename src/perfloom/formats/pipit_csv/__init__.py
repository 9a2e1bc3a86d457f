"""Pipit's table of events as CSV: a time, a name and a process for each Enter, Leave and Instant."""

import csv
import re
from typing import NamedTuple

import polars as pl

from perfloom import limits
from perfloom.errors import InvalidDataError
from perfloom.formats.numbers import NUMBER_PATTERN, parse_numbers
from perfloom.formats.pipit_csv.parts import RowLoader
from perfloom.formats.source import Source
from perfloom.formats.threads import Thread, order_threads
from perfloom.formats.tool_csv import read_cells
from perfloom.model import units
from perfloom.model.definitions import Counter
from perfloom.model.frames import Kind, frame_table
from perfloom.model.origin import Origin
from perfloom.model.trace import Trace

_HEADER = re.compile(r"(?im)^(?=.*time[ _]?stamp)(?=.*event[ _]?type).*$")
_TIME = re.compile(r"time ?stamp ?(?:[(\[]? ?(\w+) ?[)\]]?)?")
_NEEDED = ("timestamp", "event type", "name", "process")
_EVENT_TYPES = ("enter", "leave", "instant")
# From HPCToolkit. Pipit matches no such events, so a loop's time stays with its function.
_LOOP_TYPES = ("loop enter", "loop leave")
_STANDARD = (*_NEEDED, "thread", "attributes")
_NO_COUNTERS = ("host", "core", "node", "source file line number", "calling context id")
# What Pipit's analyses and pandas add to the table.
_DERIVED = re.compile(r"|_.*|.*\.(?:inc|exc)|unnamed: \d+|index|id")


class _Header(NamedTuple):
    end: int
    separator: str
    headings: dict[str, int]  # standard ones in lower case
    width: int
    unit: str | None


def sniff(source: Source) -> bool:
    return _find_header(source.head_text) is not None


def read(source: Source) -> Trace:
    text = source.text()
    header = _find_header(text)
    if header is None:
        raise InvalidDataError("its line of headings is cut short or damaged")
    if missing := [heading for heading in _NEEDED if heading not in header.headings]:
        raise InvalidDataError(f"a table of Pipit's events needs a column {missing[0].capitalize()!r}")
    limits.check_count(header.width, limits.MOST_METRICS, "columns")
    cells, lines = _cells(text, header)
    kind = cells["event type"].str.to_lowercase()
    _refuse(~kind.is_in(_EVENT_TYPES), lines, "the event type is not Enter, Leave or Instant")
    numbers = cells["thread"].fill_null("0") if "thread" in cells else pl.Series(["0"] * cells.height)
    events = pl.DataFrame(
        {
            "process": _whole_numbers(cells["process"], lines),
            "thread": _whole_numbers(numbers, lines),
            "time": _scaled(cells["timestamp"], lines, _nanoseconds(header.unit)),
            "enters": kind == "enter",
            "instant": kind == "instant",
            "name": cells["name"],
            "attributes": cells.get_column("attributes", default=pl.repeat(None, len(kind), eager=True)).cast(
                str
            ),
        }
    )
    readings, warnings = _readings(cells, lines, header)
    events = events.with_columns(values.alias(f"counter {at}") for at, values in enumerate(readings.values()))
    events = events.sort("process", "thread", "time", maintain_order=True)

    names = events.filter(~pl.col("instant"))["name"].unique(maintain_order=True)
    events = events.with_columns(
        frame=pl.when(~pl.col("instant")).then(
            pl.col("name").cast(pl.Enum(names), strict=False).to_physical()
        )
    )
    kinds = [Kind.IDLE if name.lower() == "idle" else Kind.FUNCTION for name in names]
    tables = events.partition_by("process", "thread", maintain_order=True)
    locations, _ = order_threads([Thread(table["process"][0], (table["thread"][0],)) for table in tables])
    return Trace(
        frames=frame_table(pl.DataFrame({"name": names, "kind": pl.Series(kinds, dtype=pl.String)})),
        locations=locations,
        load=RowLoader(tables, len(readings)),
        counters=tuple(_counter(name, events, f"counter {at}") for at, name in enumerate(readings)),
        origin=Origin(warnings=tuple(warnings)),
    )


def _find_header(text: str) -> _Header | None:
    for line in _HEADER.finditer(text, 0, 2**16):
        separator = max(",;\t|", key=line[0].count)
        cells = [
            cell.strip() for cell in next(csv.reader([line[0]], delimiter=separator, skipinitialspace=True))
        ]
        headings: dict[str, int] = {}
        unit = None
        for at, cell in enumerate(cells):
            words = " ".join(cell.lower().replace("_", " ").split()).replace("eventtype", "event type")
            if found := _TIME.fullmatch(words):
                words, unit = "timestamp", unit or found[1]
            if not _DERIVED.fullmatch(cell.lower()) and words not in _NO_COUNTERS:
                headings.setdefault(words if words in _STANDARD else cell, at)
        if headings.keys() >= {"timestamp", "event type"}:
            return _Header(line.end() + 1, separator, headings, len(cells), unit)
    return None


def _cells(text: str, header: _Header) -> tuple[pl.DataFrame, pl.Series]:
    """The rows that are not blank, and their line numbers."""
    body, separator = text[header.end :], header.separator
    if f'{separator} "' in body:  # Pipit allows spaces before a quoted cell
        body = re.sub(rf'("[^"]*")|([{separator}]) +(?=")', r"\1\2", body)
    table = read_cells(body.encode(), separator, header.width + 1, cut_long_rows=True)
    table = table.select(pl.all().str.strip_chars().replace("", None))
    kind = pl.col(str(header.headings["event type"])).str.to_lowercase().fill_null("")
    remark = pl.col("0").str.contains("^(?:#|```)").fill_null(False) & ~kind.is_in(_EVENT_TYPES)
    repeated_header = kind.str.contains("^event.?type$")
    rows = table.with_row_index("line", text.count("\n", 0, header.end) + 1).filter(
        pl.any_horizontal(pl.exclude("line").is_not_null())
        & ~remark
        & ~repeated_header
        & ~kind.is_in(_LOOP_TYPES)
    )
    # Other columns keep their numbers, because Polars takes a name such as "*" for a pattern.
    cells = rows.select(
        pl.col(str(at)).alias(heading if heading in _STANDARD else str(at))
        for heading, at in header.headings.items()
    )
    if cells.is_empty():
        raise InvalidDataError("the table has no events")
    hint = f"a cell that holds {separator!r} needs quotes"
    _refuse(
        rows[str(header.width)].is_not_null(), rows["line"], f"there are more cells than headings; {hint}"
    )
    for heading in _NEEDED:
        hint = "; the file may be cut short" if cells[heading][-1] is None else ""
        _refuse(cells[heading].is_null(), rows["line"], f"the {heading} is missing{hint}")
    return cells, rows["line"]


def _nanoseconds(unit: str | None) -> int:
    base, factor = units.base_unit(unit)
    if base != units.SECONDS:
        raise InvalidDataError(
            "the times have no known unit; head their column 'Timestamp (s)' or 'Timestamp (ns)'"
        )
    return round(factor * 1e9)


def _whole_numbers(texts: pl.Series, lines: pl.Series) -> pl.Series:
    numbers = _scaled(texts, lines, 1)
    _refuse(
        numbers != pl.Series(parse_numbers(texts, lines)), lines, "a process or thread is no whole number"
    )
    return numbers


def _scaled(texts: pl.Series, lines: pl.Series, factor: int) -> pl.Series:
    """Whole nanoseconds since 1970 have more digits than a float keeps."""
    exact = texts.cast(pl.Int64, strict=False)
    values = pl.Series(parse_numbers(texts, lines)) * factor
    _refuse(~(values.abs() < 2.0**62), lines, "a number is out of range")
    return (exact * factor).fill_null(values.round().cast(pl.Int64))


def _readings(
    cells: pl.DataFrame, lines: pl.Series, header: _Header
) -> tuple[dict[str, pl.Series], list[str]]:
    """Any further column of numbers is a counter. One that is mostly numbers gives a warning instead."""
    readings, warnings = {}, []
    for heading, column in zip(header.headings, cells, strict=True):
        if heading in _STANDARD:
            continue
        try:
            values = pl.Series(parse_numbers(column, lines), nan_to_null=True)
        except InvalidDataError as error:
            if 2 * column.str.contains(f"^{NUMBER_PATTERN}$").sum() > column.count():
                warnings.append(f"the column {heading!r} is left out: {error}")
            continue
        if values.count():
            readings[heading] = values
    return readings, warnings


def _counter(name: str, events: pl.DataFrame, column: str) -> Counter:
    falls = (
        events.drop_nulls(column).select((pl.col(column).diff().over("process", "thread") < 0).any()).item()
    )
    return Counter(
        name, units.COUNT if name.startswith("PAPI_") else None, "level" if falls else "total", True
    )


def _refuse(faulty: pl.Series, lines: pl.Series, cause: str) -> None:
    if faulty.any():
        raise InvalidDataError(f"line {lines[faulty.arg_true()[0]]}: {cause}")
