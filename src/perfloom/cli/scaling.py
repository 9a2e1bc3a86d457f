"""`perfloom scaling`."""

from dataclasses import replace
from typing import Annotated, Literal

import typer

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import print_json, with_short_names
from perfloom.cli.runs import SkipBad, labels_of_runs, warn_about_runs
from perfloom.cli.work import working


def scaling(
    paths: options.Inputs,
    metric: options.MetricName = None,
    by: Annotated[
        str, typer.Option("--by", metavar="NAME", help="The metadata that is a run's size.")
    ] = "ranks",
    sizes: Annotated[
        str | None,
        typer.Option(
            "--sizes", metavar="N,N,...", help="The size of each PATH, if the files do not state it."
        ),
    ] = None,
    mode: Annotated[
        Literal["strong", "weak"] | None,
        typer.Option("--mode", help="Strong: the problem stays the same. [default: told from the runs]"),
    ] = None,
    at: Annotated[
        float | None,
        typer.Option("--at", metavar="SIZE", help="The size to predict. [default: 4 times the largest]"),
    ] = None,
    fit_up_to: Annotated[
        float | None,
        typer.Option("--fit-up-to", metavar="SIZE", help="Keep larger runs from the models, to test those."),
    ] = None,
    n: Annotated[int, typer.Option("-n", metavar="N", min=0, help="How many call paths; 0 for all.")] = 10,
    skip_bad: SkipBad = False,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Rank the call paths that will stop the program from scaling.

    Example: perfloom scaling runs/ --at 4096
    """
    with working(jobs):
        from perfloom.analysis.limits import scaling_limits

        if sizes is None:
            ensemble = pf.read_ensemble(paths, skip_bad=skip_bad)
        else:
            by = "size" if by == "ranks" else by
            given = zip(paths, _numbers(sizes, len(paths)), strict=True)
            groups = [
                pf.read_ensemble(path, skip_bad=skip_bad).with_metadata({by: size}) for path, size in given
            ]
            ensemble = pf.Ensemble(
                (run for group in groups for run in group),
                warnings=(warning for group in groups for warning in group.warnings),
            )
        limits = scaling_limits(ensemble, metric, by=by, mode=mode, at=at, fit_up_to=fit_up_to)
        shown = replace(limits, rows=limits.rows.head(n) if n else limits.rows)
        if labels := labels_of_runs(ensemble, paths):
            label = shown.rows["name"].replace_strict(labels, default=None)
            shown = replace(shown, rows=shown.rows.with_columns(label=label))
    warnings = warn_about_runs(ensemble)
    if json:
        rows = [{**row, "call_path": ensemble.tree.path(row["node"])} for row in with_short_names(shown.rows)]
        print_json({**vars(shown), "rows": rows, "warnings": warnings})
        return
    from perfloom.report.terminal.parts import console
    from perfloom.report.terminal.scaling import scaling_view

    console().print(scaling_view(shown, ensemble.tree))


def _numbers(text: str, count: int) -> list[float]:
    try:
        numbers = [int(word) if word.strip().isdecimal() else float(word) for word in text.split(",")]
    except ValueError:
        raise pf.UsageError(f"--sizes takes numbers, as in 1,2,4,8, not {text!r}") from None
    if len(numbers) != count:
        raise pf.UsageError(f"--sizes needs one number for each path, and has {len(numbers)} for {count}")
    return numbers
