"""The checks that a report lacks the metrics for, and the profiler command that collects them."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from perfloom.gpu.kernel_rules.kernel import Kernel
from perfloom.names import short_name

# The check, the measure that it needs, and the sections of Nsight Compute that give it.
_CHECKS = (
    ("roofline position", "memory_load", "SpeedOfLight_RooflineChart"),
    ("grid and occupancy", "occupancy_limit", ""),
    ("coalescing", "global_waste", "SourceCounters"),
    ("bank conflicts", "shared_waste", "SourceCounters"),
    ("cache reuse", "dram_read_bytes", "MemoryWorkloadAnalysis_Chart MemoryWorkloadAnalysis_Tables"),
    ("spills", "local_share", "MemoryWorkloadAnalysis_Tables"),
    ("atomics", "atomic_share", "MemoryWorkloadAnalysis_Tables"),
    ("FP64 and division", "fp64_divisions", "ComputeWorkloadAnalysis InstructionStats"),
    ("divergence", "active_lanes", "WarpStateStats"),
    ("stalls", "memory_stall", "WarpStateStats"),
)
_LAUNCHES_EACH = 10
_ALWAYS = ("SpeedOfLight", "LaunchStats", "Occupancy")  # they bound every gain


@dataclass(frozen=True)
class MissingMetrics:
    """`command` has ./app for the program."""

    checks: tuple[str, ...]
    kernels: tuple[str, ...]  # by their short names
    command: str

    @property
    def sentence(self) -> str:
        kernels = (
            self.kernels[0] if len(self.kernels) == 1 else f"{len(self.kernels)} of the costliest kernels"
        )
        if len(self.checks) == len(_CHECKS):
            return f"There are no counters for {kernels}. To collect them:"
        return f"Metrics are missing to check {kernels} for: {', '.join(self.checks)}. To collect them:"


def lacking(kernel: Kernel | None) -> list[str]:
    """All checks, for a kernel that no report has."""
    if kernel is None:
        return [check for check, _, _ in _CHECKS]
    needless = {
        "shared_waste": kernel["shared_bytes"] == 0 or kernel["conflict_load"] is not None,
        "fp64_divisions": kernel["fp64_load"] == 0,
    }
    return [check for check, measure, _ in _CHECKS if kernel[measure] is None and not needless.get(measure)]


def in_order(checks: set[str]) -> tuple[str, ...]:
    return tuple(check for check, _, _ in _CHECKS if check in checks)


def command(vendor: str, names: Sequence[str], checks: Sequence[str]) -> str:
    if vendor == "AMD":
        return "rocprof-compute profile -n kernels --no-roof -- ./app"
    sections = [*_ALWAYS, *(it for check, _, each in _CHECKS if check in checks for it in each.split())]
    chosen = " ".join(f"--section {section}" for section in dict.fromkeys(sections))
    words = "|".join(dict.fromkeys(map(_telling_word, names)))
    launches = f"--kernel-name {shlex.quote(f'regex:{words}')} --launch-count {_LAUNCHES_EACH * len(names)}"
    chosen = "--set full" if len(checks) > len(_CHECKS) // 2 else chosen
    return f"ncu {chosen} --kernel-name-base demangled {launches} -o kernels ./app"


def _telling_word(name: str) -> str:
    """A word of the name that the profiler can match. For a lambda, that is its function's."""
    own = re.findall(r"\w+", short_name(name).split(" ")[0], re.ASCII)[::-1]
    words = (
        [word for word in own if len(word) > 4 or "<" not in name]
        + re.findall(r"\w{5,}", name, re.ASCII)
        + own
    )
    return str(next((word for word in words if word in name), "."))
