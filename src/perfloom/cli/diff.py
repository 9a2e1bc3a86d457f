"""`perfloom diff`."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import complain, print_json
from perfloom.cli.protection import check_page
from perfloom.cli.runs import SkipBad
from perfloom.cli.work import working

if TYPE_CHECKING:
    from perfloom.compare import Difference
    from perfloom.compare.difference.sides import Side
    from perfloom.model.tree import CallTree

GATE_FAILED = 1
# Each row has its whole call path, so the document grows by the square of a tree's depth.
MOST_NAMES_IN_JSON = 2**27


def diff(
    a: Annotated[
        Path,
        typer.Argument(
            metavar="A",
            readable=False,
            help="Before: a profile or trace, or a folder or quoted pattern of runs.",
        ),
    ],
    b: Annotated[Path, typer.Argument(metavar="B", readable=False, help="After, in any format.")],
    metric: options.MetricName = None,
    metric_b: Annotated[
        str | None,
        typer.Option("--metric-b", metavar="NAME", help="The metric, if B has another name for it."),
    ] = None,
    shares: Annotated[
        bool,
        typer.Option("--shares", help="Compare shares of each total, as for runs on different machines."),
    ] = False,
    fail_above: Annotated[
        str | None,
        typer.Option(
            "--fail-above",
            metavar="PCT",
            help="Exit with 1 if the total grew by more than PCT%, beyond noise.",
        ),
    ] = None,
    paths: Annotated[bool, typer.Option("--paths", help="List call paths instead of functions.")] = False,
    n: Annotated[int, typer.Option("-n", metavar="N", min=0, help="How many changes; 0 for all.")] = 20,
    page: options.Page = None,
    skip_bad: SkipBad = False,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Show what got slower or faster, through renames and inlining.

    Several runs a side tell change from noise.

    Example: perfloom diff before/ after/ --fail-above 5 -o diff.html
    """
    limit = None if fail_above is None else _percentage(fail_above)
    if page:
        check_page(page, [a, b])
    with working(jobs):
        from perfloom.compare.difference import diff_loaded
        from perfloom.compare.difference.sides import Loaded

        sides = Loaded.of(a, "A", skip_bad=skip_bad), Loaded.of(b, "B", skip_bad=skip_bad)
        if page:
            check_page(page, [Path(run.path) for side in sides for run in side.runs if run.path])
        difference = diff_loaded(*sides, metric=metric, metric_b=metric_b, shares=shares)
        if json:
            _check_size(difference)
        if page:
            pf.report.write_diff_page(difference, page)
    failure = None if limit is None else difference.regression(limit)
    warnings, total = list(difference.warnings), difference.total
    if limit is not None and total and total.is_noise and total.change > limit:
        warnings.append(f"the total grew by {total.change:.1%}, but that may be noise; more runs would tell")
    for warning in warnings:
        complain(f"warning: {warning}")
    if json:
        print_json({**_document(difference), "regression": failure, "warnings": warnings})
    else:
        from perfloom.report.terminal.diff import diff_view
        from perfloom.report.terminal.parts import console

        screen = console()
        screen.print(diff_view(difference, n, paths=paths, width=screen.width))
    if failure:
        complain(f"regression: {failure}")
        raise typer.Exit(GATE_FAILED)


def _percentage(text: str) -> float:
    try:
        number = float(text.strip().removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise pf.UsageError(f"--fail-above takes a percentage of at least 0, as in 5, not {text!r}")
    return number / 100


def _check_size(difference: "Difference") -> None:
    for side in (difference.a, difference.b):
        if (names := int(side.tree.depth.sum(dtype="int64")) + len(side.tree)) > MOST_NAMES_IN_JSON:
            cause = f"its call paths hold {names:,} names, and the limit for --json is {MOST_NAMES_IN_JSON:,}"
            raise pf.InputError(side.name, cause)


def _document(difference: "Difference") -> dict[str, Any]:
    of_a, of_b = _call_paths(difference.a.tree), _call_paths(difference.b.tree)
    rows = difference.rows
    values = rows.drop("a_node", "b_node", "a_name", "b_name")
    return {
        "a": _side(difference.a, difference.matched_a),
        "b": _side(difference.b, difference.matched_b),
        "as_shares": difference.as_shares,
        "total": difference.total and asdict(difference.total),
        "functions": difference.functions.drop("a_node", "b_node"),
        "rows": [
            {"a": of_a.get(a), "b": of_b.get(b), **row}
            for a, b, row in zip(rows["a_node"], rows["b_node"], values.to_dicts(), strict=True)
        ],
    }


def _side(side: "Side", matched: float) -> dict[str, Any]:
    facts = ("name", "runs", "ranks", "metric", "unit", "total", "outside", "estimated")
    return {**{fact: getattr(side, fact) for fact in facts}, "matched": matched}


def _call_paths(tree: "CallTree") -> dict[int | None, tuple[str, ...]]:
    paths: dict[int | None, tuple[str, ...]] = {-1: ()}
    for node, (parent, name) in enumerate(zip(tree.parent.tolist(), tree.names.to_list(), strict=True)):
        paths[node] = (*paths[parent], name)
    return paths
