"""A private Slurm: munged, slurmctld and a slurmd for each node, on loopback in a network namespace.

Its commands on the PATH enter the namespace and become an ordinary user, so Slurm never sees root there.
"""

import os
import pwd
import shlex
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl

from perfloom import colocate, process
from tests.support import need_program, skip_unless_in_ci

USER = "nobody"
PATIENCE_S = 180
_CLIENTS = ("sbatch", "scancel", "scontrol", "sinfo", "squeue")
_CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=16817
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge/socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/%n.log
MailProg=/bin/true
MessageTimeout=60
BatchStartTimeout=120
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,bf_interval=1
SlurmdParameters=config_overrides
JobSubmitPlugins=lua
NodeName=n[1-2] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[16821-16822] {node}
PartitionName=share Nodes=n[1-2] Default=YES MaxTime=60
PartitionName=over Nodes=n[1-2] OverSubscribe=YES:2
PartitionName=whole Nodes=n[1-2] OverSubscribe=EXCLUSIVE
PartitionName=colocate Nodes=n1
PartitionName=closed Nodes=n1 State=DOWN
"""
_NODE = "CPUs=2 Sockets=1 CoresPerSocket=2 ThreadsPerCore=1 RealMemory=2000"


def eventually(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.2)
    return found


class PrivateSlurm:
    def __init__(self, folder):
        self.folder = folder

    def path(self, user=USER):
        return f"{self.folder / user}{os.pathsep}{os.environ['PATH']}"

    def call(self, program, *words, user=USER, cwd=None):
        command = [self.folder / user / program, *map(str, words)]
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            cwd=cwd or self.folder,
            env={**os.environ, "SLURM_TIME_FORMAT": "%s"},
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def field(self, job, letter):
        return self.call("squeue", "-h", "-t", "all", "-j", job, "-o", f"%{letter}").strip()

    def active(self):
        return self.call("squeue", "-h", "-o", "%i").split()

    def drain(self):
        eventually(lambda: not self.active(), "the queue to empty")


@contextmanager
def private_slurm(job_submit):
    for name in (*_CLIENTS, "slurmctld", "slurmd", "munged", "ip", "unshare", "nsenter", "setpriv"):
        need_program(name)
    if os.geteuid() or subprocess.run(["unshare", "-n", "-u", "true"]).returncode:
        skip_unless_in_ci("a private Slurm needs root and network namespaces")
    with tempfile.TemporaryDirectory(prefix="slurm-") as name, ExitStack() as stack:
        folder = Path(name)
        _configure(folder, job_submit)
        setup = (
            "hostname localhost && ip link set lo up && ip addr add 127.0.0.2/8 dev lo"
            " && echo $$ > pid.part && mv pid.part pid && exec sleep infinity"
        )
        stack.enter_context(process.start(["unshare", "-n", "-u", "sh", "-c", setup], cwd=folder))
        eventually((folder / "pid").exists, "the namespace")
        holder = (folder / "pid").read_text().strip()
        inside = ["nsenter", "-t", holder, "-n", "-u", "env", f"SLURM_CONF={folder}/slurm.conf"]
        for user in (USER, "root"):
            _write_clients(folder / user, inside, pwd.getpwnam(user))
        files = ("socket", "key-file", "pid-file", "seed-file", "log-file")
        munged = ["munged", "-F", *(f"--{it}={folder}/munge/{it}" for it in files)]
        stack.enter_context(process.start([*inside, *munged]))
        eventually((folder / "munge" / "socket").exists, "munged")
        for daemon in (["slurmctld"], ["slurmd", "-N", "n1"], ["slurmd", "-N", "n2"]):
            stack.enter_context(process.start([*inside, *daemon, "-D"]))
        slurm = PrivateSlurm(folder)
        sinfo = [folder / USER / "sinfo", "-h", "-p", "share", "-o", "%D %t"]
        eventually(lambda: subprocess.run(sinfo, capture_output=True).stdout == b"2 idle\n", "the nodes")
        yield slurm


def _configure(folder, job_submit):
    folder.chmod(0o755)
    for name in ("munge", "state", "spool/n1", "spool/n2"):
        (folder / name).mkdir(mode=0o755, parents=True)
    key = folder / "munge" / "key-file"
    key.write_bytes(os.urandom(128))
    key.chmod(0o600)
    (folder / "slurm.conf").write_text(_CONFIGURATION.format(folder=folder, node=_NODE))
    (folder / "job_submit.lua").write_text(job_submit)


def _write_clients(folder, inside, user):
    folder.mkdir()
    become = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
    for name in _CLIENTS:
        (folder / name).write_text(
            f'#!/bin/sh\nexec {shlex.join([*inside, *become, shutil.which(name)])} "$@"\n'
        )
        (folder / name).chmod(0o755)


_JOB = """#!/bin/sh
# Logs its start and end. Between them it waits for files, and sleeps or fails if told to.
cd "$(dirname "$0")"
name=$1
shift
cpus=$(awk '/^Cpus_allowed_list/ {print $2}' /proc/self/status)
echo "start $name $SLURMD_NODENAME $cpus $(id -un)" >> log
touch "$name.start"
for step; do
    case $step in
        fail) status=3 ;;
        [0-9]*) sleep "$step" ;;
        *) until [ -e "$step" ]; do sleep 0.1; done ;;
    esac
done
echo "end $name" >> log
touch "$name.end"
exit "${status:-0}"
"""


class Jobs:
    """Jobs that write one log, whose order tells which of them overlapped, however slow the machine is."""

    def __init__(self, folder):
        self.folder, self.program = folder, folder / "job"
        self.program.write_text(_JOB)
        self.program.chmod(0o755)

    def command(self, name, *steps):
        return (str(self.program), name, *map(str, steps))

    def log(self):
        path = self.folder / "log"
        return [line.split() for line in path.read_text().splitlines()] if path.exists() else []

    def started(self):
        return sorted(line[1] for line in self.log() if line[0] == "start")

    def place(self, name):
        """Its node, its CPUs and its user."""
        ((_, _, node, cpus, user),) = (line for line in self.log() if line[:2] == ["start", name])
        spans = [[int(it) for it in part.split("-")] for part in cpus.split(",")]
        return node, {cpu for span in spans for cpu in range(span[0], span[-1] + 1)}, user

    def overlapped(self, a, b):
        order = [tuple(line[:2]) for line in self.log()]
        return all(order.index(("start", x)) < order.index(("end", y)) for x, y in ((a, b), (b, a)))

    def shared(self, a, b):
        """Whether they ran at once on one node, on disjoint cores."""
        (node, cpus, _), (other_node, other_cpus, _) = self.place(a), self.place(b)
        return self.overlapped(a, b) and node == other_node and cpus.isdisjoint(other_cpus)


def model_of_three():
    """Two hogs slow each other down by 80%, and any other two jobs by 10% or less."""
    names = {"hog": 1.1, "glutton": 1.1, "light": 1.02}
    rows = [
        {"job": a, "partner": b, "solo_s": 10.0, "corun_s": 10 * (ratio if "light" in (a, b) else 1.8)}
        for a, ratio in names.items()
        for b in names
    ]
    return colocate.train(None, pl.DataFrame(rows))


def squeue_reply(words, jobs):
    """What `squeue --Format` prints of jobs given as dictionaries, for versions that are not here."""
    layout = next(it for it in words if it.startswith("--Format=")).removeprefix("--Format=")
    fields = [it.split(":") for it in layout.split(",")]
    return "".join("".join(job.get(name, "") + mark for name, mark in fields) + "\n" for job in jobs)
