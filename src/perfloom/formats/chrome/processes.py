"""Tells which of a file's rows are threads and which are GPU streams, and whose."""

import re
from typing import Any

from perfloom.errors import InvalidDataError
from perfloom.formats.chrome import dialects
from perfloom.formats.chrome.asynchronous import pair_up
from perfloom.formats.chrome.events import LONGEST_NAME, FileEvents, Row
from perfloom.formats.chrome.sections import ROCPROF_COPIES
from perfloom.formats.tracks.layout import Track, spread_streams
from perfloom.formats.tracks.store import TrackStore
from perfloom.model.locations import LocationKind

_GPU = re.compile(r"(?:(?:^|/device:)[GX]PU(?:[: ]| Barriers)?|^/gpu:)(\d{1,6})\b")
_RANK = re.compile(r"\brank[ _:=-]*+(\d{1,9})\b", re.IGNORECASE)
_MAIN_THREAD = re.compile(r"main ?(?:thread)?$", re.IGNORECASE)


def own_tracks(file: FileEvents, store: TrackStore, header: dialects.Header) -> list[Track]:
    keys = {row.tid: key for row, key in file.rows.items()}
    tids = [str(location + 1) for location in range(len(header.locations))]
    if len(keys) < len(file.rows) or not keys.keys() <= set(tids):
        raise InvalidDataError(f"its threads are not those that its {dialects.OWN_HEADER!r} member lists")
    return [
        Track(
            key=keys[tid] if tid in keys else store.track(tid),
            rank=location.rank,
            kind=location.kind,
            name=location.name,
            host=location.host,
            device=location.device,
            tid=location.tid,
            complete=location.complete and file.complete,
        )
        for tid, location in zip(tids, header.locations, strict=True)
    ]


def tracks_of(file: FileEvents, store: TrackStore, rank: int | None) -> list[Track]:
    """`rank` is that of the whole file, if it holds one process."""
    streams = {row for row in file.rows if _is_stream(file, row)}
    ranks = _ranks(file, streams) if rank is None else dict.fromkeys((row.pid for row in file.rows), rank)
    host, clock = fact(file.facts, "host_name", str), fact(file.facts, "baseTimeNanoseconds", int)
    if clock and abs(clock) >= 2**63:
        raise InvalidDataError("its baseTimeNanoseconds is out of range")
    tracks = []
    for row in sorted(file.rows, key=lambda row: _place(file, row, row in streams)):
        key, device = file.rows[row], _device(file, row) if row in streams else None
        name = file.thread_names.get(row[:2]) or (f"thread {row.tid}" if row.tid else None)
        kind = LocationKind.THREAD if key in file.with_spans else LocationKind.SAMPLER
        if file.sections.found and row[:2] not in file.thread_names and not file.sections.is_rocprof:
            name = f"{file.sections.name(row.pid) or row.pid} {row.tid}".strip()
        if row in streams:
            if key not in file.with_spans:  # it only repeats the host's waits
                continue
            stream = file.thread_names.get(row[:2]) or f"stream {row.tid.removeprefix('stream ')}"
            stream = "copies" if _holds_copies(file, row) else stream
            kind, name = LocationKind.STREAM, f"GPU {device} {stream}"
        elif row.asynchronous:
            name = f"asynchronous {row.tid[:LONGEST_NAME]}".strip()
        track = Track(
            key=key,
            rank=ranks.get(row.pid),
            kind=kind,
            name=name,
            host=host and host[:LONGEST_NAME],
            device=device,
            clock=clock or 0,
            complete=file.complete,
        )
        tracks += pair_up(store, track, file.problems) if row.asynchronous else [track]
    return spread_streams(store, tracks)


def fact(facts: Any, key: str, expected: type) -> Any:
    value = facts.get(key) if isinstance(facts, dict) else None
    return value if type(value) is expected else None


def _is_stream(file: FileEvents, row: Row) -> bool:
    named_so = file.thread_names.get(row[:2], row.tid).lower().startswith("stream")
    return not row.asynchronous and (
        file.rows[row] in file.on_gpu or (named_so and _stated_device(file, row) is not None)
    )


def _stated_device(file: FileEvents, row: Row) -> int | None:
    matches = map(_GPU.search, (*file.process_names.get(row.pid, {}).values(), row.pid))
    return next((int(found[1]) for found in matches if found), None)


def _device(file: FileEvents, row: Row) -> int:
    """Kineto's pid of a GPU is its number."""
    stated, number = _stated_device(file, row), row.tid if _holds_copies(file, row) else row.pid
    return stated if stated is not None else int(number) if re.fullmatch(r"[0-9]{1,6}", number) else 0


def _holds_copies(file: FileEvents, row: Row) -> bool:
    return file.sections.is_rocprof and row.pid == ROCPROF_COPIES


def _ranks(file: FileEvents, streams: set[Row]) -> dict[str, int]:
    """Each process with spans is a rank. A GPU belongs to the one that the file has last shown before it."""
    gpus = {row.pid for row in streams}
    working = {row.pid for row, key in file.rows.items() if key in file.with_spans} - gpus
    hosts = sorted(working or {row.pid for row in file.rows} - gpus, key=_natural)
    names = (" ".join((*file.process_names.get(pid, {}).values(), pid)) for pid in hosts)
    stated = [int(found[1]) for found in map(_RANK.search, names) if found]
    ranks = dict(zip(hosts, stated if len(set(stated)) == len(hosts) else range(len(hosts)), strict=True))
    latest = min(ranks.values(), default=0)
    for row in sorted(file.rows, key=lambda row: file.first_event[file.rows[row]]):
        if row.pid in gpus:
            ranks.setdefault(row.pid, latest)
        elif row.pid in working:
            latest = ranks[row.pid]
    return ranks


def _place(file: FileEvents, row: Row, is_stream: bool) -> tuple[Any, ...]:
    """The main thread, other threads, asynchronous events, streams, and then rows without spans."""
    is_main = row.tid == row.pid or bool(_MAIN_THREAD.search(file.thread_names.get(row[:2], "")))
    idle = not is_stream and file.rows[row] not in file.with_spans
    return idle, is_stream, row.asynchronous, is_stream or not is_main, _natural(row.pid), _natural(row.tid)


def _natural(text: str) -> tuple[bool, int, str]:
    """Orders numbers by value, and before other texts."""
    return not text.isdigit(), len(text), text
