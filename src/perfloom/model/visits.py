"""Finds regions by name, and the visits to them."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import polars as pl

from perfloom._native import tree as scans
from perfloom._native.arrays import Bools
from perfloom.errors import UsageError
from perfloom.model.part import Part
from perfloom.names import short_name


def named_frames(frames: pl.DataFrame, names: Sequence[str]) -> Bools:
    """The frames with one of some names, in full or else as they are shown. Each name must be there."""
    known = frames["name"]
    found = np.zeros(frames.height, bool)
    for name in names:
        if not (same := (known == name).to_numpy()).any():
            shown = [short_name(each) for each in known]
            if not (same := np.array([each == name for each in shown], bool)).any():
                near = " or ".join(map(repr, get_close_matches(name, set(shown))))
                hint = f"did you mean {near}?" if near else "`perfloom top` lists them"
                raise UsageError(f"the trace has no region {name!r}; {hint}")
        found |= same
    return found


def outermost_visits(frames: Bools, part: Part) -> Bools:
    """The spans of some frames that lie within no other of them."""
    marked = frames[part.paths.frame]
    within = np.append(scans.nearest_marked(part.paths.parent, marked), -1)[part.paths.parent] >= 0
    return (marked & ~within)[part.spans.node]
