"""`perfloom omp train`."""

from pathlib import Path
from typing import Annotated

import typer

from perfloom.cli import options
from perfloom.cli.omp import options as omp_options
from perfloom.cli.output import print_json, warn
from perfloom.cli.work import working


def train(
    table: omp_options.Table,
    sources: omp_options.Sources,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    base: Annotated[
        str | None,
        typer.Option(
            "--base", metavar="MODEL", help="Calibrate this model or preset with the table's few rows."
        ),
    ] = None,
    steps: omp_options.Steps = None,
    seed: options.Seed = 0,
    includes: omp_options.Includes = None,
    defines: omp_options.Defines = None,
    compile_commands: omp_options.CompileCommands = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Fit a model of one machine to measured times. With --steps 0 it is the analytic model alone.

    Example: perfloom omp train times.csv --sources kernels/ -o cluster.model
    """
    with working(jobs, table):
        from perfloom import openmp

        omp_options.check_output(output, [table])
        flags = omp_options.flags_of(includes, defines, compile_commands)
        found = openmp.train(table, sources, base=base, steps=steps, seed=seed, flags=flags)
        openmp.save_model(found.model, output)
    warn(table, found.warnings)
    if json:
        print_json({**vars(found), "model": str(output), **vars(found.model.machine)})
        return
    from perfloom.report.terminal.omp_model import training_view
    from perfloom.report.terminal.parts import console

    console().print(training_view(found, output))
