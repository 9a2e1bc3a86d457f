"""How one GPU's time divides, why it was idle, and which of its kernels kept the host waiting."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from perfloom._native.arrays import Ints
from perfloom.analysis.gpu_activity import Doing, RankActivity, Thread, Work
from perfloom.model.lookup import frames_down_to
from perfloom.model.stretches import Stretches

IDLE_CAUSES = ("host", "api", "allocation", "mpi", "latency", "blocked", "unknown", "outside")
_CAUSE_OF_DOING = np.array([IDLE_CAUSES.index(name) for name in ("host", "api", "api", "allocation", "mpi")])
_PLACE_SCHEMA = pl.Schema({"path": pl.List(pl.Int32), "cause": pl.Int64(), "idle": pl.Int64()})
_PATHS_SPELLED_OUT = 50  # of each thread
# Launching takes some microseconds. A call, or launched work, that takes this long waits for something.
LONGEST_LAUNCH_NS = 100_000


@dataclass(frozen=True)
class Device:
    """One GPU, as one rank uses it. Times are nanoseconds."""

    activity: RankActivity
    number: int
    operations: pl.DataFrame

    @classmethod
    def all_of(cls, activity: RankActivity) -> Iterator["Device"]:
        for (number,), operations in sorted(activity.operations.partition_by("device", as_dict=True).items()):
            yield cls(activity, number, operations)

    @cached_property
    def busy(self) -> Stretches:
        return stretches_of(self.operations)

    @property
    def active(self) -> tuple[int, int]:
        """From its first work to its last."""
        if not self.busy.length:
            return self.operations["start"][0], self.operations["start"][0]
        return int(self.busy.start[0]), int(self.busy.end[-1])

    def breakdown(self) -> dict[str, int]:
        compute, copy, communication = (
            stretches_of(self.operations.filter(work=int(work)))
            for work in (Work.COMPUTE, Work.COPY, Work.COMMUNICATION)
        )
        span = self.activity.extent[1] - self.activity.extent[0]
        idle = self._idle_between_work() | {"outside": span - (self.active[1] - self.active[0])}
        return {
            "span": span,
            "busy": self.busy.length,
            "compute": compute.length,
            "copy": copy.length,
            "communication": communication.length,
            "copy_overlap": copy.shared_with(compute).length,
            "communication_overlap": communication.shared_with(compute).length,
            "idle": span - self.busy.length,
            **{f"idle_{cause}": time for cause, time in idle.items()},
        }

    @cached_property
    def idle_places(self) -> pl.DataFrame:
        """`path`, `cause` and `idle`: where the host was before it launched the next work.

        That is where the launching thread was, or the main thread if the other was in no region. A path is a
        list of frames, and is null for all but the costliest.
        """
        starved = self.gaps.select("start", pl.col("thread").fill_null(self._usual_thread), end="launched")
        places, left = [pl.DataFrame(schema=_PLACE_SCHEMA)], stretches_of(starved)
        for thread in self.activity.threads[1:]:
            if (own := starved.filter(thread=thread.location)).height:
                roots = thread.spans.parent < 0
                inside = Stretches.covering([(thread.spans.start[roots], thread.spans.end[roots])])
                explained = stretches_of(own).shared_with(inside)
                places.append(_places(thread, explained))
                left = left.without(explained)
        return pl.concat([*places, *(_places(main, left) for main in self.activity.threads[:1])])

    def kernels(self) -> pl.DataFrame:
        """By `frame` and `work`: `launches`, `time`, `waited`, and `delay` summed over those `delayed`.

        Shortening a stretch of unbroken work ends the host's wait for it sooner, and saves at most that wait.
        So `waited` is the kernel's time, bounded in each stretch by the host's wait in it.
        """
        breaks = self.gaps.filter(pl.col("launched") > pl.col("start"))
        first = np.r_[self.active[0], breaks["end"].to_numpy()]
        wait = time_within(self._host_waits(), first, np.r_[breaks["start"].to_numpy(), self.active[1]])
        stretch = np.searchsorted(first, self.operations["start"].to_numpy(), "right") - 1
        delay = (pl.col("start") - pl.col("call_end")).clip(0)
        return (
            self.operations.with_columns(stretch=stretch, wait=wait[stretch])
            .group_by("frame", "work", "stretch")
            .agg(
                pl.col("wait").first(),
                launches=pl.len().cast(pl.Int64),
                time=(pl.col("end") - pl.col("start")).sum(),
                delay=delay.sum(),
                delayed=delay.count().cast(pl.Int64),
            )
            .with_columns(waited=pl.min_horizontal("time", "wait"))
            .drop("stretch", "wait")
            .group_by("frame", "work")
            .sum()
        )

    @cached_property
    def gaps(self) -> pl.DataFrame:
        """`start` and `end` of each gap, and the `thread` that `launched` the work after it, and when."""
        start, end = self.busy.end[:-1], self.busy.start[1:]
        following = self.operations[np.searchsorted(self.operations["start"].to_numpy(), end)]
        gaps = following.select(
            "thread", "call_start", "call_end", start=pl.Series(start), end=pl.Series(end)
        )
        return gaps.with_columns(launched=pl.coalesce("call_end", "end").clip("start", "end"))

    @cached_property
    def _usual_thread(self) -> int:
        """The one to look at where a launch is not recorded, or -1."""
        launching = self.operations["thread"].drop_nulls().mode().sort()
        threads = [*launching, *(thread.location for thread in self.activity.threads), -1]
        return int(threads[0])

    def _idle_between_work(self) -> dict[str, int]:
        idle = dict.fromkeys(IDLE_CAUSES, 0)
        for cause, time in self.idle_places.group_by("cause").agg(pl.col("idle").sum()).iter_rows():
            idle[IDLE_CAUSES[cause]] = time
        # What is left of the time before the launches was spent outside any region.
        starved = int((self.gaps["launched"] - self.gaps["start"]).sum())
        idle["host" if self.activity.threads else "unknown"] += starved - sum(idle.values())
        queued = (self.gaps["end"] - self.gaps["launched"]).to_numpy()
        idle["latency"] = int(queued[queued <= LONGEST_LAUNCH_NS].sum())
        idle["blocked"] = int(queued.sum()) - idle["latency"]
        return idle

    def _host_waits(self) -> Stretches:
        launching = {*self.operations["thread"].drop_nulls().unique(), self._usual_thread}
        waits = []
        for thread in self.activity.threads:
            if thread.location in launching:
                spans, doing = thread.spans, thread.doing[thread.spans.node]
                is_long = spans.end - spans.start > LONGEST_LAUNCH_NS
                chosen = (doing == Doing.WAITING) | (is_long & np.isin(doing, (Doing.API, Doing.ALLOCATION)))
                waits.append((spans.start[chosen], spans.end[chosen]))
        return Stretches.covering(waits)


def time_within(stretches: Stretches, start: Ints, end: Ints) -> Ints:
    """How much of each interval lies in the stretches."""
    if not stretches.start.size:
        return np.zeros_like(start)
    before: Ints = np.r_[0, np.cumsum(stretches.end - stretches.start)]

    def until(time: Ints) -> Ints:
        begun = np.searchsorted(stretches.start, time, "right")
        to_come: Ints = np.where(begun > 0, np.maximum(stretches.end[begun - 1] - time, 0), 0)
        return before.take(begun) - to_come

    return until(end) - until(start)


def stretches_of(table: pl.DataFrame) -> Stretches:
    return Stretches.covering([(table["start"].to_numpy(), table["end"].to_numpy())])


def _places(thread: Thread, times: Stretches) -> pl.DataFrame:
    parent = thread.paths.parent
    inclusive = np.zeros(len(parent), np.int64)
    np.add.at(inclusive, thread.spans.node, time_within(times, thread.spans.start, thread.spans.end))
    exclusive = inclusive.copy()
    np.subtract.at(exclusive, parent[parent >= 0], inclusive[parent >= 0])
    nodes = np.argsort(-exclusive, kind="stable")[: np.count_nonzero(exclusive)]
    paths = [frames_down_to(thread.paths, node) for node in nodes[:_PATHS_SPELLED_OUT].tolist()]
    spelled = pl.Series(paths, dtype=_PLACE_SCHEMA["path"]).extend_constant(None, len(nodes) - len(paths))
    columns = {"path": spelled, "cause": _CAUSE_OF_DOING[thread.doing[nodes]], "idle": exclusive[nodes]}
    return pl.DataFrame(columns, _PLACE_SCHEMA)
