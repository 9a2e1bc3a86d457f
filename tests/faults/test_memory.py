"""Under `ulimit -v`, as on login nodes."""

import resource
import subprocess
import sys

import pytest

from tests.support import EXAMPLES

TRACE = EXAMPLES / "late_sender/traces/before"


def run(mebibytes, *arguments, before=""):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (mebibytes * 2**20,) * 2)

    code = f"{before}\nfrom perfloom.__main__ import main\nmain()"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=120)


def test_a_report_on_eight_threads_fits_into_a_gigabyte():
    done = run(1024, "report", TRACE, "--jobs", 8)
    assert done.returncode == 0, done.stderr


def test_a_cap_that_the_libraries_cannot_start_under_is_refused():
    done = run(300, "report", TRACE)
    cause = "the command needs more memory: ulimit -v allows 300 MiB, and 480 is the least"
    assert (done.returncode, done.stderr) == (2, f"perfloom: {cause}\n")


def reading(body):
    return f"import mmap, threading, perfloom\ndef read(*_):\n    {body}\nperfloom.read = read"


@pytest.mark.parametrize(
    "body",
    ["bytes(2**31)", "while True: threading.Thread(target=threading.Event().wait, daemon=True).start()"],
    ids=["an allocation", "threads"],
)
def test_running_out_is_one_line(body):
    done = run(1024, "info", TRACE, before=reading(body))
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "needs more memory than the 1,024 MiB that ulimit -v allows" in done.stderr


def test_another_fault_is_not_put_down_to_a_distant_cap():
    assert "ZeroDivisionError" in run(4096, "info", TRACE, before=reading("1 / 0")).stderr
