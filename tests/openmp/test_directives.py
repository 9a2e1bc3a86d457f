"""Forms for which a directive would not compile, or would change the result."""

import subprocess

import pytest

from perfloom.openmp import Choices, find_variants
from tests.openmp.test_dependence import clauses
from tests.support import need_program

OMP = "\n#pragma omp "
FOR = "\nfor (int i = 0; i < n; i++) "
OWN_T = f"static double t;{OMP}threadprivate(t)\n"


@pytest.fixture
def variants(tmp_path):
    def find(body, head="", tail="", name="k.cpp"):
        path = tmp_path / name
        path.write_text(f"{head} void f(int n, int m, double *a, double **rows) {{{body}\n}}\n{tail}")
        return find_variants(path, Choices(function="f"))

    return find


@pytest.mark.parametrize(
    ("body", "head", "reason"),
    [
        ("for (int i{0}; i < n; i++) a[i] = 0;", "", "set as `i = ...`"),
        ("for (int i(0); i < n; i++) a[i] = 0;", "", "set as `i = ...`"),
        ("int i; EACH(i) a[i] = 0;", "#define EACH(x) for ((x) = 0; x < n; x++)\n", "no parentheses"),
        ("for (int i = 0; i < n; i = i + m + 1) a[i] = 0;", "", "`i += ...`"),
        (FOR + "a[i] = 0;", "constexpr", "constexpr"),
        (FOR + "p::s += a[i];", "namespace p { double s; }", "another namespace"),
        (FOR + "a[i] = get();", OWN_T + "double get() { return t; }", "t is local to each thread"),
        (FOR + "a[i] = s.get(i);", "struct S { virtual int get(int i) { return i; } } s;", "are unknown"),
        (FOR + "a[i] = S(a + i).x;", "struct S { double x; S(double *p) : x(p[1]) {} };", "another reads"),
        (FOR + "a[i] = get();", "int next(); int get(int k = next()) { return k; }", "effects of get()"),
        ("V v;" + FOR + "v[i] = 0;", "template <class V>", "effects of v[i]"),
        (
            f"{OMP}parallel for num_threads(4){FOR}a[me()] += i;",
            "int omp_get_thread_num(); int me() { return omp_get_thread_num(); }",
            "calls omp_get_thread_num",
        ),
    ],
)
def test_the_loop_is_left_alone(variants, body, head, reason):
    assert reason in variants(body, head).loops[0].reason


@pytest.mark.parametrize(
    ("body", "head", "reason"),
    [
        (f"{OMP}parallel for lastprivate(conditional: m){FOR}if (a[i]) m = i;", "", "conditional"),
        (f"{OMP}parallel for{FOR}a[i] = t = i;", OWN_T, "t is local to each"),
        (FOR + "rows[i] = a + i * m;", "", "an address on the device"),
        (FOR + "if (a) a[i] = 0;", "", "if it is null"),
        ("register double s = 0;" + FOR + "s += a[i];", "", "`register`"),
        (FOR + "v->d[i] = 0;", "struct V { int n; double d[]; } *v;", "beyond its structure"),
        ("int k = n; { int n = 2; for (int i = 0; i < k; i++) a[i] = n; }", "", "--length a="),
    ],
)
def test_the_gpu_variants_are_left_out(variants, body, head, reason):
    (loop,) = variants(body, head, name="k.c").loops
    assert [it.kind for it in loop.variants] == ["cpu"]
    assert reason in loop.left_out["gpu"]
    assert "(t)" not in clauses(loop)


def test_a_qualified_name_is_not_mapped_by_its_last_part(variants):
    (loop,) = variants(FOR + "p::a[i] = 0;", "namespace p { double a[9]; }").loops
    assert "another namespace" in loop.left_out["gpu"]


@pytest.mark.parametrize(
    ("body", "head", "expected"),
    [
        (
            f"int j, k;{OMP}parallel private(j)\n{{{OMP}for private(j, k){FOR}a[i] = j = k = i; }}",
            "",
            "private(j, k) map(from: a[0:n])",
        ),
        (
            f"int j, k; goto go; go:;{OMP}parallel for collapse(3){FOR}"
            "for (j = 0; j < 1; j++) for (k = 0; k < 1; k++) a[i] += 1;\nfor (k = 0; k < n; k++) m += k;",
            "",
            "private(j, k) map(tofrom: a[0:n])",
        ),
        (FOR + "a[i + (unsigned int)a[-1]];", "", "map(to: a[-1:"),
        (FOR + "{ int k = m & 3; a[i + k] = 0; }", "", "map(tofrom: a["),
        ("auto g = [&] {" + FOR + "{ double t = i; t++; a[i] = t; } }; g();", "", "map(from: a[0:n])"),
        ("int t; auto g = [&] { return t; };" + FOR + "a[i] = t = i;\ng();", "", "lastprivate(t)"),
        ("for (int i = 0; i < N; i++) a[i] = N;", "template <int N>", "map(from: a[0:N])"),
    ],
)
def test_the_clauses_compile(variants, tmp_path, body, head, expected):
    found = variants(body, head)
    assert clauses(found.loops[0], "gpu_mem").startswith(expected)
    files = found.write(tmp_path / "out").values()
    subprocess.run([need_program("g++"), "-fopenmp", "-fsyntax-only", *files], check=True)


def test_an_operand_of_a_length_keeps_its_parentheses(variants):
    (loop,) = variants(FOR + "{ int k = m & 3; a[i + k] = 0; }").loops
    assert clauses(loop, "gpu_mem").count("m&3") == clauses(loop, "gpu_mem").count("(m&3)") > 0


def test_an_unmapped_pointer_in_a_structure_leads_to_the_device(variants):
    found = variants(f"{OMP}target parallel for{FOR}s.u[i] = 0;", "struct { double *u; } s;")
    assert found.loops[0].data == "device"


def test_a_caller_may_have_put_the_data_on_the_device(variants):
    caller = f"void g(double *x) {{{OMP}target data map(x[0:9])\nf(9, 1, x, 0); }}"
    (offloaded,) = variants(f"{OMP}target parallel for map(a[0:n]){FOR}a[i]++;", tail=caller).loops
    assert (offloaded.data, [it.kind for it in offloaded.variants]) == ("device", ["gpu"])
    assert "a copy of its own" in variants(FOR + "a[i]++;", tail=caller).loops[0].left_out["gpu_mem"]
