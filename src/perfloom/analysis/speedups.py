"""Speedup and parallel efficiency of each call path."""

from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from perfloom import stats
from perfloom._native.arrays import Floats
from perfloom.analysis.runs import BySize, node_table
from perfloom.errors import UsageError
from perfloom.model.ensemble import Ensemble
from perfloom.model.metric import Scope

Mode: TypeAlias = Literal["strong", "weak"]


def speedup(
    ensemble: Ensemble,
    metric: str | None = None,
    *,
    mode: Mode = "strong",
    by: str = "ranks",
    scope: Scope = "inclusive",
) -> pl.DataFrame:
    """`node`, `name`, `size`, `value` (per rank), `speedup` and `efficiency`, against the smallest size.

    In strong scaling the problem stays the same, and ideally a rank's time falls with the size. In weak
    scaling each rank's share stays the same, and so should its time; the speedup is then the scaled one.
    Both ratios are null where either value is zero or unknown.
    """
    study = BySize.of(ensemble, metric, by, scope)
    ideal = study.values[0] * ideal_shares(study.sizes, study.sizes[0], mode)[:, None]
    efficiency = np.where(ideal == 0, np.nan, stats.ratio(ideal, study.values))
    sizes = study.sizes.astype(np.int64) if ensemble.column(by).dtype.is_integer() else study.sizes
    tables = [
        node_table(
            ensemble.tree,
            {
                "size": np.full(len(value), size),
                "value": value,
                "speedup": efficient * size / sizes[0],
                "efficiency": efficient,
            },
        )
        for size, value, efficient in zip(sizes, study.values, efficiency, strict=True)
    ]
    return pl.concat(tables).sort("node", maintain_order=True)


def ideal_shares(sizes: Floats, smallest: float, mode: Mode) -> Floats:
    """What share of its time at the smallest size a rank would need at each size, with perfect scaling."""
    return np.ones(len(sizes)) if is_weak(mode) else smallest / sizes


def is_weak(mode: Mode) -> bool:
    if mode not in ("strong", "weak"):
        raise UsageError(f"the mode of scaling is 'strong' or 'weak', not {mode!r}")
    return mode == "weak"
