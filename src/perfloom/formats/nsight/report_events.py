"""From the trace reports of one recording to a trace."""

from collections.abc import Sequence

import polars as pl

from perfloom.errors import InvalidDataError, naming_file
from perfloom.formats.nsight.sections import Section, find_sections
from perfloom.formats.nsight.timeline import (
    NO_STREAM,
    Capture,
    api_name,
    number_processes,
    of_kind,
    range_columns,
    triple,
)
from perfloom.formats.source import Source
from perfloom.formats.tracks.layout import assemble
from perfloom.formats.tracks.store import TrackStore
from perfloom.limits import MOST_LOCATIONS
from perfloom.model.frames import Kind
from perfloom.model.origin import Origin
from perfloom.model.trace import Trace
from perfloom.model.units import format_seconds

_MEGABYTE = 1e6
_HARMLESS_ROUNDING_NS = 1000


def read_reports(sources: Sequence[Source]) -> Trace:
    capture, warnings = Capture(TrackStore(), ""), list[str]()
    tables = _tables(sources, warnings)
    if (mpi := tables.get("mpi")) is not None:
        ranked = mpi.filter(pl.col("rank").is_between(0, MOST_LOCATIONS, "left"))
        capture.ranks = dict(ranked.select("process", "rank").iter_rows())
        tables["mpi"] = mpi.drop("rank")
    # Two of the reports repeat a part of what others hold.
    if "ranges" in tables:
        tables.pop("projections", None)
    elif (projections := tables.get("projections")) is not None:
        capture.add("ranges", projections.filter("free").drop("free"))
        tables["projections"] = projections.filter(~pl.col("free")).drop("free")
    if (launches := tables.pop("launches", None)) is not None and not {"gpu", "api"} <= tables.keys():
        _split_launches(launches, tables)
    gpu = tables.pop("gpu", None)
    for report in tables.keys() & {"ranges", "projections"}:
        capture.annotated = set(tables[report].select("process", "thread").unique().iter_rows())
    for report, table in tables.items():
        capture.add("calls" if report == "api" else "thread", table)
    if gpu is not None and "process" not in gpu.columns:
        if len(capture.processes) > 1:
            warnings.append(
                "the GPU report names no process, so all its work goes to the first; use the SQLite export"
            )
            gpu = gpu.drop("correlation")
        gpu = gpu.with_columns(process=min(capture.processes, default=0))
    if gpu is not None:
        capture.add("stream", gpu)
    return assemble(
        capture.store, capture.tracks(number_processes([capture])[0]), Origin(warnings=tuple(warnings))
    )


def _tables(sources: Sequence[Source], warnings: list[str]) -> dict[str, pl.DataFrame]:
    tables: dict[str, pl.DataFrame] = {}
    rounding = 1
    for source in sources:
        with naming_file(source.path):
            for section in find_sections(source.text()):
                if section.report in tables:
                    raise InvalidDataError(
                        "it holds the same report twice; keep each run in a file of its own"
                    )
                tables[section.report] = _EVENTS[section.report](section)
                rounding = max(rounding, section.rounding)
    if rounding > _HARMLESS_ROUNDING_NS:
        step = format_seconds(rounding / 1e9)
        warnings.append(f"its times are rounded to {step}; run 'nsys stats' without --timeunit")
    return tables


def _split_launches(launches: pl.DataFrame, tables: dict[str, pl.DataFrame]) -> None:
    """A graph's kernels repeat their call. The ids made up here must not meet those of another report."""
    call = ["process", "thread", "start", "end", "name"]
    launches = launches.with_columns(correlation=-pl.int_range(1, pl.len() + 1))
    launches = launches.with_columns(pl.col("correlation").max().over(call))
    tables.setdefault(
        "api", launches.select(*call, "correlation", kind=of_kind(Kind.API)).unique(maintain_order=True)
    )
    kernels = launches.select(
        "process",
        "device",
        "correlation",
        stream=NO_STREAM,
        start="kernel start",
        end="kernel end",
        name="kernel name",
        kind=of_kind(Kind.KERNEL),
    )
    tables.setdefault("gpu", kernels)


def _on_thread(section: Section, start: str, duration: str, name: str, **more: pl.Series) -> pl.DataFrame:
    begins = section.times(start)
    columns = {
        "process": section.integers("pid", needed=True),
        "thread": section.integers("tid", needed=True),
        "start": begins,
        "end": section.times("end") if duration == "end" else begins + section.times(duration),
        "name": section.texts(name),
    }
    return pl.DataFrame(columns | more)


def _api(section: Section) -> pl.DataFrame:
    calls = _on_thread(section, "start", "duration", "name", correlation=section.integers("corrid"))
    # A call whose stack was sampled is listed twice.
    calls = calls.with_columns(name=api_name(pl.col("name")), kind=of_kind(Kind.API))
    is_first = pl.struct("process", "thread", "name", "correlation").is_first_distinct()
    return calls.filter(is_first | (pl.col("correlation").fill_null(0) == 0))


def _mpi(section: Section) -> pl.DataFrame:
    calls = _on_thread(section, "start", "duration", "event", rank=section.integers("rank"))
    return (
        calls.group_by("process", "thread", "start", "name", maintain_order=True)
        .max()
        .with_columns(kind=of_kind(Kind.FUNCTION))
    )


def _named_ranges(ranges: pl.DataFrame) -> pl.DataFrame:
    """Newer reports put the domain, which is mostly empty, before the name."""
    return ranges.with_columns(**range_columns(pl.col("name").str.replace(r"^(?:MPI)?:", "")))


def _ranges(section: Section) -> pl.DataFrame:
    return _named_ranges(_on_thread(section, "start", "end", "name"))


def _projections(section: Section) -> pl.DataFrame:
    """Ranges that were started and ended, not pushed and popped, are `free` to overlap."""
    free = section.texts("style").eq_missing("StartEnd")
    return _named_ranges(_on_thread(section, "orig start", "orig duration", "name", free=free))


def _launches(section: Section) -> pl.DataFrame:
    start = section.times("kernel start")
    kernels = {
        "device": section.integers("devid"),
        "kernel start": start,
        "kernel end": start + section.times("kernel dur"),
        "kernel name": section.texts("kernel name", needed=True),
    }
    calls = _on_thread(section, "api start", "api dur", "api function", **kernels)
    return calls.with_columns(name=api_name(pl.col("name")))


def _gpu(section: Section) -> pl.DataFrame:
    start, duration, size = section.times("start"), section.times("duration"), section.sizes("bytes")
    extents = ("grdx", "grdy", "grdz", "blkx", "blky", "blkz")
    # Sizes are rounded to thousandths of a megabyte, so the throughput tells those of small copies better.
    moved = (section.sizes("throughput") * duration / 1e9).fill_nan(None)
    is_rounded = (size < _MEGABYTE) & (size % 1000 == 0) & ((moved - size).abs() <= 500)
    table = pl.DataFrame(
        {
            "start": start,
            "end": start + duration,
            "name": section.texts("name", needed=True),
            "device": section.texts("device").str.extract(r"([0-9]{1,6})\)?$").cast(pl.Int64),
            "stream": section.integers("strm").fill_null(NO_STREAM),
            "correlation": section.integers("corrid"),
            "bytes": moved.zip_with(is_rounded.fill_null(False), size).round().cast(pl.Int64, strict=False),
            "source": section.texts("srcmemkd"),
            "destination": section.texts("dstmemkd"),
            "registers per thread": section.integers("reg/trd"),
            **{name: section.integers(name) for name in extents},
        }
    )
    is_copy = pl.col("name").str.contains(r"(?i)^\[CUDA (?:Unified Memory )?mem")
    return table.with_columns(
        kind=pl.when(is_copy).then(of_kind(Kind.COPY)).otherwise(of_kind(Kind.KERNEL)),
        grid=triple(*extents[:3]),
        block=triple(*extents[3:]),
    ).drop(extents)


_EVENTS = {
    "gpu": _gpu,
    "api": _api,
    "mpi": _mpi,
    "launches": _launches,
    "projections": _projections,
    "ranges": _ranges,
}
