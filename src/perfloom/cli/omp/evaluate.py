"""`perfloom omp evaluate`."""

from typing import Annotated, Literal

import typer

from perfloom.cli import options
from perfloom.cli.omp import options as omp_options
from perfloom.cli.output import print_json, warn
from perfloom.cli.work import working


def evaluate(
    table: omp_options.Table,
    sources: omp_options.Sources,
    split: Annotated[
        Literal["random", "application", "both"],
        typer.Option("--split", help="Hold back a random tenth of the rows, or each application in turn."),
    ] = "both",
    models: Annotated[
        str | None,
        typer.Option(
            "--models",
            metavar="NAME,...",
            help="Of tree, edges, weights, analytic, corrected, full. "
            "[default: all; with an application left out, analytic and full]",
        ),
    ] = None,
    measured_rows: Annotated[
        int,
        typer.Option(
            "--measured-rows", metavar="N", min=0, max=2000, help="That calibrate a left-out application."
        ),
    ] = 20,
    steps: omp_options.Steps = None,
    seed: options.Seed = 0,
    includes: omp_options.Includes = None,
    defines: omp_options.Defines = None,
    compile_commands: omp_options.CompileCommands = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Score the model, its analytic part and the paper's ablation on rows that they have not seen.

    Example: perfloom omp evaluate times.csv --sources kernels/ --split application
    """
    with working(jobs, table):
        from perfloom import openmp

        found = openmp.evaluate(
            table,
            sources,
            split=split,
            models=[name.strip() for name in models.split(",")] if models else None,
            measured_rows=measured_rows,
            steps=steps,
            seed=seed,
            flags=omp_options.flags_of(includes, defines, compile_commands),
        )
    warn(table, found.warnings)
    if json:
        print_json(found)
        return
    from perfloom.report.terminal.omp_model import evaluation_view
    from perfloom.report.terminal.parts import console

    console().print(evaluation_view(found))
