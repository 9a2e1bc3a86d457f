"""Makes locations of tracks, and a trace of both."""

from collections import Counter as Tally
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from perfloom._native.arrays import Bools, Indexes, Ints
from perfloom._native.chrome import assign_lanes
from perfloom.errors import InvalidDataError
from perfloom.formats.tracks.parts import PartLoader, by_nesting
from perfloom.formats.tracks.store import Events, Role, TrackStore
from perfloom.model.arrays import indexes
from perfloom.model.definitions import Communicator, Counter
from perfloom.model.frames import Kind
from perfloom.model.locations import LocationKind, location_table
from perfloom.model.origin import Origin
from perfloom.model.trace import Trace

_MOST_LANES = 256
_DAY_NS = 86_400 * 10**9


@dataclass(frozen=True, kw_only=True)
class Track:
    key: int  # in the store
    rank: int | None
    kind: LocationKind
    name: str | None
    host: str | None = None
    device: int | None = None
    tid: int | None = None  # tracks that share one are rows of the same thread
    clock: int = 0  # when the track's times start, on a clock that all tracks share
    complete: bool = True


def spread_streams(store: TrackStore, tracks: Iterable[Track]) -> list[Track]:
    """A stream's kernels may overlap, as a graph's do. They get further lanes and keep all their time."""
    is_annotation = (store.frames.table()["kind"] == Kind.ANNOTATION).to_numpy()
    spread = []
    for track in tracks:
        lane = np.zeros(0, np.int32)
        if track.kind == LocationKind.STREAM:
            records = store.spills.records.read(track.key)
            rows = np.flatnonzero(records["role"] == Role.SPAN)
            lane = np.zeros(len(records), np.int32)
            holds = is_annotation[records["name"][rows]]
            lane[rows] = lanes(records["start"][rows], records["end"][rows], np.zeros_like(rows), holds)
        spread += add_lanes(store, track, store.spills.read(track.key), lane) if lane.any() else [track]
    return spread


def lanes(start: Ints, end: Ints, group: Ints, holds: Bools) -> Indexes:
    """An interval shares a lane with those that it does not meet, or that hold it and are of its group."""
    order = by_nesting(start, end)
    lane = np.empty(len(order), np.int32)
    lane[order] = assign_lanes(start[order], end[order], group[order], holds[order], _MOST_LANES)
    return lane


def add_lanes(store: TrackStore, track: Track, events: Events, lane: Indexes) -> list[Track]:
    """Stores each lane as a track of its own."""
    keys = [store.track((track.key, "lane", each)) for each in range(int(lane.max(initial=-1)) + 1)]
    store.add(indexes(keys)[lane], events)
    return [
        replace(track, key=key, name=f"{track.name} ({each + 1})" if each else track.name)
        for each, key in enumerate(keys)
    ]


def assemble(
    store: TrackStore,
    tracks: Sequence[Track],
    origin: Origin,
    counters: Sequence[Counter] = (),
    communicators: Sequence[Communicator] = (),
) -> Trace:
    """The tracks of a rank keep their order, so its main thread must come first."""
    starts = [store.first_time[each.key] + each.clock for each in tracks if each.key in store.first_time]
    if not starts:
        raise InvalidDataError("; ".join(["the trace has no events", *origin.warnings[:1]]))
    zero = min(track.clock for track in tracks)
    # Times since the epoch would lose their nanoseconds in any arithmetic on doubles.
    if abs(min(starts) - zero) > _DAY_NS:
        zero = min(starts)
    if max(starts) - zero >= 2**62 or any(abs(track.clock - zero) >= 2**62 for track in tracks):
        raise InvalidDataError("its clocks are more than a century apart")
    ordered = sorted(tracks, key=lambda track: (track.rank is None, track.rank))
    seen: Tally[int | None] = Tally()
    threads = []
    for track in ordered:
        threads.append(seen[track.rank])
        seen[track.rank] += 1
    locations = location_table(
        [track.rank for track in ordered],
        thread=threads,
        kind=[track.kind.value for track in ordered],
        name=[track.name for track in ordered],
        host=[track.host for track in ordered],
        complete=[track.complete for track in ordered],
        device=pl.Series([track.device for track in ordered], dtype=pl.Int32),
        tid=pl.Series([track.tid for track in ordered], dtype=pl.Int64),
    )
    load = PartLoader(
        store.spills,
        pl.Series(list(store.labels), dtype=pl.String),
        [track.key for track in ordered],
        [track.clock - zero for track in ordered],
    )
    return Trace(
        frames=store.frames.table(),
        locations=locations,
        load=load,
        counters=tuple(counters),
        communicators=tuple(communicators),
        origin=replace(origin, metadata={**origin.metadata, "time_zero_ns": zero}) if zero else origin,
    )


def missing_ranks(tracks: Iterable[Track], expected: int) -> tuple[str, ...]:
    """A warning, if the run had more ranks than there are here."""
    found = len({track.rank for track in tracks} - {None})
    return (f"only {found:,} of the run's {expected:,} ranks are here",) if found < expected else ()
