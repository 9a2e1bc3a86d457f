"""From Hatchet's graph and table to a profile."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from perfloom._native.arrays import Indexes
from perfloom.errors import InvalidDataError
from perfloom.model.building import locations_of
from perfloom.model.frames import FrameIndex, Kind
from perfloom.model.metric import Aggregation, Cells, Metric, inclusive_name
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile
from perfloom.model.tree import CallTree

_KINDS = {**{kind.value: kind for kind in Kind}, "statement": Kind.LINE}
_STATISTIC = re.compile(r"(?<![a-z])(min|max|avg|mean|stddev|variance)(?![a-z])", re.IGNORECASE)
_AGGREGATIONS: dict[str, Aggregation] = {"min": "min", "max": "max"}
_TOLERANCE = 0.01


@dataclass(frozen=True)
class Graph:
    """By node id, which the table has in its column `node`."""

    frames: dict[str, dict[str, Any]]
    children: dict[str, list[str]]


def to_profile(
    graph: Graph,
    table: pl.DataFrame,
    columns: Sequence[str],
    inclusive: Set[str],
    known: Sequence[Metric] = (),
) -> Profile:
    """`columns` are the metrics, of which some are `inclusive`. `known` describes any of them in full."""
    if "node" not in table.columns:
        raise InvalidDataError("it holds no measurements")
    tree, node_of, warnings = _spanning_tree(graph, table)
    nodes = table["node"].replace_strict(node_of, default=None, return_dtype=pl.Int32)
    if nodes.has_nulls():
        raise InvalidDataError("a row belongs to no node of the graph")
    locations, location = _locations(table)

    def cells(column: str, aggregation: Aggregation = "sum") -> Cells:
        return Cells.build(nodes.to_numpy(), location, table[column].to_numpy(), aggregation)

    dtypes = table.schema
    numeric = dict.fromkeys(name for name in columns if name in dtypes and dtypes[name].is_numeric())
    warnings += [
        f"{name!r} has values that are no numbers, so it is left out"
        for name in dict.fromkeys(columns)
        if dtypes.get(name) == pl.String and table[name].cast(pl.Float64, strict=False).count()
    ]
    described = {metric.name: metric for metric in known}
    values: dict[Metric, Cells] = {}
    for column in sorted(numeric, key=lambda name: (not name.startswith("time"), name in inclusive)):
        name = column.removesuffix(inclusive_name(""))
        metric = described.get(column) or described.get(name) or _guess(column, column in inclusive)
        if not metric.additive:
            metric = (
                metric
                if metric.name == column
                else replace(metric, name=column, scope="inclusive", aliases=())
            )
            values[metric] = cells(column, metric.aggregation)
        elif name not in numeric or name == column:
            twin = column if column in inclusive else inclusive_name(column)
            own, remarks = _exclusive(
                tree,
                name,
                None if column in inclusive else cells(column),
                cells(twin) if twin in numeric else None,
            )
            values[replace(metric, signed=bool((own.value < 0).any()))] = own.where(own.value != 0)
            warnings += remarks
    return Profile(tree=tree, locations=locations, values=values, origin=Origin(warnings=tuple(warnings)))


def _guess(column: str, inclusive: bool) -> Metric:
    """Hatchet keeps no units, and only a column's name says whether it adds up."""
    if statistic := _STATISTIC.search(column):
        aggregation = _AGGREGATIONS.get(statistic[1].lower(), "mean")
        return Metric(column, None, aggregation, "inclusive" if inclusive else "exclusive")
    return Metric(column.removesuffix(inclusive_name("")))


def _exclusive(
    tree: CallTree, name: str, own: Cells | None, inclusive: Cells | None
) -> tuple[Cells, list[str]]:
    if own is None:
        assert inclusive is not None
        return inclusive.to_exclusive(tree), []
    if inclusive is None:
        return own, []
    with np.errstate(over="ignore", invalid="ignore"):  # the profile refuses a total that is not finite
        total, stated = float(own.value.sum()), float(inclusive.value[tree.parent[inclusive.node] < 0].sum())
    if abs(total - stated) <= _TOLERANCE * abs(stated):
        return own, []
    # Hatchet counts the cost of HPCToolkit's statements in their function too.
    if total > stated > 0 and (tree.frames["kind"] == Kind.LINE).any():
        return inclusive.to_exclusive(tree), [f"{name!r} counts statements twice, so it is derived anew"]
    return own, [f"{inclusive_name(name)!r} is not the sum of {name!r}, so it is derived anew"]


def _spanning_tree(graph: Graph, table: pl.DataFrame) -> tuple[CallTree, dict[str, int], list[str]]:
    """Each node once, below the first parent that reaches it."""
    called = {child for children in graph.children.values() for child in children}
    if not called <= graph.frames.keys():
        raise InvalidDataError("a node's child does not exist")
    described = [name for name in ("name", "file", "line", "module") if name in table.columns]
    rows = {row["node"]: row for row in table.unique("node").select("node", *described).iter_rows(named=True)}
    frames, frame = FrameIndex(), []
    parent: list[int] = []
    row_of: dict[str, int] = {}
    # Nodes that only a cycle reaches become roots after the true ones.
    pending = [(id_, -1) for id_ in sorted(graph.frames, key=called.__contains__)][::-1]
    while pending:
        id_, above = pending.pop()
        if id_ not in row_of:
            row_of[id_] = len(parent)
            parent.append(above)
            frame.append(_add_frame(frames, rows.get(id_, {}), graph.frames[id_]))
            pending += [(child, row_of[id_]) for child in graph.children[id_][::-1]]
    tree, node = CallTree.build(parent, frame, frames.table())
    cut = sum(len(set(children)) for children in graph.children.values()) - int((np.array(parent) >= 0).sum())
    warnings = [f"{cut:,} edge(s) lead to a node that has another parent, which gets all its cost"] * (
        cut > 0
    )
    return tree, dict(zip(row_of, node.tolist(), strict=True)), warnings


def _add_frame(frames: FrameIndex, row: dict[str, Any], attributes: dict[str, Any]) -> int:
    facts = {key: value for key, value in (*row.items(), *attributes.items()) if value not in (None, "")}
    line = re.fullmatch(r"([1-9]\d{0,8})(\.0)?", str(facts.get("line")))
    file, module = (str(facts[key]) if key in facts else None for key in ("file", "module"))
    name = str(facts.get("name", f"{file}:{line[1] if line else 0}" if file else "(unnamed)"))
    return frames.add(
        name, _KINDS.get(str(facts.get("type")), Kind.FUNCTION), file, int(line[1]) if line else None, module
    )


def _locations(table: pl.DataFrame) -> tuple[pl.DataFrame, Indexes]:
    """A rank or thread that is no number, such as timemory's "1,2", is numbered."""
    keys = [table[name] for name in ("rank", "thread") if name in table.columns]
    numbered = [key if key.dtype.is_numeric() else key.rank("dense") - 1 for key in keys]
    if any(not (key.drop_nulls().abs() < 2**31).all() for key in numbered):
        raise InvalidDataError("a rank or thread is out of range")
    return locations_of(table.select("node").hstack(numbered))
