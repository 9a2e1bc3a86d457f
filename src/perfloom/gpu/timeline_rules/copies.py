"""Copies between host and device that are pageable, small, there and back, or repeated."""

from collections.abc import Iterator
from typing import NamedTuple

from perfloom.gpu.timeline_rules.run import Run
from perfloom.model.finding import Finding
from perfloom.model.units import BYTES, format_seconds, format_value


class _Pattern(NamedTuple):
    rule: str
    what: str
    saved: float  # of the avoidable time
    outlook: str
    advice: str


_SAME_DATA = "A timeline does not show that the data are the same, so the gain is for saving"
_PATTERNS = {
    "pageable": _Pattern(
        "pageable-copies",
        "copies of pageable memory",
        1,
        "The gain is for the rate of this run's pinned copies, or without any for twice the present rate.",
        "Pin the host's buffers: cudaMallocHost, hipHostMalloc, Kokkos::SharedHostPinnedSpace or pin_memory.",
    ),
    "small": _Pattern(
        "small-copies",
        "small copies",
        0.75,
        "Starting such a copy takes longer than moving its bytes. The gain is for a quarter as many.",
        "Pack them into one buffer, pass scalars as kernel arguments, and fetch a residual only every few "
        "steps.",
    ),
    "round trip": _Pattern(
        "round-trip-copies",
        "copies to the host and straight back",
        0.75,
        f"No kernel runs between the two ways. {_SAME_DATA} three quarters.",
        "Keep the data on the GPU: open the data region (omp target data, acc data) outside the loop, move "
        "the host's step into a kernel, or pass device buffers to a GPU-aware MPI.",
    ),
    "repeated": _Pattern(
        "repeated-copies",
        "copies that repeat an earlier one",
        0.5,
        f"They have its size and direction. {_SAME_DATA} half.",
        "Copy what does not change once, before the loop, and fetch results only when the host uses them.",
    ),
}


def find(run: Run) -> Iterator[Finding]:
    for name, pattern in _PATTERNS.items():
        if waste := run.waste.get(name):
            where, call_path = run.place_of_waste(name)
            count, size, time = waste["count"], waste["bytes"], waste["time"]
            yield Finding(
                rule=pattern.rule,
                title=f"{run.of_the_run(time)} goes to {pattern.what}",
                where=where,
                evidence=f"{count:,} of them, of {format_value(size / count, BYTES)} on average, keep "
                f"{run.gpu} from computing for {format_seconds(time)}. {pattern.outlook}",
                advice=pattern.advice,
                gain=pattern.saved * run.share(waste["avoidable"]),
                call_path=call_path,
                figures={"copies": count, "bytes": size, "time": time},
            )
