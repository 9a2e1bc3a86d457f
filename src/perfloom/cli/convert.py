"""`perfloom convert`."""

from pathlib import Path
from typing import Annotated

import typer

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import complain, print_json, warn
from perfloom.cli.protection import protect_inputs
from perfloom.cli.runs import SkipBad, warn_about_runs
from perfloom.cli.work import working

_FORMATS = "perfloom, csv, parquet, folded, speedscope, pprof, dot, hatchet, chrome or paraver"


def convert(
    paths: options.Inputs,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="OUT", readable=False, help="A further .gz, .xz or .bz2 compresses."
        ),
    ],
    to: Annotated[
        str | None, typer.Option("--to", metavar="FORMAT", help=f"{_FORMATS}. [default: by OUT's suffix]")
    ] = None,
    metric: options.MetricName = None,
    skip_bad: SkipBad = False,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Write a profile, a trace or many runs in another format.

    Example: perfloom convert run.cali -o run.speedscope.json
    """
    with working(jobs):
        from perfloom.formats.ensembles import read_any
        from perfloom.formats.writing import choose_format

        name = choose_format(output, to)
        data = read_any(paths, skip_bad=skip_bad)
        protect_inputs(data, paths, output, name)
        warnings = data.warnings  # a trace is checked for these, so its faults show before any writing
        notes = pf.write(data, output, format=name, metric=metric)
    if isinstance(data, pf.Ensemble):
        warnings = tuple(warn_about_runs(data))
    else:
        warn(data.path, warnings)
    for note in notes:
        complain(f"note: {output}: {note}")
    if json:
        kind, runs = type(data).__name__.lower(), len(data) if isinstance(data, pf.Ensemble) else 1
        written = {"output": str(output), "format": name, "kind": kind, "runs": runs}
        print_json({**written, "notes": notes, "warnings": warnings})
