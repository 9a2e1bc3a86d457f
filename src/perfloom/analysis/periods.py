"""The iterations of a program's main loop."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from perfloom._native import tree as scans
from perfloom._native.arrays import Bools, Ints
from perfloom.analysis.loop_markers import FEWEST_ITERATIONS, detect_loop
from perfloom.analysis.regions import frames_where, lifetime, require_spans, visits_to
from perfloom.errors import UsageError
from perfloom.model.locations import LocationKind
from perfloom.model.lookup import frames_down_to
from perfloom.model.part import Part, Spans
from perfloom.model.stretches import Stretches
from perfloom.model.trace import Trace
from perfloom.model.visits import named_frames, outermost_visits
from perfloom.names import STARTUP_PATTERN

# PyTorch's "ProfilerStep#12", and ranges that users name alike.
_NUMBERED_STEP = r"(?i)^(.*(?:step|iter|iteration|cycle))[ #:=]+\d+$"
_LEAST_SHARE = 0.1  # of the run without MPI's start-up; a loop that takes less is not the main one


@dataclass(frozen=True)
class Iterations:
    rank: int
    call_path: tuple[str, ...]  # of the call that begins the first iteration
    detected: bool
    share: float  # of the rank's run that the iterations take
    rows: pl.DataFrame


def iterations(trace: Trace, region: str | None = None, *, rank: int | None = None) -> Iterations:
    """The iterations on one rank, by default the first: each begins with a visit to `region`.

    Regions like "step 1" and "step 2" count as one, "step". Without a region, those are the iterations, or
    else the loop is found from the order and timing of calls. An iteration lasts until the next one begins.

    The rows have `iteration`, `start_s` and `end_s` from the trace's first event, `duration_s`,
    `in_region_s` (the duration of the call that begins it) and `calls`.
    """
    require_spans(trace)
    candidates = _locations_of_rank(trace, rank)
    name = pl.col("name")
    if region is None:
        numbered, startup = (
            frames_where(trace, name.str.contains(it)) for it in (_NUMBERED_STEP, STARTUP_PATTERN)
        )
        find = partial(_detect, numbered, startup)
    else:
        stems = trace.frames.with_columns(
            pl.when(name == region).then(name).otherwise(name.str.replace(_NUMBERED_STEP, "$1"))
        )
        find = partial(_visits, named_frames(stems, [region]))
    for location, its_rank in candidates.select("location", "rank").iter_rows():
        part = trace.part(location)
        if (begins := find(part)).size:
            rows = _table(part.spans, begins, trace.extent[0])
            share = float(rows["duration_s"].sum()) * 1e9 / max(lifetime(part).length, 1)
            path = trace.frames["name"].gather(frames_down_to(part.paths, int(part.spans.node[begins[0]])))
            return Iterations(its_rank, tuple(path), region is None, min(share, 1.0), rows)
    where = f"rank {candidates['rank'][0]}"
    if region is not None:
        raise UsageError(f"{where} never enters {region!r}; choose another rank")
    raise UsageError(
        f"nothing on {where} repeats regularly {FEWEST_ITERATIONS} times or more; name the region that "
        "begins an iteration, or record the loop's body as a region"
    )


def _locations_of_rank(trace: Trace, rank: int | None) -> pl.DataFrame:
    running = (
        trace.locations.with_row_index("location")
        .filter(pl.col("rank").is_not_null(), pl.col("kind") != LocationKind.SAMPLER)
        .sort("rank", "thread")
    )
    if rank is None:
        running = running.filter(pl.Series([trace.nodes(each).size > 0 for each in running["location"]]))
    chosen = running.filter(pl.col("rank") == (pl.col("rank").min() if rank is None else rank))
    if chosen.is_empty():
        raise UsageError(f"the trace has no rank {rank or 0}")
    return chosen


def _visits(frames: Bools, part: Part) -> Ints:
    return np.flatnonzero(outermost_visits(frames, part))


def _detect(numbered: Bools, startup: Bools, part: Part) -> Ints:
    spans = part.spans
    begins = _visits(numbered, part)
    if begins.size > 1:
        return begins
    begins = detect_loop(part)
    running = lifetime(part).length - Stretches.covering([visits_to(startup, part)]).length
    if begins.size and spans.end[begins[-1]] - spans.start[begins[0]] < _LEAST_SHARE * running:
        return begins[:0]
    return begins


def _table(spans: Spans, begins: Ints, origin: int) -> pl.DataFrame:
    start, end = spans.start[begins], spans.end[begins]
    after = _end_of_last(spans, begins)
    until = np.append(start[1:], spans.end[begins[-1] : after].max())
    return pl.DataFrame(
        {
            "iteration": np.arange(len(begins), dtype=np.int32),
            "start_s": (start - origin) / 1e9,
            "end_s": (until - origin) / 1e9,
            "duration_s": (until - start) / 1e9,
            "in_region_s": (end - start) / 1e9,
            "calls": np.diff(begins, append=after),
        }
    )


def _end_of_last(spans: Spans, begins: Ints) -> int:
    """The last iteration goes on for as long as it makes the calls of the one before. Gives the next span."""
    subtree_end = scans.shape(spans.parent)[1]
    last, previous = int(begins[-1]), int(begins[max(len(begins) - 2, 0)])
    known = np.isin(spans.node[last : 2 * last - previous], spans.node[previous:last])
    return max(last + int(np.argmin(np.append(known, False))), int(subtree_end[last]))
