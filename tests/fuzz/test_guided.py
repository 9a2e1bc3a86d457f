"""A run that ends clean must have searched."""

import subprocess
import sys

from tests.support import ROOT, need_module


def test_coverage_leads_to_changes_of_every_file(tmp_path):
    need_module("atheris")
    command = [sys.executable, "-m", "tests.fuzz", "tau", "--trials", "400", "--kept", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    kept = list((tmp_path / "tau" / "inputs").iterdir())
    seeds = {path.read_bytes()[0] for path in kept if path.name.startswith("seed-")}
    found = {path.read_bytes()[0] for path in kept if not path.name.startswith("seed-")}
    assert len(seeds) > 1
    assert found == seeds
