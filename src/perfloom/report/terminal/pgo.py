"""The views of `perfloom pgo`."""

import re
from pathlib import Path

import polars as pl
from rich.console import Group, RenderableType

from perfloom.model.units import format_count, format_share
from perfloom.pgo.results import Inspection, Matching, Staleness
from perfloom.report.terminal.parts import bar, function_name, plain, table

_SKIPPED_SHOWN = 3
# What BOLT appends to a local symbol: perhaps its file, and a number.
_LOCAL = re.compile(r"(/[^/]+)?/\d+$")


def match_view(matching: Matching, output: Path) -> RenderableType:
    return Group(_matching(matching), "", plain(f"Wrote {output}"))


def inspection_view(found: Inspection, rows: int) -> RenderableType:
    parts: list[RenderableType] = []
    if found.staleness:
        parts += ["", _staleness(found.staleness, found.matching, rows)]
    if found.matching:
        parts += ["", _matching(found.matching)]
    if found.overlap is not None:
        parts += ["", plain(f"The two profiles overlap by {found.overlap:.1%}.", "bold")]
    return Group(*parts[1:])


def _staleness(staleness: Staleness, matching: Matching | None, rows: int) -> RenderableType:
    functions = f"{staleness.stale_functions:,} of {format_count(staleness.functions, 'function')}"
    title = plain(f"Stale: {format_share(staleness.stale_share)} of the samples, in {functions}.", "bold")
    unfit = staleness.rows.filter(pl.col("state") != "fresh")
    if not unfit.height:
        return title
    matched = dict(matching.rows.select("name", "level").iter_rows()) if matching else {}
    grid = table("*Function", ">Samples", ">Share", "", "State", *(["Matched by"] if matching else []))
    for name, samples, state in (
        unfit.head(rows or unfit.height).select("name", "samples", "state").iter_rows()
    ):
        share = samples / staleness.samples
        cells = [plain(f"{samples:,}"), plain(format_share(share)), bar(share), plain(state)]
        level = [plain(matched.get(name, "-"))] if matching else []
        grid.add_row(function_name(_LOCAL.sub("", name)), *cells, *level)
    return Group(title, grid)


def _matching(matching: Matching) -> RenderableType:
    parts = [
        _levels("Functions matched by", "Old samples", matching.function_levels),
        "",
        _levels("Blocks matched by", "New counts", matching.block_levels),
    ]
    if skipped := matching.undecodable:
        names = ", ".join(skipped[:_SKIPPED_SHOWN]) + (", ..." if len(skipped) > _SKIPPED_SHOWN else "")
        parts += [
            "",
            plain(f"Skipped {format_count(len(skipped), 'function')} that cannot be decoded: {names}"),
        ]
    return Group(*parts)


def _levels(heading: str, weight: str, levels: pl.DataFrame) -> RenderableType:
    grid = table(f"{heading:24}", f">{'Number':>7}", f">{weight:>11}", "")
    for level, count, share in levels.filter(pl.col("count") > 0).iter_rows():
        grid.add_row(plain(level), plain(f"{count:,}"), plain(format_share(share)), bar(share))
    return grid
