import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perfloom.errors import InputError
from perfloom.openmp import build_graph
from tests.support import need_module, need_program

CLIPPED = """void clip(int n, float *a) {
#pragma omp parallel for num_threads(4) SCHEDULE
  for (int i = 0; i < n; i++)
    if (a[i] > 1) a[i] = 1; else a[i] = 0;
}"""


def graph_of(body, **options):
    text = f"void f(int n, int m, int *p, double *a) {{ int i, j, k;\n{body}\n}}"
    return build_graph("k.c", text=text, **options)


def edges(graph, kind):
    names = [f"{it['kind']} {it['label']}".strip() for it in graph.nodes]
    return [(names[it["source"]], names[it["target"]]) for it in graph.edges if it["type"] == kind]


def weights(graph):
    return {
        f"{node['kind']} {node['label']}".strip(): edge["weight"]
        for edge in graph.edges
        if edge["type"] == "Child" and (node := graph.nodes[edge["target"]])
    }


def clipped(schedule="", **options):
    return build_graph("k.c", text=CLIPPED.replace("SCHEDULE", schedule), **{"sizes": {"n": 100}, **options})


def test_all_eight_edge_types():
    graph = clipped()
    assert edges(graph, "Child")[:2] == [
        ("directive parallel for", "clause num_threads"),
        ("directive parallel for", "for"),
    ]
    assert edges(graph, "NextToken")[1:3] == [("integer 0", "name i"), ("name i", "name n")]
    assert ("declarations", "binary <") in edges(graph, "NextSib")
    assert set(edges(graph, "Ref")) == {
        ("name i", "declare i"),
        ("name n", "variable n"),
        ("name a", "variable a"),
    }
    assert edges(graph, "ForExec") == [("declarations", "binary <"), ("binary <", "if")]
    assert edges(graph, "ForNext") == [("if", "unary ++"), ("unary ++", "binary <")]
    assert edges(graph, "ConTrue") == edges(graph, "ConFalse") == [("binary >", "assign =")]
    assert {it["weight"] for it in graph.edges if it["type"] != "Child"} == {0}


@pytest.mark.parametrize(
    ("schedule", "threads", "each"),
    [("", None, 25), ("schedule(static, 2)", 10, 10), ("schedule(dynamic)", None, 100), ("", 400, 1)],
)
def test_loops_multiply_a_static_schedule_divides_and_branches_halve(schedule, threads, each):
    found = weights(clipped(schedule, threads=threads))
    assert (found["for"], found["declare i"]) == (1, 1)
    assert (found["if"], found["binary >"], found["assign ="]) == (each, each, each / 2)


def test_collapsed_loops_share_their_threads():
    nest = "#pragma omp parallel for collapse(2)\nfor (i = 0; i < 2; i++) for (j = 0; j < 50; j++) a[j] = 0;"
    assert weights(graph_of(nest, threads=20))["assign ="] == 5


bound = st.tuples(st.integers(-2, 2), st.integers(-3, 12))


@settings(max_examples=30)
@given(bound, bound, bound, st.integers(1, 3), st.integers(0, 15))
def test_triangular_nests_are_counted_exactly(low, high, inner, step, n):
    graph = graph_of(
        f"""for (i = 0; i < n; i++)
        for (j = {low[0]} * i + {low[1]}; j <= {high[0]} * i + {high[1]}; j += {step})
        for (k = {inner[0]} * j + {inner[1]}; k > i / 2; k--) a[0]++;""",
        sizes={"n": n},
    )
    pairs = [(i, j) for i in range(n) for j in range(low[0] * i + low[1], high[0] * i + high[1] + 1, step)]
    innermost = sum(len(range(inner[0] * j + inner[1], i // 2, -1)) for i, j in pairs)
    assert [it["iterations"] for it in graph.loops] == [n, len(pairs), innermost]


def test_a_huge_triangular_nest_is_sampled():
    nest = "for (i = 0; i < n; i++) for (j = 0; j < i; j++) for (k = 0; k < j; k++) a[0]++;"
    assert graph_of(nest, sizes={"n": 10**6}).loops[2]["iterations"] == pytest.approx(10**18 / 6, rel=1e-4)


@pytest.mark.parametrize(
    ("loop", "trips"),
    [
        ("for (i = 1; i < n; i *= 2)", 10),
        ("for (i = n; i > 0; i >>= 1)", 10),
        ("for (i = 0, j = n; i < n; i += 2, j--)", 500),
        ("for (i = 0; i < n && a[i] > 0; i++)", 1000),
        ("i = 10; while (i < n) { i++; }", 990),
        ("k = n / 4; for (i = 0; i < k; i++)", 250),
    ],
)
def test_loops_outside_the_canonical_form(loop, trips):
    graph = graph_of(f"{loop};", sizes={"n": 1000})
    assert (graph.loops[0]["trips"], graph.warnings) == (trips, [])


def test_sizes_come_from_macros_constants_and_the_only_call():
    text = """#define N 30
    enum { HALF = N / 2 }; static const int wide = 2 * HALF + 1;
    static void f(int n) { for (int i = 0; i < n; i++) for (int j = 0; j < wide; j++); }
    int main() { int n = N + 1; f(n); }"""
    for sizes, expected in (({}, [31, 31]), ({"N": 10}, [11, 11]), ({"n": 7}, [7, 31])):
        assert [it["trips"] for it in build_graph("k.c", text=text, sizes=sizes).loops] == expected


def test_unknown_trips_are_named_with_the_assumption_and_can_be_given():
    nest = "for (i = 0; i < n; i++)\nfor (j = p[i]; j < p[i + 1]; j++) a[j] = 0;"
    graph = graph_of(nest)
    assert [it["trips"] for it in graph.loops] == [1000, 10]
    assert "n is unknown and taken as 1000" in graph.warnings[0]
    assert "loop at line 3 are unknown and taken as 10; give --size trips@3=N" in graph.warnings[1]
    graph = graph_of(nest, sizes={"n": 5, "trips@3": 27, "typo": 1})
    assert ([it["trips"] for it in graph.loops], graph.warnings) == (
        [5, 27],
        ["the size typo bounds no loop here"],
    )


def test_an_inner_nest_has_its_mean_over_the_loops_around_it():
    graph = graph_of("for (k = 0; k < 11; k++)\n#pragma omp parallel for\nfor (i = 0; i < k; i++) a[i] = 0;")
    assert [(it["variable"], it["trips"]) for it in graph.loops] == [("i", 5)]


@pytest.fixture
def source(tmp_path):
    path = tmp_path / 'a "b".c'
    path.write_text(
        CLIPPED.replace("SCHEDULE", "") + "\nvoid g(int *a) { for (;;) a[0]++;\nwhile (a[1]) a[1]--; }"
    )
    return path


def test_the_command_writes_json_and_dot(cli, source, tmp_path):
    printed = cli("omp", "graph", source, "--size", "n=8", "--json", "-o", tmp_path / "g.json").json
    assert json.loads((tmp_path / "g.json").read_text()) == {"version": 1, **printed}
    assert "i in range(0, n)" in cli("omp", "graph", source, "-o", tmp_path / "g.dot").out
    drawn = subprocess.run(
        [need_program("dot"), "-Tplain", tmp_path / "g.dot"], capture_output=True, check=True
    )
    kinds = [line.split()[0] for line in drawn.stdout.splitlines()]
    assert (kinds.count(b"node"), kinds.count(b"edge")) == (len(printed["nodes"]), len(printed["edges"]))


def test_one_nest_or_the_whole_function(cli, source):
    one, whole = (
        cli("omp", "graph", source, "--function", "g", "--json", *it).json
        for it in ([], ["--whole-function"])
    )
    assert (len(one["loops"]), one["other_nests"], len(whole["loops"]), whole["other_nests"]) == (
        1,
        [7],
        2,
        [],
    )


def test_pytorch_geometric_takes_the_data(cli, source, tmp_path):
    geometric, tensors = need_module("torch_geometric"), need_module("safetensors.torch")
    assert cli("omp", "graph", source, "-o", tmp_path / "g.safetensors").status == 0
    data = geometric.data.Data(**tensors.load_file(tmp_path / "g.safetensors"))
    assert data.validate() and data.edge_weight.equal(build_graph(source).to_pyg().edge_weight)
    layer = geometric.nn.RGATConv(data.num_features, 4, num_relations=8, edge_dim=1)
    assert layer(data.x, data.edge_index, data.edge_type, data.edge_weight[:, None]).shape == (
        data.num_nodes,
        4,
    )


def test_bad_input_leaves_no_graph(cli, source, tmp_path):
    output = tmp_path / "g.json"
    assert "defines no function h; it has clip, g" in cli("omp", "graph", source, "--function", "h").refusal()
    assert "not 'n=many'" in cli("omp", "graph", source, "--size", "n=many").refusal()
    assert "must end in one of" in cli("omp", "graph", source, "-o", source).refusal()
    source.write_text("void f() {\n  for (int i = 0; i < 9; i++) a[i] = 0; }")
    refusal = cli("omp", "graph", source, "-o", output).refusal()
    assert refusal.endswith(".c:2:31: error: use of undeclared identifier 'a'") and not output.exists()


def test_a_nest_that_overflows_a_float_is_refused():
    loops = "".join(f"for (int i{at} = 0; i{at} < 1000; i{at}++)" for at in range(110))
    with pytest.raises(InputError, match=r"runs more than 1e\+90 times"):
        build_graph("k.c", text=f"void f(int *a) {{ {loops} a[0] = 1; }}")


@pytest.mark.parametrize("bound", ["g->n", "at(2,m)"])
def test_the_size_that_a_warning_asks_for_can_be_pasted(cli, tmp_path, bound):
    (tmp_path / "k.c").write_text(
        f"struct G {{ int n; }} *g; int at(int, int);\nvoid f(int m) {{ for (int i = 0; i < {bound}; i++); }}"
    )
    assert build_graph(tmp_path / "k.c").warnings[0].endswith(f"give --size '{bound}=N'")
    found = cli("omp", "graph", tmp_path / "k.c", "--size", f"{bound}=7,m=1", "--json").json
    assert found["loops"][0]["iterations"] == 7


@pytest.mark.parametrize("bound", ["2e3", "2 * (int)1e3", "n"])
def test_a_bound_may_be_written_with_an_exponent(bound):
    graph = build_graph("k.c", text=f"void f(void) {{ int n = 2e3; for (int i = 0; i < {bound}; i++); }}")
    assert (graph.loops[0]["iterations"], list(graph.warnings)) == (2000, [])


def test_a_step_in_the_body_is_named():
    graph = build_graph("k.c", text="void f(void) { for (int i = 0; i < 8; i++) i++; }")
    assert "also changes i in its body" in graph.warnings[0]
