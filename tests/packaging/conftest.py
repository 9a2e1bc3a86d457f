"""Builds the package as a release is built, and installs it into new environments outside the checkout."""

import os
import shutil
import subprocess
import sys
from functools import cache

import pytest

from tests.support import ROOT, command_samples

PYTHONS = os.environ.get("PERFLOOM_PYTHONS", "").split() or [sys.executable]


def succeed(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, (command, done.stdout[-2000:], done.stderr[-3000:])
    return done.stdout


class Environment:
    def __init__(self, python, folder, inputs):
        self.out, self._bin, self._inputs = folder / "out", folder / "venv/bin", inputs
        self.out.mkdir()
        succeed(python, "-m", "venv", self._bin.parent)

    def pip(self, *arguments):
        return succeed(self._bin / "python", "-m", "pip", *arguments, cwd=self.out)

    def install(self, *arguments, pinned=True):
        pins = ["--constraint", ROOT / "requirements-dev.txt"] if pinned else []
        self.pip("install", "--no-compile", *pins, *arguments)

    def run(self, line):
        """Without the caller's PATH, so that nothing of the developer's stands in for what is missing."""
        program, *words = command_samples.words(line, self.out)
        env = {"PATH": f"{self._bin}{os.pathsep}{os.defpath}", "HOME": str(self.out), "LC_ALL": "C.UTF-8"}
        return subprocess.run([program, *words], cwd=self._inputs, env=env, capture_output=True, text=True)

    def check(self, *lines):
        for line in lines:
            done = self.run(line)
            assert done.returncode == 0, (line, done.stderr[-3000:])


@pytest.fixture(scope="session", params=PYTHONS)
def python(request):
    return request.param


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    return command_samples.write_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """Of the last commit, so that a file that was never added is missed."""
    folder = tmp_path_factory.mktemp("clone")
    succeed("git", "clone", ROOT, folder)
    return folder


@pytest.fixture(scope="session")
def sdist(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    succeed(sys.executable, "-m", "build", "--sdist", "--outdir", folder, clone)
    (archive,) = folder.iterdir()
    return archive


@pytest.fixture(scope="session")
def wheel_for(sdist, inputs, tmp_path_factory):
    @cache
    def build(python):
        builder = Environment(python, tmp_path_factory.mktemp("wheel"), inputs)
        builder.pip("wheel", "--no-deps", "--no-cache-dir", sdist)
        (wheel,) = builder.out.iterdir()
        return wheel

    return build


@pytest.fixture
def environment(python, tmp_path, inputs):
    yield Environment(python, tmp_path, inputs)
    shutil.rmtree(tmp_path / "venv")


@pytest.fixture
def first_environment(python, request):
    """For what is tried with one Python alone, which should be the oldest."""
    if python != PYTHONS[0]:
        pytest.skip("only with the first Python")
    return request.getfixturevalue("environment")
