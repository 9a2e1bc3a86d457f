"""A plan: where each job runs and what it waits for, in terms that any Slurm user can enforce.

Every node has two halves, 0 and 1, with disjoint cores. A job takes one half, or both, of each of its nodes.
Times in a plan are predictions. What makes it safe is `after` alone: if no job starts before those in its
`after` have ended, in whatever way, then no half is ever used twice and no forbidden pair meets on a node,
however long the jobs really take.
"""

import math
import os
from dataclasses import dataclass

from perfloom import limits
from perfloom.colocate.documents import load_document, save_document
from perfloom.colocate.queues import QueuedJob
from perfloom.errors import InvalidDataError, UsageError, naming_file

MOST_JOBS = 50_000
_VERSION = 1
_LARGEST = 1e100  # so that no product of two numbers overflows


@dataclass(frozen=True)
class Cluster:
    """Nodes that are alike. A plan numbers them from 0, and whoever carries it out gives them names."""

    nodes: int = 1
    memory_gb: float | None = None  # of each node

    def __post_init__(self) -> None:
        if not 1 <= self.nodes <= 1_000_000:
            raise UsageError(f"a cluster has from 1 to 1,000,000 nodes, not {self.nodes}")
        if self.memory_gb is not None and not 0 < self.memory_gb < math.inf:
            raise UsageError(f"a node cannot have {self.memory_gb} GB of memory")


@dataclass(frozen=True, kw_only=True)
class PlannedJob:
    """Other jobs are named by their `queued.id`."""

    queued: QueuedJob  # what to run, as the queue has it
    nodes: tuple[int, ...]  # twice `queued.nodes` of them if the job is spread
    halves: tuple[int, ...]  # which half of each of `nodes`; empty if it has them to itself
    after: tuple[str, ...] = ()  # must have ended first (Slurm's afterany); all are earlier in the plan
    partners: tuple[str, ...] = ()  # predicted to run beside it on some node, for some time
    forbidden: tuple[str, ...] = ()  # use the other half of one of its nodes, and must never do so meanwhile
    start_s: float  # predicted
    end_s: float
    slowdown: float = 1.0  # predicted time over time alone; below 1 is a speed-up
    memory_gb: float | None = None  # on each of `nodes`
    time_limit_s: float | None = None  # stretched for the worst partner that it may meet; None if not known

    @property
    def id(self) -> str:
        return self.queued.id

    @property
    def alone(self) -> bool:
        return not self.halves


@dataclass(frozen=True, kw_only=True)
class Plan:
    cluster: Cluster
    jobs: tuple[PlannedJob, ...]  # by predicted start, so that each can be submitted after its `after`
    planner: str = "refill"
    spread: bool = False  # whether a job that shares takes halves of twice as many nodes as it does alone
    max_slowdown: float | None = None
    max_delay_s: float | None = None
    exclusive_s: float | None = None  # the predicted makespan of exclusive FIFO
    warnings: tuple[str, ...] = ()

    @property
    def makespan_s(self) -> float:
        return max((job.end_s for job in self.jobs), default=0.0)


def save_plan(plan: Plan, path: str | os.PathLike[str]) -> None:
    save_document(plan, path, "plan", _VERSION)


def load_plan(path: str | os.PathLike[str]) -> Plan:
    """Refuses a plan that was edited so that it is no longer safe."""
    plan = load_document(path, Plan, "plan", _VERSION)
    with naming_file(path):
        check_plan(plan)
    return plan


def check_plan(plan: Plan) -> None:
    """Raises `InvalidDataError` unless `after` keeps apart all jobs that must not meet."""
    limits.check_count(len(plan.jobs), MOST_JOBS, "jobs")
    places = {job.id: place for place, job in enumerate(plan.jobs)}
    if len(places) != len(plan.jobs):
        raise InvalidDataError("two jobs have one id")
    ancestors: list[int] = []  # of each job, as a set of bits
    last_user: dict[tuple[int, int], int] = {}
    for place, job in enumerate(plan.jobs):
        _check_job(job, plan.cluster, places)
        ancestors.append(0)
        for other in map(places.__getitem__, job.after):
            ancestors[place] |= ancestors[other] | 1 << other
        slots = [(node, half) for node in job.nodes for half in (0, 1)]
        for slot in zip(job.nodes, job.halves, strict=True) if job.halves else slots:
            if slot in last_user and not ancestors[place] >> last_user[slot] & 1:
                raise InvalidDataError(f"{job.id} does not wait for the job before it on node {slot[0]}")
            last_user[slot] = place
    for place, job in enumerate(plan.jobs):
        for name in job.forbidden:
            if not ancestors[max(place, places[name])] >> min(place, places[name]) & 1:
                raise InvalidDataError(f"{job.id} and {name} must not meet, but neither waits for the other")


def _check_job(job: PlannedJob, cluster: Cluster, places: dict[str, int]) -> None:
    for name in (*job.after, *job.partners, *job.forbidden):
        if name not in places:
            raise InvalidDataError(f"{job.id} names {name}, which is not in the plan")
    if any(places[name] >= places[job.id] for name in job.after):
        raise InvalidDataError(f"{job.id} waits for a job that is not before it")
    if not job.nodes or len({it for it in job.nodes if 0 <= it < cluster.nodes}) != len(job.nodes):
        raise InvalidDataError(f"{job.id} needs distinct nodes from 0 to {cluster.nodes - 1}")
    if job.halves and (len(job.halves) != len(job.nodes) or not set(job.halves) <= {0, 1}):
        raise InvalidDataError(f"{job.id} needs one half, 0 or 1, for each of its nodes")
    if job.time_limit_s is not None and job.time_limit_s <= 0:
        raise InvalidDataError(f"the time limit of {job.id} is not above 0")
    for name, value in (*vars(job.queued).items(), *vars(job).items()):
        if (
            isinstance(value, int | float)
            and not (1 if name in ("nodes", "procs") else 0) <= value < _LARGEST
        ):
            raise InvalidDataError(f"{job.id} cannot have {name} {value}")
    if "\0" in f"{job.queued.script}{job.queued.directory}":
        raise InvalidDataError(f"{job.id} has a NUL character in a path")
