"""The profiles that BOLT's other tools and modes write."""

import subprocess

import pytest

import perfloom as pf
from benchmarks.pgo import bolt
from tests.pgo.building import aggregate, records_of, trace_of


def merged(path, output):
    """The profile added to itself, after merge-fdata's messages."""
    command = [bolt.command()[0].with_name("merge-fdata"), path, path]
    done = subprocess.run(command, capture_output=True, check=True)
    output.write_bytes(done.stderr + done.stdout)
    return output


def rewritten(binary, profile):
    output = profile.with_name("rewritten")
    assert pf.pgo.match(binary, profile, binary, output).warnings == []
    return output


@pytest.mark.parametrize("form", ["fdata", "yaml"])
def test_merged_profiles_have_twice_the_counts(versions, form, tmp_path):
    old = versions("clang++")[0]
    profiles = getattr(old, form), merged(getattr(old, form), tmp_path / "merged")
    once, twice = (records_of(rewritten(old.binary, profile)) for profile in profiles)
    # Of an indirect call in YAML, merge-fdata adds up only the first target.
    edges = [record for record in once if record[0] == record[2]]
    assert len(edges) > 10
    assert [twice[edge] for edge in edges] == [2 * once[edge] for edge in edges]


@pytest.mark.parametrize("event", ["cpu-clock:u:", "cycles:u:", "branches:u:"])
def test_yaml_gives_back_the_samples_that_bolt_has_scaled(versions, event, tmp_path):
    old = versions("clang")[0]
    (tmp_path / "fdata").write_text(f"no_lbr {event}\n1 main 0 7\n1 step 0 10\n1 blend 0 31\n")
    bolt.to_yaml(old.binary, tmp_path / "fdata", tmp_path / "yaml")
    expected = records_of(tmp_path / "fdata")
    assert records_of(rewritten(old.binary, tmp_path / "yaml")) == expected
    assert (
        records_of(rewritten(old.binary, merged(tmp_path / "yaml", tmp_path / "two"))) == expected + expected
    )


def test_bolt_reads_the_header_that_is_written_for_joined_samples(versions, tmp_path):
    old = versions("clang")[0]
    (tmp_path / "fdata").write_text(
        "boltedcollection\nno_lbr cycles:\n1 main 0 7\nno_lbr cycles:u:\n1 step 0 1\n"
    )
    assert "no LBR" in bolt.optimise(
        old.binary, rewritten(old.binary, tmp_path / "fdata"), tmp_path / "optimised"
    )


def test_profiles_translated_back_from_an_optimised_binary(versions, tmp_path):
    old, new = versions("arm")
    bolt.run(
        old.binary, "-data", old.fdata, "-reorder-blocks=ext-tsp", "-enable-bat", "-o", tmp_path / "optimised"
    )
    profiles = tmp_path / "fdata", tmp_path / "yaml"
    aggregate(tmp_path / "optimised", trace_of(tmp_path / "optimised"), profiles[0], "-w", profiles[1])
    assert profiles[0].read_text().startswith("boltedcollection")
    for profile in profiles:
        assert pf.pgo.inspect(profile, old.binary).staleness.stale_share < 0.001
        pf.pgo.match(old.binary, profile, new.binary, tmp_path / "matched")
        assert pf.pgo.inspect(tmp_path / "matched", new.binary, against=new.fdata).overlap > 0.85
        assert bolt.stale_functions(bolt.optimise(new.binary, tmp_path / "matched", tmp_path / "out")) == 0


def test_a_translated_branch_may_start_at_a_call(versions, tmp_path):
    old = versions("clang")[0]
    records = records_of(old.fdata)
    call = next(at for source, at, target, _ in records if (source, target) == ("main", "blend"))
    _, to = min((at, to) for source, at, target, to in records if source == target == "main" and at > call)
    for header, state in (("", "stale"), ("boltedcollection\n", "fresh")):
        (tmp_path / "fdata").write_text(f"{header}1 main {call:x} 1 main {to:x} 0 5\n")
        assert pf.pgo.inspect(tmp_path / "fdata", old.binary).staleness.rows["state"].item() == state
