"""The native core under the sanitizers, with few inputs and a fixed seed."""

import os
import subprocess
import sys

import pytest

from tests.fuzz import all_targets, sanitizers
from tests.support import ROOT, need_module, need_program

_READ_PAST_THE_END = """
import numpy as np
from tests.fuzz import sanitizers
sanitizers.use()
from perfloom._native import hashes
hashes.first_equal(np.lib.stride_tricks.as_strided(np.zeros(1000, np.uint64), (1001,)))
"""


@pytest.fixture(scope="module", autouse=True)
def _built():
    for module in ("atheris", "nanobind"):
        need_module(module)
    for program in ("cmake", sanitizers.COMPILER):
        need_program(program)
    sanitizers.build()


def python(*words, env=None):
    return subprocess.run([sys.executable, *words], cwd=ROOT, env=env, capture_output=True, text=True)


def test_the_sanitizers_see_a_fault():
    done = python("-c", _READ_PAST_THE_END, env=os.environ | sanitizers.environment())
    assert "heap-buffer-overflow" in done.stderr


def test_the_native_core_is_sound(tmp_path):
    names = [name for name, target in all_targets().items() if target.native]
    done = python("-m", "tests.fuzz", *names, "--trials", "150", "--kept", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(" 0 kinds of failure") == len(names)
