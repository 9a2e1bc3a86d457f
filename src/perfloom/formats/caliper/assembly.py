"""Makes a profile of Caliper's records, whichever kind of file they came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from perfloom import limits
from perfloom._native.arrays import Floats, Indexes
from perfloom.errors import InvalidDataError
from perfloom.formats.caliper.metrics import Column, metric_values
from perfloom.model.arrays import indexes, within
from perfloom.model.frames import OUTSIDE_ANY_REGION, FrameIndex, Kind
from perfloom.model.locations import location_table, single_location
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile
from perfloom.model.tree import CallTree
from perfloom.names import UNKNOWN_NAME

RANK = "mpi.rank"
THREADS = ("omp.thread.id", "pthread.id")
CALL_PATH = "source.function#callpath.address"
# Attributes that name one more level below a record's regions, the first present one counting.
LEAVES = {
    "cupti.kernel.name": Kind.KERNEL,
    "rocm.kernel.name": Kind.KERNEL,
    "cupti.activity.kind": Kind.COPY,
    "rocm.activity": Kind.COPY,
}
SAMPLED_FUNCTION = "source.function#cali.sampler.pc"

# Each column is worked on for all records and call paths, however few of them have a value in it.
_CELLS_ALWAYS, _CELLS_A_VALUE = 2**24, 100
_MOST_SHARED_PATHS = 2000

_Row: TypeAlias = tuple[int, str, Kind]  # parent, name and kind


@dataclass
class Paths:
    """The call paths of a file, each made once."""

    _rows: dict[_Row, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self._rows)

    def child(self, parent: int, name: str, kind: Kind = Kind.FUNCTION) -> int:
        """A sample whose address Caliper could not resolve has an empty name."""
        return self._rows.setdefault((parent, name or UNKNOWN_NAME, kind), len(self._rows))

    def or_outside(self, path: int) -> int:
        """Records with no path, -1, are kept under a root of their own."""
        return path if path >= 0 else self.child(-1, OUTSIDE_ANY_REGION, Kind.PLACEHOLDER)

    def tree(self) -> tuple[CallTree, Indexes]:
        rows = tuple(self._rows)
        return _shared_tree(rows) if len(rows) <= _MOST_SHARED_PATHS else _tree(rows)


def _tree(rows: tuple[_Row, ...]) -> tuple[CallTree, Indexes]:
    frames = FrameIndex()
    frame = [frames.add(name, kind) for _, name, kind in rows]
    return CallTree.build([parent for parent, _, _ in rows], frame, frames.table())


# The runs of an ensemble mostly have the same small tree, which is then built and held once.
_shared_tree = lru_cache(16)(_tree)


@dataclass(frozen=True)
class Records:
    """`path`, `rank`, `thread` and the columns have one value a record."""

    paths: Paths
    path: Indexes
    rank: Floats | None
    thread: Floats | None
    columns: Sequence[Column]
    metadata: Mapping[str, Any]
    warnings: Sequence[str] = ()


def check_table(columns: int, rows: int, given: int) -> None:
    """`given` is the number of values that the file holds."""
    limits.check_count(columns, limits.MOST_METRICS, "columns")
    if columns * rows > _CELLS_ALWAYS and columns * rows > _CELLS_A_VALUE * (given + rows):
        raise InvalidDataError(f"its {columns:,} columns are nearly empty, which is past the limit")


def assemble(records: Records) -> Profile:
    if not len(records.path):
        raise InvalidDataError("it holds no records")
    if not records.columns:
        raise InvalidDataError("its records hold no metric; record with a timer, as CALI_CONFIG=spot does")
    check_table(len(records.columns), len(records.paths), len(records.columns) * len(records.path))
    tree, node_of_path = records.paths.tree()
    locations, location = _locate(records)
    summed_ranks = locations["ranks"][0] or 1
    values, warnings = metric_values(
        records.columns, tree, node_of_path[records.path], location, summed_ranks
    )
    origin = Origin(metadata=records.metadata, warnings=(*records.warnings, *warnings))
    return Profile(tree=tree, locations=locations, values=values, origin=origin)


def _locate(records: Records) -> tuple[pl.DataFrame, Indexes]:
    rank, own_rank = records.rank, _whole(records.metadata.get(RANK))
    if rank is None or np.isnan(rank).all():
        size = _whole(records.metadata.get("mpi.world.size")) or _whole(records.metadata.get("jobsize")) or 1
        if (own_rank is None and size > 1) or (not own_rank and records.thread is None):
            return single_location(size if own_rank is None else 1), np.zeros(len(records.path), np.int32)
        rank = np.full(len(records.path), float(own_rank or 0))
    elif np.isnan(rank).any():
        # Before MPI_Init a process does not know its rank. That is harmless only where the file has one rank.
        rank = np.nan_to_num(rank, nan=np.nanmin(rank) if np.nanmin(rank) == np.nanmax(rank) else -1)
    if not within(rank, -1, limits.MOST_LOCATIONS):
        raise InvalidDataError(f"{RANK} is not between 0 and {limits.MOST_LOCATIONS:,}")

    code = rank.astype(np.int32) + 1
    if records.thread is None:
        present = np.bincount(code) > 0
        ranks, location = np.flatnonzero(present) - 1, indexes(np.cumsum(present) - 1)[code]
    else:
        _, thread = np.unique(np.nan_to_num(records.thread), return_inverse=True)
        pairs, inverse = np.unique(code.astype(np.int64) << 32 | thread, return_inverse=True)
        ranks, location = (pairs >> 32) - 1, indexes(inverse)
    threads = np.arange(len(ranks)) - np.searchsorted(ranks, ranks)
    return location_table([each if each >= 0 else None for each in ranks.tolist()], thread=threads), location


def _whole(value: Any) -> int | None:
    text = str(value)
    return int(text) if text.isdecimal() and len(text) < 9 else None
