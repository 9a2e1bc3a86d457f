"""The views of `perfloom trace idle`, `overlap_s` and `imbalance`, which compare ranks."""

from collections.abc import Mapping

import polars as pl
from rich.console import Group, RenderableType

from perfloom.model.units import format_count, format_ranks, format_seconds, format_share, format_value
from perfloom.report.terminal.parts import bar, function_name, plain, table
from perfloom.report.terminal.strips import both_ends, by_rank
from perfloom.report.text import format_shown


def idle_view(rows: pl.DataFrame, most: int) -> RenderableType:
    share = rows.select((pl.col("idle_s") + pl.col("mpi_wait_s")).sum() / pl.col("total_s").sum()).item()
    columns = {"idle_s": "Idle", "mpi_wait_s": "MPI wait", "total_s": "Total"}
    return Group(
        plain(f"{format_share(share)} of the time of {format_count(rows.height, 'rank')} is idle or waiting"),
        "",
        _rank_table(rows.sort("share", descending=True, maintain_order=True), columns, "share", most),
        *by_rank("Share", rows["rank"], rows["share"]),
    )


def overlap_view(rows: pl.DataFrame, most: int) -> RenderableType:
    both, exposed, total = rows.select(pl.col("overlap_s", "communication_s", "total_s").sum()).row(0)
    columns = {
        f"{name}_s": name.capitalize()
        for name in ("computation", "overlap", "communication", "other", "total")
    }
    return Group(
        plain(
            f"{format_share(both / (both + exposed))} of communication overlaps computation; the rest takes "
            f"{format_share(exposed / total)} of the time of {format_count(rows.height, 'rank')}"
        ),
        "",
        _rank_table(
            rows.sort("communication_s", descending=True, maintain_order=True), columns, "hidden", most
        ),
        *by_rank("Communication not hidden", rows["rank"], rows["communication_s"]),
    )


def imbalance_view(
    rows: pl.DataFrame, metric: str, unit: str | None, ranks: int, most: int
) -> RenderableType:
    grid = table(">Excess", ">Mean", ">Max", ">Max/mean", "High on", "*Function")
    # The mean of equal values can differ from them in the last digit.
    rows = rows.with_columns(
        pl.when(pl.col("excess") > 1e-12 * pl.col("max").abs()).then("excess").otherwise(0)
    )
    for row in rows.head(most or rows.height).iter_rows(named=True):
        grid.add_row(
            *(plain(format_value(row[column], unit)) for column in ("excess", "mean", "max")),
            "-" if row["ratio"] is None else f"{row['ratio']:,.2f}",
            format_ranks(row["outliers"], most_ranges=2) if row["outliers"] else "",
            function_name(row["name"], label=row.get("label")),
        )
    shown = format_shown(most, rows.height, "function")
    return Group(plain(f"The {metric} of the slowest and the mean of {ranks:,} ranks; {shown}", "dim"), grid)


def _rank_table(rows: pl.DataFrame, times: Mapping[str, str], share: str, most: int) -> RenderableType:
    grid = table(">Rank", *(f">{heading}" for heading in times.values()), f">{share.capitalize()}", "")
    for row in both_ends(rows, most):
        if row is None:
            grid.add_row(f"{rows.height - most:,} more", style="dim")
        else:
            cells = (format_seconds(row[column]) for column in times)
            grid.add_row(str(row["rank"]), *cells, format_share(row[share]), bar(row[share]))
    return grid
