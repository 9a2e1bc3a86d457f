"""`compare --tools`, with a profiler whose output is known."""

import numpy as np
import pytest
from scipy import stats

import perfloom as pf

pytestmark = pytest.mark.usefixtures("workplace")

LOGGED = ["sh", "-c", 'echo "${UNDER_MOCK:-bare}" >> log']


def test_runs_take_turns_over_modes_and_intervals(workplace):
    measured = pf.compare.overhead(LOGGED, ["mock"], repeats=4, intervals_ms=[1, 3], keep="kept")
    names = ["mock:sampling 1 ms", "mock:sampling 3 ms", "mock:instrumentation"]
    assert [run.name for run in measured.overhead] == ["bare", *names]
    assert [pf.read(tool.path).total() for tool in measured.tools] == [1001, 3001, 8]
    warm_up, *log = (workplace / "log").read_text().split()
    rounds = [tuple(log[at : at + 4]) for at in range(0, len(log), 4)]
    assert (warm_up, [sorted(each) for each in rounds]) == ("bare", [["1000", "3000", "7", "bare"]] * 4)
    assert len(set(rounds)) > 1
    assert len(list((workplace / "kept").iterdir())) == 3


def test_the_interval_is_students_over_the_rounds_ratios():
    bare, run = pf.compare.overhead(["true"], ["mock:sampling"], repeats=4).overhead
    ratios = np.log(np.divide(run.runs_s, bare.runs_s))
    expected = np.expm1([ratios.mean(), *stats.ttest_1samp(ratios, 0).confidence_interval(0.95)])
    assert (run.overhead, run.overhead_low, run.overhead_high) == pytest.approx(expected)


def test_memory_is_that_of_each_run_and_one_round_gives_no_interval():
    code = "import os; held = b'x' * (80_000_000 if 'UNDER_MOCK' in os.environ else 1)"
    bare, run = pf.compare.overhead(["python", "-S", "-c", code], ["mock:sampling"], repeats=1).overhead
    assert run.peak_bytes - bare.peak_bytes == pytest.approx(80e6, rel=0.1)
    assert (run.overhead_low, len(run.runs_s)) == (None, 1)


def test_each_number_of_ranks_has_its_own_bare_run(cli):
    options = ["--ranks", "1,3", "--launcher", "launch -n {ranks}", "--repeats", 1, "--intervals", "1,2"]
    document = cli("compare", "--tools", "mock:sampling", *options, "--json", "--", "true").json
    assert [(run["tool"], run["ranks"]) for run in document["overhead"]] == [
        (tool, ranks) for ranks in (1, 3) for tool in (None, "mock", "mock")
    ]
    assert [tool["ranks"] for tool in document["tools"]] == [1, 1, 3, 3]
    assert len(document["agreement"]) == 2


def test_the_others_are_kept_when_tools_are_missing_or_fail(cli, workplace):
    command = ["sh", "-c", '[ "$UNDER_MOCK" != 7 ] || { echo too slow; exit 3; }']
    outcome = cli("compare", "--tools", "absent,mock,garbled", "--repeats", 2, "--json", "--", *command)
    assert [tool["name"] for tool in outcome.json["tools"]] == ["mock:sampling"]
    causes = {each["name"]: each["cause"] for each in outcome.json["failures"]}
    assert "not installed" in causes["absent"]
    assert causes["mock:instrumentation"] == "sh under mock exited with status 3: too slow"
    assert "cannot be read" in causes["garbled"]
    assert outcome.err.count(" failed: ") == 3
    assert list(workplace.iterdir()) == []


def test_a_late_failure_keeps_the_earlier_rounds(cli):
    command = ["sh", "-c", "echo >> log; [ $(wc -l < log) -le 5 ]"]
    outcome = cli("compare", "--tools", "mock:sampling", "--json", "--", *command)
    assert [len(run["runs_s"]) for run in outcome.json["overhead"]] == [2, 2]
    assert outcome.json["overhead"][1]["overhead_high"] is not None
    assert (len(outcome.json["tools"]), bool(outcome.json["failures"])) == (1, True)


def test_every_run_reads_the_same_input(cli, workplace):
    (workplace / "deck").write_text("x")
    shown = cli("compare", "--tools", "mock:sampling", "--stdin", "deck", "--", "sh", "-c", "cat >> log").out
    assert (workplace / "log").read_text() == "x" * 11
    assert shown.startswith("Overhead\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mock -- false", "false exited with status 1"),
        ("absent -- true", "no-such-profiler is not installed"),
        (", -- true", "at least one tool"),
        ("mock --repeats 0 -- true", "at least 1"),
        ("mock --ranks two -- true", "takes numbers"),
        ("garbled --intervals 1 -- true", "none of these tools"),
        ("mock --build gprof=x -- true", "not among the tools"),
        ("mock --stdin none -- true", "none: is not a file"),
        ("mock -o none/page.html -- true", "its folder does not exist"),
    ],
)
def test_with_nothing_to_show_it_is_refused(arguments, message, cli):
    assert message in cli("compare", "--tools", *arguments.split()).refusal()
