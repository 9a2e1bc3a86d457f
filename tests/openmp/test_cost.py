import numpy as np
import pytest

from perfloom.openmp import Launch, estimate, presets
from perfloom.openmp.cases import cases_of
from perfloom.openmp.extraction import extract
from perfloom.openmp.frontend import parse, select_nest
from perfloom.openmp.graph.bindings import Bindings
from perfloom.openmp.table import read_table

PRODUCT = """void f(int n, double a[n][n], double b[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)
    c[i][j] += a[i][k] * b[k][j]; }"""


def cases(text, variant="cpu", **sizes):
    unit = parse("k.c", text=text)
    return cases_of(unit, select_nest(unit), variant, Bindings(unit, sizes), 1, {})


def work(text, variant="cpu", **sizes):
    return {name: value[0] for name, value in vars(cases(text, variant, **sizes).work).items()}


def test_a_matrix_product_is_counted_as_by_hand():
    plain, collapsed = (work(PRODUCT, variant, n=100) for variant in ("gpu", "gpu_collapse"))
    assert (plain["parallel"], collapsed["parallel"]) == (100, 100**2)
    assert (plain["operations"], plain["accesses"], plain["strided"]) == (2e6, 2e6 + 1e4, 1e6)
    assert (plain["footprint"], plain["bytes_written"], plain["arrays"]) == (3 * 8e4, 8e4, 3)
    # Neighbouring threads differ in i without collapse, which moves a and c by a row, and in j with it.
    assert (plain["uncoalesced"], collapsed["uncoalesced"]) == (1e6 + 1e4, 0)


def test_flat_subscripts_count_as_rows_and_columns_do():
    flat = """void f(int n, double *a, double *b, double *c) {
      for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * b[k * n + j]; }"""
    assert work(flat, n=100) == work(PRODUCT, n=100)


def test_gathers_searches_reductions_and_callees():
    text = """static double slow(double x) { for (int t = 0; t < 3; t++) x = 1 / x; return x; }
    double f(int n, double *a, int *p) { double sum = 0, t;
      for (int i = 0; i < n; i++) { t = a[p[i]]; sum += slow(t);
        if (i == 0) t = t / 2;
        for (int j = 0; j < 99; j++) if (p[j] > i) break; }
      return sum; }"""
    found = work(text, n=1000)
    assert (found["irregular"], found["reductions"], found["searching"]) == (1000, 1, 50_000)
    assert found["divisions"] == 3000 + 1


def test_shared_scalars_and_critical_sections_are_contended():
    text = """void f(int n, double *a, double sum, double t, int found) { int i, j;
    #pragma omp parallel for private(t, j) reduction(+: sum)
    for (i = 0; i < n; i++) { double u; u = t = a[i]; sum += t;
      for (j = 0; j < 3; j++) if (t > 0) found = 1;
    #pragma omp critical
      { found++; a[0]++; } } }"""
    assert work(text, n=100)["contended"] == 150 + 100


def test_bytes_come_from_map_clauses_or_else_from_the_nest():
    text = """#define M 5
    void f(int n, float a[][M], double *b) {
      MAP
      for (int i = 0; i < n; i++) b[i] = a[i][0]; }"""
    directive = "#pragma omp target teams loop map(to: a[0:2 * n][:]) map(b[:n + 1])"
    modified = "#pragma omp target teams loop map(storage: a[0:2 * n][:]) map(always: b[:n + 1])"
    for line, expected in ((directive, (20 * 5 * 4 + 88, 88)), (modified, (88, 88)), ("", (40, 80))):
        found = cases(text.replace("MAP", line), "gpu_mem", n=10)
        assert (found.bytes_to[0], found.bytes_from[0]) == expected
    assert cases(text.replace("MAP", directive), "gpu", n=10).bytes_to[0] == 0


def test_a_directive_counts_only_for_its_own_device():
    text = PRODUCT.replace("{\n", "{\n#pragma omp parallel for num_threads(3)\n", 1)
    assert [it.threads for it in estimate("k.c", ["cpu", "gpu"], "rtx", text=text).rows] == [3, 128]


def test_teams_on_one_loop_and_threads_on_the_next_share_out_both():
    text = PRODUCT.replace("{\n", "{\n#pragma omp target teams distribute\n", 1)
    text = text.replace("for (int j", "\n#pragma omp parallel for\nfor (int j")
    assert work(text, "gpu", n=10)["parallel"] == 100


def extracted(folder, rows):
    (folder / "t.csv").write_text("\n".join(["source_file,function,variant,sizes", *rows]))
    return extract(read_table(folder / "t.csv", timed=False), folder)[0]


def kernel(name, bound="N", directive="parallel for"):
    return (
        f"void {name}(float *a) {{\n#pragma omp {directive}\nfor (int i = 0; i < {bound}; i++) a[i] = 0; }}\n"
    )


@pytest.mark.parametrize(
    ("prelude", "expected"),
    [
        ("#define M (2 * N)", [40, 20, 200]),
        ("#if N == 20\n#define M 7\n#else\n#define M N\n#endif", [7, 10, 100]),
        ("static float t[N];\n#define M (sizeof t / sizeof *t)", [20, 10, 100]),
    ],
)
def test_each_row_has_its_own_size_however_the_source_uses_it(tmp_path, prelude, expected):
    (tmp_path / "k.c").write_text(f"{prelude}\n{kernel('f', 'M')}")
    assert extracted(tmp_path, [f"k.c,f,cpu,N={n}" for n in (20, 10, 100)]).work.parallel.tolist() == expected


@pytest.mark.parametrize(
    ("main", "expected"),
    [
        ("g(a); f(a); h(a);", [False, True, True]),
        ("for (int t = 0; t < 9; t++) f(a); g(a);", [False, False, False]),
        ("\n#pragma omp target enter data map(to: a)\nf(a); h(a);", [True, False, False]),
    ],
)
def test_the_programs_first_region_starts_the_runtime(tmp_path, main, expected):
    for name, directive in (("f", "parallel for"), ("g", "parallel for"), ("h", "target teams loop")):
        (tmp_path / f"{name}.c").write_text(kernel(name, directive=directive))
    (tmp_path / "main.c").write_text(
        f"void f(float *), g(float *), h(float *);\nint main() {{ float a[9]; {main} }}"
    )
    rows = ["f.c,f,cpu,N=9", "g.c,g,cpu,N=9", "h.c,h,gpu,N=9"]
    assert extracted(tmp_path, rows).starts_runtime.tolist() == expected


@pytest.mark.parametrize("preset", [it for it in presets() if it != "suite"])
def test_presets_offload_a_large_product_and_keep_a_small_one(preset):
    launches = ["cpu", "gpu_collapse_mem", "gpu_collapse", Launch("cpu", threads=1)]
    small, large = (estimate("k.c", launches, preset, sizes={"n": n}, text=PRODUCT) for n in (20, 8000))
    assert small.rows[0].time_us < small.rows[1].time_us
    assert np.argsort([it.time_us for it in large.rows]).tolist() == [2, 1, 0, 3]
    assert all(it.low_us < it.time_us < it.high_us for it in large.rows)
    assert (large.sizes, large.warnings) == ({"n": 8000}, [])


def test_a_size_far_outside_the_training_range_gives_a_warning():
    (warning,) = estimate("k.c", ["cpu"], "rtx", sizes={"n": 10**6}, text=PRODUCT).warnings
    assert "far outside the training range, such as 1e+18 iterations" in warning
