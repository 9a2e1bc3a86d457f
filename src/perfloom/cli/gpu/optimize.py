"""`perfloom gpu optimize`."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perfloom.cli import options
from perfloom.cli.output import complain, print_json
from perfloom.cli.work import working
from perfloom.errors import PerfloomError, UsageError

if TYPE_CHECKING:
    from perfloom.gpu import Attempt
    from perfloom.model.finding import Finding

_KEY = "PERFLOOM_API_KEY"


def _option(flags: str, metavar: str, help: str) -> Any:
    return typer.Option(*flags.split(), metavar=metavar, help=help, readable=False)


def optimize(
    file: Annotated[
        list[str], _option("--file -f", "FILE[:FIRST-LAST]", "A source that may be edited. Repeatable.")
    ],
    check: Annotated[str, _option("--check", "COMMAND", "Must succeed, and print the same results.")],
    time: Annotated[str, _option("--time", "COMMAND", "The run to make faster.")],
    output: Annotated[Path, _option("--output -o", "FILE.patch", "The log goes beside it.")],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH...]", readable=False, help="Reports or binaries, as for `gpu diagnose`."
        ),
    ] = None,
    build: Annotated[str | None, _option("--build", "COMMAND", "Builds the program in the copy.")] = None,
    root: Annotated[Path, _option("--root", "DIR", "The tree to copy. Commands run at its top.")] = Path(),
    findings: Annotated[
        Path | None, _option("--findings", "FILE.json", "From `report --json` or `gpu diagnose --json`.")
    ] = None,
    hint: Annotated[
        list[str] | None, _option("--hint", "TEXT", "A finding in your words. Repeatable.")
    ] = None,
    n: Annotated[int, _option("-n", "N", "How many findings; 0 for all.")] = 5,
    endpoint: Annotated[
        str | None,
        _option(
            "--endpoint", "URL", f"An OpenAI-compatible server, which gets your source. Its key: ${_KEY}."
        ),
    ] = None,
    model: Annotated[str | None, _option("--model", "NAME", "As the server calls it.")] = None,
    rounds: Annotated[int, _option("--rounds", "N", "The model's tries at each finding.")] = 3,
    max_tokens: Annotated[int | None, _option("--max-tokens", "N", "The longest reply.")] = None,
    request_timeout: Annotated[float, _option("--request-timeout", "SECONDS", "For each reply.")] = 300,
    compare: Annotated[
        list[str] | None, _option("--compare", "FILE", "Results that the check writes. Repeatable.")
    ] = None,
    ignore: Annotated[
        list[str] | None, _option("--ignore", "REGEX", "Lines of results that may differ. Repeatable.")
    ] = None,
    rtol: Annotated[float, _option("--rtol", "X", "Relative tolerance of numbers.")] = 1e-6,
    atol: Annotated[float, _option("--atol", "X", "Absolute tolerance of numbers.")] = 0,
    time_pattern: Annotated[
        str | None,
        _option("--time-pattern", "REGEX", "Its group is a time that the run prints. [default: wall time]"),
    ] = None,
    repeats: Annotated[int, _option("--repeats", "N", "Timed runs a side, in each of two series.")] = 10,
    min_speedup: Annotated[
        float, _option("--min-speedup", "X", "What an edit must be shown to beat.")
    ] = 1.02,
    timeout: Annotated[
        float | None,
        _option(
            "--timeout", "SECONDS", "For a check or timed run. [default: 10 times the first, 30 at least]"
        ),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the output's log.")] = False,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Try fixes in a copy of the source, and write those that prove right and faster as a patch.

    Without --endpoint only mechanical fixes are tried. What a model writes is run with your rights.

    Example: perfloom gpu optimize app -f kernels.cu --build make --check "./app 64" --time "./app 4096"
    -o faster.patch
    """
    # The bound on threads is perfloom's own, and must not reach the program.
    env = dict(os.environ)
    key = env.pop(_KEY, "").strip() or None
    if model and not endpoint:
        raise UsageError("--model needs --endpoint; there is no default server")
    with working(jobs):
        from perfloom import gpu

        gate = gpu.Gate(
            build=build,
            check=check,
            time=time,
            compare=compare or (),
            ignore=ignore or (),
            rtol=rtol,
            atol=atol,
            time_pattern=time_pattern,
            repeats=repeats,
            min_speedup=min_speedup,
            timeout=timeout,
        )
        server = None
        if endpoint is not None:
            server = gpu.Endpoint(endpoint, model, key=key, max_tokens=max_tokens, timeout=request_timeout)
        diagnosed = [*(hint or ()), *_findings(paths, findings)]
    if server and server.exposes_key:
        complain(f"warning: the key goes to {server} without encryption")
    with _watching(output) as tell:
        result = gpu.optimize(
            file,
            gate,
            output,
            findings=diagnosed if paths or findings or hint else None,
            endpoint=server,
            root=root,
            top=n,
            rounds=rounds,
            resume=resume,
            env=env,
            on_attempt=tell,
        )
    for warning in result.warnings:
        complain(f"warning: {warning}")
    if json:
        print_json(result)
        return
    from perfloom.report.terminal.gpu_optimize import optimization_view
    from perfloom.report.terminal.parts import console

    console().print(optimization_view(result, root))


def _findings(paths: list[Path] | None, saved: Path | None) -> list["Finding"]:
    from perfloom import gpu
    from perfloom.gpu.optimization.saved_findings import read_findings

    return [*(read_findings(saved) if saved else ()), *(gpu.diagnose(paths).findings if paths else ())]


@contextmanager
def _watching(patch: Path) -> Iterator[Callable[["Attempt"], None]]:
    """Tells a terminal of each attempt, and after any stop says where the kept edits are."""
    kept = []

    def tell(attempt: "Attempt") -> None:
        kept.extend([attempt] * (attempt.verdict == "kept"))
        if sys.stderr.isatty():
            complain(f"{attempt.finding}, {attempt.edit}: {attempt.verdict}")

    saved = f"the edits kept so far are in {patch}, and --resume goes on from them"
    try:
        yield tell
    except PerfloomError as error:
        if kept:
            raise PerfloomError(f"{error}; {saved}") from error
        raise
    except KeyboardInterrupt:
        if kept:
            complain(f"interrupted; {saved}")
        raise
