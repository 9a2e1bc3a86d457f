"""Every timed run so far. It is saved after each, and the two tables are made from it."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path

from perfloom.colocate.documents import load_document, save_document
from perfloom.colocate.measuring.runs import Program
from perfloom.errors import InputError

_KIND, _VERSION = "journal of runs", 1


@dataclass
class Trial:
    """One job alone, or two together."""

    jobs: tuple[str, ...]
    seconds: list[list[float]] = field(default_factory=list)  # for each repeat, of each job

    def times(self, side: int) -> list[float]:
        return [repeat[side] for repeat in self.seconds]

    def median(self, side: int = 0) -> float:
        return statistics.median(self.times(side))


@dataclass
class Journal:
    cpus: int
    programs: dict[str, Program] = field(default_factory=dict)  # those that have run once, untimed
    features: dict[str, dict[str, float]] = field(default_factory=dict)
    # The trials of a batch are interleaved, so its pairs are compared with its own runs alone.
    batches: list[list[Trial]] = field(default_factory=list)

    def is_timed(self, job: str) -> bool:
        return any(job in trial.jobs and trial.seconds for batch in self.batches for trial in batch)

    def save(self, path: Path) -> None:
        save_document(self, path, _KIND, _VERSION)


def open_journal(path: Path, cpus: int) -> Journal:
    if not path.exists():
        return Journal(cpus)
    journal = load_document(path, Journal, _KIND, _VERSION)
    trials = [trial for batch in journal.batches for trial in batch]
    if any(
        len(it.jobs) not in (1, 2) or any(len(run) != len(it.jobs) for run in it.seconds) for it in trials
    ):
        raise InputError(path, "is damaged: a run has the wrong number of times")
    if not all(1e-9 < seconds < 1e12 for it in trials for run in it.seconds for seconds in run):
        raise InputError(path, "is damaged: a run has an impossible time")
    if journal.cpus != cpus and any(trial.seconds for trial in trials):
        raise InputError(path, f"was measured on {journal.cpus} CPUs, and now there are {cpus}; see --cpus")
    journal.cpus = cpus
    return journal
