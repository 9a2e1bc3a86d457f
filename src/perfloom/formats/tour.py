"""Spans as the events that enter and leave them, for the formats that are written so."""

import numpy as np

from perfloom._native import tree as tree_scans
from perfloom._native.arrays import Bools, Indexes, Ints
from perfloom.model.part import Spans


def tour(spans: Spans) -> tuple[Ints, Indexes, Bools]:
    """The entries and exits in their order: time, span, and whether it is entered."""
    depth, subtree_end = tree_scans.shape(spans.parent)
    rows = np.arange(len(depth))
    entry, exit_ = 2 * rows - depth, 2 * subtree_end.astype(np.int64) - depth - 1
    time, span = np.empty(2 * len(rows), np.int64), np.empty(2 * len(rows), np.int32)
    enters = np.zeros(len(time), bool)
    time[entry], span[entry], enters[entry] = spans.start, rows, True
    time[exit_], span[exit_] = spans.end, rows
    return time, span, enters
