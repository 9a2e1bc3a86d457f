"""Shows many values in few characters, so that thousands of ranks or steps fit a screen."""

import math

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from rich.console import RenderableType
from rich.text import Text

from perfloom.report.terminal.parts import plain

WIDTH = 50
_HEIGHTS = "·▁▂▃▄▅▆▇█"
_SHADES = "·░▒▓█"


def sparkline(values: ArrayLike, top: float | None = None) -> Text:
    """Where several values share a character, it shows the largest."""
    series = np.nan_to_num(np.asarray(values, np.float64))
    width = min(len(series), WIDTH)
    return _levels(np.maximum.reduceat(series, np.arange(width) * len(series) // width), top, _HEIGHTS)


def shades(values: ArrayLike, top: float, width: int) -> Text:
    return _levels(np.repeat(values, width), top, _SHADES)


def _levels(values: ArrayLike, top: float | None, glyphs: str) -> Text:
    """Only zero gets the first glyph."""
    scale = (len(glyphs) - 1) / (top or np.max(values) or 1)
    levels = np.clip(np.ceil(np.multiply(values, scale) - 1e-9), 0, len(glyphs) - 1).astype(int)
    return Text.assemble(*((glyphs[level], "cyan" if level else "dim") for level in levels), no_wrap=True)


def both_ends(table: pl.DataFrame, most: int) -> list[dict[str, float] | None]:
    """All rows, or the first and the last few with None between them. All for 0."""
    rows: list[dict[str, float] | None] = [*table.to_dicts()]
    if not most or len(rows) <= most:
        return rows
    first = math.ceil(most * 2 / 3)
    return [*rows[:first], None, *rows[len(rows) - (most - first) :]]


def by_rank(label: str, ranks: pl.Series, values: pl.Series) -> list[RenderableType]:
    """A line with every rank in it, which shows patterns that a table's extremes do not."""
    if len(ranks) < 2:
        return []
    order = ranks.arg_sort()
    caption = plain(f"{label}, ranks {ranks.min()} to {ranks.max()}  ", "dim")  # type: ignore[str-bytes-safe]
    return ["", caption + sparkline(values.gather(order))]
