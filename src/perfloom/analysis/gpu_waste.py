"""The time that one GPU loses to copies, synchronisations and allocations that follow a wasteful pattern."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from perfloom._native.arrays import Bools
from perfloom.analysis.gpu_activity import Doing, Thread, Work
from perfloom.analysis.gpu_devices import LONGEST_LAUNCH_NS, Device, stretches_of, time_within
from perfloom.model.lookup import frames_down_to, innermost_spans
from perfloom.model.stretches import Stretches

# Below this size, starting a copy takes longer than moving its bytes.
SMALL_BYTES = 2**16
# A pattern is a habit from so many occurrences on.
_LEAST = {"small": 20, "round trip": 4, "repeated": 4, "synchronisation": 5, "allocation": 10}
_RATED_BYTES = 2**20  # a copy of this size shows the link's rate
_ASSUMED_PINNING_GAIN = 0.5
_SCHEMA = pl.Schema(
    {
        "pattern": pl.String(),
        **dict.fromkeys(("count", "bytes"), pl.Int64()),
        **dict.fromkeys(("time", "avoidable", "idle_api", "idle_host"), pl.Float64()),
        "frame": pl.Int32(),
        "path": pl.List(pl.Int32),
    }
)
col = pl.col


def wasted_time(device: Device) -> pl.DataFrame:
    """A row for each `pattern` that occurs, with its `count` and `bytes`, and in seconds:

    `time` in which the GPU does nothing else, the part of that which is `avoidable` at best, and the parts
    that the breakdown counts as `idle_api` or `idle_latency`, and as `idle_host`. `frame` and the host's
    `path` are those of the costliest occurrence.
    """
    copies = _copies(device)
    found = {
        **dict(_copy_patterns(copies.filter(~col("unified")))),
        "faults": _faults(device, copies.filter("unified", prefetched=0)),
        "synchronisation": _synchronisations(device),
        "allocation": _allocations(device),
    }
    rows = [_row(device, name, table) for name, table in found.items() if table.height >= _LEAST.get(name, 1)]
    return pl.DataFrame(rows, _SCHEMA)


def summed_waste(waste: pl.DataFrame) -> pl.DataFrame:
    example = col("frame", "path").sort_by("time").last()
    return waste.group_by("pattern", maintain_order=True).agg(pl.exclude("frame", "path").sum(), example)


def _row(device: Device, pattern: str, table: pl.DataFrame) -> dict[str, Any]:
    def total(name: str) -> float:
        return float(table[name].sum()) if name in table.columns else 0

    worst = table.row(table["time"].arg_max() or 0, named=True)
    path: list[int] = []
    for thread in (it for it in device.activity.threads if it.location == worst["thread"]):
        span = innermost_spans(thread.spans, np.array([worst["call_start"]]))[0]
        path = frames_down_to(thread.paths, int(thread.spans.node[span])) if span >= 0 else []
    times = {name: total(name) / 1e9 for name in ("time", "idle_api", "idle_host")}
    avoidable = total("avoidable" if "avoidable" in table.columns else "time") / 1e9
    example = {"frame": worst.get("frame"), "path": path}
    return {
        "pattern": pattern,
        "count": table.height,
        "bytes": int(total("bytes")),
        "avoidable": avoidable,
        **times,
        **example,
    }


def _copies(device: Device) -> pl.DataFrame:
    """A copy's `time` is what no kernel hides of it, and the GPU's idle time within its call."""
    operations, busy = device.operations, device.busy
    epoch = (col("work") == int(Work.COMPUTE)).cum_sum()
    copies = operations.with_columns(epoch=epoch).filter(col("end") > col("start"), work=int(Work.COPY))
    copies = copies.hstack(device.activity.roles[copies["frame"]])
    start, end = copies["start"].to_numpy(), copies["end"].to_numpy()
    at = np.searchsorted(busy.start, start, "right") - 1
    previous, following = np.r_[busy.start[:1], busy.end[:-1]][at], np.r_[busy.start[1:], busy.end[-1:]][at]
    before = (col("start") - col("call_start").clip(pl.Series(previous))) * pl.Series(busy.start[at] == start)
    after = (col("call_end").clip(None, pl.Series(following)) - col("end")) * pl.Series(busy.end[at] == end)
    idle = (before.clip(0) + after.clip(0)).fill_null(0)
    hidden = time_within(stretches_of(operations.filter(work=int(Work.COMPUTE))), start, end)
    # Copies at the same moment share the time.
    exposed = end - start - hidden
    together = stretches_of(copies)
    alone = together.without(stretches_of(operations.filter(work=int(Work.COMPUTE)))).length
    return copies.with_columns(
        idle_api=idle, time=idle + pl.Series(exposed * (alone / max(exposed.sum(), 1)))
    )


def _copy_patterns(copies: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """No timeline says which data a copy moves, so equal sizes stand for the same data."""
    size, duration = col("bytes"), col("end") - col("start")
    copies = copies.filter(col("to_device") | col("to_host"), size > 0)
    yield "small", copies.filter(size < SMALL_BYTES)

    is_pageable = (col("pageable") > 0) | col("names_pageable")
    pinned_rate = (size / duration).filter(~is_pageable & (size >= _RATED_BYTES)).median()
    faster = (1 - size / pinned_rate / col("time")).clip(0, 1).fill_null(_ASSUMED_PINNING_GAIN)
    rated = copies.with_columns(avoidable=(col("time") * faster).fill_nan(0))
    yield "pageable", rated.filter(is_pageable, size >= SMALL_BYTES).drop("idle_api")

    # Between two kernels, each copy to the host pairs up with a later one of its size to the device.
    between = ("epoch", "bytes")
    returning = col("to_device") & (col("to_host").cum_sum().over(between) > 0)
    copies = copies.with_columns(returning=returning)
    pairs = pl.min_horizontal(col("to_host").sum().over(between), col("returning").sum().over(between))
    nth = (
        pl.when("to_host")
        .then(col("to_host").cum_sum().over(between))
        .otherwise(col("returning").cum_sum().over(between))
    )
    copies = copies.with_columns(trip=(col("to_host") | col("returning")) & (nth <= pairs))
    yield "round trip", copies.filter("trip").with_columns(col("idle_api") * (size >= SMALL_BYTES))

    alike = ("bytes", "to_host")
    again = (col("epoch") > col("epoch").min().over(alike)) & (
        col("epoch").n_unique().over(alike) > _LEAST["repeated"]
    )
    yield "repeated", copies.filter(size >= SMALL_BYTES, ~col("trip")).filter(again)


def _faults(device: Device, migrations: pl.DataFrame) -> pl.DataFrame:
    """Between migrations that follow each other closely, the program waits while faults are handled."""
    start, end = migrations["start"].to_numpy(), migrations["end"].to_numpy()
    bursts = Stretches.covering([(start, end + LONGEST_LAUNCH_NS)])
    stalled = bursts.length - len(bursts.start) * LONGEST_LAUNCH_NS
    # The bytes must still move, though large transfers take about half the time of these small ones.
    avoidable = stalled - stretches_of(migrations).length / 2
    each = max(migrations.height, 1)
    kernels = device.operations.filter(work=int(Work.COMPUTE))
    waits = time_within(stretches_of(migrations), kernels["start"].to_numpy(), kernels["end"].to_numpy())
    culprit = kernels.row(int(waits.argmax()), named=True) if waits.any() else {}
    place = {name: pl.lit(culprit[name]) for name in ("frame", "thread", "call_start") if culprit}
    return migrations.with_columns(time=stalled / each, avoidable=avoidable / each, idle_api=0, **place)


def _synchronisations(device: Device) -> pl.DataFrame:
    """Those after which the host at once launches more, with no result fetched and no MPI call made."""
    roles, gaps = device.activity.roles, device.gaps
    fetched = device.operations.filter(roles["to_host"].gather(device.operations["frame"]))["end"].to_numpy()
    tables = []
    for thread in device.activity.threads:
        waits = _calls(thread, roles["synchronises"].to_numpy()[thread.paths.frame])
        mpi = stretches_of(_calls(thread, thread.doing == Doing.MPI))
        after = (
            gaps.filter(thread=thread.location)
            .sort("call_start")
            .join_asof(
                waits.sort("end").rename({"start": "asked", "end": "woken"}),
                left_on="call_start",
                right_on="woken",
            )
        )
        after = after.filter(
            col("woken") >= col("start"), col("call_start") - col("woken") <= LONGEST_LAUNCH_NS
        )
        talks = time_within(mpi, after["woken"].to_numpy(), after["call_start"].to_numpy()) > 0
        time = pl.min_horizontal(col("end") - col("start"), col("woken") - col("asked"))
        host = pl.min_horizontal(time, col("call_start") - col("woken"))
        needless = after.filter(~talks & ~np.isin(after["start"].to_numpy(), fetched))
        tables.append(
            needless.select("thread", call_start="asked", time=time, idle_api=time - host, idle_host=host)
        )
    return pl.concat(tables) if tables else pl.DataFrame()


def _allocations(device: Device) -> pl.DataFrame:
    """Those between the GPU's first and last work. Their time is what the breakdown counts."""
    first, last = device.active
    tables = [
        _calls(thread, thread.doing == Doing.ALLOCATION)
        .filter(col("start") > first, col("start") < last)
        .select(thread=pl.lit(thread.location), call_start="start", time=col("end") - col("start"))
        for thread in device.activity.threads
    ]
    return pl.concat(tables) if tables else pl.DataFrame()


def _calls(thread: Thread, chosen: Bools) -> pl.DataFrame:
    """The outermost spans on the chosen paths."""
    outermost = chosen & ~np.append(chosen, False)[thread.paths.parent]
    rows = outermost[thread.spans.node]
    return pl.DataFrame({"start": thread.spans.start[rows], "end": thread.spans.end[rows]})
