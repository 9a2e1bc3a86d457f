"""Turns a Cube metric's rows into the model's cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perfloom._native.arrays import Floats, Indexes, Ints
from perfloom.errors import InvalidDataError
from perfloom.formats.cube.anchor import Record
from perfloom.model import units
from perfloom.model.metric import Aggregation, Cells, Metric

_AGGREGATIONS: dict[str, Aggregation] = {"MINDOUBLE": "min", "MAXDOUBLE": "max", "min": "min", "max": "max"}
_PRECISION = 1e-12
_UNSET = 1e200  # a minimum or maximum of nothing is the largest double


@dataclass(frozen=True)
class Axes:
    """The file's call paths, in pre-order, and its columns, with their places in the model."""

    parent: Indexes
    id: Ints
    node: Indexes
    location: Indexes

    @cached_property
    def by_family(self) -> Ints:
        """The order of inclusive rows: a root, then the children of each of its nodes together."""
        path = np.arange(len(self.parent))
        return np.argsort(np.where(self.parent < 0, path, self.parent), kind="stable")

    @cached_property
    def by_id(self) -> Ints:
        return np.argsort(self.id, kind="stable")

    def paths(self, metric_type: str, positions: Ints) -> Ints:
        """Each type of metric lists the call paths in an order of its own."""
        if metric_type == "INCLUSIVE":
            return self.by_family[positions]
        return self.by_id[positions] if metric_type == "SIMPLE" else positions


def metric_values(
    record: Record, positions: Ints, matrix: NDArray[Any], axes: Axes
) -> Iterator[tuple[Metric, Cells]]:
    """One metric for each number in a value."""
    inclusive = record.text("type") == "INCLUSIVE"
    path = axes.paths(record.text("type"), positions)
    for field in matrix.dtype.names or ():
        suffix = "" if field == "value" else f" ({field})"
        name = (record.label("uniq_name") or f"metric {record.text('id')}") + suffix
        aliases = tuple({record.label("disp_name") + suffix} - {name, suffix})
        unit, factor = _unit(record, field)
        with np.errstate(invalid="ignore"):
            values = matrix[field].astype(np.float64)
        usable = np.abs(values) < _UNSET
        if aggregation := _AGGREGATIONS.get(record.text("dtype").upper()) or _AGGREGATIONS.get(field):
            # Score-P stores its extremes of a visit's inclusive time as exclusive metrics.
            whole = inclusive or "inclusive" in record.label("disp_name").lower()
            metric = Metric(name, unit, aggregation, "inclusive" if whole else "exclusive", aliases=aliases)
            yield metric, _cells(path, np.where(usable, values, 0), axes, factor, aggregation)
            continue
        if not usable.all():
            raise InvalidDataError("a value is not finite")
        cells = _cells(
            *(_exclusive(path, values, axes) if inclusive else (path, values)), axes, factor, "sum"
        )
        yield Metric(name, unit, signed=bool((cells.value < 0).any()), aliases=aliases), cells


def _unit(record: Record, field: str) -> tuple[str | None, float]:
    if field == "count" or field.startswith("bin "):
        return units.COUNT, 1
    return units.base_unit(None if field in ("squares", "duration") else record.label("uom"))


def _exclusive(path: Ints, values: Floats, axes: Axes) -> tuple[Ints, Floats]:
    """What children have beyond their parent is kept as a negative value, so that totals stay the file's."""
    parent = axes.parent[path]
    paths = np.union1d(path, parent[parent >= 0])
    own = np.zeros((len(paths), values.shape[1]))
    own[np.searchsorted(paths, path)] = values
    children = np.flatnonzero(parent >= 0)
    children = children[np.argsort(parent[children], kind="stable")]
    callers, first = np.unique(parent[children], return_index=True)
    if len(callers):
        rows = np.searchsorted(paths, callers)
        whole = own[rows]
        rest = whole - np.add.reduceat(values[children], first)
        own[rows] = np.where(np.abs(rest) > _PRECISION * np.abs(whole), rest, 0)
    return paths, own


def _cells(path: Ints, values: Floats, axes: Axes, factor: float, aggregation: Aggregation) -> Cells:
    """Zero is what a location has where it never was. Putting the axes in order spares sorting the cells."""
    node = axes.node[path]
    for axis, places in enumerate((node, axes.location)):
        if (np.diff(places) < 0).any():
            values = values.take(np.argsort(places, kind="stable"), axis)
    present = values != 0
    location = np.broadcast_to(np.arange(values.shape[1], dtype=np.int32), values.shape)[present]
    nodes = np.repeat(np.sort(node), present.sum(axis=1))
    return Cells.build(nodes, location, values[present] * factor, aggregation)
