"""The view of `perfloom trace runs`."""

import polars as pl
from rich.console import Group, RenderableType

from perfloom.model.metric import Metric
from perfloom.model.units import format_value
from perfloom.report.terminal.parts import function_name, plain, table
from perfloom.report.text import Labels, format_shown

_MOST_COLUMNS = 7


def multirun_view(rows: pl.DataFrame, metric: Metric, by: str, most: int, labels: Labels) -> RenderableType:
    runs = rows.columns[1:]
    shown = runs
    if len(runs) > _MOST_COLUMNS:
        shown = [runs[place * (len(runs) - 1) // (_MOST_COLUMNS - 1)] for place in range(_MOST_COLUMNS)]
    grid = table(*(f">{run}" for run in shown), "*Function")
    for name, *values in rows.head(most or rows.height)[[rows.columns[0], *shown]].iter_rows():
        cells = (plain(format_value(value, metric.unit)) for value in values)
        grid.add_row(*cells, function_name(name, label=labels.get(name)))
    caption = f"Exclusive {metric.name} of the mean rank, by {by}; "
    caption += format_shown(most, rows.height, "function")
    if len(shown) < len(runs):
        caption += f", {len(shown)} of {len(runs):,} columns (--json has all)"
    return Group(plain(caption, "dim"), grid)
