import cProfile
import json
import re
import sys

import pytest

import perfloom as pf
from perfloom.formats import dot
from perfloom.formats.dot.gprof2dot import PRUNED
from tests.support import need_module
from tests.support.builders import costs_of, profile_of
from tests.support.call_graphs import (
    AWKWARD_NAMES,
    edges_of,
    read_text,
    refusal,
    round_trip,
    run,
    self_costs,
)

CALLGRIND = """\
events: Ir
ob=/bin/app
fn=main
1 100
cfn=solve(std::vector<double, std::allocator<double> > const&, int, char const*)
calls=2 1
1 897
cfn=tiny
calls=1 1
1 3
fn=solve(std::vector<double, std::allocator<double> > const&, int, char const*)
1 897
fn=tiny
1 3
"""


def gprof2dot(folder, *arguments):
    need_module("gprof2dot")
    return run(folder, sys.executable, "-m", "gprof2dot", *arguments)


@pytest.fixture(scope="module")
def pruned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dot")
    (folder / "callgrind").write_text(CALLGRIND)
    return gprof2dot(folder, "-f", "callgrind", "callgrind")


def test_what_gprof2dot_pruned_is_still_counted(tmp_path, pruned):
    profile = read_text(tmp_path, pruned)
    solve = re.search("^fn=(solve.*)", CALLGRIND, re.MULTILINE)[1]
    assert costs_of(profile) == pytest.approx({"main": 10, f"main;{solve}": 89.7, f"main;{PRUNED}": 0.3})
    assert (profile.default_metric.unit, profile.tree.frames["module"][0]) == ("%", "app")
    assert edges_of(profile, "calls")["main", solve] == 2


@pytest.mark.parametrize("option", ["--wrap", "--strip", "--node-label=total-time-percentage"])
def test_other_labels(tmp_path, option):
    (tmp_path / "callgrind").write_text(CALLGRIND)
    profile = read_text(tmp_path, gprof2dot(tmp_path, "-f", "callgrind", "-n0", "-e0", option, "callgrind"))
    costs = {name.partition("(")[0]: cost for name, cost in self_costs(profile).items()}
    assert costs == pytest.approx({"main": 10, "solve": 89.7, "tiny": 0.3})


def test_python_names_are_those_of_the_statistics(tmp_path):
    profiler = cProfile.Profile()
    profiler.runcall(json.dumps, list(range(2000)), indent=1)
    profiler.dump_stats(tmp_path / "stats")
    exact = pf.read(tmp_path / "stats")
    drawn = self_costs(read_text(tmp_path, gprof2dot(tmp_path, "-f", "pstats", "-n0", "-e0", "stats")))
    for name, cost in self_costs(exact).items():
        assert drawn.get(name, 0) == pytest.approx(100 * cost / exact.total(), abs=0.02)


def test_write_then_read_keeps_fractions_and_sums_the_ranks(tmp_path):
    profile = profile_of(
        {"main": [1e-9, 0], "main;a": [0.25, 0.125], "main;a;leaf": [0.1, 0], "leaf": [0, 0.2]}
    )
    again = round_trip(tmp_path, dot, profile)
    assert costs_of(again) == pytest.approx(costs_of(profile), rel=1e-12, abs=0)
    assert again.metrics == profile.metrics


def test_recursion_counts_once_on_an_edge(tmp_path):
    again = round_trip(tmp_path, dot, profile_of({"a": 1, "a;b": 2, "a;b;a": 4, "a;b;a;b": 8}))
    assert self_costs(again) == {"a": 5, "b": 10}
    assert edges_of(again, "time") == {("a", "b"): 14, ("b", "a"): 12}


@pytest.mark.parametrize("metric", ["Ir", "calls"])
def test_exact_edges_are_written(tmp_path, metric):
    profile = read_text(tmp_path, CALLGRIND)
    again = round_trip(tmp_path, dot, profile, metric)
    assert (costs_of(again), edges_of(again, metric)) == (
        costs_of(profile, metric),
        edges_of(profile, metric),
    )
    assert edges_of(again, "calls") == edges_of(profile, "calls")


def test_graphviz_shows_names_as_text_and_keeps_the_values(tmp_path):
    profile = profile_of({f"main;{name.replace(';', ',')}": 1 + at for at, name in enumerate(AWKWARD_NAMES)})
    assert self_costs(round_trip(tmp_path, dot, profile)) == self_costs(profile)
    picture = run(tmp_path, "dot", "-Tsvg", "written")
    assert "&lt;b&gt;&amp;amp,&lt;/b&gt;" in picture and "say &quot;hi&quot; \\n" in picture
    assert self_costs(read_text(tmp_path, run(tmp_path, "dot", "-Tdot", "written"))) == self_costs(profile)


def test_the_rest_of_the_language(tmp_path):
    text = r"""strict digraph "x" { // comment
        subgraph cluster { a [label="ma" + "in\n100.00%\n(40.00%)"] /* } */ }
        b [shape=box][label="f\n60.00%\n(60.00%)"]; a:s -> b [label="60.00%"] }"""
    assert costs_of(read_text(tmp_path, text)) == {"main": 40, "main;f": 60}


def test_bad_input(tmp_path, pruned):
    assert "no known format" in refusal(tmp_path, "digraph { a -> b }")
    assert "cut short" in refusal(tmp_path, pruned.rstrip()[:-1])
    assert "'x' has an edge but no label" in refusal(tmp_path, pruned.rstrip()[:-1] + "main -> x }")
    assert "'' has an edge but no label" in refusal(tmp_path, pruned.rstrip()[:-1] + 'main -> "" }')
    chain = f'{"main -> " * 5000} main [label="{"x" * 60_000}"] }}'
    assert "500 times its size" in refusal(tmp_path, pruned.rstrip()[:-1] + chain)
    assert "unknown kind 'x'" in refusal(tmp_path, "digraph { perfloom_metric=t; a [exclusive=1, kind=x] }")


def test_corpus(corpus):
    profile = pf.read(corpus / "profiles/dot/cpi-callgrind.dot")
    assert profile.total() == pytest.approx(100)
    assert profile.inclusive()[profile.tree.names.index_of("main")] == pytest.approx(97.94, abs=0.2)


def test_percentages_of_nothing_are_not_taken_for_time(corpus):
    profile = pf.read(corpus / "profiles/dot/gprof.dot")
    assert (profile.total("time"), profile.default_metric.name) == (0, "calls")
    assert "too short" in profile.warnings[0]


def test_comments_after_a_statement_and_names_beyond_ascii(tmp_path):
    text = 'digraph { a·b [label="main\\n100.00%\\n(100.00%)"] # the root\n}'
    assert costs_of(read_text(tmp_path, text)) == {"main": 100}


def test_samples_are_not_taken_for_calls(tmp_path):
    (tmp_path / "callgrind").write_text(CALLGRIND)
    text = gprof2dot(tmp_path, "-f", "callgrind", "-n0", "-e0", "--show-samples", "callgrind")
    assert sorted(self_costs(read_text(tmp_path, text), "calls").values()) == [1, 2]
    (tmp_path / "stacks").write_text("main;f 30\nmain 10\n")
    profile = read_text(tmp_path, gprof2dot(tmp_path, "-f", "collapse", "--show-samples", "stacks"))
    assert [metric.name for metric in profile.metrics] == ["time"]
