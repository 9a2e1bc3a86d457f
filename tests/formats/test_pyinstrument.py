import json
import subprocess
import sys

import pytest

import perfloom as pf
from tests.support import capped, need_module

PROGRAM = """
import time

class Solver:
    def spin(self, seconds):
        end = time.time() + seconds
        while time.time() < end:
            pass

def descend(levels):
    return descend(levels - 1) if levels else Solver().spin(0.05)

descend(600)
time.sleep(0.02)
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    need_module("pyinstrument")
    folder = tmp_path_factory.mktemp("pyinstrument")
    (folder / "program.py").write_text(PROGRAM)
    profiler = [sys.executable, "-m", "pyinstrument"]
    subprocess.run([*profiler, "-r", "pyisession", "-o", "session", "program.py"], cwd=folder, check=True)
    subprocess.run([*profiler, "--load", "session", "-r", "json", "-o", "report"], cwd=folder, check=True)
    return folder


def test_a_report_and_its_session_agree_with_the_samples(recorded):
    records = json.loads((recorded / "session").read_text())["frame_records"]
    spinning = sum(
        seconds for stack, seconds in records if any(frame.startswith("spin\0") for frame in stack)
    )
    for name in ("session", "report"):
        profile = pf.read(recorded / name)
        inclusive = dict(pf.analysis.flat_profile(profile).select("name", "inclusive").rows())
        assert (profile.format, profile.metric().unit) == ("pyinstrument", "s")
        assert inclusive["Solver.spin"] == pytest.approx(spinning, abs=1e-5)
        assert profile.tree.depth.max() > 600
        assert "[self]" not in inclusive


def test_a_run_without_samples(tmp_path, cli):
    (tmp_path / "report").write_text('{"duration": 0.0, "root_frame": null}')
    assert "holds no measurements" in cli("top", tmp_path / "report").refusal()


def test_a_file_name_that_is_no_utf8(tmp_path):
    stack = ["f\0caf\udce9 \U0001f4e9 \\udce9.py\x001"]
    (tmp_path / "session").write_text(json.dumps({"frame_records": [[stack, 0.5]]}))
    assert pf.read(tmp_path / "session").tree.frames["file"][0] == "café \U0001f4e9 \\udce9.py"


def test_nesting_is_limited(tmp_path):
    (tmp_path / "report").write_text('{"root_frame": ' + "[" * 1_000_000)
    assert "nested too deeply" in capped.refusal("top", tmp_path / "report")
