"""The folder that records which jobs of a plan were submitted, and when they ran.

For the job at place N of the plan, the link `N.id` names its Slurm job. Both `submit` and the job itself try
to make that link, and a link is made once only. So they agree on one job, wherever `submit` was stopped.
"""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import msgspec

from perfloom.colocate.documents import load_document, save_document
from perfloom.colocate.plans import Plan
from perfloom.errors import InputError
from perfloom.scratch import scratch_folder

_FAR_FUTURE = 1e12
_KIND, _VERSION, _FILE = "submission", 1, "submission.json"


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What must stay the same when a submission is taken up again."""

    plan: str  # a digest
    token: str  # in the comments of its jobs
    cluster: str
    partition: str
    hosts: tuple[str, ...]
    directory: str
    sbatch: tuple[str, ...]
    began: float


class Times(NamedTuple):
    start: float | None = None
    end: float | None = None
    status: int | None = None


def digest_of(plan: Plan) -> str:
    jobs = [(job.queued, job.nodes, job.halves, job.after) for job in plan.jobs]
    return hashlib.sha256(msgspec.json.encode(jobs)).hexdigest()


@dataclass(frozen=True)
class Ledger:
    folder: Path  # absolute

    @property
    def batch_script(self) -> Path:
        return self.folder / "run.sh"

    def record(self, place: int, suffix: str = "") -> Path:
        return self.folder / f"{place}{suffix}"

    def setup(self, plan: Plan) -> Setup | None:
        if not (self.folder / _FILE).exists():
            return None
        setup = load_document(self.folder / _FILE, Setup, _KIND, _VERSION)
        if setup.plan != digest_of(plan):
            raise InputError(
                self.folder, "records the jobs of another plan; remove it, or name another with --state"
            )
        if len(setup.hosts) != plan.cluster.nodes or not 0 <= setup.began < _FAR_FUTURE:
            raise InputError(self.folder / _FILE, "is damaged, or the plan's number of nodes was changed")
        return setup

    def create(self, setup: Setup, scripts: Mapping[int, bytes]) -> None:
        """Whole or not at all. Like `sbatch`, this copies scripts, so that later edits reach no job."""
        try:
            with scratch_folder(self.folder.parent) as scratch:
                draft = Ledger(scratch / "state")
                draft.folder.mkdir()
                draft.batch_script.write_bytes(resources.files(__package__).joinpath("run.sh").read_bytes())
                for place, content in scripts.items():
                    draft.record(place, ".script").write_bytes(content)
                save_document(setup, draft.folder / _FILE, _KIND, _VERSION)
                draft.folder.rename(self.folder)
        except OSError as error:
            raise InputError.from_os_error(self.folder, error) from None

    def owner(self, place: int) -> str | None:
        link = self.record(place, ".id")
        return os.fspath(link.readlink()) if link.is_symlink() else None

    def claim(self, place: int, job: str) -> str:
        """The job that does the work: `job`, unless another came first."""
        try:
            with suppress(FileExistsError):
                self.record(place, ".id").symlink_to(job)
        except OSError as error:
            raise InputError.from_os_error(self.record(place, ".id"), error) from None
        return self.owner(place) or job

    def times(self, place: int) -> Times:
        try:
            words = self.record(place, ".times").read_text().split()
            times = Times(float(words[0]), *((float(words[1]), int(words[2])) if len(words) == 3 else ()))
        except (FileNotFoundError, IndexError, ValueError):  # not started, or being written
            return Times()
        except OSError as error:
            raise InputError.from_os_error(self.record(place, ".times"), error) from None
        return times if all(0 <= (it or 0) < _FAR_FUTURE for it in times) else Times()
