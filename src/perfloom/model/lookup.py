"""Finds things in a part: the span that is open at a time, a call path, and the values of one attribute."""

import numpy as np

from perfloom._native.arrays import Bools, Indexes, Ints
from perfloom.model.arrays import indexes
from perfloom.model.part import Part, Paths, Spans, ValueType


def innermost_spans(spans: Spans, time: Ints, *, before: bool = False) -> Indexes:
    """The innermost span at each time, or -1. With `before`, one that starts just then does not count."""
    found = indexes(np.searchsorted(spans.start, time, "left" if before else "right") - 1)
    rows = np.flatnonzero(found >= 0)
    rows = rows[spans.end[found[rows]] < time[rows]]
    if rows.size:
        found[rows] = spans.parent[_outermost_ended(spans, found[rows], time[rows])]
    return found


def _outermost_ended(spans: Spans, span: Indexes, time: Ints) -> Indexes:
    """Climbs by 1, 2, 4, ... levels, so that a deep stack costs few passes."""

    def has_ended(above: Indexes) -> Bools:
        return (above >= 0) & (spans.end[above] < time)

    leaps = [spans.parent]
    while has_ended(leaps[-1][span]).any():
        leaps.append(np.where(leaps[-1] < 0, -1, leaps[-1][leaps[-1]]))
    for leap in reversed(leaps[:-1]):
        span = np.where(has_ended(leap[span]), leap[span], span)
    return span


def frames_down_to(paths: Paths, node: int) -> list[int]:
    frames = []
    while node >= 0:
        frames.append(int(paths.frame[node]))
        node = int(paths.parent[node])
    return frames[::-1]


def attribute_rows(part: Part, name: str, kind: ValueType = ValueType.INTEGER) -> Ints:
    """The rows of `part.attributes` with this name and type."""
    named = np.array([text == name for text in part.labels], bool)
    return np.flatnonzero(named[part.attributes.name] & (part.attributes.type == kind))
