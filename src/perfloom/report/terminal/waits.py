"""The views of `perfloom trace waits`, `critical-path` and `what-if`."""

from collections.abc import Sequence

import polars as pl
from rich.console import Group, RenderableType
from rich.text import Text

from perfloom.analysis.critical import CriticalPath
from perfloom.analysis.hypothetical import WhatIf
from perfloom.analysis.wait_states import Waits
from perfloom.model.units import format_count, format_ranks, format_seconds, format_share, fraction
from perfloom.names import short_name
from perfloom.report.terminal.parts import bar, facts, one_line, plain, table

_CALLERS_SHOWN = 2
_RANKS_SHOWN = 4


def waits_view(waits: Waits, count: int) -> RenderableType:
    if not waits.waiting_s:
        return plain("No rank waits for another.")
    whole = waits.run_time_s * waits.ranks
    kinds = table(">Waiting", ">Share", "", ">Calls", "Kind")
    for kind, calls, time in waits.by_kind.filter(pl.col("count") > 0).iter_rows():
        kinds.add_row(*_amount(time, whole), f"{calls:,}", kind.replace("_", " "))

    # Ranks that cause about as much in one function share a line.
    time = pl.col("time_s")
    causes = (
        waits.rows.group_by("cause_call_path", "cause_rank", maintain_order=True)
        .agg(time.sum(), pl.col("indirect_s").sum(), pl.col("kind", "name").first())
        .group_by(
            "cause_call_path", major=2 * time >= time.max().over("cause_call_path"), maintain_order=True
        )
        .agg("cause_rank", pl.col("indirect_s").sum(), pl.col("kind", "name").first(), total=time.sum())
        .sort("total", descending=True, maintain_order=True)
    )
    blamed = table(">Causes", ">Share", "", ">Indirect", "On", "Mostly felt in", "*Work to blame")
    for row in causes.head(count or causes.height).iter_rows(named=True):
        blamed.add_row(
            *_amount(row["total"], whole),
            format_share(fraction(row["indirect_s"], row["total"])),
            format_ranks(row["cause_rank"], most_ranges=2),
            plain(short_name(row["name"])),
            _call_path(row["cause_call_path"]),
        )
    headline = (
        f"{format_count(waits.ranks, 'rank')} wait for {format_share(waits.waiting_s / whole)} of a run of "
        f"{format_seconds(waits.run_time_s)}; times are summed over ranks"
    )
    return Group(plain(headline, "dim"), kinds, "", blamed)


def critical_path_view(path: CriticalPath, count: int) -> RenderableType:
    grid = table(">On path", ">Share", "", ">Mean rank", ">Imbalance", "*Function")
    for row in path.rows.head(count or path.rows.height).iter_rows(named=True):
        grid.add_row(
            *_amount(row["time_s"], path.length_s),
            format_seconds(row["mean_s"]),
            format_seconds(row["imbalance_s"]),
            _call_path(row["call_path"]),
        )
    ranks = ", ".join(
        f"{format_share(time / path.length_s)} on rank {rank}"
        for rank, time in path.by_rank.head(_RANKS_SHOWN).iter_rows()
    )
    headline = f"{format_seconds(path.length_s)} in {format_count(path.segments.height, 'segment')}: {ranks}"
    return Group(plain(headline, "dim"), grid)


def what_if_view(result: WhatIf) -> RenderableType:
    change = "Saves" if result.gain >= 0 else "Costs"
    saved = abs(result.run_time_s - result.predicted_s)
    return facts(
        [
            ("Recorded", format_seconds(result.run_time_s)),
            ("Predicted", format_seconds(result.predicted_s)),
            (change, f"{format_seconds(saved)}, {format_share(abs(result.gain))} of the run"),
        ]
    )


def _amount(time: float, whole: float) -> tuple[str, str, Text]:
    return format_seconds(time), format_share(time / whole), bar(time / whole)


def _call_path(names: Sequence[str]) -> Text:
    """The function first, so that it is its callers that a narrow screen cuts off."""
    *callers, function = map(short_name, names[-_CALLERS_SHOWN - 1 :])
    return one_line(function).append(plain("".join(f" < {caller}" for caller in callers[::-1]), "dim"))
