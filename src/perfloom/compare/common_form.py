"""A profile in the terms that all tools share: functions under their canonical names, and shares of cost."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from perfloom._native.arrays import Bools, Floats, Indexes
from perfloom.analysis.gpu_labels import kernel_labels
from perfloom.analysis.hot import hot_path
from perfloom.errors import UsageError
from perfloom.model.arrays import distinct_rows, indexes, look_up
from perfloom.model.frames import Kind, frame_table
from perfloom.model.functions import functions_of_nodes
from perfloom.model.locations import single_location
from perfloom.model.metric import Cells, Metric
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace
from perfloom.model.tree import CallTree
from perfloom.names import UNKNOWN_NAME, canonical_name, labelled_name, short_name

MAIN = "main"
_TAU_MAIN = "taupreload_main"  # the timer that tau_exec puts around it
# Where TAU and EZTrace put the cost outside all that they instrument.
_CATCH_ALL_ROOTS = (".TAU application", "Working")
# What starts a process or a thread. Each tool sees a different part of it.
_STARTER = r"^(?:_start|_*libc_start_\w+|\(below main\)|start_thread|_*clone3?)$"


@dataclass(frozen=True, eq=False)
class CommonForm:
    """The tree has one frame for each name, and no node with the name of its parent."""

    tree: CallTree
    share: Floats  # each node's own share of the cost
    stated_edges: pl.DataFrame | None

    @classmethod
    def of(cls, profile: Profile, metric: Metric, labelled: Mapping[str, str]) -> "CommonForm":
        cost = profile.exclusive(metric)
        if (cost < 0).any():
            raise UsageError(f"{metric.name!r} has negative values, which cannot be compared as shares")
        names, function = functions_of_nodes(profile.tree)
        # A canonical name has no template arguments, and those alone tell apart the kernels of a library.
        kernels = set(profile.tree.frames.filter(kind=Kind.KERNEL.value)["name"])
        plain = (short_name(name) if name in kernels else canonical_name(name) for name in names)
        canonical = pl.Series("name", [labelled.get(name, name) for name in plain], pl.String)
        if MAIN not in canonical:
            canonical = canonical.replace(_TAU_MAIN, MAIN)
        table, distinct = distinct_rows(canonical.to_frame())
        frame, parent = distinct[function], profile.tree.parent
        kept = (parent < 0) | (frame != frame[parent])
        is_code = ~profile.tree.matching(pl.col("kind") == Kind.PLACEHOLDER.value)
        is_code &= ~((parent < 0) & profile.tree.matching(pl.col("name").is_in(_CATCH_ALL_ROOTS)))
        named = np.bincount(frame[kept & is_code], minlength=table.height) > 0
        named &= (table["name"] != UNKNOWN_NAME).to_numpy()
        kinds = np.where(named, Kind.FUNCTION.value, Kind.PLACEHOLDER.value)
        row = indexes(np.cumsum(kept) - 1)[profile.tree.nearest(kept)]
        tree, node = CallTree.of_distinct_frames(
            look_up(row, parent[kept]), frame[kept], frame_table(table.with_columns(kind=kinds))
        )
        edges = profile.call_edges
        if edges is not None:
            edges = edges.select(pl.col("caller", "callee").replace(names, canonical))
        return cls(tree, np.bincount(node[row], cost, len(tree)) / float(cost.sum() or 1), edges)

    @cached_property
    def is_named(self) -> Bools:
        return self.tree.matching(pl.col("kind") == Kind.FUNCTION.value)

    @cached_property
    def functions(self) -> pl.Series:
        return self.tree.frames.filter(kind=Kind.FUNCTION.value)["name"]

    @cached_property
    def is_prelude(self) -> Bools:
        """Nodes that lead to `main`, and those at the top of a path that only start it or have no name."""
        tree = self.tree
        is_main = tree.matching(pl.col("name") == MAIN)
        above_main = (tree.subtree_sums(is_main.astype(np.float64)) > 0) & (tree.nearest(is_main) < 0)
        starts = ~self.is_named | tree.matching(pl.col("name").str.contains(_STARTER))
        return np.asarray(above_main | (tree.nearest(~starts) < 0))

    @cached_property
    def edges(self) -> pl.DataFrame:
        """The distinct `caller` and `callee` pairs of two different named functions."""
        tree, pairs = self.tree, self.stated_edges
        if pairs is None:
            called = np.flatnonzero(tree.parent >= 0)
            caller, callee = tree.names.gather(tree.parent[called]), tree.names.gather(called)
            pairs = pl.DataFrame({"caller": caller, "callee": callee})
        pairs = pairs.filter(pl.col("caller") != pl.col("callee")).unique(maintain_order=True)
        return edges_among(pairs, self.functions)

    def path(self, node: int) -> tuple[str, ...]:
        """The call path without its prelude, unless that is all there is."""
        whole, above = self.tree.path(node), self._prelude_above[node]
        return whole[min(self.tree.depth[above] + 1, len(whole) - 1) :] if above >= 0 else whole

    def slowest(self, count: int) -> list[int]:
        order = np.argsort(-self.share, kind="stable")[:count]
        return [int(node) for node in order if self.share[node] > 0]

    @cached_property
    def hot_path(self) -> tuple[str, ...]:
        if not self.share.any():
            return ()
        cells = Cells.build(np.arange(len(self.tree)), 0, self.share)
        profile = Profile(tree=self.tree, locations=single_location(), values={Metric("share"): cells})
        # A prelude that branches must not end the path before it has begun.
        starts = np.flatnonzero(
            ~self.is_prelude & ((self.tree.parent < 0) | self.is_prelude[self.tree.parent])
        )
        inclusive = self.tree.subtree_sums(self.share)[starts]
        start = int(starts[inclusive.argmax()]) if inclusive.any() else None
        return self.path(hot_path(profile, start=start)["node"][-1])

    @cached_property
    def _prelude_above(self) -> Indexes:
        return self.tree.nearest(self.is_prelude)


def labelled_kernels(inputs: Iterable[Profile | Trace]) -> dict[str, str]:
    """Kernels' short names with the one NVTX label that any input has, so that tools without it match."""
    found = defaultdict(set)
    for data in inputs:
        for name, label in kernel_labels(data).iter_rows():
            found[short_name(name)].add(labelled_name(name, label))
    return {short: names.pop() for short, names in found.items() if len(names) == 1}


def edges_among(edges: pl.DataFrame, functions: pl.Series) -> pl.DataFrame:
    known = functions.implode()
    return edges.filter(pl.col("caller").is_in(known) & pl.col("callee").is_in(known))
