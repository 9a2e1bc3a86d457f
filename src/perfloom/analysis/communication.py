"""Point-to-point traffic."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from perfloom._native.arrays import Ints
from perfloom.analysis.bins import bin_table, check_bins, time_edges
from perfloom.errors import UsageError
from perfloom.model.locations import rank_column
from perfloom.model.part import Part
from perfloom.model.trace import Trace, require_trace

_TOTALS = ("messages_sent", "bytes_sent", "messages_received", "bytes_received")
_LABEL = "Counting messages"


def comm_matrix(trace: Trace) -> pl.DataFrame:
    """`sender`, `receiver`, `messages` and `bytes` for each pair of ranks with traffic."""
    pieces = list(require_trace(trace).map(_sent_by_peer, _LABEL))
    receiver, messages, size = (np.concatenate(column) for column in zip(*pieces, strict=True))
    sender = np.repeat(rank_column(trace.locations), [len(piece[0]) for piece in pieces])
    pairs = pl.DataFrame(
        {"sender": sender, "receiver": receiver.astype(np.int32), "messages": messages, "bytes": size}
    ).filter(pl.col("sender") >= 0, pl.col("receiver") >= 0)
    if pairs.is_empty():
        require_messages(trace)
        raise UsageError("the trace's messages do not name their ranks; record it with its communicators")
    return pairs.group_by("sender", "receiver").sum().sort("sender", "receiver")


def comm_by_process(trace: Trace) -> pl.DataFrame:
    """`rank`, `messages_sent`, `bytes_sent`, `messages_received` and `bytes_received` of every rank.

    These are the sums of the matrix, so a message counts as received once it is sent.
    """
    return matrix_sums(comm_matrix(trace), trace.locations["rank"])


def matrix_sums(matrix: pl.DataFrame, ranks: pl.Series) -> pl.DataFrame:
    table = ranks.drop_nulls().unique().to_frame("rank")
    for end, suffix in (("sender", "_sent"), ("receiver", "_received")):
        sums = matrix.group_by(rank=end).agg(pl.col("messages", "bytes").sum().name.suffix(suffix))
        table = table.join(sums, "rank", "left")
    return table.fill_null(0).sort("rank")


def comm_over_time(trace: Trace, *, bins: int = 50) -> pl.DataFrame:
    """The totals of `comm_by_process` in each `bin` of time, which lasts from `start_s` to `end_s`.

    A send counts when it is posted, and a receive when it completes.
    """
    require_messages(trace)
    edges = time_edges(trace, bins)
    totals = np.zeros((len(_TOTALS), bins), np.int64)
    for of_part in trace.map(partial(_traffic_by_bin, edges[1:-1]), _LABEL):
        totals += of_part
    return bin_table(edges).with_columns(**dict(zip(_TOTALS, totals, strict=True)))


def message_histogram(trace: Trace, *, bins: int | None = None) -> pl.DataFrame:
    """The `messages`, and their `bytes`, whose size is at least `low` and under `high`.

    The bins are powers of two. With `bins` there are so many of one width, and the last includes its `high`.
    """
    if bins is not None:
        check_bins(bins)
    pieces = require_trace(trace).map(_sent_by_size, _LABEL)
    size, messages, volume = (np.concatenate(column) for column in zip(*pieces, strict=True))
    if not size.size:
        require_messages(trace)
    edges: NDArray[Any]
    if bins is None:
        least, most = int(size.min()).bit_length(), int(size.max()).bit_length()
        edges = np.array([2**power // 2 for power in range(least, most + 2)])
    else:
        edges = np.histogram_bin_edges(size, bins)
    slot = np.searchsorted(edges[1:-1], size, "right")
    return pl.DataFrame(
        {
            "low": edges[:-1],
            "high": edges[1:],
            "messages": _sums(slot, messages, len(edges) - 1),
            "bytes": _sums(slot, volume, len(edges) - 1),
        }
    )


def require_messages(trace: Trace) -> None:
    if not require_trace(trace).counts["sends"]:
        raise UsageError("the trace has no point-to-point messages; record it with MPI tracing on")


def _sent_by_peer(part: Part) -> tuple[Ints, Ints, Ints]:
    return _tally(part.sends.peer, part.sends.bytes)


def _sent_by_size(part: Part) -> tuple[Ints, Ints, Ints]:
    return _tally(part.sends.bytes, part.sends.bytes)


def _tally(key: NDArray[Any], size: Ints) -> tuple[Ints, Ints, Ints]:
    """The distinct keys, with the number of messages and the bytes of each."""
    distinct, messages = np.unique(key, return_counts=True)
    return distinct, messages, _sums(np.searchsorted(distinct, key), size, len(distinct))


def _traffic_by_bin(inner_edges: Ints, part: Part) -> Ints:
    rows, bins = [], len(inner_edges) + 1
    for messages in (part.sends, part.receives):
        slot = np.searchsorted(inner_edges, messages.time, "right")
        rows += [np.bincount(slot, minlength=bins), _sums(slot, np.maximum(messages.bytes, 0), bins)]
    return np.array(rows)


def _sums(slot: Ints, values: Ints, size: int) -> Ints:
    """Exact, unlike `bincount`."""
    sums = np.zeros(size, np.int64)
    # Native columns are `long long`, which NumPy adds to `long` by a path that is 25 times slower.
    np.add.at(sums, slot, values.view(np.int64))
    return sums
