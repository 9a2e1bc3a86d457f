"""One run under a profiler, and the steps from its raw data to a file that can be read."""

import fnmatch
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from perfloom import process
from perfloom.compare.launching import Job
from perfloom.compare.processes import joined
from perfloom.compare.recipes import Setup, fill
from perfloom.errors import InputError
from perfloom.formats.reading import read_profile
from perfloom.formats.writing import write
from perfloom.model.profile import Profile
from perfloom.process import Finished, ProgramError, Stream


def size_on_disk(path: Path) -> int:
    return sum(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file())


@dataclass(frozen=True)
class Capture:
    setup: Setup
    job: Job
    scratch: Path  # empty before the run

    def check(self) -> None:
        """Refuses what is bound to fail, before a long run is spent on it."""
        recipe, program = self.setup.recipe, self.job.command[0]
        if not any(fnmatch.fnmatch(Path(program).name, pattern) for pattern in recipe.programs):
            raise ProgramError(f"{self.setup.tool} cannot run {program}{self._hint}")
        for words in (self._command, *(step.command for step in recipe.convert)):
            process.find_program(self._words(words, self.scratch)[0], self.job.env)

    def run(
        self, stdin: Stream | None, stdout: Stream | None = None, stderr: Stream | None = None
    ) -> Finished:
        recipe, job, values = self.setup.recipe, self.job, self._values(self.scratch)
        env = dict(zip(recipe.env, fill(recipe.env.values(), values), strict=True))
        if recipe.around_launcher:
            words = fill(self._command, values, command=job.launcher + job.command, arguments=job.command[1:])
        else:
            split = self.scratch if recipe.per_rank else None
            words = job.launch(self._words(self._command, self.scratch), env, split)
        whole = {**job.env, **env} if recipe.around_launcher or not job.launcher else job.env
        return process.run(words, env=whole, timeout=job.timeout, stdin=stdin, stdout=stdout, stderr=stderr)

    def require_success(self, finished: Finished) -> None:
        try:
            finished.check(f"{self.job.command[0]} under {self.setup.tool}")
        except ProgramError as error:
            # Without any data, the fault is more likely the profiler's than the program's.
            blameless = finished.timed_out or size_on_disk(self.scratch)
            raise ProgramError(f"{error}{'' if blameless else self._hint}") from None

    def convert(self) -> None:
        env = {**self.job.env, "LC_ALL": "C"}  # gprof translates its headings
        for folder in self._folders():
            for step in self.setup.recipe.convert:
                inputs = [str(path) for path in self._matching(folder, step.inputs)] if step.inputs else []
                with (folder / step.stdout).open("wb") if step.stdout else nullcontext() as stdout:
                    words = self._words(step.command, folder, inputs)
                    process.run(words, env=env, stdout=stdout).check()

    def collect(self) -> tuple[Path, Profile]:
        """The converted result within the scratch folder, and its profile."""
        recipe, folders = self.setup.recipe, self._folders()
        found = {path: folder for folder in folders for path in self._matching(folder, recipe.result)}
        try:
            profiles = [read_profile(path) for path in found]
        except InputError as error:
            cause = f"what {self.setup.tool} recorded cannot be read: {error.cause}"
            raise ProgramError(cause + self._hint) from error
        if len(found) == 1:
            return next(iter(found)), profiles[0]
        ranks = {folder: int(folder.stem) for folder in folders if folder.stem.isdecimal()}
        known = len(set(ranks.values())) == len(folders)
        profile = joined(profiles, [ranks[folder] for folder in found.values()] if known else None)
        write(profile, path := self.scratch / "processes.perfloom", format="perfloom")
        return path, replace(profile, origin=replace(profile.origin, format="perfloom"))

    def doubts(self, profile: Profile) -> list[str]:
        ranks = self.job.ranks
        if ranks and profile.ranks < ranks:
            cause = f"; {self.setup.tool} sees only this machine" if self.setup.recipe.around_launcher else ""
            return [f"it has only {profile.ranks} of {ranks} ranks{cause}"]
        return []

    def _folders(self) -> list[Path]:
        """Those of the ranks that wrote something, or else the scratch folder itself."""
        split = self.setup.recipe.per_rank and self.job.launcher
        return (self._filled(self.scratch.glob("*/")) if split else []) or [self.scratch]

    def _matching(self, folder: Path, pattern: str) -> list[Path]:
        if found := self._filled([folder] if Path(pattern) == Path() else folder.glob(pattern)):
            return found
        raise ProgramError(f"{self.setup.tool} recorded nothing{self._hint}")

    @staticmethod
    def _filled(paths: Iterable[Path]) -> list[Path]:
        """In the order of the numbers in their names."""
        return sorted(filter(size_on_disk, paths), key=lambda path: (len(path.name), path))

    def _words(self, words: Sequence[str], folder: Path, inputs: Sequence[str] = ()) -> list[str]:
        command = self.job.command
        return fill(words, self._values(folder), command=command, arguments=command[1:], inputs=inputs)

    def _values(self, folder: Path) -> dict[str, str]:
        program = process.find_program(self.job.command[0], self.job.env)
        places = {"scratch": str(folder), "program": program, "here": self.setup.recipe.here}
        return places | self.setup.sampling_values()

    @property
    def _command(self) -> Sequence[str]:
        recipe = self.setup.recipe
        return recipe.serial_command if recipe.serial_command and not self.job.may_use_mpi else recipe.command

    @property
    def _hint(self) -> str:
        return f"; it needs {self.setup.recipe.needs}" if self.setup.recipe.needs else ""


def free_name(folder: Path, stem: str, suffix: str) -> Path:
    """STEM.SUFFIX, or else STEM.2.SUFFIX and so on, so that no earlier recording is lost."""
    path, number = folder / f"{stem}{suffix}", 1
    while path.exists() or path.is_symlink():
        number += 1
        path = folder / f"{stem}.{number}{suffix}"
    return path


def suffix_of(result: Path) -> str:
    return result.suffix if result.is_file() else ""
