"""The profile: costs by call path and location."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from perfloom._native.arrays import Floats
from perfloom.errors import UsageError
from perfloom.model.aggregate import aggregate, select_locations
from perfloom.model.arithmetic import Operator, combine, with_number
from perfloom.model.arrays import frozen
from perfloom.model.conditions import Ranks, nodes_meeting
from perfloom.model.derive import derive, select_metrics
from perfloom.model.filter import filter_nodes, squash, subtree
from perfloom.model.group import group_by
from perfloom.model.invert import invert
from perfloom.model.metric import Aggregation, Cells, Metric, Scope, inclusive_name
from perfloom.model.origin import Recording
from perfloom.model.profile_tables import pandas_table, profile_table
from perfloom.model.prune import prune
from perfloom.model.query import Query, QuerySpec
from perfloom.model.reshape import EDGES_LOST
from perfloom.model.tree import CallTree


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Profile(Recording):
    """A call tree, its locations, and the values of some metrics at both.

    `values` lists the metrics with their cells. The first that is additive and not all zero is the default,
    so readers put total time first. A profile from a format that holds only callers and callees has its
    exact edges in `call_edges` (`caller`, `callee`, `calls` and a column a metric), and its tree is an
    estimate.
    """

    tree: CallTree
    values: Mapping[Metric, Cells]
    call_edges: pl.DataFrame | None = None

    def __post_init__(self) -> None:
        for cells in self.values.values():
            for column in cells:
                frozen(column)

    @classmethod
    def from_lists(cls, *lists: Any) -> "Profile":
        """From nested lists that each start with the caller, as in `["main", ["solve", "dot"], ("io", 2.5)]`.

        A node's exclusive "time" is 1, unless it is paired with a number.
        """
        from perfloom.model.building import from_lists

        return from_lists(lists)

    @classmethod
    def from_frame(cls, frame: Any, *, metrics: Sequence[str | Metric] | None = None) -> "Profile":
        """From a Polars or pandas table with a `path` column, or with `node`, `parent` and `name`.

        A path is a list of names, or a string with ";" between them. `rank` and `thread` are optional. The
        other numeric columns become additive metrics of unknown unit, unless `metrics` says otherwise.
        """
        from perfloom.model.building import from_frame

        return from_frame(frame, metrics)

    def __repr__(self) -> str:
        names = ", ".join(metric.name for metric in self.metrics)
        return f"<Profile of {len(self.tree):,} nodes on {self.locations.height:,} locations: {names}>"

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return tuple(self.values)

    @property
    def estimated(self) -> bool:
        """Whether the call paths are apportioned from a call graph instead of measured."""
        return self.call_edges is not None or EDGES_LOST in self.warnings

    @cached_property
    def default_metric(self) -> Metric:
        return min(self.values, key=lambda metric: (not metric.additive, not self.values[metric].value.any()))

    def metric(self, name: str | Metric | None = None) -> Metric:
        """Finds a metric by its name or an alias. None is the default metric."""
        if name is None:
            return self.default_metric
        wanted = name.name if isinstance(name, Metric) else name
        if wanted not in self._named:
            known = ", ".join(repr(metric.name) for metric in self.values)
            raise UsageError(f"there is no metric {wanted!r}; there are: {known}")
        return self._named[wanted]

    @cached_property
    def _named(self) -> dict[str, Metric]:
        aliases = {alias: metric for metric in reversed(self.metrics) for alias in metric.aliases}
        return aliases | {metric.name: metric for metric in reversed(self.metrics)}

    def additive_metric(self, name: str | Metric | None, purpose: str) -> Metric:
        """Like `metric`, for a purpose that adds values up."""
        found = self.metric(name)
        if not found.additive:
            usable = ", ".join(repr(metric.name) for metric in self.values if metric.additive) or "none here"
            raise UsageError(
                f"{purpose} needs a metric that adds up, and {found.name!r} does not; use: {usable}"
            )
        return found

    def cells(self, metric: str | Metric | None = None, scope: Scope = "exclusive") -> Cells:
        """The values by node and location. A metric that is not additive has none outside its own scope."""
        found = self.metric(metric)
        stored = self.values[found]
        if scope == found.scope:
            return stored
        if found.additive:
            return stored.to_inclusive(self.tree)
        twin = self.inclusive_twin(found)
        return self.values[twin] if twin else Cells.build([], [], [])

    def inclusive_twin(self, metric: Metric) -> Metric | None:
        """The metric that stores the inclusive values of one that cannot derive them, such as a ratio."""
        if metric.additive or metric.scope == "inclusive":
            return None
        wanted = (inclusive_name(metric.name), "inclusive")
        return next((other for other in self.values if (other.name, other.scope) == wanted), None)

    def has_scope(self, metric: Metric, scope: Scope) -> bool:
        return metric.additive or metric.scope == scope or self.inclusive_twin(metric) is not None

    def exclusive(self, metric: str | Metric | None = None) -> Floats:
        """Each node's own value, aggregated over locations. NaN where it is unknown."""
        return self._by_node(self.metric(metric), "exclusive")

    def inclusive(self, metric: str | Metric | None = None) -> Floats:
        """Each node's value with all that it calls, aggregated over locations. NaN where it is unknown."""
        return self._by_node(self.metric(metric), "inclusive")

    def total(self, metric: str | Metric | None = None) -> float:
        return float(self.values[self.additive_metric(metric, "a total")].value.sum())

    def table(self, *, by_location: bool = False) -> pl.DataFrame:
        """One row a node, with the tree's columns, and "time" (exclusive) and "time (inc)" for each metric.

        With `by_location`, one row for each node and location that has a value.
        """
        return profile_table(self, by_location)

    def to_pandas(self) -> Any:
        """The table with a row for every node and location, indexed like Hatchet's: node, rank, thread."""
        return pandas_table(self)

    def filter(
        self, condition: pl.Expr, *, ranks: Ranks = "sum", drop: bool = False, squash: bool = True
    ) -> "Profile":
        """Keeps the nodes whose row of `table()` meets a condition, and merges paths that become equal.

        A removed node's cost goes to its nearest kept ancestor, or else to the root "(filtered out)"; `drop`
        discards it. `ranks` says on what the condition must hold: the "sum" or the "mean" over locations, or
        "any" or "all" of them. Without `squash`, removed nodes stay in the tree, empty.
        """
        return filter_nodes(self, nodes_meeting(self, condition, ranks), drop=drop, squash=squash)

    def query(
        self, query: QuerySpec, *, ranks: Ranks | None = None, drop: bool = False, squash: bool = True
    ) -> "Profile":
        """Like `filter`, for the nodes on the call paths that match a query in Hatchet's language.

        `ranks` must be given if the query tests a metric and there are several locations.
        """
        kept = np.zeros(len(self.tree), bool)
        kept[Query(query).nodes(self, ranks=ranks)] = True
        return filter_nodes(self, kept, drop=drop, squash=squash)

    def squash(self) -> "Profile":
        """Removes the nodes that a filter or a query has emptied and left in place."""
        return squash(self)

    def prune(
        self, *, min_share: float = 0, depth: int | None = None, metric: str | None = None, drop: bool = False
    ) -> "Profile":
        """Removes subtrees with less than `min_share` of the total, and all but the first `depth` levels."""
        return prune(self, min_share, depth, metric, drop)

    def subtree(self, root: int | str | pl.Expr) -> "Profile":
        """What is below a node, or below all nodes that have a name or meet a condition."""
        return subtree(self, root)

    def invert(self, *, depth: int | None = None) -> "Profile":
        """The bottom-up tree: a root's inclusive value is a function's own cost, split among its callers."""
        return invert(self, depth)

    def group_by(self, by: str | pl.Expr) -> "Profile":
        """Names each node by a column or an expression, and folds calls within a group into their caller."""
        return group_by(self, by)

    def select_locations(self, condition: pl.Expr | None = None, /, **equal: Any) -> "Profile":
        """By a condition on `locations`, or by values, as in `rank=[0, 1], thread=0`."""
        return select_locations(self, condition, equal)

    def aggregate(self, by: str | Sequence[str] | None = None, *, how: Aggregation = "sum") -> "Profile":
        """Combines all locations, or those that agree in some columns of `locations`, such as "rank".

        `how` applies to additive metrics. Any other is aggregated in its own way.
        """
        return aggregate(self, by, how)

    def select_metrics(self, *names: str) -> "Profile":
        """Keeps these metrics, in this order."""
        return select_metrics(self, names)

    def derive(
        self, name: str, expression: pl.Expr, *, unit: str | None = None, additive: bool = False
    ) -> "Profile":
        """Adds or replaces a metric, computed at each node and location from the columns of `table()`.

        Set `additive` if the values add up over nodes and locations, as costs do and ratios do not.
        """
        return derive(self, name, expression, unit, additive)

    def __add__(self, other: "Profile | float") -> "Profile":
        return self._operate("+", other)

    def __radd__(self, other: float) -> "Profile":
        return self._operate("+", other, reflected=True)

    def __sub__(self, other: "Profile | float") -> "Profile":
        return self._operate("-", other)

    def __rsub__(self, other: float) -> "Profile":
        return self._operate("-", other, reflected=True)

    def __mul__(self, other: "Profile | float") -> "Profile":
        return self._operate("*", other)

    def __rmul__(self, other: float) -> "Profile":
        return self._operate("*", other, reflected=True)

    def __truediv__(self, other: "Profile | float") -> "Profile":
        return self._operate("/", other)

    def __rtruediv__(self, other: float) -> "Profile":
        return self._operate("/", other, reflected=True)

    def _operate(self, operator: Operator, other: object, *, reflected: bool = False) -> "Profile":
        if isinstance(other, Profile):
            return combine(self, operator, other)
        if isinstance(other, Real):
            return with_number(self, operator, float(other), number_first=reflected)
        raise TypeError(f"a profile combines with a profile or a number, not a {type(other).__name__}")

    def _by_node(self, metric: Metric, scope: Scope) -> Floats:
        if metric.additive:
            own = self.values[metric].by_node(len(self.tree))
            return own if scope == "exclusive" else self.tree.subtree_sums(own)
        cells = self.cells(metric, scope)
        merged = Cells.build(cells.node, 0, cells.value, metric.aggregation)
        by_node = np.full(len(self.tree), np.nan)
        by_node[merged.node] = merged.value
        return by_node
