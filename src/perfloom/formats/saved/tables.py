"""What the tables of a saved file must hold. Other readers make theirs, and so cannot get these wrong."""

from collections.abc import Iterable

import polars as pl

from perfloom import limits
from perfloom.model.kernels import IDENTITY, LINES, MEASURES, completed
from perfloom.model.locations import LocationKind
from perfloom.model.validity import check_tables, require
from perfloom.text import valid_text

_LAUNCHES = pl.Schema({**IDENTITY, **dict.fromkeys(MEASURES, pl.Float64())})


def check_frames_and_locations(frames: pl.DataFrame, locations: pl.DataFrame) -> None:
    check_tables(frames, locations)
    limits.check_count(locations.height, limits.MOST_LOCATIONS, "locations")
    require(set(locations["kind"].unique()) <= set(LocationKind), "a location is of an unknown kind")
    require(
        not (locations["thread"].has_nulls() or locations["complete"].has_nulls()),
        "a location lacks its thread, or whether it is complete",
    )
    require(not (locations["thread"] < 0).any(), "a thread's number is negative")
    summed = locations["ranks"].cast(pl.Int64)
    require(not (summed < 1).any(), "a location sums up no ranks")
    limits.check_count(int(summed.sum()), limits.MOST_LOCATIONS, "ranks")


def check_names(names: Iterable[str | None]) -> None:
    """JSON can spell half of a character, which no table takes."""
    require(all(name == valid_text(name) for name in names if name), "a name is not valid Unicode")


def check_edges(edges: pl.DataFrame) -> None:
    ends = ("caller", "callee")
    require(
        all(edges.schema.get(end) == pl.String and not edges[end].has_nulls() for end in ends)
        and "calls" in edges.columns
        and all(dtype.is_numeric() for name, dtype in edges.schema.items() if name not in ends),
        "its call edges lack names or numbers",
    )


def kernel_tables(launches: pl.DataFrame, lines: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A measure that was added since the file was written is null, and one that is unknown is left out."""
    launches, lines = completed(_conformed(launches, _LAUNCHES)), _conformed(lines, LINES)
    require(
        launches.height > 0 and not (launches["name"].has_nulls() or lines["name"].has_nulls()),
        "a kernel has no name",
    )
    require(
        bool(launches["count"].is_between(1, 2**40).fill_null(False).all())
        and not (launches["time"] < 0).any(),
        "a kernel has a negative duration, or no launches",
    )
    return launches, lines


def _conformed(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    found = table.schema
    for name, dtype in schema.items():
        require(found.get(name, dtype) == dtype, f"its kernels' column {name!r} is not of the type {dtype}")
    absent = [pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in found]
    return table.with_columns(absent).select(schema.names())
