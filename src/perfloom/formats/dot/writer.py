"""Writes the call graph. Labels are for people, and attributes of perfloom's own hold the exact values."""

import html
from typing import BinaryIO

import numpy as np
import polars as pl

from perfloom.formats.dot.syntax import quote
from perfloom.model.functions import edges_of_functions, functions_of_nodes
from perfloom.model.profile import Profile
from perfloom.model.units import format_share, format_value
from perfloom.names import short_name

_LONGEST_LABEL = 80


def write(profile: Profile, stream: BinaryIO, metric: str | None = None) -> None:
    """A node for each function name, summed over locations."""
    found, tree = profile.additive_metric(metric, "a DOT file"), profile.tree
    names, function = functions_of_nodes(tree)
    own = profile.exclusive(found)
    counted = tree.outermost(function)
    nodes = tree.frames[tree.frame[np.unique(function, return_index=True)[1]]].with_columns(
        exclusive=np.bincount(function, own),
        inclusive=np.bincount(function[counted], profile.inclusive(found)[counted]),
        entered=np.bincount(function, tree.parent < 0) > 0,
    )
    total = float(np.abs(own).sum()) or 1.0

    def amount(value: float) -> str:
        return f"{format_value(value, found.unit)} ({format_share(value / total)})"

    lines = [
        "digraph profile {",
        f"  graph {_listed(perfloom_metric=found.name, perfloom_unit=found.unit, tooltip=' ')};",
        '  node [shape=box, style=filled, fontname="sans-serif"];',
        '  edge [fontname="sans-serif", fontsize=10];',
    ]
    for number, node in enumerate(nodes.iter_rows(named=True)):
        label = f"{_shown(node['name'])}\nself {amount(node['exclusive'])}\ntotal {amount(node['inclusive'])}"
        attributes = _listed(
            label=html.escape(label, quote=False),
            fillcolor=f"0.05 {0.8 * (abs(node['exclusive']) / total) ** 0.5:.3f} 1",
            function=node["name"],
            entered=node["entered"] or None,
            **{key: node[key] for key in ("kind", "file", "line", "module", "exclusive")},
        )
        lines.append(f"  n{number} {attributes};")
    ends = pl.col("caller", "callee").cast(pl.Enum(names), strict=False).to_physical()
    edges = edges_of_functions(profile, found).select(ends, "calls", "inclusive")
    for caller, callee, calls, cost in edges.drop_nulls(["caller", "callee"]).iter_rows():
        parts = [] if cost is None else [amount(cost)]
        parts += [] if calls is None else [f"{calls:,.0f}×"]
        width = 1 + 4 * min(abs(cost or 0) / total, 1)
        label = html.escape("\n".join(parts), quote=False)
        attributes = _listed(label=label, penwidth=f"{width:.2f}", calls=calls, inclusive=cost)
        lines.append(f"  n{caller} -> n{callee} {attributes};")
    stream.write("\n".join([*lines, "}\n"]).encode())


def _shown(name: str) -> str:
    short = short_name(name)
    short = short if len(short) <= _LONGEST_LABEL else short[: _LONGEST_LABEL - 1] + "…"
    return "".join(letter if letter.isprintable() else " " for letter in short)


def _listed(**attributes: object) -> str:
    pairs = (f"{key}={quote(str(value))}" for key, value in attributes.items() if value is not None)
    return f"[{', '.join(pairs)}]"
