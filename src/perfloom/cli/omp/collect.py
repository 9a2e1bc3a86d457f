"""`perfloom omp collect`."""

from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from perfloom.cli import options
from perfloom.cli.omp import choices
from perfloom.cli.omp import options as omp_options
from perfloom.cli.output import print_json, warn
from perfloom.cli.work import working
from perfloom.errors import InputError, UsageError


def collect(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="TABLE", help="The CSV to write, or to go on with.")
    ],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE...]", readable=False, help="C or C++ files. [default: the bundled suite]"
        ),
    ] = None,
    sizes: Annotated[
        list[str] | None,
        typer.Option("--size", metavar="NAME=N,N,...", help="Values of a size. All combinations are run."),
    ] = None,
    only: Annotated[
        str | None,
        typer.Option(
            "--only",
            metavar="NAME,...",
            help="Of the suite: kernels, or dense, stencil, reduction, irregular.",
        ),
    ] = None,
    smallest: Annotated[
        int | None,
        typer.Option("--smallest", metavar="N", help="Of the suite's six sizes, take only N."),
    ] = None,
    sources: Annotated[
        Path | None,
        typer.Option("--sources", metavar="DIR", help="For the variants' sources. [default: TABLE_sources]"),
    ] = None,
    function: omp_options.FunctionName = None,
    line: omp_options.Line = None,
    kinds: choices.Kinds = None,
    threads: choices.Threads = None,
    teams: choices.Teams = None,
    team_threads: choices.TeamThreads = None,
    lengths: choices.Lengths = None,
    strict: choices.Strict = False,
    compiler: choices.Compiler = None,
    offload: choices.Offload = None,
    link: choices.Link = None,
    arguments: choices.Arguments = None,
    repeats: choices.Repeats = 3,
    timeout: choices.Timeout = 600,
    rtol: choices.Rtol = None,
    includes: omp_options.Includes = None,
    defines: omp_options.Defines = None,
    compile_commands: omp_options.CompileCommands = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Compile variants, check them against the serial loop and time them, into a table for `omp train`.

    Example: perfloom omp collect stencil.c --size N=500,1000,2000 --threads 8,32 -o times.csv
    """
    if paths and (only or smallest is not None):
        raise UsageError("--only and --smallest choose within the bundled suite, so they take no FILE")
    if not paths and (sizes or function or line or lengths):
        raise UsageError(
            "--size, --function, --line and --length need a FILE; the suite has --only and --smallest"
        )
    with working(jobs):
        from perfloom import openmp

        omp_options.check_output(output, paths or [])
        kernels = [openmp.Kernel(it, _grid(sizes or [])) for it in paths or ()]
        found = openmp.collect_times(
            kernels or openmp.suite_kernels((only or "").replace(",", " ").split(), smallest),
            output,
            choices.choices_of(function, line, kinds, (teams, threads, team_threads), lengths, strict),
            openmp.Toolchain(compiler, offload, link, arguments, repeats, timeout, rtol),
            sources=sources,
            flags=omp_options.flags_of(includes, defines, compile_commands),
        )
    if not found.measured + found.resumed and all(it.status != "checked" for it in found.unmeasured):
        first = next((it for it in found.unmeasured if it.status != "no_gpu"), found.unmeasured[0])
        raise InputError(f"{first.path}:{first.line}", f"nothing was measured: {first.cause}")
    warn(output, found.warnings)
    if json:
        print_json(found)
        return
    from perfloom.report.terminal.omp_variants import collection_view
    from perfloom.report.terminal.parts import console

    console().print(collection_view(found, omp_options.flags_of(includes, defines, None)))


def _grid(given: list[str]) -> list[dict[str, int]]:
    axes = []
    for name, _, values in (it.partition("=") for text in given for it in text.split(";")):
        axes.append([f"{name}={it}" for it in dict.fromkeys(values.split(","))])
    return [omp_options.sizes_of(list(it)) for it in product(*axes)]
