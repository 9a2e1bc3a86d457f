"""A profile by function name: whose each node is, and who calls whom."""

import numpy as np
import polars as pl

from perfloom._native.arrays import Floats, Indexes
from perfloom.model.arrays import distinct_rows, indexes
from perfloom.model.metric import Metric
from perfloom.model.profile import Profile
from perfloom.model.tree import CallTree


def functions_of_nodes(tree: CallTree) -> tuple[pl.Series, Indexes]:
    """The distinct function names, and the one that each node's cost is charged to."""
    frame = tree.frame[tree.enclosing_functions()]
    used = np.flatnonzero(np.bincount(frame))
    names, name_of_used = distinct_rows(tree.frames["name"].gather(used).to_frame())
    name_of_frame = np.zeros(tree.frames.height, np.int32)
    name_of_frame[used] = name_of_used
    return names["name"], name_of_frame[frame]


def edges_of_functions(profile: Profile, metric: Metric) -> pl.DataFrame:
    """`caller`, `callee`, `calls`, `inclusive` and `exact`: the file's own, or else the tree's."""
    stated = profile.call_edges
    if stated is not None and metric.name in stated.columns:
        edges = stated.select("caller", "callee", "calls", inclusive=pl.col(metric.name), exact=True)
    else:
        edges = _edges_of_tree(profile, metric).with_columns(exact=not profile.estimated)
    return edges.cast({"calls": pl.Float64, "inclusive": pl.Float64})


def _edges_of_tree(profile: Profile, metric: Metric) -> pl.DataFrame:
    tree = profile.tree
    names, function = functions_of_nodes(tree)
    is_call = (tree.parent >= 0) & (tree.enclosing_functions() == np.arange(len(tree)))
    pair = np.where(is_call, function[tree.parent] * np.int64(len(names)) + function, -1)
    pairs, edge = np.unique(pair, return_inverse=True)
    outermost = tree.outermost(indexes(edge))
    table = pl.DataFrame(
        {
            "caller": names.gather(np.maximum(pairs, 0) // max(len(names), 1)),
            "callee": names.gather(np.maximum(pairs, 0) % max(len(names), 1)),
            "calls": np.bincount(edge, _visits(profile), len(pairs)),
            "inclusive": np.bincount(edge, profile.inclusive(metric) * outermost, len(pairs)),
        },
        nan_to_null=True,
    )
    return table.filter(pairs >= 0)


def visits_metric(profile: Profile) -> Metric | None:
    """The metric that counts calls, if there is one."""
    counting = (it for it in profile.metrics if it.additive and {it.name, *it.aliases} & {"visits", "calls"})
    return next(counting, None)


def _visits(profile: Profile) -> Floats:
    metric = visits_metric(profile)
    return profile.exclusive(metric) if metric else np.full(len(profile.tree), np.nan)
