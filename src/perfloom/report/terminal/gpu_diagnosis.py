"""The view of `perfloom gpu diagnose`."""

from rich.console import Group, RenderableType

from perfloom.gpu import GpuDiagnosis
from perfloom.model.units import format_seconds, format_share
from perfloom.report.terminal.parts import bar, one_line, plain, table
from perfloom.report.terminal.summary import findings_view
from perfloom.report.text import format_load, format_shown


def diagnosis_view(diagnosis: GpuDiagnosis, most: int, *, in_full: bool) -> RenderableType:
    kernels = diagnosis.kernels
    has_loads = kernels["bound"].count() > 0
    grid = table(">Time", ">Share", "", ">Launches", *["Bound by"] * has_loads, "*Kernel")
    for row in (kernels.head(most) if most else kernels).iter_rows(named=True):
        unit = format_load(row["limit"], row["load"])
        bound = "" if row["bound"] is None else f"latency ({unit})" if row["bound"] == "latency" else unit
        grid.add_row(
            "?" if row["total_s"] is None else format_seconds(row["total_s"]),
            format_share(row["share"]),
            bar(row["share"]),
            f"{row['launches']:,}",
            *[bound] * has_loads,
            one_line(row["short_name"]),
        )
    run = "their durations are not all known"
    if diagnosis.run_time_s is not None:
        time = format_seconds(diagnosis.run_time_s)
        run = (
            f"the run takes {time}"
            if diagnosis.has_timeline
            else f"without a timeline, the run is their sum: {time}"
        )
    shown = format_shown(most, kernels.height, "kernel")
    return Group(
        plain(f"{shown}; {run}", "dim"), grid, "", findings_view(diagnosis.findings, in_full=in_full)
    )
