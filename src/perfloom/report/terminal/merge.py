"""The views of `perfloom merge`."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType

from perfloom.model.units import format_count, format_share
from perfloom.report.terminal.parts import plain, table
from perfloom.report.text import format_matched

if TYPE_CHECKING:
    from perfloom.merge import Merged, Plan

_WORST_RANKS = 8


def merge_view(merged: "Merged", written: Sequence[Path]) -> RenderableType:
    names, matched = _short_paths(merged.labels), merged.matched()
    bursts, ranks = format_count(matched["bursts"][0], "burst"), format_count(merged.runs[0].ranks, "rank")
    headline = f"{format_count(len(merged.counters), 'counter')} for {bursts} on {ranks}"

    runs = table(">Run", "File", ">Matched", ">By time", "Adds")
    for column in (runs.columns[1], runs.columns[-1]):
        column.no_wrap, column.overflow = False, "fold"
    seen: set[str] = set()
    shares = [("base", ""), *(map(format_matched, row) for row in matched["by_count", "by_time"].rows())]
    for number, (name, run, share) in enumerate(zip(names, merged.runs, shares, strict=True)):
        own = [each.name for each in run.counters if each.chargeable and each.name not in seen]
        runs.add_row(str(number), plain(name), *share, plain(", ".join(dict.fromkeys(own)) or "nothing"))
        seen.update(own)
    wrote = (
        f"Wrote {' and '.join(map(str, written))}." if written else "Nothing was written; -o names the file."
    )
    return Group(plain(headline), "", runs, *_ranks(merged), *_shared(merged), "", plain(wrote))


def plan_text(plan: "Plan") -> str:
    """Plain, so that no line is wrapped and each can be copied."""
    lines = [format_count(len(plan.sets), "run") + (f", each with {plan.shared}." if plan.shared else ".")]
    for number, (extrae, scorep) in enumerate(zip(plan.extrae(), plan.scorep(), strict=True)):
        lines += [
            "",
            f"Run {number}",
            "  Score-P:",
            f"    {scorep}",
            "  Extrae, in extrae.xml:",
            indent(extrae, "    "),
        ]
    if plan.shared:
        runs = " ".join(f"run{number}" for number in range(len(plan.sets)))
        lines += ["", f"Then: perfloom merge {runs} -o merged.prv"]
    return "\n".join(lines)


def _short_paths(labels: Sequence[str]) -> list[str]:
    """Without the folders that all have in common."""
    levels = zip(*(Path(label).parent.parts for label in labels), strict=False)
    common = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [str(Path(*Path(label).parts[common:])) for label in labels]


def _ranks(merged: "Merged") -> list[RenderableType]:
    rows = merged.matched(by_rank=True)
    rows = rows.filter(rows["matched"] < rows["bursts"])
    if not rows.height:
        return []
    grid = table(">Run", ">Rank", ">Without a match", ">Matched", ">By time")
    worst = rows.sort("by_time", maintain_order=True).head(_WORST_RANKS).sort("run", "rank")
    for run, rank, bursts, matched, *shares in worst.iter_rows():
        grid.add_row(str(run), str(rank), f"{bursts - matched:,}", *map(format_matched, shares))
    more = rows.height - worst.height
    return [
        "",
        grid,
        *([plain(f"and {more:,} more that match better; --json has all", "dim")] if more else []),
    ]


def _shared(merged: "Merged") -> list[RenderableType]:
    rows = merged.disagreement()
    if not rows.height:
        return ["", plain("The runs share no counter, so nothing checks the match.", "dim")]
    grid = table(">Run", "Shared counter", ">Differs by", ">In total", ">Bursts within 5%")
    for run, counter, _, difference, bias, agreeing in rows.iter_rows():
        total = "-" if bias is None else f"{round(bias, 3) + 0:+.1%}"
        grid.add_row(str(run), plain(counter), format_share(difference), total, format_matched(agreeing))
    return ["", grid]
