"""The views of `perfloom trace time-profile` and `iterations`."""

import numpy as np
import polars as pl
from rich.console import Group, RenderableType

from perfloom.analysis.periods import Iterations
from perfloom.model.units import format_count, format_seconds, format_share
from perfloom.names import short_name
from perfloom.report.terminal.parts import facts, function_name, plain, table
from perfloom.report.terminal.strips import sparkline
from perfloom.report.text import format_shown, labels_in


def time_profile_view(rows: pl.DataFrame, bins: int, duration: float, most: int) -> RenderableType:
    totals = rows.group_by("name", maintain_order=True).agg(pl.col("time_s").sum(), "bin", "share")
    totals = totals.sort("time_s", descending=True, maintain_order=True)
    grid, whole = (
        table(">Self", ">Share", f"0 s to {format_seconds(duration)}", "*Function"),
        rows["time_s"].sum(),
    )
    labels = labels_in(rows)
    for name, time, in_bins, shares in totals.head(most or totals.height).iter_rows():
        line = sparkline(np.bincount(in_bins, shares, bins), top=1)
        grid.add_row(
            format_seconds(time),
            format_share(time / whole),
            line,
            function_name(name, label=labels.get(name)),
        )
    shown = format_shown(most, totals.height, "function")
    return Group(
        plain(f"Each function's share of each {format_seconds(duration / bins)}; {shown}", "dim"), grid
    )


def iterations_view(found: Iterations, most: int) -> RenderableType:
    rows, duration = found.rows, found.rows["duration_s"].to_numpy()
    typical = float(np.median(duration))
    spread = "median {}, from {} to {}".format(
        *map(format_seconds, (typical, duration.min(), duration.max()))
    )
    summary = facts(
        [
            (
                "Each begins with",
                " > ".join(map(short_name, found.call_path)) + " (detected)" * found.detected,
            ),
            ("Duration", spread),
            ("From", f"{rows['start_s'][0]:.6f} s to {rows['end_s'][-1]:.6f} s"),
        ]
    )
    grid = table(">Iteration", ">Start (s)", ">End (s)", ">Duration", ">× median", ">Calls")
    slowest = rows.sort("duration_s", descending=True, maintain_order=True)
    for row in (slowest.head(most) if 0 < most < rows.height else rows).iter_rows(named=True):
        grid.add_row(
            str(row["iteration"]),
            f"{row['start_s']:.6f}",
            f"{row['end_s']:.6f}",
            format_seconds(row["duration_s"]),
            f"{row['duration_s'] / typical:.2f}" if typical else "-",
            f"{row['calls']:,}",
        )
    count = format_count(rows.height, "iteration")
    return Group(
        plain(f"{count} on rank {found.rank}, {format_share(found.share)} of its run", "bold"),
        summary,
        "",
        plain("Durations  ", "dim") + sparkline(duration),
        "",
        *([plain("The slowest", "dim")] if 0 < most < rows.height else []),
        grid,
    )
