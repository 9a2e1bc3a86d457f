"""What a change to the program or the network would gain, by a replay of the trace."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from perfloom._native.arrays import Bools
from perfloom.analysis.replay import changes
from perfloom.analysis.replay.calls import IS_CALL
from perfloom.analysis.replay.graph import build_graph
from perfloom.analysis.replay.run import require_communication
from perfloom.errors import UsageError
from perfloom.model.trace import Trace
from perfloom.model.tree import CallTree
from perfloom.model.units import format_ranks
from perfloom.model.visits import named_frames


@dataclass(frozen=True, kw_only=True)
class WhatIf:
    run_time_s: float
    predicted_s: float
    gain: float  # the share of the run time that is saved; negative if time is lost
    warnings: tuple[str, ...]


def what_if(
    trace: Trace,
    *,
    faster: Mapping[str, float] | None = None,
    ranks: Iterable[int] | None = None,
    balance: str | None = None,
    ideal_network: bool = False,
) -> WhatIf:
    """Predicts the run time with all the given changes at once.

    `faster` maps functions to speed-ups, on all ranks or on `ranks`. `balance` names a function whose work is
    divided evenly among the ranks between each two global synchronisations. A function includes all that it
    calls, except MPI.
    """
    faster, chosen = dict(faster or {}), None if ranks is None else sorted(set(ranks))
    _check_request(faster, chosen, balance, ideal_network)
    if not isinstance(trace, Trace) or trace.ranks > 1:
        require_communication(trace)
    graph = build_graph(trace)
    calls, durations = graph.calls, graph.durations()
    if absent := np.setdiff1d(chosen or [], calls.rank).tolist():
        raise UsageError(
            f"the trace has no {format_ranks(absent)}; it has {format_ranks(calls.rank.tolist())}"
        )

    factor = np.ones(len(calls.tree))
    for name, speedup in faster.items():
        factor[_nodes_of(calls.tree, name)] /= speedup
    durations = changes.scale_work(
        graph, durations, factor, np.isin(calls.rank, calls.rank if chosen is None else chosen)
    )
    if balance is not None:
        nodes = _nodes_of(calls.tree, balance)
        if (nodes & calls.tree.matching(IS_CALL)).any():
            raise UsageError(f"{balance!r} is communication and cannot be balanced; name the work before it")
        if chosen is not None and (factor[nodes] != 1).any():
            raise UsageError(f"{balance!r} cannot be both balanced and faster on some ranks only")
        durations = changes.balance_work(graph, durations, nodes, factor)
    if ideal_network:
        durations = changes.make_network_ideal(graph, durations)
    gain, run_time = graph.gain(durations), graph.run_time / 1e9
    return WhatIf(run_time_s=run_time, predicted_s=run_time * (1 - gain), gain=gain, warnings=graph.warnings)


def _check_request(
    faster: Mapping[str, float], ranks: list[int] | None, balance: str | None, ideal: bool
) -> None:
    if not faster and balance is None and not ideal:
        raise UsageError("name a change: a faster function, a function to balance, or an ideal network")
    for name, speedup in faster.items():
        if math.isnan(speedup) or speedup < 1e-6:
            raise UsageError(f"the speed-up of {name!r} must be a positive number, not {speedup}")
    if ranks is not None and not faster:
        raise UsageError("ranks only say where a function is faster; name one")


def _nodes_of(tree: CallTree, name: str) -> Bools:
    """A function's subtrees without their MPI calls, unless it is an MPI call itself."""
    used = tree.names.unique(maintain_order=True).to_frame("name")
    named = tree.matching(pl.col("name").is_in(used.filter(named_frames(used, [name]))["name"].to_list()))
    return named | ((tree.nearest(named) >= 0) & (tree.nearest(tree.matching(IS_CALL)) < 0))
