import os
import pty
import subprocess
import sys

import pytest

import perfloom as pf
from tests.support import EXAMPLES
from tests.support.builders import profile_of

TRACE = EXAMPLES / "imbalance/traces/before"
PERFLOOM = [sys.executable, "-m", "perfloom"]


@pytest.fixture
def stacks(tmp_path):
    (path := tmp_path / "stacks").write_text(
        "main;void solve<int>(int) 6\nmain 2\nmain;[bold]\x1b[31mred 2\n"
    )
    return path


def on_terminal(command, **environment):
    """What a command writes when both its outputs are a terminal."""
    ours, theirs = pty.openpty()
    plain = {key: value for key, value in os.environ.items() if "COLOR" not in key and key != "CI"}
    with subprocess.Popen(
        command, stdout=theirs, stderr=theirs, env={**plain, "TERM": "xterm", **environment}
    ):
        os.close(theirs)
        written = b""
        try:
            while piece := os.read(ours, 4096):
                written += piece
        except OSError:  # how Linux says that the other end has closed
            os.close(ours)
    return written.decode()


def test_info(cli):
    info = cli("info", TRACE, "--json").json
    assert {key: info[key] for key in ("kind", "format", "ranks", "messages", "bytes_sent")} == {
        "kind": "trace", "format": "otf2", "ranks": 2, "messages": 2 * 30, "bytes_sent": 2 * 30 * 8,
    }  # fmt: skip
    assert [(metric["name"], metric["unit"]) for metric in info["metrics"]] == [
        ("time", "s"),
        ("visits", "count"),
    ]
    assert "60 with 480 B" in cli("info", TRACE).out


def test_top(cli, stacks):
    top = cli("top", stacks, "-n", "1", "--json").json
    assert (top["metric"], top["unit"], top["total"]) == ("samples", None, 10)
    assert top["rows"] == [
        {"name": "void solve<int>(int)", "short_name": "solve", "exclusive": 6, "inclusive": 6}
    ]
    assert len(cli("top", stacks, "-n", "0", "--json").json["rows"]) == 3
    visits = cli("top", TRACE, "--metric", "visits", "--json").json["rows"]
    assert {row["name"]: row["exclusive"] for row in visits}["compute_forces"] == 2 * 30


def test_tree(cli, stacks):
    lines = cli("tree", stacks, "--min-percent", "50").out.splitlines()
    assert [line.split() for line in lines[1:]] == [
        ["10", "100%", "2", "main", "+1", "more"],
        ["6", "60%", "6", "└", "solve"],
    ]
    assert [node["parent"] for node in cli("tree", stacks, "--json").json["nodes"]] == [None, 0, 0]


def test_report_fits_one_screen(cli):
    out = cli("report", TRACE).out
    assert "Load imbalance in compute_forces on rank 1" in out
    assert len(out.splitlines()) <= 32


def test_report_ranks_the_findings_of_all_inputs(cli, stacks):
    findings = cli("report", stacks, TRACE, "--json").json["findings"]
    assert {finding["path"] for finding in findings} == {str(stacks), str(TRACE)}
    assert [finding["gain"] for finding in findings] == sorted(
        (finding["gain"] for finding in findings), reverse=True
    )
    assert all(finding[key] for finding in findings for key in ("rule", "where", "evidence", "advice"))


def test_report_on_runs_of_several_sizes_names_what_does_not_scale(cli, tmp_path):
    for ranks in (1, 2, 4, 8):
        pf.write(
            profile_of({"main;solve": [80 / ranks] * ranks, "main;setup": [10] * ranks}),
            tmp_path / f"{ranks}.perfloom",
        )
    first = cli("report", tmp_path, "--json").json["findings"][0]
    assert (first["rule"], first["call_path"], first["path"]) == (
        "scaling",
        ["main", "setup"],
        str(tmp_path / "8.perfloom"),
    )
    assert first["gain"] == pytest.approx((10 - 10 / 8) / 20)
    assert cli("report", tmp_path).out.count("What to fix first") == 1
    (tmp_path / "16.perfloom").touch()
    assert "16.perfloom: the file is empty" in cli("report", tmp_path).refusal()
    assert "skipped" in cli("report", tmp_path, "--skip-bad", "--json").json["warnings"][0]


def test_report_never_overwrites_its_input(cli, stacks):
    before = stacks.read_text()
    assert "is an input" in cli("report", stacks, "-o", stacks).refusal()
    assert stacks.read_text() == before


def test_a_page_is_not_written_under_the_name_of_another_format(cli, stacks, tmp_path):
    assert "ends in .html" in cli("report", stacks, "-o", tmp_path / "report.json").refusal()
    assert not (tmp_path / "report.json").exists()


@pytest.mark.parametrize("command", ["top", "tree", "report"])
def test_names_stay_text(cli, stacks, command):
    out = cli(command, stacks).out
    assert "[bold]\\x1b[31mred" in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["top"], "Missing argument"),
        (["frobnicate"], "No such command"),
        (["top", TRACE, "-n", "-1"], "-n"),
        (["top", TRACE, "--jobs", "0"], "at least 1"),
        (["top", TRACE, "--metric", "flops"], f"{TRACE}: there is no metric 'flops'"),
    ],
)
def test_bad_usage_gets_one_line(cli, arguments, cause):
    assert cause in cli(*arguments).refusal()


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *PERFLOOM[1:], "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "report" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "plotly", "rich", "scipy"}


def test_jobs_bounds_polars_too(stacks):
    script = (
        "import sys; from perfloom.cli.main import run; run(sys.argv[1:])\n"
        "import polars; print(polars.thread_pool_size())"
    )
    out = subprocess.check_output([sys.executable, "-c", script, "info", stacks, "--jobs", "1"], text=True)
    assert out.split()[-1] == "1"


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_ends_quietly(stacks, options):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*PERFLOOM, "top", stacks, *options], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


def test_colour_respects_no_color(stacks):
    cyan = "\x1b[36m"
    assert cyan in on_terminal([*PERFLOOM, "top", stacks])
    assert cyan not in on_terminal([*PERFLOOM, "top", stacks], NO_COLOR="1")


def test_long_work_shows_progress_only_on_a_terminal():
    script = (
        "import time; from perfloom import progress; from perfloom.cli.work import working\n"
        "with working(1): [time.sleep(0.1) for _ in progress.track(range(12), 12, 'Crunching')]"
    )
    assert "Crunching" in on_terminal([sys.executable, "-c", script])
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr == b""
