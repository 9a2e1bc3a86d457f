"""`perfloom omp advise`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from perfloom.cli import options
from perfloom.cli.omp import choices
from perfloom.cli.omp import options as omp_options
from perfloom.cli.output import print_json, warn
from perfloom.cli.protection import check_page
from perfloom.cli.work import working

if TYPE_CHECKING:
    from perfloom.openmp import LoopAdvice


def advise(
    path: omp_options.SourceFile,
    function: omp_options.FunctionName = None,
    line: omp_options.Line = None,
    sizes: omp_options.Sizes = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="A file from `omp train`, or a preset. [default: the nearest preset]",
        ),
    ] = None,
    data: Annotated[
        Literal["host", "device"] | None,
        typer.Option("--data", help="Where the arrays start. [default: as the file's directives show]"),
    ] = None,
    measure: Annotated[
        int,
        typer.Option(
            "--measure", metavar="N", min=0, help="Check and time the N best, and take the fastest."
        ),
    ] = 0,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="PATCH", help="Write the patch to this file.")
    ] = None,
    html: options.Html = None,
    apply: Annotated[bool, typer.Option("--apply", help="Put the best variants into FILE.")] = False,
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
    """Rank the OpenMP variants of a file's loops by predicted time, and give the best as a patch.

    Example: perfloom omp advise gemm.c --size n=2000 --model wombat-a100 --measure 2 -o gemm.patch
    """
    with working(jobs):
        from perfloom import openmp, report, store

        if output:
            omp_options.check_output(output, [Path(it) for it in (path, compile_commands, model) if it])
        if html:
            check_page(html, [path, output, Path(model) if model else None])
        found = openmp.advise(
            path,
            choices.choices_of(function, line, kinds, (teams, threads, team_threads), lengths, strict),
            model=model,
            sizes=omp_options.sizes_of(sizes),
            data=data,
            measure=measure,
            toolchain=openmp.Toolchain(compiler, offload, link, arguments, repeats, timeout, rtol),
            flags=omp_options.flags_of(includes, defines, compile_commands),
        )
        with store.together():
            if output:
                with store.atomic_writer(output) as stream:
                    stream.write(found.patch)
            if html:
                report.write_advice_page(found, html)
        if applied := apply and bool(found.patch):
            found.apply()
    warn(path, found.warnings)
    if json:
        facts = {"path": str(path), "model": found.model, "sizes": found.sizes}
        patch = {"patch": found.patch.decode(errors="replace"), "applied": applied}
        print_json({**facts, "loops": [*map(_plain, found.loops)], **patch, "warnings": found.warnings})
        return
    from perfloom.report.terminal.omp_advice import advice_view
    from perfloom.report.terminal.parts import console

    console().print(advice_view(found, output, applied=applied), crop=False)


def _plain(loop: "LoopAdvice") -> dict[str, Any]:
    ranking = [{**vars(it.variant), **vars(it), "variant": it.variant.name} for it in loop.ranking]
    return {**vars(loop.verdict), "variants": ranking, "chosen": loop.chosen and loop.chosen.name}
