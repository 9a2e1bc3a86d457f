"""From one SQLite export, or one for each rank, to a trace."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from perfloom import progress
from perfloom.errors import InvalidDataError
from perfloom.formats.nsight import activities
from perfloom.formats.nsight.activities import THREAD
from perfloom.formats.nsight.database import Database, opened
from perfloom.formats.nsight.mpi import add_mpi_calls, add_transfers
from perfloom.formats.nsight.timeline import Capture, number_processes
from perfloom.formats.source import Source
from perfloom.formats.tracks.layout import assemble, missing_ranks
from perfloom.formats.tracks.store import TrackStore
from perfloom.limits import MOST_LOCATIONS
from perfloom.model.origin import Origin
from perfloom.model.trace import Trace

_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "RANK", "SLURM_PROCID")
_THREAD_NAME = 39  # a type of NVTX event
_RANK_IN_NAME = re.compile(r"rank[_-]?(\d{1,7})", re.IGNORECASE)


def read_exports(sources: Sequence[Source]) -> Trace:
    store, captures, mpi, left_open = TrackStore(), [], [], 0
    metadata: dict[str, Any] = {}
    for source in progress.track(sources, len(sources), "Reading the exports"):
        with opened(source) as database:
            capture = _capture(database, store, source)
            mpi.append(add_mpi_calls(database, capture))
            activities.add_api_calls(database, capture)
            activities.add_gpu_work(database, capture)
            activities.add_synchronisations(database, capture)
            activities.add_os_calls(database, capture)
            activities.add_library_calls(database, capture)
            left_open += activities.add_nvtx(database, capture, _stop(database))
            if not capture.rows:
                raise InvalidDataError(
                    "it has no CUDA, NVTX, MPI or OS events; record with 'nsys profile -t cuda,nvtx'"
                )
            if not capture.ranks and len(sources) > 1:
                capture.ranks = dict.fromkeys(capture.processes, _launched_as(database, source) or 0)
            captures.append(capture)
            metadata = metadata or _metadata(database)

    ranks = number_processes(captures)
    communicators, warnings = add_transfers(store, mpi, ranks)
    tracks = [track for capture, each in zip(captures, ranks, strict=True) for track in capture.tracks(each)]
    if left_open:
        warnings.append(f"{left_open:,} NVTX range(s) were never closed and end with the recording")
    warnings += missing_ranks(tracks, max((len(each.ranks) for each in communicators), default=0))
    return assemble(store, tracks, Origin(metadata, tuple(warnings)), communicators=communicators)


def ranks_in(source: Source) -> set[int]:
    """The ranks that an export says it holds."""
    with opened(source) as database:
        launched_as = _launched_as(database, source)
        return set(_mpi_ranks(database).values()) or (set() if launched_as is None else {launched_as})


def _capture(database: Database, store: TrackStore, source: Source) -> Capture:
    names = database.read("ThreadNames", "globalTid nameId").select(**THREAD, name=database.text("nameId"))
    started = database.read("TARGET_INFO_SESSION_START_TIME", "utcEpochNs")["utcEpochNs"].drop_nulls()
    is_absolute = _setting(database, "META_DATA_EXPORT", "EXPORT_PARAM_TIME_NORMALIZE") == "true"
    return Capture(
        store,
        str(source.path),
        host=_setting(database, "TARGET_INFO_SYSTEM_ENV", "Hostname"),
        clock=started[0] if len(started) and not is_absolute else 0,
        ranks=_mpi_ranks(database),
        annotated=activities.annotated_threads(database),
        thread_names={(process, thread): name for process, thread, name in names.iter_rows()},
    )


def _stop(database: Database) -> int | None:
    """The end of the recording, which `--ts-shift` and `--ts-normalize` move with all events."""
    durations = database.read("ANALYSIS_DETAILS", "duration")["duration"].drop_nulls()
    shift = _setting(database, "META_DATA_EXPORT", "EXPORT_CONFIG_TIME_SHIFT") or "0"
    if durations.is_empty() or not re.fullmatch("-?[0-9]{1,19}", shift):
        return None
    stop = int(durations[0]) + int(shift)
    return stop if abs(stop) < 2**63 else None


def _mpi_ranks(database: Database) -> dict[int, int]:
    """By process. Older exports only name a rank's main thread after it."""
    ranks = database.read("MPI_RANKS", "globalTid rank").select(THREAD["process"], "rank")
    if ranks.is_empty():
        names = database.read(
            "NVTX_EVENTS", "globalTid eventType text:TEXT", where=f"eventType = {_THREAD_NAME}"
        )
        rank = pl.col("text").str.extract(r"^MPI Rank ([0-9]{1,7})$").cast(pl.Int64)
        ranks = names.select(THREAD["process"], rank=rank)
    return dict(ranks.filter(pl.col("rank").is_between(0, MOST_LOCATIONS, "left")).iter_rows())


def _launched_as(database: Database, source: Source) -> int | None:
    """The rank that the launcher gave to `nsys` itself, or else the one in the file's name."""
    settings = database.read("META_DATA_CAPTURE", "name:TEXT value:TEXT")
    variables = settings.filter(pl.col("name").str.ends_with("ENVIRONMENT_VARIABLE"))["value"]
    for variable in _RANK_VARIABLES:
        if len(found := variables.str.extract(rf'^{variable}="?([0-9]{{1,7}})"?$').drop_nulls()):
            return int(found[0])
    named = _RANK_IN_NAME.search(source.path.name)
    return int(named[1]) if named else None


def _setting(database: Database, table: str, name: str) -> str | None:
    values = database.read(table, "name:TEXT value:TEXT").filter(name=name)["value"]
    return values[0] if len(values) else None


def _metadata(database: Database) -> dict[str, Any]:
    versions = (
        _setting(database, table, "EXPORT_PRODUCT_VERSION")
        for table in ("META_DATA_EXPORT", "EXPORT_META_DATA")
    )
    gpus = database.read("TARGET_INFO_GPU", "name:TEXT")["name"].drop_nulls().unique().sort()
    facts = {
        "creator": next((f"Nsight Systems {version}" for version in versions if version), None),
        "command": _setting(database, "META_DATA_CAPTURE", "PROCESS_0:COMMAND"),
        "gpu": ", ".join(gpus),
    }
    return {key: value for key, value in facts.items() if value}
