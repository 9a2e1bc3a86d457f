"""The headers of a callgrind file, which may have several parts."""

import math
import re
from typing import Any, NamedTuple

import polars as pl

from perfloom import limits
from perfloom.errors import InvalidDataError
from perfloom.formats.apportion import column_name
from perfloom.model.locations import location_table

# Every cost line takes room for every event, and every thread and layout a pass of its own.
MOST_EVENTS = 64
MOST_THREADS = 8192
MOST_LAYOUTS = 64

_FACTS = {"creator": "creator", "cmd": "command", "pid": "pid"}

_key, _text = pl.col("key"), pl.col("text")


class Layout(NamedTuple):
    """Of a cost line."""

    positions: int
    events: list[str]


class Parts(NamedTuple):
    table: pl.DataFrame  # the `layout` and `location` that hold from each line's `number` on
    layouts: list[Layout]
    events: list[str]
    locations: pl.DataFrame


def parts_of(headers: pl.DataFrame) -> Parts:
    held = {"positions": "line", "pid": "", "thread": ""}
    layouts: dict[tuple[str, str], int] = {}
    places: dict[tuple[str, str], None] = {}
    rows = []
    for number, key, text in headers.filter(_key.is_in([*held, "events"])).iter_rows():
        held[key] = text
        place = held["pid"], held["thread"]
        # A part's own headers are complete once it has named its events.
        if key == "events":
            places[place] = None
        if "events" in held:
            rows.append(
                (number, layouts.setdefault((held["positions"], held["events"]), len(layouts)), place)
            )
    limits.check_count(len(layouts), MOST_LAYOUTS, "layouts of cost lines")
    limits.check_count(len(places), MOST_THREADS, "threads")
    parsed = [_layout(*each) for each in layouts]
    events = list(dict.fromkeys(name for layout in parsed for name in layout.events))
    limits.check_count(len(events), MOST_EVENTS, "events")

    ordered = sorted(places, key=lambda place: [(len(each), each) for each in place])
    location_of = {place: location for location, place in enumerate(ordered)}
    table = pl.DataFrame(
        [(number, layout, location_of.get(place)) for number, layout, place in rows],
        {"number": headers["number"].dtype, "layout": pl.Int32, "location": pl.Int32},
        orient="row",
    )
    return Parts(table.with_columns(pl.col("location").forward_fill()), parsed, events, _locations(ordered))


def _layout(positions: str, events: str) -> Layout:
    limits.check_count(len(positions.split()), len(("instr", "bb", "line")), "positions")
    names = [column_name(name) for name in events.split()]
    if not names or len(set(names)) < len(names):
        raise InvalidDataError("the 'events:' line must name each event once")
    return Layout(len(positions.split()), names)


def _locations(places: list[tuple[str, str]]) -> pl.DataFrame:
    """From the sorted pairs of process and thread."""
    first: dict[str, int] = {}
    threads = [at - first.setdefault(pid, at) for at, (pid, _) in enumerate(places)]
    rank_of = {pid: rank for rank, pid in enumerate(first)}
    names = [f"thread {thread[:20]}" if thread else None for _, thread in places]
    return location_table([rank_of[pid] for pid, _ in places], thread=threads, name=names)


def check_whole(headers: pl.DataFrame) -> None:
    """Callgrind ends each part with its totals, and cachegrind the file with a summary."""
    keys = headers["key"]
    by_callgrind = headers.filter(_key == "creator", _text.str.starts_with("callgrind-")).height > 0
    by_cachegrind = (
        "creator" not in keys and headers.filter(_key == "desc", _text.str.contains("cache:")).height > 0
    )
    if (by_callgrind and keys[-1] != "totals") or (by_cachegrind and keys[-1] not in ("summary", "totals")):
        raise InvalidDataError("its closing totals are missing, so the file is cut short")


def compare_totals(headers: pl.DataFrame, event: str, found: float) -> tuple[str, ...]:
    """Warns if the costs of the first event do not add up to its totals."""
    stated = headers.filter(key="totals")["text"].str.extract("^[0-9]+", 0).cast(pl.Float64)
    events, expected = headers.filter(key="events")["text"], float(stated.sum())
    if events.n_unique() > 1 or len(stated) != len(events) or math.isclose(expected, found, rel_tol=1e-6):
        return ()
    return (f"its costs add up to {found:,.0f} {event}, but its totals say {expected:,.0f}",)


def metadata(headers: pl.DataFrame) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for _, key, text in headers.iter_rows():
        name, _, value = (word.strip() for word in text.partition(":"))
        if key in _FACTS:
            facts.setdefault(
                _FACTS[key], int(text) if key == "pid" and re.fullmatch("[0-9]{1,18}", text) else text
            )
        elif key in ("desc", "event") and value:
            facts.setdefault(name if key == "desc" else f"event {name}", value)
    return facts
