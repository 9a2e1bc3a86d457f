"""The efficiencies and scaling factors of the POP model."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from perfloom._native.arrays import Bools, Ints
from perfloom.analysis.regions import frames_where
from perfloom.analysis.replay.calls import IS_CALL, outermost_calls
from perfloom.analysis.replay.graph import Durations, Graph, build_graph
from perfloom.analysis.replay.run import HOW_TO_RECORD, records_communication
from perfloom.analysis.speedups import Mode, is_weak
from perfloom.errors import InputError, UsageError
from perfloom.model.locations import LocationKind
from perfloom.model.part import Part
from perfloom.model.trace import Trace
from perfloom.model.units import format_share
from perfloom.names import STARTUP_PATTERN
from perfloom.text import valid_text

_COUNTERS = (("PAPI_TOT_INS", "instructions"), ("PAPI_TOT_CYC", "cycles"))
_NOTABLE_STARTUP = 0.1
_NOT_NUMBERS: dict[str, Any] = {
    "path": pl.String,
    "ranks": pl.Int64,
    "threads": pl.Int64,
    "warnings": pl.List(pl.String),
}


@dataclass(frozen=True)
class Efficiency:
    """`runs` has a row for each trace, in the order given. docs/waits.md defines its columns."""

    runs: pl.DataFrame


class _Useful(NamedTuple):
    by_state: bool
    time: int
    instructions: float
    cycles: float


def efficiency(traces: Trace | Iterable[Trace], *, mode: Mode = "strong") -> Efficiency:
    """Splits each run's loss into load balance, serialisation and transfer. All are fractions.

    Scaling factors are relative to the run with the fewest threads. In the mode "weak", the problem is taken
    to grow with the threads.
    """
    weak = is_weak(mode)
    rows = [_of_named_run(trace) for trace in (traces if isinstance(traces, Iterable) else [traces])]
    if not rows:
        raise UsageError("efficiencies need at least one trace")
    runs = pl.DataFrame(rows, {name: _NOT_NUMBERS.get(name, pl.Float64) for name in rows[0]})

    def relative(name: str) -> pl.Expr:
        return pl.col(name) / pl.col(name).get(pl.col("threads").arg_min())

    size = relative("threads") if weak else pl.lit(1.0)
    scaled = runs.with_columns(
        computation_scalability=size / relative("useful_s"),
        global_efficiency=pl.col("parallel_efficiency") * size / relative("useful_s"),
        ipc_scalability=relative("ipc"),
        instruction_scalability=size / relative("instructions"),
        frequency_scalability=relative("frequency_ghz"),
        speedup=size / relative("run_time_s"),
    )
    return Efficiency(scaled.select(pl.exclude("warnings"), "warnings"))


def _of_named_run(trace: Trace) -> dict[str, Any]:
    try:
        return _of_run(trace)
    except UsageError as error:
        if trace.path is None:
            raise
        raise InputError(trace.path, str(error)) from error


def _of_run(trace: Trace) -> dict[str, Any]:
    if not isinstance(trace, Trace):
        raise UsageError(f"a profile cannot be replayed; {HOW_TO_RECORD}")
    useful = _useful_by_thread(trace)
    time = np.array([each.time for each in useful], np.float64)
    if not time.any():
        raise UsageError("all recorded time is in MPI, so none is useful; record a run that also computes")
    instructions, cycles = sum(each.instructions for each in useful), sum(each.cycles for each in useful)

    graph = build_graph(trace)
    run_time, warnings = max(graph.run_time, time.max()), list(graph.warnings)
    ideal = serialization = None
    if records_communication(trace) or trace.ranks == 1:
        ideal, busiest = _on_ideal_network(graph)
        # Time that is neither useful nor MPI, such as the tracer's, is no dependency between ranks.
        busiest = max(busiest, time.max()) if len(time) == len(graph.clocks.ranks) else time.max()
        serialization = busiest / np.clip(ideal, busiest, max(run_time, busiest))
        warnings += _startup_warnings(graph)
    else:
        warnings = [f"serialisation and transfer need messages and collectives; {HOW_TO_RECORD}"]
    return {
        "path": trace.path and valid_text(trace.path),
        "ranks": len(graph.clocks.ranks),
        "threads": len(time),
        "run_time_s": run_time / 1e9,
        "ideal_run_time_s": ideal and ideal / 1e9,
        "useful_s": time.sum() / 1e9,
        "parallel_efficiency": time.mean() / run_time,
        "load_balance": time.mean() / time.max(),
        "communication_efficiency": time.max() / run_time,
        "serialization_efficiency": serialization,
        "transfer_efficiency": serialization and time.max() / run_time / serialization,
        "instructions": instructions if instructions > 0 else None,
        "ipc": instructions / cycles if instructions > 0 and cycles > 0 else None,
        "frequency_ghz": cycles / time.sum() if cycles > 0 else None,
        "warnings": [*trace.warnings, *warnings],
    }


def _on_ideal_network(graph: Graph) -> tuple[float, float]:
    """The run time if no call takes time of its own, and the busiest timeline's time outside calls."""
    (work, own), firsts = graph.durations(), graph.calls.first[:-1]
    late_starts = np.zeros(len(own))
    late_starts[firsts] = own[firsts]
    return graph.replay(Durations(work, late_starts)), float(np.add.reduceat(work, firsts).max())


def _startup_warnings(graph: Graph) -> list[str]:
    calls = graph.calls
    startup = (calls.end - calls.start)[calls.named(STARTUP_PATTERN)].sum() / len(graph.clocks.ranks)
    if startup <= _NOTABLE_STARTUP * graph.run_time:
        return []
    return [
        f"starting and stopping MPI takes {format_share(startup / graph.run_time)} of the run and counts as "
        "transfer; `perfloom trace cut` can leave it out"
    ]


def _useful_by_thread(trace: Trace) -> list[_Useful]:
    """Of all threads where states say when they run, else of the main threads."""
    is_call = frames_where(trace, IS_CALL)
    counters = [
        next(
            (
                (at, each.mode == "total")
                for at, each in enumerate(trace.counters)
                if each.chargeable and each.name in names
            ),
            (-1, False),
        )
        for names in _COUNTERS
    ]
    found = list(trace.map(partial(_of_part, is_call, counters), "Adding up useful time"))
    by_state = any(each and each.by_state for each in found)
    if not by_state and not is_call.any():
        raise UsageError(f"the trace has no MPI calls to tell useful time from; {HOW_TO_RECORD}")
    counted = trace.locations.select(
        (pl.col("kind") == LocationKind.THREAD)
        & pl.col("rank").is_not_null()
        & ((pl.col("thread") == 0) | by_state)
    )
    return [
        each if each.by_state == by_state else _Useful(by_state, 0, 0, 0)
        for each, wanted in zip(found, counted.to_series(), strict=True)
        if each and wanted
    ]


def _of_part(is_call: Bools, counters: list[tuple[int, bool]], part: Part) -> _Useful | None:
    if part.extent is None:
        return None
    running = _in_state(part, "Running")
    if running.any():
        order = np.argsort(part.states.start[running], kind="stable")
        start, end = part.states.start[running][order], part.states.end[running][order]
    else:
        span, _ = outermost_calls(is_call, part)
        start = np.append(part.extent[0], part.spans.end[span])
        end = np.append(part.spans.start[span], part.extent[1])
    increases = (_increase(part, counter, is_total, start, end) for counter, is_total in counters)
    stopped = (part.states.end - part.states.start)[_in_state(part, "not running")].sum()
    return _Useful(bool(running.any()), int((end - start).sum() - stopped), *increases)


def _in_state(part: Part, name: str) -> Bools:
    return np.isin(part.states.name, [at for at, label in enumerate(part.labels) if label == name])


def _increase(part: Part, counter: int, is_total: bool, start: Ints, end: Ints) -> float:
    """A reading tells what happened before it, so it counts for the interval that it ends or lies in."""
    rows = part.samples.counter == counter
    time, value = part.samples.time[rows], part.samples.value[rows]
    if is_total:
        value = np.diff(value, prepend=value[:1])
    interval = np.searchsorted(start, time) - 1
    return float(value[(interval >= 0) & (time <= end[interval]) & np.isfinite(value)].sum())
