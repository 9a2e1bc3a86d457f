"""Equal slices of a trace's time."""

import numpy as np
import polars as pl

from perfloom._native.arrays import Ints
from perfloom.errors import UsageError
from perfloom.model.trace import Trace

_MOST_BINS = 10_000


def check_bins(bins: int) -> None:
    if not 1 <= bins <= _MOST_BINS:
        raise UsageError(f"the number of bins must be from 1 to {_MOST_BINS:,}, not {bins:,}")


def time_edges(trace: Trace, bins: int) -> Ints:
    """Whole nanoseconds from the first event to the last."""
    check_bins(bins)
    first, last = trace.extent
    return np.array([first + (last - first) * edge // bins for edge in range(bins + 1)], np.int64)


def bin_table(edges: Ints) -> pl.DataFrame:
    """`bin`, and its `start_s` and `end_s` in seconds from the first event."""
    seconds = (edges - edges[0]) / 1e9
    number = np.arange(len(edges) - 1, dtype=np.int32)
    return pl.DataFrame({"bin": number, "start_s": seconds[:-1], "end_s": seconds[1:]})
