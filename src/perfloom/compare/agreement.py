"""How far two tools tell the same story. docs/compare.md defines each figure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from perfloom.compare.common_form import MAIN, CommonForm, edges_among
from perfloom.model.units import fraction
from perfloom.names import MPI_PATTERN

_FEWEST_RANKED = 3


@dataclass(frozen=True)
class Agreement:
    """A figure is None where the two have too little in common to give it."""

    a: str
    b: str
    common: tuple[str, ...]  # the canonical names that both have
    matched_a: float  # the share of the cost of `a` that has a counterpart in `b`
    matched_b: float
    ranking: float | None  # from -1 to 1; the other figures are from 0 to 1
    cost_overlap: float | None
    folded_overlap: float | None
    edges: float | None
    hot_path: float | None
    slowest: float | None
    slowest_paths: float | None


def agreement(names: tuple[str, str], a: CommonForm, b: CommonForm, slowest: int) -> Agreement:
    common = a.functions.filter(a.functions.is_in(b.functions.implode())).sort()
    measured = bool(a.share.any() and b.share.any())
    costs = _costs(a, common).join(_costs(b, common), on="name", suffix="_b")
    own, folded = (costs.select(pl.min_horizontal(f"^{each}.*$").sum()).item() for each in ("own", "folded"))
    paths_a, paths_b = _slowest_paths(a, slowest), _slowest_paths(b, slowest)
    alike = [_overlap(paths_a[name], paths_b[name]) or 0 for name in paths_a if name in paths_b]
    edges_a, edges_b = edges_among(a.edges, common), edges_among(b.edges, common)
    shared_edges = edges_a.join(edges_b, on=["caller", "callee"]).height
    return Agreement(
        *names,
        common=tuple(common),
        matched_a=_matched(costs, "", "_b"),
        matched_b=_matched(costs, "_b", ""),
        ranking=_rank_correlation(costs),
        cost_overlap=min(own, 1.0) if measured else None,
        folded_overlap=min(folded, 1.0) if measured else None,
        edges=fraction(shared_edges, edges_a.height + edges_b.height - shared_edges),
        hot_path=_overlap(a.hot_path, b.hot_path) if measured else None,
        slowest=fraction(len(alike), min(len(paths_a), len(paths_b))),
        slowest_paths=fraction(sum(alike), len(alike)),
    )


def _costs(form: CommonForm, common: pl.Series) -> pl.DataFrame:
    """Each common function's `own` share, and that with all `folded` in that only this tool sees below it."""
    tree = form.tree
    shared = tree.matching(pl.col("name").is_in(common.implode()))
    heir = tree.nearest(shared)
    folded = np.bincount(heir[heir >= 0], form.share[heir >= 0], len(tree)).astype(np.float64)
    table = pl.DataFrame({"name": tree.names, "own": form.share, "folded": folded})
    return table.filter(shared).group_by("name", maintain_order=True).sum()


def _matched(costs: pl.DataFrame, ours: str, theirs: str) -> float:
    """Unrelated programs have the same roots, so being below a common function is not enough for a match.

    That cost counts up to what the other tool charges to the function itself, and in full below an MPI call.
    """
    name, folded = pl.col("name"), pl.col(f"folded{ours}")
    capped = pl.min_horizontal(folded, pl.col(f"own{ours}") + pl.col(f"own{theirs}"))
    matched = pl.when(name.str.contains(MPI_PATTERN)).then(folded).otherwise(capped)
    in_main = pl.min_horizontal("own", "own_b")
    return min(float(costs.select(pl.when(name == MAIN).then(in_main).otherwise(matched).sum()).item()), 1.0)


def _rank_correlation(costs: pl.DataFrame) -> float | None:
    # Rounding keeps equal costs tied, in whatever order they were added up.
    ranked = costs.select(pl.col("folded", "folded_b").round(12)).filter(pl.sum_horizontal(pl.all()) > 0)
    if ranked.height < _FEWEST_RANKED:
        return None
    value = ranked.select(pl.corr("folded", "folded_b", method="spearman")).item()
    return max(min(value, 1.0), -1.0) if value is not None and math.isfinite(value) else None


def _slowest_paths(form: CommonForm, count: int) -> dict[str, tuple[str, ...]]:
    """For each named function among the slowest nodes, the path of its slowest."""
    paths = [form.path(node) for node in form.slowest(count) if form.is_named[node]]
    return {path[-1]: path for path in reversed(paths)}


def _overlap(a: Sequence[str], b: Sequence[str]) -> float | None:
    return fraction(len({*a} & {*b}), len({*a, *b}))
