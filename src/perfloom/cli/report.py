"""`perfloom report`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import print_json
from perfloom.cli.protection import check_page
from perfloom.cli.runs import SkipBad, warn_about_runs
from perfloom.cli.work import working
from perfloom.errors import UsageError

if TYPE_CHECKING:
    from perfloom.diagnose import Diagnosis


def report(
    paths: options.Inputs,
    output: options.Page = None,
    metric: options.MetricName = None,
    in_full: Annotated[
        bool, typer.Option("--all", help="Show every finding, of every run, in full.")
    ] = False,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown, for a pull request or a ticket.")
    ] = False,
    skip_bad: SkipBad = False,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Say where the time goes and what to fix first.

    Runs of one program on several rank counts also show what stops it from scaling.

    Example: perfloom report scorep-run/ -o report.html
    """
    if markdown and json:
        raise UsageError("--markdown and --json both go to standard output; choose one")
    if output:
        check_page(output, paths)
    with working(jobs, paths[0] if len(paths) == 1 else None):
        from perfloom.formats.ensembles import read_runs

        runs, warnings = read_runs(paths, skip_bad=skip_bad)
        if output:
            from perfloom.diagnose.evidence import prepare_for_page

            prepare_for_page(runs)
        diagnoses = pf.diagnose.run_all(runs, metric)
        if output:
            pf.report.write_page(diagnoses, output)
    # A kernel report that has joined another run speaks through that one's diagnosis.
    for each in diagnoses:
        of_kernels = each.gpu.warnings if each.gpu else ()
        warnings += [text for text in of_kernels if not text.startswith(f"{each.info.path}: ")]
    shown = {each.info.path for each in diagnoses}
    warnings = warn_about_runs((run for run in runs if run.path in shown), warnings)
    if json:
        print_json({**_document(diagnoses), "warnings": warnings})
        return
    if markdown:
        print(pf.report.to_markdown(diagnoses, in_full=in_full, warnings=warnings), end="")
        return
    from perfloom.report.terminal.summary import print_runs

    print_runs(diagnoses, in_full=in_full)


def _document(diagnoses: Sequence["Diagnosis"]) -> dict[str, Any]:
    from perfloom.model.finding import ranked

    path_of = {id(finding): each.info.path for each in diagnoses for finding in each.findings}
    findings = ranked(finding for each in diagnoses for finding in each.findings)
    return {
        "findings": [{**vars(finding), "path": path_of[id(finding)]} for finding in findings],
        "runs": [
            {**vars(each.info), "metric": each.top.metric, "unit": each.top.unit, "run_time": each.run_time}
            | ({"kernels": each.gpu.kernels, "missing": each.gpu.missing} if each.gpu else {})
            for each in diagnoses
        ],
    }
