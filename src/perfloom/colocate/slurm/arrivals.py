"""Plans jobs that wait in Slurm's queue, around those that were planned before.

All that must be remembered is in the jobs' comments, so a watcher can be stopped and started at any time.
"""

import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from perfloom.colocate.model import Slowdowns
from perfloom.colocate.planning import Rules, plan
from perfloom.colocate.plans import Cluster
from perfloom.colocate.queues import QueuedJob
from perfloom.colocate.scheduling.problem import problem_of
from perfloom.colocate.slurm import client
from perfloom.colocate.slurm.board import Board, Booking
from perfloom.colocate.slurm.client import Listed
from perfloom.colocate.slurm.partitions import Node, Partition
from perfloom.process import ProgramError

_HELD, _DEFERRED, _TAKEN, _UNPLANNED = "colocate", "colocate:deferred", "colocate:taken", "colocate:unplanned"
_TAKEN_FOR = "now+300"
# A job's turn, and its half of each of its nodes in the order of their names.
_PLANNED = re.compile(r"colocate:(\d{1,12}):([01]+|alone)")
_OWN_NODES = "it chooses its own nodes"
_DEMANDS = {
    "array_index": "it is an array",
    "component": "it is heterogeneous",
    "dependency": "it waits for other jobs",
    **dict.fromkeys(("wanted_hosts", "features", "reservation"), _OWN_NODES),
    **dict.fromkeys(("devices", "job_devices", "task_devices"), "it needs devices"),
}
_hosts_of = lru_cache(maxsize=4096)(client.host_names)


@dataclass(frozen=True, kw_only=True)
class ReleasedJob:
    slurm_id: str
    job: str
    hosts: tuple[str, ...] = ()  # none if it was left to Slurm
    alone: bool = True
    after: tuple[str, ...] = ()
    time_limit_min: int | None = None  # if it was stretched
    note: str | None = None  # why it does not share


def is_waiting(job: Listed) -> bool:
    """Only jobs that were handed over are touched, and none that an administrator holds."""
    wanted = {_HELD: ("JobHeldUser",), _DEFERRED: ("BeginTime", ""), _TAKEN: ("JobHeldUser", "BeginTime", "")}
    return job["state"] == "PENDING" and job["reason"] in wanted.get(job["comment"], ())


def is_planned(job: Listed) -> bool:
    return _PLANNED.fullmatch(job["comment"]) is not None


def hosts_of(job: Listed) -> tuple[str, ...]:
    return tuple(sorted(_hosts_of(job["wanted_hosts"] or job["hosts"])))


@dataclass(frozen=True)
class Dispatcher:
    partition: Partition
    nodes: Sequence[Node]
    slowdowns: Slowdowns
    solo_s: dict[str, float | None]
    rules: Rules
    excluding: set[str]  # the ids of jobs that exclude nodes

    @cached_property
    def _least(self) -> Node:
        sizes = {name: min(getattr(it, name) for it in self.nodes) for name in ("cpus", "half", "memory_mb")}
        return replace(self.nodes[0], **sizes)

    @cached_property
    def _cluster(self) -> Cluster:
        return Cluster(
            len(self.nodes), self._least.memory_mb / 1024 if self.partition.counts_memory else None
        )

    def dispatch(self, waiting: list[Listed], live: list[Listed]) -> Iterator[ReleasedJob]:
        """Releases all of `waiting` in the order of their plan, each to the slots that are free first."""
        for held in waiting:
            if cause := self._demand(held):
                yield self.let_go(held, cause)
        listed = {job.id: job for job in waiting if not self._demand(job)}
        if not listed:
            return
        causes = {name: self._why_alone(job) for name, job in listed.items()}
        # Under a name that the model lacks, a job is planned alone.
        queue = [self._queued(job, "" if causes[name] else job["name"]) for name, job in listed.items()]
        planned = plan(queue, self.slowdowns, self._cluster, self.rules).jobs
        board, turn = self._board(queue, live)
        # With no partner in sight the planner puts all alone, but one may be running, or about to arrive.
        deliberate = any(not job.alone for job in planned)
        for number, job in enumerate(planned, start=turn):
            own, cause = listed[job.id], causes[job.id]
            cause = cause or ("it is better off alone" if deliberate and job.alone else None)
            minutes = None if cause else self._stretch(own)
            if minutes is not None and not self._set_limit(own, minutes):
                cause, minutes = "Slurm does not let its time limit be stretched", None
            slots = board.best_slots(job.id, job.queued.nodes, alone=bool(cause))
            booking = board.booking(job.id, sorted(slots), job.end_s - job.start_s)
            try:
                self._commit(own, booking, number)
            except ProgramError as error:
                yield self.let_go(own, str(error))
                continue
            board.add(booking)
            yield ReleasedJob(
                slurm_id=job.id,
                job=own["name"],
                hosts=tuple(host for host, _ in booking.slots),
                alone=bool(cause),
                after=booking.after,
                time_limit_min=minutes,
                note=cause,
            )

    def let_go(self, job: Listed, cause: str) -> ReleasedJob:
        """Leaves a job to Slurm, with all the CPUs of its nodes if it can have them."""
        with suppress(ProgramError):
            client.update(_number(job), MinCPUsNode=self._least.cpus)
        try:
            _release(job, Comment=_UNPLANNED)
        except ProgramError as error:
            cause = f"it could not be released: {error}"
        return ReleasedJob(slurm_id=job.id, job=job["name"], note=cause)

    def _demand(self, job: Listed) -> str | None:
        """Why a job cannot be given nodes at all."""
        if job.number("nodes") > len(self.nodes) or _cpus_per_node(job) > self._least.cpus:
            return "it is too large for the watched nodes"
        if self._megabytes(job) > self._least.memory_mb:
            return "it needs more memory than the watched nodes have"
        if job.id in self.excluding:
            return _OWN_NODES
        return next((cause for name, cause in _DEMANDS.items() if job[name]), None)

    def _why_alone(self, job: Listed) -> str | None:
        if job["name"] not in self.slowdowns.names:
            return "nothing is known of it"
        if job.is_exclusive:
            return "it asks for --exclusive"
        if _cpus_per_node(job) > self._least.half:
            return "it needs more than half a node's cores"
        if self._megabytes(job) >= self._least.memory_mb:
            return "it asks for all of a node's memory; see sbatch --mem"
        return None

    def _megabytes(self, job: Listed) -> float:
        """On each node, where that counts."""
        found = re.search(r"(?:^|,)mem=([^,]+)", job["resources"]) if self.partition.counts_memory else None
        return (client.megabytes_of(found[1]) or 0) / max(job.number("nodes"), 1) if found else 0

    def _queued(self, job: Listed, name: str) -> QueuedJob:
        limit = client.seconds_of(job["limit"])
        return QueuedJob(
            id=job.id,
            job=name,
            solo_s=self.solo_s.get(job["name"]),
            nodes=min(max(job.number("nodes"), 1), len(self.nodes)),
            memory_gb=min(self._megabytes(job), self._least.memory_mb) / 1024 or None,
            time_limit_s=limit if limit and limit < math.inf else None,
        )

    def _board(self, queue: list[QueuedJob], live: list[Listed]) -> tuple[Board, int]:
        """With the jobs that were planned before, and the next free turn."""
        marks = [(int(it[1]), it[2], job) for job in live if (it := _PLANNED.fullmatch(job["comment"]))]
        marks.sort(key=lambda it: it[0])
        everyone = [*queue, *(self._queued(job, job["name"]) for *_, job in marks)]
        problem = problem_of(
            everyone, self.slowdowns, self._cluster, spread=False, max_slowdown=self.rules.max_slowdown
        )
        kind = {job.id: it for job, it in zip(everyone, problem.kind, strict=True)}

        def slowdown(job: str, other: str) -> float | None:
            return (
                problem.ratio_rows[kind[job]][kind[other]]
                if problem.allowed_rows[kind[job]][kind[other]]
                else None
            )

        board = Board([node.name for node in self.nodes], slowdown)
        for (_, halves, job), seconds in zip(marks, problem.duration[len(queue) :], strict=True):
            slots = [
                (host, None if halves == "alone" else int(halves[it % len(halves)]))
                for it, host in enumerate(hosts_of(job))
            ]
            spent = 0 if job["state"] == "PENDING" else time.time() - job.number("start")
            # A job that is overdue is taken to need a little longer.
            board.add(board.booking(job.id, slots, max(seconds - spent, seconds / 10)))
        return board, marks[-1][0] + 1 if marks else 0

    def _stretch(self, job: Listed) -> int | None:
        """The time limit that covers the worst partner that may yet arrive. None if the present one does."""
        limit, highs = (
            client.seconds_of(job["limit"]),
            self.slowdowns.high[self.slowdowns.names.index(job["name"])],
        )
        factor = float(
            highs[np.isfinite(highs) & (highs <= (self.rules.max_slowdown or math.inf))].max(initial=1)
        )
        return client.minutes_of(limit * factor) if limit and limit < math.inf and factor > 1 else None

    def _set_limit(self, job: Listed, minutes: int) -> bool:
        if minutes * 60 > self.partition.max_time_s:
            return False
        try:
            client.update(job.id, TimeLimit=minutes)
        except ProgramError:
            return False
        return True

    def _commit(self, job: Listed, booking: Booking, turn: int) -> None:
        hosts, halves = zip(*booking.slots, strict=True)
        alone = None in halves
        _release(
            job,
            ReqNodeList=",".join(hosts),
            MinCPUsNode=self._least.cpus if alone else self._least.half,
            Dependency=client.after_any(booking.after) if booking.after else "",
            Comment=f"colocate:{turn}:{'alone' if alone else ''.join(map(str, halves))}",
        )


def _release(job: Listed, **changes: object) -> None:
    """A hold is first turned into one that expires, so that no step leaves the job stuck or half planned."""
    if job["reason"] == "JobHeldUser":
        client.update(_number(job), Comment=_TAKEN, StartTime=_TAKEN_FOR)
        client.call("scontrol", "release", _number(job))
    client.update(_number(job), **changes, StartTime="now")


def _number(job: Listed) -> str:
    """Of an array, that of all its tasks."""
    return job.id.partition("_")[0]


def _cpus_per_node(job: Listed) -> int:
    return max(-(-job.number("cpus") // max(job.number("nodes"), 1)), job.number("cpus_per_node"))
