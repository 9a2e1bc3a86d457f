"""Saved traces: written part by part, and loaded on use."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
import polars as pl

from perfloom.errors import InvalidDataError
from perfloom.formats.saved.archive import Archive, ArchiveWriter, from_json, to_json
from perfloom.formats.saved.batches import Item, Items, texts, write_items
from perfloom.formats.saved.profiles import SavedOrigin, read_profiles, write_profiles
from perfloom.formats.saved.tables import check_frames_and_locations, check_names
from perfloom.model.arrays import indexes
from perfloom.model.definitions import Communicator, Counter
from perfloom.model.part import Part
from perfloom.model.trace import Trace

_FOLDER = "parts"
_DEFINITIONS = "trace.json"
_SHAPES = Part(location=0).tables()


class _SavedCounter(msgspec.Struct):
    name: str
    unit: str | None
    mode: Literal["total", "increase", "level"]
    synchronous: bool


class _SavedCommunicator(msgspec.Struct):
    name: str
    ranks: list[Annotated[int, msgspec.Meta(ge=-1, lt=2**31)]]


class _Definitions(msgspec.Struct):
    origin: SavedOrigin
    counters: list[_SavedCounter]
    communicators: list[_SavedCommunicator]
    has_profile: bool
    is_cut: bool


class _PartFacts(msgspec.Struct):
    problems: dict[str, Annotated[int, msgspec.Meta(ge=0, lt=2**62)]]
    complete: bool


def write_trace(archive: ArchiveWriter, trace: Trace) -> None:
    check_frames_and_locations(trace.frames, trace.locations)
    definitions = {
        "origin": SavedOrigin.fields_of(trace.origin),
        "counters": [
            {"name": it.name, "unit": it.unit, "mode": it.mode, "synchronous": it.synchronous}
            for it in trace.counters
        ],
        "communicators": [{"name": it.name, "ranks": it.ranks} for it in trace.communicators],
        "has_profile": trace.stored_profile is not None,
        "is_cut": trace.is_cut,
    }
    archive.add(_DEFINITIONS, to_json(definitions).encode())
    archive.add_table("frames", trace.frames)
    archive.add_table("locations", trace.locations)
    if trace.stored_profile is not None:
        write_profiles(archive, [trace.stored_profile])
    write_items(archive, _FOLDER, trace.map(_to_item, "Saving the trace"), _SHAPES)


def read_trace(archive: Archive) -> Trace:
    definitions = from_json(archive.read(_DEFINITIONS), _Definitions)
    locations, parts = archive.table("locations"), Items(archive, _FOLDER, _SHAPES)
    if len(parts) != locations.height:
        raise InvalidDataError(f"it has {len(parts):,} parts for {locations.height:,} locations")
    frames = archive.table("frames")
    check_frames_and_locations(frames, locations)
    check_names(text for it in definitions.counters for text in (it.name, it.unit))
    check_names(it.name for it in definitions.communicators)
    return Trace(
        frames=frames,
        locations=locations,
        load=_PartLoader(parts),
        counters=tuple(Counter(**msgspec.structs.asdict(it)) for it in definitions.counters),
        communicators=tuple(Communicator(it.name, indexes(it.ranks)) for it in definitions.communicators),
        stored_profile=read_profiles(archive)[0] if definitions.has_profile else None,
        is_cut=definitions.is_cut,
        origin=definitions.origin.restored(),
    )


def _to_item(part: Part) -> Item:
    tables: dict[str, Any] = {name: table for name, table in part.tables().items() if len(table[0])}
    if len(part.labels):
        tables["labels"] = pl.Series("text", list(part.labels), pl.String).to_frame()
    return Item(to_json({"problems": dict(part.problems), "complete": part.complete}), tables)


@dataclass(frozen=True)
class _PartLoader:
    parts: Items

    def __call__(self, location: int) -> Part:
        text, tables = self.parts[location]
        facts = from_json(text, _PartFacts)
        return Part(
            location=location,
            labels=texts(tables["labels"], "text") if "labels" in tables else (),
            problems=facts.problems,
            complete=facts.complete,
            **{name: table for name, table in tables.items() if name in _SHAPES},
        )
