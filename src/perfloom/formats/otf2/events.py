"""Loads one location's events as a part of the trace."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from perfloom._native import otf2 as native
from perfloom._native.arrays import UInt8s
from perfloom.errors import InputError
from perfloom.formats.otf2.anchor import Anchor
from perfloom.formats.otf2.annotations import name_annotations
from perfloom.formats.otf2.definitions import UNDEFINED, Definitions
from perfloom.formats.otf2.lookups import Communicators, Counters, Regions
from perfloom.formats.otf2.records import EVENT_LAYOUTS
from perfloom.formats.otf2.topology import Topology
from perfloom.formats.source import Source
from perfloom.model.part import (
    COLLECTIVE_OPERATIONS,
    Collectives,
    Messages,
    Part,
    Samples,
    unknown,
    unpack_nested,
)

if TYPE_CHECKING:
    from perfloom._native.otf2 import _Collectives, _Messages, _Samples

_NOT_COMPLETED = 0xFF
_SIZE_OF_EMPTY_FILE = 20  # a chunk's header and two end marks


class LocationFiles(NamedTuple):
    events: Path | None
    definitions: Path | None
    needs_definitions: bool


def list_location_files(folder: Path, location_ids: Sequence[int]) -> list[LocationFiles]:
    if not folder.is_dir():
        raise InputError(folder, "is missing; it is the folder of this OTF2 trace's events")
    with os.scandir(folder) as entries:
        paths = sorted((entry.path for entry in entries if entry.is_file()), reverse=True)
    present = {Source(path).plain_path.name: path for path in map(Path, paths)}
    files = [(present.get(f"{id_}.evt"), present.get(f"{id_}.def")) for id_ in location_ids]
    if not any(events for events, _ in files):
        raise InputError(folder, "holds none of this OTF2 trace's event files")
    # Local definitions are optional. But where the others have theirs, ids cannot be trusted without.
    filled = sum(1 for _, local in files if local and local.stat().st_size > _SIZE_OF_EMPTY_FILE)
    return [LocationFiles(events, local, 2 * filled >= len(files)) for events, local in files]


@dataclass(frozen=True)
class EventLoader:
    anchor: Anchor
    definitions: Definitions
    topology: Topology
    files: Sequence[LocationFiles]
    regions: Regions
    communicators: Communicators
    counters: Counters

    def __call__(self, location: int) -> Part:
        files = self.files[location]
        if files.events is None:
            return _lost(location, "{} event file(s) are missing")
        if files.definitions is None and files.needs_definitions:
            return _lost(location, "{} location(s) are left out, because their .def file is missing")
        events, local_definitions = Source(files.events).salvage(), self._local_definitions(files)
        try:
            decoded = native.decode_events(
                events,
                self.anchor.event_chunk_size,
                local_definitions,
                self.anchor.definition_chunk_size,
                self.definitions.ticks_per_second,
                self.definitions.origin,
                EVENT_LAYOUTS,
                self.regions.context_id,
                self.regions.context_parent,
                self.regions.context_region,
            )
        except ValueError as error:
            raise InputError(files.events, str(error)) from None
        del events  # the tables below need the room
        if decoded is None:
            return _lost(
                location, "{} location(s) are left out, because their .def file is cut short or damaged"
            )

        whole, (nested, raw_sends, raw_receives, collectives, raw_samples, instants, attributes) = decoded
        rank = self.topology.ranks[location]
        spans, paths, repairs = unpack_nested(nested)
        paths = paths._replace(frame=self.regions.frame_of(paths.frame.view(np.uint32)))
        sends, samples = self._messages(raw_sends, rank), self._samples(raw_samples)
        completed = self._collectives(collectives, rank)
        named_instants, named_attributes, labels = name_annotations(instants, attributes, self.definitions)
        problems = {
            "{} event file(s) are cut short or damaged, and only their start is read": int(not whole),
            "{} call path(s) end in a region that is not defined": int(
                (paths.frame == self.regions.undefined).sum()
            ),
            "{} message(s) go to a rank that is not in their communicator": int((sends.peer < 0).sum()),
            "{} value(s) of undefined metrics are left out": len(raw_samples[0]) - len(samples.time),
            "{} collective(s) have no recorded end and are left out": len(collectives[0])
            - len(completed.start),
            **repairs,
        }
        return Part(
            location=location,
            spans=spans,
            paths=paths,
            sends=sends,
            receives=self._messages(raw_receives, rank),
            collectives=completed,
            samples=samples,
            instants=named_instants,
            attributes=named_attributes,
            labels=labels,
            problems={text: count for text, count in problems.items() if count},
            complete=whole,
        )

    @staticmethod
    def _local_definitions(files: LocationFiles) -> UInt8s | None:
        content = Source(files.definitions).salvage() if files.definitions else np.empty(0, np.uint8)
        return content if len(content) > _SIZE_OF_EMPTY_FILE or files.needs_definitions else None

    def _messages(self, columns: "_Messages", rank: int) -> Messages:
        time, span, wait_span, peer, communicator_id, tag, size, cancelled = columns
        if not time.size:
            return Messages()
        communicator = self.communicators.index_of(communicator_id)
        world_peer = self.communicators.world_ranks(communicator, peer, rank)
        messages = Messages(time, span, wait_span, world_peer, communicator, tag, size, unknown(len(time)))
        # Some writers log a send to MPI_PROC_NULL, whose rank is negative in every MPI.
        void = cancelled | ((peer.view(np.int32) < 0) & (communicator_id != UNDEFINED))
        return Messages._make(column[~void] for column in messages) if void.any() else messages

    def _collectives(self, columns: "_Collectives", rank: int) -> Collectives:
        start, end, span, wait_span, operation, communicator_id, root, sent, received = columns
        if not start.size:
            return Collectives()
        communicator = self.communicators.index_of(communicator_id)
        world_root = self.communicators.world_ranks(communicator, root, rank)
        known = np.minimum(operation, len(COLLECTIVE_OPERATIONS) - 1)
        table = Collectives(start, end, span, wait_span, known, communicator, world_root, sent, received)
        completed = operation != _NOT_COMPLETED
        return table if completed.all() else Collectives._make(column[completed] for column in table)

    def _samples(self, columns: "_Samples") -> Samples:
        time, span, metric, member, value = columns
        if not time.size:
            return Samples()
        samples = Samples(time, span, *self.counters.resolve(metric, member, value))
        defined = samples.counter >= 0
        return samples if defined.all() else Samples._make(column[defined] for column in samples)


def _lost(location: int, problem: str) -> Part:
    return Part(location=location, problems={problem: 1}, complete=False)
