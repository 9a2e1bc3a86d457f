"""Unified memory that moves page by page, as faults call for it."""

from collections.abc import Iterator

from perfloom.gpu.timeline_rules.run import Run
from perfloom.model.finding import Finding
from perfloom.model.units import BYTES, format_count, format_seconds, format_value


def find(run: Run) -> Iterator[Finding]:
    if waste := run.waste.get("faults"):
        where, call_path = run.place_of_waste("faults")
        yield Finding(
            rule="unified-memory-faults",
            title=f"{run.of_the_run(waste['time'])} goes to page faults in unified memory",
            where=where,
            evidence=f"{format_value(waste['bytes'], BYTES)} move in {format_count(waste['count'], 'piece')} "
            f"that nobody asked for, over {format_seconds(waste['time'])}. "
            "The gain is for moving them in bulk.",
            advice="Prefetch before the kernel (cudaMemPrefetchAsync), initialise the data on the GPU, and "
            "keep the host from touching them between kernels.",
            gain=run.share(waste["avoidable"]),
            call_path=call_path,
            figures={"migrations": waste["count"], "bytes": waste["bytes"], "time": waste["time"]},
        )
