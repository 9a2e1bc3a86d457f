"""Where the time goes as a run proceeds, and how long ranks stand idle."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from perfloom._native import tree as scans
from perfloom._native.arrays import Bools, Floats, Indexes, Ints
from perfloom.analysis.bins import bin_table, time_edges
from perfloom.analysis.regions import IS_IDLE, frames_where, idle_states, lifetime, require_spans, visits_to
from perfloom.errors import UsageError
from perfloom.model.arrays import distinct_rows
from perfloom.model.frames import OUTSIDE_ANY_REGION, PARTS_OF_FUNCTIONS
from perfloom.model.locations import LocationKind, main_threads
from perfloom.model.part import Part
from perfloom.model.stretches import Stretches
from perfloom.model.trace import Trace, require_trace
from perfloom.model.visits import named_frames

_WAITS_IN_MPI = r"(?i)^(?:int )?p?mpi_(?:wait(?:all|any|some)?|m?recv|m?probe|barrier)(?:_f08|_f)?_*(?:$|\W)"


def time_profile(trace: Trace, *, bins: int = 50) -> pl.DataFrame:
    """Each function's (`name`) exclusive `time_s` in each `bin`, summed over locations, and its `share`.

    A bin lasts from `start_s` to `end_s` after the first event, and lists its functions costliest first.
    A main thread's time in no region goes under "(outside any region)".
    """
    require_spans(trace)
    edges = time_edges(trace, bins)
    names, function = distinct_rows(
        pl.DataFrame({"name": [OUTSIDE_ANY_REGION]}).vstack(trace.frames[["name"]])
    )
    is_function = frames_where(trace, ~pl.col("kind").is_in(PARTS_OF_FUNCTIONS))
    is_main = main_threads(trace.locations)
    totals = np.zeros((names.height, bins))
    measure = partial(_time_by_function, edges, function[1:], is_function, is_main)
    for rows, time in trace.map(measure, "Slicing time"):
        totals[rows] += time
    row, bin_ = np.nonzero(totals)
    time = totals[row, bin_]
    order = np.lexsort((-time, bin_))
    row, bin_, time = row[order], bin_[order], time[order]
    return bin_table(edges)[bin_].with_columns(
        names["name"].gather(row), time_s=time / 1e9, share=time / np.bincount(bin_, time)[bin_]
    )


def _time_by_function(
    edges: Ints, function_of_frame: Indexes, is_function: Bools, is_main: Bools, part: Part
) -> tuple[Indexes, Floats]:
    """The functions that ran, and their exclusive nanoseconds by bin. Function 0 is the outside."""
    paths, spans = part.paths, part.spans
    charged = scans.nearest_marked(paths.parent, is_function[paths.frame] | (paths.parent < 0))
    functions, own = np.unique(np.append(function_of_frame[paths.frame[charged]], 0), return_inverse=True)
    # A span's time counts for its function and against its caller's, so paths alike in both add up as one.
    calls, call_of_path = np.unique(own[:-1] * len(functions) + own[paths.parent], return_inverse=True)
    inclusive = _time_by_bin(edges, spans.start, spans.end, call_of_path[spans.node], len(calls))
    exclusive = np.zeros((len(functions), len(edges) - 1))
    np.add.at(exclusive, calls // len(functions), inclusive)
    np.subtract.at(exclusive, calls % len(functions), inclusive)
    if is_main[part.location] and part.extent:
        exclusive[0] += np.diff(np.clip(edges, *part.extent))
    else:
        exclusive[0] = 0
    return functions, exclusive


def _time_by_bin(edges: Ints, start: Ints, end: Ints, key: Ints, keys: int) -> Floats:
    """Takes intervals in order of their starts. Only the few that cross an edge are split."""
    bins = len(edges) - 1
    starting = np.diff(np.searchsorted(start, edges[1:-1]), prepend=0, append=len(start))
    crossing = np.flatnonzero(end > np.repeat(edges[1:], starting))
    row, since, until = Stretches(edges[:-1], edges[1:]).clip(start[crossing], end[crossing])
    piece_slot = key[crossing[row]] * bins + np.searchsorted(edges[1:-1], since, "right")
    duration = np.subtract(end, start, out=np.empty(len(start)))
    duration[crossing] = 0
    slot = key * bins
    slot += np.repeat(np.arange(bins, dtype=np.int16), starting)
    time = np.bincount(slot, duration, keys * bins) + np.bincount(piece_slot, until - since, keys * bins)
    return time.astype(np.float64).reshape(keys, bins)


def idle_time(trace: Trace, *, functions: Sequence[str] | None = None) -> pl.DataFrame:
    """Each `rank`'s `idle_s`, `mpi_wait_s` and `total_s` over its threads, and the first two's `share`.

    Idle are the regions and states that the trace calls so. `mpi_wait_s` is the time in calls that do little
    but wait: the waits, receives, probes and barriers of MPI. With `functions`, only the time in those
    counts, as `idle_s`.
    """
    require_trace(trace)
    if functions is None:
        idle = frames_where(trace, IS_IDLE)
        waiting = frames_where(trace, pl.col("name").str.contains(_WAITS_IN_MPI))
    else:
        idle = named_frames(trace.frames, [functions] if isinstance(functions, str) else functions)
        waiting = np.zeros_like(idle)
    lengths = np.array(
        list(trace.map(partial(_idleness, idle, waiting, functions is None), "Finding idleness"))
    )
    table = (
        trace.locations.with_columns(**dict(zip(("idle_s", "mpi_wait_s", "total_s"), lengths.T, strict=True)))
        .filter(pl.col("kind") == LocationKind.THREAD, pl.col("rank").is_not_null())
        .group_by("rank")
        .agg(pl.col("idle_s", "mpi_wait_s", "total_s").sum())
        .filter(pl.col("total_s") > 0)
        .sort("rank")
    )
    lost = table["idle_s"] + table["mpi_wait_s"]
    if not lost.sum():
        raise UsageError(
            "no thread spends time in those functions"
            if functions is not None
            else "the trace has no idle regions and no MPI calls that wait; record it with MPI tracing on, "
            "or name the functions that count as idle"
        )
    return table.with_columns(pl.exclude("rank") / 1e9, share=lost / table["total_s"])


def _idleness(idle: Bools, waiting: Bools, with_states: bool, part: Part) -> tuple[int, int, int]:
    waits = Stretches.covering([visits_to(waiting, part)])
    rest = Stretches.covering([visits_to(idle, part), *([idle_states(part)] if with_states else [])])
    return rest.without(waits).length, waits.length, lifetime(part).length
