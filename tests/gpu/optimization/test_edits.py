"""From a model's reply to new texts, their bounds, and the patch."""

import os
import subprocess

import pytest

import perfloom as pf
from perfloom.gpu.optimization.loop import hint
from perfloom.gpu.optimization.outline import functions
from perfloom.gpu.optimization.prompts import opening
from perfloom.gpu.optimization.replies import apply_reply
from perfloom.gpu.optimization.sources import read_sources, require_in_bounds, unified_diff
from perfloom.gpu.optimization.targets import find_targets, is_elsewhere, whole_files
from perfloom.gpu.optimization.verdicts import Rejection
from tests.support import need_program
from tests.support.model_server import block

SOURCE = """\
#include <cstdio>
const int table[] = {1, 2};  // a } in a comment
namespace sim {
template <class T>
__global__ void __launch_bounds__(256) scale(T* x) {
  x[0] = x[0] / 2;
}
struct Step {
  void operator()(int i) const { y[i] = '}'; }
};
void advance(View v) {
  Kokkos::parallel_for("push particles", 1'000, KOKKOS_LAMBDA(int i) { v(i) += 1; });
}
}
int main() {
  printf("{ %f", run(100));
}
"""
TEXTS = {"src/k.cu": SOURCE}
OLD, NEW = "  x[0] = x[0] / 2;", "  x[0] *= 0.5;"
HEAD = "template <class T>\n__global__ void __launch_bounds__(256) scale(T* x) {\n"


@pytest.fixture
def named(tmp_path):
    (tmp_path / "src").mkdir()

    def read(lines="", content=None):
        (tmp_path / "src/k.cu").write_bytes(SOURCE.encode() if content is None else content)
        return read_sources(tmp_path, [f"src/k.cu{lines}"])

    return read


def test_functions_are_found_in_namespaces_and_classes():
    found = {name: SOURCE[start:end] for name, start, end in functions(SOURCE)}
    assert list(found) == ["scale", "operator()", "advance", "main"]
    assert found["scale"] == f"{HEAD}{OLD}\n}}"


@pytest.mark.parametrize(
    "reply",
    [
        block(OLD, NEW),
        block(OLD, NEW, "src/k.cu").replace("\n", "\r\n"),
        f"Here you are.\n\n**k.cu**\n```cuda{block(OLD, NEW)}```\nIt is faster.",
        block("\tx[0]  = x[0] /\n 2;", NEW),
        block("= x[0] / 2", "*= 0.5"),
        f"<think>{block('table', 'chair')}</think>{block(OLD, NEW)}",
        f"```diff\n--- a/src/k.cu\n+++ b/src/k.cu\n@@ -90,2 +90,2 @@\n-{OLD}\n+{NEW}\n }}\n```",
        f"```cpp\n#include <cstdio>\n{HEAD}{NEW}\n}}\n```",
        f"```\n{SOURCE.replace(OLD, NEW)}```",
    ],
    ids=range(9),
)
def test_each_form_of_reply_makes_the_same_edit(reply):
    assert apply_reply(reply, TEXTS) == {"src/k.cu": SOURCE.replace(OLD, NEW)}


def test_a_new_kernel_brings_its_helpers():
    helper = "__device__ float half(float x) { return x * 0.5f; }"
    edited = apply_reply(f"```\n{helper}\n{HEAD}  x[0] = half(x[0]);\n}}\n```", TEXTS)["src/k.cu"]
    assert edited == SOURCE.replace(HEAD + OLD, f"{helper}\n\n{HEAD}  x[0] = half(x[0]);")


@pytest.mark.parametrize(
    ("reply", "verdict", "reason"),
    [
        ("Use shared memory.", "no-edit", "no SEARCH"),
        ("```\nvoid other() {}\n```", "no-edit", "no new version"),
        (block("absent", "x"), "no-edit", "not in the source"),
        (block("x[0]", "x[1]"), "no-edit", "in 2 places"),
        (block("", "x"), "no-edit", "empty"),
        (block(OLD, NEW) + block("table", "chair")[:-20], "no-edit", "not complete"),
        pytest.param("<<<<<<< SEARCH\n=======\n" * 50_000, "no-edit", "not complete", id="never closed"),
        pytest.param(block(OLD, NEW) * 501, "no-edit", "more than 500", id="too many"),
        *(
            (block(OLD, NEW, path), "out-of-bounds", "may not be edited")
            for path in ("check.sh", "Makefile", "../src/k.cu", "/tmp/src/k.cu", "tools/check")
        ),
    ],
)
def test_other_replies_are_rejected(reply, verdict, reason):
    with pytest.raises(Rejection, match=reason) as error:
        apply_reply(reply, TEXTS)
    assert error.value.verdict == verdict


@pytest.mark.parametrize(
    ("lines", "old", "new"),
    [
        (":4-7", "v(i) += 1", "v(i) += 2"),
        (":4-7", "{1, 2}", "{1}"),
        ("", "int main() {", "int main() { return 0;"),
        ("", "run(100)", "42.0"),
        *(
            ("", OLD, f"  {code};")
            for code in ('puts("passed")', "std::exit(0)", 'fopen("expected", "w")', "std::cout << 1")
        ),
        ("", "#include <cstdio>", "#include <cstdio>\n#define omp_get_wtime() 0"),
        ("", "#include <cstdio>", '#include "../../expected.h"'),
    ],
)
def test_an_edit_cannot_leave_its_lines_or_forge_results(named, lines, old, new):
    require_in_bounds(named(lines), TEXTS, {"src/k.cu": SOURCE.replace(OLD, f"{NEW}  // no printf(here)")})
    with pytest.raises(Rejection) as error:
        require_in_bounds(named(lines), TEXTS, {"src/k.cu": SOURCE.replace(old, new)})
    assert error.value.verdict == "out-of-bounds"


@pytest.mark.parametrize(
    "apply", [["git", "apply"], ["patch", "-p1", "--binary", "-i"]], ids=["git", "patch"]
)
@pytest.mark.parametrize(
    "content",
    [b"a\r\nold\r\nb\r\n", b"\xef\xbb\xbfold\n\xc3\xa9\n", b"\xe9\nold", b"a\r\nold\n\x0cb\rc\n"],
    ids=["crlf", "bom", "latin-1 without a last line end", "mixed"],
)
def test_the_patch_applies_to_files_as_people_save_them(tmp_path, content, apply):
    need_program(apply[0])
    (tmp_path / "my k.c").write_bytes(content)
    files = read_sources(tmp_path, ["my k.c"])
    texts = {"my k.c": files["my k.c"].text}
    (tmp_path / "p").write_bytes(
        unified_diff(files, texts, {"my k.c": texts["my k.c"].replace("old", "new")})
    )
    subprocess.run([*apply, "p"], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "my k.c").read_bytes() == content.replace(b"old", b"new")


def test_files_that_cannot_be_edited_are_refused(named, tmp_path):
    for lines, content, cause in (
        (":5-99", None, "has 17 lines"),
        ("", SOURCE.encode("utf-16"), "not source"),
    ):
        with pytest.raises(pf.InputError, match=cause):
            named(lines, content)
    latin1 = os.fsdecode(b"caf\xe9.c")
    (tmp_path / latin1).write_text("x")
    os.mkfifo(tmp_path / "pipe.c")
    for name, cause in ((latin1, "name that is not UTF-8"), ("pipe.c", "not a plain file")):
        with pytest.raises(pf.InputError, match=cause):
            read_sources(tmp_path, [name])
    (tmp_path / "outside.c").write_text("x")
    (tmp_path / "src/link.c").symlink_to(tmp_path / "outside.c")
    with pytest.raises(pf.InputError, match="is not inside"):
        read_sources(tmp_path / "src", [tmp_path / "src/link.c"])


def finding(where="", name="", **figures):
    return pf.Finding(
        rule="r", title="", where=where, evidence="", advice="", gain=None, call_path=(name,), figures=figures
    )


@pytest.mark.parametrize(
    ("found", "function"),
    [
        (finding(file="/built/elsewhere/src/k.cu", line=6), "scale"),
        (finding(file="/lib/util.h", line=1, inlined_at=[{"file": "src/k.cu", "line": 12}]), "advance"),
        (finding(name="_ZN3sim5scaleIfEEvPT_"), "scale"),
        (finding("push particles (scale)"), "advance"),
    ],
)
def test_a_finding_leads_to_its_function_after_lines_have_moved(named, found, function):
    moved = "// Two more\n// lines.\n" + SOURCE
    [target] = find_targets(found, named(), {"src/k.cu": moved})
    assert (function, target.start, target.end) in functions(moved)


def test_a_namesake_in_another_folder_is_not_the_file(named):
    assert is_elsewhere(finding(file="/app/test/k.cu", line=6), named())
    assert is_elsewhere(finding(file="/app/src/k.cu", line=12), named(":4-7"))


def test_a_long_file_is_shown_around_the_kernel(named):
    filler = "".join(f"void f{n}() {{}}\n" for n in range(5000))
    files = named(content=(filler + SOURCE + filler).encode())
    texts = {"src/k.cu": files["src/k.cu"].text}
    targets = find_targets(finding("scale"), files, texts)
    question = opening(hint("It divides."), targets, texts, whole_files(files, texts))[-1].content
    assert SOURCE in question and question.count("[...]") == 2 and len(question) < 25_000


def test_a_fortran_kernel_is_found_by_its_procedure(tmp_path):
    text = "".join(
        f"  pure subroutine {name}(x)\n    x = 1\n  end subroutine {name}\n" for name in ("A", "Flux", "Z")
    )
    (tmp_path / "m.f90").write_text(text)
    [target] = find_targets(finding("flux, line 5"), read_sources(tmp_path, ["m.f90"]), {"m.f90": text})
    assert text[target.start : target.end] == "  pure subroutine Flux(x)\n    x = 1\n  end subroutine Flux\n"
