"""Single runs of one job, or of two at once."""

import select
import statistics
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from perfloom import process
from perfloom.colocate.measuring.cores import Halves
from perfloom.errors import PerfloomError
from perfloom.formats.counters import read_counters
from perfloom.scratch import scratch_folder

_EVENTS = (
    "task-clock,page-faults,context-switches,cycles,instructions,cache-references,cache-misses,branch-misses"
)
# Left to themselves, these MPI libraries bind the ranks of both jobs to the node's first cores.
_UNBOUND = {
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "MV2_ENABLE_AFFINITY": "0",
}


@dataclass(frozen=True)
class Program:
    name: str
    words: tuple[str, ...]
    directory: str


@dataclass(frozen=True)
class Runner:
    """Its methods raise a `ProgramError` if a job fails."""

    halves: Halves
    timeout: float | None
    env: Mapping[str, str]

    def alone(self, program: Program) -> float:
        """On both halves, as a job that has the node to itself."""
        finished = process.run(program.words, **self._options(program, self.halves.both))
        return finished.check(program.name).seconds

    def counted(self, program: Program) -> dict[str, float]:
        """The features of a run alone."""
        options = self._options(program, self.halves.both)
        words = (process.find_program(program.words[0], self.env, program.directory), *program.words[1:])
        with scratch_folder() as folder:
            counts = folder / "counts"
            # Some versions of perf do not pass a failure on. The timed runs will show it.
            process.run([*_perf(counts), *words], **options).check(program.name)
            return read_counters(counts).features()

    def together(self, programs: Sequence[Program]) -> list[float]:
        """The time of each of two. Whichever ends first starts again, so that the other is never alone."""
        times: tuple[list[float], list[float]] = ([], [])
        with ExitStack() as stack:
            sides = [stack.enter_context(ExitStack()) for _ in programs]

            def start(side: int) -> process.Running:
                sides[side].close()
                options = self._options(programs[side], self.halves[side])
                return sides[side].enter_context(process.start(programs[side].words, **options))

            running = [start(0), start(1)]
            while not all(times):
                ended = [running.index(it) for it in select.select(running, [], [])[0]]
                for side in ended:
                    times[side].append(running[side].wait().check(programs[side].name).seconds)
                for side in () if all(times) else ended:
                    running[side] = start(side)
        return [statistics.fmean(it) for it in times]

    def _options(self, program: Program, cpus: Collection[int]) -> process.Options:
        return {
            "cwd": program.directory,
            "env": {**self.env, **_UNBOUND},
            "timeout": self.timeout,
            "cpus": cpus,
        }


def counting_obstacle() -> str | None:
    """Why `perf stat` cannot count here."""
    with scratch_folder() as folder:
        try:
            process.run([*_perf(folder / "counts"), "true"], timeout=60).check()
            read_counters(folder / "counts")
        except PerfloomError as error:
            return str(error).replace(str(folder / "counts"), "perf")
    return None


def _perf(output: Path) -> list[str]:
    return ["perf", "stat", "-e", _EVENTS, "-o", str(output), "--"]
