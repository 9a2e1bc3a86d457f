"""`perfloom trace time-profile`."""

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import print_json, warn, with_short_names
from perfloom.cli.trace.options import Bins, Rows, Scheduler, working_on_trace


def time_profile(
    path: options.Input,
    bins: Bins = 50,
    n: Rows = 12,
    json: options.Json = False,
    jobs: options.Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Show which functions run in each slice of time.

    Example: perfloom trace time-profile scorep-run/ --bins 100
    """
    with working_on_trace(jobs, scheduler, path):
        from perfloom.analysis.gpu_labels import with_labels

        trace = pf.read_trace(path)
        rows = with_labels(pf.analysis.time_profile(trace, bins=bins), trace)
        warnings = trace.warnings
    warn(path, warnings)
    if json:
        print_json(
            {"bins": bins, "duration_s": trace.duration, "rows": with_short_names(rows), "warnings": warnings}
        )
        return
    from perfloom.report.terminal.over_time import time_profile_view
    from perfloom.report.terminal.parts import console

    console().print(time_profile_view(rows, bins, trace.duration, n))
