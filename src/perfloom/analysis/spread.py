"""How evenly the cost of each call path or function is spread over the ranks."""

from typing import Literal

import numpy as np
import polars as pl

from perfloom._native.arrays import Floats, Indexes
from perfloom.errors import UsageError
from perfloom.model.arrays import indexes
from perfloom.model.columns import MetricColumn, metric_column
from perfloom.model.conditions import check_choice
from perfloom.model.functions import functions_of_nodes
from perfloom.model.locations import LocationKind, rank_column
from perfloom.model.metric import Cells
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace, as_profile

# Closer to the mean than this, no rank stands out.
_LEAST_RATIO = 1.05


def load_imbalance(
    data: Profile | Trace,
    metric: str | None = None,
    *,
    by: Literal["path", "function"] = "path",
    min_share: float = 0,
) -> pl.DataFrame:
    """`mean`, `max`, `ratio`, `excess`, `slowest` and `outliers` over the ranks, largest excess first.

    A rank's value is the sum of its threads, and zero if it never got there. Incomplete ranks are left out.
    `metric` is exclusive, or inclusive as in "time (inc)". `excess` is the maximum less the mean, and the
    `outliers` are the ranks nearer to the maximum than to the mean, slowest first. Rows whose maximum is
    below `min_share` of the mean rank's total are left out.

    A profile that is summed over ranks must state its maximum, and names no ranks.
    """
    check_choice("by", by, ("path", "function"))
    if not 0 <= min_share <= 1:
        raise UsageError(f"min_share is a fraction from 0 to 1, and {min_share} is not")
    profile = as_profile(data)
    column, tree = metric_column(profile, metric), profile.tree
    profile.additive_metric(column.metric, "load imbalance")
    if profile.locations["ranks"].sum():
        total, spread = profile.total(column.metric) / profile.ranks, _stated(profile, column, by)
        table = tree.table().hstack(spread)
    else:
        ranks, cells = _by_rank(profile, profile.values[column.metric])
        total = cells.value.sum() / len(ranks)
        cells = cells.to_inclusive(tree) if column.scope == "inclusive" else cells
        table = tree.table()
        if by == "function":
            names, function = functions_of_nodes(tree)
            cells = (
                cells.where(tree.outermost(function)[cells.node]) if column.scope == "inclusive" else cells
            )
            table, cells = names.to_frame(), Cells.build(function[cells.node], cells.location, cells.value)
        table = table.hstack(_measured(cells, table.height, ranks))
    has_cost = (pl.col("max") != 0) | (pl.col("mean") != 0)
    large = pl.col("max").abs() >= min_share * abs(total)
    return table.filter(has_cost, large).sort("excess", descending=True, maintain_order=True)


def _by_rank(profile: Profile, cells: Cells) -> tuple[Indexes, Cells]:
    """The ranks, and cells whose location is a place among them."""
    usable = profile.locations.select(
        runs=pl.col("rank").is_not_null() & (pl.col("kind") != LocationKind.SAMPLER),
        complete=pl.col("complete").all().over("rank"),
    )
    runs = usable["runs"].to_numpy()
    counted = runs & usable["complete"].to_numpy()
    counted = counted if counted.any() else runs
    if not counted.any():
        raise UsageError("load imbalance needs ranks, and no location belongs to one")
    rank = rank_column(profile.locations)
    ranks = indexes(np.unique(rank[counted]))
    cells = cells.where(counted[cells.location])
    return ranks, Cells.build(cells.node, np.searchsorted(ranks, rank)[cells.location], cells.value)


def _measured(cells: Cells, rows: int, ranks: Indexes) -> pl.DataFrame:
    mean = cells.by_node(rows) / len(ranks)
    most = np.where(np.bincount(cells.node, minlength=rows) < len(ranks), 0, -np.inf)
    np.maximum.at(most, cells.node, cells.value)
    high = cells.where((cells.value > (mean + most)[cells.node] / 2) | (cells.value == most[cells.node]))
    listed = (
        pl.DataFrame({"row": high.node, "rank": ranks[high.location], "value": high.value})
        .sort("value", descending=True, maintain_order=True)
        .group_by("row", maintain_order=True)
        .agg("rank")
    )
    every_row = pl.DataFrame({"row": np.arange(rows, dtype=np.int32)})
    ranked = every_row.join(listed, "row", "left", maintain_order="left")["rank"]
    stands_out = pl.col("excess") > (_LEAST_RATIO - 1) * pl.col("mean").abs()
    return _statistics(mean, most).with_columns(
        slowest=ranked.list.first(), outliers=pl.when(stands_out).then(ranked).otherwise([]).fill_null([])
    )


def _stated(profile: Profile, column: MetricColumn, by: str) -> pl.DataFrame:
    metric, scope = column
    maxima = {
        it.scope: it for it in profile.metrics if (it.statistic_of, it.aggregation) == (metric.name, "max")
    }
    if not maxima:
        raise UsageError("load imbalance needs values by rank, and this profile is summed over its ranks")
    if by == "function" or scope not in maxima:
        usable = metric.name if "exclusive" in maxima else f"{metric.name} (inc)"
        raise UsageError(
            f"this profile is summed over its ranks, and states a maximum only by path, for {usable!r}"
        )
    values = profile.exclusive if scope == "exclusive" else profile.inclusive
    return _statistics(values(metric) / profile.ranks, values(maxima[scope])).with_columns(
        slowest=pl.lit(None, pl.Int32), outliers=pl.lit(None, pl.List(pl.Int32))
    )


def _statistics(mean: Floats, most: Floats) -> pl.DataFrame:
    return pl.DataFrame({"mean": mean, "max": most}, nan_to_null=True).with_columns(
        ratio=pl.when(pl.col("mean") > 0).then(pl.col("max") / pl.col("mean")),
        excess=pl.col("max") - pl.col("mean"),
    )
