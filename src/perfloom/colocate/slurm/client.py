"""Slurm's commands, and their answers as values."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from perfloom import process
from perfloom.errors import MissingDependencyError
from perfloom.scratch import scratch_file

_PATIENCE_S = 300
# Defaults in the environment that would filter a listing, or work against the options of a plan.
_OVERRULED = re.compile(
    r"SQUEUE_|SCONTROL_|SCANCEL_|SLURM_CLUSTERS$"
    r"|SBATCH_(ARRAY_INX|CLUSTERS|EXCLUSIVE|MEM_PER_CPU|MEM_PER_GPU|OVERCOMMIT|REQUEUE|WAIT)$"
)
_ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY"}
_ENDED |= {"PREEMPTED", "TIMEOUT"}
_BLANK = ("(null)", "N/A", "NONE", "None", "Unknown")
# squeue leaves a field blank that it does not know, as versions before 26.05 do with Exclusive.
_FIELDS = {
    "id": "JobID",
    "name": "Name",
    "state": "State",
    "reason": "Reason",
    "comment": "Comment",
    "start": "StartTime",
    "end": "EndTime",
    "limit": "TimeLimit",
    "nodes": "NumNodes",
    "cpus": "NumCPUs",
    "cpus_per_node": "MinCpus",
    "resources": "tres-alloc",
    "sharing": "OverSubscribe",
    "exclusive": "Exclusive",
    "hosts": "NodeList",
    "wanted_hosts": "ReqNodes",
    "dependency": "Dependency",
    "array_index": "ArrayTaskID",
    "component": "HetJobOffset",
    "features": "Feature",
    "devices": "tres-per-node",
    "job_devices": "tres-per-job",
    "task_devices": "tres-per-task",
    "reservation": "Reservation",
}


@dataclass(frozen=True)
class Listed:
    """A job as `squeue` shows it. What it does not have is blank."""

    fields: dict[str, str]

    def __getitem__(self, name: str) -> str:
        return self.fields[name]

    @property
    def id(self) -> str:
        return self["id"]

    @property
    def ended(self) -> bool:
        return self["state"] in _ENDED

    @property
    def is_exclusive(self) -> bool:
        """Since 26.05, OverSubscribe is NO for ordinary jobs too."""
        if self["exclusive"]:
            return self["exclusive"] != "NO"
        return self["sharing"] in ("NO", "USER", "MCS", "TOPO")

    def number(self, name: str) -> int:
        """The lower end of a range, and 0 for a blank."""
        return int(found[0]) if (found := re.match(r"[0-9]{1,18}", self[name])) else 0


def call(
    program: str, *words: process.Word, cwd: str | None = None, env: Mapping[str, str] | None = None
) -> str:
    """What the program prints. Raises a `ProgramError` that quotes its complaint."""
    try:
        process.find_program(program, env)
    except process.ProgramError:
        raise MissingDependencyError(
            f"{program} is not on the PATH; run this on a login node of Slurm"
        ) from None
    env = {
        name: value
        for name, value in (os.environ if env is None else env).items()
        if not _OVERRULED.match(name)
    }
    if program != "sbatch":  # which hands its environment on to the job
        env["SLURM_TIME_FORMAT"] = "%s"
    with scratch_file() as answer:
        process.run([program, *words], env=env, cwd=cwd, stdout=answer, timeout=_PATIENCE_S).check()
        answer.seek(0)
        return answer.read().decode(errors="replace")


def list_jobs(*filters: str) -> list[Listed]:
    """With those that have just ended: Slurm remembers them for `MinJobAge`, five minutes by default."""
    # Names and comments may hold any character, so the separator is one that nobody can foresee.
    mark = f"|{os.urandom(6).hex()}|"
    layout = ",".join(f"{field}:{mark}" for field in _FIELDS.values())
    cells = call("squeue", "--noheader", "--all", "--states=all", f"--Format={layout}", *filters).split(mark)
    jobs = []
    for first in range(0, len(cells) - 1, len(_FIELDS)):
        row = dict(zip(_FIELDS, cells[first : first + len(_FIELDS)], strict=True))
        fields = {name: "" if cell.strip() in _BLANK else cell.strip() for name, cell in row.items()}
        # Since 23.11, --cpus-per-task shows among a task's resources.
        devices = [it for it in fields["task_devices"].split(",") if not re.match("cpu[=:]", it)]
        jobs.append(Listed(fields | {"name": row["name"], "task_devices": ",".join(devices)}))
    return jobs


def excluding_jobs(*filters: str) -> set[str]:
    """The pending jobs that exclude nodes. Before 24.05, only the short form of a format shows that."""
    lines = call("squeue", "--noheader", "--all", "--states=PENDING", "--format=%i %x", *filters).splitlines()
    return {words[0] for words in map(str.split, lines) if words[1:] and words[1] not in _BLANK}


def update(job: str, **changes: object) -> None:
    call("scontrol", "update", f"JobId={job}", *(f"{name}={value}" for name, value in changes.items()))


def host_names(hostlist: str) -> list[str]:
    """Expands a list such as n[1-3],n7."""
    return call("scontrol", "show", "hostnames", hostlist).split() if "[" in hostlist else hostlist.split(",")


def after_any(jobs: Iterable[str]) -> str:
    """A dependency that holds until all of `jobs` have ended, in whatever way."""
    return ":".join(["afterany", *jobs])


def seconds_of(limit: str) -> float | None:
    """Of a time limit in any of Slurm's forms. Infinite for no limit, and None for any other text."""
    if limit.upper() in ("UNLIMITED", "INFINITE", "-1"):
        return math.inf
    if not (found := re.fullmatch(r"(?:([0-9]{1,9})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})", limit)):
        return None
    parts = [int(it) for it in found[2].split(":")]
    units = (3600, 60, 1) if found[1] or len(parts) == 3 else (60, 1)
    seconds = 86400 * int(found[1] or 0) + sum(part * unit for part, unit in zip(parts, units, strict=False))
    return seconds or math.inf


def minutes_of(seconds: float) -> int:
    return max(math.ceil(seconds / 60 - 1e-9), 1)


def megabytes_of(size: str) -> float | None:
    if not (found := re.fullmatch(r"(?ai)(\d{1,18}(?:\.\d+)?)(?:([KMGTP])(?:i?B)?)?", size)):
        return None
    return float(found[1]) * 1024.0 ** ("KMGTP".index((found[2] or "M").upper()) - 1)
