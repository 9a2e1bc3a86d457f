"""Locations: the threads, GPU streams and samplers on which something was measured."""

from enum import StrEnum
from functools import cache
from typing import Any

import numpy as np
import polars as pl


class LocationKind(StrEnum):
    THREAD = "thread"
    STREAM = "stream"
    SAMPLER = "sampler"  # records counters and runs no code of the program
    SUMMARY = "summary"  # several ranks in one


LOCATION_SCHEMA = pl.Schema(
    {
        "rank": pl.Int32,  # null for a summary, and for a sampler that belongs to no rank
        "thread": pl.Int32,  # counts a rank's locations from 0, which is its main thread
        "kind": pl.String,
        "name": pl.String,
        "host": pl.String,
        "ranks": pl.Int32,  # how many ranks a summary adds up
        "complete": pl.Boolean,  # false where part of the measurement is lost
    }
)
_DEFAULTS = {"thread": 0, "kind": LocationKind.THREAD.value, "complete": True}


def location_table(rank: Any, **columns: Any) -> pl.DataFrame:
    """Completes a table of locations. Columns beyond the standard ones are kept."""
    given = {"rank": rank, **columns}
    standard = [
        pl.Series(name, given.pop(name) if name in given else [_DEFAULTS.get(name)] * len(rank), dtype)
        for name, dtype in LOCATION_SCHEMA.items()
    ]
    return pl.DataFrame([*standard, *(pl.Series(name, values) for name, values in given.items())])


@cache
def single_location(ranks: int = 1) -> pl.DataFrame:
    """For a file that has one value a call path, summed over so many ranks."""
    if ranks == 1:
        return location_table([0])
    return location_table([None], kind=[LocationKind.SUMMARY.value], ranks=[ranks])


def count_ranks(locations: pl.DataFrame) -> int:
    return locations["rank"].drop_nulls().n_unique() + int(locations["ranks"].sum())


def rank_column(locations: pl.DataFrame) -> np.ndarray[Any, np.dtype[np.int32]]:
    """Each location's rank, or -1."""
    return locations["rank"].fill_null(-1).to_numpy()


def main_threads(locations: pl.DataFrame) -> np.ndarray[Any, np.dtype[np.bool_]]:
    """Whether each location is the first thread of its rank."""
    return ((locations["kind"] == LocationKind.THREAD.value) & (locations["thread"] == 0)).to_numpy()
