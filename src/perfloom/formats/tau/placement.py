"""Finds the places of TAU's rows in a call tree.

TAU keeps only the last TAU_CALLPATH_DEPTH timers of a call path. The row `b => c` continues each row that
ends in `b`. Where a thread has several, the row is shared among them by their inclusive costs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from perfloom._native.arrays import Bools, Floats, Ints

Path = tuple[int, ...]

# These bound the tree, which could grow exponentially.
_LEAST_SHARE = 0.01
_MOST_PLACES = 100
_MOST_RESTARTS = 10


class Places(NamedTuple):
    """Parents come first. The shares of a row add up to 1."""

    row: Ints
    parent: Ints
    share: Floats
    estimated: bool


def place(paths: Sequence[Path], path: Ints, location: Ints, inclusive: Floats) -> Places:
    """Each row is a path on a location. One whose callers are in no row becomes a root."""
    follows, leads_to = _contexts(paths, path, location)
    recursive = follows == leads_to
    weight = np.where(recursive, 0, np.maximum(inclusive, 1e-9))
    entering = np.bincount(leads_to, weight, 2 * len(path))
    passed_on = weight / np.maximum(entering[leads_to], 1e-9)
    by_context = np.argsort(follows, kind="stable")
    bounds = np.r_[0, np.cumsum(np.bincount(follows, minlength=len(entering)))]

    times_placed = np.zeros(len(path), np.int64)
    row = np.flatnonzero(entering[follows] == 0)
    parent, share = np.full(len(row), -1), np.ones(len(row))
    levels, placed, restarts = [(row[:0], parent[:0], share[:0])], 0, 0
    while len(row) or not times_placed.all():
        if not len(row):  # what is left only calls each other
            row = _entries(
                np.flatnonzero(times_placed == 0), location, all_of_them=restarts >= _MOST_RESTARTS
            )
            parent, share, restarts = np.full(len(row), -1), np.ones(len(row)), restarts + 1
        levels.append((row, parent, share))
        np.add.at(times_placed, row, 1)
        first = bounds[leads_to[row]]
        passed = share * passed_on[row]
        counts = (bounds[leads_to[row] + 1] - first) * _worth_continuing(
            leads_to[row], passed, recursive[row]
        )
        above = np.repeat(np.arange(len(row)), counts)
        child = by_context[np.arange(len(above)) + (first - np.cumsum(counts) + counts)[above]]
        child_share = passed[above]
        kept = _worth_placing(child, child_share, times_placed)
        placed, parent = placed + len(row), placed + above[kept]
        row, share = child[kept], np.maximum(child_share[kept], 1e-100)

    row, parent, share = (np.concatenate(column) for column in zip(*levels, strict=True))
    shared = (passed_on < 1) & (bounds[leads_to + 1] > bounds[leads_to])
    return Places(row, parent, share / np.bincount(row, share)[row], bool(shared.any()))


def _contexts(paths: Sequence[Path], path: Ints, location: Ints) -> tuple[Ints, Ints]:
    """Numbers, for each row, the timers before its last, and those that the rows after it start with."""
    depth = max(2, max(map(len, paths), default=0))
    numbers: dict[Path, int] = {}
    before = [numbers.setdefault(each[:-1], len(numbers)) for each in paths]
    after = [numbers.setdefault(each[1 - depth :], len(numbers)) for each in paths]
    codes = np.array([before, after], np.int64)[:, path] << 32 | location
    follows, leads_to = np.unique(codes, return_inverse=True)[1].reshape(2, -1)
    return follows, leads_to


def _entries(row: Ints, location: Ints, all_of_them: bool) -> Ints:
    """Where to enter rows that only call each other: at the first of each location."""
    return row if all_of_them else row[np.unique(location[row], return_index=True)[1]]


def _worth_continuing(context: Ints, share: Floats, recursive: Bools) -> Bools:
    """Of the many callers of one function, only those can pass on a share that `_worth_placing` keeps."""
    return (share >= _LEAST_SHARE) & ~recursive | _largest(context, share, ~recursive)


def _worth_placing(row: Ints, share: Floats, times_placed: Ints) -> Bools:
    """A small share is placed only if it is the best that a row without a place has."""
    worthy = (share >= _LEAST_SHARE) & (times_placed[row] < _MOST_PLACES)
    return worthy | _largest(row, share, times_placed[row] == 0)


def _largest(group: Ints, share: Floats, among: Bools) -> Bools:
    """Marks the largest share of each group."""
    order = np.flatnonzero(among)
    order = order[np.lexsort((-share[order], group[order]))]
    marked = np.zeros(len(group), np.bool_)
    marked[order[np.diff(group[order], prepend=-1) != 0]] = True
    return marked
