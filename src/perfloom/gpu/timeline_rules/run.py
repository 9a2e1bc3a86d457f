"""What the rules on a timeline look at. Times are seconds on the average GPU."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from perfloom.analysis.gpu_timeline import GpuTimeline
from perfloom.model.trace import Trace
from perfloom.model.units import format_share
from perfloom.names import short_name

LEAST_GAIN = 0.01
# Neither idle time nor transfers can be removed or hidden altogether.
HIDDEN = 0.5


class Run:
    def __init__(self, trace: Trace, timeline: GpuTimeline) -> None:
        self.trace, self.timeline = trace, timeline
        self.mean: dict[str, float] = timeline.devices.mean().row(0, named=True)
        self.time: float = timeline.devices.select(pl.col("span_s").max()).item()
        self.gpu = "the GPU" if timeline.devices.height == 1 else "the average GPU"
        times = pl.col("time", "avoidable", "idle_api", "idle_host") / timeline.devices.height
        self.waste: dict[str, dict[str, Any]] = {
            row["pattern"]: row for row in timeline.waste.with_columns(times).iter_rows(named=True)
        }
        # Waiting for a straggler is that one's to save. This is the rest of communication and MPI.
        self.transferring = 1.0
        if timeline.stragglers is not None and timeline.stragglers["straggler"].any():
            least = pl.col("waiting_s").min() / pl.col("waiting_s").mean()
            self.transferring = timeline.stragglers.select(least.fill_null(1)).item()

    def share(self, seconds: float) -> float:
        return min(max(seconds / self.time, 0.0), 1.0)

    def of_the_run(self, seconds: float) -> str:
        return f"{format_share(self.share(seconds))} of the run"

    def place(self, frames: Sequence[int]) -> tuple[str, tuple[str, ...]]:
        """A call path in words, with its middle left out, and by name."""
        path = tuple(self.trace.frames["name"].gather(list(frames)))
        shown = (path[0], "…", *path[-3:]) if len(path) > 5 else path
        return " > ".join(map(short_name, shown)), path

    def place_of_waste(self, pattern: str) -> tuple[str, tuple[str, ...]]:
        waste = self.waste[pattern]
        return self.place([*waste["path"], *([] if waste["frame"] is None else [waste["frame"]])])
