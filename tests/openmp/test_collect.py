import csv
from collections import Counter

import pytest

from perfloom import openmp
from perfloom.openmp.collect import bench
from perfloom.openmp.suite import KERNELS
from tests.support import need_program
from tests.support.offload import TARGET, cpu_device

SCALE = """\
double scale(int n, double factor, const double *in, double *out) {
  double sum = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      out[i * n + j] = factor * in[j * n + i];
      sum += in[i];
    }
  return sum;
}
"""
STEPS = """\
#include <stdlib.h>
#ifndef N
#define N 10
#endif
#define SET(place, value) place = value
struct cell { int age; float heat; };
int main(int count, char **words) {
  struct cell *cells = (struct cell *)calloc(N, sizeof *cells);
  for (int step = 0; step < (count > 1 ? atoi(words[1]) : 0); step++)
    for (int i = 0; i < N; i++) SET(cells[i].heat, cells[i].heat + i);
}
"""


@pytest.fixture
def collect(cli, tmp_path, monkeypatch):
    need_program("gcc")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")

    def invoke(text, *options, name="kernel.c"):
        (tmp_path / name).write_text(text)
        usual = ("-o", tmp_path / "times.csv", "--cc", "gcc -O0", "--repeats", 1, "--threads", 2)
        return cli("omp", "collect", tmp_path / name, *usual, *options)

    return invoke


def rows(folder):
    return list(csv.DictReader((folder / "times.csv").read_text().splitlines()))


def test_a_table_is_filled_resumed_and_trained_on(collect, tmp_path):
    first = collect(SCALE, "--size", "n=8", "--json").json
    assert (first["measured"], first["resumed"]) == (2, 0)
    # gcc runs the target regions on the host here.
    assert [it["status"] for it in first["unmeasured"]] == ["no_gpu"] * 4
    before = rows(tmp_path)
    assert "Checked and timed 2 rows, and 2 were there already." in collect(SCALE, "--size", "n=8,40").out
    after = rows(tmp_path)
    assert after[:2] == before
    assert [(it["variant"], it["collapse"], it["threads"], it["sizes"]) for it in after] == [
        (kind, depth, "2", size)
        for size in ("n=8", "n=40")
        for kind, depth in (("cpu", "1"), ("cpu_collapse", "2"))
    ]
    assert all(float(it["runtime_us"]) > 0 for it in after)
    trained = openmp.train(tmp_path / "times.csv", tmp_path / "times_sources", steps=0)
    assert (trained.rows, trained.kernels, trained.warnings) == (4, 1, [])
    assert "an earlier" in collect(SCALE.replace("factor *", "2 *"), "--size", "n=8").refusal()
    assert "was collected with" in collect(SCALE, "--size", "n=8", "--cc", "gcc -O1").refusal()
    assert rows(tmp_path) == after


def test_a_device_that_is_no_gpu_checks_the_maps_and_gives_no_time(collect, tmp_path, monkeypatch):
    compiler = f"{cpu_device(monkeypatch)[0]} -O0"
    options = (
        "--size",
        "n=9",
        "--cc",
        compiler,
        f"--offload={TARGET}",
        "--kinds",
        "gpu,gpu_collapse_mem",
        "--json",
    )
    assert [it["status"] for it in collect(SCALE, *options).json["unmeasured"]] == ["checked"] * 2
    unsent = SCALE.replace(
        "  for (int i", "#pragma omp target parallel for map(to: in[0:n*n], out[0:n*n])\n  for (int i"
    )
    assert "out has" in collect(unsent, *options).refusal()
    assert not (tmp_path / "times.csv").exists()


def test_a_gpus_rows_have_its_counts_and_the_bytes_that_move(collect, tmp_path, monkeypatch):
    """Here the x86-64 device passes for a GPU."""
    monkeypatch.setattr(bench, "_GPU", bench._CPU_DEVICE)
    monkeypatch.setattr(bench, "_CPU_DEVICE", None)
    options = ("--size", "n=10", "--cc", f"{cpu_device(monkeypatch)[0]} -O0", f"--offload={TARGET}")
    assert collect(SCALE, *options, "--kinds", "gpu,gpu_mem", "--teams", 2, "--team-threads", 1).status == 0
    columns = ("variant", "teams", "threads", "bytes_to", "bytes_from")
    assert [[row[it] for it in columns] for row in rows(tmp_path)] == [
        ["gpu", "2", "1", "0", "0"],
        ["gpu_mem", "2", "1", "808", "808"],  # 100 doubles and the sum, each way
    ]


def test_a_variant_with_other_results_gets_no_row(collect, tmp_path):
    text = """void sums(int n, double p[n]) {
#pragma omp parallel for firstprivate(n)
  for (int i = 1; i < 64; i++) p[i] = n++;
}"""
    assert "where the serial loop has" in collect(text, "--size", "n=64", "--kinds", "cpu").refusal()
    assert not (tmp_path / "times.csv").exists()


@pytest.mark.parametrize("name", ["steps.c", "steps.cpp"])
def test_a_program_runs_with_its_own_main(collect, tmp_path, name):
    found = collect(STEPS, "--size", "N=50", "--args", "12", "--kinds", "cpu", "--json", name=name).json
    assert (found["measured"], found["unmeasured"]) == (1, [])
    (row,) = rows(tmp_path)
    lines = (tmp_path / "times_sources" / row["source_file"]).read_text().splitlines()
    assert lines[int(row["line"]) - 2].strip() == "#pragma omp parallel for"


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (SCALE, (), "give --size n=N"),
        (SCALE, ("--size", "n=4,x"), "a whole number"),
        (SCALE, ("--size", "n=4", "--kinds", "gpu_mem"), "fall back to the host"),
        (SCALE, ("--size", "n=4", "--cc", "no-such-compiler"), "is not installed"),
        (SCALE, ("--size", "n=4", "--cc", "gcc -fno-such-flag"), "gcc fails"),
        (SCALE, ("--smallest", "2"), "take no FILE"),
        (STEPS, (), "without running the loop"),
        (STEPS, ("--size", "count=3"), "is no macro"),
        (STEPS.replace("#ifndef N", "#if 1"), ("--size", "N=3"), "defines N itself"),
        (STEPS.replace("  for (int step", "  abort();\n  for (int step"), (), "signal 6"),
        ("void f(int *p) { for (int i = 1; i < 9; i++) p[i] = p[i - 1]; }", (), "another reads"),
        ("void f( {", (), "error:"),
    ],
)
def test_what_cannot_be_measured_is_refused(collect, tmp_path, text, options, cause):
    assert cause in collect(text, *options).refusal()
    assert not (tmp_path / "times.csv").exists()


def test_another_file_is_not_taken_for_the_table(collect, tmp_path):
    (tmp_path / "times.csv").write_text("notes\n")
    assert "no table" in collect(SCALE, "--size", "n=4").refusal()
    assert (tmp_path / "times.csv").read_text() == "notes\n"


def test_each_kernel_of_the_suite_has_cpu_and_gpu_variants():
    families = Counter(family for family, _ in KERNELS.values())
    assert families.keys() == {"dense", "stencil", "reduction", "irregular"}
    assert families.total() >= 20
    for kernel in openmp.suite_kernels():
        choices = openmp.Choices(kernel.function)
        (loop,) = openmp.find_variants(kernel.path, choices, sizes=kernel.sizes[-1]).loops
        assert {"cpu", "gpu", "gpu_mem"} <= {it.kind for it in loop.variants}, kernel.function


def test_the_suite_is_what_runs_without_a_file(cli, tmp_path):
    options = (
        "--smallest",
        1,
        "--kinds",
        "cpu",
        "--repeats",
        1,
        "--threads",
        1,
        "-o",
        tmp_path / "times.csv",
    )
    assert cli("omp", "collect", "--only", "gather,sparse_product", *options, "--json").json["rows"] == 2
    assert [it["app"] for it in rows(tmp_path)] == ["gather", "sparse_product"]
    assert "the suite has no 'sparse'" in cli("omp", "collect", "--only", "sparse", *options).refusal()


@pytest.mark.parametrize(
    ("flag", "is_added"),
    [("-mpopcnt", True), ("-qopenmp-simd", True), ("-mp=gpu", False), ("-fopenmp", False)],
)
def test_openmp_is_turned_on_unless_a_flag_does_that(flag, is_added):
    command = openmp.Toolchain(f"cc -O1 {flag}").command("c", on_gpu=False)
    assert command == ["cc", "-O1", flag, *["-fopenmp"] * is_added]
