"""Runs the command with little memory and time, as a login node does."""

import resource
import subprocess
import sys

MEMORY = 2**30
CPU_SECONDS = 30


def _cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def run(*arguments):
    command = [sys.executable, "-m", "perfloom", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=_cap)


def refusal(*arguments):
    """The one line with which the input is turned down, for a cause other than the cap itself."""
    done = run(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr[-2000:]
    assert "needs more memory" not in done.stderr
    return done.stderr.strip()
