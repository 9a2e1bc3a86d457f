import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.command_samples import write_inputs

_PATIENCE_S = 60


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("inputs"))


def _heed_signals():
    """The tests may run under nohup or in the background, where some are ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


class Place:
    """A working folder and a TMPDIR, and the processes that work in them."""

    def __init__(self, root):
        self.root, self.out, self.tmp = root, root / "out", root / "tmp"
        self.out.mkdir()
        self.tmp.mkdir()

    def start(self, *arguments, before=""):
        """`before` is Python code, to run first in the command's process."""
        code = f"{before}\nfrom perfloom.__main__ import main\nmain()"
        return subprocess.Popen(
            [sys.executable, "-c", code, *map(str, arguments)],
            cwd=self.out,
            env={**os.environ, "TMPDIR": str(self.tmp)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
            preexec_fn=_heed_signals,
        )

    def files(self):
        return sorted(str(path.relative_to(self.root)) for path in self.root.glob("*/**/*"))

    def processes(self):
        found = []
        for link in Path("/proc").glob("[0-9]*/cwd"):
            with suppress(OSError):
                if link.readlink().is_relative_to(self.root):
                    found.append(int(link.parent.name))
        return found

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + _PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def end(self, command, number, *, group=False):
        """Sends the signal once the file `ready` is there, and waits until no process is left."""
        with command:
            self.wait_until(lambda: (self.root / "ready").exists() or command.poll() is not None)
            assert command.poll() is None, command.stderr.read()
            (os.killpg if group else os.kill)(command.pid, number)
            try:
                status = command.wait(_PATIENCE_S)
            finally:
                command.kill()
            if number == signal.SIGKILL:
                self.wait_until(lambda: not self.processes())
            assert self.processes() == []
            assert command.stderr.read() == ""
        assert status == (-number if number == signal.SIGKILL else 128 + number)


@pytest.fixture
def place(tmp_path):
    place = Place(tmp_path.resolve())
    yield place
    for process in place.processes():
        with suppress(ProcessLookupError):
            os.kill(process, signal.SIGKILL)
