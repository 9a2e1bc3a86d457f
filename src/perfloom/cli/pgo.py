"""`perfloom pgo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import print_json, warn
from perfloom.cli.work import working

if TYPE_CHECKING:
    from perfloom.pgo import Matching, Staleness

pgo = typer.Typer(
    help="Carry an optimisation profile over to a newer binary, for BOLT or clang.\n\n"
    "Example: perfloom pgo match --old-binary app-1.0 --profile app-1.0.fdata --new-binary app -o app.fdata"
)

Profile = Annotated[
    Path,
    typer.Option(
        "--profile",
        metavar="FILE",
        readable=False,
        help="BOLT's fdata or YAML, or LLVM's text sample profile.",
    ),
]
OldBinary = Annotated[
    Path | None,
    typer.Option("--old-binary", metavar="FILE", readable=False, help="The binary that was profiled."),
]


@pgo.command()
def match(
    profile: Profile,
    new_binary: Annotated[
        Path, typer.Option("--new-binary", metavar="FILE", readable=False, help="The binary to optimise.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", readable=False, help="The profile to write.")
    ],
    old_binary: OldBinary = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Write a profile for a new binary from that of an old one.

    Example: perfloom pgo match --old-binary app-1.0 --profile app-1.0.fdata --new-binary app -o app.fdata
    """
    with working(jobs):
        matching = pf.pgo.match(old_binary, profile, new_binary, output)
    warn(profile, matching.warnings)
    if json:
        print_json({"output": str(output), **vars(matching)})
        return
    from perfloom.report.terminal.parts import console
    from perfloom.report.terminal.pgo import match_view

    console().print(match_view(matching, output))


@pgo.command()
def inspect(
    profile: Profile,
    new_binary: Annotated[
        Path | None,
        typer.Option("--new-binary", metavar="FILE", readable=False, help="Say how stale it is for this."),
    ] = None,
    old_binary: OldBinary = None,
    against: Annotated[
        Path | None,
        typer.Option("--against", metavar="FILE", readable=False, help="Give its overlap with this profile."),
    ] = None,
    n: Annotated[int, typer.Option("-n", metavar="N", min=0, help="How many functions; 0 for all.")] = 10,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Say how stale a profile is, what matches, or how two overlap.

    Example: perfloom pgo inspect --profile app-1.0.fdata --new-binary app --old-binary app-1.0
    """
    with working(jobs):
        found = pf.pgo.inspect(profile, new_binary, old_binary, against)
    warn(
        profile,
        dict.fromkeys(line for part in (found.staleness, found.matching) if part for line in part.warnings),
    )
    if json:
        parts = {"staleness": _shortened(found.staleness, n), "matching": _shortened(found.matching, n)}
        print_json({**parts, "overlap": found.overlap})
        return
    from perfloom.report.terminal.parts import console
    from perfloom.report.terminal.pgo import inspection_view

    console().print(inspection_view(found, n))


def _shortened(part: "Staleness | Matching | None", n: int) -> dict[str, Any] | None:
    return None if part is None else {**vars(part), "rows": part.rows.head(n or part.rows.height)}
