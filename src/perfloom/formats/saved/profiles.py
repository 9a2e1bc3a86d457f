"""Saved profiles: a profile's own, the one beside a trace, or the runs of an ensemble."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from perfloom import limits
from perfloom._native.arrays import Floats, Indexes
from perfloom.errors import InvalidDataError
from perfloom.formats.saved.archive import Archive, ArchiveWriter, from_json, to_json
from perfloom.formats.saved.batches import Item, Items, write_items
from perfloom.formats.saved.tables import check_edges, check_frames_and_locations, check_names, kernel_tables
from perfloom.model.arrays import within
from perfloom.model.kernels import Kernels
from perfloom.model.metric import Aggregation, Cells, Metric, Scope
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile
from perfloom.model.tree import CallTree

_FOLDER = "profiles"
_KERNEL_TABLES = ("launches", "lines")


# The file has records of its own, so that a change to the model cannot change the format unnoticed.
class SavedOrigin(msgspec.Struct):
    metadata: dict[str, Any]
    warnings: tuple[str, ...]
    format: str | None
    path: str | None

    @staticmethod
    def fields_of(origin: Origin) -> dict[str, Any]:
        return {**_fields(origin, SavedOrigin), "metadata": dict(origin.metadata)}

    def restored(self) -> Origin:
        return Origin(**msgspec.structs.asdict(self))


class _SavedMetric(msgspec.Struct):
    name: str
    unit: str | None
    aggregation: Aggregation
    scope: Scope
    signed: bool
    statistic_of: str | None
    aliases: tuple[str, ...]


class _Facts(msgspec.Struct):
    origin: SavedOrigin
    metrics: list[_SavedMetric]


class _Nodes(NamedTuple):
    parent: Indexes = np.empty(0, np.int32)
    frame: Indexes = np.empty(0, np.int32)


class _Values(NamedTuple):
    metric: Indexes = np.empty(0, np.int32)
    node: Indexes = np.empty(0, np.int32)
    location: Indexes = np.empty(0, np.int32)
    value: Floats = np.empty(0, np.float64)


_SHAPES = {"nodes": _Nodes(), "values": _Values()}


def write_profiles(archive: ArchiveWriter, profiles: Iterable[Profile]) -> None:
    write_items(archive, _FOLDER, map(_to_item, profiles), _SHAPES)


def read_profiles(archive: Archive) -> list[Profile]:
    items = Items(archive, _FOLDER, _SHAPES)
    if not len(items):
        raise InvalidDataError("it holds no profile")
    return [_from_item(items[item]) for item in range(len(items))]


def _to_item(profile: Profile) -> Item:
    check_frames_and_locations(profile.tree.frames, profile.locations)
    limits.check_count(len(profile.values), limits.MOST_METRICS, "metrics")
    cells = list(profile.values.values())
    metric = np.repeat(np.arange(len(cells), dtype=np.int32), [len(each.node) for each in cells])
    tables = {
        "nodes": _Nodes(profile.tree.parent, profile.tree.frame),
        "frames": profile.tree.frames,
        "locations": profile.locations,
        "values": _Values(metric, *map(np.concatenate, zip(*cells, strict=True))),
    }
    if profile.call_edges is not None:
        check_edges(profile.call_edges)
        tables["call_edges"] = profile.call_edges
    if isinstance(profile, Kernels):
        tables |= {name: getattr(profile, name) for name in _KERNEL_TABLES}
    metrics = [_fields(each, _SavedMetric) for each in profile.values]
    return Item(to_json({"origin": SavedOrigin.fields_of(profile.origin), "metrics": metrics}), tables)


def _from_item(item: Item) -> Profile:
    facts, tables = from_json(item.facts, _Facts), item.tables
    if missing := {"nodes", "frames", "locations", "values"} - tables.keys():
        raise InvalidDataError(f"a profile lacks its table of {min(missing)}")
    check_frames_and_locations(tables["frames"], tables["locations"])
    if "call_edges" in tables:
        check_edges(tables["call_edges"])
    check_names(text for it in facts.metrics for text in (it.name, it.unit, it.statistic_of, *it.aliases))
    limits.check_count(len(facts.metrics), limits.MOST_METRICS, "metrics")
    if len({saved.name for saved in facts.metrics}) < len(facts.metrics):
        raise InvalidDataError("two metrics share a name")
    metric, *columns = tables["values"]
    if not within(metric, 0, len(facts.metrics)) or (metric[1:] < metric[:-1]).any():
        raise InvalidDataError("the values are not in the order of their metrics")
    starts = np.searchsorted(metric, np.arange(len(facts.metrics) + 1)).tolist()
    values = {
        Metric(**msgspec.structs.asdict(saved)): Cells(*(column[start:end] for column in columns))
        for saved, start, end in zip(facts.metrics, starts, starts[1:], strict=False)
    }
    kind: Callable[..., Profile] = Profile
    if tables.keys() >= set(_KERNEL_TABLES):
        launches, lines = kernel_tables(tables["launches"], tables["lines"])
        kind = partial(Kernels, launches=launches, lines=lines)
    return kind(
        tree=CallTree(tables["nodes"].parent, tables["nodes"].frame, tables["frames"]),
        locations=tables["locations"],
        values=values,
        call_edges=tables.get("call_edges"),
        origin=facts.origin.restored(),
    )


def _fields(value: object, record: type[msgspec.Struct]) -> dict[str, Any]:
    return {name: getattr(value, name) for name in record.__struct_fields__}
