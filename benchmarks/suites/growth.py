"""Every reader at ten times its usual size. Growth is an item's cost there over that at the usual size."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.growth import all_cases
from benchmarks.harness import Bench, measure

# Linear is 1 and quadratic 10. Caches and sorting account for some of what lies between.
_TARGET = 2
# Allocators take memory in large steps, so less than this cannot be told from nothing.
_SMALLEST_BYTES = 16 * 2**20


def run(bench: Bench, names: Sequence[str] = ()) -> None:
    cases = all_cases()
    for name in names or cases:
        with tempfile.TemporaryDirectory() as scratch:
            paths = []
            for size in (max(cases[name].usual // 20, 2), cases[name].usual, 10 * cases[name].usual):
                folder = Path(scratch, str(size))
                folder.mkdir()
                paths.append(cases[name].write(folder, size))
            usual, large = (
                measure([sys.executable, "-m", "benchmarks.growth._measure", name, paths[0], path]).json
                for path in paths[1:]
            )
        time = large["seconds"] / usual["seconds"] / 10
        memory = large["bytes"] / max(usual["bytes"], _SMALLEST_BYTES) / 10
        note = f"{usual['seconds']:.2f} s, then {large['seconds']:.2f} s"
        bench.figure(f"{name}: growth of time", time, at_most=_TARGET, note=note)
        note = f"{usual['bytes'] / 1e6:.0f} MB, then {large['bytes'] / 1e6:.0f} MB"
        bench.figure(f"{name}: growth of memory", memory, at_most=_TARGET, note=note)
