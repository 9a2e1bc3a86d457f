"""The native scans that decode no file. They are given any arrays, and may only raise `ValueError`."""

import importlib
import re
from contextlib import suppress

import numpy as np

from tests.fuzz import target

# A call is its arguments' types, with n for a count and x for a real number, and values that are valid.
_CELLS = "0 1 1 3 | 0 0 2 1 | 5 3 2 1"
_SPANS = "0 1 5 20 | 10 4 9 30"
_CALLS = {
    "cells.in_order": ("i4 i4", "0 1 1 3 | 0 0 2 1"),
    "cells.sum_duplicates": ("i4 i4 f8 n n", "1 0 1 1 | 2 0 0 2 | 5 3 2 1 | 4 | 3"),
    "cells.to_inclusive": ("i4 i4 i4 f8 n n", f"-1 0 1 0 | {_CELLS} | 3 | 99"),
    "cells.to_exclusive": ("i4 i4 i4 f8 n n", f"-1 0 1 0 | {_CELLS} | 99 | 99"),
    "tree.intern": ("i4 i4", "2 -1 1 1 3 | 7 5 6 6 7"),
    "tree.shape": ("i4", "-1 0 1 0 -1"),
    "tree.subtree_sums": ("i4 f8", "-1 0 1 0 | 1 2 3 4"),
    "tree.nearest_marked": ("i4 ?", "-1 0 1 0 | 0 1 0 0"),
    "tree.outermost": ("i4 i4 n", "4 3 3 4 | 0 1 0 1 | 2"),
    "spans.nest_events": ("i8 i4 ?", "0 1 2 3 5 4 | 0 1 -1 0 1 2 | 1 1 0 0 0 1"),
    "spans.nest_intervals": ("i8 i8 i4", f"{_SPANS} | 0 1 1 0"),
    "spans.first_invalid": ("i8 i8 i4 i4 i4", f"{_SPANS} | -1 0 0 -1 | 0 1 1 0 | -1 0"),
    "spans.totals": ("i8 i8 i4 n", f"{_SPANS} | 0 1 1 0 | 2"),
    "hashes.first_equal": ("u8", "8 16 8 3 24"),
    "sequences.best_path": (
        "i4 i8 f8 i4 i8 f8 f8 x x x",
        "1 2 3 | 0 4 5 | 1 2 3 | 1 3 | 0 6 | 1 4 | 1 | 2 | 9 | 1",
    ),
    "replay.split_work": ("i8 i8 i4 n i8 i8", f"{_SPANS} | 0 1 1 0 | 2 | 0 6 25 | 0 8 26"),
    "replay.replay": (
        "i4 f8 f8 i4 i4 i4 i4 n",
        "0 3 6 | 0 4 1 0 2 1 | 0 1 1 0 1 1 | 1 2 4 5 | 0 2 1 2 | 1 2 4 5 | 1 2 0 2 | 3",
    ),
    "replay.walk_back": ("i4 i4 n", "0 3 6 | -1 4 -1 -1 -1 2 | 5"),
    "replay.trace_causes": (
        "i4 i8 i8 i4 i4 i4 i8 i4 i4 i4 n n n",
        "0 3 6 | 0 2 20 0 8 12 | 0 9 21 0 9 22 | 0 1 1 0 1 1 | 0 0 1 2 2 3 4 | 2 2 2 3 | 2 11 8 3"
        " | -1 4 -1 -1 -1 2 | 1 5 | 0 0 | 4 | 8 | 2",
    ),
}
_LARGEST_COUNT = 1000  # counts are lengths of the caller's own tables


def _argument(kind, text):
    numbers = np.array(re.findall(rb"-?\d{1,10}", text), np.int64)
    if kind not in "nx":
        return numbers.astype(kind)
    return float(numbers.sum()) if kind == "x" else int(numbers.sum()) % _LARGEST_COUNT


def _call(path):
    module, function = path.name.split(".")
    kinds, valid = _CALLS[path.name]
    content = path.read_bytes()
    texts = content.split(b"|") + [b""] * len(kinds)
    with suppress(*() if content == valid.encode() else (ValueError,)):
        scan = getattr(importlib.import_module(f"perfloom._native.{module}"), function)
        scan(*map(_argument, kinds.split(), texts))


def _samples(folder, *modules):
    for name, (_, valid) in _CALLS.items():
        if name.startswith(modules):
            (folder / name).write_text(valid)
            yield folder / name


@target(_call, native=True)
def tree_scans(folder):
    return _samples(folder, "cells", "tree", "spans", "hashes", "sequences")


@target(_call, native=True)
def replay_scans(folder):
    return _samples(folder, "replay")
