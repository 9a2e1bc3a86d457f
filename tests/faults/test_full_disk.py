"""A limit on the size of files stands in for a full disk: both fail a write midway."""

import os
import resource
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import numpy as np
import pytest

import perfloom as pf
from perfloom.formats.spill import Spill
from perfloom.formats.writing import WRITERS
from tests.support.command_samples import words

ROOM = 64


@contextmanager
def full_disk(room=ROOM):
    former = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, former[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, former)


@pytest.fixture(autouse=True)
def surroundings(place, inputs, monkeypatch):
    monkeypatch.chdir(inputs)
    monkeypatch.setattr(tempfile, "tempdir", str(place.tmp))
    # Python would keep the first bytes of a module's bytecode, and fail to load them ever after.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("convert trace", f"run{it.suffixes[0]}") for name, it in WRITERS.items() if name != "parquet"),
        ("convert trace", "run.csv.xz"),
        ("convert trace", "run.prv.gz"),
        ("convert stacks.folded", "run.parquet"),
        ("report trace", "run.html"),
        ("merge run0.prv run1.prv", "run.parquet"),
    ],
)
def test_the_old_output_stays(cli, place, command, name):
    (output := place.out / name).write_text("old")
    with full_disk():
        line = cli(*command.split(), "-o", output).refusal()
    assert line.startswith(f"perfloom: {place.out}/run.")
    assert ": cannot be written: " in line and "file too large" in line
    assert (place.files(), output.read_text()) == ([f"out/{name}"], "old")


def test_no_output_appears_if_the_last_does_not_fit(cli, place):
    command = words(
        "merge run0.prv run1.prv -o {out}/all.prv --table {out}/t.csv --html {out}/t.html", place.out
    )
    assert cli(*command).status == 0
    sizes = {path.name: path.stat().st_size for path in place.out.iterdir()}
    for name in sizes:
        (place.out / name).unlink()
    with full_disk(sizes["t.html"] - 1):
        assert "t.html: cannot be written" in cli(*command).refusal()
    assert place.files() == []


@pytest.mark.parametrize("command", ["convert trace -o {out}/run.parquet", "info ring.sqlite.xz"])
def test_a_full_tmpdir_is_named(cli, place, command):
    with full_disk():
        line = cli(*words(command, place.out)).refusal()
    assert line == f"perfloom: {place.tmp}: file too large; set TMPDIR to a folder with room"
    assert place.files() == []


def test_records_that_cannot_be_spilled_name_tmpdir(place):
    with full_disk(), pytest.raises(pf.InputError, match="set TMPDIR to a folder with room"):
        Spill(np.int64, 0).add(np.zeros(20, int), np.arange(20))


def run(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([sys.executable, "-m", "perfloom", *arguments], text=True, **options)


@pytest.mark.parametrize("command", ["--version", "--help", "--complete to", "top stacks.folded"])
def test_a_full_standard_output_is_one_line(command):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = run(*command.split(), stdout=full)
    assert (done.returncode, done.stderr) == (2, "perfloom: standard output: no space left on device\n")


def test_an_unbuffered_document_is_not_cut_short_in_silence(place):
    with (place.out / "top.json").open("w") as output, full_disk():
        done = run(
            "top", "stacks.folded", "--json", stdout=output, env=os.environ | {"PYTHONUNBUFFERED": "1"}
        )
    assert (done.returncode, done.stderr) == (2, "perfloom: standard output: file too large\n")


def test_a_full_log_does_not_change_the_exit_status():
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert run("--no-such-option", stderr=full).returncode == 2


def test_a_closed_standard_output_is_no_error():
    done = run("--version", preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr) == (0, "")
