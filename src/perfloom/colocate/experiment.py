"""A simulation set up from files: the queue, the true slowdowns, and those that the planners believe."""

import os
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
import polars as pl

from perfloom.colocate import workloads
from perfloom.colocate.evaluation import held_out_slowdowns
from perfloom.colocate.model import Model, slowdown_matrix
from perfloom.colocate.model_file import load_model
from perfloom.colocate.planning import Rules, with_durations
from perfloom.colocate.plans import Cluster
from perfloom.colocate.queues import QueuedJob, queue_of, read_queue
from perfloom.colocate.simulation import Simulation, simulate
from perfloom.colocate.tables import read_pairs
from perfloom.colocate.training import Table, jobs_table, train
from perfloom.errors import UsageError


@dataclass(frozen=True)
class Workload:
    path: str | os.PathLike[str] | None = None  # a queue or an SWF log; None: each measured job once
    _: KW_ONLY
    first: int | None = None  # how many of its jobs to take
    draw: int | None = None  # how many of those to draw at random, for each of `queues`
    queues: int = 1
    cores_per_node: int | None = None

    def __post_init__(self) -> None:
        if self.queues > 1 and not self.draw:
            raise UsageError("several queues need the number of jobs to draw for each; see --draw")


def simulate_workload(
    workload: Workload,
    jobs: Table | None,
    pairs: Table,
    model: Model | str | os.PathLike[str] | None = None,
    rules: Rules | None = None,
    *,
    nodes: int | None = None,
    memory_gb: float | None = None,
    partners: int = 3,
    seed: int = 0,
) -> Simulation:
    """The truth is `pairs`, with its gaps filled by a model of all of it.

    The planners believe `model`. Without one, they know of each application only `partners` co-runs a job.
    """
    table, given = jobs_table(jobs), load_model(model) if model else None
    rows = pairs if isinstance(pairs, pl.DataFrame) else read_pairs(pairs)
    whole, rules = train(table, rows, seed=seed), rules or Rules()
    rules = replace(rules, spread=whole.spread if rules.spread is None else rules.spread)
    queue, size, warnings = _queue(workload, table, whole, seed)
    queue = with_durations(queue[: workload.first], whole.jobs)
    cluster = Cluster(
        nodes or size or max(job.nodes for job in queue) * (2 if rules.spread else 1), memory_gb
    )
    queues = (
        workloads.random_queues(queue, workload.draw, workload.queues, seed=seed)
        if workload.draw
        else [queue]
    )
    names = sorted({job.job for each in queues for job in each})
    true = whole.slowdowns(names)
    if filled := int((np.isnan(slowdown_matrix(whole.measured, names)) & ~np.isnan(true.ratio)).sum()):
        warnings.append(
            f"{filled:,} of {true.ratio.size:,} pairs were not measured, so a model stands in for the truth"
        )
    if given:
        believed = given.slowdowns(names, table)
    else:
        try:
            believed = held_out_slowdowns(table, rows, names, partners=partners, seed=seed)
        except UsageError as error:
            raise UsageError(f"{error}; give a --model instead") from None
    found = simulate(queues, replace(true, high=true.ratio), believed, cluster, rules, seed=seed)
    return replace(found, warnings=warnings + found.warnings)


def _queue(
    workload: Workload, jobs: pl.DataFrame | None, whole: Model, seed: int
) -> tuple[list[QueuedJob], int | None, list[str]]:
    path, cores = workload.path, workload.cores_per_node
    if path is None:
        return queue_of(pl.DataFrame({"id": whole.fitted, "job": whole.fitted}), jobs, cores), None, []
    if workloads.is_log(path):
        return workloads.read_log(path, whole.fitted, cores_per_node=cores, seed=seed)
    return read_queue(path, jobs, cores_per_node=cores), None, []
