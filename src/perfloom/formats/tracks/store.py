"""Events by track, on disk once they are many."""

from collections.abc import Hashable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfloom._native.arrays import Indexes, Ints
from perfloom.formats.spill import Spill
from perfloom.model.frames import FrameIndex


class Role(IntEnum):
    SPAN = 0
    BEGIN = 1
    END = 2
    INSTANT = 3
    SAMPLE = 4


class Direction(IntEnum):
    SEND = 0
    RECEIVE = 1
    COLLECTIVE = 2


# `name` is a frame, an instant's label or a sample's counter. A sample's `end` holds the bits of its value.
EVENT = np.dtype([("start", "i8"), ("end", "i8"), ("name", "i4"), ("attributes", "i4"), ("role", "u1")])
# `span` and `wait_span` count the track's spans in the order of adding. A collective keeps its root in `peer`
# and its operation in `tag`.
TRANSFER = np.dtype(
    [
        *((name, "i8") for name in ("start", "end", "bytes", "received", "link")),
        *((name, "i4") for name in ("span", "wait_span", "peer", "communicator", "tag", "direction")),
    ]
)
TYPE_BITS = 2
_KEPT_BYTES = 16 * 2**20


class Events(NamedTuple):
    """Records, and their attributes laid end to end. A key is a label, shifted to make room for a type."""

    records: NDArray[Any]
    keys: Indexes
    values: Ints

    def take(self, rows: Ints) -> "Events":
        at = ragged_rows(self.records["attributes"], rows)
        return Events(self.records.take(rows), self.keys[at], self.values[at])


def event_records(role: Any, start: Any, end: Any, name: Any, attributes: Any = 0) -> NDArray[Any]:
    records = np.empty(len(start), EVENT)
    for field, column in zip(EVENT.names or (), (start, end, name, attributes, role), strict=True):
        records[field] = column
    return records


def ragged_rows(counts: Indexes, rows: Ints) -> Ints:
    """Where the items of some rows are, if all rows' items are laid end to end."""
    taken = counts[rows]
    offsets: Ints = np.cumsum(counts, dtype=np.int64)[rows] - np.cumsum(taken, dtype=np.int64)
    return np.repeat(offsets, taken) + np.arange(taken.sum())


class Spills:
    """The part of a store that a trace goes on reading from."""

    def __init__(self) -> None:
        # Attributes take the most room. Read a column at a time, they are never in memory twice.
        self.keys, self.values = Spill(np.int32, _KEPT_BYTES), Spill(np.int64, _KEPT_BYTES)
        self.records, self.transfers = Spill(EVENT, _KEPT_BYTES), Spill(TRANSFER, _KEPT_BYTES)

    def read(self, track: int) -> Events:
        return Events(self.records.read(track), self.keys.read(track), self.values.read(track))


class TrackStore:
    def __init__(self) -> None:
        self.frames = FrameIndex()
        self.labels: dict[str, int] = {}
        self.spills = Spills()
        self.first_time: dict[int, int] = {}  # of each track that has events
        self._tracks: dict[Hashable, int] = {}

    def track(self, identity: Hashable) -> int:
        return self._tracks.setdefault(identity, len(self._tracks))

    def label(self, text: str) -> int:
        return self.labels.setdefault(text, len(self.labels))

    def add(self, track: Indexes, events: Events) -> None:
        records = events.records
        self.spills.records.add(track, records)
        owner = np.repeat(track, records["attributes"])
        self.spills.keys.add(owner, events.keys)
        self.spills.values.add(owner, events.values)
        self.note_times(track, records["start"])

    def note_times(self, track: Indexes, time: Ints) -> None:
        if not track.size:
            return
        # The tracks of one batch are mostly neighbours, so this does not take longer with every further one.
        never, lowest = np.iinfo(np.int64).max, int(track.min())
        first = np.full(int(track.max()) - lowest + 1, never)
        np.minimum.at(first, track - lowest, np.ascontiguousarray(time))
        for at in np.flatnonzero(first < never).tolist():
            self.first_time[lowest + at] = min(self.first_time.get(lowest + at, never), int(first[at]))
