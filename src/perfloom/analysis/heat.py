"""The cost of the main functions on every rank."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from perfloom import stats
from perfloom._native.arrays import Bools, Floats, Ints
from perfloom.model.functions import functions_of_nodes
from perfloom.model.locations import rank_column
from perfloom.model.profile import Profile

_LEAST_SHARE = 1e-3


@dataclass(frozen=True)
class Heat:
    """For each function: the `largest` and `least` cost in each column, and figures over all ranks."""

    largest: Floats
    least: Floats
    mean: Floats
    worst_rank: Ints
    imbalance: Floats  # the maximum over the mean


@dataclass(frozen=True)
class HeatMap:
    """A column stands for the ranks from its `first` to its `last`."""

    names: pl.Series
    functions: int  # that have a cost, shown or not
    first: Ints
    last: Ints
    exclusive: Heat
    inclusive: Heat


def heat_map(
    profile: Profile, metric: str, *, most_rows: int, most_columns: int, names: Sequence[str] = ()
) -> HeatMap | None:
    """Of the costliest functions and those in `names`, with a rank's threads added up. None for one rank."""
    rank, tree = rank_column(profile.locations), profile.tree
    ranks = np.unique(rank[rank >= 0]).astype(np.int64)
    if len(ranks) < 2:
        return None
    cells = profile.cells(metric)
    cells = cells.where(rank[cells.location] >= 0)
    column = np.searchsorted(ranks, rank)[cells.location]
    known, function = functions_of_nodes(tree)
    cost = np.bincount(function, cells.by_node(len(tree)), len(known))
    costliest = np.argsort(-cost, kind="stable")
    kept = known.is_in(names).to_numpy()[costliest] | (
        (np.arange(len(cost)) < most_rows) & (cost[costliest] > _LEAST_SHARE * np.abs(cost).sum())
    )
    rows, starts = costliest[kept], np.arange(0, len(ranks), -(-len(ranks) // most_columns))
    if not rows.size:
        return None

    def heat(nodes_of_rows: Sequence[Bools]) -> Heat:
        wanted = (nodes[cells.node] for nodes in nodes_of_rows)
        values = np.array([np.bincount(column[it], cells.value[it], len(ranks)) for it in wanted], np.float64)
        mean = values.mean(axis=1)
        largest, least = (end.reduceat(values, starts, axis=1) for end in (np.maximum, np.minimum))
        return Heat(largest, least, mean, ranks[values.argmax(axis=1)], stats.ratio(values.max(axis=1), mean))

    return HeatMap(
        names=known.gather(rows),
        functions=int(np.count_nonzero(cost)),
        first=ranks[starts],
        last=ranks[np.append(starts[1:], len(ranks)) - 1],
        exclusive=heat([function == row for row in rows]),
        inclusive=heat([tree.nearest(function == row) >= 0 for row in rows]),
    )
