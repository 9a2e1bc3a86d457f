"""Traces of killed jobs, and bytes that make no sense."""

import itertools
import os
import shutil

import pytest

import perfloom as pf
from tests.support import capped
from tests.support.libotf2 import UNDEFINED, Archive


@pytest.fixture
def folder(tmp_path):
    """Four ranks with ten steps each, whose region ids need their mapping tables."""
    archive = Archive(tmp_path)
    archive.mpi_world(range(4))
    wrong, step = archive.region("wrong"), archive.region("step")
    for rank in range(4):
        archive.map_ids(rank, 3, {wrong: step}, sparse=True)
        for number in range(10):
            archive.call(rank, "wrong", 100 * number, 100 * number + 50)
    archive.close()
    return tmp_path


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def test_cut_and_missing_event_files_leave_the_rest(folder, cli):
    cut(folder / "traces/1.evt", 18 + 3 * 22 + 5)  # a header, three calls, and a part of a timestamp
    (folder / "traces/2.evt").unlink()
    (folder / "traces/3.evt").unlink()
    outcome = cli("info", folder, "--json")
    assert (outcome.json["ranks"], outcome.json["spans"]) == (4, 13)
    assert outcome.json["warnings"] == [
        "rank 1: 1 event file(s) are cut short or damaged, and only their start is read",
        "ranks 2-3: 2 event file(s) are missing",
    ]
    assert "ranks 2-3" in outcome.err


def test_lost_ranks_do_not_look_like_an_imbalance(folder):
    cut(folder / "traces/1.evt", 60)
    diagnosis = pf.diagnose.run(pf.read(folder))
    assert diagnosis.time_by_rank["rank"].to_list() == [0, 2, 3]
    assert "load-imbalance" not in [finding.rule for finding in diagnosis.findings]


@pytest.mark.parametrize("size", [None, 0, 20, 22])
def test_events_are_not_read_without_their_mapping(folder, size):
    local = folder / "traces/2.def"
    local.unlink() if size is None else cut(local, size)
    profile = pf.read_profile(folder)
    assert profile.tree.names.to_list() == ["step"]
    assert profile.warnings[0].startswith("rank 2: 1 location(s) are left out")


@pytest.mark.parametrize(
    ("damage", "named", "cause"),
    [
        (lambda folder: cut(folder / "traces.otf2", 30), "traces.otf2", "cut short"),
        (lambda folder: cut(folder / "traces.def", 100), "traces.def", "cut short"),
        (lambda folder: (folder / "traces.def").unlink(), "traces.def", "is missing"),
        (lambda folder: shutil.rmtree(folder / "traces"), "traces", "is missing"),
        (
            lambda folder: [cut(path, 5) for path in folder.glob("*/*.evt")],
            "traces.otf2",
            "none of its events",
        ),
    ],
)
def test_what_cannot_be_read_is_named(folder, cli, damage, named, cause):
    damage(folder)
    line = cli("report", folder / "traces.otf2").refusal()
    assert f"{folder / named}: " in line
    assert cause in line


def test_a_job_killed_before_it_wrote_its_definitions(folder, cli):
    (folder / "traces.otf2").unlink()
    (folder / "traces.def").unlink()
    assert "no .otf2 file" in cli("info", folder).refusal()


def test_a_pipe_among_the_event_files_is_not_opened(folder):
    (folder / "traces/3.evt").unlink()
    os.mkfifo(folder / "traces/3.evt")
    assert pf.read(folder).warnings == ("rank 3: 1 event file(s) are missing",)


def test_samples_that_each_enter_a_deep_stack_are_refused(tmp_path):
    archive = Archive(tmp_path)
    archive.mpi_world([0])
    for id_ in range(4000):
        archive.define("CallingContext", id_, archive.region("f"), UNDEFINED, id_ - 1 if id_ else UNDEFINED)
    for _ in range(20_000):
        archive.event(0, "CallingContextSample", 0, 3999, 4001, 0)
    assert "0.evt: its calling contexts enter over 8 regions" in capped.refusal("info", archive.close())


def test_one_long_string_cannot_stand_for_gigabytes(tmp_path, cli):
    archive = Archive(tmp_path)
    archive.mpi_world([0])
    file = archive.string("a" * 200_000)
    for id_ in range(1000):
        archive.define("Region", id_, "f", "f", "", 1, 1, 0, file, id_, 0)
    assert "its names add up to over 16 times" in cli("info", archive.close()).refusal()


def test_duplicates_of_a_communicator_share_its_members(tmp_path):
    archive = Archive(tmp_path)
    archive.mpi_world(range(3))
    archive.define("Comm", 1, "duplicate", 1, 0, 0)
    world, duplicate = pf.read_trace(archive.close()).communicators
    assert duplicate.ranks is world.ranks and world.ranks.tolist() == [0, 1, 2]


def test_communicators_cannot_stand_for_a_billion_members(tmp_path):
    archive = Archive(tmp_path)
    archive.mpi_world([0])
    for group in range(2, 102):
        archive.define("Group", group, "", 5, 4, 0, [0] * 2**15)
    for id_, sides in enumerate(itertools.combinations(range(2, 102), 2), 1):
        archive.define("InterComm", id_, "", *sides, 0, 0)
    assert "members of communicators, and the limit is 134,217,728" in capped.refusal("info", archive.close())


def test_too_many_counters_are_refused(tmp_path, cli):
    archive = Archive(tmp_path)
    archive.mpi_world([0])
    for id_ in range(10_001):
        archive.define("MetricMember", id_, f"counter {id_}", "", 1, 0, 4, 1, 0, "#")
        archive.define("MetricClass", id_, [id_], 0, 1)
    assert "10,001 counters, and the limit is 10,000" in cli("info", archive.close()).refusal()


def test_a_collective_without_an_end_is_counted(tmp_path):
    """EZTrace records non-blocking ones so."""
    archive = Archive(tmp_path)
    archive.mpi_world([0])
    archive.call(0, "MPI_Iallreduce", 0, 5, ("MpiCollectiveBegin", 1))
    archive.close()
    assert pf.read(tmp_path).warnings == ("rank 0: 1 collective(s) have no recorded end and are left out",)
