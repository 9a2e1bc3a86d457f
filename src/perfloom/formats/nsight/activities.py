"""The CUDA, NVTX and operating-system events of an SQLite export."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import polars as pl

from perfloom._native.arrays import Ints
from perfloom.formats.nsight.database import Database
from perfloom.formats.nsight.timeline import (
    ID_MASK,
    Capture,
    api_name,
    of_kind,
    range_columns,
    triple,
)
from perfloom.model.frames import Kind

_ON_GPU = "start end globalPid deviceId streamId correlationId"
_BACKTRACE = 67  # the class of a second row for a call whose stack was sampled
_ASKED_FOR = 1  # the cause of a migration of unified memory that the program requested
_MARKS, _NESTED_RANGES, _FREE_RANGES = (34, 65), (59, 70), (60, 71)

_DIRECTIONS = {
    1: "Host-to-Device",
    2: "Device-to-Host",
    3: "Host-to-Array",
    4: "Array-to-Host",
    5: "Array-to-Array",
    6: "Array-to-Device",
    7: "Device-to-Array",
    8: "Device-to-Device",
    9: "Host-to-Host",
    10: "Peer-to-Peer",
    11: "Unified Host-to-Device",
    12: "Unified Device-to-Host",
    13: "Unified Device-to-Device",
}
_MEMORIES = dict(
    enumerate(("Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static"))
)
_WAITS = {1: "Event Sync", 2: "Stream Wait Event", 3: "Stream Sync"}
_LIBRARY_TABLES = (
    *("CUBLAS_EVENTS", "CUDNN_EVENTS", "CUPTI_ACTIVITY_KIND_OPENACC_DATA"),
    *("CUPTI_ACTIVITY_KIND_OPENACC_LAUNCH", "CUPTI_ACTIVITY_KIND_OPENACC_OTHER"),
)
_BLOCKING = r"^(?:p?poll|epoll_p?wait|p?select|accept4?|futex|pthread_join|(?:clock_)?(?:nano|u)?sleep)$|wait"

_PROCESS = pl.col("globalPid").fill_null(0) // (ID_MASK + 1)
_GLOBAL_TID = pl.col("globalTid").fill_null(0)
THREAD = {"process": _GLOBAL_TID // (ID_MASK + 1), "thread": _GLOBAL_TID & ID_MASK}


def add_gpu_work(database: Database, capture: Capture) -> None:
    def add(table: str, columns: str, kind: Kind, **described: pl.Expr) -> None:
        for batch in database.batches(f"CUPTI_ACTIVITY_KIND_{table}", f"{_ON_GPU} {columns}"):
            common = {
                "process": _PROCESS,
                "device": pl.col("deviceId"),
                "stream": pl.col("streamId"),
                "correlation": pl.col("correlationId").replace(0, None),
            }
            capture.add("stream", batch.select("start", "end", kind=of_kind(kind), **common, **described))

    sizes = "gridX gridY gridZ blockX blockY blockZ"
    add(
        "KERNEL",
        f"demangledName shortName {sizes} registersPerThread staticSharedMemory dynamicSharedMemory",
        Kind.KERNEL,
        name=pl.coalesce(database.whole_text("demangledName"), database.whole_text("shortName")),
        grid=triple(*sizes.split()[:3]),
        block=triple(*sizes.split()[3:]),
        **{
            "registers per thread": pl.col("registersPerThread"),
            "shared memory": pl.col("staticSharedMemory") + pl.col("dynamicSharedMemory"),
        },
    )
    add("GRAPH_TRACE", "graphId", Kind.KERNEL, name=pl.format("[CUDA graph {}]", "graphId"))
    add(
        "MEMCPY",
        "bytes copyKind srcKind dstKind migrationCause",
        Kind.COPY,
        name=pl.format("[CUDA memcpy {}]", _named("copyKind", _DIRECTIONS)),
        bytes=pl.col("bytes"),
        source=_named("srcKind", _MEMORIES),
        destination=_named("dstKind", _MEMORIES),
        prefetched=pl.when(pl.col("migrationCause") == _ASKED_FOR).then(1),
    )
    add("MEMSET", "bytes", Kind.COPY, name=pl.lit("[CUDA memset]"), bytes=pl.col("bytes"))


def add_synchronisations(database: Database, capture: Capture) -> None:
    """The host's wait is a span of its thread already, so on the stream it is only an instant."""
    # These rows may name the wrong device, and a wait for a whole device names no stream.
    streams = pl.DataFrame(
        [(row.process, row.device, row.number) for row in capture.rows if row.place == "stream"],
        dict.fromkeys(("process", "device", "stream"), pl.Int64),
        orient="row",
    ).unique(["process", "stream"], keep="first")
    for batch in database.batches("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", f"{_ON_GPU} syncType"):
        waits = batch.select(
            "start",
            process=_PROCESS,
            stream="streamId",
            end=pl.lit(None, pl.Int64),
            name=_named("syncType", _WAITS),
            kind=of_kind(Kind.API),
            correlation="correlationId",
            duration=pl.col("end") - pl.col("start"),
        )
        capture.add("stream", waits.join(streams, ["process", "stream"], maintain_order="left"))


def add_api_calls(database: Database, capture: Capture) -> None:
    columns = "start end globalTid nameId correlationId eventClass"
    for batch in database.batches("CUPTI_ACTIVITY_KIND_RUNTIME", columns):
        calls = batch.filter(pl.col("eventClass").ne_missing(_BACKTRACE)).select(
            "start",
            "end",
            **THREAD,
            name=api_name(database.text("nameId")),
            kind=of_kind(Kind.API),
            correlation="correlationId",
        )
        capture.add("calls", calls)


def add_os_calls(database: Database, capture: Capture) -> None:
    """Must follow the CUDA and MPI calls alone: what those ask of the system is part of their own time."""

    @cache
    def reach(track: int) -> tuple[Ints, Ints]:
        records = capture.store.spills.records.read(track)
        order = np.argsort(records["start"])
        return records["start"][order], np.r_[
            np.iinfo(np.int64).min, np.maximum.accumulate(records["end"][order])
        ]

    # Launchers and shells have only OS calls, and are no part of the program.
    processes = sorted({*capture.processes, *(process for process, _ in _nvtx_threads(database))})
    for calls in _calls(database, "OSRT_API"):
        calls = calls.drop_nulls("start").filter(pl.col("process").is_in(processes) | (not processes))
        start, outside = calls["start"].to_numpy(), np.ones(calls.height, bool)
        for track in (capture.tracks_of("thread", calls), capture.tracks_of("calls", calls)):
            order = np.argsort(track)
            for rows in np.split(order, np.flatnonzero(np.diff(track[order])) + 1) if len(track) else ():
                starts, ends = reach(int(track[rows[0]]))
                outside[rows] &= ends[np.searchsorted(starts, start[rows], "right")] <= start[rows]
        blocks = pl.col("name").str.contains(_BLOCKING)
        kind = pl.when(blocks).then(of_kind(Kind.IDLE)).otherwise(of_kind(Kind.FUNCTION))
        capture.add("calls", calls.filter(outside).with_columns(kind=kind))


def add_library_calls(database: Database, capture: Capture) -> None:
    for table in _LIBRARY_TABLES:
        for calls in _calls(database, table):
            capture.add("calls", calls.with_columns(kind=of_kind(Kind.API)))


def add_nvtx(database: Database, capture: Capture, stop: int | None) -> int:
    """Returns how many ranges were still open at `stop`, the end of the recording. They end there."""
    left_open = 0
    payloads = "int64Value uint64Value int32Value uint32Value doubleValue:REAL floatValue:REAL"
    for batch in database.batches(
        "NVTX_EVENTS", f"start end globalTid eventType text:TEXT textId {payloads}"
    ):
        events = batch.select(
            "start",
            "end",
            "eventType",
            **THREAD,
            **range_columns(pl.coalesce("text", database.text("textId"))),
            payload=pl.coalesce(payloads.split()[:4]),
            **{"real payload": pl.coalesce("doubleValue", "floatValue")},
        )
        marks, nested, free = (
            events.filter(pl.col("eventType").is_in(types)).drop("eventType")
            for types in (_MARKS, _NESTED_RANGES, _FREE_RANGES)
        )
        left_open += nested["end"].null_count() + free["end"].null_count()
        end = pl.col("end").fill_null(pl.max_horizontal("start", pl.lit(stop, pl.Int64)))
        capture.add("thread", marks.with_columns(end=pl.lit(None, pl.Int64)))
        capture.add("thread", nested.with_columns(end))
        capture.add("ranges", free.with_columns(end))
    return left_open


def annotated_threads(database: Database) -> set[tuple[int, int]]:
    return _nvtx_threads(database, f"eventType IN {_NESTED_RANGES}")


def _nvtx_threads(database: Database, where: str = "1") -> set[tuple[int, int]]:
    return set(
        database.read("NVTX_EVENTS", "globalTid eventType", where, distinct=True).select(**THREAD).rows()
    )


def _calls(database: Database, table: str) -> Iterator[pl.DataFrame]:
    for batch in database.batches(table, "start end globalTid nameId"):
        # The export files a call that it could not attribute under thread 0.
        yield batch.select("start", "end", **THREAD, name=database.text("nameId")).filter(
            pl.col("thread") != 0
        )


def _named(column: str, names: dict[int, str]) -> pl.Expr:
    return pl.col(column).replace_strict(names, default="Unknown", return_dtype=pl.String)
