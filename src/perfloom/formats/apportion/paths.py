"""A bounded number of call paths through a call graph, and each one's share of its function."""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import groupby
from math import inf
from operator import itemgetter

import numpy as np

from perfloom._native.arrays import Floats
from perfloom.formats.apportion.flow import Flow

# Beyond one path for each edge. A graph of 60 functions can have a billion.
MOST_EXTRA_PATHS = 50_000
_MOST_EXTRA_PATHS_OF_ALL_LOCATIONS = 400_000
_FIRST_THRESHOLD = 1e-6
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass
class Paths:
    """Path 0 is the outside. A function's paths are adjacent, costliest first, and follow its callers'.

    Cheap paths of a caller are pooled, and a callee appears below only one of each pool. `pool` is its range.
    """

    parent: list[int] = field(default_factory=lambda: [-1])
    edge: list[int] = field(default_factory=lambda: [-1])
    pool: list[tuple[int, int]] = field(default_factory=lambda: [(0, 0)])

    def shares(self, part: Floats) -> Floats:
        """Each path's share of its function, given each edge's. Leaves out path 0."""
        share, before = [1.0], [0.0, 1.0]
        parts = part[self.edge[1:]].tolist()
        for parent, of_edge, (first, last) in zip(self.parent[1:], parts, self.pool[1:], strict=True):
            share.append(of_edge * (share[parent] if last == first + 1 else before[last] - before[first]))
            before.append(before[-1] + share[-1])
        return np.array(share[1:])


def choose_paths(flow: Flow, total: float, locations: int) -> Paths:
    """Every edge once, and again on each path where it carries enough of the first metric."""
    spare = min(MOST_EXTRA_PATHS, _MOST_EXTRA_PATHS_OF_ALL_LOCATIONS // locations)
    least = _FIRST_THRESHOLD * total
    while (paths := _paths_above(flow, least, spare)) is None:
        # A file's edges may claim far more than its functions cost.
        least = max(4 * least, _FIRST_THRESHOLD * flow.inclusive[0].max())
    return paths


def _paths_above(flow: Flow, least: float, spare: int) -> Paths | None:
    paths, before = Paths(), [0.0, 1.0]  # the sum of the shares before each path
    paths_of = {flow.inclusive.shape[1] - 1: (0, 1)}
    carried = flow.part[0] * flow.inclusive[0, flow.callee]
    columns = (flow.callee, flow.caller, flow.part[0], carried, np.arange(len(carried)))
    for function, edges in groupby(zip(*(each.tolist() for each in columns), strict=True), itemgetter(0)):
        found = []
        for _, caller, part, cost, edge in edges:
            first, last = paths_of[caller]
            enough = least / cost if least > 0 and cost > 0 else inf
            spare += 1
            while first < last:
                end = bisect_left(before, before[first] + enough, first + 1, last)
                end = end if before[last] - before[end] >= enough else last
                pooled = before[end] - before[first]
                # Always taking the first would move cost toward the same ancestors, level after level.
                along = 0 if (first, end) == paths_of[caller] else spare * _GOLDEN_RATIO % 1
                parent = bisect_left(before, before[first] + along * pooled, first + 1, end) - 1
                found.append((pooled * part, parent, edge, (first, end)))
                first, spare = end, spare - 1
            if spare < 0:
                return None
        paths_of[function] = (len(paths.edge), len(paths.edge) + len(found))
        for amount, parent, edge, pool in sorted(found, key=itemgetter(0), reverse=True):
            paths.parent.append(parent)
            paths.edge.append(edge)
            paths.pool.append(pool)
            before.append(before[-1] + amount)
    return paths
