"""Runs side by side: the cost of their functions, and their time at each size."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from perfloom import stats
from perfloom._native.arrays import Floats, Ints
from perfloom.analysis.ranks import RankCosts
from perfloom.errors import UsageError
from perfloom.model import units
from perfloom.model.arrays import distinct_rows
from perfloom.model.ensemble import Ensemble
from perfloom.model.functions import functions_of_nodes
from perfloom.model.metric import Scope
from perfloom.model.profile import Profile
from perfloom.model.run_table import free_name
from perfloom.model.trace import Trace
from perfloom.model.tree import CallTree


def multirun(
    runs: Ensemble | Iterable[Profile | Trace],
    metric: str | None = None,
    *,
    by: str = "ranks",
    column: str = "name",
    scope: Scope = "exclusive",
    per_rank: bool = True,
) -> pl.DataFrame:
    """A row a function, costliest first, and a column for each value of the metadata `by`, in sorted order.

    Runs with the same value are averaged; `by="run"` keeps each apart. `column` may name another column of
    the frames to add up by, such as "file" or "module". Recursion counts once in inclusive values.
    """
    ensemble = runs if isinstance(runs, Ensemble) else Ensemble(runs)
    found, tree = ensemble.metric(metric), ensemble.tree
    if not found.additive:
        raise UsageError(f"adding up by function needs a metric that adds up, and {found.name!r} does not")
    if column not in tree.frames.columns:
        raise UsageError(f"there is no column {column!r}; there are: {', '.join(tree.frames.columns)}")
    if column == "name":
        names, key = functions_of_nodes(tree)
    else:
        distinct, of_frame = distinct_rows(tree.frames[column].to_frame("name"))
        names, key = distinct["name"].alias(column), of_frame[tree.frame]
    counted = tree.outermost(key) if scope == "inclusive" else slice(None)
    matrix = ensemble.matrix(metric, scope=scope, per_rank=per_rank)
    sums = np.array([np.bincount(key[counted], row[counted], len(names)) for row in matrix], np.float64)

    values = ensemble.column(by)
    labels = values.unique().sort(nulls_last=True)
    means = np.array([stats.Moments.of(sums[values.eq_missing(it).to_numpy()]).mean for it in labels])
    order = np.argsort(-np.nansum(means, axis=0), kind="stable")
    columns = [
        pl.Series(free_name(str(label), [column], by), mean[order], nan_to_null=True)
        for label, mean in zip(labels, means, strict=True)
    ]
    return pl.DataFrame([names.gather(order), *columns])


@dataclass(frozen=True)
class BySize:
    """What a rank spends at each size of a scaling study. Repeated runs give their median."""

    sizes: Floats  # ascending
    repeats: Ints
    values: Floats  # sizes by nodes
    totals: Floats  # of the whole run

    @classmethod
    def of(cls, ensemble: Ensemble, metric: str | None, by: str, scope: Scope) -> "BySize":
        size = run_sizes(ensemble, by)
        matrix = _on_leading_threads(ensemble, metric, scope)
        summed = matrix if scope == "exclusive" else matrix[:, ensemble.tree.parent < 0]
        total = summed.sum(axis=1) if ensemble.metric(metric).additive else np.full(len(matrix), np.nan)
        size = np.where(np.isnan(matrix).all(axis=1), np.nan, size)
        sizes, repeats = np.unique(size[~np.isnan(size)], return_counts=True)
        if len(sizes) < 2:
            same = f"all have {by} = {sizes[0]:g}" if len(sizes) else "none has a value of the metric"
            raise UsageError(
                f"scaling needs runs of at least two sizes, and {same}; name the fact that varies"
            )
        both = np.c_[matrix, total]
        medians = np.concatenate([stats.quantiles(both[size == each], [0.5]) for each in sizes])
        return cls(sizes, repeats, medians[:, :-1], medians[:, -1])

    def up_to(self, largest: float) -> "BySize":
        kept = self.sizes <= largest
        return BySize(self.sizes[kept], self.repeats[kept], self.values[kept], self.totals[kept])


def run_sizes(ensemble: Ensemble, by: str) -> Floats:
    given = ensemble.column(by)
    sizes: Floats = given.cast(pl.Float64, strict=False).to_numpy()
    if (bad := np.flatnonzero(~(np.isfinite(sizes) & (sizes > 0)))).size:
        run = int(bad[0])
        has = f"no {by!r}" if given[run] is None else f"{by} = {given[run]!r}"
        raise UsageError(
            f"a size must be a positive number, and {ensemble[run].path or f'run {run}'} has {has}"
        )
    return sizes


def node_table(tree: CallTree, columns: Mapping[str, Any]) -> pl.DataFrame:
    """`node`, `name` and the given columns, with null for NaN."""
    nodes = {"node": np.arange(len(tree), dtype=np.int32), "name": tree.names}
    return pl.DataFrame({**nodes, **columns}, nan_to_null=True)


def _on_leading_threads(ensemble: Ensemble, metric: str | None, scope: Scope) -> Floats:
    """Like the ensemble's matrix, but of elapsed time: a rank's other threads run beside its leading one."""
    matrix, tree = ensemble.matrix(metric, scope=scope), ensemble.tree
    for run, (profile, found) in enumerate(zip(ensemble, ensemble.metric_of_runs(metric), strict=True)):
        if found and found.additive and found.unit in (units.SECONDS, None) and profile.locations.height > 1:
            mean = RankCosts.of(profile, found.name).mean_by_node
            own = np.bincount(ensemble.nodes(run), mean, len(tree)).astype(np.float64)
            matrix[run] = own if scope == "exclusive" else tree.subtree_sums(own)
    return matrix
