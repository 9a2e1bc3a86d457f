"""The manual's examples work. `tests/support/manual_files.py` has the files that its commands name."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, manual_files
from tests.support.manual import Shell, blocks, commands

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# How the commands begin that are not run, and why. None is perfloom's.
NOT_RUN = {
    ("nsys ", "mpirun nsys ", "ncu "): "needs a GPU",
    ("make demo", "make test", "make fuzz", "make lint", "make bench"): "is CI itself, or a benchmark",
    ("python -m benchmarks", "python -m tests.fuzz"): "takes minutes",
    ("pip install",): "would change the tests' own environment",
}


def each_page(having):
    return pytest.mark.parametrize("page", [*filter(having, PAGES)], ids=lambda page: page.name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    manual_files.for_every_page()
    return tmp_path


@each_page(lambda page: blocks(page, ["python"]))
def test_python_examples_run(page, folder):
    (folder / "page.py").write_text("\n".join(blocks(page, ["python"])))
    done = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


@each_page(commands)
def test_commands_run(page, folder, monkeypatch, request):
    """What a page shows of an error, or of the output for a sample file, is what the command prints."""
    with Shell(commands(page), monkeypatch) as shell:
        if prepare := manual_files.BY_PAGE.get(page.name):
            prepare(shell)
        # It takes a copy of the environment, which is only now complete.
        cli = request.getfixturevalue("cli")
        for line, shown in shell.commands:
            if any(map(line.startswith, NOT_RUN)) or not (done := shell.type(line, cli)):
                continue
            if shown and shown[0].startswith("perfloom: "):
                assert [done.refusal()] == shown
                continue
            assert done.status == 0, (line, done.err)
            if shown and re.search(" (tests|examples)/", line):
                assert [it.rstrip() for it in done.out.splitlines()] == shown


def test_commands_that_the_text_mentions_exist(cli):
    """Such as `perfloom report -o`, which need not be whole."""
    text = "".join(re.sub(r"(?s)```.*?```", "", page.read_text()) for page in PAGES)
    for mention in sorted({*re.findall(r"`perfloom ([a-z][^`]*)`", text)}):
        words = shlex.split(re.split(r" -- | >| \.\.\.", mention)[0])
        done = cli(*words, *["1"] * words[-1].startswith("-"), "--help")
        assert done.status == 0, (mention, done.err)


@each_page(bool)
def test_links_lead_somewhere(page):
    targets = re.findall(
        r"\]\(([^)#:\s]+)(?:#[^)]*)?\)", re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    )
    assert [target for target in targets if not (page.parent / target).exists()] == []
