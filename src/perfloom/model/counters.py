"""The totals of one run's hardware counters."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from perfloom.errors import InvalidDataError, UsageError
from perfloom.model import units
from perfloom.model.definitions import Counter
from perfloom.model.locations import LocationKind
from perfloom.model.origin import Metadata, Origin
from perfloom.model.part import Part
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace

# A profile does not say which of its metrics are counters, so they are told by how PAPI and perf name them.
_COUNTER_NAME = re.compile(
    r"(?i)papi[_.]|pevt_|perf_count_|::|cycles|instructions|(?:cache|branch|tlb|llc|l[123]\w{0,20})[-_]"
    r"|branches|page-faults|^[A-Z][A-Z0-9]*_[A-Z0-9_]+[.:][A-Z0-9_]+$"
)
# No counter gets this far. Such a sample is a negative difference that was stored without a sign.
_WRAPPED = 2.0**62
# As perf, PAPI and LIKWID call them, in plain form.
_INSTRUCTIONS = (
    "instructions", "inst_retired_any", "papi_tot_ins", "instr_retired_any", "retired_instructions",
    "instructions_retired", "inst_retired", "pm_run_inst_cmpl",
)  # fmt: skip
_CYCLES = (
    "cycles", "cpu_cycles", "cpu_clk_unhalted_thread", "papi_tot_cyc", "cpu_clk_unhalted_core",
    "cpu_clocks_unhalted", "pm_run_cyc",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Counters:
    """`totals` are by name, summed over all CPUs. `elapsed` is the run's wall-clock time in seconds."""

    totals: Mapping[str, float]
    elapsed: float | None = None
    cpus: int | None = None
    origin: Origin = field(default_factory=Origin, repr=False)

    def __post_init__(self) -> None:
        totals = {name: float(total) for name, total in self.totals.items()}
        for name, total in totals.items():
            if not math.isfinite(total):
                raise InvalidDataError(f"the total of {name} is not finite")
        if self.elapsed is not None and not 0 <= self.elapsed < math.inf:
            raise InvalidDataError(f"a run cannot take {self.elapsed} seconds")
        if self.cpus is not None and self.cpus < 1:
            raise InvalidDataError(f"a run cannot have {self.cpus} CPUs")
        object.__setattr__(self, "totals", Metadata(totals))

    @classmethod
    def of(cls, data: Profile | Trace) -> "Counters":
        """Of a trace, all counters but levels. Of a profile, the metrics that are named like counters."""
        if isinstance(data, Trace):
            totals, elapsed = _trace_totals(data), data.duration or None
        else:
            totals, elapsed = _profile_totals(data), _profile_elapsed(data)
        if not totals:
            raise UsageError("it holds no hardware counters")
        kinds = data.locations["kind"]
        # A summary does not say how many threads it adds up.
        threads = 0 if (kinds == LocationKind.SUMMARY).any() else int((kinds == LocationKind.THREAD).sum())
        return cls(totals, elapsed, threads or None, data.origin)

    @property
    def metadata(self) -> Mapping[str, object]:
        return self.origin.metadata

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.origin.warnings

    def rates(self) -> dict[str, float]:
        """Events a second."""
        if not self.elapsed:
            raise UsageError("rates need the elapsed time, which is not known")
        return {name: total / self.elapsed for name, total in self.totals.items()}

    def features(self) -> dict[str, float]:
        """What does not depend on the run's length, under names fit for columns: `ipc`, and `EVENT_per_s`.

        Without the elapsed time, rates are `EVENT_per_cpu_s` if the task's clock was counted.
        """
        # Of `cycles` and `cycles:u`, the whole count comes last and is kept.
        names = sorted(self.totals, key=lambda it: not it.endswith(":u"))
        totals = {_plain_name(name): self.totals[name] for name in names}
        seconds, per = (self.elapsed, "s") if self.elapsed else (totals.get("task_clock"), "cpu_s")
        features = {f"{name}_per_{per}": total / seconds for name, total in totals.items()} if seconds else {}
        instructions, cycles = (next(filter(None, map(totals.get, it)), 0) for it in (_INSTRUCTIONS, _CYCLES))
        features = {"ipc": instructions / cycles, **features} if instructions and cycles else features
        return {name: value for name, value in features.items() if math.isfinite(value)}


def _plain_name(name: str) -> str:
    """Without perf's `:u`, which it adds for users who may not count the kernel, or Extrae's description."""
    described = re.search(r"\((PAPI_\w+)\)", name)
    bare = described[1] if described else re.sub(r":u$|(?<=[A-Z]) [\[(].*", "", name)
    return re.sub(r"\W+", "_", bare).strip("_").lower()


def _trace_totals(trace: Trace) -> dict[str, float]:
    totals: dict[str, float] = {}
    for found in trace.map(partial(_part_totals, trace.counters)):
        for name, total in found:
            totals[name] = totals.get(name, 0) + total
    return totals


def _part_totals(counters: Sequence[Counter], part: Part) -> list[tuple[str, float]]:
    totals = []
    for index in np.flatnonzero(np.bincount(part.samples.counter)).tolist():
        counter, values = counters[index], part.samples.value[part.samples.counter == index]
        values = values[np.abs(values) < _WRAPPED]
        if counter.mode != "level" and values.size:
            total = values[-1] - values[0] if counter.mode == "total" else values.sum()
            totals.append((counter.name, float(total)))
    return totals


def _profile_totals(profile: Profile) -> dict[str, float]:
    return {
        metric.name: profile.total(metric)
        for metric in profile.metrics
        if metric.additive and metric.unit != units.SECONDS and _COUNTER_NAME.search(metric.name)
    }


def _profile_elapsed(profile: Profile) -> float | None:
    """The time of the location that was measured for longest."""
    times = [metric for metric in profile.metrics if metric.additive and metric.unit == units.SECONDS]
    if not times:
        return None
    ranks = profile.locations["ranks"].fill_null(1).to_numpy()
    return float((profile.values[times[0]].by_location(len(ranks)) / ranks).max()) or None
