import gzip
import subprocess

import pytest

import perfloom as pf
from perfloom.errors import InputError
from perfloom.pgo.samples import is_sample_profile
from perfloom.pgo.samples.text import read_profile, write_profile
from tests.support import capped, need_program

MERGE = ("llvm-profdata-19", "merge", "--sample")
TEXT = """\
main:900:1
 1: 10
 2.3: 40 _Z1gv:30 f:10
 10: 0
 4: inner:500
  1: 7
  2.1: deep:200
   65530: 3
 12: inner:5
  1: 5
ns::operator<:80:30
 0: 30 ns::less<int>:30
"""


@pytest.fixture
def rewritten(tmp_path):
    def rewrite(content):
        source, output = tmp_path / "in", tmp_path / "out"
        source.write_bytes(content.encode() if isinstance(content, str) else content)
        assert is_sample_profile(source)
        write_profile(read_profile(source), output)
        return output.read_text()

    return rewrite


def profdata(tmp_path, text, *layout):
    (tmp_path / "text").write_text(text)
    command = [need_program(MERGE[0]), *MERGE[1:], *layout, "text", "-o", "merged"]
    subprocess.run(command, cwd=tmp_path, check=True)
    return (tmp_path / "merged").read_bytes()


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        "# made on Monday\n\n" + TEXT.replace("\n", "  \r\n"),
        "Started at 12:30:45\nwarning: 3% of samples are outside\n" + TEXT,
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        gzip.compress(TEXT.encode()),
        TEXT.replace(" 10: 0\n", " 10: 0\n 10: vtables _ZTV1A:4\n !Attributes: 1\n"),
    ],
)
def test_a_profile_reads_the_same_however_it_is_saved(rewritten, content):
    assert rewritten(content) == TEXT


def test_repeated_records_are_added_and_sorted_as_by_llvm(rewritten, tmp_path):
    text = TEXT + "main:50:2\n 4: inner:8\n  1: 8\n 2.3: 35 f:35\n 0: 1\n"
    assert rewritten(text) == profdata(tmp_path, text, "--text").decode()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("f:1:1\n 1: many\n", "line 2: expected OFFSET: COUNT"),
        ("f:1:1\n 1: 4 g:\n", "line 2: expected OFFSET: COUNT"),
        ("f:1:1\n 70000: 4\n", "line 2: expected OFFSET: COUNT"),
        ("f:1:1\n 1: 4\ng:7", "line 3: expected FUNCTION:TOTAL:HEAD"),
        ("f:1:1\n  1: 4\n", "line 2: is indented further"),
        ("f:1:1\n 1: 4\n !CFGChecksum: 5\n", "pseudo-probes"),
        ("[main:3 @ f]:1:1\n 1: 4\n", "context-sensitive"),
        ("f:1:1\n 1: 4 :5\n", "line 2: expected OFFSET: COUNT"),
        (f"f:1:1\n 1.{2**32}: 4\n", "line 2: expected OFFSET: COUNT"),
        pytest.param(
            "f:1:1\n" + "".join(f"{' ' * depth}1: f:1\n" for depth in range(1, 1002)),
            "line 1002: is inlined more",
            id="deep",
        ),
        ("f:0:0\n 1: 0\n", "has no samples"),
        (f"f:1:1\n 1: {2**64 - 1}\n", "too large"),
    ],
)
def test_a_bad_profile_is_refused_with_the_cause(rewritten, text, cause):
    with pytest.raises(InputError, match=cause):
        rewritten(text)


@pytest.mark.parametrize("layout", ["--binary", "--extbinary"])
def test_a_binary_profile_is_refused_with_the_command_that_converts_it(tmp_path, layout):
    profdata(tmp_path, TEXT, layout)
    with pytest.raises(InputError, match=r"merged: is a binary .* llvm-profdata merge --sample --text"):
        pf.pgo.inspect(tmp_path / "text", against=tmp_path / "merged")


def test_a_profile_with_hashes_for_names_is_refused(tmp_path):
    profdata(tmp_path, TEXT, "--extbinary", "--use-md5")
    subprocess.run([*MERGE, "--text", "merged", "-o", "hashed"], cwd=tmp_path, check=True)
    with pytest.raises(InputError, match="without --use-md5"):
        pf.pgo.inspect(tmp_path / "hashed", against=tmp_path / "text")


@pytest.mark.parametrize("layout", ["--binary", "--text"])
def test_a_profile_of_instrumentation_is_told_apart(tmp_path, layout):
    (tmp_path / "counts").write_text(":ir\nmain\n1234\n1\n7\n")
    subprocess.run([need_program(MERGE[0]), "merge", layout, "counts", "-o", "out"], cwd=tmp_path, check=True)
    with pytest.raises(InputError, match="of clang's instrumentation"):
        pf.pgo.inspect(tmp_path / "out", against=tmp_path / "out")


def test_a_damaged_first_function_is_not_skipped_as_other_output(tmp_path):
    (tmp_path / "profile").write_text(TEXT.replace("main:900:1", "main:900"))
    assert not is_sample_profile(tmp_path / "profile")


def test_a_long_name_over_many_records_is_refused(tmp_path):
    (tmp_path / "profile").write_text(f"{'f' * 50_000}:1:1\n" + " 1: 1\n" * 10**5)
    refusal = capped.refusal(
        "pgo", "inspect", "--profile", tmp_path / "profile", "--against", tmp_path / "profile"
    )
    assert "200 times the file's size" in refusal


@pytest.mark.parametrize(
    "text", ["1 f 0 1 g 0 0 5\n", "no_lbr cpu-clock:u:\n1 f 0 5\n", "---\nheader:\n", ""]
)
def test_bolts_profiles_are_not_taken_for_sample_profiles(tmp_path, text):
    (tmp_path / "profile").write_text(text)
    assert not is_sample_profile(tmp_path / "profile")


def test_overlap_ignores_scale_and_inlining(tmp_path):
    (tmp_path / "a").write_text("f:100:1\n 1: 50\n 2: g:50\n  1: 30\n  2: 20\n")
    (tmp_path / "b").write_text("f:100:1\n 1: 100\ng:900:1\n 1: 600\n 3: 300\n")
    assert pf.pgo.inspect(tmp_path / "a", against=tmp_path / "b").overlap == pytest.approx(0.1 + 0.3)
