"""Runs the trials of an overhead measurement in turns, and carries on past those that fail."""

import os
import random
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

from perfloom import process, progress
from perfloom.compare.capture import Capture, free_name, size_on_disk, suffix_of
from perfloom.compare.launching import Job
from perfloom.compare.recipes import Setup
from perfloom.errors import InputError
from perfloom.model.profile import Profile
from perfloom.process import Finished, ProgramError


@dataclass
class Trial:
    """One way to run the program, and what has come of it so far."""

    name: str
    setup: Setup | None  # None for the bare program
    job: Job
    runs: list[Finished] = field(default_factory=list)
    failure: str | None = None
    raw_bytes: int | None = None
    size_bytes: int | None = None
    convert_s: float | None = None
    profile: Profile | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Rounds:
    scratch: Path
    keep: Path | None
    stdin: Path | None

    def run(self, groups: Sequence[Sequence[Trial]], repeats: int) -> None:
        """Each group starts with its bare trial, without which its others are of no use."""
        chance = random.Random(0)
        turns = []
        for group in groups:
            self._check(group)
            # The first run warms the caches, and does not count.
            shuffled = [trial for _ in range(repeats) for trial in chance.sample(group, len(group))]
            turns += [(group, trial, turn > 0) for turn, trial in enumerate([group[0], *shuffled])]
        for (bare, *others), trial, counts in progress.track(turns, len(turns), "Running"):
            if trial.failure or bare.failure or (trial is bare and _is_needless(bare, others)):
                continue
            try:
                finished = self._profiled(trial, trial.setup) if trial.setup else self._bare(trial.job)
                trial.runs += [finished] * counts
            except ProgramError as error:
                trial.failure = str(error)

    def _check(self, group: Sequence[Trial]) -> None:
        for trial in group:
            try:
                if trial.setup:
                    Capture(trial.setup, trial.job, self.scratch).check()
            except ProgramError as error:
                trial.failure = str(error)

    def _bare(self, job: Job) -> Finished:
        with self._input() as stdin:
            finished = process.run(job.launcher + job.command, env=job.env, timeout=job.timeout, stdin=stdin)
        return finished.check(job.command[0])

    def _profiled(self, trial: Trial, setup: Setup) -> Finished:
        capture = Capture(setup, trial.job, self.scratch)
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir()
        with self._input() as stdin:
            finished = capture.run(stdin)
        capture.require_success(finished)
        if not trial.runs:
            self._collect(trial, capture)
        return finished

    def _collect(self, trial: Trial, capture: Capture) -> None:
        trial.raw_bytes, start = size_on_disk(self.scratch), time.perf_counter()
        capture.convert()
        trial.convert_s = time.perf_counter() - start if capture.setup.recipe.convert else None
        result, profile = capture.collect()
        trial.size_bytes = size_on_disk(result)
        trial.warnings += capture.doubts(profile)
        if self.keep:
            stem = re.sub(r"[^\w.]+", "-", trial.name)
            result = result.rename(free_name(self.keep, stem, suffix_of(result)))
        trial.profile = replace(profile, origin=replace(profile.origin, path=str(result)))

    @contextmanager
    def _input(self) -> Iterator[BinaryIO | None]:
        if self.stdin is None:
            yield None
            return
        if not self.stdin.is_file():
            raise InputError(self.stdin, "is not a file, which it must be for each run to read it")
        if not os.access(self.stdin, os.R_OK):
            raise InputError(self.stdin, "permission denied")
        with self.stdin.open("rb") as stream:
            yield stream


def _is_needless(bare: Trial, others: Sequence[Trial]) -> bool:
    return all(each.failure and len(each.runs) <= len(bare.runs) for each in others)
