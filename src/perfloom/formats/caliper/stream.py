"""Caliper's .cali files: region profiles, Spot summaries, sampled profiles and event traces."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from perfloom._native.arrays import Floats
from perfloom.errors import InvalidDataError
from perfloom.formats.caliper import assembly
from perfloom.formats.caliper.metrics import Column, is_metric
from perfloom.formats.caliper.syntax import Attribute, Node, Snapshot, Stream, parse_number
from perfloom.formats.source import Source
from perfloom.model.arrays import indexes
from perfloom.model.frames import Kind
from perfloom.model.profile import Profile

_CHANNEL, _PROFILE_CHANNEL = "spot.channel", "regionprofile"
_ENDED = "ended"  # stands for the attribute whose end or change took a snapshot
_EVENT = re.compile(r"event\.(?:end|set)#(.*)")
# A record's references lie one inside the other, so a few of them can name very many call paths.
_STEPS_ALWAYS, _STEPS_A_LINE = 2**19, 32


def sniff(source: Source) -> bool:
    return re.search(r"^[ \t]*__rec=", source.head_text, re.MULTILINE) is not None


def read(source: Source) -> Profile:
    stream = Stream(source.text())
    return assembly.assemble(Collector(stream).collect(stream.snapshots))


class _Context(NamedTuple):
    """What a node and its ancestors say: region names from the outermost on, and other facts that matter."""

    path: int
    facts: dict[str, str]


class _Contexts:
    def __init__(self, stream: Stream, regions: set[str], paths: assembly.Paths) -> None:
        self._stream, self._regions, self._paths = stream, regions, paths
        self._most_known = _STEPS_ALWAYS + _STEPS_A_LINE * (len(stream.nodes) + len(stream.snapshots))
        sampled = {} if assembly.CALL_PATH in regions else {assembly.SAMPLED_FUNCTION: Kind.FUNCTION}
        self._leaves = {**assembly.LEAVES, **sampled}
        self._wanted = {_CHANNEL, assembly.RANK, *assembly.THREADS, *self._leaves}
        self._known: dict[tuple[int, int], _Context] = {}

    def of(self, references: Sequence[str]) -> _Context:
        """As in Caliper's reports, the regions of a later reference lie outside those of an earlier one."""
        path = -1
        facts: dict[str, str] = {}
        for reference in reversed(references):
            path, more = self._below(path, int(reference))
            facts |= more
        return _Context(path, facts)

    def leaf_path(self, context: _Context) -> int:
        path = self._paths.or_outside(context.path)
        leaf = next((name for name in self._leaves if name in context.facts), None)
        return path if leaf is None else self._paths.child(path, context.facts[leaf], self._leaves[leaf])

    def _below(self, outer: int, id_: int) -> _Context:
        if known := self._known.get((outer, id_)):
            return known
        self._known[outer, -1] = _Context(outer, {})
        pending: list[int] = []
        while (outer, id_) not in self._known:
            if len(pending) > len(self._stream.nodes):
                raise InvalidDataError(f"node {id_} is its own ancestor")
            pending.append(id_)
            id_ = self._stream.node(id_).parent
        if len(self._known) + len(pending) > self._most_known:
            raise InvalidDataError(f"its records combine nodes into over {self._most_known:,} call paths")
        context = self._known[outer, id_]
        for id_ in reversed(pending):
            node = self._stream.nodes[id_]
            name = self._stream.attribute(node.attribute).name
            if name in self._regions:
                context = _Context(self._paths.child(context.path, node.data), context.facts)
            elif name in self._wanted:
                context = _Context(context.path, {**context.facts, name: node.data})
            elif event := _EVENT.match(name):
                context = _Context(context.path, {**context.facts, _ENDED: event[1]})
            self._known[outer, id_] = context
        return context


def _region_attributes(stream: Stream) -> set[str]:
    """Sampled call paths, else nested regions, else the text annotations of files from before nesting."""
    used = [stream.attribute(id_) for id_ in {node.attribute for node in stream.nodes.values()}]
    if any(attribute.name == assembly.CALL_PATH for attribute in used):
        return {assembly.CALL_PATH}
    if nested := {attribute.name for attribute in used if attribute.nested and not attribute.hidden}:
        return nested
    ended = {event[1] for node in stream.nodes.values() if (event := _EVENT.match(node.data))}
    return {attribute.name for attribute in used if attribute.name in ended and not attribute.numeric}


class Collector:
    """Turns some of a stream's snapshots into records. What holds for all of them is worked out once."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._regions, self._metadata = stream, _region_attributes(stream), _metadata(stream)

    def collect(self, snapshots: Sequence[Snapshot]) -> assembly.Records:
        paths = assembly.Paths()
        contexts = _Contexts(self._stream, self._regions, paths)
        context_of = {each: contexts.of(each) for each in dict.fromkeys(s.references for s in snapshots)}
        # Spot keeps other views of the same time, such as a time series, in channels of their own.
        channel_of = {references: context.facts.get(_CHANNEL) for references, context in context_of.items()}
        if _PROFILE_CHANNEL in channel_of.values() and len(set(channel_of.values())) > 1:
            return self.collect([s for s in snapshots if channel_of[s.references] == _PROFILE_CHANNEL])

        path_of = {references: contexts.leaf_path(context) for references, context in context_of.items()}
        facts = [context_of[snapshot.references].facts for snapshot in snapshots]
        numbers = _numeric_columns(self._stream, snapshots)
        # The end of an attribute that is no region must not count as a visit of the region around it.
        foreign = np.array([_ENDED in fact and fact[_ENDED] not in self._regions for fact in facts], bool)
        columns = [
            Column(
                it.name,
                np.where(foreign, np.nan, values) if ".inclusive." in it.name else values,
                it.alias,
                it.unit,
            )
            for it, values in numbers.items()
            if not it.hidden and is_metric(it.name)
        ]
        named = {attribute.name: values for attribute, values in numbers.items()}
        return assembly.Records(
            paths=paths,
            path=indexes([path_of[snapshot.references] for snapshot in snapshots]),
            rank=_dimension((assembly.RANK,), named, facts),
            thread=_dimension(assembly.THREADS, named, facts),
            columns=columns,
            metadata=self._metadata,
            warnings=self._stream.warnings,
        )


def _numeric_columns(stream: Stream, snapshots: Sequence[Snapshot]) -> dict[Attribute, Floats]:
    rows_by_layout: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for row, snapshot in enumerate(snapshots):
        rows_by_layout[snapshot.attributes].append(row)
    columns: dict[Attribute, Floats] = {}
    given = sum(len(layout) * len(rows) for layout, rows in rows_by_layout.items())
    for layout, rows in rows_by_layout.items():
        texts_by_attribute = zip(*(snapshots[row].data for row in rows), strict=True)
        places = np.array(rows)
        for id_, texts in zip(layout, texts_by_attribute, strict=True):
            attribute = stream.attribute(int(id_))
            if attribute.numeric:
                if attribute not in columns:
                    assembly.check_table(len(columns) + 1, len(snapshots), given)
                    columns[attribute] = np.full(len(snapshots), np.nan)
                try:
                    columns[attribute][places] = np.fromiter(map(float, texts), np.float64, len(rows))
                except ValueError:
                    columns[attribute][places] = [
                        parse_number(text, snapshots[row].line) for text, row in zip(texts, rows, strict=True)
                    ]
    return columns


def _dimension(
    names: Sequence[str], columns: dict[str, Floats], facts: list[dict[str, str]]
) -> Floats | None:
    """A rank or thread, which a snapshot has as its own value or through a node."""
    for name in names:
        if name in columns:
            return columns[name]
        if any(name in fact for fact in facts):
            return np.array(
                [float(fact[name]) if fact.get(name, "").isdecimal() else np.nan for fact in facts]
            )
    return None


def _metadata(stream: Stream) -> dict[str, Any]:
    metadata: dict[str, Any] = {}
    seen: set[Node] = set()  # each flush repeats the globals
    for record in stream.globals:
        entries = []
        for id_ in record.references:
            nodes = list(takewhile(lambda node: node not in seen, stream.chain(int(id_))))
            seen.update(nodes)
            entries += [(node.attribute, node.data) for node in nodes]
        own = zip(map(int, record.attributes), record.data, strict=True)
        for attribute_id, text in (*entries[::-1], *own):
            attribute = stream.attribute(attribute_id)
            metadata[attribute.name] = attribute.typed(text)
    return metadata
