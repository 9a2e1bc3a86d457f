"""A GPU that is idle between its first and last work: launch-bound, allocating, or waiting for the host."""

from collections.abc import Iterator

import polars as pl

from perfloom.analysis.gpu_timeline import IDLE_REASONS
from perfloom.gpu.timeline_rules.run import HIDDEN, Run
from perfloom.model.finding import Finding
from perfloom.model.units import format_seconds

# By the causes that one fix addresses.
_ADVICE: dict[tuple[str, ...], str] = {
    ("host",): "Queue more work before the host turns to other things, drop synchronisations that empty the "
    "queue, and move this code to the GPU or to another thread.",
    ("api", "latency"): "Launch fewer, larger kernels and copies: fuse them, or replay them as a CUDA or HIP "
    "graph. Synchronise only where the host needs a result.",
    ("allocation",): "Allocate once and reuse the buffers, or take them from a pool, as cudaMallocAsync "
    "does.",
    ("mpi",): "Launch work that needs no remote data before communicating, and pass device buffers to a "
    "GPU-aware MPI.",
    ("blocked",): "Look for streams that wait for another GPU's events, for other processes on this GPU, and "
    "for events that the profiler dropped.",
    ("unknown",): "Record the API calls too, as 'nsys profile -t cuda,nvtx' does, to see what it waits for.",
}
# With fewer kernels and copies, time in the API is that of setting up.
_MANY_LAUNCHES = 10


def find(run: Run) -> Iterator[Finding]:
    busy, operations = run.mean["busy_s"], run.mean["operations"]
    for causes, advice in _ADVICE.items():
        cause = causes[0]
        # What a copy or a synchronisation explains is that rule's to report.
        explained = sum(waste.get(f"idle_{cause}", 0) for waste in run.waste.values())
        idle = max(sum(run.mean[f"idle_{each}_s"] for each in causes) - explained, 0)
        rule, reason, saved, outlook = "gpu-idle", IDLE_REASONS[cause], HIDDEN, "half of that idle time"
        if cause == "api" and operations >= _MANY_LAUNCHES:
            rule, reason = "launch-bound", "it waits for the next launch"
        elif cause == "allocation" and (calls := run.waste.get("allocation", {}).get("count")):
            rule, reason = "allocation-in-loop", f"the host allocates or frees memory {calls:,} times"
            saved, outlook = 1 - 2 * run.timeline.devices.height / calls, "all but one allocation"
        where, call_path = _place(run, causes)
        yield Finding(
            rule=rule,
            title=f"The GPU is idle for {run.of_the_run(idle)} while {reason}",
            where=where,
            evidence=f"Between its first and last work, {run.gpu} is idle like this for "
            f"{format_seconds(idle)}. It is busy for {format_seconds(busy)}, "
            f"{format_seconds(busy / operations)} for each kernel or copy. "
            f"The gain is for removing {outlook}.",
            advice=advice,
            gain=run.share(saved * idle * (run.transferring if cause == "mpi" else 1)),
            call_path=call_path,
            figures={"cause": cause, "idle": idle, "busy": busy, "share": run.share(idle)},
        )


def _place(run: Run, causes: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """The call path in which the host spends most of this idle time."""
    places = run.timeline.idle_places.filter(pl.col("cause").is_in(causes))
    outside = run.mean[f"idle_{causes[0]}_s"] * run.timeline.devices.height - float(places["idle"].sum())
    idle, frames = max(places.drop_nulls().select("idle", "path").iter_rows(), default=(0, None))
    if frames and idle >= outside:
        return run.place(frames)
    return ("outside any recorded region" if causes == ("host",) else "between kernels"), ()
