"""How measured programs are built and run."""

import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from perfloom.errors import MissingDependencyError, UsageError

_COMPILERS = {"c": ("CC", "gcc", "clang", "cc"), "c++": ("CXX", "g++", "clang++", "c++")}
_OPENMP_FLAGS = ("-fopenmp", "-qopenmp", "-fiopenmp", "-mp", "-homp", "-qsmp")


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
        variable, *names = _COMPILERS[language]
        given = words(self.compiler) or words(os.environ.get(variable)) or [*filter(shutil.which, names)][:1]
        if not given:
            raise MissingDependencyError(
                f"measuring needs a compiler: install {names[0]}, or name one with --cc"
            )
        usual = [
            flag for flag, kin in (("-O2", ("-O",)), ("-fopenmp", _OPENMP_FLAGS)) if not _has(given, kin)
        ]
        return [*given, *usual, *(words(self.offload) if on_gpu else [])]


def _has(command: Sequence[str], prefixes: tuple[str, ...]) -> bool:
    return any(it.startswith(prefixes) and not it.startswith("-fopenmp-") for it in command[1:])


def words(text: str | None) -> list[str]:
    try:
        return shlex.split(text or "")
    except ValueError as error:
        raise UsageError(f"{text!r} cannot be split into words: {str(error).lower()}") from None


def load_warnings() -> list[str]:
    load, cpus = os.getloadavg()[0], os.cpu_count() or 1
    return [f"the machine is busy (load {load:.0f} on {cpus} CPUs), so measured times may mislead"] * (
        load > cpus
    )


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0))
