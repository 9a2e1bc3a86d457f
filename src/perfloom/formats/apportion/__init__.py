"""From callers and callees to a profile with exact self costs and an estimated call tree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from perfloom._native.arrays import Bools, Floats, Indexes
from perfloom.errors import InvalidDataError
from perfloom.formats.apportion.flow import flow_of
from perfloom.formats.apportion.paths import choose_paths
from perfloom.model.arrays import distinct_rows, indexes
from perfloom.model.locations import single_location
from perfloom.model.metric import Cells, Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile
from perfloom.model.tree import CallTree
from perfloom.model.units import COUNT

# On an edge, these count its own calls. Any other metric there includes all that the callee calls.
CALLS = Metric("calls", COUNT)
PRIMITIVE_CALLS = Metric("primitive calls", COUNT)

_RESERVED_NAMES = ("function", "entered", "location", "caller", "callee", CALLS.name, "*")


def column_name(name: str) -> str:
    """For a metric that a file names: a name that is no other column's, and no pattern to Polars."""
    return f"{name} (metric)" if name in _RESERVED_NAMES or name.endswith("$") else name


def apportion(
    frames: pl.DataFrame,
    metrics: Sequence[Metric],
    costs: pl.DataFrame,
    edges: pl.DataFrame,
    origin: Origin,
    locations: pl.DataFrame | None = None,
) -> Profile:
    """Builds the profile. Functions are rows of `frames`, and the rows of both tables are added up.

    `costs` has `function`, `entered` (whether it may have callers that the file leaves out) and the self cost
    in each metric. `edges` has `caller`, `callee`, `calls` and each metric, null where unknown. With
    `locations`, both also have `location`.
    """
    if locations is None:
        locations = single_location()
        costs, edges = (table.with_columns(location=0) for table in (costs, edges))
    if costs.is_empty():
        raise InvalidDataError("it holds no measurements")
    names = [metric.name for metric in metrics]
    measured = list(dict.fromkeys([CALLS.name, *names]))
    edges = edges.cast(dict.fromkeys(measured, pl.Float64))
    costs = costs.with_columns(pl.col(names).cast(pl.Float64).fill_null(0))
    for table, columns in ((costs, names), (edges, measured)):
        if not table.select(pl.all_horizontal(pl.col(columns).abs() < 1e100).all()).item():
            raise InvalidDataError("a cost is out of range")

    edges_at = edges.partition_by("location", as_dict=True)
    parents, functions, places, values = [], [], [], []
    rows = 0
    for key, own in costs.partition_by("location", as_dict=True).items():
        parent, function, value = _paths(metrics, own, edges_at.get(key, edges.clear()), locations.height)
        parents.append(np.where(parent < 0, -1, parent + rows))
        functions.append(function)
        places.append(np.full(len(parent), key[0]))
        values.append(value)
        rows += len(parent)
    tree, node = CallTree.build(np.concatenate(parents), np.concatenate(functions), frames)
    location = np.concatenate(places)
    cells = {}
    for metric, value in zip(metrics, np.hstack(values), strict=True):
        kept = value != 0
        cells[replace(metric, signed=bool((value < 0).any()))] = Cells.build(
            node[kept], location[kept], value[kept]
        )
    call_edges = _by_name(edges, frames, measured)
    return Profile(tree=tree, locations=locations, values=cells, call_edges=call_edges, origin=origin)


def _by_name(edges: pl.DataFrame, frames: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """Merges by number, since grouping by text copies both names of every edge."""
    names, name_of = distinct_rows(frames.select("name"))
    ends = ("caller", "callee")
    merged = _merged(edges.with_columns(pl.Series(end, name_of).gather(edges[end]) for end in ends), columns)
    return merged.with_columns(names["name"].gather(merged[end]).alias(end) for end in ends)


def _merged(edges: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    return edges.group_by("caller", "callee", maintain_order=True).agg(
        pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()) for name in columns
    )


def _paths(
    metrics: Sequence[Metric], costs: pl.DataFrame, edges: pl.DataFrame, locations: int
) -> tuple[Indexes, Indexes, Floats]:
    """One location's call paths: parent, function, and a row of exclusive values for each metric."""
    names = [metric.name for metric in metrics]
    edges = _merged(
        edges.filter(pl.col("caller") != pl.col("callee")), list(dict.fromkeys([CALLS.name, *names]))
    )
    mentioned = [costs["function"].to_numpy(), edges["caller"].to_numpy(), edges["callee"].to_numpy()]
    present = np.unique(np.concatenate(mentioned))
    function, caller, callee = (indexes(np.searchsorted(present, each)) for each in mentioned)
    own = np.array([np.bincount(function, costs[name].to_numpy(), len(present)) for name in names])
    entered: Bools = np.bincount(function, costs["entered"].to_numpy(), len(present)) > 0
    flow = flow_of(
        caller,
        callee,
        edges[CALLS.name].fill_null(0).abs().to_numpy(),
        np.abs([edges[name].to_numpy() for name in names]),
        np.abs(own),
        entered,
        np.array([metric in (CALLS, PRIMITIVE_CALLS) for metric in metrics]),
    )
    paths = choose_paths(flow, float(np.abs(own[0]).sum()), locations)
    of_path = flow.callee[paths.edge[1:]]
    values = [
        _divide(cost, of_path, paths.shares(part), whole=metric.unit == COUNT)
        for metric, cost, part in zip(metrics, own, flow.part, strict=True)
    ]
    return indexes(paths.parent[1:]) - 1, indexes(present[of_path]), np.array(values)


def _divide(cost: Floats, function: Indexes, share: Floats, *, whole: bool) -> Floats:
    """Divides each function's cost among its paths, which are adjacent. Counts stay whole numbers."""
    value: Floats = cost[function] * (share / np.bincount(function, share)[function])
    if whole and (cost == cost.round()).all():
        running = pl.col("value").cum_sum().round()
        table = pl.DataFrame({"function": function, "value": value})
        return table.select((running - running.shift(fill_value=0)).over("function")).to_series().to_numpy()
    return value
