"""CSV that a spreadsheet opens without taking any text for a formula."""

import re

import polars as pl

from perfloom.formats.sheets.layout import plain_heading
from perfloom.formats.tabular import FORMULA


def to_csv(table: pl.DataFrame) -> str:
    """Text that would pass for a formula starts with an apostrophe."""
    text = pl.col(pl.String).replace("", None)
    is_number = text.cast(pl.Float64, strict=False).is_not_null()
    safe = table.with_columns(pl.when(is_number).then(text).otherwise(text.str.replace(FORMULA, "'${1}")))
    return safe.rename(with_apostrophe).write_csv()


def with_results(given: pl.DataFrame, results: pl.DataFrame) -> pl.DataFrame:
    """They come last, and replace those of an earlier time."""
    return given.drop(it for it in given.columns if plain_heading(it) in results.columns).hstack(results)


def with_apostrophe(text: str) -> str:
    return re.sub(FORMULA, r"'\1", text)


def without_apostrophe(cells: pl.Series) -> pl.Series:
    """Undoes what `to_csv` does to text."""
    return cells.str.replace(f"^'{FORMULA.removeprefix('^')}", "${1}")
