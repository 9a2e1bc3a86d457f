import re

import pytest

import perfloom as pf
from tests.support import capped
from tests.support.builders import costs_of
from tests.support.call_graphs import (
    build_program,
    edges_of,
    read_text,
    refusal,
    run,
    self_costs,
)
from tests.support.profile_files import GPROF


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    program = build_program(tmp_path_factory.mktemp("gprof"), 1_000_000, "-pg")
    run(program.parent, program)
    return program.parent


def flat_times(folder):
    rows = [line.split() for line in run(folder, "gprof", "-b", "-p", "program").splitlines()[5:]]
    return {row[-1]: float(row[2]) for row in rows if float(row[2])}


@pytest.mark.parametrize("options", [(), ("-b",), ("-T",), ("-q",), ("-z", "-c")])
def test_every_layout_agrees_with_the_flat_profile(folder, options):
    profile = read_text(folder, run(folder, "gprof", *options, "program"))
    assert (profile.format, profile.default_metric.unit, profile.warnings) == ("gprof", "s", ())
    assert self_costs(profile) == pytest.approx(flat_times(folder))
    assert self_costs(profile, "calls") == {"leaf": 18, "even": 16, "odd": 15, "fib": 177}
    calls = edges_of(profile, "calls")
    assert [calls[edge] for edge in [("even", "odd"), ("odd", "even"), ("fib", "fib")]] == [15, 15, 176]
    assert {"main;even;odd", "main;even;leaf", "main;fib", "work;leaf"} <= set(costs_of(profile))


def test_a_flat_profile_alone(folder):
    profile = read_text(folder, run(folder, "gprof", "-p", "program"))
    assert costs_of(profile)["leaf"] == flat_times(folder)["leaf"]
    assert "no call graph" in profile.warnings[0]


def test_by_line(folder):
    profile = read_text(folder, run(folder, "gprof", "-l", "program"))
    assert profile.total() == pytest.approx(sum(flat_times(folder).values()), abs=0.05)
    assert max(self_costs(profile).items(), key=lambda item: item[1])[0].startswith("leaf (program.c:")


def test_a_cut_call_graph_is_refused(folder):
    text = run(folder, "gprof", "-b", "program")
    rules = [found.span() for found in re.finditer("-{20,}", text)]
    for end in (rules[0][1], rules[1][0], rules[1][0] - 5):
        assert "cut short" in refusal(folder, text[:end])


def test_a_cycle_counts_once(corpus):
    profile = pf.read(corpus / "profiles/gprof/cycle.txt")
    expected = {"start;main": 0.16, "start;main;a": 0.75, "start;main;a;b": 1.02}
    assert {path: cost for path, cost in costs_of(profile).items() if cost} == pytest.approx(expected)


def test_the_profilers_own_time_is_left_out_and_said_so(corpus):
    profile = pf.read(corpus / "profiles/gprof/gnu2.txt")
    assert profile.total() == pytest.approx(1.29)
    assert "640 ms" in profile.warnings[0] and "mcount" in profile.warnings[0]


@pytest.mark.parametrize("part", [slice(None), slice(GPROF.index("Call graph"), None)])
def test_translated_headings_and_decimal_commas(tmp_path, part):
    text = re.sub(r"(\d)\.(\d)", r"\1,\2", GPROF[part])
    words = {"cumulative": "gesamt", "index % time": "Nr % Zeit", "cycle": "Kreis", "as a whole": "ganz"}
    for english, other in {**words, "Each sample": "Jede Probe", "spontaneous": "von selbst"}.items():
        text = text.replace(english, other)
    profile = read_text(tmp_path, text)
    assert (profile.default_metric.unit, profile.warnings) == ("s", ())
    assert self_costs(profile) == pytest.approx(
        {"leaf(int, long)": 0.5, "even": 0.25, "odd": 0.15, "main": 0.1}
    )


def test_long_runs_of_blanks_are_matched_in_one_pass(tmp_path):
    (tmp_path / "long").write_text(GPROF.replace("odd <cycle 1> [5]\n-", "f" + " " * 1_000_000 + "x\n-"))
    assert "is not a line of the call graph" in capped.refusal("top", tmp_path / "long")


def test_a_callee_that_was_never_called_needs_no_entry(tmp_path):
    main = "main [1]\n"
    static = GPROF.replace(main, main + "                0.00    0.00       0/0           unused [9]\n", 1)
    assert costs_of(read_text(tmp_path, static)) == costs_of(read_text(tmp_path, GPROF))


def test_an_index_that_is_wider_than_its_column(tmp_path):
    wide = GPROF.replace("\n[4]   ", "\n[12345").replace("[4]", "[123456]")
    assert costs_of(read_text(tmp_path, wide)) == costs_of(read_text(tmp_path, GPROF))


@pytest.mark.parametrize("first", [GPROF, GPROF[: GPROF.index("Call graph")]])
def test_only_the_first_of_appended_reports_is_read(tmp_path, first):
    profile = read_text(tmp_path, first + GPROF.replace("0.50", "7.00") * 2)
    assert profile.total() == pytest.approx(1)
    assert "holds 3 reports" in profile.warnings[0]


def test_a_run_without_samples_says_so(tmp_path):
    profile = read_text(tmp_path, re.sub(r"\d\.\d\d", "0.00", GPROF))
    assert profile.default_metric.name == "calls"
    assert "took no samples" in profile.warnings[0]
    assert "link the program with -pg" in refusal(tmp_path, GPROF[: GPROF.index(" 50.00")])
