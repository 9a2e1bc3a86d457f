"""Reads the call graphs that gprof2dot and perfloom write."""

import re

import polars as pl

from perfloom.errors import InvalidDataError
from perfloom.formats.apportion import CALLS, apportion, column_name
from perfloom.formats.dot.gprof2dot import read_labels
from perfloom.formats.dot.syntax import START, Attributes, Graph, parse
from perfloom.formats.source import Source
from perfloom.model.frames import Kind
from perfloom.model.metric import Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile

_SIGNS = re.compile(r'perfloom_metric\s*=|\\n\(?\d+\.\d+%\)?(?:\\n|")')


def sniff(source: Source) -> bool:
    return START.search(source.head_text) is not None and _SIGNS.search(source.head_text) is not None


def read(source: Source) -> Profile:
    graph = parse(source.text())
    if not graph.nodes:
        raise InvalidDataError("the graph has no nodes")
    if strays := [end for edge in graph.edges for end in edge[:2] if end not in graph.nodes]:
        raise InvalidDataError(f"node {strays[0][:60]!r} has an edge but no label")
    return _read_attributes(graph) if "perfloom_metric" in graph.attributes else read_labels(graph)


def _read_attributes(graph: Graph) -> Profile:
    name = graph.attributes["perfloom_metric"]
    metric = Metric(name, graph.attributes.get("perfloom_unit") or None)
    if metric != CALLS:
        metric = Metric(column_name(name), metric.unit)
    nodes = _table(list(graph.nodes.values()), "function kind file module entered", "line exclusive")
    if nodes["exclusive"].has_nulls():
        raise InvalidDataError("a node has no 'exclusive' attribute")
    if strays := set(nodes["kind"].drop_nulls()) - set(Kind):
        raise InvalidDataError(f"a node is of the unknown kind {min(strays)[:40]!r}")
    frames = nodes.select(
        "file",
        "module",
        name=pl.col("function").fill_null(""),
        kind=pl.col("kind").fill_null(Kind.FUNCTION),
        line=pl.col("line").cast(pl.Int64, strict=False),
    )
    costs = nodes.select(
        pl.col("exclusive").alias(metric.name),
        function=pl.int_range(pl.len()),
        entered=pl.col("entered").is_not_null(),
    )
    row = {key: number for number, key in enumerate(graph.nodes)}
    edges = _table([edge[2] for edge in graph.edges], "", "calls inclusive").with_columns(
        pl.Series("caller", [row[edge[0]] for edge in graph.edges], pl.Int32),
        pl.Series("callee", [row[edge[1]] for edge in graph.edges], pl.Int32),
    )
    edges = edges.with_columns(pl.col("inclusive").alias(metric.name))
    return apportion(frames, [metric], costs, edges, Origin())


def _table(rows: list[Attributes], texts: str, numbers: str) -> pl.DataFrame:
    columns = [
        pl.Series(key, [row.get(key) or None for row in rows], pl.String)
        for key in (texts + " " + numbers).split()
    ]
    table = pl.DataFrame(columns)
    try:
        return table.cast(dict.fromkeys(numbers.split(), pl.Float64))
    except pl.exceptions.InvalidOperationError:
        raise InvalidDataError(
            f"one of the attributes {numbers.replace(' ', ' and ')} is not a number"
        ) from None
