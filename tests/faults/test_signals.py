"""Each command is a real process, which is stopped at a known point and then gets a real signal."""

import os
import shutil
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM

import pytest

from tests.support import need_module, skip_unless_in_ci

PAUSE = """
import os, pathlib, time
def pause(*arguments, **options):
    pathlib.Path("../ready").touch()
    while True:
        time.sleep(0.01)
"""
# All of a file is written by the time it is synced.
AT_LAST_SYNC = (
    PAUSE + "syncs = [lambda _: None] * ({files} - 1) + [pause]\nos.fsync = lambda it: syncs.pop(0)(it)\n"
)
AS_ON_NFS = "del os.O_TMPFILE\n"
# It has a child in another session, and writes to its folder once more as it is stopped.
LINGERING = """#!/bin/sh
exec 2>/dev/null
setsid sleep 600 &
trap 'sleep 0.2; [ -z "$LATE" ] || mkdir -p "$LATE/late"; exit' TERM INT HUP
touch {root}/ready
wait
"""


@pytest.fixture
def lingering(place):
    (path := place.root / "lingering").write_text(LINGERING.format(root=place.root))
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("number", "system"),
    [(SIGINT, ""), (SIGTERM, AS_ON_NFS), (SIGHUP, ""), (SIGKILL, ""), (SIGKILL, AS_ON_NFS)],
)
def test_three_files_stay_as_they_were(place, inputs, number, system):
    names = ["run.pcf", "run.prv", "run.row"]
    for name in names:
        (place.out / name).write_text("old")
    before = AT_LAST_SYNC.format(files=3) + system
    place.end(place.start("convert", inputs / "trace", "-o", "run.prv", before=before), number, group=True)
    assert place.files() == [f"out/{name}" for name in names]
    assert {(place.out / name).read_text() for name in names} == {"old"}


def test_a_kill_leaves_neither_spilled_records_nor_pieces_of_a_table(place, inputs):
    before = f"""{PAUSE}
import polars
from perfloom.formats.spill import Spill
add = Spill.add
Spill.add = lambda self, *records: (add(self, *records), self._flush())
polars.scan_parquet = pause
"""
    command = place.start("convert", inputs / "linear.json.gz", "-o", "run.parquet", before=before)
    place.wait_until(lambda: (place.root / "ready").exists() or command.poll() is not None)
    assert place.files()
    place.end(command, SIGKILL)
    assert place.files() == []


def test_a_kill_leaves_no_file_that_was_shared_with_dask(place, inputs):
    distributed = need_module("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    before = PAUSE + "import distributed\ndistributed.Future.result = pause"
    with distributed.LocalCluster(n_workers=1, protocol="tcp", **settings) as cluster:
        address = cluster.scheduler_address
        command = place.start("trace", "comm", inputs / "run0.prv", "--scheduler", address, before=before)
        place.wait_until(lambda: (place.root / "ready").exists() or command.poll() is not None)
        assert place.files()
        place.end(command, SIGKILL)
        place.wait_until(lambda: not cluster.scheduler.tasks)
    assert place.files() == []


@pytest.mark.parametrize(
    ("name", "number", "group"),
    [
        ("record", SIGINT, True),
        ("record", SIGINT, False),
        ("record", SIGHUP, True),
        ("record", SIGKILL, False),
        ("compare", SIGTERM, False),
        ("compare", SIGKILL, True),
    ],
)
def test_a_recording_leaves_nothing(place, lingering, name, number, group):
    recipe = (
        f'[late.sampling]\ncommand = ["env", "LATE={{scratch}}", "{lingering}", "{{command}}"]\nresult = "*"'
    )
    (recipes := place.root / "recipes.toml").write_text(recipe)
    tool = "--tool" if name == "record" else "--tools"
    place.end(place.start(name, tool, "late", "--recipes", recipes, "--", "true"), number, group=group)
    assert place.files() == []


@pytest.mark.parametrize("number", [SIGHUP, SIGKILL])
def test_a_rewrite_leaves_no_copy_of_the_tree(place, inputs, lingering, number):
    shutil.copy(inputs / "loop.c", place.out)
    gate = ["--build", f'LATE="$PWD" {lingering}', "--check", "true", "--time", "true"]
    place.end(place.start("gpu", "optimize", "-f", "loop.c", *gate, "-o", "loop.patch"), number)
    assert place.files() == ["out/loop.c"]


@pytest.mark.parametrize("number", [SIGINT, SIGKILL])
def test_collecting_leaves_no_compiler_and_no_workshop(place, inputs, lingering, number):
    need_module("clang.cindex")
    choices = ["--size", "n=1000", "--kinds", "cpu", "--cc", lingering]
    place.end(place.start("omp", "collect", inputs / "loop.c", *choices, "-o", "times.csv"), number)
    assert place.files() == []


@pytest.mark.parametrize("number", [SIGTERM, SIGKILL])
def test_measuring_leaves_no_job(place, lingering, number):
    if len(os.sched_getaffinity(0)) < 2:
        skip_unless_in_ci("two CPUs are needed")
    (jobs := place.root / "jobs.csv").write_text(f"job,command\nlong,{lingering}\n")
    place.end(place.start("colocate", "measure", jobs, "-o", "."), number)
    assert place.files() == []


@pytest.mark.parametrize(
    "interruption",
    [
        "pause()",
        "try: pause()\n    except KeyboardInterrupt: raise ImportError('as NumPy does')",
        "type('Finalized', (), {'__del__': pause})()",
    ],
    ids=["plainly", "turned into another error", "in a finalizer"],
)
def test_an_interrupt_while_the_command_loads_is_quiet(place, interruption):
    before = f"""{PAUSE}
import sys
def find_spec(name, *more):
    if name != "typer":
        return None
    {interruption}
sys.meta_path.insert(0, type("Finder", (), {{"find_spec": find_spec}}))
"""
    place.end(place.start("--version", before=before), SIGINT)


def test_ctrl_c_ends_a_wait_for_a_pipe(place, inputs):
    os.mkfifo(place.out / "unread.csv")
    before = """
import pathlib, threading, perfloom.store as store
writer = store.atomic_writer
soon = threading.Timer(0.2, pathlib.Path("../ready").touch)
store.atomic_writer = lambda path: soon.start() or writer(path)
"""
    place.end(place.start("convert", inputs / "stacks.folded", "-o", "unread.csv", before=before), SIGINT)


def test_a_hang_up_is_ignored_under_nohup(place, inputs):
    before = """
import os, signal
signal.signal(signal.SIGHUP, signal.SIG_IGN)
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGHUP)
"""
    with place.start("convert", inputs / "stacks.folded", "-o", "copy.folded", before=before) as command:
        assert command.wait() == 0
    assert place.files() == ["out/copy.folded"]
