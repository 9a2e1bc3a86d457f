"""Real clang builds two versions, and the new one's own profile by llvm-profgen is the truth."""

import gzip
import re
import subprocess

import polars as pl
import pytest

import perfloom as pf
from benchmarks.pgo.branches import share_recovered, taken_branches
from perfloom.pgo.samples import alignment
from perfloom.pgo.samples.text import read_profile
from perfloom.process import ProgramError
from tests.support import need_program

SHAPES = """
volatile int sink;
namespace {
struct Counter {
  __attribute__((noinline)) Counter(int start) : value(start) { sink = 1; }
  __attribute__((noinline)) void add(NUMBER step) {
    LINES
    if (step % 9)
      sink = value += step;
  }
  long value;
};
}
int main(int count, char **) {
  Counter counter(count);
  LINES
  for (int turn = 0; turn < 900 * count; turn++)
    counter.add(turn);
}
"""


def counts(profile):
    """Without the records of line 0, whose offset says only where in its file a function starts."""
    table = read_profile(profile).counts.filter(pl.col("line") < 60000)
    return {row[:3]: row[3] for row in table.rows()}


def calls(profile):
    return set(read_profile(profile).calls.rows())


@pytest.fixture
def match(tmp_path):
    def matched(old, new, profile=None):
        output = tmp_path / "matched.prof"
        return pf.pgo.match(old.binary, profile or old.profile, new.binary, output), output

    return matched


def test_matching_to_the_same_binary_returns_the_same_file(match, old):
    found, output = match(old, old)
    assert output.read_text() == old.profile.read_text()
    assert found.block_levels.filter(pl.col("share") > 0)["level"].to_list() == ["identical function"]


def test_a_noisy_profile_with_holes_keeps_its_counts_too(match, old, tmp_path):
    noisy = re.sub(
        r": (\d+)$", lambda count: f": {int(count[1]) * 7 % 1001}", old.profile.read_text(), flags=re.M
    )
    (tmp_path / "noisy").write_text(re.sub(r"^ +[\d.]+: 0\n", "", noisy, flags=re.M))
    assert match(old, old, tmp_path / "noisy")[1].read_text() == (tmp_path / "noisy").read_text()


@pytest.mark.parametrize("window", [2000, 8])
@pytest.mark.parametrize("line_end", ["\n\n", "\n    "], ids=["spaced", "indented"])
def test_code_that_is_only_laid_out_anew_gets_its_true_counts(
    match, build, old, monkeypatch, line_end, window
):
    monkeypatch.setattr(alignment, "_WINDOW", window)
    spaced = build(old.source.read_text().replace("\n", line_end))
    output = match(old, spaced)[1]
    assert counts(output) == counts(spaced.profile)
    assert calls(output) == calls(spaced.profile)


def test_an_edited_version_gets_its_true_counts(match, old, new):
    found, output = match(old, new)
    assert counts(output) == counts(new.profile)
    assert calls(output) == calls(new.profile)
    renamed = found.rows.filter(pl.col("name") != pl.col("new_name")).select("name", "new_name").rows()
    assert sorted(renamed) == [("classify", "rate_symbol"), ("halve", "half_of")]
    assert dict(found.block_levels.select("level", "count").rows())["across functions"] > 0


def test_clang_makes_as_good_a_program_of_it_as_of_a_fresh_profile(match, old, new, tmp_path):
    plain = taken_branches(new.binary, [])
    fresh, stale, ours = (
        taken_branches(new.compile(tmp_path / "optimised", "-Werror", f"-fprofile-sample-use={profile}"), [])
        for profile in (new.profile, old.profile, match(old, new)[1])
    )
    assert ours.output == plain.output
    assert fresh.taken < plain.taken
    assert share_recovered(plain.taken, fresh.taken, stale.taken) < 0.8
    assert share_recovered(plain.taken, fresh.taken, ours.taken) > 0.95


def test_a_changed_signature_and_a_constructors_two_names(match, build):
    flags = ("-gdwarf-4", "-fno-exceptions", "-funique-internal-linkage-names")
    old = build(SHAPES.replace("NUMBER", "int").replace("LINES\n", ""), *flags, name="before.cpp")
    new = build(SHAPES.replace("NUMBER", "long").replace("LINES", ""), *flags, name="after.cpp")
    output = match(old, new)[1]
    assert counts(output) == counts(new.profile)
    assert calls(output) == calls(new.profile)


def test_a_function_that_this_build_does_not_inline_keeps_its_samples(match, build, old):
    apart = build(old.source.read_text().replace("\n", "\n\n"), "-fno-inline")
    assert pf.pgo.inspect(match(old, apart)[1], against=apart.profile).overlap > 0.9


def test_the_commands(cli, old, new, tmp_path):
    output = tmp_path / "new.prof"
    binaries = ("--old-binary", old.binary, "--new-binary", new.binary)
    assert "Wrote" in cli("pgo", "match", *binaries, "--profile", old.profile, "-o", output).out

    before = cli("pgo", "inspect", *binaries, "--profile", old.profile, "-n", 0, "--json").json
    states = {row["name"]: row["state"] for row in before["staleness"]["rows"]}
    assert (states["classify"], states["weigh"], states["twice"]) == ("missing", "stale", "fresh")
    assert sum(level["share"] for level in before["matching"]["function_levels"]) == pytest.approx(1)

    after = cli(
        "pgo", "inspect", "--new-binary", new.binary, "--profile", output, "--against", new.profile, "--json"
    )
    assert after.json["staleness"]["stale_share"] == 0
    assert after.json["overlap"] > 0.95


def test_bad_binaries_are_refused_with_the_cause(cli, old, new, tmp_path):
    def refusal(old_binary, new_binary):
        binaries = ("--old-binary", old_binary, "--new-binary", new_binary)
        line = cli("pgo", "match", *binaries, "--profile", old.profile, "-o", tmp_path / "out").refusal()
        assert not (tmp_path / "out").exists()
        return line

    assert "does not belong to" in refusal(new.binary, old.binary)
    assert "bare: has no debug lines" in refusal(old.binary, new.compile(tmp_path / "bare", "-g0"))
    vague = new.compile(tmp_path / "vague", "-fno-debug-info-for-profiling", "-gline-tables-only")
    assert "where functions start" in refusal(old.binary, vague)
    assert "stripped: is stripped" in refusal(old.binary, new.compile(tmp_path / "stripped", "-s"))
    (tmp_path / "packed").write_bytes(gzip.compress(new.binary.read_bytes()))
    assert "packed: is compressed" in refusal(old.binary, tmp_path / "packed")
    new_source, arm = tmp_path / "other.c", tmp_path / "arm"
    new_source.write_text("int other(int value) { return value + 1; }")
    library = [need_program("clang-19"), "-g", "-nostdlib", "-shared", "-fuse-ld=lld-19", new_source, "-o"]
    subprocess.run([*library, arm, "--target=aarch64-linux-gnu"], check=True)
    assert "is for AArch64" in refusal(old.binary, arm)
    subprocess.run([*library, tmp_path / "other"], check=True)
    assert "has none of the functions" in refusal(old.binary, tmp_path / "other")


def test_a_function_that_cannot_be_decoded_is_skipped_and_counted(match, build, old):
    text = old.source.read_text().replace("  printf(", '  asm("jmp 1f; .byte 0x06; 1:");\n  printf(')
    found, output = match(old, build(text))
    assert found.undecodable == ["summarise"]
    assert dict(found.rows.select("name", "level").rows())["summarise"] == "skipped"
    assert counts(output) == counts(old.profile)


def test_a_new_binary_without_discriminators_gets_a_warning(old, new, tmp_path):
    binary = new.compile(tmp_path / "coarse", "-g", "-fno-debug-info-for-profiling")
    assert "no discriminators" in pf.pgo.match(old.binary, old.profile, binary, tmp_path / "out").warnings[0]


def test_a_missing_symbolizer_is_named(match, old, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ImportError, match="llvm-symbolizer"):
        match(old, old)


def test_a_symbolizer_that_hangs_is_stopped(match, old, monkeypatch, tmp_path):
    (tmp_path / "llvm-symbolizer").write_text(f"#!/bin/sh\nexec {need_program('sleep')} 600\n")
    (tmp_path / "llvm-symbolizer").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("perfloom.pgo.samples.debug_info._PATIENCE_S", 0.1)
    with pytest.raises(ProgramError, match="llvm-symbolizer ran past its time limit"):
        match(old, old)
