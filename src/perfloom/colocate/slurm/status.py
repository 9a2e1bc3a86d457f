"""How the jobs of a submitted plan stand, from Slurm's queue and from their own records."""

import math
import re
from dataclasses import dataclass

from perfloom.colocate.plans import Plan
from perfloom.colocate.slurm import client
from perfloom.colocate.slurm.feedback import Run, coruns_of
from perfloom.colocate.slurm.ledger import Ledger, Setup, Times
from perfloom.colocate.updates import Corun


@dataclass(frozen=True, kw_only=True)
class SubmittedJob:
    id: str
    slurm_id: str | None
    state: str  # Slurm's, in lower case; "unsubmitted"; or "ended" once Slurm has forgotten how
    ended: bool
    reason: str | None  # why it is pending
    hosts: tuple[str, ...]
    alone: bool
    partners: tuple[str, ...]  # as planned
    start: float | None  # in seconds since 1970
    end: float | None
    exit_status: int | None
    time_limit_min: int | None
    command: tuple[str, ...] = ()  # of `sbatch`, if this call submitted the job or would have


@dataclass(frozen=True, kw_only=True)
class Submission:
    partition: str
    state: str  # the folder of records
    dry_run: bool
    submitted: int  # by this call
    pairs_added: int
    jobs: tuple[SubmittedJob, ...]
    warnings: tuple[str, ...]


def mark(setup: Setup) -> str:
    """A job's comment is this and its place in the plan."""
    return f"perfloom:{setup.token}:"


def listed_jobs(setup: Setup) -> list[tuple[int, client.Listed]]:
    """With their places in the plan, the oldest first."""
    prefix, jobs = mark(setup), sorted(client.list_jobs("--me"), key=lambda it: it.number("id"))
    ours = [(job["comment"].removeprefix(prefix), job) for job in jobs if job["comment"].startswith(prefix)]
    return [(int(place), job) for place, job in ours if re.fullmatch("[0-9]{1,9}", place)]


def job_states(plan: Plan, ledger: Ledger, setup: Setup) -> list[SubmittedJob]:
    listed = {job.id: job for _, job in listed_jobs(setup)}
    jobs = []
    for place, job in enumerate(plan.jobs):
        owner, times = ledger.owner(place), ledger.times(place)
        known = listed.get(owner or "")
        ended = known.ended if known else owner is not None
        limit = client.seconds_of(known["limit"]) if known else None
        # A job that was killed could not note its end.
        end = known.number("end") if known and ended and times.start and not times.end else times.end
        jobs.append(
            SubmittedJob(
                id=job.id,
                slurm_id=owner,
                state=known["state"].lower() if known else _recorded_state(owner, times),
                ended=ended,
                reason=(known["reason"] or None) if known and known["state"] == "PENDING" else None,
                hosts=tuple(setup.hosts[node] for node in job.nodes),
                alone=job.alone,
                partners=job.partners,
                start=times.start,
                end=end,
                exit_status=times.status,
                time_limit_min=client.minutes_of(limit) if limit and limit < math.inf else None,
            )
        )
    return jobs


def _recorded_state(owner: str | None, times: Times) -> str:
    if times.status is None:
        return "ended" if owner else "unsubmitted"
    return "failed" if times.status else "completed"


def finished_pairs(plan: Plan, jobs: list[SubmittedJob]) -> list[Corun]:
    runs = []
    for planned, job in zip(plan.jobs, jobs, strict=True):
        if job.start is not None:
            # Only a job's own record will be the same next time, which keeps a row from being added twice.
            end = job.end if job.exit_status is not None and job.end else math.inf
            runs.append(Run(job.id, planned.queued.job, job.hosts, job.start, end, planned.queued.solo_s))
    lost = {job.id for job in jobs if job.ended and job.exit_status is None}
    return coruns_of(runs, {job.id for job in jobs if job.exit_status == 0}, doubtful=lost)
