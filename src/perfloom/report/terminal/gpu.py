"""The view of `perfloom trace gpu`."""

from typing import Any

import polars as pl
from rich.console import Group, RenderableType

from perfloom.analysis.gpu_timeline import IDLE_REASONS, GpuTimeline
from perfloom.model.units import format_seconds, format_share, fraction
from perfloom.report.terminal.parts import bar, function_name, plain, table


def gpu_view(timeline: GpuTimeline, most: int) -> RenderableType:
    """`most` bounds the rows of each table, unless it is 0."""
    views = [_devices(timeline.devices, most), _idle(timeline.devices), _kernels(timeline.kernels, most)]
    if timeline.stragglers is not None:
        views.append(_stragglers(timeline.stragglers, most))
    return Group(*[part for view in views for part in ("", view)][1:])


def _devices(devices: pl.DataFrame, most: int) -> RenderableType:
    grid = table(">Rank", ">GPU", ">Run", ">Busy", "", ">Compute", ">Copies", ">hidden", ">Comm.", ">hidden")
    for row in _first(devices, most):
        busy = fraction(row["busy_s"], row["span_s"])
        transfers = [
            cell
            for work in ("copy", "communication")
            for cell in (
                format_seconds(row[f"{work}_s"] or None),
                format_share(fraction(row[f"{work}_overlap_s"], row[f"{work}_s"])),
            )
        ]
        grid.add_row(
            *_gpu(row),
            format_seconds(row["span_s"]),
            format_share(busy),
            bar(busy),
            format_seconds(row["compute_s"]),
            *transfers,
        )
    return Group(grid, *_more(devices, most, "GPUs"))


def _idle(devices: pl.DataFrame) -> RenderableType:
    mean = devices.mean().row(0, named=True)
    grid = table(">Idle", ">Share", "", "Why" if devices.height == 1 else "Why, on the average GPU")
    for cause in sorted(IDLE_REASONS, key=lambda cause: -mean[f"idle_{cause}_s"]):
        if idle := mean[f"idle_{cause}_s"]:
            grid.add_row(
                format_seconds(idle),
                format_share(idle / mean["span_s"]),
                bar(idle / mean["span_s"]),
                IDLE_REASONS[cause],
            )
    return grid if grid.row_count else plain("Never idle.")


def _kernels(kernels: pl.DataFrame, most: int) -> RenderableType:
    grid = table(">Time", ">Host waits", ">Launches", ">Mean delay", "*Kernel or copy")
    for row in _first(kernels, most):
        grid.add_row(
            format_seconds(row["total_s"]),
            format_seconds(row["waited_s"]),
            f"{row['launches']:,}",
            format_seconds(row["mean_delay_s"]),
            function_name(row["name"], label=row["label"]),
        )
    return Group(grid, *_more(kernels, most, "kernels and copies"))


def _stragglers(stragglers: pl.DataFrame, most: int) -> RenderableType:
    marked = stragglers.filter("straggler")
    if marked.is_empty():
        return plain("No straggler: no GPU keeps the others waiting for 2% of the run.")
    grid = table(">Rank", ">GPU", ">Compute", ">Waits", ">Keeps the others waiting")
    for row in _first(marked, most):
        grid.add_row(
            *_gpu(row),
            format_seconds(row["compute_s"]),
            format_seconds(row["waiting_s"]),
            format_seconds(row["excess_s"]),
        )
    return Group(grid, *_more(marked, most, "stragglers"))


def _first(rows: pl.DataFrame, most: int) -> list[dict[str, Any]]:
    return (rows.head(most) if most else rows).to_dicts()


def _more(rows: pl.DataFrame, most: int, noun: str) -> list[RenderableType]:
    return (
        [plain(f"{most:,} of {rows.height:,} {noun}; -n 0 lists all", "dim")]
        if 0 < most < rows.height
        else []
    )


def _gpu(row: dict[str, Any]) -> tuple[str, str]:
    return "-" if row["rank"] is None else str(row["rank"]), str(row["device"])
