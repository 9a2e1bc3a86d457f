"""Home, the inputs and the working folder are read-only, for a process that has no power over that."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import command_samples, need_module, need_program

# One process runs them all, since starting is most of their time.
SCRIPT = """
import contextlib, io, json, os, sys
from perfloom.cli.main import run
assert not os.access(".", os.W_OK) and not os.access(os.environ["HOME"], os.W_OK)
for words in json.loads(sys.argv[1]):
    quiet, said = io.TextIOWrapper(io.BytesIO()), io.StringIO()
    with contextlib.redirect_stdout(quiet), contextlib.redirect_stderr(said):
        status = run(words)
    print(json.dumps([status, said.getvalue()]))
"""


@pytest.fixture
def run(place, inputs):
    folder, home = shutil.copytree(inputs, place.root / "inputs"), place.root / "home"
    home.mkdir()
    subprocess.run(["chmod", "-R", "a-w", folder, home], check=True)
    powerless = (
        [need_program("setpriv"), "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}

    def commands(*lines, home_mode=0o500):
        home.chmod(home_mode)
        words = json.dumps([command_samples.words(line, place.out) for line in lines])
        done = subprocess.run(
            [*powerless, sys.executable, "-c", SCRIPT, words],
            cwd=folder,
            env=env | {"HOME": str(home), "TMPDIR": str(place.tmp)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return dict(zip(lines, map(json.loads, done.stdout.splitlines()), strict=True))

    yield commands
    subprocess.run(["chmod", "-R", "u+rwX", folder, home], check=True)


def failures(outcomes):
    return {line: said for line, (status, said) in outcomes.items() if status}


def test_the_core_works_even_if_home_cannot_be_entered(run, place):
    assert failures(run(*command_samples.CORE, command_samples.OPTIMIZE, home_mode=0)) == {}
    assert not any(place.tmp.iterdir())


def test_the_extras_work(run):
    for module in ("capstone", "clang.cindex", "rustworkx"):
        need_module(module)
    assert failures(run(*(line for lines in command_samples.BY_EXTRA.values() for line in lines))) == {}


def test_an_output_that_may_not_be_written_is_one_line(run, place):
    (kept := place.out / "kept.csv").write_text("old")
    kept.chmod(0o444)
    causes = {
        "convert trace -o new.csv": "new.csv: cannot be written: permission denied",
        "convert trace -o {out}/kept.csv": f"{kept}: cannot be written: it is read-only",
        "record --recipes recipes.toml --tool copy -- true": ".: cannot be written to: permission denied",
    }
    assert run(*causes) == {line: [2, f"perfloom: {cause}\n"] for line, cause in causes.items()}
    assert kept.read_text() == "old"
