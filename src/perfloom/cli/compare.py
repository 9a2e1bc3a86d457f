"""`perfloom compare`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

import perfloom as pf
from perfloom.cli import options, recording_options
from perfloom.cli.output import complain, print_json
from perfloom.cli.protection import check_page
from perfloom.cli.work import working
from perfloom.errors import UsageError

T = TypeVar("T")


def compare(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH... | -- COMMAND...", help="Profiles or traces; with --tools, the program to run."
        ),
    ],
    reference: Annotated[
        Path | None,
        typer.Option(
            "--reference",
            metavar="PATH",
            readable=False,
            help="The true calls: a profile, or lines of 'CALLER -> CALLEE'.",
        ),
    ] = None,
    page: options.Page = None,
    metric: options.MetricName = None,
    n: Annotated[int, typer.Option("-n", metavar="N", min=1, help="How many slowest nodes.")] = 5,
    tools: Annotated[
        str | None,
        typer.Option(
            "--tools", metavar="A,B", help="Run the command under these; `record --help` lists them."
        ),
    ] = None,
    repeats: Annotated[
        int | None, typer.Option("--repeats", metavar="N", help="Rounds of runs. [default: 5]")
    ] = None,
    intervals: Annotated[
        str | None, typer.Option("--intervals", metavar="MS,MS", help="Milliseconds between samples.")
    ] = None,
    ranks: Annotated[str | None, typer.Option("--ranks", metavar="N,N", help="Numbers of ranks.")] = None,
    launcher: recording_options.Launcher = None,
    builds: Annotated[
        list[str] | None,
        typer.Option(
            "--build", metavar="TOOL=PROGRAM", help="The build to run under a tool. May be repeated."
        ),
    ] = None,
    keep: Annotated[
        Path | None, typer.Option("--keep", metavar="DIR", readable=False, help="Keep the recordings there.")
    ] = None,
    stdin: Annotated[
        Path | None, typer.Option("--stdin", metavar="FILE", readable=False, help="What each run reads.")
    ] = None,
    recipes: recording_options.Recipes = None,
    timeout: recording_options.Timeout = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Say how far profilers agree, and what each costs.

    Example: perfloom compare run.cali hpctoolkit-database/ profile.cubex

    Example: perfloom compare --tools perf,callgrind -- ./app input.dat
    """
    given = {
        "repeats": repeats,
        "intervals_ms": _numbers("--intervals", intervals, float),
        "ranks": _numbers("--ranks", ranks, int),
        "launcher": launcher,
        "builds": _builds(builds),
        "keep": keep,
        "stdin": stdin,
        "recipes": recipes,
        "timeout": timeout,
    }
    of_runs: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if tools is None and of_runs:
        raise UsageError(
            "options about running a program need --tools, as in --tools perf,callgrind -- ./app"
        )
    if page:
        check_page(
            page, [*(Path(word) for word in words if os.access(word, os.F_OK)), reference, stdin, recipes]
        )
    # The bound on threads is perfloom's own, and must not reach the program.
    env = dict(os.environ)
    with working(jobs):
        if tools is None:
            comparison = pf.compare.tools(words, metric=metric, reference=reference, slowest=n)
        else:
            names = tools.replace(",", " ").split()
            comparison = pf.compare.overhead(
                words, names, env=env, metric=metric, reference=reference, slowest=n, **of_runs
            )
    for failure in getattr(comparison, "failures", ()):
        complain(f"warning: {failure.name} failed: {failure.cause}")
    for warning in comparison.warnings:
        complain(f"warning: {warning}")
    if page:
        pf.report.write_comparison_page(comparison, page)
    if json:
        print_json(comparison)
        return
    from perfloom.report.terminal.compare import compare_view
    from perfloom.report.terminal.parts import console

    console().print(compare_view(comparison))


def _numbers(option: str, text: str | None, number: Callable[[str], T]) -> list[T] | None:
    try:
        return None if text is None else [number(word) for word in text.split(",")]
    except ValueError:
        raise UsageError(f"{option} takes numbers with commas between them, not {text!r}") from None


def _builds(words: list[str] | None) -> dict[str, str] | None:
    builds = {}
    for word in words or ():
        tool, _, builds[tool] = word.partition("=")
        if not builds[tool]:
            raise UsageError(f"--build takes TOOL=PROGRAM, not {word!r}")
    return builds or None
