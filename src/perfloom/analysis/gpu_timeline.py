"""What GPUs did over time: when they were idle and why, how late launches were, and who was waited for."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from perfloom.analysis.gpu_activity import HOW_TO_RECORD, Work, rank_activities
from perfloom.analysis.gpu_devices import IDLE_CAUSES, Device, time_within
from perfloom.analysis.gpu_labels import launch_labels, telling_labels
from perfloom.analysis.gpu_waste import summed_waste, wasted_time
from perfloom.errors import UsageError
from perfloom.model.trace import Trace

IDLE_REASONS = {
    "host": "the host runs its own code",
    "api": "the host is in a launch or another API call",
    "allocation": "the host allocates or frees memory",
    "mpi": "the host is in MPI",
    "latency": "launched work is about to start",
    "blocked": "launched work waits for something else",
    "unknown": "the host is not recorded",
    "outside": "its work has not begun, or is over",
}
# A GPU that keeps the others waiting for less of the run is within the noise.
_LEAST_STRAGGLING = 0.02
_WORK_NAMES = {int(work): work.name.lower() for work in Work}


@dataclass(frozen=True, kw_only=True)
class GpuTimeline:
    """All that one pass over a trace tells about its GPUs. Times are seconds."""

    devices: pl.DataFrame  # as `gpu_breakdown`
    kernels: pl.DataFrame  # `name`, `work`, `launches`, `total_s`, `waited_s`, `mean_delay_s`, `label`
    idle_places: pl.DataFrame  # `path` (of frames; null for the many small ones), `cause`, `idle`
    waste: pl.DataFrame  # as `wasted_time`, summed over GPUs
    stragglers: pl.DataFrame | None  # None for one GPU


def gpu_breakdown(trace: Trace) -> pl.DataFrame:
    """A row for each `rank` and `device`, with the number of `operations`.

    `span_s` is the rank's run, and is `busy_s` plus `idle_s`. `compute_s`, `copy_s` and `communication_s` are
    the times in which any such work ran, and `copy_overlap_s` and `communication_overlap_s` their parts
    beside compute. `idle_s` is the sum of a column `idle_CAUSE_s` for each of host, api, allocation, mpi,
    latency, blocked, unknown and outside.
    """
    return summarize(trace).devices


def launch_delays(trace: Trace) -> pl.DataFrame:
    """A row for each kernel or copy whose launch is recorded.

    The columns are `rank`, `device`, `location`, `name`, `call`, `start_s` from the trace's first event,
    `call_s`, `duration_s`, `delay_s` from the call's return to the start, and `idle_delay_s`, the part of
    that in which the GPU did nothing else either.
    """
    tables = []
    for activity in rank_activities(trace):
        names = trace.frames["name"]
        for device in Device.all_of(activity):
            launched = device.operations.drop_nulls("call")
            start = launched["start"].to_numpy()
            returned = np.minimum(launched["call_end"].to_numpy(), start)
            tables.append(
                launched.select(
                    pl.lit(activity.rank, pl.Int32).replace(-1, None).alias("rank"),
                    "device",
                    "location",
                    names.gather(launched["frame"]).alias("name"),
                    names.gather(launched["call"]).alias("call"),
                    start_s=(pl.col("start") - trace.extent[0]) / 1e9,
                    call_s=(pl.col("call_end") - pl.col("call_start")) / 1e9,
                    duration_s=(pl.col("end") - pl.col("start")) / 1e9,
                    delay_s=pl.Series((start - returned) / 1e9),
                    idle_delay_s=pl.Series(
                        (start - returned - time_within(device.busy, returned, start)) / 1e9
                    ),
                )
            )
    table = pl.concat(tables)
    if table.is_empty():
        raise UsageError(
            f"no kernel has the call that launched it; to get the API calls too, {HOW_TO_RECORD}"
        )
    return table


def stragglers(trace: Trace) -> pl.DataFrame:
    """A row for each `rank` and `device`, those first that keep the others waiting longest.

    Beside `compute_s` are `waiting_s`, in communication or MPI with nothing to compute, and `excess_s`, by
    how much the average GPU waits longer than this one. Where communication is not recorded, `waiting_s` is
    null and `excess_s` is the compute above the average. `straggler` marks an excess of 2% of the run.
    Only durations count, so the ranks' clocks need not agree.
    """
    found = summarize(trace).stragglers
    if found is None:
        raise UsageError(
            "the trace has one GPU; record every rank and give the folder that holds their files"
        )
    return found


def summarize(trace: Trace) -> GpuTimeline:
    rows: list[dict[str, float]] = []
    kernels, places, waste, labels = [], [], [], []
    for activity in rank_activities(trace):
        labels.append(launch_labels(activity, trace.frames["name"]))
        for device in Device.all_of(activity):
            times = {f"{name}_s": time / 1e9 for name, time in device.breakdown().items()}
            active = dict(zip(("first", "last"), device.active, strict=True))
            rows.append(
                {
                    "rank": activity.rank,
                    "device": device.number,
                    "operations": device.operations.height,
                    **times,
                    **active,
                }
            )
            kernels.append(device.kernels())
            waste.append(wasted_time(device))
            places.append(device.idle_places.group_by("path", "cause").sum())
    devices = pl.DataFrame(rows, schema_overrides={"rank": pl.Int32, "device": pl.Int32}).with_columns(
        pl.col("rank").replace(-1, None)
    )
    return GpuTimeline(
        devices=devices.drop("first", "last"),
        kernels=_by_name(pl.concat(kernels), trace.frames["name"]).join(
            telling_labels(pl.concat(labels)), "name", "left", maintain_order="left"
        ),
        waste=summed_waste(pl.concat(waste)),
        idle_places=pl.concat(places)
        .group_by("path", "cause")
        .sum()
        .with_columns(
            pl.col("cause").replace_strict(dict(enumerate(IDLE_CAUSES)), return_dtype=pl.String),
            pl.col("idle") / 1e9,
        ),
        stragglers=_stragglers(devices) if devices.height > 1 else None,
    )


def _by_name(kernels: pl.DataFrame, names: pl.Series) -> pl.DataFrame:
    has_host = (pl.col("delayed") + pl.col("waited")).sum() > 0
    return (
        kernels.with_columns(name=names.gather(kernels["frame"]))
        .group_by("name", "work")
        .sum()
        .select(
            "name",
            pl.col("work").replace_strict(_WORK_NAMES, return_dtype=pl.String),
            "launches",
            total_s=pl.col("time") / 1e9,
            waited_s=pl.when(has_host).then(pl.col("waited") / 1e9),
            mean_delay_s=pl.when(pl.col("delayed") > 0).then(pl.col("delay") / pl.col("delayed") / 1e9),
        )
        .sort("total_s", "name", descending=[True, False])
    )


def _stragglers(devices: pl.DataFrame) -> pl.DataFrame:
    """Whoever comes last to a collective waits least in it."""
    waiting = pl.col("communication_s") - pl.col("communication_overlap_s") + pl.col("idle_mpi_s")
    excess = waiting.mean() - waiting
    if not devices.select((pl.col("communication_s") + pl.col("idle_mpi_s") > 0).any()).item():
        waiting, excess = pl.lit(None, pl.Float64), pl.col("compute_s") - pl.col("compute_s").mean()
    # The GPUs of one process share a clock, and if they took turns none waited for a slower one.
    side_by_side = (pl.col("first").max() < pl.col("last").min()).over("rank")
    is_straggler = side_by_side & (excess >= _LEAST_STRAGGLING * pl.col("span_s").max()) & (excess > 0)
    return devices.select(
        "rank", "device", "compute_s", waiting_s=waiting, excess_s=excess, straggler=is_straggler
    ).sort("excess_s", descending=True, maintain_order=True)
