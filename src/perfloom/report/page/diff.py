"""The page of `perfloom diff`."""

import os
from typing import Any

import polars as pl

from perfloom.compare.difference import Difference
from perfloom.compare.difference.sides import Side
from perfloom.model.locations import single_location
from perfloom.model.metric import Cells, Metric
from perfloom.model.profile import Profile
from perfloom.report.changes import listing, side_facts, verdict
from perfloom.report.page.flame import LONGEST_NAME, flame_data, flame_nodes
from perfloom.report.page.render import render_page

_MOST_LINES = 200


def write_diff_page(difference: Difference, path: str | os.PathLike[str]) -> None:
    """One HTML file that needs no network: the changes, and a differential flame graph of each side."""
    a, b = difference.a, difference.b
    render_page(
        "diff.html",
        path,
        scripts=("flame.js", "diff.js"),
        difference=difference,
        verdict=verdict(difference),
        sides={"A": (a, side_facts(a, difference.matched_a)), "B": (b, side_facts(b, difference.matched_b))},
        functions=listing(difference, _MOST_LINES, paths=False),
        paths=listing(difference, _MOST_LINES, paths=True),
        flames={"a": _flame(difference, a, "a", "b"), "b": _flame(difference, b, "b", "a")},
    )


def _flame(difference: Difference, side: Side, own: str, other: str) -> dict[str, Any]:
    compared = side.compared(as_shares=difference.as_shares).mean(axis=0)
    values = {Metric(side.metric, side.unit, signed=True): Cells.from_dense(compared[:, None])}
    profile = Profile(tree=side.tree, locations=single_location(), values=values)
    nodes = flame_nodes(profile, side.metric)
    rows = nodes.select("node").join(
        difference.rows, left_on="node", right_on=f"{own}_node", how="left", maintain_order="left"
    )
    other_name = pl.when(pl.col("a_name") != pl.col("b_name")).then(f"{other}_name")
    changes = rows.select(
        "change",
        "status",
        inclusiveChange="inclusive_change",
        inclusiveStatus="inclusive_status",
        confidence=pl.col("confidence").round(2),
        otherName=other_name.str.head(LONGEST_NAME),
    )
    return {
        **flame_data(profile, nodes, side.labels),
        **changes.to_dict(as_series=False),
        "unit": side.unit,
        "asShares": difference.as_shares,
        "isBefore": own == "a",
    }
