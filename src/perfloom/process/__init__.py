"""Runs outside programs, never through a shell, and measures them. Needs Linux."""

import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeAlias, TypedDict, Unpack

from perfloom.errors import PerfloomError, UsageError
from perfloom.scratch import lifelines, scratch_file

Word: TypeAlias = str | os.PathLike[str]
Stream: TypeAlias = int | IO[bytes]  # a file descriptor or an open file

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_KEPT_BYTES = 2**16
_QUOTED_LINES, _QUOTED_CHARACTERS = 3, 300


class ProgramError(PerfloomError):
    """An outside program cannot be started, or fails."""


class Options(TypedDict, total=False):
    cwd: Word | None
    env: Mapping[str, str] | None  # the whole environment; by default this process's
    timeout: float | None  # in seconds
    cpus: Collection[int] | None  # the only CPUs that it and its children run on
    stdin: Stream | None  # by default it reads nothing
    stdout: Stream | None  # by default kept, as `Finished.output`
    stderr: Stream | None


@dataclass(frozen=True)
class Finished:
    command: tuple[str, ...]
    status: int  # negative for the signal that ended it
    seconds: float  # wall time
    peak_bytes: int  # resident at once, summed over the process and all that it started on this machine
    timed_out: bool
    output: str  # the end of what it printed and was not sent elsewhere

    def check(self, name: str | None = None) -> "Finished":
        """Raises a `ProgramError` that quotes the program's last words, unless it succeeded."""
        if self.timed_out:
            cause = "ran past its time limit"
        elif self.status < 0:
            cause = f"was ended by signal {-self.status} ({signal.strsignal(-self.status)})"
        elif self.status:
            cause = f"exited with status {self.status}"
        else:
            return self
        raise ProgramError(f"{name or self.command[0]} {cause}{self.last_words}")

    @property
    def last_words(self) -> str:
        """To append to a message: a colon and the last lines of the output, or nothing."""
        lines = [line.strip() for line in self.output.splitlines() if any(map(str.isalnum, line))]
        return f": {' | '.join(lines[-_QUOTED_LINES:])[-_QUOTED_CHARACTERS:]}" if lines else ""


def find_program(name: Word, env: Mapping[str, str] | None = None, cwd: Word | None = None) -> str:
    """The absolute path of the program that a shell with this environment and folder would start."""
    word = os.fspath(name)
    if os.sep not in word:
        if found := shutil.which(word, path=os.pathsep.join(os.get_exec_path(env))):
            return str(Path(found).absolute())
        # Unlike pathlib, os.path does not raise for a name that is too long or a folder that is closed.
        is_here = os.path.isfile(Path(cwd or "", word))  # noqa: PTH113
        hint = f"; for the file in this folder write ./{word}" if is_here else ""
        raise ProgramError(f"{word} is not installed, or not on the PATH{hint}")
    path = Path(cwd or "", word).absolute()
    if not shutil.which(path):
        cause = "is not an executable file" if os.access(path, os.F_OK) else "no such file"
        raise ProgramError(f"{word}: {cause}")
    return str(path)


class Running:
    """A program that `start` has started."""

    def __init__(self, command: tuple[str, ...], channel: socket.socket, kept: IO[bytes]) -> None:
        self._command, self._channel, self._kept = command, channel, kept
        self._finished: Finished | None = None

    def fileno(self) -> int:
        """Readable once the program has ended, so that `select.select` can wait for the first of several."""
        return self._channel.fileno()

    def has_ended(self) -> bool:
        return self._finished is not None or self._poll(0)

    def wait(self) -> Finished:
        if self._finished is None:
            self._poll(None)  # once Polars is loaded, a read would go on waiting after SIGINT
            line = b""
            with suppress(ConnectionError), self._channel.makefile("rb") as answers:
                line = answers.readline()
            answer = json.loads(line) if line else {"error": "the process that watched it was killed"}
            if "error" in answer:
                raise ProgramError(f"{self._command[0]} cannot be run: {answer['error']}")
            self._kept.seek(max(self._kept.seek(0, os.SEEK_END) - _KEPT_BYTES, 0))
            output = self._kept.read().decode(errors="replace")
            self._finished = Finished(self._command, output=output, **answer)
        return self._finished

    def stop(self) -> Finished:
        """Ends the program, unless it has ended by itself."""
        _hang_up(self._channel)
        return self.wait()

    def _poll(self, milliseconds: int | None) -> bool:
        poller = select.poll()
        poller.register(self, select.POLLIN)
        return bool(poller.poll(milliseconds))


def run(command: Sequence[Word], **options: Unpack[Options]) -> Finished:
    """Runs a program to its end or its time limit. A failure is in the result: see `Finished.check`."""
    with start(command, **options) as running:
        return running.wait()


@contextmanager
def start(command: Sequence[Word], **options: Unpack[Options]) -> Iterator[Running]:
    """Runs a program beside the caller.

    No process that it starts outlives the `with` block, even if this process is interrupted or killed.
    """
    if isinstance(command, str) or not command:
        raise UsageError("a command is a list of words, with the program first")
    words = tuple(os.fspath(word) for word in command)
    request = _request(words, options)
    with ExitStack() as stack:
        kept = stack.enter_context(scratch_file())
        ours, theirs = map(stack.enter_context, socket.socketpair())
        stdin, stdout, stderr = options.get("stdin"), options.get("stdout"), options.get("stderr")
        # A program may write to a scratch folder until it is stopped, so the supervisor keeps those alive.
        with lifelines() as held:
            passed = (theirs.fileno(), *held)
            supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", _SUPERVISOR, *map(str, passed)],
                pass_fds=passed,
                cwd=options.get("cwd"),
                stdin=subprocess.DEVNULL if stdin is None else stdin,
                stdout=kept if stdout is None else stdout,
                stderr=kept if stderr is None else stderr,
            )
        stack.callback(supervisor.wait)
        stack.callback(_hang_up, ours)
        theirs.close()
        with suppress(ConnectionError):
            ours.sendall(request)
        yield Running(words, ours, kept)


def _request(words: Sequence[str], options: Options) -> bytes:
    cwd, env, timeout, cpus = (
        options.get("cwd"),
        options.get("env"),
        options.get("timeout"),
        options.get("cpus"),
    )
    if timeout is not None and not timeout > 0:
        raise UsageError(f"the time limit must be more than 0 seconds, not {timeout}")
    if cwd is not None and not Path(cwd).is_dir():
        raise ProgramError(f"{os.fspath(cwd)}: no such folder")
    if cpus is not None and not len(cpus):
        raise UsageError("a program needs at least one CPU")
    request = {
        "program": find_program(words[0], env, cwd),
        "words": words,
        "env": dict(os.environ if env is None else env),
        "timeout": timeout,
        "cpus": None if cpus is None else sorted(map(int, cpus)),
    }
    return json.dumps(request).encode() + b"\n"


def _hang_up(channel: socket.socket) -> None:
    """The supervisor stops everything at the end of its channel, however that comes about."""
    with suppress(OSError):
        channel.shutdown(socket.SHUT_WR)
