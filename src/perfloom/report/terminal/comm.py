"""The view of `perfloom trace comm`."""

import numpy as np
import polars as pl
from rich.console import Group, RenderableType

from perfloom.model.units import BYTES, format_count, format_seconds, format_share, format_value
from perfloom.report.terminal.parts import bar, plain, table
from perfloom.report.terminal.strips import shades, sparkline

_MOST_BLOCKS = 16


def comm_view(
    matrix: pl.DataFrame, ranks: pl.DataFrame, sizes: pl.DataFrame, over_time: pl.DataFrame, most: int
) -> RenderableType:
    messages, volume = int(matrix["messages"].sum()), int(matrix["bytes"].sum())
    pairs = format_count(matrix.height, "pair")
    weight = "bytes" if volume else "messages"
    return Group(
        plain(
            f"{format_count(messages, 'message')}, {format_value(volume, BYTES)}, between {pairs} of ranks"
        ),
        "",
        *_heat_map(matrix, weight),
        "",
        _pairs(matrix, most),
        "",
        _ranks(ranks, most),
        "",
        _sizes(sizes),
        "",
        plain(f"{weight.capitalize()} sent, 0 s to {format_seconds(over_time['end_s'][-1])}  ", "dim")
        + sparkline(over_time[f"{weight}_sent"]),
    )


def _heat_map(matrix: pl.DataFrame, weight: str) -> list[RenderableType]:
    sender, receiver = (matrix[end].to_numpy().astype(np.int64) for end in ("sender", "receiver"))
    lowest, highest = int(min(sender.min(), receiver.min())), int(max(sender.max(), receiver.max()))
    size = (highest - lowest) // _MOST_BLOCKS + 1
    blocks = (highest - lowest) // size + 1
    cells = np.zeros((blocks, blocks))
    np.add.at(cells, ((sender - lowest) // size, (receiver - lowest) // size), matrix[weight].to_numpy())
    each = f", in blocks of {size:,} ranks" if size > 1 else ""
    most = format_value(cells.max(), BYTES if weight == "bytes" else None)
    lines: list[RenderableType] = [
        plain(f"{weight.capitalize()} from rows to columns{each}; the darkest is {most}", "dim")
    ]
    firsts, digits = [lowest + block * size for block in range(blocks)], len(str(highest))
    every = digits // 3 + 1
    lines.append(
        plain(" " * (digits + 1) + "".join(f"{first:<{3 * every}}" for first in firsts[::every]), "dim")
    )
    for first, row in zip(firsts, cells, strict=True):
        lines.append(plain(f"{first:>{digits}} ") + shades(row, cells.max(), 3))
    return lines


def _pairs(matrix: pl.DataFrame, most: int) -> RenderableType:
    grid = table(">Sender", ">Receiver", ">Messages", ">Bytes")
    ordered = matrix.sort("bytes", "messages", descending=True, maintain_order=True)
    for sender, receiver, messages, volume in ordered.head(most or matrix.height).iter_rows():
        grid.add_row(str(sender), str(receiver), f"{messages:,}", format_value(volume, BYTES))
    return Group(plain("The heaviest pairs" if 0 < most < matrix.height else "All pairs", "dim"), grid)


def _ranks(ranks: pl.DataFrame, most: int) -> RenderableType:
    grid = table(">Rank", ">Sends", ">Sent", ">Receives", ">Received")
    ordered = ranks.sort(
        pl.col("bytes_sent") + pl.col("bytes_received"), descending=True, maintain_order=True
    )
    for rank, sends, sent, receives, received in ordered.head(most or ranks.height).iter_rows():
        grid.add_row(
            str(rank), f"{sends:,}", format_value(sent, BYTES), f"{receives:,}", format_value(received, BYTES)
        )
    return Group(plain("The busiest ranks" if 0 < most < ranks.height else "All ranks", "dim"), grid)


def _sizes(sizes: pl.DataFrame) -> RenderableType:
    grid, total = (
        table(">Size from", ">to under", ">Messages", ">Share", "", ">Bytes"),
        sizes["messages"].sum(),
    )
    for low, high, messages, volume in sizes.filter(pl.col("messages") > 0).iter_rows():
        share = messages / total
        bounds = (format_value(bound, BYTES) for bound in (low, high))
        grid.add_row(*bounds, f"{messages:,}", format_share(share), bar(share), format_value(volume, BYTES))
    return grid
