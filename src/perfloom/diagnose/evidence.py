"""What a page shows beyond the findings. None of it is computed for the terminal."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from perfloom import analysis
from perfloom._native.arrays import Floats, Ints
from perfloom.analysis.flames import Flames, flames
from perfloom.analysis.heat import HeatMap, heat_map
from perfloom.analysis.lane_marks import Marks, lane_marks
from perfloom.analysis.lanes import Lanes, lanes
from perfloom.analysis.replay.graph import Graph, build_graph
from perfloom.analysis.replay.run import records_communication
from perfloom.diagnose.diagnosis import Diagnosis
from perfloom.diagnose.replayed import fits_in_memory
from perfloom.errors import InputError, UsageError
from perfloom.model.fold import TIME
from perfloom.model.frames import OUTSIDE_ANY_REGION
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace, keep_parts

if TYPE_CHECKING:
    from perfloom.analysis.scaling_curves import ScalingCurves

# These bound a page of one run. Several runs share the first three.
_FLAME_VALUES = 120_000
_TIMELINE_PIECES = 400_000
_MARKS = 15_000
_LANES = 128
_HEAT_ROWS, _HEAT_COLUMNS = 20, 256
_TIME_BINS, _TIME_FUNCTIONS = 100, 10
_SCALING_PATHS = 5
_KEPT_BYTES = 384 * 2**20


@dataclass(frozen=True)
class TimeProfile:
    """`shares` has a row for each of `names`, then one for all other functions, and a column for each bin."""

    names: list[str]
    shares: Floats
    duration: float


@dataclass(frozen=True)
class Evidence:
    """Each view is None where the data does not support it. `runs` is how many share the page."""

    diagnosis: Diagnosis
    runs: int = 1

    def efficiency(self) -> dict[str, float]:
        """The POP factors that are known: by replay, or else from each rank's totals."""
        diagnosis, ranks = self.diagnosis, self.diagnosis.time_by_rank
        if diagnosis.top.unit != TIME.unit:
            return {}
        if self._replayable and diagnosis.profile.metric(diagnosis.top.metric) == TIME:
            with suppress(UsageError, InputError):
                row = analysis.efficiency(self._replayable).runs.row(0, named=True)
                if row["threads"] > 1:
                    return {name: value for name, value in row.items() if isinstance(value, float)}
        useful = ranks["computation"].to_numpy()
        if len(useful) < 2 or useful.max() <= 0 or not ranks["mpi"].sum():
            return {}
        return {
            "parallel_efficiency": useful.mean() / diagnosis.run_time,
            "load_balance": useful.mean() / useful.max(),
            "communication_efficiency": useful.max() / diagnosis.run_time,
        }

    def flames(self) -> Flames:
        metric = self.diagnosis.top.metric
        return flames(self._profile, metric, most_values=_FLAME_VALUES // self.runs, ranks=self._blamed)

    def heat_map(self) -> HeatMap | None:
        diagnosis = self.diagnosis
        names = [finding.call_path[-1] for finding in diagnosis.findings[:_HEAT_ROWS] if finding.call_path]
        return heat_map(
            self._profile,
            diagnosis.top.metric,
            most_rows=_HEAT_ROWS,
            most_columns=_HEAT_COLUMNS,
            names=names,
        )

    def timeline(self) -> tuple[Lanes, Marks | None] | None:
        if not self._timed:
            return None
        graph, pieces = self.graph, _TIMELINE_PIECES // self.runs
        drawn = lanes(self._timed, graph, most_lanes=_LANES, most_pieces=pieces, ranks=self._blamed)
        if not drawn.lanes:
            return None
        return drawn, lane_marks(graph, drawn, _MARKS // self.runs) if graph else None

    def time_profile(self) -> TimeProfile | None:
        if not self._timed:
            return None
        rows = analysis.time_profile(self._timed, bins=_TIME_BINS)
        totals = rows.group_by("name").agg(pl.col("time_s").sum()).sort("time_s", "name", descending=True)
        names = totals["name"].head(_TIME_FUNCTIONS).to_list()
        row = rows["name"].replace_strict(names, range(len(names)), default=len(names), return_dtype=pl.Int32)
        shares = np.zeros((len(names) + 1, _TIME_BINS))
        np.add.at(shares, (row.to_numpy(), rows["bin"].to_numpy()), rows["share"].to_numpy())
        return TimeProfile(names, shares, self._timed.duration) if names else None

    def message_sizes(self) -> pl.DataFrame | None:
        trace = self.diagnosis.trace
        with suppress(UsageError):
            return analysis.message_histogram(trace) if trace and trace.counts["sends"] else None
        return None

    def roofline(self) -> pl.DataFrame | None:
        if not (self.diagnosis.gpu and self.diagnosis.kernel_reports):
            return None
        from perfloom.diagnose.roofline import roofline
        from perfloom.gpu.joining import matching

        points = roofline(self.diagnosis.kernel_reports)
        if points.is_empty():
            return None
        # Every other view spells a kernel as the timeline does.
        spellings = matching(points["name"], self.diagnosis.gpu.kernels["name"])
        return points.with_columns(pl.col("name").replace(spellings))

    @cached_property
    def graph(self) -> Graph | None:
        trace = self._replayable
        with suppress(UsageError):
            return build_graph(trace) if trace and trace.ranks > 1 and records_communication(trace) else None
        return None

    @cached_property
    def _profile(self) -> Profile:
        """With a trace's time in no region, if a finding is about that."""
        trace, paths = self.diagnosis.trace, [finding.call_path for finding in self.diagnosis.findings]
        return trace.to_profile(gaps=(OUTSIDE_ANY_REGION,) in paths) if trace else self.diagnosis.profile

    @cached_property
    def _timed(self) -> Trace | None:
        trace = self.diagnosis.trace
        return trace if trace and trace.counts["spans"] and trace.duration > 0 else None

    @cached_property
    def _replayable(self) -> Trace | None:
        trace = self._timed
        return trace if trace and not trace.stored_profile and fits_in_memory(trace) else None

    @cached_property
    def _blamed(self) -> Ints:
        """The first few ranks of each finding."""
        ranks = (rank for finding in self.diagnosis.findings for rank in finding.ranks[:4])
        return np.array(list(dict.fromkeys(ranks)), np.int64)


def prepare_for_page(runs: Sequence[object]) -> None:
    """A diagnosis and its views pass over a trace eight times, which makes it worth keeping in memory."""
    for run in runs:
        if isinstance(run, Trace):
            keep_parts(run, _KEPT_BYTES // len(runs))


def scaling_evidence(diagnoses: Sequence[Diagnosis]) -> "ScalingCurves | None":
    """None unless these are runs of one program on several rank counts."""
    if len({each.info.ranks for each in diagnoses}) < 2:
        return None
    from perfloom.analysis.scaling_curves import scaling_curves
    from perfloom.model.ensemble import Ensemble

    with suppress(UsageError):
        ensemble = Ensemble([each.trace or each.profile for each in diagnoses])
        return scaling_curves(ensemble, diagnoses[0].top.metric, most_paths=_SCALING_PATHS)
    return None
