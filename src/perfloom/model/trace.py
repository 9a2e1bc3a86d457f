"""The trace: what each location did when."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_args

import polars as pl

from perfloom import parallel
from perfloom._native.arrays import Indexes
from perfloom.errors import InputError, InvalidDataError, UsageError
from perfloom.model import trace_tables
from perfloom.model.conditions import check_choice
from perfloom.model.definitions import Communicator, Counter
from perfloom.model.fold import Folded, fold, summarize
from perfloom.model.origin import Recording
from perfloom.model.part import Part
from perfloom.model.profile import Profile
from perfloom.model.validity import check_part

if TYPE_CHECKING:
    import pandas as pd

R = TypeVar("R")

# Decoding is about as fast as any cache on disk, so only a small trace is worth keeping in memory.
_KEPT_BYTES = 64 * 2**20
# Of the parts that are worked on at once. With what is derived from them they take about twice this.
_OPEN_BYTES = 384 * 2**20
# Work on a smaller part that is already in memory is over before threads have started.
_SMALL_BYTES = 2 * 2**20

TableName = Literal[
    "spans", "sends", "receives", "collectives", "samples", "states", "instants", "attributes"
]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trace(Recording):
    """One part for each location, loaded and checked when it is used, so a trace may be larger than memory.

    `load` gives the part of a row of `locations`. It must be safe to call from several threads.
    """

    frames: pl.DataFrame
    load: Callable[[int], Part]
    counters: tuple[Counter, ...] = ()
    communicators: tuple[Communicator, ...] = ()
    stored_profile: Profile | None = None  # where the format keeps a profile beside its trace
    is_cut: bool = False

    def __repr__(self) -> str:
        return f"<Trace of {self.ranks:,} ranks on {self.locations.height:,} locations>"

    def part(self, location: int) -> Part:
        return self._parts(location)

    def map(self, function: Callable[[Part], R], label: str = "Reading the trace") -> Iterator[R]:
        """Applies a function to each part, several at a time, and yields the results in location order.

        On a cluster the function runs in another process, so it must return all that it finds.
        """
        parts, locations = self._parts, range(self.locations.height)
        return parallel.map_shared(partial(_apply, function), parts, locations, label, parts.room)

    def to_profile(self, *, gaps: bool = False) -> Profile:
        """Time, visits and counters by call path.

        With `gaps`, a main thread's time in no region is kept too, under the root "(outside any region)".
        """
        if self.stored_profile is not None:
            return replace(self.stored_profile, origin=self.origin)
        return self._folded.profile_with_gaps if gaps else self._folded.profile

    def cut(
        self,
        *,
        start: float | None = None,
        end: float | None = None,
        region: str | None = None,
        ranks: Iterable[int] | None = None,
        locations: Iterable[int] | None = None,
    ) -> "Trace":
        """What meets all the conditions given. Its parts are cut as they are used.

        `start` and `end` are seconds from the first event. Spans and states are clipped to them, and the
        pieces on both sides of a time add up to the whole. The visits to `region` become the roots. `ranks`
        and `locations` (rows of that table) choose whose events stay, and ranks keep their numbers.
        """
        from perfloom.model.cut import plan_cut

        load, kept = plan_cut(self, self._parts, (start, end), region, ranks, locations)
        return replace(self, load=load, locations=kept, stored_profile=None, is_cut=True)

    def to_pandas(self) -> "pd.DataFrame":
        """All events in order of time, laid out as Pipit's `Trace.events`."""
        from perfloom.model.pipit_events import event_table

        return event_table(self.map(_itself), self.frames, self.locations, self.counters)

    def table(self, name: TableName) -> pl.DataFrame:
        """One kind of record from all locations at once, with names in place of indexes."""
        check_choice("the table", name, get_args(TableName))
        nodes = self._folded.nodes if name == "spans" else ()
        describe = partial(trace_tables.describe, name, self.frames, self.counters, nodes)
        return trace_tables.with_ranks(pl.concat(self.map(describe)), self.locations)

    def nodes(self, location: int) -> Indexes:
        """For each of a part's own paths, its node in the call tree that the spans fold into."""
        return self._folded.nodes[location]

    @property
    def warnings(self) -> tuple[str, ...]:
        return self._folded.profile.warnings

    @property
    def extent(self) -> tuple[int, int]:
        """The times of the first and the last event, in nanoseconds."""
        return self._folded.extent

    @property
    def duration(self) -> float:
        """In seconds."""
        first, last = self.extent
        return (last - first) / 1e9

    @property
    def counts(self) -> Mapping[str, int]:
        """The rows of each table, and `bytes_sent`."""
        return dict(self._folded.counts)

    @cached_property
    def _folded(self) -> Folded:
        summaries = list(self.map(partial(summarize, self.counters)))
        if not any(summary.extent for summary in summaries):
            damaged = not all(summary.complete for summary in summaries)
            empty = "the cut keeps no events" if self.is_cut else "the trace has no events"
            cause = "none of its events can be read" if damaged else empty
            raise InputError(self.path, cause) if self.path else InvalidDataError(cause)
        return fold(summaries, self.frames, self.locations, self.counters, self.origin)

    @cached_property
    def _parts(self) -> "_CheckedParts":
        sizes = (self.frames.height, len(self.counters), len(self.communicators))
        return _CheckedParts(self.load, self.locations.height, self.path, sizes)


class _CheckedParts:
    def __init__(
        self, load: Callable[[int], Part], count: int, path: str | None, sizes: tuple[int, int, int]
    ) -> None:
        self._load, self._count, self._path, self._sizes = load, count, path, sizes
        self._kept: dict[int, Part] = {}
        self._spent, self.most_kept = 0, _KEPT_BYTES
        self._largest = 0

    def room(self) -> int:
        """How many parts may be open at once, going by those seen so far."""
        if len(self._kept) == self._count and self._largest < _SMALL_BYTES:
            return 1
        return max(_OPEN_BYTES // (self._largest or _OPEN_BYTES), 2)

    def __reduce__(self) -> tuple[Any, ...]:
        return _CheckedParts, (self._load, self._count, self._path, self._sizes)

    def __call__(self, location: int) -> Part:
        if part := self._kept.get(location):
            return part
        try:
            part = self._load(location)
            check_part(part, *self._sizes)
        except InvalidDataError as error:
            if self._path is None:
                raise
            raise InputError(self._path, f"location {location}: {error}") from error
        size = sum(column.nbytes for table in part.tables().values() for column in table)
        self._largest = max(self._largest, size)
        # The first few parts of a large trace would cost memory and save next to nothing.
        if self._spent + size <= self.most_kept and size * self._count <= 2 * self.most_kept:
            self._spent += size
            self._kept[location] = part
        return part


def _apply(function: Callable[[Part], R], parts: Callable[[int], Part], location: int) -> R:
    return function(parts(location))


def _itself(part: Part) -> Part:
    return part


def keep_parts(trace: Trace, most_bytes: int) -> None:
    """Lets more of a trace stay in memory, for work that passes over it many times."""
    trace._parts.most_kept = max(trace._parts.most_kept, most_bytes)


def as_profile(data: Profile | Trace) -> Profile:
    return data.to_profile() if isinstance(data, Trace) else data


def require_trace(data: Profile | Trace) -> Trace:
    if not isinstance(data, Trace):
        raise UsageError(
            "a profile has no timeline and no messages; record a trace, as Score-P does with "
            "SCOREP_ENABLE_TRACING=1"
        )
    return data
