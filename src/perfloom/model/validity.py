"""The rules of the model. Whatever a reader returns passes through here."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from perfloom._native import cells as cell_scans
from perfloom._native import spans as span_scans
from perfloom._native import tree as tree_scans
from perfloom.errors import InvalidDataError
from perfloom.model.arrays import frozen, within
from perfloom.model.frames import FRAME_SCHEMA
from perfloom.model.locations import LOCATION_SCHEMA
from perfloom.model.metric import Cells, Metric
from perfloom.model.part import COLLECTIVE_OPERATIONS, Part, ValueType
from perfloom.model.profile import Profile
from perfloom.model.tree import CallTree


def check_profile(profile: Profile) -> None:
    check_tables(profile.tree.frames, profile.locations)
    _check_tree(profile.tree)
    require(len(profile.values) > 0, "it has no metric")
    require(
        len({metric.name for metric in profile.values}) == len(profile.values), "two metrics share a name"
    )
    for metric, cells in profile.values.items():
        _check_cells(metric, cells, profile)


def check_tables(frames: pl.DataFrame, locations: pl.DataFrame) -> None:
    for table, schema, name in ((frames, FRAME_SCHEMA, "frames"), (locations, LOCATION_SCHEMA, "locations")):
        require(schema.items() <= table.schema.items(), f"the {name} lack a standard column")
    require(not frames["name"].has_nulls(), "a function has no name")
    require(locations.height > 0, "it has no locations")
    require(within(locations["rank"].drop_nulls().to_numpy(), 0, 2**31), "a rank is negative")


def _check_tree(tree: CallTree) -> None:
    require(len(tree.frame) == len(tree), "the call tree's columns differ in length")
    require(within(tree.frame, 0, tree.frames.height), "a node refers to a function that is not defined")
    try:
        tree_scans.shape(tree.parent)
    except ValueError as error:
        raise InvalidDataError(str(error)) from None


def _check_cells(metric: Metric, cells: Cells, profile: Profile) -> None:
    about = f"metric {metric.name!r}"
    require(
        len(cells.node) == len(cells.location) == len(cells.value), f"the columns of {about} differ in length"
    )
    require(within(cells.node, 0, len(profile.tree)), f"{about} has a value at a node that does not exist")
    require(
        within(cells.location, 0, profile.locations.height), f"{about} has a value at an unknown location"
    )
    require(cell_scans.in_order(cells.node, cells.location), f"the values of {about} are not in order")
    if metric.additive:
        require(metric.scope == "exclusive", f"{about} is additive but not stored as exclusive")
        with np.errstate(over="ignore", invalid="ignore"):
            require(bool(np.isfinite(cells.value.sum())), f"{about} has a value that is not finite")
        if not metric.signed and cells.value.min(initial=0) < 0:
            name = profile.tree.names[int(cells.node[cells.value.argmin()])]
            raise InvalidDataError(f"{about} is negative at {name!r}")


def check_part(part: Part, frames: int, counters: int, communicators: int) -> None:
    """Also makes the part's columns read-only."""
    for name, table in part.tables().items():
        require(
            len({len(frozen(column)) for column in table}) == 1, f"the columns of {name} differ in length"
        )
    try:
        invalid = span_scans.first_invalid(*part.spans, part.paths.parent)
    except ValueError as error:
        raise InvalidDataError(str(error)) from None
    require(invalid < 0, f"span {invalid} is not nested rightly")

    spans, labels = len(part.spans.start), len(part.labels)
    waiting = (part.sends, part.receives, part.collectives)
    references: list[tuple[str, NDArray[Any], int, int]] = [
        ("function", part.paths.frame, 0, frames),
        ("counter", part.samples.counter, 0, counters),
        ("operation", part.collectives.operation, 0, len(COLLECTIVE_OPERATIONS)),
        ("instant", part.attributes.instant, -1, len(part.instants.time)),
        ("label", part.attributes.value[part.attributes.type == ValueType.LABEL], 0, labels),
        *(("label", table.name, 0, labels) for table in (part.states, part.instants, part.attributes)),
        *(
            ("span", table.span, -1, spans)
            for table in (*waiting, part.samples, part.instants, part.attributes)
        ),
        *(("span", table.wait_span, -1, spans) for table in waiting),
        *(("communicator", table.communicator, -1, communicators) for table in waiting),
    ]
    for name, column, low, high in references:
        require(within(column, low, high), f"a record refers to a {name} that is not defined")
    require(within(part.sends.bytes, 0, 2**62), "a message has an impossible size")
    require(bool((part.states.end >= part.states.start).all()), "a state ends before it starts")


def require(condition: bool, cause: str) -> None:
    if not condition:
        raise InvalidDataError(cause)
