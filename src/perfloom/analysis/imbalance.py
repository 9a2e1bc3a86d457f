"""Call paths whose computation is spread unevenly over the ranks."""

from dataclasses import dataclass

import numpy as np

from perfloom._native.arrays import Bools, Floats, Indexes
from perfloom.analysis.ranks import COMPUTATION, RankCosts

# An imbalance matters if the slowest rank loses this share of the run, and is this much above the mean.
_LEAST_SHARE = 0.02
_LEAST_RATIO = 1.1
# A callee with this much of its caller's imbalance, on the same rank, is the better place to look.
_EXPLAINS = 0.7


@dataclass(frozen=True)
class Imbalance:
    """Of the computation in a node's subtree. `outliers` is empty where the file has no values by rank."""

    node: int
    mean: float
    most: float
    outliers: tuple[int, ...]  # the ranks nearer to the maximum than to the mean, slowest first

    @property
    def excess(self) -> float:
        return self.most - self.mean


def find_imbalances(costs: RankCosts) -> list[Imbalance]:
    """The most specific call paths that account for the imbalance, largest first."""
    tree = costs.tree
    computing = costs.activity == COMPUTATION
    mean = tree.subtree_sums(costs.mean_by_node * computing)
    most, slowest = np.zeros(len(tree)), np.zeros(len(tree), np.int32)
    inclusive = None
    if costs.is_summary:
        most = _stated_maximum(costs)
    elif len(costs.ranks) > 1:
        inclusive = costs.cells.where(computing[costs.cells.node]).to_inclusive(tree)
        np.maximum.at(most, inclusive.node, inclusive.value)
        peaks = inclusive.where(inclusive.value == most[inclusive.node])
        slowest[peaks.node[::-1]] = peaks.location[::-1]

    excess = most - mean
    uneven = (excess >= _LEAST_SHARE * costs.run_time) & (most >= _LEAST_RATIO * mean) & (mean > 0)
    found = []
    for node in _most_specific(costs, uneven, excess, slowest):
        outliers: tuple[int, ...] = ()
        if inclusive is not None:
            rows = slice(*np.searchsorted(inclusive.node, [node, node + 1]))
            values, ranks = inclusive.value[rows], costs.ranks[inclusive.location[rows]]
            order = np.argsort(-values, kind="stable")
            outliers = tuple(ranks[order][values[order] > mean[node] + excess[node] / 2].tolist())
        found.append(Imbalance(node, float(mean[node]), float(most[node]), outliers))
    return sorted(found, key=lambda imbalance: -imbalance.excess)


def _most_specific(costs: RankCosts, uneven: Bools, excess: Floats, slowest: Indexes) -> list[int]:
    """Of nested uneven nodes with the same slowest rank, keeps the deepest that explains the outermost."""
    tree = costs.tree
    nearest_uneven = tree.nearest(uneven)
    # Each chain of such nodes has one representative, which moves down while a callee explains enough.
    chain_of: dict[int, int] = {}
    representative: dict[int, int] = {}
    for node in np.flatnonzero(uneven).tolist():
        above = int(nearest_uneven[tree.parent[node]]) if tree.parent[node] >= 0 else -1
        chain = chain_of[node] = chain_of[above] if above >= 0 and slowest[above] == slowest[node] else node
        current = representative.setdefault(chain, node)
        if excess[node] >= _EXPLAINS * excess[chain] and (
            node < tree.end[current] or excess[node] > excess[current]
        ):
            representative[chain] = node
    # A caller whose imbalance merely sums those of its callees on other ranks says nothing new.
    chosen = sorted(representative.values())
    below = np.zeros(len(tree))
    below[chosen] = excess[chosen]
    below = tree.subtree_sums(below) - below
    return [node for node in chosen if below[node] < _EXPLAINS * excess[node]]


def _stated_maximum(costs: RankCosts) -> Floats:
    """From a file's own maximum over ranks, at the nodes where that includes no MPI."""
    profile, tree = costs.profile, costs.tree
    for metric in profile.metrics:
        if (metric.statistic_of, metric.aggregation) == (costs.metric.name, "max"):
            if metric.scope == "inclusive":
                usable = tree.subtree_sums((costs.activity != COMPUTATION).astype(np.float64)) == 0
                return np.where(usable, np.nan_to_num(profile.inclusive(metric)), 0)
            usable = tree.is_leaf & (costs.activity == COMPUTATION)
            return np.where(usable, np.nan_to_num(profile.exclusive(metric)), 0)
    return np.zeros(len(tree))
