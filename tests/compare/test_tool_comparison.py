"""Comparing recordings that exist. The expected figures are worked out by hand, or by SciPy."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

import perfloom as pf
from tests.support import EXAMPLES, need_module, need_program
from tests.support.builders import profile_of

SAMPLED = {
    "_start;main": 5,
    "_start;main;solve.isra.0": 40,
    "_start;main;solve.isra.0;PMPI_Allreduce;progress": 30,
    "_start;main;_Z5setupi": 15,
    "_start;main;_Z5setupi;0x7f12ab34": 10,
}
INSTRUMENTED = {
    "int main(int, char **) C": 1,
    "int main(int, char **) C;solve_": 5,
    "int main(int, char **) C;solve_;MPI_Allreduce()": 2,
    "int main(int, char **) C;MPI_Allreduce()": 0.5,
    "int main(int, char **) C;void setup(int)": 1.5,
}
CPI = ["caliper-json/cpi-callpath.json", "cubex/cpi.cubex", "dot/cpi-callgrind.dot"]
CPI += ["hpctoolkit-v4/cpi", "hpctoolkit-xml/cpi", "tau/cpi"]


def compare(*costs, **options):
    return pf.compare.tools({f"tool {at}": profile_of(each) for at, each in enumerate(costs)}, **options)


def folded(path, costs):
    path.write_text("".join(f"{stack} {cost}\n" for stack, cost in costs.items()))
    return path


def test_each_tool_is_described():
    (tool,) = compare(SAMPLED, slowest=2).tools
    assert (tool.nodes, tool.max_depth, tool.functions, tool.total) == (7, 4, 6, 100)
    assert (tool.unnamed_share, tool.mpi_calls) == (pytest.approx(0.1), ("MPI_Allreduce",))
    assert tool.hot_path == ("main", "solve")
    assert [(node.call_path, node.share) for node in tool.slowest] == [
        (("main", "solve"), 0.4),
        (("main", "solve", "MPI_Allreduce", "progress"), 0.3),
    ]


def test_each_figure_of_agreement():
    comparison = compare(SAMPLED, INSTRUMENTED, slowest=3)
    (pair,) = comparison.agreement
    assert pair.common == ("MPI_Allreduce", "main", "setup", "solve")
    # In that order the own shares are 0, 5, 15, 40 and 25, 10, 15, 50. Folded, the first are 30, 5, 25, 40.
    assert pair.cost_overlap == pytest.approx(0.05 + 0.15 + 0.4)
    assert pair.folded_overlap == pytest.approx(0.25 + 0.05 + 0.15 + 0.4)
    assert (pair.matched_a, pair.matched_b) == pytest.approx((1, 0.95))
    assert (pair.ranking, pair.edges, pair.hot_path) == pytest.approx((1, 3 / 4, 1))
    assert (pair.slowest, pair.slowest_paths) == pytest.approx((2 / 3, 1))
    assert comparison.warnings == ()


def test_what_tools_put_around_a_program_is_not_taken_for_its_functions():
    tau = {".TAU application": 1, ".TAU application;taupreload_main;MPI_Send()": 3}
    comparison = compare(tau, {"Working": 1, "Working;MPI_Send": 1}, {"main;Working;MPI_Send": 1})
    assert [tool.unnamed_share for tool in comparison.tools] == [0.25, 0.5, 0]
    assert [pair.common for pair in comparison.agreement] == [
        ("MPI_Send",),
        ("MPI_Send", "main"),
        ("MPI_Send",),
    ]


def test_the_same_slowest_function_can_have_different_paths():
    (pair,) = compare({"main;a;dot": 1}, {"main;b;dot": 1}).agreement
    assert (pair.slowest, pair.slowest_paths, pair.hot_path, pair.ranking) == (1, 0.5, 0.5, None)


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6)), min_size=3, max_size=12))
def test_the_ranking_is_spearmans(costs):
    sides = list(zip(*costs, strict=True))
    (pair,) = compare(*({f"f{at}": cost for at, cost in enumerate(side)} for side in sides)).agreement
    varied = all(len(set(side)) > 1 for side in sides)
    assert pair.ranking == (pytest.approx(spearmanr(*sides).statistic) if varied else None)


_costs = st.dictionaries(
    st.lists(st.sampled_from(["main", "a", "b", "MPI_Send", "0x123456"]), min_size=1, max_size=4).map(
        ";".join
    ),
    st.integers(1, 9),
    min_size=1,
)


@given(_costs, _costs)
def test_agreement_is_symmetric_and_ignores_scale(a, b):
    tenfold = {path: 10 * cost for path, cost in a.items()}
    forth, same, back = compare(a, b, tenfold, slowest=1000).agreement
    for figure in ("cost_overlap", "folded_overlap", "edges", "slowest", "ranking"):
        assert getattr(forth, figure) == pytest.approx(getattr(back, figure))
    assert (forth.matched_a, forth.matched_b) == pytest.approx((back.matched_b, back.matched_a))
    assert same.cost_overlap == pytest.approx(1 - compare(a).tools[0].unnamed_share)
    assert same.edges in (1, None)


@pytest.mark.parametrize("root", ["_start;main", "exec;<module>", "main;MAIN__", "clone;GOMP_parallel"])
def test_unrelated_programs_give_a_warning_with_the_matched_share(root):
    a = {f"{root};fft": 90, f"{root};memcpy": 10}
    b = {f"{root};parse": 95, f"{root};memcpy": 5}
    (warning,) = compare(a, b).warnings
    assert warning.startswith("only 10% of tool 0 and 5.0% of tool 1 match; they may be of unrelated")


def test_different_units_are_compared_as_shares():
    costs = {"main;a": 3, "main;b": 1}
    comparison = pf.compare.tools([profile_of(costs), profile_of({"main;a": 300, "main;b": 100}, "bytes")])
    assert comparison.agreement[0].cost_overlap == 1
    assert comparison.warnings == ("the units differ (bytes, s), so costs are compared as shares",)


def test_a_profile_without_cost_has_no_figures_of_cost():
    comparison = compare({"main;a": 0}, {"main;a": 1})
    assert (comparison.agreement[0].cost_overlap, comparison.agreement[0].edges) == (None, 1)
    assert len(comparison.warnings) == 1
    assert "is zero" in comparison.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        "# calls\nmain -> solve\nmain -> setup\nsetup -> MPI_Allreduce\n",
        "\ufeffcaller,callee\r\nmain,solve\r\nmain,setup\r\nsetup,PMPI_Allreduce\r\n",
        '[["main", "solve_"], ["main", "setup(int)"], ["setup", "MPI_Allreduce"]]',
        "calls;Callee;Caller;\n3;solve;main;\n;;;\n1;setup;main;\n1;MPI_Allreduce;setup;\n",
        "main;solve 1\nmain;setup;MPI_Allreduce 1\n",
        "Known calls||\n||\nCallee|Times|Caller\nsolve|1,5|main\n\nsetup|1|main\nMPI_Allreduce|2|setup\n",
        'digraph calls { n1 [label="{solve}"]; main -> n1; main -> setup -> MPI_Allreduce }',
    ],
)
def test_edges_are_scored_against_a_reference(text, tmp_path):
    (tmp_path / "calls").write_text(text)
    score = compare(SAMPLED, reference=tmp_path / "calls").tools[0].reference
    assert (score.precision, score.recall, score.unjudged) == (2 / 3, 2 / 3, 2)
    assert (score.missing, score.spurious) == ((("setup", "MPI_Allreduce"),), (("solve", "MPI_Allreduce"),))


def test_cpi_from_five_profilers_lines_up(cli, corpus):
    paths = [str(corpus / "profiles" / name) for name in CPI]
    document = cli("compare", *paths, "--json").json
    assert [tool["path"] for tool in document["tools"]] == paths
    assert len(document["agreement"]) == 15
    # What each recorded, found without the canonical names.
    names = {path: " ".join(pf.read_profile(path).tree.frames["name"]) for path in paths}
    for call in ("main", "MPI_Init", "MPI_Bcast", "MPI_Reduce", "MPI_Finalize"):
        words = {call, f"P{call}", f"{call}()", f"{call}(int,"}
        having = {path for path in paths if words & set(names[path].split())}
        assert len(having) >= 2
        for pair in document["agreement"]:
            assert (call in pair["common"]) == ({pair["a"], pair["b"]} <= having), (call, pair)


def test_traces_compare_and_a_folder_may_hold_several(cli):
    document = cli("compare", EXAMPLES / "imbalance/traces", "--json").json
    assert {tool["format"] for tool in document["tools"]} == {"otf2"}
    assert "compute_forces" in document["agreement"][0]["common"]


def test_bad_input_is_refused(cli, tmp_path):
    good, bad = folded(tmp_path / "good", SAMPLED), tmp_path / "bad"
    bad.write_text("these are not calls\n")
    assert f"{bad}: is in no known format" in cli("compare", good, bad).refusal()
    assert "none: no such file" in cli("compare", good, tmp_path / "none").refusal()
    assert "line 1 is not of the form" in cli("compare", good, "--reference", bad).refusal()
    assert "no metric" in cli("compare", good, good, "--metric", "flops").refusal()
    assert "is an input" in cli("compare", good, "-o", good).refusal()
    assert "need --tools" in cli("compare", good, "--repeats", 3).refusal()


def test_the_terminal_and_the_page_show_names_as_text(cli, tmp_path):
    name = "<img/src=x>[bold]"
    paths = [folded(tmp_path / f"{cost}.txt", {f"main;{name}": cost, "main;b": 1}) for cost in (3, 9)]
    shown = cli("compare", *paths, "-o", tmp_path / "page.html").out
    assert f"75%  main > {name}" in shown
    with need_module("playwright.sync_api").sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=need_program("chromium")).new_page(offline=True)
        page.goto((tmp_path / "page.html").as_uri())
        assert page.locator("img").count() == 0
        assert f"75%\tmain > {name}" in page.inner_text("body")
        assert "\t85%\t85%" in page.inner_text("section:has-text('Agreement on costs')")
