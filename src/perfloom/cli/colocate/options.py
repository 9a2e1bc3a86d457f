"""Options that the `colocate` commands share. Here `--jobs` is a table, so the number of threads is `-j`."""

from pathlib import Path
from typing import Annotated

import typer

JobsTable = Annotated[
    Path | None,
    typer.Option("--jobs", metavar="J.csv", readable=False, help="A row a job: job, solo_s, any counters."),
]
PairsTable = Annotated[
    Path,
    typer.Option(
        "--pairs", metavar="P.csv", readable=False, help="A row a co-run: job, partner, solo_s, corun_s."
    ),
]
ModelFile = Annotated[
    Path, typer.Option("--model", metavar="MODEL", readable=False, help="A file that `train` wrote.")
]
Cores = Annotated[
    int | None,
    typer.Option(
        "--cores-per-node", metavar="N", min=1, help="Gives the nodes of jobs that state only procs."
    ),
]
Memory = Annotated[float | None, typer.Option("--memory-gb", metavar="GB", help="The memory of a node.")]
Spread = Annotated[
    bool | None,
    typer.Option(
        "--spread/--no-spread",
        help="A job that shares takes halves of twice as many nodes. [default: if most co-runs were faster]",
    ),
]
MaxSlowdown = Annotated[
    float | None,
    typer.Option(
        "--max-slowdown", metavar="FACTOR", help="Keep apart jobs that may slow down more, as in 1.2."
    ),
]
MaxDelay = Annotated[
    float | None,
    typer.Option("--max-delay", metavar="SECONDS", help="How much later than under FIFO a job may start."),
]
Threads = Annotated[
    int | None, typer.Option("-j", metavar="N", show_default=False, help="Most threads to use. [default: 1]")
]


def protect(output: Path | None, *inputs: Path | None) -> None:
    from perfloom.store import refuse_overwriting

    if output:
        refuse_overwriting(output, filter(None, inputs))
