"""`perfloom merge` and `perfloom merge plan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import complain, print_json
from perfloom.cli.protection import check_page, protect_inputs
from perfloom.cli.work import working
from perfloom.errors import InputError, UsageError

if TYPE_CHECKING:
    from perfloom.merge import Merged

_GATE_FAILED = 1
_TRACE_FORMATS, _TABLE_FORMATS = ("paraver", "perfloom", "chrome"), ("parquet", "csv")


class _MergeUnlessPlan(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if args[:1] == ["plan"] else ["\0", *args])

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        return "" if name == "\0" else name, command, rest


merge = typer.Typer(cls=_MergeUnlessPlan, help="Merge runs with different hardware counters into one trace.")


@merge.command("\0", hidden=True)
def _runs(
    base: Annotated[
        Path, typer.Argument(metavar="BASE", readable=False, help="The trace whose timeline is kept.")
    ],
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="RUN...", readable=False, help="Traces of the same program, input and ranks."),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="OUT", readable=False, help="Such as all.prv or all.perfloom."
        ),
    ] = None,
    table: Annotated[
        Path | None,
        typer.Option("--table", metavar="FILE", readable=False, help="A row a burst, as .parquet or .csv."),
    ] = None,
    html: options.Html = None,
    scale_by: Annotated[
        str | None,
        typer.Option(
            "--scale-by", metavar="COUNTER", help="Scale each burst's values so that this counter agrees."
        ),
    ] = None,
    min_confidence: Annotated[
        float, typer.Option("--min-confidence", metavar="P", help="A less certain match gives no value.")
    ] = 0.9,
    min_matched: Annotated[
        str | None,
        typer.Option(
            "--min-matched",
            metavar="PCT",
            help="Exit with 1 if a run matches less, by count or by time. As in 95, 95% or 0.95.",
        ),
    ] = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Merge runs with different hardware counters into one trace.

    `perfloom merge plan` says which counters to record in which run.

    Example: perfloom merge run0.prv run1.prv run2.prv -o all.prv --table bursts.parquet
    """
    from perfloom.store import together

    least = None if min_matched is None else _share(min_matched)
    with working(jobs):
        targets = _targets(output, table)
        if html:
            check_page(html, [base, *runs])
        traces = [pf.read_trace(path) for path in (base, *runs)]
        for target, name in targets:
            protect_inputs(traces, [base, *runs], target, name)
        merged = pf.merge.runs(*traces, scale_by=scale_by, min_confidence=min_confidence)
        with together():
            notes = [f"{target}: {note}" for target, _ in targets for note in merged.write(target)]
            if html:
                pf.report.write_merge_page(merged, html)
        document = _document(merged, output, table) if json else None
    for warning in merged.warnings:
        complain(f"warning: {warning}")
    for note in notes:
        complain(f"note: {note}")
    if document:
        print_json(document)
    else:
        from perfloom.report.terminal.merge import merge_view
        from perfloom.report.terminal.parts import console

        console().print(merge_view(merged, [path for path in (output, table, html) if path]))
    if least is not None:
        _gate(merged, least)


@merge.command()
def plan(
    counters: Annotated[
        list[str],
        typer.Argument(metavar="COUNTER...", help="As PAPI names them, with spaces or commas between."),
    ],
    size: Annotated[
        int, typer.Option("--size", metavar="N", help="How many the processor counts at once.")
    ] = 4,
    shared: Annotated[
        str | None,
        typer.Option(
            "--shared",
            metavar="COUNTER",
            help="In every set. [default: PAPI_TOT_INS if wanted, else the first]",
        ),
    ] = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Split counters into the fewest runs, and print the settings of Extrae and Score-P for each.

    Example: perfloom merge plan PAPI_TOT_INS PAPI_TOT_CYC PAPI_L1_DCM PAPI_L2_DCM PAPI_BR_MSP --size 3
    """
    with working(jobs):
        planned = pf.merge.plan(counters, size, shared=shared)
    if json:
        settings = {"extrae": planned.extrae(), "scorep": planned.scorep()}
        print_json({"size": size, "shared": planned.shared, "sets": planned.sets, **settings})
    else:
        from perfloom.report.terminal.merge import plan_text

        print(plan_text(planned))


def _share(text: str) -> float:
    try:
        number = float(text.strip().removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise UsageError(f"--min-matched takes a percentage, as in 95, not {text!r}")
    return number if number <= 1 and "%" not in text else number / 100


def _targets(output: Path | None, table: Path | None) -> list[tuple[Path, str]]:
    """Each file with its format. They are checked first, so that a slip leaves neither written."""
    from perfloom.formats.writing import choose_format

    targets = []
    for path, formats, advice in (
        (output, (*_TRACE_FORMATS, *_TABLE_FORMATS), "end the name in .prv or .perfloom"),
        (table, _TABLE_FORMATS, "end the name in .parquet or .csv"),
    ):
        if path is not None:
            try:
                name = choose_format(path, None)
            except UsageError:
                name = ""
            if name not in formats or (name in _TABLE_FORMATS and path.suffix.lower() != f".{name}"):
                raise InputError(path, f"its suffix names no format that holds the result; {advice}")
            if path.is_dir() or not path.parent.is_dir():
                raise InputError(path, "is a folder" if path.is_dir() else "its folder does not exist")
            targets.append((path, name))
    return targets


def _document(merged: "Merged", output: Path | None, table: Path | None) -> dict[str, Any]:
    totals = [
        {"run": run, "path": path, "elapsed_s": each.elapsed, "cpus": each.cpus, "totals": each.totals}
        for run, (path, each) in enumerate(zip(merged.labels, merged.totals(), strict=True))
    ]
    return {
        "output": output and str(output),
        "table": table and str(table),
        "counters": merged.counters,
        "runs": totals,
        "matched": merged.matched(),
        "ranks": merged.matched(by_rank=True),
        "disagreement": merged.disagreement(),
        "warnings": merged.warnings,
    }


def _gate(merged: "Merged", least: float) -> None:
    from perfloom.report.text import format_matched

    short = [row for row in merged.matched().to_dicts() if min(row["by_count"], row["by_time"]) < least]
    for row in short:
        complain(
            f"{merged.labels[row['run']]}: matches {format_matched(row['by_count'])} of the bursts and "
            f"{format_matched(row['by_time'])} of their time, and --min-matched asks for {100 * least:g}%"
        )
    if short:
        raise typer.Exit(_GATE_FAILED)
