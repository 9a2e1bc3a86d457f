from collections import Counter

import pytest

import perfloom as pf
from tests.support import capped, need_module
from tests.support.builders import costs_of
from tests.support.caliper import AS_VALUE, HIDDEN, CaliFile

TIME = "sum#time.duration.ns"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.cali"


def spot_file(path, costs, ranks=4, statistics=("min", "max", "avg", "sum")):
    """`costs` maps a call path to its inclusive time on each rank."""
    file = CaliFile()
    aliases = {"min": "Min time/rank", "max": "Max time/rank", "avg": "Avg time/rank", "sum": "Total time"}
    functions = {"min": min, "max": max, "avg": lambda values: sum(values) / len(values), "sum": sum}
    for name in statistics:
        file.attribute(
            f"{name}#inclusive#sum#time.duration", float, AS_VALUE, unit="sec", alias=aliases[name]
        )
    for call_path, times in costs.items():
        values = {f"{name}#inclusive#sum#time.duration": float(functions[name](times)) for name in statistics}
        file.record(call_path, values, {"spot.channel": "regionprofile"})
    file.record("loop", {"max#sum#time.duration": 99.0, "block": 1}, {"spot.channel": "timeseries"})
    return file.save(path, {"mpi.world.size": ranks, "cluster": "a,b=c\\d"})


def test_spot_columns_are_inclusive_and_the_default_is_the_total(path):
    profile = pf.read(spot_file(path, {"": [1] * 4, "main": [10] * 4, "main;solve": [2, 2, 2, 8]}))
    assert costs_of(profile) == {"(outside any region)": 4, "main": 26, "main;solve": 14}
    assert (profile.default_metric.name, profile.default_metric.unit, profile.ranks) == ("time", "s", 4)
    assert (
        profile.metric("Total time") is profile.metric("sum#inclusive#sum#time.duration") is profile.metric()
    )
    slowest = dict(zip(profile.tree.names, profile.inclusive("Max time/rank"), strict=True))
    assert slowest == {"(outside any region)": 1, "main": 10, "solve": 8}
    assert not profile.metric("Min time/rank").additive
    assert profile.metadata["cluster"] == "a,b=c\\d"
    assert profile.warnings == ()


def test_a_spot_file_with_only_a_mean(path):
    profile = pf.read(spot_file(path, {"main": [10] * 4, "main;solve": [2, 2, 2, 6]}, statistics=["avg"]))
    assert costs_of(profile) == {"main": 28, "main;solve": 12}
    assert "mean times 4 ranks" in profile.warnings[0]


def test_children_that_exceed_their_parent_give_no_negative_time(path):
    rounded = pf.read(
        spot_file(path, {"main": [0.000002], "main;a": [0.000002], "main;b": [0.000001]}, ranks=1)
    )
    assert (costs_of(rounded)["main"], rounded.warnings) == (0, ())
    wrong = pf.read(spot_file(path, {"main": [1], "main;a": [5]}, ranks=1))
    assert costs_of(wrong) == {"main": 0, "main;a": 5}
    assert "less than their children" in wrong.warnings[0]


def test_ranks_threads_and_repeated_records(path):
    file = CaliFile()
    file.attribute("secret", int, AS_VALUE | HIDDEN)
    for rank, thread, time in ((5, 0, 1), (5, 0, 2), (2, 0, 4), (2, 7, 8)):
        file.record("main", {TIME: time * 10**9, "mpi.rank": rank, "secret": 1}, {"omp.thread.id": thread})
    profile = pf.read(file.save(path))
    assert profile.locations.select("rank", "thread").rows() == [(2, 0), (2, 1), (5, 0)]
    assert profile.cells().value.tolist() == [4, 8, 3]
    assert [metric.name for metric in profile.metrics] == ["time"]


def test_a_unit_is_not_guessed(path):
    file = CaliFile()
    file.record("main", {"sum#time.duration": 1500.0, "scale#sum#time.duration.ns": 2.0})
    assert [metric.unit for metric in pf.read(file.save(path)).metrics] == [None, None]


def test_kernels_hang_below_the_region_that_launched_them(path):
    file = CaliFile()
    file.record("main", {TIME: 10**9})
    file.record(
        "main",
        {"cupti.activity.duration": 3.0},
        {"cupti.activity.kind": "kernel", "cupti.kernel.name": "k<1, 2>"},
    )
    profile = pf.read(file.save(path))
    assert costs_of(profile, "cupti.activity.duration") == {"main": 0, "main;k<1, 2>": 3}
    assert profile.total() == 1


def test_sampled_call_paths(path):
    file = CaliFile()
    file.record("_start;main", {"count": 7}, region="source.function#callpath.address")
    assert costs_of(pf.read(file.save(path))) == {"_start": 0, "_start;main": 7}


def test_an_event_trace_counts_only_the_ends_of_regions(path):
    file = CaliFile()
    inclusive = "time.inclusive.duration.ns"
    file.record("main;step", {inclusive: 3 * 10**9}, {"event.end#region": "step"})
    file.record("main", {inclusive: 4 * 10**9}, {"event.end#iteration": 0})
    file.record("main", {inclusive: 5 * 10**9}, {"event.end#region": "main"})
    assert costs_of(pf.read(file.save(path))) == {"main": 2, "main;step": 3}


def test_escaped_names(path):
    file = CaliFile()
    file.record("f(a=1, b\\n)\nnext", {TIME: 1})
    assert pf.read(file.save(path)).tree.names.to_list() == ["f(a=1, b\\n)\nnext"]


def test_a_cut_file_never_reads_silently(path):
    text = spot_file(path, {"main": [10], "main;solve": [2]}).read_text()
    whole = pf.read(path)
    for size in range(1, len(text) - 1, 7):
        path.write_text(text[:size])
        try:
            profile = pf.read(path)
        except pf.InputError:
            continue
        assert "cut short" in "".join(profile.warnings) or profile.metadata == whole.metadata, size


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["__rec=ctx,ref=99"], "node 99 is used but not defined"),
        (["__rec=node,id=50,attr=8,data=x,parent=50", "__rec=ctx,attr=50,data=1"], "its own ancestor"),
        (["__rec=ctx,ref=x"], "damaged"),
        (["__rec=node,id=14,attr=13,data=other"], "line 7 defines node 14 anew, as where files were joined"),
        (["__rec=ctx,ref=14,attr=16,data=1,5"], "line 7 has a bare comma in a number"),
        (["__rec=ctx,ref=14,attr=16,data=inf"], "is not finite"),
    ],
)
def test_damaged_records(path, cli, lines, cause):
    file = CaliFile()
    file.record("main", {TIME: 1})
    file.lines += lines
    assert cause in cli("top", file.save(path)).refusal()


@pytest.mark.parametrize(
    ("name", "attribute", "scope"),
    [
        ("cali/sw4-cuda-activity.cali", "scale#sum#cupti.host.duration", "exclusive"),
        ("cali/lulesh-scaling/64_cores.cali", "sum#inclusive#sum#time.duration", "inclusive"),
    ],
)
def test_every_path_agrees_with_calipers_own_reader(corpus, name, attribute, scope):
    records, metadata = need_module("caliperreader").read_caliper_contents(str(corpus / "profiles" / name))
    expected = Counter()
    for record in records:
        expected[tuple(record.get("path", ["(outside any region)"]))] += float(record.get(attribute, 0))
    profile = pf.read(corpus / "profiles" / name)
    values = getattr(profile, scope)()
    for node, value in enumerate(values):
        assert value == pytest.approx(expected.pop(profile.tree.path(node), 0), abs=1e-5)
    assert not expected
    assert profile.metadata.keys() == metadata.keys()


def test_a_frame_without_a_name_is_unknown(path):
    spot_file(path, {"main": [3] * 4, "main;": [1] * 4})
    assert costs_of(pf.read(path)) == {"main": 8, "main;(unknown)": 4}


def test_the_time_of_a_sampled_profile_is_the_default(path):
    file = CaliFile()
    file.attribute("scount", float, AS_VALUE, unit="sec", alias="time")
    file.record("main", {"count": 20, "scount": 0.02, "cupti.activity.start": 7})
    profile = pf.read(file.save(path))
    assert [(metric.name, metric.unit) for metric in profile.metrics] == [("time", "s"), ("count", "count")]
    assert profile.total() == 0.02


def test_a_ratio_to_zero_is_no_value(path):
    file = CaliFile()
    file.record("main", {TIME: 1, "ratio#a/b": float("inf")})
    file.record("main", {TIME: 1, "ratio#a/b": 3.0})
    assert pf.read(file.save(path)).exclusive("ratio#a/b").tolist() == [3]


def test_an_old_file_may_lack_its_last_line_end(path):
    file = CaliFile()
    file.record("main", {TIME: 2 * 10**9})
    path.write_text("\n".join(["__rec=node,id=0,attr=9,data=usr", *file.lines]))
    profile = pf.read(path)
    assert profile.total() == 2
    assert profile.warnings == ("the last line has no end, so its record may be cut short",)


def test_spaces_at_the_ends_of_lines(path):
    spot_file(path, {"main": [3] * 4, "main;solve": [1] * 4})
    path.write_text(path.read_text().replace("\n", "  \n"))
    assert costs_of(pf.read(path)) == {"main": 8, "main;solve": 4}


def test_references_cannot_multiply_into_endless_call_paths(path):
    file = CaliFile()
    file.record(";".join(["f"] * 5000), {TIME: 1})
    file.lines.append("__rec=ctx,ref" + "=5000" * 20_000)
    assert "call paths" in capped.refusal("top", file.save(path))


def test_many_columns_that_are_nearly_empty_are_refused(path):
    file = CaliFile()
    for column in range(9000):
        file.record("main", {f"m{column}": 1})
    file.lines += ["__rec=ctx"] * 50_000
    assert "columns are nearly empty" in capped.refusal("top", file.save(path))
