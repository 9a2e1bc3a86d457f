"""How each rank's time divides into computation, MPI and start-up.

A rank's time is that of its leading thread. Other threads and GPU streams run beside that one, so adding
them would count the same seconds twice.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from perfloom._native.arrays import Bools, Floats, Indexes
from perfloom.analysis.gpu_names import WAITS_FOR_GPU
from perfloom.analysis.runtimes import in_mpi_library, in_openmp_runtime
from perfloom.model.fold import TIME
from perfloom.model.frames import Kind
from perfloom.model.locations import LocationKind, rank_column
from perfloom.model.metric import Cells, Metric
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace
from perfloom.model.tree import CallTree
from perfloom.names import MPI_PATTERN, STARTUP_PATTERN

ACTIVITIES = ("computation", "mpi", "idle", "startup")
COMPUTATION, MPI, IDLE, STARTUP = range(len(ACTIVITIES))


@dataclass(frozen=True)
class RankCosts:
    """Exclusive costs on the leading threads. A cell's location is a position in `ranks`.

    A profile that is summed over ranks gives one mean rank, -1.
    """

    profile: Profile
    metric: Metric
    ranks: Indexes
    cells: Cells
    gpu_busy: float = 0  # in a trace, the time in which a rank's busiest GPU stream works, on average

    @classmethod
    def of(cls, data: Profile | Trace, metric: str | None = None) -> "RankCosts":
        profile = data.to_profile(gaps=True) if isinstance(data, Trace) else data
        found = profile.additive_metric(metric, "dividing time among ranks")
        cells, locations = profile.values[found], profile.locations
        leading = _leading_locations(locations, cells.by_location(locations.height))
        position = np.full(locations.height, -1)
        position[leading] = np.arange(len(leading))
        summed = locations["ranks"].fill_null(1).to_numpy()
        if len(leading) < locations.height or (summed > 1).any() or (position != np.sort(position)).any():
            cells = cells.where(position[cells.location] >= 0)
            cells = Cells.build(cells.node, position[cells.location], cells.value / summed[cells.location])
        gpu_busy = _gpu_busy(profile) if isinstance(data, Trace) and found == TIME else 0
        return cls(profile, found, rank_column(locations)[leading], cells, gpu_busy)

    @property
    def tree(self) -> CallTree:
        return self.profile.tree

    @property
    def is_summary(self) -> bool:
        return bool(self.ranks[0] < 0)

    @cached_property
    def activity(self) -> Indexes:
        """Each node's place in ACTIVITIES. Whatever an MPI call calls is part of that call."""
        activity = np.full(len(self.tree), COMPUTATION, np.int32)
        activity[self.tree.matching(pl.col("kind") == Kind.IDLE) | in_openmp_runtime(self.tree)] = IDLE
        if self.gpu_busy:
            activity[self.tree.nearest(self.tree.matching(WAITS_FOR_GPU)) >= 0] = IDLE
        activity[(self.tree.nearest(self.calls(MPI_PATTERN)) >= 0) | in_mpi_library(self.tree)] = MPI
        activity[self.tree.nearest(self.calls(STARTUP_PATTERN)) >= 0] = STARTUP
        return activity

    @cached_property
    def by_activity(self) -> Floats:
        """A matrix of activities by ranks."""
        slot = self.activity[self.cells.node] * np.int64(len(self.ranks)) + self.cells.location
        sums = np.bincount(slot, self.cells.value, len(ACTIVITIES) * len(self.ranks))
        return sums.astype(np.float64).reshape(len(ACTIVITIES), -1)

    @cached_property
    def mean_by_node(self) -> Floats:
        return self.cells.by_node(len(self.tree)) / len(self.ranks)

    @cached_property
    def run_time(self) -> float:
        """That of the slowest rank."""
        return float(self.by_activity.sum(axis=0).max())

    def calls(self, pattern: str) -> Bools:
        return self.tree.matching(pl.col("name").str.contains(pattern))

    def share(self, cost: float) -> float:
        return float(np.clip(cost / self.run_time, 0, 1)) if self.run_time > 0 else 0.0


def time_by_rank(data: Profile | Trace, metric: str | None = None) -> pl.DataFrame:
    """`rank`, `computation`, `mpi`, `idle`, `startup` and `total` on each rank's leading thread.

    Ranks whose measurement is incomplete are left out. A profile that is summed over ranks gives one row, the
    mean, with a null rank.
    """
    return rank_table(RankCosts.of(data, metric))


def rank_table(costs: RankCosts) -> pl.DataFrame:
    columns = dict(zip(ACTIVITIES, costs.by_activity, strict=True))
    rank = pl.Series(costs.ranks).replace(-1, None)
    return pl.DataFrame({"rank": rank, **columns, "total": costs.by_activity.sum(axis=0)})


def _gpu_busy(profile: Profile) -> float:
    on_gpu = profile.tree.matching(pl.col("kind").is_in([Kind.KERNEL.value, Kind.COPY.value]))
    if not on_gpu.any():
        return 0
    cells = profile.values[TIME]
    busy = cells.where(on_gpu[cells.node]).by_location(profile.locations.height)
    by_rank = profile.locations.with_columns(busy=busy).group_by("rank").agg(pl.col("busy").max())
    return float(by_rank["busy"].to_numpy().mean())


def _leading_locations(locations: pl.DataFrame, totals: Floats) -> Indexes:
    """Each rank's main thread, unless that has under half the cost of its busiest. Ordered by rank."""
    table = locations.with_columns(location=pl.int_range(pl.len(), dtype=pl.Int32), total=np.abs(totals))
    preferences = (
        pl.col("kind") != LocationKind.SAMPLER,
        pl.col("rank").is_not_null(),
        # A metric that only GPU streams have is theirs to lead.
        pl.col("kind") != LocationKind.STREAM
        if table.filter(kind=LocationKind.THREAD)["total"].sum()
        else pl.lit(True),
        pl.col("complete").all().over("rank"),
    )
    for preference in preferences:
        if (preferred := table.filter(preference)).height:
            table = preferred
    busy = table.filter(2 * pl.col("total") >= pl.col("total").max().over("rank"))
    return (
        busy.sort("rank", "thread").unique("rank", keep="first", maintain_order=True)["location"].to_numpy()
    )
