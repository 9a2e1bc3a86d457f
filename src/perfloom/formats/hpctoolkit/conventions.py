"""How both kinds of database name their code and their metrics."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from perfloom import limits
from perfloom._native import tree as scans
from perfloom._native.arrays import Bools, Indexes
from perfloom.errors import InvalidDataError
from perfloom.model import units
from perfloom.model.arrays import indexes, look_up
from perfloom.model.frames import FrameIndex, Kind
from perfloom.model.metric import Cells, Metric
from perfloom.model.tree import CallTree

UNKNOWN_FUNCTION = "<unknown procedure>"

_KINDS = {
    **dict.fromkeys(("<gpu copy>", "<gpu copyin>", "<gpu copyout>", "<gpu memset>"), Kind.COPY),
    **dict.fromkeys(("<no activity>", "<omp idle>", "<omp barrier wait>"), Kind.IDLE),
    **dict.fromkeys(("<program root>", "<thread root>", "<partial call paths>"), Kind.PLACEHOLDER),
    "<gpu kernel>": Kind.KERNEL,
}
_CLOCKS = ("REALTIME", "WALLCLOCK", "CPUTIME")
_WITH_UNIT = re.compile(r"(.+) \((\w+)\)")


class Frames(FrameIndex):
    """A database has each text once, and the table has it again for each frame, so their sum is bounded."""

    def __init__(self, file_size: int) -> None:
        super().__init__()
        self._file_size, self._characters = file_size, 0

    def add(
        self,
        name: str,
        kind: Kind = Kind.FUNCTION,
        file: str | None = None,
        line: int | None = None,
        module: str | None = None,
    ) -> int:
        self._characters += len(name) + len(file or "") + len(module or "")
        limits.check_expansion(self._file_size, self._characters)
        return super().add(name, kind, file, line, module)


def function_kind(name: str) -> Kind:
    return _KINDS.get(name, Kind.FUNCTION)


def base_name(path: str | None) -> str:
    return path.rpartition("/")[2] if path else "<unknown file>"


def line_name(file: str | None, line: int | None, kind: Kind = Kind.LINE) -> str:
    if not line:
        return kind.value
    return f"{'loop at ' * (kind == Kind.LOOP)}{base_name(file)}:{line}"


def build_tree(parent: ArrayLike, frame: ArrayLike, frames: pl.DataFrame) -> tuple[CallTree, Indexes, Bools]:
    """From rows with parents first. Also gives each row's node, and whether the row is that node itself.

    A line without a number says nothing, so it dissolves into the scope around it.
    """
    parents, frame_of_row = indexes(parent), indexes(frame)
    blank = frames.select((pl.col("kind") == Kind.LINE) & (pl.col("name") == Kind.LINE)).to_series()
    kept = ~blank.to_numpy()[frame_of_row] | (parents < 0)
    row = indexes(np.cumsum(kept) - 1)[scans.nearest_marked(parents, kept)]
    tree, node = CallTree.build(look_up(row, parents[kept]), frame_of_row[kept], frames)
    return tree, node[row], kept


def to_exclusive(inclusive: Cells, tree: CallTree, precision: float) -> Cells:
    """A difference below `precision` times the inclusive value is the file's rounding, and no cost."""
    own = inclusive.to_exclusive(tree)
    return own.where(own.value > precision * own.to_inclusive(tree).value)


def name_metrics(columns: Mapping[str, Cells]) -> dict[Metric, Cells]:
    """From names such as "CPUTIME (usec)". Clocks come first, and the first that ran is called "time"."""
    values: dict[str, tuple[Metric, Cells]] = {}
    for full_name in sorted(columns, key=lambda name: (not len(columns[name].value), _preference(name))):
        match = _WITH_UNIT.fullmatch(full_name)
        name, stated = match.groups() if match else (full_name, None)
        unit, factor = units.base_unit(stated or (units.COUNT if name.endswith(":COUNT") else None))
        names = ["time"] * (not values and _preference(full_name) < len(_CLOCKS)) + [name, full_name]
        name, *aliases = [each for each in dict.fromkeys(names) if each not in values] or [f"{name} (2)"]
        cells = columns[full_name]
        values[name] = Metric(name, unit, aliases=tuple(aliases)), cells._replace(value=cells.value * factor)
    if not values:
        raise InvalidDataError("the database holds no metric")
    return dict(values.values())


def _preference(name: str) -> int:
    event = re.sub(r"^\d+\.", "", name).partition(" (")[0]  # hpcprof numbers groups of measurements
    favoured = (*_CLOCKS, "GPUOP")
    return favoured.index(event) if event in favoured else len(favoured)
