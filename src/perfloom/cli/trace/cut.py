"""`perfloom trace cut`."""

import re
from pathlib import Path
from typing import Annotated

import typer

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import complain, print_json, warn
from perfloom.cli.protection import protect_inputs
from perfloom.cli.trace.options import Scheduler, working_on_trace
from perfloom.errors import UsageError
from perfloom.limits import MOST_LOCATIONS


def cut(
    path: options.Input,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            readable=False,
            help="Such as part.perfloom, .prv or .chrome.json.",
        ),
    ],
    start: Annotated[
        str | None, typer.Option("--start", metavar="TIME", help="From the first event: 1.5, 20ms or 300us.")
    ] = None,
    end: Annotated[str | None, typer.Option("--end", metavar="TIME", help="Likewise.")] = None,
    region: Annotated[
        str | None, typer.Option("--region", metavar="NAME", help="Keep the visits to this region.")
    ] = None,
    ranks: Annotated[str | None, typer.Option("--ranks", metavar="LIST", help="Such as 0-3,8.")] = None,
    to: Annotated[
        str | None, typer.Option("--to", metavar="FORMAT", help="As for convert. [default: by OUT's suffix]")
    ] = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Write a part of a trace: a stretch of time, a region, or some ranks.

    Example: perfloom trace cut scorep-run/ --start 2 --end 2.5 --ranks 0-7 -o part.chrome.json
    """
    if (start, end, region, ranks) == (None,) * 4:
        raise UsageError("say what to keep, with --start, --end, --region or --ranks")
    with working_on_trace(jobs, scheduler, path):
        from perfloom.formats.writing import choose_format
        from perfloom.model.units import format_count, format_seconds

        name, since, until, chosen = choose_format(output, to), _seconds(start), _seconds(end), _ranks(ranks)
        trace = pf.read_trace(path)
        protect_inputs(trace, [path], output, name)
        piece = trace.cut(start=since, end=until, region=region, ranks=chosen)
        counts = piece.counts
        notes = pf.write(piece, output, format=name)
    warn(path, piece.warnings)
    for note in notes:
        complain(f"note: {output}: {note}")
    if json:
        kept = {"ranks": piece.ranks, "spans": counts["spans"], "messages": counts["sends"]}
        written = {"output": str(output), "format": name, "duration_s": piece.duration}
        print_json({**written, **kept, "notes": notes, "warnings": piece.warnings})
        return
    from perfloom.report.terminal.parts import console, plain

    sizes = {"rank": piece.ranks, "span": counts["spans"], "message": counts["sends"]}
    held = ", ".join(format_count(count, noun) for noun, count in sizes.items())
    console().print(plain(f"{output}: {format_seconds(piece.duration)}, {held}"), soft_wrap=True)


def _seconds(text: str | None) -> float | None:
    from perfloom.model.units import SECONDS, base_unit

    if text is None:
        return None
    if found := re.fullmatch(r"\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\w*)\s*", text):
        unit, factor = base_unit(found[2] or SECONDS)
        if unit == SECONDS:
            return float(found[1]) * factor
    raise typer.BadParameter(f"{text!r} is not a time like 1.5, 20ms or 300us")


def _ranks(text: str | None) -> set[int] | None:
    if text is None:
        return None
    ranks: set[int] = set()
    for item in text.split(","):
        found = re.fullmatch(r"\s*(\d{1,9})(?:\s*-\s*(\d{1,9}))?\s*", item)
        if not found or not int(found[1]) <= int(found[2] or found[1]) < MOST_LOCATIONS:
            raise typer.BadParameter(f"{text!r} is not a list of ranks like 0-3,8")
        ranks.update(range(int(found[1]), int(found[2] or found[1]) + 1))
    return ranks
