"""`perfloom query`."""

from typing import Annotated, Literal

import typer

import perfloom as pf
from perfloom.cli import options
from perfloom.cli.output import print_json, warn, with_short_names
from perfloom.cli.work import working


def query(
    path: options.Input,
    text: Annotated[
        str,
        typer.Argument(metavar="QUERY", help="In Hatchet's string dialect, or its object dialect as JSON."),
    ],
    ranks: Annotated[
        Literal["any", "all", "sum", "mean"] | None,
        typer.Option(help="Where a condition on a metric must hold, if there are several ranks."),
    ] = None,
    drop: Annotated[
        bool, typer.Option("--drop", help="Discard the cost of nodes that do not match.")
    ] = False,
    metric: options.MetricName = None,
    json: options.Json = False,
    jobs: options.Jobs = None,
) -> None:
    """Show the call paths that match a query.

    Example: perfloom query run.cali 'MATCH ("*")->(p) WHERE p."name" STARTS WITH "MPI_"'
    """
    with working(jobs):
        parsed = parse_query(text)
    with working(jobs, path):
        import polars as pl

        from perfloom.analysis.gpu_labels import with_labels
        from perfloom.model.trace import as_profile

        data = pf.read(path)
        profile = as_profile(data)
        found = profile.metric(metric)
        matched = parsed.nodes(profile, ranks=ranks)
        result = profile.filter(pl.col("node").is_in(matched), drop=drop)
        nodes = with_labels(pf.analysis.tree(result, found.name), data)
        total = profile.total(found) if found.additive else None
    warn(path, profile.warnings)
    if json:
        matches = with_labels(
            pf.analysis.tree(profile, found.name).drop("hidden").sort("node")[matched], data
        )
        about = {"metric": found.name, "unit": found.unit, "total": total, "warnings": profile.warnings}
        print_json({**about, "matches": with_short_names(matches), "nodes": with_short_names(nodes)})
        return
    from perfloom.report.terminal.parts import console
    from perfloom.report.terminal.tree import tree_lines

    screen = console()
    screen.print(f"{len(matched):,} of {len(profile.tree):,} nodes match.")
    for line in tree_lines(nodes, found.unit, total) if len(matched) else ():
        screen.print(line, no_wrap=True, overflow="ellipsis")


def parse_query(text: str) -> "pf.Query":
    import json

    try:
        decoded = json.loads(text) if text.lstrip().startswith("[") else text
    except json.JSONDecodeError as error:
        raise pf.UsageError(
            f"at character {error.pos + 1} of the query, malformed JSON: {error.msg}"
        ) from None
    except RecursionError:
        raise pf.UsageError("the query's JSON is nested too deeply") from None
    except ValueError:
        raise pf.UsageError("the query has a number with thousands of digits") from None
    return pf.Query(decoded)
