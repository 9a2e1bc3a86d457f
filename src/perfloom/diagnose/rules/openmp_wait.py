"""A rank's leading thread waits for the others at OpenMP's barriers and locks."""

from collections.abc import Iterator

import polars as pl

from perfloom.analysis.ranks import IDLE
from perfloom.analysis.runtimes import in_openmp_runtime
from perfloom.diagnose.subject import Subject
from perfloom.model.finding import Finding

_LEAST_SHARE = 0.1
# If the waiting thread took over some of the work, both would be done in between.
_SAVED = 0.5
# As Score-P, TAU and HPCToolkit name them.
_BARRIER = pl.col("name").str.contains(r"(?i)(?:\bomp\b|openmp).*barrier|barrier enter/exit")


def find(subject: Subject) -> Iterator[Finding]:
    costs, tree = subject.costs, subject.costs.tree
    waits = (costs.activity == IDLE) & (in_openmp_runtime(tree) | tree.matching(_BARRIER))
    mean = float(costs.mean_by_node[waits].sum())
    if costs.share(mean) < _LEAST_SHARE:
        return
    name, cost, node = subject.costliest_calls(waits)[0]
    yield Finding(
        rule="openmp-wait",
        title=f"{subject.share(mean)} of the run is waiting or overhead in OpenMP",
        where=subject.where(node),
        evidence=f"It takes {subject.amount(mean)} on the average rank, {cost / mean:.0%} of that in {name}. "
        "The gain is for halving it.",
        advice="Check that each thread has a core of its own. Then even out their work with another "
        "schedule, or open fewer and larger parallel regions.",
        gain=_SAVED * costs.share(mean),
        call_path=tree.path(node),
        figures={"share": costs.share(mean), "mean": mean},
    )
