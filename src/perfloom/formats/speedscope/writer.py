"""Writes one of speedscope's profiles for each location."""

from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np

from perfloom._native.arrays import Floats, Indexes
from perfloom.errors import UsageError
from perfloom.formats.speedscope.document import (
    SCHEMA,
    Document,
    Event,
    Evented,
    Frame,
    Measure,
    Sampled,
    Shared,
)
from perfloom.formats.stacks import stack_size, stacks_of
from perfloom.model.profile import Profile
from perfloom.model.tree import CallTree
from perfloom.model.units import BYTES, SECONDS
from perfloom.text import valid_text

_UNITS = {SECONDS: "seconds", BYTES: "bytes"}
# Samples hold each value exactly, but repeat its whole stack. Events grow only with the tree.
_MOST_FRAMES_IN_SAMPLES = 2**22


def write(profile: Profile, stream: BinaryIO, metric: str | None = None) -> None:
    found, tree = profile.additive_metric(metric, "a speedscope file"), profile.tree
    cells = profile.values[found]
    if (cells.value < 0).any():
        raise UsageError(f"speedscope cannot show the negative values of {found.name!r}; write pprof instead")
    as_samples = stack_size(tree, cells.node) <= _MOST_FRAMES_IN_SAMPLES
    order = np.argsort(cells.location, kind="stable")
    by_location = np.split(
        order, np.searchsorted(cells.location[order], np.arange(1, profile.locations.height))
    )
    threads: list[Any] = []
    for location, rows in zip(profile.locations.iter_rows(named=True), by_location, strict=True):
        thread = (_sampled if as_samples else _evented)(tree, cells.node[rows], cells.value[rows])
        thread.name, thread.unit, thread.start_value = (
            _title(location),
            _UNITS.get(found.unit or "", "none"),
            0,
        )
        threads.append(msgspec.Raw(msgspec.json.encode(thread)))
    document = Document(
        schema=SCHEMA,
        exporter="perfloom",
        name=valid_text(Path(profile.path).name) if profile.path else None,
        measure=Measure(found.name, found.unit),
        shared=Shared([Frame(*row) for row in tree.frames.select("name", "file", "line").iter_rows()]),
        profiles=threads,
    )
    stream.write(msgspec.json.encode(document))
    stream.write(b"\n")


def _title(location: dict[str, Any]) -> str:
    if location["rank"] is None:
        return f"sum of {location['ranks']} ranks" if location["ranks"] else location["name"] or "no rank"
    name = f": {location['name']}" if location["name"] else ""
    return f"rank {location['rank']} thread {location['thread']}{name}"


def _sampled(tree: CallTree, nodes: Indexes, values: Floats) -> Sampled:
    frames, lengths = stacks_of(tree, nodes)
    flat, ends = frames.tolist(), np.cumsum(lengths)
    stacks = [
        flat[start:end][::-1] for start, end in zip((ends - lengths).tolist(), ends.tolist(), strict=True)
    ]
    return Sampled(samples=stacks, weights=values.tolist(), end_value=float(values.sum()))


def _evented(tree: CallTree, nodes: Indexes, values: Floats) -> Evented:
    """Lays the nodes out in pre-order, each with its own cost before its children."""
    before: Floats = np.append(0, np.cumsum(np.bincount(nodes, values, len(tree))))
    counted = np.append(0, np.cumsum(np.bincount(nodes, minlength=len(tree))))
    shown = np.flatnonzero(counted[tree.end] > counted[:-1])
    node, opens = np.tile(shown, 2), np.repeat([True, False], len(shown))
    position = np.concatenate([shown, tree.end[shown]])
    order = np.lexsort((-node, opens, position))
    columns = (np.where(opens, "O", "C"), before[position], tree.frame[node])
    return Evented(
        events=list(map(Event, *(each[order].tolist() for each in columns))), end_value=float(before[-1])
    )
