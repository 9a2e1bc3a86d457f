"""The page of `perfloom merge`."""

import os

from perfloom.merge import Merged
from perfloom.model.units import format_count
from perfloom.report.page.render import render_page
from perfloom.report.text import format_matched

_MOST_RANKS = 200


def write_merge_page(merged: Merged, path: str | os.PathLike[str]) -> None:
    """How well each run and rank matched the base, and how far the shared counters agree."""
    ranks = merged.matched(by_rank=True)
    ranks = ranks.filter(ranks["matched"] < ranks["bursts"]).sort("by_time", maintain_order=True)
    first_run: dict[str, int] = {}
    for number, run in enumerate(merged.runs):
        first_run = {it.name: number for it in run.counters if it.chargeable} | first_run
    render_page(
        "merge.html",
        path,
        filters={"matched": format_matched, "counted": format_count},
        merged=merged,
        adds=[
            sorted(name for name, first in first_run.items() if first == at) for at in range(len(merged.runs))
        ],
        matched=merged.matched().to_dicts(),
        ranks=ranks.head(_MOST_RANKS).to_dicts(),
        ranks_left_out=max(ranks.height - _MOST_RANKS, 0),
        shared=merged.disagreement().rows(),
    )
