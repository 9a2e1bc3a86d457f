"""The functions in which most of the computation happens."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from perfloom.analysis.ranks import COMPUTATION
from perfloom.diagnose.subject import Subject
from perfloom.model.finding import Finding
from perfloom.model.frames import OUTSIDE_ANY_REGION, Kind
from perfloom.model.functions import functions_of_nodes
from perfloom.model.locations import LocationKind
from perfloom.names import short_name

# The first function is reported from a smaller share of the run than the next two.
_LEAST_SHARES = (0.02, 0.1, 0.1)
# No profile says how much faster code can be made, so the gain assumes a modest success.
_SAVED = 0.2

_ADVICE = {
    Kind.PLACEHOLDER: "Find out what runs here: instrument more functions, or use a sampling profiler.",
    Kind.API: "The host waits for the GPU or its driver here. Speed up the kernels and copies that precede "
    "this call, make fewer such calls, or give the host work to do meanwhile.",
    Kind.COPY: "Keep the data on the GPU between kernels, and copy what must move from pinned memory.",
    Kind.KERNEL: "Profile this kernel with Nsight Compute or rocprof to see which hardware limit it meets.",
}
_GENERAL_ADVICE = (
    "Look for a cheaper algorithm or fewer calls first. Then check its inner loops for vectorisation and "
    "contiguous memory access."
)


def find(subject: Subject) -> Iterator[Finding]:
    costs, tree = subject.costs, subject.costs.tree
    own = np.bincount(
        tree.enclosing_functions(), costs.mean_by_node * (costs.activity == COMPUTATION), len(tree)
    )
    names, function = functions_of_nodes(tree)
    by_function = np.bincount(function, own, len(names))
    for hot, least in zip(np.argsort(-by_function, kind="stable").tolist(), _LEAST_SHARES, strict=False):
        cost = float(by_function[hot])
        if costs.share(cost) < least:
            return
        node = int(np.argmax(own * (function == hot)))
        kind = tree.frames["kind"][int(tree.frame[node])]
        if kind in (Kind.KERNEL, Kind.COPY) and subject.gpu:  # which has rules of its own for these
            continue
        evidence = f"Its own code takes {subject.amount(cost)} on the average rank"
        if own[node] < 0.995 * cost:
            evidence += f", {own[node] / cost:.0%} of that on this call path"
        evidence += _hottest_line(subject, node, own[node])
        # While the GPU works, a faster host would only wait longer.
        critical = cost if kind in (Kind.KERNEL, Kind.COPY) else min(cost, costs.run_time - costs.gpu_busy)
        bound = ", where the GPU is idle" if critical < cost else ""
        place = "no named region" if kind == Kind.PLACEHOLDER else subject.name(node)
        yield Finding(
            rule="hot-path",
            title=f"{subject.share(cost)} of the run is spent in {place}",
            where=subject.where(node),
            evidence=f"{evidence}. The gain is for making it a fifth cheaper{bound}."
            + (_other_threads(subject, cost) if tree.names[node] == OUTSIDE_ANY_REGION else ""),
            advice=_ADVICE.get(kind, _GENERAL_ADVICE),
            gain=_SAVED * costs.share(critical),
            call_path=tree.path(node),
            figures={"share": costs.share(cost), "mean": cost},
        )


def _other_threads(subject: Subject, unnamed: float) -> str:
    """The main thread of a task runtime, such as HPX, only waits for the workers."""
    costs, profile = subject.costs, subject.costs.profile
    is_worker = profile.locations.select((pl.col("kind") == LocationKind.THREAD) & (pl.col("thread") > 0))
    cells = profile.values[costs.metric]
    by_node = cells.where(is_worker.to_series().to_numpy()[cells.location]).by_node(len(costs.tree))
    by_node = by_node * (costs.activity == COMPUTATION) / len(costs.ranks)
    if by_node.sum() < unnamed / 2:
        return ""
    names, function = functions_of_nodes(costs.tree)
    return (
        f" This may be waiting for other threads, which spend {subject.amount(float(by_node.sum()))} "
        f"in named regions, most in {short_name(names[int(np.bincount(function, by_node).argmax())])}."
    )


def _hottest_line(subject: Subject, function: int, own: float) -> str:
    costs, tree = subject.costs, subject.costs.tree
    is_line = tree.matching((pl.col("kind") == Kind.LINE) & pl.col("line").is_not_null())
    lines = np.flatnonzero(is_line & (tree.enclosing_functions() == function))
    if not lines.size:
        return ""
    by_frame = np.bincount(tree.frame[lines], costs.mean_by_node[lines])
    return f", {by_frame.max() / own:.0%} of it at {tree.frames['name'][int(by_frame.argmax())]}"
