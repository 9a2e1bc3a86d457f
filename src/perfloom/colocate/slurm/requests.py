"""What to ask of `sbatch` for each job of a plan.

A job that shares asks for half the cores and memory of its nodes. Slurm itself then keeps partners on
disjoint cores, which it does not promise with --oversubscribe.
"""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from perfloom import process
from perfloom.colocate.plans import PlannedJob
from perfloom.colocate.slurm import client
from perfloom.colocate.slurm.partitions import Node, Partition
from perfloom.colocate.slurm.scripts import SET_BY_PLAN, UNPLANNABLE, Option, Script, options_in, read_script
from perfloom.errors import InputError, UsageError


@dataclass(frozen=True)
class Request:
    job: PlannedJob
    options: tuple[str, ...]  # all but those that name the job, its place in time and its nodes
    hosts: tuple[str, ...]
    directory: str
    minutes: int | None
    script: Script | None
    takes_signals: bool  # in the batch shell, which then cannot stay to note the end


@dataclass
class Requests:
    partition: Partition
    nodes: list[Node]
    directory: str  # of jobs that name none
    extra: Sequence[str]
    warnings: list[str] = field(default_factory=list)

    def of(self, jobs: Sequence[PlannedJob]) -> list[Request]:
        """Refuses whatever Slurm would leave pending for ever, or run in another way than planned."""
        for option in options_in(self.extra):
            if option.name in SET_BY_PLAN | UNPLANNABLE or not option.words[0].startswith("-"):
                raise UsageError(f"--sbatch cannot take {option.words[0]}, which is for the plan to decide")
        if any(not job.alone for job in jobs):
            self.partition.check_sharing(self.nodes)
            self.warnings += self.partition.doubts
        paths = {job.queued.script for job in jobs}
        scripts = {path: read_script(path) for path in sorted(filter(None, paths))}
        stated = {job.id: self._stated_memory(job, scripts.get(job.queued.script or "")) for job in jobs}
        return [self._request(job, scripts.get(job.queued.script or ""), stated) for job in jobs]

    def _request(self, job: PlannedJob, script: Script | None, stated: dict[str, int | None]) -> Request:
        own = _values(script)
        for name in UNPLANNABLE.intersection(own):
            raise InputError(job.queued.script or "", f"has the option {name}, which a plan cannot follow")
        directory = job.queued.directory or str(Path(self.directory, own.get("chdir", "")))
        self._check_start(job, directory)
        if own.get("exclusive") == "" and not job.alone:
            self.warnings.append(f"{job.queued.script} has --exclusive, but the plan lets it share")
        if script and script.has_foreign_options:
            self.warnings.append(f"{job.queued.script} has #PBS or #BSUB lines, which are not followed")
        minutes = self._minutes(job, own)
        kept: list[Option] = [it for it in script.options if it.name not in SET_BY_PLAN] if script else []
        options = (
            *(word for option in kept for word in option.words),
            *self.extra,
            f"--partition={self.partition.name}",
            *self._shape(job, own),
            *self._memory(job, own, stated),
            *[f"--time={minutes}"] * bool(minutes),
            "--no-requeue",
        )
        hosts = tuple(self.nodes[node].name for node in job.nodes)
        return Request(
            job,
            options,
            hosts,
            directory,
            minutes,
            script,
            "B" in own.get("signal", "").upper().rpartition(":")[0],
        )

    def _check_start(self, job: PlannedJob, directory: str) -> None:
        queued = job.queued
        if not queued.command and not queued.script:
            raise UsageError(f"{job.id} has nothing to run: its queue needs the column command or script")
        if "\0" in "".join((job.id, directory, *queued.command)):
            raise UsageError(f"{job.id} has a NUL character in its name, folder or command")
        # Slurm would run the job in /tmp. Path raises if the name is too long.
        if not os.path.isdir(directory):  # noqa: PTH112
            raise UsageError(f"{job.id} is to run in {directory}, which is no folder")
        if not queued.script:
            try:
                process.find_program(queued.command[0], cwd=directory)
            except process.ProgramError as error:
                self.warnings.append(f"{error}, at least on this node")

    def _shape(self, job: PlannedJob, own: dict[str, str]) -> list[str]:
        nodes, asked = len(job.nodes), job.queued.nodes
        room = min(self.nodes[it].cpus if job.alone else self.nodes[it].half for it in job.nodes)
        if (_count(job, own, "nodes") or asked) != asked:
            raise UsageError(f"{job.id} is planned for {asked} nodes, and its script asks for {own['nodes']}")
        tasks = (
            job.queued.procs
            or _count(job, own, "ntasks")
            or asked * _count(job, own, "ntasks-per-node")
            or nodes
        )
        each = -(-tasks // nodes)
        cpus = _count(job, own, "cpus-per-task") or max(room // each, 1)
        if tasks < nodes:
            raise UsageError(f"{job.id} has {tasks} processes, too few for its {nodes} nodes")
        if each * cpus > room:
            part, cure = ("a", "more nodes") if job.alone else ("half a", "more nodes, or plan with --spread")
            raise UsageError(
                f"{job.id} needs {each * cpus} CPUs a node, and {part} node has {room}; give it {cure}"
            )
        return [
            f"--nodes={nodes}",
            f"--ntasks={tasks}",
            f"--ntasks-per-node={each}",
            f"--cpus-per-task={cpus}",
            *(["--exclusive"] if job.alone else [f"--mincpus={room}", "--exclusive=user"]),
        ]

    def _stated_memory(self, job: PlannedJob, script: Script | None) -> int | None:
        own, node = _values(script), self.nodes[job.nodes[0]]
        if job.memory_gb:
            return math.ceil(job.memory_gb * 1024)
        for name in ("mem", "mem-per-cpu"):
            if name in own and client.megabytes_of(own[name]) is None:
                raise InputError(
                    job.queued.script or "", f"--{name}={own[name]} is no size such as 500M or 4G"
                )
        if (size := client.megabytes_of(own.get("mem", ""))) is not None:
            return math.ceil(size) or node.memory_mb
        if size := client.megabytes_of(own.get("mem-per-cpu", "")):
            return min(math.ceil(size * (node.cpus if job.alone else node.half)), node.memory_mb)
        return None

    def _memory(self, job: PlannedJob, own: dict[str, str], stated: dict[str, int | None]) -> list[str]:
        partition, nodes = self.partition, [self.nodes[it] for it in job.nodes]
        if "mem-per-gpu" in own:  # which is kept, and excludes --mem
            return []
        if not partition.counts_memory:
            return [f"--{name}={own[name]}" for name in ("mem", "mem-per-cpu") if name in own]
        size, total = stated[job.id], min(node.memory_mb for node in nodes)
        if size and size > total:
            raise UsageError(f"{job.id} needs {size} MB a node, and nodes have {total}")
        if job.alone:
            return [f"--mem={size}"] * bool(size)
        left = total - max((stated.get(name) or 0 for name in job.partners), default=0)
        # Slurm gives a job more CPUs than it asked for if that brings it under the cap on memory a CPU.
        cap = partition.max_mb_per_cpu * nodes[0].half
        if not size:  # by default it could get all of the node's
            size = int(min(total // 2, left if left >= total // 4 else total, cap, partition.max_mb_per_node))
        if size > min(left, cap):
            self.warnings.append(
                f"{job.id} and a partner do not fit in a node's memory, so they will take turns"
            )
        return [f"--mem={size}"]

    def _minutes(self, job: PlannedJob, own: dict[str, str]) -> int | None:
        limit, most = job.time_limit_s, self.partition.max_time_s
        if "time" in own and job.queued.time_limit_s is None:
            if (written := client.seconds_of(own["time"])) is None:
                raise InputError(job.queued.script or "", f"--time={own['time']} is no time limit")
            limit = max(limit or 0, written * max(job.slowdown, 1))
        if job.queued.solo_s and job.end_s - job.start_s > most:
            raise UsageError(
                f"{job.id} is predicted to take {job.end_s - job.start_s:.0f} s,"
                f" and partition {self.partition.name} allows {most:.0f}"
            )
        if limit and limit > most:
            self.warnings.append(
                f"the time limit of {job.id} is cut to the partition's {most / 60:.0f} minutes"
            )
            limit = most
        return client.minutes_of(limit) if limit and limit < math.inf else None


def _values(script: Script | None) -> dict[str, str]:
    return {option.name: option.value for option in script.options} if script else {}


def _count(job: PlannedJob, own: dict[str, str], name: str) -> int:
    """0 if the script does not say. Of a range, the lower end."""
    text = own.get(name, "0").partition("-")[0]
    if not re.fullmatch("[0-9]{1,9}", text):
        raise InputError(job.queued.script or "", f"--{name}={own[name]} is no number")
    return int(text)
