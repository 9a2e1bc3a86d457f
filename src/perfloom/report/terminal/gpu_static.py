"""The view of `perfloom gpu diagnose` for binaries alone."""

from rich.console import Group, RenderableType

from perfloom.gpu import GpuDiagnosis
from perfloom.model.units import BYTES, format_value
from perfloom.report.terminal.parts import one_line, plain, table
from perfloom.report.terminal.summary import findings_view
from perfloom.report.text import format_shown


def static_view(diagnosis: GpuDiagnosis, most: int, *, in_full: bool) -> RenderableType:
    kernels = diagnosis.kernels.sort("stack_bytes", "registers", descending=True, maintain_order=True)
    grid = table(">Registers", ">Stack", "For", "*Kernel")
    for row in (kernels.head(most) if most else kernels).iter_rows(named=True):
        grid.add_row(
            str(row["registers"] or "?"),
            format_value(row["stack_bytes"], BYTES),
            row["architecture"] or "?",
            one_line(row["short_name"]),
        )
    shown = format_shown(most, kernels.height, "kernel")
    return Group(
        plain(f"{shown}; gains are unknown without a report or a timeline of a run", "dim"),
        grid,
        "",
        findings_view(diagnosis.findings, in_full=in_full),
    )
