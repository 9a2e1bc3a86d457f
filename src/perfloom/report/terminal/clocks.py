"""The view of `perfloom trace clocks`."""

import polars as pl
from rich.console import Group, RenderableType

from perfloom.analysis.clocks import ClockSkew
from perfloom.model.units import format_count, format_seconds
from perfloom.report.terminal.parts import plain, table


def clocks_view(skew: ClockSkew, count: int) -> RenderableType:
    calls = format_count(skew.checked, "call")
    if not skew.skewed:
        return plain(f"The clocks agree: none of {calls} ends before the call that it waits for begins.")
    grid = table(">Rank", ">Ahead by", ">Gains a second")
    farthest = skew.rows.sort(pl.col("offset_s").abs(), descending=True, maintain_order=True)
    for rank, offset, drift in farthest.head(count or skew.rows.height).sort("rank").iter_rows():
        grid.add_row(str(rank), format_seconds(offset), format_seconds(drift))
    headline = (
        f"The clocks differ. Of {calls}, {skew.violations:,} end before the call that they wait for begins, "
        f"and {skew.remaining:,} once corrected."
    )
    return Group(plain(headline), grid)
