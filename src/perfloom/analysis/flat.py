"""Cost by function, whoever called it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from perfloom._native.arrays import Indexes
from perfloom.errors import UsageError
from perfloom.model.arrays import indexes
from perfloom.model.functions import functions_of_nodes, visits_metric
from perfloom.model.locations import rank_column
from perfloom.model.metric import Cells, Metric
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace, as_profile
from perfloom.model.tree import CallTree


@dataclass(frozen=True)
class Top:
    metric: str
    unit: str | None
    total: float | None  # None for a metric that does not add up
    functions: int  # how many there are, listed or not
    rows: pl.DataFrame


def top(data: Profile | Trace, metric: str | None = None, n: int = 20) -> Top:
    """The first `n` rows of the flat profile, or all for 0."""
    if n < 0:
        raise UsageError(f"the number of rows must be 0 or more, not {n}")
    profile = as_profile(data)
    found = profile.metric(metric)
    rows = flat_profile(profile, found.name)
    total = profile.total(found) if found.additive else None
    return Top(found.name, found.unit, total, rows.height, rows.head(n) if n else rows)


def flat_profile(
    data: Profile | Trace,
    metric: str | None = None,
    *,
    ranks: Literal["sum", "mean", "each"] = "sum",
    visits: bool = False,
) -> pl.DataFrame:
    """`name`, `exclusive` and `inclusive` of each function, summed over locations, costliest first.

    Loops and lines count toward their function, and recursion counts once. A metric that does not add up is
    aggregated in its own way and has only its own scope.

    `ranks="mean"` divides by the number of ranks, whether or not they all called the function. `"each"` gives
    a row for each function and `rank` that has a value. `visits` adds a column with the number of calls.
    """
    if ranks not in ("sum", "mean", "each"):
        raise UsageError(f"ranks must be 'sum', 'mean' or 'each', not {ranks!r}")
    profile = as_profile(data)
    found = profile.additive_metric(metric, "a mean") if ranks == "mean" else profile.metric(metric)
    names, function = functions_of_nodes(profile.tree)
    values = _totals(profile, found, function, len(names))
    order = np.lexsort((-values["inclusive"], -values["exclusive"]))
    counted = _visits(profile) if visits else None
    if ranks == "each":
        place = indexes(np.argsort(order))[function]
        return _by_rank(profile, found, place, names.gather(order), counted)
    if counted is not None:
        values["visits"] = np.bincount(function[counted.node], counted.value, len(names))
    divisor = max(profile.ranks, 1) if ranks == "mean" else 1
    columns = [
        pl.Series(name, column[order] / divisor, pl.Float64, nan_to_null=True)
        for name, column in values.items()
    ]
    return pl.DataFrame([names.gather(order), *columns])


def _totals(profile: Profile, metric: Metric, function: Indexes, functions: int) -> dict[str, NDArray[Any]]:
    if metric.additive:
        counted = profile.tree.outermost(function)
        return {
            "exclusive": np.bincount(function, profile.exclusive(metric), functions),
            "inclusive": np.bincount(function[counted], profile.inclusive(metric)[counted], functions),
        }
    cells = _at_functions(profile.tree, profile.values[metric])
    merged = Cells.build(function[cells.node], 0, cells.value, metric.aggregation)
    values = {scope: np.full(functions, np.nan) for scope in ("exclusive", "inclusive")}
    values[metric.scope][merged.node] = merged.value
    return values


def _by_rank(
    profile: Profile, metric: Metric, function: Indexes, names: pl.Series, visits: Cells | None
) -> pl.DataFrame:
    tree, rank = profile.tree, rank_column(profile.locations)
    own, whole = profile.cells(metric, "exclusive"), profile.cells(metric, "inclusive")
    if metric.additive:
        whole = whole.where(tree.outermost(function)[whole.node])
    else:
        own, whole = _at_functions(tree, own), _at_functions(tree, whole)
    columns = {"exclusive": own, "inclusive": whole} | ({} if visits is None else {"visits": visits})
    ranks, place = np.unique(rank, return_inverse=True)
    tables = []
    for name, cells in columns.items():
        aggregation = "sum" if name == "visits" else metric.aggregation
        merged = Cells.build(function[cells.node], place[cells.location], cells.value, aggregation)
        tables.append(pl.DataFrame({"name": merged.node, "rank": ranks[merged.location], name: merged.value}))
    table = pl.concat(tables, how="align_full")
    return (table.fill_null(0) if metric.additive else table).with_columns(
        names.gather(table["name"]), pl.col("rank").replace(-1, None)
    )


def _visits(profile: Profile) -> Cells:
    if metric := visits_metric(profile):
        return _at_functions(profile.tree, profile.values[metric])
    raise UsageError("the profile does not count calls; that takes instrumentation, not sampling")


def _at_functions(tree: CallTree, cells: Cells) -> Cells:
    return cells.where(tree.enclosing_functions()[cells.node] == cells.node)
