"""Caliper's json-split: rows of numbers, where a hierarchical column holds indexes into a list of nodes."""

import re
from typing import Any

import msgspec
import numpy as np

from perfloom import limits
from perfloom._native import json_rows
from perfloom._native.arrays import Floats, Indexes
from perfloom.errors import InvalidDataError
from perfloom.formats.caliper import assembly
from perfloom.formats.caliper.metrics import Column, is_metric
from perfloom.formats.json_text import convert, json_start, parse_json
from perfloom.formats.source import Source
from perfloom.model.arrays import indexes, within
from perfloom.model.frames import Kind
from perfloom.model.profile import Profile

_DATA = re.compile(rb'"data"\s*:\s*(?=\[\s*[\[\]])')
_SIGNATURE = re.compile(
    r'\{\s*"data"\s*:\s*\[\s*\[|"column_metadata"\s*:'
    r'|"label"\s*:[^{}]{0,999}"column"\s*:|"column"\s*:[^{}]{0,999}"label"\s*:'
)
# Caliper prints six decimals in the program's locale, and a space after each comma between values.
_DECIMAL_COMMA = re.compile(rb"(?<=\d),(?=\d{6},? )")
_TABLE_KEYS = frozenset({"data", "columns", "column_metadata", "nodes"})


class _ColumnFacts(msgspec.Struct):
    is_value: bool
    alias: str | None = msgspec.field(default=None, name="attribute.alias")
    unit: str | None = msgspec.field(default=None, name="attribute.unit")
    time_unit: str | None = msgspec.field(default=None, name="time.unit")


class _Node(msgspec.Struct):
    label: str
    parent: int = -1


class _Document(msgspec.Struct):
    columns: list[str]
    column_metadata: list[_ColumnFacts]
    nodes: list[_Node]


def sniff(source: Source) -> bool:
    start = json_start(source.head_text)
    return start is not None and _SIGNATURE.search(source.head_text, start) is not None


def read(source: Source) -> Profile:
    data, rest = _split(source.utf8())
    document = convert(rest, _Document)
    if not data:
        raise InvalidDataError("it holds no records")
    if not len(data) == len(document.columns) == len(document.column_metadata):
        raise InvalidDataError(
            f"its rows have {len(data)} values, but it describes {len(document.columns)} columns"
        )

    described = list(zip(document.columns, document.column_metadata, data, strict=True))
    numbers = {name: values for name, facts, values in described if facts.is_value}
    hierarchies = {name: values for name, facts, values in described if not facts.is_value}
    columns = [
        Column(name, values, facts.alias, facts.unit or facts.time_unit)
        for name, facts, values in described
        if facts.is_value and is_metric(name) and (not np.isnan(values[0]) or not np.isnan(values).all())
    ]
    paths = assembly.Paths()
    return assembly.assemble(
        assembly.Records(
            paths=paths,
            path=_record_paths(paths, hierarchies, document.nodes, len(data[0])),
            rank=_dimension((assembly.RANK,), numbers, hierarchies, document.nodes),
            thread=_dimension(assembly.THREADS, numbers, hierarchies, document.nodes),
            columns=columns,
            metadata={key: _typed(value) for key, value in rest.items() if key not in _TABLE_KEYS},
        )
    )


def _split(text: bytes) -> tuple[list[Floats], dict[str, Any]]:
    """The columns of `data`, which is nearly all of the file, and the document without them."""
    found = _DATA.search(text)
    if found is None:
        return [], convert(parse_json(text), dict[str, Any])
    if _DECIMAL_COMMA.search(text, found.end(), found.end() + 2**16):
        rows, key, rest = text.partition(b'"columns"')
        text = _DECIMAL_COMMA.sub(b".", rows) + key + rest
    try:
        data, end = json_rows.parse(text, found.end(), limits.MOST_METRICS)
    except ValueError as error:
        raise InvalidDataError(f"data {error}") from None
    return data, convert(parse_json(text[: found.end()] + b"[]" + text[end:]), dict[str, Any])


def _node_column(values: Floats, nodes: list[_Node]) -> Indexes:
    node = np.fmax(values, -1)  # null becomes -1
    if not within(node, -1, len(nodes)):
        raise InvalidDataError("a row refers to a node that does not exist")
    return node.astype(np.int32)


def _record_paths(
    paths: assembly.Paths, hierarchies: dict[str, Floats], nodes: list[_Node], rows: int
) -> Indexes:
    leaves = {name: kind for name, kind in assembly.LEAVES.items() if name in hierarchies}
    preferred = (
        assembly.CALL_PATH,
        "path",
        *(name for name in hierarchies if name not in leaves and "#" not in name),
    )
    main = next(
        (
            name
            for name in preferred
            if name in hierarchies and name not in (assembly.RANK, *assembly.THREADS)
        ),
        None,
    )
    if main != assembly.CALL_PATH:
        leaves |= {
            name: Kind.FUNCTION
            for name in (assembly.SAMPLED_FUNCTION, "Function")
            if name in hierarchies and name != main
        }

    node = _node_column(hierarchies[main], nodes) if main else np.full(rows, -1, np.int32)
    path_of = _node_paths(paths, nodes, np.flatnonzero(np.bincount(node + 1)) - 1)
    path = path_of[node]
    has_leaf = np.zeros(rows, bool)
    for name, kind in leaves.items():
        leaf = _node_column(hierarchies[name], nodes)
        chosen = (leaf >= 0) & ~has_leaf
        pairs, inverse = np.unique(np.c_[path[chosen], leaf[chosen]], axis=0, return_inverse=True)
        path[chosen] = indexes(
            [paths.child(above, nodes[below].label, kind) for above, below in pairs.tolist()]
        )[inverse.ravel()]
        has_leaf |= chosen
    return path


def _node_paths(paths: assembly.Paths, nodes: list[_Node], used: Any) -> Indexes:
    """The path of each used node. The last entry, for index -1, is that of records without one."""
    known = {-1: -1}
    for node in used.tolist():
        chain: list[int] = []
        while node not in known:
            if not 0 <= node < len(nodes) or len(chain) > len(nodes):
                raise InvalidDataError("a node's parent does not exist, or is the node itself")
            chain.append(node)
            node = nodes[node].parent
        for child in reversed(chain):
            known[child] = paths.child(known[nodes[child].parent], nodes[child].label)
    if used[0] == -1:
        known[-1] = paths.or_outside(-1)
    path_of = np.full(len(nodes) + 1, -1, np.int32)
    path_of[list(known)] = list(known.values())
    return path_of


def _dimension(
    names: tuple[str, ...], numbers: dict[str, Floats], hierarchies: dict[str, Floats], nodes: list[_Node]
) -> Floats | None:
    """A rank or thread, which Caliper stores as a value or as the label of a node."""
    for name in names:
        if name in numbers:
            return numbers[name]
        if name in hierarchies:
            labels = [float(node.label) if node.label.isdecimal() else np.nan for node in nodes]
            return np.array([*labels, np.nan])[_node_column(hierarchies[name], nodes)]
    return None


def _typed(value: Any) -> Any:
    """Caliper writes every fact about the run as text."""
    if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", value):
        return int(value)
    return (
        float(value) if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,18}\.[0-9]{6}", value) else value
    )
