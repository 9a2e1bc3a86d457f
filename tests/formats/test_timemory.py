import pytest

import perfloom as pf
from tests.support.builders import costs_of
from tests.support.profile_files import save_timemory, timemory_node


def test_threads_of_one_rank_with_recursion_and_several_roots(tmp_path):
    fib = timemory_node("fib@fib.cpp:7/call", 30, 20, timemory_node("fib@fib.cpp:7/call", 10, 10))
    roots = timemory_node("", 0, -70, fib, timemory_node("worker", 40, 40, tid=(1, 2)))
    profile = pf.read(
        save_timemory(tmp_path / "wall", "wall_clock", type="wall", unit_repr="msec", graph=[[roots]])
    )
    assert costs_of(profile) == pytest.approx({"fib/call": 0.02, "fib/call;fib/call": 0.01, "worker": 0.04})
    assert profile.locations.select("rank", "thread", "name").rows() == [(0, 0, None), (0, 1, "threads 1, 2")]
    assert profile.tree.frames.select("file", "line").row(0) == ("fib.cpp", 7)
    assert profile.total("laps") == 6


def test_a_folder_of_components_on_two_ranks(tmp_path):
    def on_ranks(*values):
        return [[timemory_node("main", value, value)] for value in values]

    save_timemory(
        tmp_path / "papi.tree.json", "papi_vector", type=["cycles", "loads"], mpi=on_ranks([10, 1], [20, 2])
    )
    save_timemory(tmp_path / "util.tree.json", "cpu_util", type="util", unit_repr="%", mpi=on_ranks(50, 100))
    save_timemory(tmp_path / "wall.tree.json", "WALL_CLOCK", type="wall", unit_repr="sec", mpi=on_ranks(1, 3))
    profile = pf.read(tmp_path)
    assert (profile.ranks, profile.default_metric.name, profile.total("time")) == (2, "wall_clock", 4)
    assert (profile.total("papi_vector.cycles"), profile.total("papi_vector.loads")) == (30, 3)
    assert profile.inclusive("cpu_util").tolist() == [75]


def test_the_flat_file_says_which_to_give(tmp_path, cli):
    assert ".tree.json" in cli("top", save_timemory(tmp_path / "wall.json", "wall_clock", ranks=[])).refusal()


@pytest.mark.parametrize("keys", [["graph"], ["mpi", "upcxx"]])
def test_each_list_of_roots_is_one_rank(tmp_path, keys):
    ranks = [[timemory_node("main", value, value)] for value in (1, 2)]
    profile = pf.read(save_timemory(tmp_path / "wall", "wall_clock", **dict.fromkeys(keys, ranks)))
    assert (profile.ranks, profile.total()) == (2, 3)


def test_children_that_outlast_their_parent_are_pointed_out(tmp_path):
    roots = [timemory_node("main", 1, -2, timemory_node("worker", 3, 3, tid=[1]))]
    profile = pf.read(save_timemory(tmp_path / "wall", "wall_clock", unit_repr="sec", graph=roots))
    assert costs_of(profile) == {"main": -2, "main;worker": 3}
    assert "outlast" in profile.warnings[0]
