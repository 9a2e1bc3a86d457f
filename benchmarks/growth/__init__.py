"""Does each reader's time and memory grow in step with its input?

A case is a function in a module of this package. It writes an input of a given size into a folder and returns
its path. It is measured at its usual size, which should take about a tenth of a second, and at ten times it.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import perfloom as pf

Writer = Callable[[Path, int], Path]
_CASES: dict[str, "Case"] = {}


def read_whole(path: Path) -> None:
    pf.analysis.top(pf.read(path))


@dataclass(frozen=True)
class Case:
    write: Writer
    usual: int
    parse: Callable[[Path], object]


def case(usual: int, parse: Callable[[Path], object] = read_whole) -> Callable[[Writer], Writer]:
    def register(write: Writer) -> Writer:
        assert write.__name__ not in _CASES, f"two cases are named {write.__name__}"
        _CASES[write.__name__] = Case(write, usual, parse)
        return write

    return register


def all_cases() -> dict[str, Case]:
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{__name__}.{module.name}")
    return dict(_CASES)
