"""Cuts a trace by time, region or location."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from perfloom.errors import UsageError
from perfloom.model.cut.partners import Turns, agree_on_turns, count_turns, rows_in_turn
from perfloom.model.cut.parts import cut_to_region, cut_to_window
from perfloom.model.definitions import Counter
from perfloom.model.part import Part
from perfloom.model.stretches import EARLIEST, LATEST
from perfloom.model.units import format_ranks, format_seconds
from perfloom.model.visits import named_frames

if TYPE_CHECKING:
    from perfloom.model.trace import Trace


@dataclass(frozen=True)
class _CutLoader:
    load: Callable[[int], Part]
    locations: Sequence[int]
    steps: Sequence[Callable[[Part], Part]]

    def __call__(self, location: int) -> Part:
        part = self.load(self.locations[location])
        for step in self.steps:
            part = step(part)
        return replace(part, location=location)


def plan_cut(
    trace: "Trace",
    load: Callable[[int], Part],
    times: tuple[float | None, float | None],
    region: str | None,
    ranks: Iterable[int] | None,
    locations: Iterable[int] | None,
) -> tuple[Callable[[int], Part], pl.DataFrame]:
    """The loader and the locations of the cut trace."""
    kept = _chosen_locations(trace.locations, ranks, locations)
    steps: list[Callable[[Part], Part]] = []
    if region is not None:
        steps.append(partial(cut_to_region, named_frames(trace.frames, [region]), trace.counters))
    if times != (None, None):
        low, high = _window(trace, *times)
        turns: Turns = {}
        if trace.counts["receives"] or trace.counts["collectives"]:
            private = [index for index, each in enumerate(trace.communicators) if not each.ranks.size]
            counts = trace.map(partial(count_turns, low, high), "Finding the cut")
            turns = agree_on_turns(counts, trace.locations["rank"], private)
        steps.insert(0, partial(_in_window, low, high, trace.counters, turns))
    return _CutLoader(load, kept, steps), trace.locations[kept]


def _in_window(low: int, high: int, counters: Sequence[Counter], turns: Turns, part: Part) -> Part:
    return cut_to_window(low, high, counters, rows_in_turn(turns, part), part)


def _window(trace: "Trace", start: float | None, end: float | None) -> tuple[int, int]:
    first, last = trace.extent
    since, until = start or 0, math.inf if end is None else end
    if not 0 <= since < until or (until - since < 1 and round(since * 1e9) == round(until * 1e9)):
        raise UsageError(
            f"a cut must start at 0 s or later and before its end, not from {since:g} to {until:g} s"
        )
    if since and since >= trace.duration:
        raise UsageError(
            f"the trace lasts {format_seconds(trace.duration)}, so it has nothing from {since:g} s"
        )
    # What happens at the very end belongs to the last piece.
    high = first + round(min(until, trace.duration) * 1e9)
    return first + round(since * 1e9) if since else EARLIEST, high if high < last else LATEST


def _chosen_locations(
    table: pl.DataFrame, ranks: Iterable[int] | None, locations: Iterable[int] | None
) -> list[int]:
    rank_of, rows = table["rank"].to_list(), range(table.height)
    wanted_ranks = set(rank_of if ranks is None else ranks)
    wanted_rows = set(rows if locations is None else locations)
    if absent := wanted_ranks.difference(rank_of):
        raise UsageError(
            f"the trace has no {format_ranks(absent)}, only {format_ranks(table['rank'].drop_nulls())}"
        )
    if absent := wanted_rows.difference(rows):
        raise UsageError(f"there is no location {min(absent)}; they are numbered from 0 to {rows[-1]}")
    if not (kept := [row for row in rows if row in wanted_rows and rank_of[row] in wanted_ranks]):
        raise UsageError("the cut keeps no location")
    return kept
