"""What the name of a row says: a timer, a call path of timers, or a sample below one."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import polars as pl

from perfloom.model.frames import FrameIndex, Kind

THROTTLED = "[THROTTLED]"

_LINES = re.compile(r"(\d{1,9})[^\]]*+\]")
# As the OpenMP runtime names them, and as Opari does.
_BARRIER = re.compile(
    r"OpenMP_(?:Sync_Region_Barrier|(?:IMPLICIT_|EXPLICIT_|WAIT_)?BARRIER)|(?:\w+ \()?barrier enter/exit"
)
_OPARI_PLACE = re.compile(r"([^\[]+) \[OpenMP location: file:(.+) <(\d{1,9}), \d+>\]")
_MARK = re.compile(r"\[(CONTEXT|UNWIND|SAMPLE|SUMMARY|CALLSITE)\] *")


class Row(NamedTuple):
    """Frames, outermost first. Both are empty for a row that only sums others."""

    timers: tuple[int, ...] = ()
    sample: tuple[int, ...] = ()


def parse_rows(names: Iterable[str]) -> tuple[list[Row], pl.DataFrame]:
    """Also gives the frames."""
    frames = FrameIndex()

    @cache
    def parse(element: str) -> tuple[str, tuple[int, ...]]:
        text = element.replace(THROTTLED, "").strip()
        mark = _MARK.match(text)
        if mark is None:
            name, file, line = _split_source(text)
            return "TIMER", (
                frames.add(name, Kind.IDLE if _BARRIER.match(name) else Kind.FUNCTION, file, line),
            )
        if mark[1] not in ("UNWIND", "SAMPLE"):
            return mark[1], ()
        # An unwound frame may start with the address that it called.
        name, file, line = _split_source(text[mark.end() :].rpartition("[@] ")[2])
        function = frames.add(name, file=file)
        if mark[1] == "SAMPLE" and file and line:
            return mark[1], (function, frames.add(f"{file.rpartition('/')[2]}:{line}", Kind.LINE, file, line))
        return mark[1], (function,)

    rows = []
    for name in names:
        elements = [parse(element) for element in name.split(" => ")]
        marks = {mark for mark, _ in elements}
        timers = tuple(frame[0] for mark, frame in elements if mark == "TIMER")
        if marks == {"TIMER"}:
            rows.append(Row(timers))
        elif elements[-1][0] == "SAMPLE" and not marks & {"SUMMARY", "CALLSITE"}:
            rows.append(
                Row(timers, tuple(each for mark, frame in elements if mark != "TIMER" for each in frame))
            )
        else:
            rows.append(Row())
    return rows, _tell_apart(frames.table())


def _split_source(text: str) -> tuple[str, str | None, int | None]:
    """`int f() C [{f.c} {3,1}-{9,1}]` has a name, a language, a file and a line. What follows is kept."""
    if construct := _OPARI_PLACE.fullmatch(text):
        return construct[1], construct[2], int(construct[3]) or None
    name, _, place = text.partition("[{")
    file, found, end = place.rpartition("} {")
    lines = _LINES.match(end)
    if not found or lines is None:
        return _without_language(text) or "(unnamed)", None, None
    name = _without_language(name.rstrip()) + end[lines.end() :]
    return name.strip() or text, file or None, int(lines[1]) or None


def _without_language(name: str) -> str:
    return name.removesuffix(" C") if name.endswith(") C") else name


def _tell_apart(frames: pl.DataFrame) -> pl.DataFrame:
    """Timers that differ only in their place, as the loops of one function do, keep it in their names."""
    name, line = pl.col("name"), pl.col("line")
    timer = (pl.col("kind") != Kind.LINE) & line.is_not_null()
    placed = pl.format("{} [{}:{}]", name, pl.col("file").str.replace(r"^.*/", "").fill_null(""), line)
    return frames.with_columns(
        name=pl.when(timer & (timer.sum().over(name) > 1)).then(placed).otherwise(name)
    )
