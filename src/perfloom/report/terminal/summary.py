"""The view of `perfloom report`: one screen on where the time goes and what to fix first."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from perfloom.diagnose import Diagnosis
from perfloom.model.finding import Finding
from perfloom.model.units import format_value
from perfloom.report.headline import (
    FINDINGS_IN_FULL,
    FUNCTIONS_SHOWN,
    MOST_FINDINGS,
    NO_FINDING,
    RUNS_IN_FULL,
    average_rank,
    featured,
    run_facts,
)
from perfloom.report.terminal.parts import console, plain, table
from perfloom.report.terminal.top import function_table
from perfloom.report.text import format_gain

if TYPE_CHECKING:
    from perfloom.gpu import MissingMetrics


def print_summary(diagnosis: Diagnosis, *, in_full: bool = False) -> None:
    """Findings after the third get one line each, unless `in_full`."""
    console().print(
        Group(
            plain(diagnosis.info.path or "", "bold"),
            plain(" · ".join(run_facts(diagnosis)), "dim"),
            plain(average_rank(diagnosis)),
            "",
            function_table(diagnosis.top, FUNCTIONS_SHOWN),
            "",
            findings_view(diagnosis.findings, in_full=in_full),
        )
    )
    print_missing(diagnosis.gpu.missing if diagnosis.gpu else None)


def print_missing(missing: "MissingMetrics | None") -> None:
    if missing:
        console().print(Group("", plain(missing.sentence, "dim")))
        # Unwrapped, so that it can be copied.
        console().print(plain(f"  {missing.command}", "cyan"), soft_wrap=True)


def print_runs(diagnoses: Sequence[Diagnosis], *, in_full: bool = False) -> None:
    """A line for each run, then the summary of the largest, or of all if they are few or `in_full`."""
    if len(diagnoses) == 1:
        print_summary(diagnoses[0], in_full=in_full)
        return
    grid = table(">Ranks", ">Time", ">Gain", "*First finding", "*Run")
    for each in sorted(diagnoses, key=lambda each: each.info.ranks):
        first = each.findings[0] if each.findings else None
        grid.add_row(
            f"{each.info.ranks:,}",
            plain(format_value(each.run_time, each.top.unit)),
            format_gain(first.gain) if first else "-",
            plain(first.title if first else "none"),
            plain(Path(each.info.path or "").name),
        )
    console().print(grid)
    for each in featured(diagnoses, len(diagnoses) if in_full else RUNS_IN_FULL):
        console().print()
        print_summary(each, in_full=in_full)


def findings_view(findings: Sequence[Finding], *, in_full: bool = False) -> RenderableType:
    if not findings:
        return plain(NO_FINDING)
    grid = Table(box=None, pad_edge=False, header_style="bold")
    grid.add_column("Gain", justify="right", style="bold green", no_wrap=True)
    grid.add_column("What to fix first", overflow="fold")
    for place, finding in enumerate(findings if in_full else findings[:MOST_FINDINGS]):
        lines = [plain(finding.title, "bold")]
        if in_full or place < FINDINGS_IN_FULL:
            lines += [
                plain(finding.where, "dim"),
                plain(finding.evidence),
                plain(f"→ {finding.advice}", "cyan"),
            ]
        grid.add_row(format_gain(finding.gain), Text("\n").join(lines))
    if not in_full and (more := len(findings) - MOST_FINDINGS) > 0:
        grid.add_row("", plain(f"and {more:,} more; --all lists them", "dim"))
    return grid
