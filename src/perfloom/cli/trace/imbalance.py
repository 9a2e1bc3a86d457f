"""`perfloom trace imbalance`."""

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import print_json, warn, with_short_names
from perfloom.cli.trace.options import Rows, Scheduler, working_on_trace
from perfloom.errors import UsageError


def imbalance(
    path: options.Input,
    metric: options.MetricName = None,
    n: Rows = 15,
    json: options.Json = False,
    jobs: options.Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """List the functions that cost some ranks more than others. A profile with values by rank will do too.

    Example: perfloom trace imbalance scorep-run/ -m "time (inc)"
    """
    with working_on_trace(jobs, scheduler, path):
        from perfloom.analysis.gpu_labels import with_labels
        from perfloom.model.columns import metric_column
        from perfloom.model.trace import as_profile

        data = pf.read(path)
        profile = as_profile(data)
        if profile.ranks < 2:
            raise UsageError(
                "imbalance needs at least two ranks; record a run of several, and keep all of them"
            )
        found, scope = metric_column(profile, metric)
        rows = with_labels(pf.analysis.load_imbalance(profile, metric, by="function"), data)
    warn(path, profile.warnings)
    if json:
        facts = {"metric": found.name, "unit": found.unit, "scope": scope, "ranks": profile.ranks}
        print_json({**facts, "rows": with_short_names(rows), "warnings": profile.warnings})
        return
    from perfloom.report.terminal.by_rank import imbalance_view
    from perfloom.report.terminal.parts import console

    console().print(imbalance_view(rows, f"{scope} {found.name}", found.unit, profile.ranks, n))
