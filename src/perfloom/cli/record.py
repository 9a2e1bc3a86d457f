"""`perfloom record`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

import perfloom as pf
from perfloom.cli import options, recording_options
from perfloom.cli.output import print_json, warn


def record(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The program to run.")],
    tool: Annotated[
        str,
        typer.Option(
            "--tool",
            "-t",
            metavar="NAME[:MODE]",
            help="perf, perf-dwarf, gprof, callgrind, eztrace, cprofile, caliper, hpctoolkit, "
            "scorep, tau, tau-built, nsys, ncu, or a recipe of yours. MODE is sampling or instrumentation.",
        ),
    ] = "perf",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="PATH", readable=False, help="[default: PROGRAM.TOOL, with a suffix]"
        ),
    ] = None,
    interval: Annotated[
        float | None, typer.Option("--interval", metavar="MS", help="Milliseconds between samples.")
    ] = None,
    ranks: Annotated[int | None, typer.Option("--ranks", metavar="N", help="Run on so many ranks.")] = None,
    launcher: recording_options.Launcher = None,
    recipes: recording_options.Recipes = None,
    timeout: recording_options.Timeout = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Run a program under a profiler, and leave a file that perfloom reads.

    Example: perfloom record --tool perf -- ./app input.dat
    """
    from perfloom import parallel

    # The bound on threads is perfloom's own, and must not reach the program.
    env = dict(os.environ)
    parallel.set_jobs(jobs)
    recorded = pf.compare.record(
        command,
        tool,
        output=output,
        interval_ms=interval,
        ranks=ranks,
        launcher=launcher,
        recipes=recipes,
        env=env,
        timeout=timeout,
        show="stderr" if json else "stdout",
    )
    warn(recorded.path, recorded.warnings)
    if json:
        print_json(recorded)
        return
    from perfloom.model.units import BYTES, format_seconds, format_value
    from perfloom.report.text import printable

    size, memory = (format_value(each, BYTES) for each in (recorded.size_bytes, recorded.peak_bytes))
    took = format_seconds(recorded.time_s)
    print(printable(f"Recorded {recorded.path} ({size}). The run took {took} and {memory} of memory."))
    metric = ["--metric", recorded.metric] if recorded.metric else []
    reader = ["gpu", "diagnose"] if recorded.format == "ncu-csv" else ["report"]
    print(printable(f"Next: {shlex.join(['perfloom', *reader, recorded.path, *metric])}"))
