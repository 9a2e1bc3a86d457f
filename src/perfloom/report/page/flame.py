"""Call trees as the flame graph's script takes them."""

from typing import Any

import numpy as np
import polars as pl

from perfloom import analysis
from perfloom._native.arrays import Floats
from perfloom.analysis.flames import Flame, Flames
from perfloom.model.profile import Profile
from perfloom.names import labelled_name
from perfloom.report.text import Labels

_FLAME_LEAST_SHARE = 1e-4
_FLAME_LEVELS = 300
_FLAME_NODES = 30_000
LONGEST_NAME = 500


def flame_nodes(profile: Profile, metric: str) -> pl.DataFrame:
    least = _FLAME_LEAST_SHARE
    while True:
        nodes = analysis.tree(profile, metric, min_share=least, depth=_FLAME_LEVELS)
        if nodes.height <= _FLAME_NODES:
            return nodes
        least *= 4


def flame_data(profile: Profile, nodes: pl.DataFrame, labels: Labels) -> dict[str, Any]:
    return {
        **_shape(nodes, labels),
        **nodes.select("inclusive", "exclusive").to_dict(as_series=False),
        "leftOut": len(profile.tree) - nodes.height,
    }


def flames_data(flames: Flames, labels: Labels) -> dict[str, Any]:
    def of_one(flame: Flame) -> dict[str, Any]:
        values = {"inclusive": rounded(flame.inclusive, 7), "exclusive": rounded(flame.exclusive)}
        return {**_shape(flame.nodes, labels), **values, "leftOut": flame.left_out}

    return {
        "metrics": [{"name": metric.name, "unit": metric.unit} for metric in flames.metrics],
        "ranks": flames.ranks,
        "metricsLeftOut": flames.metrics_left_out,
        "ranksLeftOut": flames.ranks_left_out,
        "topDown": of_one(flames.top_down),
        "inverted": {**of_one(flames.inverted), "levels": flames.inverted_levels},
    }


def named(names: pl.Series | list[str], labels: Labels) -> dict[str, list[str]]:
    return {
        "names": [name[:LONGEST_NAME] for name in names],
        "shortNames": [labelled_name(name, labels.get(name))[:LONGEST_NAME] for name in names],
    }


def rounded(values: Floats, digits: int = 4) -> Floats:
    """Fewer digits make a smaller page."""
    return np.reshape(pl.Series(values.ravel()).round_sig_figs(digits).to_numpy(), values.shape)


def _shape(nodes: pl.DataFrame, labels: Labels) -> dict[str, Any]:
    names = nodes["name"].unique(maintain_order=True)
    return {
        **named(names, labels),
        "name": nodes["name"].cast(pl.Enum(names)).to_physical().to_list(),
        "depth": nodes["depth"].to_list(),
    }
