"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

import typer

Input = Annotated[
    Path,
    typer.Argument(metavar="PATH", readable=False, help="A profile or trace, or the folder that holds it."),
]
Inputs = Annotated[
    list[Path],
    typer.Argument(
        metavar="PATH...", readable=False, help="Profiles or traces, or the folders that hold them."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", metavar="N", help="Most threads to use. [default: the usable CPUs, at most 8]"
    ),
]
MetricName = Annotated[
    str | None, typer.Option("--metric", "-m", metavar="NAME", help="As `info` lists them. [default: time]")
]
Html = Annotated[
    Path | None,
    typer.Option("--html", metavar="FILE", readable=False, help="Also write a page that works offline."),
]
# Where the page is the only output.
Page = Annotated[
    Path | None,
    typer.Option(
        "--html",
        "--output",
        "-o",
        metavar="FILE",
        readable=False,
        help="Also write a page that works offline.",
    ),
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", min=0, max=2**32, help="For all random choices.")]
