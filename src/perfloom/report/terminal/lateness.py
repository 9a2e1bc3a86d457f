"""The view of `perfloom trace lateness`."""

import polars as pl
from rich.console import Group, RenderableType

from perfloom.analysis.logical_steps import Lateness
from perfloom.model.units import format_count, format_seconds, format_share
from perfloom.report.terminal.parts import bar, function_name, plain, table
from perfloom.report.terminal.strips import by_rank, sparkline


def lateness_view(found: Lateness, most: int) -> RenderableType:
    ranks = found.ranks
    size = f"{format_count(found.steps, 'logical step')} on {format_count(ranks.height, 'rank')}"
    if found.causes.is_empty():
        return plain(f"{size}; no operation ends later than the others of its step")
    worst = found.rows.row(found.rows["lateness_s"].arg_max() or 0, named=True)
    latest = (
        f"rank {worst['rank']} is latest, by {format_seconds(worst['lateness_s'])} at step {worst['step']:,}"
    )
    grid = table(">Added", ">Share", "", ">Times", ">Rank", "In", "*Function")
    total = found.causes["differential_s"].sum()
    for rank, kind, name, added, times in found.causes.head(most or found.causes.height).iter_rows():
        share = added / total
        grid.add_row(
            format_seconds(added),
            format_share(share),
            bar(share),
            f"{times:,}",
            str(rank),
            kind,
            function_name(name),
        )
    by_step = found.rows.group_by("step").agg(pl.col("lateness_s").max()).sort("step")
    return Group(
        plain(f"{size}; {latest}"),
        "",
        plain("Where lateness arises", "dim"),
        grid,
        *by_rank("Lateness added", ranks["rank"], ranks["differential_s"]),
        plain("Largest lateness, first step to last  ", "dim") + sparkline(by_step["lateness_s"]),
    )
