"""`perfloom colocate measure`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from perfloom.cli.colocate import options
from perfloom.cli.options import Json, Seed
from perfloom.cli.output import print_json, warn
from perfloom.cli.work import working


def measure(
    jobs: Annotated[
        Path,
        typer.Argument(metavar="JOBS.csv", readable=False, help="A row a job: job, and command or script."),
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="DIR", help="For jobs.csv and pairs.csv, new or to add to."),
    ],
    partners: Annotated[
        int, typer.Option("--partners", metavar="N", min=0, help="How many each job gets; 0 for all.")
    ] = 3,
    repeats: Annotated[
        int, typer.Option("--repeats", metavar="N", min=1, help="How often to time each.")
    ] = 3,
    cpus: Annotated[
        str | None,
        typer.Option("--cpus", metavar="LIST", help="The CPUs to divide, as in 0-15. [default: all]"),
    ] = None,
    timeout: Annotated[
        float | None, typer.Option("--timeout", metavar="SECONDS", help="The limit for one run.")
    ] = None,
    counters: Annotated[
        bool, typer.Option("--counters/--no-counters", help="Read counters with perf, where it can.")
    ] = True,
    seed: Seed = 0,
    json: Json = False,
    threads: options.Threads = 1,
) -> None:
    """Time jobs alone and in pairs on this node, into the tables for `train`. Run it again to go on.

    Example: perfloom colocate measure my-jobs.csv -o tables/
    """
    # The limit on threads is for perfloom alone. The jobs get the user's own environment.
    env = dict(os.environ)
    with working(threads):
        from perfloom import colocate

        found = colocate.measure(
            jobs,
            output,
            partners=partners,
            repeats=repeats,
            cpus=cpus,
            timeout=timeout,
            counters=counters,
            seed=seed,
            env=env,
        )
    warn(jobs, [*(f"{name} is left out: {cause}" for name, cause in found.failed.items()), *found.warnings])
    if json:
        print_json(found)
        return
    from perfloom.report.terminal.colocation_runs import measurement_view
    from perfloom.report.terminal.parts import console

    console().print(measurement_view(found))
