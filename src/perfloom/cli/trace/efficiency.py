"""`perfloom trace efficiency`."""

from typing import Annotated, Literal

import typer

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import print_json, warn
from perfloom.cli.trace.options import Scheduler, working_on_trace


def efficiency(
    paths: options.Inputs,
    mode: Annotated[
        Literal["strong", "weak"], typer.Option("--mode", help="Strong: the problem stays the same.")
    ] = "strong",
    json: options.Json = False,
    jobs: options.Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Split lost time into load balance, serialisation and transfer, and show what limits scaling.

    Example: perfloom trace efficiency 4ranks.prv 8ranks.prv 16ranks.prv
    """
    with working_on_trace(jobs, scheduler):
        result = pf.analysis.efficiency(map(pf.read_trace, paths), mode=mode)
    for path, warnings in zip(paths, result.runs["warnings"], strict=True):
        warn(path, warnings)
    if json:
        print_json(result)
        return
    from perfloom.report.terminal.efficiency import efficiency_view
    from perfloom.report.terminal.parts import console

    console().print(efficiency_view(result))
