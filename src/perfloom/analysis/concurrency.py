"""How much communication is hidden behind computation."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from perfloom._native.arrays import Bools, Ints
from perfloom.analysis.gpu_names import COMMUNICATES
from perfloom.analysis.regions import IS_IDLE, frames_where, idle_states, lifetime, visits_to
from perfloom.errors import UsageError
from perfloom.model.frames import Kind
from perfloom.model.locations import main_threads, rank_column
from perfloom.model.part import Part
from perfloom.model.stretches import Stretches
from perfloom.model.trace import Trace, require_trace
from perfloom.names import MPI_PATTERN, STARTUP_PATTERN

_COLUMNS = ("computation_s", "overlap_s", "communication_s", "other_s", "total_s")


@dataclass(frozen=True)
class _Roles:
    """Which frames are what, and which locations are main threads."""

    communicating: Bools
    kernels: Bools
    not_computing: Bools
    main: Bools


class _Activity(NamedTuple):
    lifetime: Stretches
    on_cpu: Stretches
    on_gpu: Stretches
    communicating: Stretches


def overlap(trace: Trace) -> pl.DataFrame:
    """Divides each `rank`'s `total_s` into `computation_s`, `overlap_s`, `communication_s` and `other_s`.

    A rank communicates during MPI calls and NCCL or RCCL kernels, and from the posting of a non-blocking
    operation to its completion. It computes while any other kernel runs or, if it has none, while its main
    thread is neither in MPI nor idle. `hidden` is the share of its communication that overlaps.
    """
    roles = _roles(require_trace(trace))
    ranks = rank_column(trace.locations).tolist()
    last_location = {rank: location for location, rank in enumerate(ranks)}
    pending: dict[int, list[_Activity]] = {}
    rows = []
    for location, activity in enumerate(trace.map(partial(_activity, roles), "Finding overlap")):
        if (rank := ranks[location]) >= 0:
            pending.setdefault(rank, []).append(activity)
            if location == last_location[rank]:
                rows.append((rank, *_divide(pending.pop(rank))))
    schema = {"rank": pl.Int32, **dict.fromkeys(_COLUMNS, pl.Int64)}
    table = pl.DataFrame(rows, schema, orient="row").filter(pl.col("total_s") > 0).sort("rank")
    communicating = table["overlap_s"] + table["communication_s"]
    if not communicating.sum():
        raise UsageError(
            "the trace has no MPI calls and no NCCL kernels; record it with MPI or GPU tracing on"
        )
    return table.with_columns(
        pl.col(_COLUMNS) / 1e9, hidden=(table["overlap_s"] / communicating).fill_nan(None)
    )


def _roles(trace: Trace) -> _Roles:
    name, kernel = pl.col("name"), pl.col("kind") == Kind.KERNEL
    mpi, startup = name.str.contains(MPI_PATTERN), name.str.contains(STARTUP_PATTERN)
    collective = kernel & COMMUNICATES
    return _Roles(
        communicating=frames_where(trace, (mpi & ~startup) | collective),
        kernels=frames_where(trace, kernel & ~collective),
        not_computing=frames_where(trace, mpi | startup | IS_IDLE),
        main=main_threads(trace.locations),
    )


def _activity(roles: _Roles, part: Part) -> _Activity:
    on_cpu = Stretches.covering([])
    if roles.main[part.location]:
        on_cpu = lifetime(part).without(
            Stretches.covering([visits_to(roles.not_computing, part), idle_states(part)])
        )
    return _Activity(
        lifetime(part),
        on_cpu,
        Stretches.covering([visits_to(roles.kernels, part)]),
        Stretches.covering([visits_to(roles.communicating, part), *_in_flight(part)]),
    )


def _in_flight(part: Part) -> list[tuple[Ints, Ints]]:
    intervals = []
    for table in (part.sends, part.receives, part.collectives):
        rows = np.flatnonzero((table.span >= 0) & (table.wait_span > table.span))
        intervals.append((part.spans.start[table.span[rows]], part.spans.end[table.wait_span[rows]]))
    return intervals


def _divide(locations: list[_Activity]) -> tuple[int, ...]:
    alive, on_cpu, on_gpu, communicating = (
        sets[0] if len(sets) == 1 else Stretches.covering(sets) for sets in zip(*locations, strict=True)
    )
    computing = on_gpu if on_gpu.length else on_cpu
    total = int(alive.end[-1] - alive.start[0]) if alive.length else 0
    both = computing.shared_with(communicating).length
    alone = (computing.length - both, communicating.length - both)
    return alone[0], both, alone[1], total - both - sum(alone), total
