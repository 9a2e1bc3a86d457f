"""`perfloom tree`."""

from typing import Annotated

import typer

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import print_json, warn, with_short_names
from perfloom.cli.work import working


def tree(
    path: options.Input,
    metric: options.MetricName = None,
    min_percent: Annotated[
        float, typer.Option(metavar="PCT", min=0, max=100, help="Hide subtrees with less of the total.")
    ] = 0.5,
    depth: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Show at most so many levels.")
    ] = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Show the call tree, costliest paths first.

    Example: perfloom tree run.cali --min-percent 5
    """
    with working(jobs, path):
        from perfloom.analysis.gpu_labels import with_labels
        from perfloom.model.trace import as_profile

        data = pf.read(path)
        profile = as_profile(data)
        found = profile.metric(metric)
        nodes = pf.analysis.tree(profile, metric, min_share=min_percent / 100, depth=depth)
        nodes = with_labels(nodes, data)
        total = profile.total(found) if found.additive else None
    warn(path, profile.warnings)
    if json:
        about = {"metric": found.name, "unit": found.unit, "total": total}
        print_json({**about, "nodes": with_short_names(nodes), "warnings": profile.warnings})
        return
    from perfloom.report.terminal.parts import console
    from perfloom.report.terminal.tree import tree_lines

    screen = console()
    for line in tree_lines(nodes, found.unit, total):
        screen.print(line, no_wrap=True, overflow="ellipsis")
