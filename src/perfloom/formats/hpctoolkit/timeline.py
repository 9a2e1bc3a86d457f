"""trace.db: each location's samples, which become spans. A sample lasts until the next one."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from perfloom import limits
from perfloom._native.arrays import Indexes, Ints
from perfloom.errors import InvalidDataError
from perfloom.formats.hpctoolkit.binary import opened
from perfloom.formats.hpctoolkit.meta import Contexts
from perfloom.formats.source import Source
from perfloom.model.arrays import indexes, look_up
from perfloom.model.part import Part, Paths, Spans, States
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace
from perfloom.model.tree import CallTree

_SAMPLE = np.dtype([("time", "<i8"), ("context", "<u4")])
_SPAN_BYTES = 24


def with_timeline(
    profile: Profile, source: Source, contexts: Contexts, location_of: Mapping[int, int]
) -> Profile | Trace:
    """Stays a profile if no location has a sample."""
    with opened(source, b"trce") as file:
        lines_at, count, stride, first, last = file.fields("QIB3xqq", file.section(0))
        lines = {}
        for index, start, end in file.records("I4xQQ", lines_at, count, stride):
            file.claim(start, end - start)
            if index not in location_of or (end - start) % _SAMPLE.itemsize:
                raise InvalidDataError("is damaged, or belongs to another database than profile.db")
            if end > start:
                lines[location_of[index]] = (start, end - start)
    if not lines:
        return profile
    return Trace(
        frames=profile.tree.frames,
        locations=profile.locations,
        load=_SampleLoader(file.unpacked or source.path.absolute(), lines, contexts, max(first, 0), last),
        stored_profile=profile,
        origin=profile.origin,
    )


@dataclass(frozen=True)
class _SampleLoader:
    source: Path | bytes  # a compressed file cannot be read in pieces
    lines: Mapping[int, tuple[int, int]]  # the offset and size of each location's samples
    contexts: Contexts
    first: int
    last: int

    def __call__(self, location: int) -> Part:
        offset, size = self.lines.get(location, (0, 0))
        with (
            io.BytesIO(self.source)
            if isinstance(self.source, bytes)
            else Source(self.source).open() as stream
        ):
            stream.seek(offset)
            content = stream.read(size)
        if len(content) < size:
            raise InvalidDataError("trace.db was cut short while it was in use")
        recorded = np.frombuffer(content, _SAMPLE)
        samples = recorded[(recorded["time"] >= self.first) & (recorded["time"] <= self.last)]
        time, node = np.maximum.accumulate(samples["time"]), self.contexts.nodes(samples["context"])
        problems = {
            "{} sample(s) lie outside the trace's time and are left out": len(recorded) - len(samples),
            "{} timestamp(s) went backwards and were moved up": int((time != samples["time"]).sum()),
            "{} sample(s) are in a context that meta.db lacks": int(
                samples["context"][node < 0].astype(bool).sum()
            ),
        }

        changes = np.flatnonzero(np.diff(node, prepend=-2))
        bounds, node = np.append(time[changes], time[-1:]) - self.first, node[changes]
        idle = np.flatnonzero(node < 0)
        # The first part lists every path, so that the spans fold into the very tree of the stored profile.
        spans, paths = _own_paths(_nest(self.contexts.tree, bounds, node), self.contexts.tree, location == 0)
        return Part(
            location=location,
            spans=spans,
            paths=paths,
            states=States(bounds[idle], bounds[idle + 1], np.zeros(len(idle), np.int32)),
            labels=("not running",),
            problems={text: count for text, count in problems.items() if count},
        )


def _nest(tree: CallTree, bounds: Ints, node: Indexes) -> Spans:
    """Sample i is at `node[i]` from `bounds[i]` to `bounds[i + 1]`. A span is a node's unbroken stay."""
    entered = _changes(tree, node, np.r_[-1, node][:-1])
    left = _changes(tree, node, np.r_[node, -1][1:])
    # A node's stays do not overlap, so its nth entry and its nth exit are the same span's.
    span_node, first_sample = np.divmod(entered, len(bounds))
    span_parent = tree.parent[span_node].astype(np.int64)
    parent = np.searchsorted(entered, span_parent * len(bounds) + first_sample, side="right") - 1
    order = np.argsort(first_sample, kind="stable")
    row = np.empty(len(order), np.int32)
    row[order] = np.arange(len(order))
    return Spans(
        start=bounds[first_sample[order]],
        end=bounds[left[order] % len(bounds) + 1],
        parent=look_up(row, parent[order]),
        node=indexes(span_node[order]),
    )


def _changes(tree: CallTree, node: Indexes, neighbour: Indexes) -> Ints:
    """The nodes on each sample's path that are not on its neighbour's, as sorted codes of node and sample."""
    sample, stride = np.arange(len(node)), np.int64(len(node) + 1)
    codes, room = [sample[:0]], limits.most_unpacked(len(node) * _SAMPLE.itemsize) // _SPAN_BYTES
    while len(node):
        own = (node >= 0) & ((neighbour < node) | (neighbour >= tree.end[node]))
        sample, node, neighbour = sample[own], node[own], neighbour[own]
        if (room := room - len(node)) < 0:
            raise InvalidDataError(
                "its samples change between call paths so deep that the spans pass the limit"
            )
        codes.append(node * stride + sample)
        node = tree.parent[node]
    return np.sort(np.concatenate(codes))


def _own_paths(spans: Spans, tree: CallTree, whole: bool) -> tuple[Spans, Paths]:
    used = np.full(len(tree), whole)
    used[spans.node] = True
    path = indexes(np.cumsum(used) - 1)
    return spans._replace(node=path[spans.node]), Paths(look_up(path, tree.parent[used]), tree.frame[used])
