"""From one file, or one for each rank, to a trace."""

from collections import Counter as Tally
from collections.abc import Mapping
from typing import Any

from perfloom import progress
from perfloom.errors import InvalidDataError, naming_file
from perfloom.formats.chrome import dialects
from perfloom.formats.chrome.events import FileEvents
from perfloom.formats.chrome.processes import fact, own_tracks, tracks_of
from perfloom.formats.json_text import convert
from perfloom.formats.source import Source
from perfloom.formats.tracks.layout import Track, assemble, missing_ranks
from perfloom.formats.tracks.store import TrackStore
from perfloom.model.arrays import indexes
from perfloom.model.definitions import Communicator, Counter
from perfloom.model.origin import Origin
from perfloom.model.trace import Trace
from perfloom.text import valid_text

_NOT_ABOUT_THE_RUN = ("schemaVersion", "displayTimeUnit", "baseTimeNanoseconds", "traceName", "host_name")
_LONGEST_FACT = 200


def read_files(ranks: Mapping[Source, int | None]) -> Trace:
    """Takes each file's rank, where that is known before reading it."""
    store = TrackStore()
    counter_names: dict[str, int] = {}
    tracks: list[Track] = []
    problems: Tally[str] = Tally()
    metadata: dict[str, Any] = {}
    header = dialects.Header(1, [], [], [])
    for source in progress.track(ranks, len(ranks), "Reading the files"):
        with naming_file(source.path):
            file = FileEvents(source, store, counter_names)
            if not file.complete and not file.rows:
                raise InvalidDataError("the file is cut short before its first event")
            if file.is_own:
                header = convert(file.facts[dialects.OWN_HEADER], dialects.Header)
                tracks += own_tracks(file, store, header)
            else:
                tracks += tracks_of(file, store, _rank(file) if ranks[source] is None else ranks[source])
        which = valid_text(source.path.name) if len(ranks) > 1 else "the file"
        problems[f"{which} is cut short, and only its start is read"] += not file.complete
        problems += file.problems
        metadata = metadata or _metadata(file.facts)

    defined = {definition[0]: Counter(*definition) for definition in header.counters}
    warnings = (
        *(problem.replace("{}", f"{count:,}", 1) for problem, count in problems.items()),
        *missing_ranks(tracks, fact(metadata, "world_size", int) or 0),
    )
    return assemble(
        store,
        tracks,
        Origin(metadata, warnings),
        [defined.get(name, Counter(name, None, "level", synchronous=False)) for name in counter_names],
        [Communicator(name, indexes(members)) for name, members in header.communicators],
    )


def _rank(file: FileEvents) -> int | None:
    """Kineto records one process, unless someone has merged its files."""
    if file.sections.found:
        return 0
    stated = fact(file.facts.get("distributedInfo"), "rank", int)
    on_host = file.with_spans - file.on_gpu
    gpus = {row.pid for row, key in file.rows.items() if key in file.on_gpu}
    # Process -1 has the profiler's own overhead.
    hosts = {row.pid for row, key in file.rows.items() if key in on_host} - gpus - {"-1"}
    if not file.is_kineto or len(hosts) > 1:
        return None
    return stated if stated is not None and 0 <= stated < 2**31 else 0


def _metadata(facts: dict[str, Any]) -> dict[str, Any]:
    found = {key: value for key, value in facts.items() if key not in _NOT_ABOUT_THE_RUN}
    for member in ("otherData", "metadata", "distributedInfo"):
        found |= fact(facts, member, dict) or {}
    found.pop("rank", None)
    devices = {fact(device, "name", str) for device in fact(facts, "deviceProperties", list) or ()} - {None}
    if devices:
        found["gpu"] = ", ".join(sorted(devices))
    return {
        key: value
        for key, value in found.items()
        if isinstance(value, str | int | float) and len(str(value)) <= _LONGEST_FACT
    }
