"""A timeline as its script takes it."""

from typing import Any

import numpy as np

from perfloom.analysis.lane_marks import Marks
from perfloom.analysis.lanes import NOTHING, Lanes
from perfloom.analysis.replay.dependencies import KINDS
from perfloom.model.locations import LocationKind
from perfloom.model.units import format_seconds
from perfloom.report.page.flame import named
from perfloom.report.text import Labels

_WAITS = {
    "late_sender": "in a receive",
    "late_receiver": "in a send",
    "collective": "in a collective",
    "barrier": "at a barrier",
}


def timeline_data(
    lanes: Lanes, marks: Marks | None, warnings: tuple[str, ...], labels: Labels
) -> dict[str, Any]:
    used = np.unique(np.concatenate([[NOTHING], *(lane.function for lane in lanes.lanes)]))
    end = max(int(lane.start[-1]) for lane in lanes.lanes)
    return {
        **named(lanes.names.gather(used[1:]), labels),
        "end": max(end, 1),
        "spacing": lanes.spacing,
        "detail": lanes.detail if any(lane.detail for lane in lanes.lanes) else None,
        "lanes": [
            {
                "label": lane_title(location),
                "rank": location["rank"],
                "steps": np.diff(lane.start, prepend=0),
                "name": np.searchsorted(used, lane.function) - 1,
                "detail": lane.detail,
            }
            for location, lane in zip(lanes.locations.iter_rows(named=True), lanes.lanes, strict=True)
        ],
        "marks": marks and {sort: chosen.rows.to_dict() for sort, chosen in vars(marks).items()},
        "kinds": [_WAITS[kind] for kind in KINDS],
        "thinned": thinned(lanes, marks),
        "warnings": [f"{text[0].upper()}{text[1:]}." for text in warnings],
    }


def lane_title(location: dict[str, Any]) -> str:
    rank = "" if location["rank"] is None else f"rank {location['rank']}"
    if location["kind"] == LocationKind.STREAM:
        return f"{rank} {location['name'] or 'stream'}".strip()
    return f"{rank} thread {location['thread']}".strip() if location["thread"] or not rank else rank


def thinned(lanes: Lanes, marks: Marks | None) -> list[str]:
    parts = []
    if lanes.left_out:
        parts.append(f"{len(lanes.lanes):,} of {len(lanes.lanes) + lanes.left_out:,} locations")
    if any(lane.detail for lane in lanes.lanes):
        spacing, detail = (format_seconds(it / 1e9) for it in (lanes.spacing, np.ptp(lanes.detail)))
        parts.append(f"busy lanes sampled about every {spacing}, but for {detail} in full detail")
    if marks:
        sorts = {"messages": marks.messages, "waits": marks.waits, "stays of the critical path": marks.path}
        parts += [
            f"{rows.height:,} of {total:,} {sort}"
            for sort, (rows, total) in sorts.items()
            if rows.height < total
        ]
    return parts
