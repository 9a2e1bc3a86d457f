"""The functions in which most of the computation happens."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from perfloom.analysis.ranks import COMPUTATION
from perfloom.diagnose.hot_advice import advice_for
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
# They say nothing of time, and a run that was too short for any sample has no other metric.
_COUNTS_OF_CALLS = ("calls", "visits")


def find(subject: Subject) -> Iterator[Finding]:
    costs, tree = subject.costs, subject.costs.tree
    own = np.bincount(
        tree.enclosing_functions(), costs.mean_by_node * (costs.activity == COMPUTATION), len(tree)
    )
    names, function = functions_of_nodes(tree)
    by_function = np.bincount(function, own, len(names))
    hottest = np.argsort(-by_function, kind="stable")[: len(_LEAST_SHARES)].tolist()
    for hot, least in zip(hottest, _LEAST_SHARES, strict=False):
        cost = float(by_function[hot])
        if costs.share(cost) < least:
            return
        node = int(np.argmax(own * (function == hot)))
        kind = tree.frames["kind"][int(tree.frame[node])]
        if kind in (Kind.KERNEL, Kind.COPY) and subject.gpu:  # which has rules of its own for these
            continue
        if costs.metric.name in _COUNTS_OF_CALLS:
            yield _often_called(subject, node, cost)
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
            + (_other_threads(subject, node, cost) if hot == hottest[0] else ""),
            advice=advice_for(tree.names[node], kind),
            gain=_SAVED * costs.share(critical),
            call_path=tree.path(node),
            figures={"share": costs.share(cost), "mean": cost},
        )


def _often_called(subject: Subject, node: int, calls: float) -> Finding:
    return Finding(
        rule="hot-path",
        title=f"{subject.share(calls)} of all calls go to {subject.name(node)}",
        where=subject.where(node),
        evidence=f"The average rank calls it {subject.amount(calls)} times. Calls do not tell the gain.",
        advice="Measure the time of a longer run. If it is spent here, make fewer calls or inline them.",
        gain=None,
        call_path=subject.costs.tree.path(node),
        figures={"share": subject.costs.share(calls), "mean": calls},
    )


def _other_threads(subject: Subject, node: int, cost: float) -> str:
    """Only the leading thread is judged, which may do other work than the rest, or only wait for them."""
    costs, profile = subject.costs, subject.costs.profile
    is_worker = profile.locations.select((pl.col("kind") == LocationKind.THREAD) & (pl.col("thread") > 0))
    cells = profile.values[costs.metric]
    by_node = cells.where(is_worker.to_series().to_numpy()[cells.location]).by_node(len(costs.tree))
    by_node = by_node * (costs.activity == COMPUTATION) / len(costs.ranks)
    names, function = functions_of_nodes(costs.tree)
    hottest = int(np.bincount(function, by_node).argmax())
    if by_node.sum() < cost / 2 or hottest == function[node]:
        return ""
    total, most = subject.amount(float(by_node.sum())), f"most in {short_name(names[hottest])}."
    if costs.tree.names[node] == OUTSIDE_ANY_REGION:
        return f" This may be waiting for other threads, which spend {total} in named regions, {most}"
    return f" That is on a rank's leading thread. Its worker threads spend {total} in all, {most}"


def _hottest_line(subject: Subject, function: int, own: float) -> str:
    costs, tree = subject.costs, subject.costs.tree
    is_line = tree.matching((pl.col("kind") == Kind.LINE) & pl.col("line").is_not_null())
    lines = np.flatnonzero(is_line & (tree.enclosing_functions() == function))
    if not lines.size:
        return ""
    by_frame = np.bincount(tree.frame[lines], costs.mean_by_node[lines])
    return f", {by_frame.max() / own:.0%} of it at {tree.frames['name'][int(by_frame.argmax())]}"
