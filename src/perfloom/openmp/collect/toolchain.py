"""How measured programs are built and run."""

import os
import re
from dataclasses import dataclass

from perfloom.errors import MissingDependencyError, UsageError
from perfloom.openmp.frontend.flags import compilers, words

# Of gcc and clang, Intel, NVIDIA, Cray and IBM. Whole words: -mpopcnt and -qopenmp-simd start no threads.
_OPENMP_FLAG = re.compile(r"(?:-fopenmp|-qopenmp|-fiopenmp|-mp|-homp|-qsmp)(?:=.*)?")


@dataclass(frozen=True)
class Toolchain:
    """Words are split as a shell would, but no shell sees them."""

    compiler: str | None = None  # with its flags; -O2 and -fopenmp are added if it has none such
    offload: str | None = None  # further flags, for the GPU variants
    link: str | None = None  # the program's other sources, objects and libraries
    arguments: str | None = None
    repeats: int = 3
    timeout: float = 600
    rtol: float | None = None  # how far results may differ; by default that depends on their type

    def __post_init__(self) -> None:
        for text in (self.compiler, self.offload, self.link, self.arguments):
            words(text)
        if self.repeats < 1 or not self.timeout > 0:
            raise UsageError("the repeats and the time limit must be more than 0")

    def command(self, language: str, *, on_gpu: bool) -> list[str]:
        given = words(self.compiler) or next(iter(compilers(language)), list[str]())
        if not given:
            raise MissingDependencyError("measuring needs a compiler: install gcc, or name one with --cc")
        usual = ["-O2"] * (not any(it.startswith("-O") for it in given[1:]))
        usual += ["-fopenmp"] * (not any(map(_OPENMP_FLAG.fullmatch, given[1:])))
        return [*given, *usual, *(words(self.offload) if on_gpu else [])]


def load_warnings() -> list[str]:
    load, cpus = os.getloadavg()[0], os.cpu_count() or 1
    return [f"the machine is busy (load {load:.0f} on {cpus} CPUs), so measured times may mislead"] * (
        load > cpus
    )


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0))
