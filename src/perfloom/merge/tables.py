"""The table of bursts."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from perfloom import parallel
from perfloom._native.arrays import Floats, Indexes
from perfloom.errors import InputError
from perfloom.formats.tabular import FORMULA, parquet_bytes
from perfloom.merge.checks import threads_of
from perfloom.merge.steps import StepFinder, Steps, refusal
from perfloom.model.run_table import free_name
from perfloom.model.trace import Trace, require_trace
from perfloom.store import atomic_writer

_ROWS_AT_ONCE = 100_000
_PERF = r"(?:perf::)?(?:PERF_COUNT_HW_)?"
_INSTRUCTIONS = re.compile(
    rf"(?i)PAPI_TOT_INS|{_PERF}instructions(?::\w+)?|INSTR(?:UCTIONS?)?_RETIRED(?:[_:.]ANY)?"
)
_CYCLES = re.compile(rf"(?i)PAPI_TOT_CYC|{_PERF}(?:cpu[-_])?cycles(?::\w+)?|UNHALTED_CORE_CYCLES")
_MISSES = re.compile(r"(?i)PAPI_(?:L\d_(?:[DIT]CM|LDM|STM)|TLB_(?:DM|IM|TL)|BR_MSP|BTAC_M|PRF_DM)$|miss")


def bursts(trace: Trace) -> pl.DataFrame:
    """A row for each computation burst of one run, with the calls around it and its counters."""
    finder = StepFinder(require_trace(trace))
    locations = [location for threads in threads_of(trace).values() for location in threads]
    if not locations:
        raise refusal(trace, "the trace", "has no threads of a rank, and so no computation bursts")
    found = parallel.map_ordered(finder, locations, "Finding bursts")
    threads = [
        (location, steps, np.ones(len(steps.start))) for location, steps in zip(locations, found, strict=True)
    ]
    return burst_table(trace, finder.counters, threads).drop("confidence")


def burst_table(
    trace: Trace, counters: Sequence[str], threads: Sequence[tuple[int, Steps, Floats]]
) -> pl.DataFrame:
    communicators = pl.Series([each.name for each in trace.communicators], dtype=pl.String)
    pieces = []
    for location, steps, confidence in threads:
        rank, thread = trace.locations["rank", "thread"].row(location)
        stops = _stops(steps, communicators)
        start, end = ((times - trace.extent[0]) / 1e9 for times in (steps.start, steps.end))
        table = pl.DataFrame({"start_s": start, "end_s": end, "duration_s": steps.duration / 1e9}).select(
            pl.lit(rank, pl.Int32).alias("rank"),
            pl.lit(thread, pl.Int32).alias("thread"),
            (pl.col("duration_s").gt(0).cum_sum().cast(pl.Int64) - 1).alias("burst"),
            pl.all(),
            *(column.shift().alias(f"previous_{column.name}") for column in stops),
            *(column.alias(f"next_{column.name}") for column in stops),
            pl.Series("confidence", confidence),
        )
        for name, values in zip(counters, steps.counts.burst.T, strict=True):
            table = table.with_columns(
                pl.Series(free_name(name, table.columns, "counter"), values, nan_to_null=True)
            )
        pieces.append(table.filter(pl.col("duration_s") > 0))
    table = pl.concat(pieces)
    return table.with_columns(_ratios(table.columns[table.width - len(counters) :]))


def write_table(table: pl.DataFrame, path: Path, format: str) -> None:
    """In CSV, a name that a spreadsheet would take for a formula starts with an apostrophe."""
    if path.suffix.lower() in (".gz", ".xz", ".bz2"):
        raise InputError(path, "the table is not compressed; Parquet is small as it is")
    with atomic_writer(path) as stream:
        if format == "parquet":
            stream.write(parquet_bytes(table))
            return
        header = pl.DataFrame([table.columns], orient="row")
        for rows in (header, *table.iter_slices(_ROWS_AT_ONCE)):
            safe = rows.with_columns(pl.col(pl.String).str.replace(FORMULA, "'${0}"))
            stream.write(safe.write_csv(include_header=False).encode())


def _stops(steps: Steps, communicators: pl.Series) -> list[pl.Series]:
    sites, traffic = steps.sites, steps.traffic
    texts = pl.Series(sites.texts, dtype=pl.String)
    columns = {
        "call": texts.gather(_known(sites.name)),
        "caller": texts.gather(_known(sites.caller)),
        "line": texts.gather(_known(sites.line)),
        "partner": _known(traffic.partner),
        "tag": _known(traffic.tag),
        "communicator": communicators.gather(_known(traffic.communicator)),
        "bytes_sent": pl.Series(traffic.bytes_sent),
        "bytes_received": pl.Series(traffic.bytes_received),
    }
    return [column.alias(name) for name, column in columns.items()]


def _known(values: Indexes) -> pl.Series:
    return pl.Series(values).replace(-1, None)


def _ratios(counters: Sequence[str]) -> Iterator[pl.Expr]:
    instructions, cycles = (next(filter(it.fullmatch, counters), None) for it in (_INSTRUCTIONS, _CYCLES))
    if instructions is None:
        return
    ratios = {"ipc": (instructions, cycles)} if cycles else {}
    ratios |= {f"{name}_per_instruction": (name, instructions) for name in counters if _MISSES.search(name)}
    for name, (part, whole) in ratios.items():
        yield (
            pl.when(pl.col(whole) > 0)
            .then(pl.col(part) / pl.col(whole))
            .alias(free_name(name, counters, "derived"))
        )
