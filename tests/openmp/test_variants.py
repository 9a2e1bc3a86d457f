import subprocess

import pytest

from perfloom.openmp import Choices, find_variants
from tests.openmp.test_dependence import FOR, clauses, verdict
from tests.support import need_program
from tests.support.offload import cpu_device


@pytest.mark.parametrize(
    ("loop", "expected"),
    [
        (FOR + "p[i] = q[i + 1];", "map(to: q[0:n + 1]) map(from: p[0:n])"),
        (FOR + "p[i] += q[i - 2];", "map(to: q[-2:n]) map(tofrom: p[0:n])"),
        (FOR + "p[2 * i + 1] = 0;", "map(tofrom: p[0:2 * n])"),
        (FOR + "if (q[i] > 0) p[i] = 0;", "map(to: q[0:n]) map(tofrom: p[0:n])"),
        (FOR + "p[i] = i + 1 < n ? q[i + 1] : 0;", "map(to: q[0:n]) map(from: p[0:n])"),
        (FOR + "p[i] = i == n - 1 ? 0 : q[i + 1];", "map(to: q[0:n]) map(from: p[0:n])"),
        (FOR + "for (j = 0; j < m; j++) p[i * m + j] = 0;", "private(j) map(from: p[0:m * n])"),
        (FOR + "for (j = 1; j < m; j++) p[i * m + j] = 0;", "private(j) map(tofrom: p[0:m * n])"),
        (FOR + "for (j = 0; j < m; j++) m2[i][j] = 0;", "private(j) map(tofrom: m2[0:n])"),
        (FOR + "s += b[idx[i]];", "reduction(+: s) map(tofrom: s) map(to: b[0:4000], idx[0:n])"),
        (FOR + "p[i] = q[(i + 1) % n];", "map(to: q[0:n]) map(from: p[0:n])"),
        (
            FOR + "p[i] = q[i / 2];",
            "map(to: q[0:(((n - 1) / 2) + 1 > 0 ? ((n - 1) / 2) + 1 : 0)]) map(from: p[0:n])",
        ),
        (FOR + "p[i] = g->nx;", "map(to: g[0:1]) map(from: p[0:n])"),
        ("for (i = 1; i < n - 1; i++) p[i] = 0;", "map(tofrom: p[0:(n - 1 > 0 ? n - 1 : 0)])"),
    ],
)
def test_maps_cover_what_is_touched_and_no_more(loop, expected):
    assert clauses(verdict(loop), "gpu_mem") == expected


@pytest.mark.parametrize(
    ("loop", "reason"),
    [
        (FOR + "p[i] = q[idx[i]];", "--length q="),
        (FOR + "rows[i][0] = 0;", "follows a pointer"),
        (FOR + "a[i] = peek();", "the global total"),
    ],
)
def test_what_cannot_be_mapped_has_cpu_variants_only(loop, reason):
    found = verdict(loop)
    assert [it.kind for it in found.variants] == ["cpu"]
    assert reason in found.left_out["gpu_mem"]


def test_the_user_can_give_a_length():
    assert "q[0:2*m]" in clauses(verdict(FOR + "p[i] = q[idx[i]];", lengths={"q": "2*m"}), "gpu_mem")


def test_counts_multiply_the_variants():
    found = verdict(FOR + "s += i;", kinds=["cpu", "gpu"], threads=[2, 8], teams=[4], team_threads=[32, 64])
    assert {it.name: it.directives[-1].split(" for ")[1].split(" reduction")[0] for it in found.variants} == {
        "cpu_threads2": "num_threads(2)",
        "cpu_threads8": "num_threads(8)",
        "gpu_teams4_threads32": "num_teams(4) thread_limit(32)",
        "gpu_teams4_threads64": "num_teams(4) thread_limit(64)",
    }


@pytest.mark.parametrize(
    ("use", "is_offered"), [("t = 1 / s; p[k] *= t;", False), ("if (s < 1) break;", True)]
)
def test_a_sum_that_an_outer_loop_builds_on_must_be_asked_for(tmp_path, use, is_offered):
    (tmp_path / "k.c").write_text(
        "void f(int n, double *p) { for (int k = 0; k < n; k++) { double s = 0, t;\n"
        f"for (int i = 0; i < n; i++) s += p[i];\n{use} }} }}"
    )
    assert find_variants(tmp_path / "k.c").loops[1].safe == is_offered
    assert find_variants(tmp_path / "k.c", Choices(line=2)).loops[0].safe


def with_directives(tmp_path, lines):
    path = tmp_path / "own.c"
    pragmas = "".join(it if it == "{\n" else f"#pragma omp {it}\n" for it in lines)
    loop = "for (int i = 0; i < n; i++) p[at[i]] += t = i;" + "}" * lines.count("{\n")
    path.write_text(f"void f(int n, double *p, int *at) {{ double t;\n{pragmas}{loop} }}")
    return find_variants(path, Choices(lengths={"p": "n"}))


def test_the_users_directive_asserts_what_cannot_be_proven_and_keeps_its_clauses(tmp_path):
    found = with_directives(tmp_path, ["parallel", "{\n", "for simd schedule(dynamic, 4)"])
    (loop,) = found.loops
    assert loop.basis == "asserted"
    assert clauses(loop) == "simd schedule(dynamic, 4) private(t)"
    assert found.source(loop.variants[:1]).count(b"#pragma") == 1


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["simd"], "depends on data"),
        (["for"], "starts elsewhere"),
        (["parallel"], "runs all of it"),
        (["parallel for ordered"], "`ordered`"),
        (["parallel for default(firstprivate)"], "`default(firstprivate)`"),
    ],
)
def test_some_directives_assert_nothing(tmp_path, lines, reason):
    assert reason in with_directives(tmp_path, lines).loops[0].reason


def test_the_directives_tell_where_the_data_is(tmp_path):
    maps, loop = "map(p[0:n], at[0:n])", "target teams distribute parallel for"
    (copied,) = with_directives(tmp_path, [f"{loop} {maps}"]).loops
    assert (copied.data, [it.kind for it in copied.variants]) == ("host", ["cpu", "gpu", "gpu_mem"])
    assert "map" not in clauses(copied)
    for lines in ([f"target data {maps}", loop], [f"target enter data {maps}", f"{loop} {maps}"], [loop]):
        (resident,) = with_directives(tmp_path, lines).loops
        assert (resident.data, [it.kind for it in resident.variants]) == ("device", ["gpu"])
    (stale,) = with_directives(tmp_path, [f"target data {maps}", "parallel for"]).loops
    assert "a copy of its own" in stale.left_out["gpu"]


PROGRAM = """#include <stdio.h>
#include <stdlib.h>
static int last;
void work(int n, int m, const long *in, long *out, long *edge) {
  int i, j, step; long t, sum = 5, most = 0;
  for (step = 0; step < 3; step++) {
    for (i = 0; i < n; i++)
      for (j = 0; j < m; j++) {
        t = in[i * m + j] * (step + 1);
        out[i * m + j] = t + edge[i];
        sum += t;
        if (t > most) most = t;
      }
    if (n > 2) for (i = 1; i < n - 1; i++) edge[i] += last = out[(i + 1) * m];
  }
  printf("%ld %ld %d\\n", sum, most, last);
}
int main(void) {
  long *in = malloc(8 * 35), *out = malloc(8 * 35), *edge = malloc(8 * 7);
  for (int i = 0; i < 35; i++) { in[i] = i * i % 11; out[i] = -1; edge[i / 5] = i; }
  work(7, 5, in, out, edge);
  for (int i = 0; i < 35; i++) printf("%ld %ld\\n", out[i], edge[i / 5]);
}
"""


def test_all_six_variants_print_what_the_serial_program_does(cli, tmp_path, monkeypatch):
    source = tmp_path / "program.c"
    source.write_text(PROGRAM)
    found = cli(
        "omp", "variants", source, "--function", "work", "--threads", 3, "-o", tmp_path / "out", "--json"
    ).json
    assert [(it["line"], it["basis"]) for it in found["loops"]] == [(6, None), (7, "proven"), (14, "assumed")]
    assert len(found["files"]) == 6
    device = cpu_device(monkeypatch)

    def output(path, compiler):
        subprocess.run([*compiler, path, "-o", tmp_path / "a.out"], check=True)
        return subprocess.run([tmp_path / "a.out"], check=True, capture_output=True).stdout

    gcc = [need_program("gcc"), "-fopenmp"]
    expected = output(source, gcc)
    for name, path in found["files"].items():
        assert output(path, device if name.startswith("gpu") else gcc) == expected, name
    # The device has memory of its own, so a wrong map shows.
    wrong = tmp_path / "wrong.c"
    wrong.write_text((tmp_path / "out" / "program_gpu_mem.c").read_text().replace("tofrom: edge", "to: edge"))
    assert output(wrong, device) != expected
    assert source.read_text() == PROGRAM


def test_only_the_directive_is_added_to_the_bytes(tmp_path):
    head, tail = (
        b"\xef\xbb\xbf/* \xe9 */\r\nvoid f(int *p) {\r\n",
        b"\tfor (int i = 0; i < 9; i++) p[i] = 0;\r\n}",
    )
    (tmp_path / "k.c").write_bytes(head + tail)
    found = find_variants(tmp_path / "k.c")
    assert found.source(found.loops[0].variants[:1]) == head + b"\t#pragma omp parallel for\r\n" + tail


def test_a_function_of_a_header_is_not_edited_in_the_file(cli, tmp_path):
    (tmp_path / "k.h").write_text("static void zero(int *p) { for (int i = 0; i < 9; i++) p[i] = 0; }")
    (tmp_path / "k.c").write_text('#include "k.h"\nvoid f(int *p) { zero(p); }')
    assert "name that file" in cli("omp", "variants", tmp_path / "k.c", "--function", "zero").refusal()


def test_the_view_gives_reasons_and_directives(cli, tmp_path):
    (tmp_path / "program.c").write_text(PROGRAM)
    out = cli("omp", "variants", tmp_path / "program.c").out
    assert "loop over step: left alone: " in out
    assert "#pragma omp parallel for collapse(2)" in out
    assert "2 of 3 loops can run in parallel." in out


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        (("--kinds", "fpga"), "no variant 'fpga'"),
        (("--threads", "0"), "at least 1"),
        (("--teams", "many"), "whole numbers"),
        (("--length", "in=n]\n#error"), "an array and an expression"),
        (("--length", "typo=n"), "does not use"),
        (("--line", "2"), "no loop at line 2"),
        (("-D", "work=1"), "error:"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(cli, tmp_path, option, cause):
    (tmp_path / "program.c").write_text(PROGRAM)
    assert cause in cli("omp", "variants", tmp_path / "program.c", "-o", tmp_path / "out", *option).refusal()
    assert not (tmp_path / "out").exists()
