import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import EXAMPLES, need_program

# A profiler whose every figure is known: it takes SLOWDOWN seconds more, and then writes folded stacks.
RECIPES = """
[mock.sampling]
command = ["sh", "{here}/mock.sh", "{scratch}", "{interval_us}", "{command}"]
result = "*.txt"
interval_ms = 2
per_rank = true

[mock.instrumentation]
command = ["sh", "{here}/mock.sh", "{scratch}", "7", "{command}"]
result = "*.txt"

[absent.sampling]
command = ["no-such-profiler", "{command}"]
result = "*"

[garbled.instrumentation]
command = ["sh", "-c", 'echo nonsense > "$0/out"; exec "$@"', "{scratch}", "{command}"]
result = "out"
"""
MOCK = """
folder=$1 cost=$2; shift 2
printf 'main;work %s\\nmain;rank%s 1\\n' "$cost" "$PMI_RANK" > "$folder/stacks.txt"
UNDER_MOCK=$cost exec "$@"
"""
# Starts the ranks from the last to the first, and like a launcher of remote ranks, passes no variable on.
LAUNCHER = """#!/bin/sh
rank=$2; shift 2
while [ $((rank -= 1)) -ge 0 ]; do env -i PATH="$PATH" PMI_RANK=$rank "$@" || exit; done
"""


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """An empty working folder with an awkward name. The user has the recipes above, and `launch -n N`."""
    own, folder = tmp_path / "config" / "perfloom", tmp_path / "my $work, (1%)"
    own.mkdir(parents=True)
    folder.mkdir()
    (own / "recipes.toml").write_text(RECIPES)
    (own / "mock.sh").write_text(MOCK)
    (own / "launch").write_text(LAUNCHER)
    (own / "launch").chmod(0o755)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(own.parent))
    monkeypatch.setenv("PATH", f"{own}:{Path(sys.executable).parent}", prepend=os.pathsep)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="session")
def known_calls(tmp_path_factory):
    """The folder of the example, built."""
    folder = tmp_path_factory.mktemp("known_calls")
    for name in ("Makefile", "known_calls.c", "edges.txt"):
        shutil.copy(EXAMPLES / "known_calls" / name, folder)
    need_program("gcc")
    subprocess.run([need_program("make"), "-s"], cwd=folder, check=True)
    return folder
