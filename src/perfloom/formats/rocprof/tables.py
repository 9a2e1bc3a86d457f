"""One file's launches, with a column for each counter."""

import re
from contextlib import suppress
from functools import cache

import polars as pl

from perfloom.errors import InvalidDataError
from perfloom.formats.numbers import parse_numbers
from perfloom.formats.rocprof.counters import needed
from perfloom.formats.rocprof.headers import Header
from perfloom.formats.source import Source
from perfloom.formats.tool_csv import read_cells, without_grouping

_SIZES = (
    *("threads", "block_threads", "shared_bytes", "scratch_bytes", "vector registers", "matrix registers"),
    *("warp_threads", "count", "total", "duration", "value", "process"),
    *(f"{size} {axis}" for size in ("threads", "block_threads") for axis in "xyz"),
)
_WHOLE = ("total", "count", "duration", "process")
_INSTANCE = re.compile(r"\[[0-9]+\]$")
_ABSENT = ["", "None", "nan", "NaN", "N/A", "n/a", "inf"]
_LARGEST = 1e30  # so that no product or ratio of a few values overflows
_MOST_LAUNCHES = 10**12
_EARLIEST_NS, _STRAY_END_NS = 1000, 2**32


def read_launches(source: Source, header: Header) -> pl.DataFrame:
    texts = _texts(source, header)
    numeric = [name for name in texts.columns if name in _SIZES or _counter(name)]
    table = texts.with_columns(_numbers(texts[name], texts["line"]) for name in numeric)
    table = table.with_columns(time=_time(table), **_shape(table))
    if header.kind == "counters":
        table = _spread(table)
    kept = [name for name, dtype in table.schema.items() if dtype == pl.Float64 or name == "name"]
    return _under_one_name(table.select(kept)).with_columns(
        count=(pl.col("count") if "count" in kept else pl.lit(1)).cast(pl.Int64)
    )


def _counter(name: str) -> str | None:
    """The counter that a column is of, if a measure uses it.

    It is the same for a sum over instances and for each of them, and for MI300's first memory interface.
    """
    plain = _INSTANCE.sub("", name).upper().removesuffix("_SUM").replace("TCC_EA0_", "TCC_EA_")
    return _counters().get(plain)


@cache
def _counters() -> dict[str, str]:
    return {name.upper(): name for name in needed()}


def _texts(source: Source, header: Header) -> pl.DataFrame:
    """The columns of use, and the number of each `line`."""
    *_, rows = [b"", *source.utf8().split(b"\n", header.line)[header.line :]]
    cells = _cells(rows, header)
    # Columns may repeat, and the first counts.
    at = {name: at for at, name in reversed(list(enumerate(header.ours)))}
    wanted = {*_SIZES, "name", "dispatch", "run", "counter", "start", "end"}
    summed = {_counter(name) for name in at if name.lower().endswith("_sum")}
    at = {name: index for name, index in at.items() if not name.endswith("]") or _counter(name) not in summed}
    table = cells.filter(pl.col(str(at["name"])).ne_missing(header.columns[at["name"]])).select(
        "line",
        **{
            name: pl.col(str(index)).str.strip_chars().replace([""] if name == "name" else _ABSENT, None)
            for name, index in at.items()
            if name in wanted or _counter(name)
        },
    )
    # rocprofv2 lists copies among the kernels, without a name.
    return table.drop_nulls("name") if "operation" in at else table


def _cells(rows: bytes, header: Header) -> pl.DataFrame:
    width, text = len(header.columns), rows.strip(b"\n")
    with suppress(InvalidDataError):
        table = read_cells(text, header.separator, width)
        if not table[:, -1].has_nulls():
            blank_lines = len(rows) - len(rows.lstrip(b"\n"))
            return table.with_row_index("line", header.line + blank_lines + 1)
    schema = {"line": pl.UInt32, **dict.fromkeys(map(str, range(width)), pl.String)}
    numbered = [[line, *row] for line, row in header.rows(rows.decode().split("\n"))]
    return pl.DataFrame(numbered, schema, orient="row")


def _numbers(texts: pl.Series, lines: pl.Series) -> pl.Series:
    if texts.name in _SIZES and texts.name != "value":
        texts = without_grouping(texts)
    values = pl.Series(texts.name, parse_numbers(texts, lines), nan_to_null=True)
    largest = _MOST_LAUNCHES if texts.name == "count" else _LARGEST
    faults = {"out of range": (values != 0) & ~values.abs().is_between(1 / largest, largest)}
    if texts.name in _WHOLE:
        faults["not a whole number"] = values % 1 != 0
    if texts.name == "count":
        faults["not a number of calls"] = values.is_null()
    for fault, rows in faults.items():
        if rows.any():
            row = rows.arg_true()[0]
            raise InvalidDataError(f"line {lines[row]}: {(texts[row] or '')[:40]!r} is {fault}")
    return values


def _time(table: pl.DataFrame) -> pl.Expr:
    if {"total", "count"} <= set(table.columns):
        return pl.col("total") / pl.col("count") / 1e9
    known: list[pl.Expr] = []
    if {"start", "end"} <= set(table.columns):
        start, end = table.select(_timestamp("start"), _timestamp("end"))
        if (end < start).all() and (end < start).any():
            raise InvalidDataError("its kernels end before they start")
        # With counters, rocprofv2 may leave stray values here, such as 7 and 30064771072.
        is_stray = (start < _EARLIEST_NS) & (end > _STRAY_END_NS)
        known.append(pl.when((end > start) & ~is_stray).then(end - start))
    known += [pl.col("duration")] if "duration" in table.columns else []
    return pl.coalesce(*known, pl.lit(None, pl.Float64)) / 1e9


def _timestamp(column: str) -> pl.Expr:
    """rocprof-compute writes the mean over its passes, which has a fraction, or from 1e16 on an exponent.

    One that a spreadsheet has rounded to 8.1097E+14 is unknown.
    """
    text = pl.col(column)
    is_grouped = text.str.contains(r"^[0-9]{1,3}(?:[.,'\s][0-9]{3})+$")
    whole = (
        pl.when(is_grouped)
        .then(text.str.replace_all("[^0-9]", ""))
        .otherwise(text.str.replace("[.,][0-9]*$", ""))
    )
    scientific = text.str.extract(r"^([0-9]\.[0-9]{12,}[eE]\+?[0-9]{2})$").cast(pl.Float64)
    return pl.coalesce(whole.cast(pl.UInt64, strict=False), scientific.cast(pl.UInt64, strict=False))


def _shape(table: pl.DataFrame) -> dict[str, pl.Expr]:
    """AMD's grid counts threads, not blocks."""

    def size(name: str) -> pl.Expr:
        if {f"{name} {axis}" for axis in "xyz"} <= set(table.columns):
            return pl.col(f"{name} x") * pl.col(f"{name} y") * pl.col(f"{name} z")
        return pl.col(name) if name in table.columns else pl.lit(None, pl.Float64)

    return {
        "blocks": (size("threads") / size("block_threads")).ceil(),
        "block_threads": size("block_threads"),
    }


def _spread(table: pl.DataFrame) -> pl.DataFrame:
    """Each row of a launch repeats its sizes and times. A counter with several rows has one an instance."""
    key: list[str] = [name for name in ("process", "dispatch", "name") if name in table.columns]
    run = ["run"] if "run" in table.columns else []
    # rocprof-compute drops the process, and gives a launch the same number in each of its passes.
    key, passes = ([*run, *key], []) if "process" in key else (key, run)
    table = table.with_columns(launch=pl.col("line").min().over(key))
    columns = {name: _INSTANCE.sub("[0]", name).upper() for name in table["counter"].drop_nulls().unique()}
    used = {name: column for name, column in columns.items() if _counter(name)}
    values = (
        table.with_columns(pl.col("counter").replace_strict(used, default=None, return_dtype=pl.String))
        .drop_nulls(["counter", "value"])
        .group_by("launch", "counter", *passes, maintain_order=True)
        .agg(pl.col("value").sum())
        .pivot("counter", index="launch", values="value", aggregate_function="mean")
    )
    launches = table.unique("launch", keep="first", maintain_order=True).drop("counter", "value")
    return launches.join(values, "launch", "left", maintain_order="left")


def _under_one_name(table: pl.DataFrame) -> pl.DataFrame:
    spellings: dict[str, list[str]] = {}
    for name in table.columns:
        if counter := _counter(name):
            spellings.setdefault(counter, []).append(name)
    totals = {}
    for counter, names in spellings.items():
        sums = [name for name in names if not _INSTANCE.search(name)]
        totals[counter] = pl.col(sums[0]) if sums else pl.sum_horizontal(names, ignore_nulls=False)
    return table.select(pl.exclude([name for names in spellings.values() for name in names]), **totals)
