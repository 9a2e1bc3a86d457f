"""What all changes to a tree's shape share: removing nodes, and moving values to where they then belong."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from perfloom._native.arrays import Bools, Indexes
from perfloom.model.arrays import indexes, look_up
from perfloom.model.frames import with_placeholders
from perfloom.model.metric import Cells, Metric, Scope
from perfloom.model.tree import CallTree

if TYPE_CHECKING:
    from perfloom.model.profile import Profile

FILTERED_OUT = "(filtered out)"
# Keeps a profile marked as an estimate, also in a saved file, once its exact edges no longer describe it.
EDGES_LOST = "the call paths are estimated from a call graph, whose exact edges do not apply to this result"


def keep_nodes(
    profile: Profile, kept: Bools, *, drop: bool, squash: bool = True, tree: CallTree | None = None
) -> Profile:
    """Hands the cost of the other nodes to their nearest kept ancestor, or with `drop` discards it.

    Without `squash` they stay, empty. `tree` has the profile's shape and gives the nodes other frames.
    """
    if tree is None and kept.all():
        return profile
    tree = profile.tree if tree is None else tree
    heir = np.where(kept, np.arange(len(tree), dtype=np.int32), -1) if drop else tree.nearest(kept)
    orphaned = not drop and _has_cost(profile, heir < 0)

    present = kept if squash else np.ones(len(tree), bool)
    row_of_node = indexes(np.cumsum(present) - 1)
    parent = look_up(row_of_node, look_up(tree.nearest(present), tree.parent[present]))
    frame, frames = tree.frame[present], tree.frames
    if orphaned:
        frames, placeholder = _with_placeholder(frames)
        parent, frame = np.append(parent, np.int32(-1)), np.append(frame, np.int32(placeholder))
    shaped, node_of_row = CallTree.of_distinct_frames(parent, frame, frames)
    target = look_up(node_of_row, look_up(row_of_node, heir))
    if orphaned:
        target[heir < 0] = node_of_row[-1]

    move = _Move(profile, kept, target, drop)
    values = {metric: move.cells(metric, cells) for metric, cells in profile.values.items()}
    return without_edges(replace(profile, tree=shaped, values=values))


def moved(cells: Cells, target: Indexes) -> Cells:
    """Adds up what lands on the same node, and leaves out what is sent to -1."""
    node = target[cells.node]
    arrived = Cells(node, cells.location, cells.value)
    return Cells.build(*(arrived if node.min(initial=0) >= 0 else arrived.where(node >= 0)))


def without_edges(profile: Profile) -> Profile:
    if profile.call_edges is None:
        return profile
    origin = replace(profile.origin, warnings=(*profile.warnings, EDGES_LOST))
    return replace(profile, call_edges=None, origin=origin)


class _Move:
    """A value that does not add up survives only where it still describes the same work."""

    def __init__(self, profile: Profile, kept: Bools, target: Indexes, drop: bool) -> None:
        self._profile, self._kept, self._target, self._drop = profile, kept, target, drop

    def cells(self, metric: Metric, cells: Cells) -> Cells:
        return moved(
            cells if metric.additive else cells.where(self._intact[metric.scope][cells.node]), self._target
        )

    @cached_property
    def _intact(self) -> dict[Scope, Bools]:
        tree, kept, slot = self._profile.tree, self._kept, self._target + 1
        measured = np.zeros(len(tree), bool)
        for cells in self._profile.values.values():
            measured[cells.node] = True
        removed = measured & ~kept
        alone = kept & (np.bincount(slot[kept], minlength=len(tree) + 2)[slot] == 1)
        inherits = np.bincount(slot[removed], minlength=len(tree) + 2)[slot] > 0
        loses = tree.subtree_sums((removed & self._drop).astype(np.float64)) > 0
        return {"exclusive": alone & ~inherits, "inclusive": alone & ~loses}


def _has_cost(profile: Profile, nodes: Bools) -> bool:
    return bool(nodes.any()) and any(
        cells.value[nodes[cells.node]].any() for metric, cells in profile.values.items() if metric.additive
    )


def _with_placeholder(frames: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    if (known := frames["name"].index_of(FILTERED_OUT)) is not None:
        return frames, known
    return with_placeholders(frames, FILTERED_OUT), frames.height
