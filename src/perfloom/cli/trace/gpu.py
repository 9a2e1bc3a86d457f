"""`perfloom trace gpu`."""

from typing import Annotated

import typer

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import print_json, warn, with_short_names
from perfloom.cli.work import working


def gpu(
    path: options.Input,
    n: Annotated[
        int, typer.Option("-n", metavar="N", min=0, help="How many kernels and GPUs; 0 for all.")
    ] = 10,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Show when GPUs were busy, why they were idle, and which ones others waited for.

    Example: perfloom trace gpu report.sqlite
    """
    with working(jobs, path):
        from perfloom.analysis.gpu_timeline import summarize

        trace = pf.read_trace(path)
        timeline, warnings = summarize(trace), trace.warnings
    warn(path, warnings)
    if json:
        print_json(
            {
                "devices": timeline.devices,
                "kernels": with_short_names(timeline.kernels),
                "stragglers": timeline.stragglers,
                "warnings": warnings,
            }
        )
        return
    from perfloom.report.terminal.gpu import gpu_view
    from perfloom.report.terminal.parts import console

    console().print(gpu_view(timeline, n))
