"""`perfloom trace runs`."""

from typing import Annotated

import typer

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import print_json
from perfloom.cli.runs import SkipBad, labels_of_runs, warn_about_runs
from perfloom.cli.trace.options import Rows, Scheduler, working_on_trace


def runs(
    paths: options.Inputs,
    metric: options.MetricName = None,
    by: Annotated[
        str, typer.Option("--by", metavar="NAME", help="What the columns are: metadata, or 'run' for each.")
    ] = "ranks",
    n: Rows = 20,
    skip_bad: SkipBad = False,
    json: options.Json = False,
    jobs: options.Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Put the functions of several runs side by side. Runs with the same value of --by are averaged.

    Example: perfloom trace runs run-16/ run-32/ run-64/
    """
    with working_on_trace(jobs, scheduler):
        from perfloom.names import labelled_name

        ensemble = pf.read_ensemble(paths, skip_bad=skip_bad)
        found, table = ensemble.metric(metric), pf.analysis.multirun(ensemble, metric, by=by)
        labels = labels_of_runs(ensemble, paths)
    warnings = warn_about_runs(ensemble)
    if json:
        rows = [
            {"name": name, "short_name": labelled_name(name, labels.get(name)), "values": values}
            for name, *values in table.iter_rows()
        ]
        facts = {"metric": found.name, "unit": found.unit, "by": by, "columns": table.columns[1:]}
        print_json({**facts, "rows": rows, "warnings": warnings})
        return
    from perfloom.report.terminal.multirun import multirun_view
    from perfloom.report.terminal.parts import console

    console().print(multirun_view(table, found, by, n, labels))
