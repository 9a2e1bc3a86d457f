"""`perfloom colocate train`."""

from pathlib import Path
from typing import Annotated

import typer

from perfloom.cli.colocate import options
from perfloom.cli.options import Json, Seed
from perfloom.cli.output import print_json, warn
from perfloom.cli.work import working


def train(
    pairs: options.PairsTable,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    jobs: options.JobsTable = None,
    seed: Seed = 0,
    json: Json = False,
    threads: options.Threads = 1,
) -> None:
    """Learn from measured co-runs, and from counters where there are any, how jobs slow each other down.

    Example: perfloom colocate train --jobs jobs.csv --pairs pairs.csv -o cluster.model
    """
    with working(threads, pairs):
        from perfloom import colocate
        from perfloom.colocate.training import doubts

        options.protect(output, jobs, pairs)
        model = colocate.train(jobs, pairs, seed=seed)
        colocate.save_model(model, output)
    warn(pairs, warnings := doubts(model))
    if json:
        counts = {
            "pairs": len(model.measured),
            "jobs": len(model.fitted),
            "applications": len(model.applications),
        }
        facts = {"counters": model.counters, "spread": model.spread, "warnings": warnings}
        print_json({"model": str(output), **counts, **facts})
        return
    from perfloom.report.terminal.colocation import training_view
    from perfloom.report.terminal.parts import console

    console().print(training_view(model, output))
