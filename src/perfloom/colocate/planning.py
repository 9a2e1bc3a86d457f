"""From a queue and a model to a plan."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from perfloom.colocate.model import Model, Slowdowns
from perfloom.colocate.model_file import load_model
from perfloom.colocate.plans import MOST_JOBS, Cluster, Plan, PlannedJob
from perfloom.colocate.queues import QueuedJob
from perfloom.colocate.scheduling.dispatch import exclusive_fifo
from perfloom.colocate.scheduling.layout import Layout, replay
from perfloom.colocate.scheduling.machine import Schedule, members
from perfloom.colocate.scheduling.problem import Problem, problem_of
from perfloom.colocate.scheduling.search import Planner, find_layout
from perfloom.colocate.training import Table, jobs_table
from perfloom.errors import UsageError

_NAMED = 5


@dataclass(frozen=True, kw_only=True)
class Rules:
    """What a plan may do to a job."""

    # Whether a job that shares takes halves of twice as many nodes. None: as the model's co-runs suggest.
    spread: bool | None = None
    # No two jobs meet if the upper end of the 80% interval of either one's slowdown is above this factor.
    max_slowdown: float | None = None
    # No job is predicted to start more than this much later than under exclusive FIFO.
    max_delay_s: float | None = None

    def __post_init__(self) -> None:
        if self.max_slowdown is not None and not 1 <= self.max_slowdown < math.inf:
            raise UsageError(f"the cap on slowdown is a factor such as 1.2, not {self.max_slowdown:g}")
        if self.max_delay_s is not None and not 0 <= self.max_delay_s < math.inf:
            raise UsageError(f"a job cannot be put off by {self.max_delay_s:g} seconds")


def plan(
    queue: Sequence[QueuedJob],
    model: Model | Slowdowns | str | os.PathLike[str],
    cluster: Cluster,
    rules: Rules | None = None,
    *,
    jobs: Table | None = None,
    planner: Planner = "refill",
    seed: int = 0,
) -> Plan:
    """Plans for a cluster that is idle at time 0. A job that the model knows nothing about runs alone.

    `jobs` has the counters or the application of jobs that the model was not trained with.
    """
    if len(queue) > MOST_JOBS:
        raise UsageError(f"a plan has at most {MOST_JOBS:,} jobs, not {len(queue):,}")
    rules = rules or Rules()
    if isinstance(model, Slowdowns):
        slowdowns, spread = model, bool(rules.spread)
    else:
        model, table = load_model(model), jobs_table(jobs)
        queue = with_durations(queue, model.facts([], table))
        slowdowns = model.slowdowns([job.job for job in queue], table)
        spread = model.spread if rules.spread is None else rules.spread
    problem = problem_of(queue, slowdowns, cluster, spread=spread, max_slowdown=rules.max_slowdown)
    layout = find_layout(problem, planner, rules.max_delay_s, seed)
    return Plan(
        cluster=cluster,
        jobs=_planned_jobs(queue, problem, layout, replay(problem, layout)),
        planner=planner,
        spread=spread,
        max_slowdown=rules.max_slowdown,
        max_delay_s=rules.max_delay_s,
        exclusive_s=exclusive_fifo(problem).makespan,
        warnings=tuple(doubts(queue, slowdowns, problem)),
    )


def with_durations(queue: Sequence[QueuedJob], jobs: pl.DataFrame) -> list[QueuedJob]:
    solo = dict(jobs.select("job", "solo_s").iter_rows())
    return [job if job.solo_s else replace(job, solo_s=solo.get(job.job)) for job in queue]


def doubts(queue: Sequence[QueuedJob], slowdowns: Slowdowns, problem: Problem) -> list[str]:
    known = {
        name for name, row in zip(slowdowns.names, slowdowns.ratio, strict=True) if not np.isnan(row).all()
    }
    cramped = [job.id for job in queue if problem.spread and 2 * job.nodes > problem.cluster.nodes]
    cases = {
        "nothing is known of these jobs, so they run alone": [
            job.job for job in queue if job.job not in known
        ],
        "these jobs run alone, as spreading them takes twice their nodes; see --nodes": cramped,
        "these jobs have neither solo_s nor a time limit, so their times are a guess": [
            job.job for job in queue if not (job.solo_s or job.time_limit_s)
        ],
    }
    return [f"{cause}: {_some(names)}" for cause, names in cases.items() if names]


def _some(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:_NAMED]) + f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)


def _planned_jobs(
    queue: Sequence[QueuedJob], problem: Problem, layout: Layout, schedule: Schedule
) -> tuple[PlannedJob, ...]:
    users = defaultdict(set)
    for job in schedule.order:
        for slot in zip(members(layout.nodes[job]), layout.halves[job], strict=False):
            users[slot].add(job)
    place = np.argsort(schedule.order).tolist()

    def ids(jobs: list[int] | set[int]) -> tuple[str, ...]:
        return tuple(queue[job].id for job in sorted(jobs, key=place.__getitem__))

    planned = []
    for job in schedule.order:
        queued, nodes, halves = queue[job], tuple(members(layout.nodes[job])), layout.halves[job]
        start, end, kind = schedule.start[job], schedule.end[job], problem.kind[job]
        opposite = set().union(*(users[node, 1 - half] for node, half in zip(nodes, halves, strict=False)))
        # Real times differ from predicted ones, so it may meet any of these.
        possible = [other for other in opposite if problem.allowed_rows[kind][problem.kind[other]]]
        stretch = float(problem.high[kind, [problem.kind[it] for it in possible]].max(initial=1))
        planned.append(
            PlannedJob(
                queued=queued,
                nodes=nodes,
                halves=halves,
                after=ids(layout.after[job]),
                partners=ids(
                    [it for it in possible if schedule.start[it] < end and start < schedule.end[it]]
                ),
                forbidden=ids(opposite.difference(possible)),
                start_s=start,
                end_s=end,
                slowdown=(end - start) / problem.duration[job] if halves else 1.0,
                memory_gb=queued.memory_gb and queued.memory_gb * queued.nodes / len(nodes),
                time_limit_s=queued.time_limit_s and queued.time_limit_s * stretch,
            )
        )
    return tuple(planned)
