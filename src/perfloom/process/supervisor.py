"""A script that starts one program, watches it, and stops whatever it leaves behind.

It is a process of its own for three reasons: it can adopt orphans without changing its caller, it outlives
a caller that is killed, and a child's peak memory starts from its parent's, which here is small.
"""

from __future__ import annotations

import ctypes
import fcntl
import json
import os
import select
import signal
import sys
import time
from contextlib import suppress

TYPE_CHECKING = False  # importing typing would add to every start
if TYPE_CHECKING:
    from typing import Any

_LIBC = ctypes.CDLL(None)
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.001, 0.05
# Watching takes no more than this share of a core, however large the tree.
_BUDGET = 0.02
_TIME_TO_FINISH_S, _TIME_TO_QUIT_S, _TIME_TO_DIE_S = 0.5, 2.0, 10.0


def main(channel: int, *held: int) -> None:
    endings = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
    endings -= {each for each in endings if signal.getsignal(each) == signal.SIG_IGN}
    for each in (signal.SIGCHLD, signal.SIGPIPE, signal.SIGXFSZ, *endings):  # Python has changed some
        signal.signal(each, signal.SIG_DFL)
    heard = {signal.SIGCHLD, signal.SIGIO, *endings}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, heard)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    for descriptor in (channel, *held):
        os.set_inheritable(descriptor, False)
    with suppress(ConnectionError), open(channel, "rb") as requests:
        if not (line := requests.readline()).endswith(b"\n"):
            return
        request, group = json.loads(line), os.getpgrp()
        fcntl.fcntl(channel, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(channel, fcntl.F_SETFL, os.O_ASYNC)  # a hang-up sends SIGIO
        lookout = _post_lookout(endings)
        os.setpgid(0, 0)
        try:
            child, start = _spawn(request, mask, group)
            answer = _watch(child, lookout, start, request["timeout"] or float("inf"), channel, heard)
        except OSError as error:
            answer = {"error": str(error)}
        finally:
            _stop_all()
        os.write(channel, json.dumps(answer).encode() + b"\n")


def _post_lookout(endings: set[signal.Signals]) -> int:
    """A child that stays in the caller's process group, and ends on Ctrl-C or any kill of that group.

    This process leaves the group, so as to survive that.
    """
    if lookout := _fork():
        return lookout
    signal.sigwait(endings)
    os._exit(0)


def _spawn(request: dict[str, Any], mask: set[int | signal.Signals], group: int) -> tuple[int, float]:
    """The program is in the caller's process group, so that it can use the terminal."""
    complaints, complain = os.pipe()
    start = time.perf_counter()
    if not (child := _fork()):
        try:
            os.setpgid(0, group)
            if request["cpus"]:
                _pin(set(request["cpus"]))
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            os.execve(request["program"], request["words"], request["env"])
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None)
            os.write(complain, (cause.lower() if cause else str(error)).encode())
        finally:
            os._exit(127)
    os.close(complain)
    if complaint := os.read(complaints, 4096):
        raise OSError(complaint.decode())
    return child, start


def _pin(cpus: set[int]) -> None:
    """The kernel drops in silence the CPUs that a job may not use."""
    try:
        os.sched_setaffinity(0, cpus)
        refused = cpus - os.sched_getaffinity(0)
    except (OSError, ValueError, OverflowError):
        refused = cpus
    if refused:
        raise ValueError(f"CPU {min(refused)} is not one that this job may use")


def _fork() -> int:
    if not (child := os.fork()):
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    return child


def _prctl(option: int, value: int) -> None:
    _LIBC.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def _watch(
    child: int, lookout: int, start: float, timeout: float, channel: int, heard: set[signal.Signals]
) -> dict[str, object]:
    peak, pause = 0, _FIRST_PAUSE_S
    hang_up = select.poll()
    hang_up.register(channel, select.POLLIN)
    while True:
        caught = signal.sigtimedwait(heard, pause)
        ended, status, usage = os.wait4(-1, os.WNOHANG)
        while ended not in (0, child, lookout):
            ended, status, usage = os.wait4(-1, os.WNOHANG)
        seconds = time.perf_counter() - start
        if ended == child:
            # The kernel misses no peak of a single process, but never says less than this process has.
            if not peak or usage.ru_maxrss * 1024 > 1.1 * _memory(os.getpid())[1]:
                peak = max(peak, usage.ru_maxrss * 1024)
            os.kill(lookout, signal.SIGKILL)
            _wait_for_all(_TIME_TO_FINISH_S)
            return _answer(os.waitstatus_to_exitcode(status), seconds, peak)
        told = caught is not None and caught.si_signo not in (signal.SIGCHLD, signal.SIGIO)
        if ended or told or seconds >= timeout or hang_up.poll(0):
            return _answer(-signal.SIGTERM, seconds, peak, timed_out=seconds >= timeout)
        before = time.process_time()
        sizes = [_memory(process) for process in _descendants() if process != lookout]
        peak = max(peak, sum(now for now, _ in sizes), *(most for _, most in sizes))
        affordable = (time.process_time() - before) / _BUDGET
        pause = min(max(min(pause * 2, _LONGEST_PAUSE_S), affordable), timeout - seconds)


def _answer(status: int, seconds: float, peak: int, timed_out: bool = False) -> dict[str, object]:
    return {"status": status, "seconds": seconds, "peak_bytes": peak, "timed_out": timed_out}


def _stop_all() -> None:
    """Asks first, so that a launcher can stop its ranks on other machines."""
    _signal_all(signal.SIGTERM)
    if not _wait_for_all(_TIME_TO_QUIT_S):
        deadline = time.monotonic() + _TIME_TO_DIE_S
        while not _wait_for_all(_LONGEST_PAUSE_S) and time.monotonic() < deadline:
            _signal_all(signal.SIGKILL)


def _signal_all(number: int) -> None:
    for process in _descendants():
        with suppress(ProcessLookupError, PermissionError):
            os.kill(process, number)


def _wait_for_all(seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    with suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                if (left := deadline - time.monotonic()) <= 0:
                    return False
                signal.sigtimedwait({signal.SIGCHLD}, left)
    return True


def _descendants() -> list[int]:
    found = [os.getpid()]
    listed = os.access(f"/proc/self/task/{found[0]}/children", os.R_OK)
    families = {} if listed else _all_families()
    for process in found:
        found += _children(process) if listed else families.pop(process, [])
    return found[1:]


def _children(process: int) -> list[int]:
    with suppress(OSError):
        threads = os.listdir(f"/proc/{process}/task")  # noqa: PTH208
        return [int(word) for each in threads for word in _read(f"{process}/task/{each}/children").split()]
    return []


def _all_families() -> dict[int, list[int]]:
    """Slower, for kernels that do not list children."""
    families: dict[int, list[int]] = {}
    for process in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        if fields := _read(f"{process}/stat").rpartition(b")")[2].split():
            families.setdefault(int(fields[1]), []).append(int(process))
    return families


def _memory(process: int) -> tuple[int, int]:
    """The resident bytes now, and at their most."""
    lines = _read(f"{process}/status").split(b"\n")
    sizes = {line[:5]: int(line.split()[1]) * 1024 for line in lines if line[:6] in (b"VmRSS:", b"VmHWM:")}
    return sizes.get(b"VmRSS", 0), sizes.get(b"VmHWM", 0)


def _read(name: str) -> bytes:
    """Nothing for a process that has ended meanwhile. Importing pathlib would add to every start."""
    with suppress(OSError), open(f"/proc/{name}", "rb") as stream:  # noqa: PTH123
        return stream.read()
    return b""


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
