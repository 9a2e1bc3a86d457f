"""Synchronisations that empty the GPU's queue although the host needs no result."""

from collections.abc import Iterator

from perfloom.gpu.timeline_rules.run import Run
from perfloom.model.finding import Finding
from perfloom.model.units import format_seconds


def find(run: Run) -> Iterator[Finding]:
    if waste := run.waste.get("synchronisation"):
        where, call_path = run.place_of_waste("synchronisation")
        yield Finding(
            rule="needless-synchronisation",
            title=f"The GPU is idle for {run.of_the_run(waste['time'])} after needless synchronisations",
            where=where,
            evidence=f"{waste['count']:,} times, the host waits for the GPU and at once launches more, with "
            f"no result fetched and no MPI call made. Meanwhile {run.gpu} is idle for "
            f"{format_seconds(waste['time'])}.",
            advice="Drop them (Kokkos::fence, cudaDeviceSynchronize; add nowait or async to directives): a "
            "stream keeps its own order, and events order two. Keep those before the host reads unified "
            "memory.",
            gain=run.share(waste["avoidable"]),
            call_path=call_path,
            figures={"synchronisations": waste["count"], "idle": waste["time"]},
        )
