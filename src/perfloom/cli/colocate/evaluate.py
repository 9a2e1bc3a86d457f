"""`perfloom colocate evaluate`."""

from typing import Annotated

import typer

from perfloom.cli.colocate import options
from perfloom.cli.options import Json, Seed
from perfloom.cli.output import print_json, warn
from perfloom.cli.work import working


def evaluate(
    pairs: options.PairsTable,
    jobs: options.JobsTable = None,
    partners: Annotated[
        int,
        typer.Option(
            "--partners", metavar="N", min=0, help="Co-runs to reveal of each job that is left out."
        ),
    ] = 3,
    seed: Seed = 0,
    json: Json = False,
    threads: options.Threads = 1,
) -> None:
    """Leave out each application in turn, and score the predictions for it.

    Example: perfloom colocate evaluate --jobs jobs.csv --pairs pairs.csv
    """
    with working(threads, pairs):
        from perfloom import colocate

        found = colocate.evaluate(jobs, pairs, partners=partners, seed=seed)
    warn(pairs, found.warnings)
    if json:
        print_json(found)
        return
    from perfloom.report.terminal.colocation import evaluation_view
    from perfloom.report.terminal.parts import console

    console().print(evaluation_view(found))
