"""`perfloom top`."""

from dataclasses import replace
from typing import Annotated

import typer

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import print_json, warn, with_short_names
from perfloom.cli.work import working


def top(
    path: options.Input,
    metric: options.MetricName = None,
    n: Annotated[int, typer.Option("-n", metavar="N", min=0, help="How many functions; 0 for all.")] = 20,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """List the costliest functions.

    Example: perfloom top run.cali -n 10
    """
    with working(jobs, path):
        from perfloom.analysis.gpu_labels import with_labels
        from perfloom.model.trace import as_profile

        data = pf.read(path)
        profile = as_profile(data)
        result = pf.analysis.top(profile, metric, n)
        result = replace(result, rows=with_labels(result.rows, data))
    warn(path, profile.warnings)
    if json:
        print_json({**vars(result), "rows": with_short_names(result.rows), "warnings": profile.warnings})
        return
    from perfloom.report.terminal.parts import console
    from perfloom.report.terminal.top import top_view

    console().print(top_view(result))
