"""What the rules look at, with the results that several of them need computed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from perfloom._native.arrays import Bools, Floats
from perfloom.analysis.gpu_activity import has_gpu_streams
from perfloom.analysis.imbalance import Imbalance, find_imbalances
from perfloom.analysis.ranks import COMPUTATION, MPI, STARTUP, RankCosts
from perfloom.diagnose.replayed import Blame, Replayed, replay_for_findings
from perfloom.errors import UsageError
from perfloom.model import units
from perfloom.model.fold import TIME
from perfloom.model.functions import functions_of_nodes
from perfloom.model.kernels import Kernels
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace
from perfloom.names import short_name

if TYPE_CHECKING:
    from perfloom.gpu import GpuDiagnosis

_PATH_ENDS_SHOWN = (1, 3)


@dataclass(frozen=True)
class Subject:
    data: Profile | Trace
    costs: RankCosts
    reports: Sequence[Kernels] = ()  # more on the kernels of `data`

    @property
    def trace(self) -> Trace | None:
        return self.data if isinstance(self.data, Trace) else None

    @cached_property
    def gpu(self) -> "GpuDiagnosis | None":
        """None without kernels, or if the cost to save is not their time."""
        if isinstance(self.data, Kernels):
            applies = self.costs.metric == self.data.default_metric
        else:
            applies = has_gpu_streams(self.data) and self.costs.metric == TIME
        if not applies:
            return None
        from perfloom.gpu.diagnosis import diagnose_recordings

        reports = [self.data] if isinstance(self.data, Kernels) else []
        try:
            return diagnose_recordings([*reports, *self.reports], self.trace)
        except UsageError:  # its streams are empty
            return None

    @cached_property
    def imbalances(self) -> list[Imbalance]:
        return find_imbalances(self.costs)

    @property
    def replayed(self) -> Replayed | None:
        """None where gains must be estimated from totals."""
        return self._replay[0]

    @property
    def notes(self) -> tuple[str, ...]:
        """What the replay corrected, inferred or left out, or why a trace was not replayed."""
        return self._replay[1]

    @cached_property
    def _replay(self) -> tuple[Replayed | None, tuple[str, ...]]:
        return replay_for_findings(self.trace, self.costs, self.imbalances) if self.trace else (None, ())

    @property
    def caveat(self) -> str:
        """For the end of the evidence, where a gain would come from the replay."""
        if self.replayed:
            return " The ranks' clocks were corrected first." * self.replayed.graph.clocks.corrected
        return "".join(f" The gain is a rough one: {note}." for note in self.notes)

    @cached_property
    def records_mpi(self) -> bool:
        return bool((self.costs.activity == MPI).any())

    @cached_property
    def waiting(self) -> float:
        """The mean time in which a rank does not compute, which bounds what balancing can save."""
        by_activity = self.costs.by_activity
        busy = by_activity[COMPUTATION].mean() + by_activity[STARTUP].mean()
        return max(self.costs.run_time - float(busy), 0.0)

    def amount(self, value: float) -> str:
        return units.format_value(value, self.costs.metric.unit)

    def share(self, value: float) -> str:
        return units.format_share(self.costs.share(value))

    def name(self, node: int) -> str:
        tree = self.costs.tree
        return short_name(tree.names[int(tree.enclosing_functions()[node])])

    def felt(self, blame: Blame) -> str:
        """A sentence on the waiting that some work causes."""
        return (
            f"It makes other ranks wait {self.amount(blame.time)} in all, most in {self.name(blame.felt_in)}"
            + (
                f", and {blame.indirect / blame.time:.0%} of that through other ranks."
                if blame.indirect > 0.1 * blame.time
                else "."
            )
        )

    def where(self, node: int) -> str:
        """The short call path, and the source line if it is known."""
        tree = self.costs.tree
        frame = tree.frames.row(int(tree.frame[node]), named=True)
        source = (
            f" ({frame['file'].rpartition('/')[2]}:{frame['line']})"
            if frame["file"] and frame["line"]
            else ""
        )
        return short_path(tree.path(node)) + source

    def costliest_calls(self, inside: Bools, by_node: Floats | None = None) -> list[tuple[str, float, int]]:
        """For the calls through which the marked subtrees are entered: name, mean cost and costliest node."""
        tree = self.costs.tree
        entered = np.flatnonzero(inside & ~np.append(inside, False)[tree.parent])
        cost = tree.subtree_sums((self.costs.mean_by_node if by_node is None else by_node) * inside)[entered]
        names, function = functions_of_nodes(tree)
        totals = np.bincount(function[entered], cost, len(names))
        return [
            (
                short_name(names[each]),
                float(totals[each]),
                int(entered[np.argmax(cost * (function[entered] == each))]),
            )
            for each in np.argsort(-totals, kind="stable")[:3].tolist()
            if totals[each] > 0
        ]


def short_path(path: Sequence[str]) -> str:
    """A call path in short names, with its middle left out."""
    first, last = _PATH_ENDS_SHOWN
    shown = (*path[:first], "…", *path[-last:]) if len(path) > first + last + 1 else path
    return " > ".join(map(short_name, shown))
