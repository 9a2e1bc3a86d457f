"""What a metric is, and its sparse values."""

import sys
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from perfloom._native import cells as scans
from perfloom._native.arrays import Bools, Floats, Indexes
from perfloom.errors import InvalidDataError
from perfloom.model.arrays import indexes, within
from perfloom.model.tree import CallTree

# Inclusive values at the end of a deep path alone would fill in depth times locations cells.
_CELLS_ALWAYS_ALLOWED, _LARGEST_GROWTH = 2**22, 64

Aggregation: TypeAlias = Literal["sum", "min", "max", "mean"]
Scope: TypeAlias = Literal["exclusive", "inclusive"]


@dataclass(frozen=True)
class Metric:
    """A quantity measured at call paths and locations.

    An additive metric stores exclusive values, and a missing value is zero. Any other is stored as the file
    gave it, in its `scope`, and a missing value is unknown.
    """

    name: str
    unit: str | None = None
    aggregation: Aggregation = "sum"  # how the values of several locations combine
    scope: Scope = "exclusive"
    signed: bool = False  # an additive metric may be negative only if this is set
    statistic_of: str | None = None  # the metric of which this is the minimum, maximum or mean over ranks
    aliases: tuple[str, ...] = ()  # other names that find it, such as the file's own

    @property
    def additive(self) -> bool:
        return self.aggregation == "sum"


def inclusive_name(name: str) -> str:
    return f"{name} (inc)"


def in_both_scopes(metric: Metric, aggregation: Aggregation) -> tuple[Metric, Metric]:
    """The twins that hold a quantity's exclusive and inclusive values once these no longer add up."""
    exclusive = Metric(metric.name, metric.unit, aggregation)
    return exclusive, replace(exclusive, name=inclusive_name(metric.name), scope="inclusive")


class Cells(NamedTuple):
    """One metric's values, sorted by node and then by location, each pair at most once."""

    node: Indexes
    location: Indexes
    value: Floats

    @classmethod
    def build(
        cls, node: ArrayLike, location: ArrayLike, value: ArrayLike, aggregation: Aggregation = "sum"
    ) -> "Cells":
        """Takes rows in any order, and one location for all if that is a number.

        Rows of the same node and location are aggregated. NaN means no value.
        """
        nodes, values = indexes(node), np.ascontiguousarray(value, np.float64)
        cells = cls(nodes, indexes(np.broadcast_to(location, nodes.shape)), values)
        if len(values) != len(nodes) or not all(within(column, 0, 2**31) for column in cells[:2]):
            raise InvalidDataError("a value belongs to no node or location")
        if np.isnan(values).any():
            cells = cells.where(~np.isnan(values))
        if scans.in_order(cells.node, cells.location):
            return cells
        return cells._summed() if aggregation == "sum" else cells._aggregated(aggregation)

    @classmethod
    def from_dense(cls, values: ArrayLike) -> "Cells":
        """From a matrix of nodes by locations, without its zeros."""
        matrix = np.asarray(values, np.float64)
        node, location = np.nonzero(matrix)
        return cls.build(node, location, matrix[node, location])

    def joined(self, other: "Cells") -> "Cells":
        """The cells of both, added up where they meet. Neither has to be in order."""
        node, location = np.r_[self.node, other.node], np.r_[self.location, other.location]
        return Cells.build(node, location, np.r_[self.value, other.value])

    def where(self, kept: Bools | slice) -> "Cells":
        return Cells(self.node[kept], self.location[kept], self.value[kept])

    def by_node(self, nodes: int) -> Floats:
        return _sums(self.node, self.value, nodes)

    def by_location(self, locations: int) -> Floats:
        return _sums(self.location, self.value, locations)

    def to_inclusive(self, tree: CallTree) -> "Cells":
        return Cells(*scans.to_inclusive(tree.parent, *self, self._location_count(), sys.maxsize))

    def to_exclusive(self, tree: CallTree) -> "Cells":
        """From inclusive values. A node with no value, or less than its children have, gets zero."""
        most = _CELLS_ALWAYS_ALLOWED + _LARGEST_GROWTH * len(self.node)
        try:
            return Cells(*scans.to_exclusive(tree.parent, *self, self._location_count(), most))
        except ValueError as error:
            raise InvalidDataError(str(error)) from None

    def _location_count(self) -> int:
        return int(self.location.max(initial=0)) + 1

    def _summed(self) -> "Cells":
        return Cells(*scans.sum_duplicates(*self, int(self.node.max()) + 1, self._location_count()))

    def _aggregated(self, aggregation: Aggregation) -> "Cells":
        order = np.lexsort((self.location, self.node))
        node, location, value = self.node[order], self.location[order], self.value[order]
        first = np.flatnonzero(np.r_[True, (np.diff(node) != 0) | (np.diff(location) != 0)])
        reduce = {"min": np.minimum, "max": np.maximum, "mean": np.add}[aggregation].reduceat
        counts = np.diff(first, append=len(value)) if aggregation == "mean" else 1
        return Cells(node[first], location[first], reduce(value, first) / counts)


def _sums(index: Indexes, value: Floats, size: int) -> Floats:
    return np.bincount(index, value, size).astype(np.float64, copy=False)
