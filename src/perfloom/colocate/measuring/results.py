"""What the journal's runs come to, and their place in the two tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perfloom.colocate.measuring.journal import Journal, Trial
from perfloom.colocate.tables import JOBS, PAIR_COLUMNS, PAIRS
from perfloom.colocate.updates import editing

JOBS_FILE, PAIRS_FILE, JOURNAL_FILE = "jobs.csv", "pairs.csv", "runs.json"


@dataclass(frozen=True)
class MeasuredPair:
    """Times are medians."""

    job: str
    partner: str
    solo_s: float
    corun_s: float
    slowdown: float
    noise: (
        float | None
    )  # half the range of the repeats over their median, alone or together, whichever is larger
    repeats: int


@dataclass(frozen=True, kw_only=True)
class Measurement:
    folder: str
    halves: tuple[tuple[int, ...], ...]  # the CPUs of each
    runs: int  # timed by this call
    resumed: int  # timed before
    solo_s: dict[str, float]
    pairs: tuple[MeasuredPair, ...]
    counters: tuple[str, ...]
    failed: dict[str, str]  # by job, why it was left out
    clashes: tuple[tuple[str, ...], ...]  # pairs that fail together, though each job runs alone
    warnings: tuple[str, ...]


def solo_times(journal: Journal) -> dict[str, float]:
    """Each job's latest."""
    return {name: it.median() for batch in journal.batches for name, it in _solos(batch).items()}


def measured_pairs(journal: Journal) -> list[MeasuredPair]:
    pairs = []
    for batch in journal.batches:
        solos = _solos(batch)
        for trial in (it for it in batch if len(it.jobs) == 2 and it.seconds and solos.keys() >= {*it.jobs}):
            for side, job in enumerate(dict.fromkeys(trial.jobs)):
                solo, partner = solos[job], trial.jobs[1 - side]
                # Two copies of a job are two samples of one row.
                times = Trial((job,), [[sum(it) / 2 if job == partner else it[side]] for it in trial.seconds])
                noise = max(map(_noise, (solo, times))) if len(times.seconds) > 1 else None
                alone, beside = solo.median(), times.median()
                pairs.append(
                    MeasuredPair(job, partner, alone, beside, beside / alone, noise, len(times.seconds))
                )
    return sorted(pairs, key=lambda it: (it.job, it.partner))


def write_tables(
    folder: Path, journal: Journal, facts: Mapping[str, Mapping[str, Any]], clashes: list[tuple[str, ...]]
) -> None:
    """`facts` are further cells of each job's row."""
    solos = solo_times(journal)
    with editing(folder / JOBS_FILE, JOBS, ("job", "application", "procs", "solo_s")) as draft:
        for job, solo in solos.items():
            draft.set({"job": job, **facts.get(job, {}), "solo_s": solo, **journal.features.get(job, {})})
    with editing(folder / PAIRS_FILE, PAIRS, PAIR_COLUMNS) as draft:
        for it in measured_pairs(journal):
            draft.set({"job": it.job, "partner": it.partner, "solo_s": it.solo_s, "corun_s": it.corun_s})
        for job, partner in (*clashes, *(it[::-1] for it in clashes)):
            draft.set({"job": job, "partner": partner, "solo_s": solos.get(job), "corun_s": 0})


def _solos(batch: list[Trial]) -> dict[str, Trial]:
    return {trial.jobs[0]: trial for trial in batch if len(trial.jobs) == 1 and trial.seconds}


def _noise(trial: Trial) -> float:
    return (max(trial.times(0)) - min(trial.times(0))) / 2 / trial.median()
