"""`perfloom trace idle`."""

from typing import Annotated

import typer

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import print_json, warn
from perfloom.cli.trace.options import Rows, Scheduler, working_on_trace


def idle(
    path: options.Input,
    function: Annotated[
        list[str] | None,
        typer.Option("--function", metavar="NAME", help="Count only the time in this; may be repeated."),
    ] = None,
    n: Rows = 16,
    json: options.Json = False,
    jobs: options.Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Show how long each rank is idle, or in MPI calls that wait.

    Example: perfloom trace idle scorep-run/ --function MPI_Allreduce
    """
    with working_on_trace(jobs, scheduler, path):
        trace = pf.read_trace(path)
        rows = pf.analysis.idle_time(trace, functions=function or None)
        warnings = trace.warnings
    warn(path, warnings)
    if json:
        print_json({"rows": rows, "warnings": warnings})
        return
    from perfloom.report.terminal.by_rank import idle_view
    from perfloom.report.terminal.parts import console

    console().print(idle_view(rows, n))
