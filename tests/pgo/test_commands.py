"""The commands' output, the formats as people save them, and bad input."""

import gzip
import random
import shlex
from contextlib import suppress

import pytest

import perfloom as pf
from benchmarks.pgo import bolt
from tests.pgo.building import PROGRAMS, compiled, output_of, records_of
from tests.support import capped, need_program


@pytest.fixture
def match(cli, versions, tmp_path):
    old, new = versions("clang")

    def run(*more, old=old.binary, profile=old.fdata, new=new.binary, output=tmp_path / "out.fdata"):
        binaries = [*(["--old-binary", old] if old else []), "--new-binary", new]
        outcome = cli("pgo", "match", *binaries, "--profile", profile, "-o", output, *more)
        assert (tmp_path / "out.fdata").exists() == (outcome.status == 0)
        return outcome

    return run


@pytest.fixture
def old(versions):
    return versions("clang")[0]


def saved(folder, content):
    path = folder / "saved"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def test_match_reports_its_levels(match):
    assert "across inlining" in match().out
    document = match("--json").json
    for levels in (document["function_levels"], document["block_levels"]):
        assert sum(row["share"] for row in levels) == pytest.approx(1)


def test_staleness_is_what_bolt_finds(cli, versions, tmp_path):
    old, new = versions("clang")
    found = cli("pgo", "inspect", "--profile", old.fdata, "--new-binary", new.binary, "-n", 0, "--json").json
    states = {row["name"]: row["state"] for row in found["staleness"]["rows"]}
    assert (states["main"], states["helper/1"], states["checksum"]) == ("stale", "fresh", "missing")
    log = bolt.optimise(new.binary, old.fdata, tmp_path / "optimised")
    assert list(states.values()).count("stale") == bolt.stale_functions(log)
    assert found["matching"] is found["overlap"] is None


@pytest.mark.parametrize("form", ["fdata", "yaml"])
def test_inspect_in_the_terminal(cli, versions, form):
    old, new = versions("clang")
    inspect = ("pgo", "inspect", "--profile", getattr(old, form), "--new-binary")
    assert cli(*inspect, old.binary).out.startswith("Stale: 0.0% of the samples, in 0 of")
    assert "missing" in cli(*inspect, new.binary).out
    lines = cli(*inspect, new.binary, "--old-binary", old.binary).out.splitlines()
    assert next(line for line in lines if line.startswith("checksum")).split()[-2:] == ["missing", "content"]


def test_overlap(cli, versions, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.write_text("1 f 1 1 f 8 0 30\n1 f 1 1 f 3 0 10\n")
    second.write_text("1 f 1 1 f 8 0 100\n1 f 1 1 f 3 0 50\n1 a\\ b 1 1 f 0 0 50\n")
    assert cli("pgo", "inspect", "--profile", first, "--against", second, "--json").json["overlap"] == 0.75
    second.write_text("no_lbr\n1 f 1 7\n")
    assert "only one" in cli("pgo", "inspect", "--profile", first, "--against", second).refusal()
    assert "--new-binary" in cli("pgo", "inspect", "--profile", first).refusal()


def test_overlap_beside_a_binary_with_a_part_of_the_profile(old, tmp_path):
    lines = [line for line in old.fdata.read_text().splitlines(True) if line.startswith("1 step ")]
    part = saved(tmp_path, "".join(lines))
    expected = records_of(part).total() / records_of(old.fdata).total()
    assert pf.pgo.inspect(old.fdata, old.binary, against=part).overlap == pytest.approx(expected)


@pytest.mark.parametrize("form", ["fdata", "yaml"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: f"\n{text}".rstrip().encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: f"Run 2: started at 12:30:45\n3 ranks on 1\n{text}Profile from 2 files merged.\n",
    ],
    ids=["windows", "utf-16", "gzip", "other output"],
)
def test_a_profile_as_people_save_it(match, old, form, save, tmp_path):
    clean = getattr(old, form)
    match(profile=clean)
    expected = records_of(tmp_path / "out.fdata")
    match(profile=saved(tmp_path, save(clean.read_text())))
    assert records_of(tmp_path / "out.fdata") == expected


@pytest.mark.parametrize(("form", "cut"), [("fdata", "\n"), ("yaml", "...\n")])
def test_a_profile_that_may_be_cut_short(match, old, form, cut, tmp_path):
    assert (
        "may be cut short"
        in match(profile=saved(tmp_path, getattr(old, form).read_text().removesuffix(cut))).err
    )


@pytest.mark.parametrize(
    ("functions", "cause"),
    [
        ("\n" + "- " * 10**6, "nested more than 32 deep"),
        (
            "[ &f { name: f, fid: 1, exec: 1, nblocks: 1, blocks: [ &b { bid: 0, insns: 1, succ: "
            f"[ &s {{ bid: 0, cnt: 1 }}{', *s' * 2000} ] }}{', *b' * 2000} ] }}{', *f' * 2000} ]",
            "has an alias",
        ),
    ],
    ids=["deep", "aliases"],
)
def test_yaml_that_would_exhaust_memory(old, functions, cause, tmp_path):
    path = saved(
        tmp_path, f"header:\n  profile-version: 1\n  profile-flags: [ lbr ]\nfunctions: {functions}\n"
    )
    assert cause in capped.refusal("pgo", "inspect", "--profile", path, "--new-binary", old.binary)


def test_joined_profiles_add_up_and_memory_records_are_left_out(match, old, tmp_path):
    outcome = match(
        new=old.binary, profile=saved(tmp_path, old.fdata.read_text() * 2 + "4 main 5 3 [heap] 0 9\n")
    )
    assert "memory accesses are left out: 1" in outcome.err
    assert records_of(tmp_path / "out.fdata") == records_of(old.fdata) + records_of(old.fdata)


def test_mispredictions_are_carried(match, old, tmp_path):
    rows = [line.split() for line in old.fdata.read_text().splitlines()]
    match(
        profile=saved(tmp_path, "".join(f"{' '.join(row[:6])} {int(row[7]) // 2} {row[7]}\n" for row in rows))
    )
    rows = [line.split() for line in (tmp_path / "out.fdata").read_text().splitlines()]
    hottest = max((row for row in rows if row[1] == row[4] == "step"), key=lambda row: int(row[7]))
    assert int(hottest[6]) == pytest.approx(int(hottest[7]) / 2, rel=0.02)


def test_huge_counts(match, old, tmp_path):
    match()
    small = records_of(tmp_path / "out.fdata")
    match(profile=saved(tmp_path, old.fdata.read_text().replace("\n", "000000000000\n")))
    assert records_of(tmp_path / "out.fdata").total() == pytest.approx(small.total() * 1e12, rel=0.02)


def test_yaml_without_the_old_binary_names_bolts_own_way(match, old, tmp_path):
    command = shlex.split(match(old=None, profile=old.yaml).refusal().partition("the way: ")[2])
    assert command[0] == "llvm-bolt"
    assert "inferred profile for" in bolt.run(*command[1:])
    assert "give --old-binary" in match(old=None).refusal()


@pytest.mark.parametrize("form", ["fdata", "yaml"])
def test_a_profile_of_another_binary(match, versions, form):
    profile = getattr(versions("clang")[1], form)
    assert f"{profile}: does not belong to" in match(profile=profile).refusal()


def test_a_few_records_that_do_not_fit(match, old, tmp_path):
    outcome = match(profile=saved(tmp_path, old.fdata.read_text() + "1 checksum 1 1 checksum 2 0 1\n"))
    assert "in 1 function such as checksum, do not fit" in outcome.err
    assert not any(source == "digest" for source, *_ in records_of(tmp_path / "out.fdata"))


def test_binaries_that_cannot_be_used(match, versions, old, tmp_path):
    output_of(need_program("llvm-strip-19"), old.binary, "-o", tmp_path / "stripped")
    assert "stripped: is stripped" in match(new=tmp_path / "stripped").refusal()
    assert "is for AArch64, and" in match(new=versions("arm")[1].binary).refusal()
    for flag, cause in (("--target=riscv64", "is for 64-bit RISC-V"), ("-O0", "not a linked program")):
        assert (
            cause
            in match(new=compiled(tmp_path / "o", [PROGRAMS / "other.c"], "clang-19", "-c", flag)).refusal()
        )
    assert "is not an ELF binary" in match(old=old.fdata).refusal()
    assert "cut short" in match(old=saved(tmp_path, old.binary.read_bytes()[:5000])).refusal()
    assert "no such file" in match(new=tmp_path / "absent").refusal()
    output_of(need_program("llvm-objcopy-19"), "--only-keep-debug", old.binary, tmp_path / "debug")
    assert "holds only debug information" in match(old=tmp_path / "debug").refusal()
    bolt.optimise(old.binary, old.fdata, tmp_path / "optimised")
    assert "was written by BOLT" in match(old=tmp_path / "optimised").refusal()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("hello\n", "is not BOLT's fdata or YAML"),
        ("PERFILE2", "perf2bolt"),
        ("no_lbr cycles\n", "has no counts"),
        ("1 main 0 1 main 4 0\n1 main 0 1 main 4 0 1\n", "line 1 is not a branch"),
        ("1 main 0 1 main 4 0 1\nno_lbr\n1 main 0 1\n", "line 2 is not a branch"),
        (f"1 main 0 1 main 4 {10**17} 1\n", "too large"),
        ("header:\n  profile-version: !!python/object/apply:os.getpid []\n", "line 2 has an alias or a tag"),
        ("header:\n  profile-version: 1\n  profile-version: 1\n", "key that is repeated"),
        ("---\nheader:\n  profile-version: 1\n...\n" * 2, "line 5 starts a second profile"),
        ("1 main 0 1 main 4 0 1\n1 main 0 1 ma", "line 2 is not a branch"),
        ("header:\n  profile-version: 1\nfunctions: [ {", "the YAML is damaged at line"),
        ("header:\n  profile-version: 1\n  profile-flags: [ lbr ]\n", "functions"),
        ("header:\n  profile-version: 2\n  profile-flags: [ lbr ]\nfunctions: []\n", "has version 2"),
    ],
)
def test_profiles_that_cannot_be_read(match, content, cause, tmp_path):
    assert cause in match(profile=saved(tmp_path, content)).refusal()


def test_another_program_altogether(match, versions):
    assert "of its samples are in functions that" in match(new=versions("g++")[1].binary).err


def test_an_input_is_not_overwritten(match, old):
    assert "is an input" in match(output=old.fdata).refusal()


def test_a_function_that_cannot_be_decoded_is_skipped_and_counted(match, versions, tmp_path):
    from perfloom.pgo.binary.program import Program

    program = Program(versions("clang")[1].binary)
    code = program.elf.read(program.functions.start[program.functions.by_label["step"]], 32)
    broken = saved(tmp_path, program.path.read_bytes().replace(code, b"\x06" + code[1:]))
    assert match("--json", new=broken).json["undecodable"] == ["step"]
    assert "Skipped 1 function that cannot be decoded: step" in match(new=broken).out
    sources = {source for source, *_ in records_of(tmp_path / "out.fdata")}
    assert "main" in sources and "step" not in sources


@pytest.mark.parametrize("build", ["g++", "clang++", "arm"])
def test_a_damaged_binary_is_matched_or_refused(versions, build, tmp_path):
    old, new = versions(build)
    chance, finished = random.Random(1), 0
    for damaged_bytes in (1, 2, 4, 8, 16, 32, 64) * 2:
        content = bytearray(new.binary.read_bytes())
        for _ in range(damaged_bytes):
            content[chance.randrange(64, len(content))] = chance.randrange(256)
        with suppress(pf.InputError):
            pf.pgo.match(old.binary, old.fdata, saved(tmp_path, content), tmp_path / "out.fdata")
            finished += 1
    assert finished


def test_stubs_in_a_section_that_is_not_loaded_are_no_functions(versions, tmp_path):
    from elftools.elf.elffile import ELFFile

    old, new = versions("clang++")
    content = bytearray(new.binary.read_bytes())
    with new.binary.open("rb") as stream:
        elf = ELFFile(stream)
        flags_at = elf["e_shoff"] + elf.get_section_index(".plt") * elf["e_shentsize"] + 8
    content[flags_at] &= ~2  # SHF_ALLOC
    pf.pgo.match(old.binary, old.fdata, saved(tmp_path, content), tmp_path / "out.fdata")
    assert "main" in (tmp_path / "out.fdata").read_text()
    assert "@PLT" not in (tmp_path / "out.fdata").read_text()
