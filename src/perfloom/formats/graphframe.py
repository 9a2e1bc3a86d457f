"""To and from Hatchet's GraphFrame in memory, from either of its two forks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from perfloom.errors import MissingDependencyError, UsageError
from perfloom.formats.hatchet.graph import Graph, to_profile
from perfloom.model.building import from_pandas
from perfloom.model.columns import metric_columns
from perfloom.model.metric import Metric, inclusive_name
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace, as_profile
from perfloom.model.units import base_unit
from perfloom.model.validity import check_profile

_DESCRIBING = frozenset({"name", "file", "line", "module", "rank", "thread"})
_NOT_METRICS = _DESCRIBING | {"node", "nid", "Node order"}


def from_hatchet(graphframe: Any, *, units: Mapping[str, str] | None = None) -> Profile:
    """Hatchet records no units, so give them by metric, as in `units={"time": "us"}`.

    Inclusive values are derived anew, and a node with several parents is placed under the first. A numeric
    column that Hatchet does not list as a metric is kept, but not taken to add up.
    """
    if not all(hasattr(graphframe, name) for name in ("graph", "dataframe", "exc_metrics", "inc_metrics")):
        raise UsageError(f"expected Hatchet's GraphFrame, not a {type(graphframe).__name__}")
    frame = graphframe.dataframe.infer_objects()
    if others := [name for name in frame.index.names if name not in ("node", "rank", "thread")]:
        raise UsageError(f"the index has the level {others[0]!r}; pick one of its values first, with xs")
    numeric = [name for name in frame.select_dtypes("number").columns if name not in _NOT_METRICS]
    kept = frame[[name for name in frame.columns if name in numeric or name in _DESCRIBING]]
    code, listed = frame.index.get_level_values("node").factorize()
    table = from_pandas(kept.reset_index("node", drop=True)).with_columns(
        node=pl.Series([_id(node) for node in listed], dtype=pl.String).gather(code)
    )
    table = table.cast({pl.Int8: pl.Int64, pl.Int16: pl.Int64, pl.Int32: pl.Int64})

    inclusive = {str(name) for name in graphframe.inc_metrics}
    stated = {*map(str, graphframe.exc_metrics), *inclusive}
    columns = [str(name) for name in numeric]
    unsummable = [
        Metric(name, None, "mean", "inclusive" if name.endswith(inclusive_name("")) else "exclusive")
        for name in columns
        if name not in stated or table[name].cast(pl.Float64).is_infinite().any()
    ]
    profile = to_profile(_graph(graphframe.graph.roots, list(listed)), table, columns, inclusive, unsummable)
    check_profile(profile)
    default = str(graphframe.default_metric).removesuffix(inclusive_name(""))
    names = sorted((metric.name for metric in profile.metrics), key=lambda name: name != default)
    facts = {str(key): value for key, value in graphframe.metadata.items()}
    return _with_units(profile.select_metrics(*names), units or {}).with_metadata(
        msgspec.to_builtins(facts, enc_hook=_as_builtin)
    )


def to_hatchet(data: Profile | Trace) -> Any:
    """A GraphFrame with a row for every node and location. Its node ids are ours."""
    try:
        from hatchet import GraphFrame
        from hatchet.frame import Frame
        from hatchet.graph import Graph as HatchetGraph
        from hatchet.node import Node
    except ImportError:
        raise MissingDependencyError("a GraphFrame needs Hatchet: run pip install llnl-hatchet") from None
    profile = as_profile(data)
    tree, frame = profile.tree, profile.to_pandas()
    attributes = [
        {("type" if key == "kind" else key): it for key, it in row.items() if it is not None}
        for row in tree.frames.iter_rows(named=True)
    ]
    nodes: list[Any] = []
    for parent, described, depth in zip(
        tree.parent.tolist(), tree.frame.tolist(), tree.depth.tolist(), strict=True
    ):
        above = nodes[parent] if parent >= 0 else None
        nodes.append(Node(Frame(dict(attributes[described])), above, hnid=len(nodes), depth=depth))
        if above is not None:
            above.add_child(nodes[-1])
    graph = HatchetGraph([nodes[root] for root in tree.children(-1)])
    graph.node_ordering = True

    levels = list(frame.index.names)
    frame = frame.reset_index().drop(columns=["parent", "depth"]).rename(columns={"kind": "type"})
    frame["node"] = [nodes[node] for node in frame["node"]]
    columns = metric_columns(profile)
    exclusive, inclusive = (
        [name for name, column in columns.items() if column.scope == scope]
        for scope in ("exclusive", "inclusive")
    )
    default = next(name for name, column in columns.items() if column.metric == profile.default_metric)
    return GraphFrame(graph, frame.set_index(levels), exclusive, inclusive, default, dict(profile.metadata))


def _graph(roots: list[Any], listed: list[Any]) -> Graph:
    """In Hatchet's order. Where its graph has cycles, no root may reach some of the table's nodes."""
    graph = Graph({}, {})
    pending = [*sorted(roots), *listed][::-1]
    while pending:
        node = pending.pop()
        if _id(node) not in graph.frames:
            children = sorted(node.children)
            graph.frames[_id(node)] = node.frame.attrs
            graph.children[_id(node)] = [_id(child) for child in children]
            pending += children[::-1]
    return graph


def _id(node: Any) -> str:
    """A node's hash is its number in the graph."""
    return str(hash(node))


def _with_units(profile: Profile, units: Mapping[str, str]) -> Profile:
    stated = {profile.metric(name): unit for name, unit in units.items()}
    values = {}
    for metric, cells in profile.values.items():
        unit, factor = base_unit(stated.get(metric))
        values[replace(metric, unit=unit)] = cells._replace(value=cells.value * factor)
    return replace(profile, values=values)


def _as_builtin(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
