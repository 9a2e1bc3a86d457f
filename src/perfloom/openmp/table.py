"""Tables of runs: a row for each kernel, variant and set of sizes."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from perfloom.errors import InvalidDataError
from perfloom.formats.sheets import Form, Sheet, open_sheet
from perfloom.openmp.sizes import read_sizes

TIME = "runtime_us"
_NEEDED = ("source_file", "function", "variant", "sizes")
_COUNTS = ("collapse", "teams", "threads", "line", "starts_runtime")
_BYTES = ("bytes_to", "bytes_from")
TIMED = Form("table of runs", (*_NEEDED, TIME), (*_NEEDED, "app"), (*_COUNTS, *_BYTES, TIME))
_UNTIMED = Form("table of runs", _NEEDED, (*_NEEDED, "app", TIME), (*_COUNTS, *_BYTES))


@dataclass(frozen=True)
class Table:
    path: Path
    sheet: Sheet
    rows: pl.DataFrame  # app, kernel, the needed columns, the numbers, and the time if it was asked for


def read_table(path: str | os.PathLike[str], *, timed: bool) -> Table:
    """Without `timed`, the column of measured times is not looked at."""
    with open_sheet(path, TIMED if timed else _UNTIMED) as sheet:
        if sheet.lines.is_empty():
            raise InvalidDataError("has no rows")
        return Table(Path(path), sheet, _names(sheet).hstack(_numbers(sheet, timed)))


def _names(sheet: Sheet) -> pl.DataFrame:
    given = [sheet.text(name, needed=name not in ("sizes", "app")) for name in (*_NEEDED, "app")]
    source = pl.col("source_file").str.replace_all("\\", "/", literal=True)
    stem = source.str.replace(r"\.\w+$", "") + ":" + pl.col("function")
    rows = pl.DataFrame(given).select(
        source,
        "function",
        pl.col("variant").str.to_lowercase(),
        pl.col("sizes").fill_null(""),
        # Variants of one kernel differ in the variant's name alone.
        kernel=stem.str.replace_all(r"[_.-]?(cpu|gpu)(_collapse)?(_mem)?\b", ""),
        app=pl.col("app").fill_null(source.str.replace(r"^(\./)+", "").str.replace(r"/.*|\.\w+$", "")),
    )
    sheet.refuse(~rows["variant"].str.contains("^[cg]pu"), "the variant starts with neither cpu nor gpu")
    sheet.refuse(
        rows["source_file"].str.contains(r"^/|(^|/)\.\.(/|$)"),
        "the source file must lie within --sources, and be named from there without ..",
    )
    for text in rows["sizes"].unique(maintain_order=True):
        try:
            read_sizes(text)
        except InvalidDataError as error:
            sheet.refuse(rows["sizes"] == text, str(error))
    return rows


def _numbers(sheet: Sheet, timed: bool) -> list[pl.Series]:
    """NaN where a cell is blank."""
    columns = [sheet.counts(name, or_zero=True).cast(pl.Float64) for name in _COUNTS]
    columns += [sheet.amounts(name, or_zero=True, whole=True) for name in _BYTES]
    if timed:
        columns.append(times := sheet.amounts(TIME, or_zero=True))
        sheet.refuse(times.is_null(), f"{TIME} is missing")
    return [it.fill_null(np.nan) for it in columns]
