"""The two JSON layouts, as a graph and a table."""

from typing import Any

import msgspec
import polars as pl

from perfloom import limits
from perfloom.errors import InvalidDataError
from perfloom.formats.hatchet.graph import Graph, to_profile
from perfloom.formats.json_text import convert
from perfloom.model.metric import Metric
from perfloom.model.profile import Profile

_ID = "_hatchet_nid"
# The table is dense, and Hatchet gives every row every column.
MOST_CELLS_A_VALUE = 100


class _GraphNode(msgspec.Struct):
    data: dict[str, Any]
    children: list[int]


class Extras(msgspec.Struct):
    """What Hatchet has no place for, and passes over."""

    metrics: list[Metric] = []
    metadata: dict[str, Any] = {}


class _Document(msgspec.Struct):
    graph: list[dict[str, _GraphNode]]
    dataframe: list[dict[str, Any]]
    inclusive_metrics: list[str]
    exclusive_metrics: list[str]
    perfloom: Extras = msgspec.field(default_factory=Extras)


class _Literal(msgspec.Struct):
    metrics: dict[str, Any]
    frame: dict[str, Any] = {}
    name: str | None = None
    children: list[Any] = []


def read_document(parsed: Any) -> Profile:
    document = convert(parsed, _Document)
    nodes = {id_: node for of_root in document.graph for id_, node in of_root.items()}
    graph = Graph(
        frames={id_: node.data for id_, node in nodes.items()},
        children={id_: [str(child) for child in node.children] for id_, node in nodes.items()},
    )
    table = _table([{**row, "node": str(row.get("node"))} for row in document.dataframe])
    columns = [*document.exclusive_metrics, *document.inclusive_metrics]
    profile = to_profile(graph, table, columns, {*document.inclusive_metrics}, document.perfloom.metrics)
    return profile.with_metadata(document.perfloom.metadata)


def read_literal(roots: list[Any]) -> Profile:
    """A node with several parents is written out below each, with the same id."""
    graph = Graph({}, {})
    rows: list[dict[str, Any]] = []
    pending: list[tuple[_Literal, str | None]] = [
        (root, None) for root in convert(roots, list[_Literal])[::-1]
    ]
    while pending:
        node, parent = pending.pop()
        id_ = f"#{len(rows)}" if node.metrics.get(_ID, -1) == -1 else str(node.metrics[_ID])
        if parent is not None:
            graph.children[parent].append(id_)
        if id_ not in graph.frames:
            graph.frames[id_], graph.children[id_] = {"name": node.name, **node.frame}, []
            rows.append({**node.metrics, "node": id_})
            pending += [(child, id_) for child in convert(node.children, list[_Literal])[::-1]]
    table = _table(rows).drop(_ID, strict=False)
    columns = [name for name in table.columns if name not in ("node", "rank", "thread")]
    return to_profile(graph, table, columns, {name for name in columns if "(inc)" in name})


def _table(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """Numbers where a column has only those, else text."""
    names = dict.fromkeys(name for row in rows for name in row)
    limits.check_count(len(names), limits.MOST_METRICS, "columns")
    if len(rows) * len(names) > MOST_CELLS_A_VALUE * sum(map(len, rows)):
        raise InvalidDataError(f"its rows have under 1 in {MOST_CELLS_A_VALUE} of its {len(names):,} columns")
    columns = []
    for name in names:
        values = [row.get(name) for row in rows]
        if all(value is None or type(value) in (int, float) for value in values):
            columns.append(pl.Series(name, values, pl.Float64, strict=False))
        else:
            columns.append(pl.Series(name, [None if it is None else str(it) for it in values], pl.String))
    return pl.DataFrame(columns)
