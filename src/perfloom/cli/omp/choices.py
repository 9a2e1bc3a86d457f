"""Options that choose variants and build them, for `omp variants`, `collect` and `advise`."""

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perfloom.errors import UsageError

if TYPE_CHECKING:
    from perfloom.openmp import Choices


def _text(flag: str, metavar: str, description: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=description)


Kinds = Annotated[
    str | None,
    _text(
        "--kinds",
        "KIND,...",
        "cpu, cpu_collapse, gpu, gpu_collapse, gpu_mem, gpu_collapse_mem. [default: all]",
    ),
]
Threads = Annotated[str | None, _text("--threads", "N,N,...", "Thread counts of the CPU variants.")]
Teams = Annotated[str | None, _text("--teams", "N,N,...", "Team counts of the GPU variants.")]
TeamThreads = Annotated[str | None, _text("--team-threads", "N,N,...", "Threads of each team on the GPU.")]
Lengths = Annotated[
    list[str] | None,
    _text("--length", "ARRAY=EXPR", "The length of an array, in C, where the source does not tell."),
]
Strict = Annotated[
    bool, typer.Option("--strict", help="Assume nothing, not even that pointer parameters do not overlap.")
]
Compiler = Annotated[
    str | None,
    _text("--cc", "COMMAND", "The compiler and its flags. [default: $CC or $CXX, with -O2 -fopenmp]"),
]
Offload = Annotated[str | None, _text("--offload", "FLAGS", "The compiler's flags for the GPU.")]
Link = Annotated[str | None, _text("--link", "WORDS", "The program's other sources, objects and libraries.")]
Arguments = Annotated[str | None, _text("--args", "WORDS", "The program's arguments.")]
Repeats = Annotated[int, typer.Option("--repeats", metavar="N", min=1, help="Runs of each variant.")]
Timeout = Annotated[
    float, typer.Option("--timeout", metavar="SECONDS", help="The longest that one run may take.")
]
Rtol = Annotated[
    float | None,
    typer.Option(
        "--rtol",
        metavar="X",
        min=0,
        help="Of results, relative. [default: 1e-9, and 1e-3 for float]",
    ),
]


def choices_of(
    function: str | None,
    line: int | None,
    kinds: str | None,
    counts: tuple[str | None, str | None, str | None],
    lengths: list[str] | None,
    strict: bool,
) -> "Choices":
    """`counts` are those of --teams, --threads and --team-threads."""
    from perfloom.openmp import Choices

    teams, threads, team_threads = map(numbers_of, counts, ("--teams", "--threads", "--team-threads"))
    names = (kinds or "").replace(",", " ").split()
    return Choices(
        function, line, names, teams, threads, team_threads, dict(map(_length, lengths or ())), strict
    )


def numbers_of(text: str | None, flag: str) -> list[int]:
    words = (text or "").replace(",", " ").split()
    if not all(re.fullmatch(r"[0-9]{1,18}", it) for it in words):
        raise UsageError(f"{flag} takes whole numbers, as in 1,2,4, not {text!r}")
    return [int(it) for it in words]


def _length(text: str) -> tuple[str, str]:
    found = re.fullmatch(r" *(\w+) *= *([\w(][-\w +*/%()\[\].<>]*)", text)
    if not found or any(found[2].count(a) != found[2].count(b) for a, b in ("()", "[]")):
        raise UsageError(f"--length takes an array and an expression, as in x=n+1, not {text!r}")
    return found[1], found[2].strip()
