import gzip
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import perfloom as pf
from perfloom.analysis.flat import flat_profile
from perfloom.errors import UsageError
from perfloom.formats import pprof
from perfloom.model.frames import OUTSIDE_ANY_REGION, frame_table
from perfloom.model.metric import Cells, Metric
from perfloom.model.tree import CallTree
from tests.support import capped
from tests.support.builders import costs_of, profile_of
from tests.support.call_graphs import (
    AWKWARD_NAMES,
    refusal,
    round_trip,
    run,
    self_costs,
)
from tests.support.profile_files import message, small_pprof

GO_PROGRAM = """
package main

import ("context"; "os"; "runtime/pprof"; "time")

var sum float64

func inlined(i int) { sum += 1 / float64(i+1) }

//go:noinline
func spin(span time.Duration) {
	for start := time.Now(); time.Since(start) < span; {
		for i := 0; i < 100000; i++ { inlined(i) }
	}
}

func main() {
	file, _ := os.Create("cpu.pprof")
	pprof.StartCPUProfile(file)
	pprof.Do(context.Background(), pprof.Labels("phase", "solve"), func(context.Context) { spin(3e8) })
	spin(1e8)
	pprof.StopCPUProfile()
}
"""


def pprof_top(path, *options):
    """Flat and cumulative values by function, as pprof prints them."""
    text = run(
        path.parent,
        "go",
        "tool",
        "pprof",
        "-symbolize=none",
        "-top",
        "-nodefraction=0",
        "-unit=ns",
        *options,
        path,
    )
    rows = re.findall(
        r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +(.*?)(?: \((?:partial-)?inline\))?$", text, re.MULTILINE
    )
    return {name: pytest.approx((int(flat) / 1e9, int(total) / 1e9)) for flat, total, name in rows}


def our_top(profile, metric=None):
    return {name: (own, total) for name, own, total in flat_profile(profile, metric).rows() if total}


def test_a_go_program_agrees_with_pprof(tmp_path):
    (tmp_path / "main.go").write_text(GO_PROGRAM)
    run(tmp_path, "go", "run", "main.go")
    path = tmp_path / "cpu.pprof"
    profile = pf.read(path)
    assert our_top(profile) == pprof_top(path)
    assert our_top(profile, "cpu[phase=solve]") == pprof_top(path, "-tagfocus=phase=solve")
    assert any(stack.endswith("main.spin;main.inlined") for stack in costs_of(profile))
    assert profile.total() == pytest.approx(profile.total("samples") * profile.metadata["period"] / 1e9)


def test_by_the_specification(tmp_path):
    (tmp_path / "small").write_bytes(small_pprof())
    profile = pf.read(tmp_path / "small")
    leaf = "main;inner;[unknown] (x.so)"
    assert [(each.name, each.unit) for each in profile.metrics] == [
        ("space", "B"),
        ("objects", "count"),
        ("space[phase=io]", "B"),
    ]
    assert costs_of(profile) == {"main": 0, "main;inner": 0, leaf: 2048, OUTSIDE_ANY_REGION: 3072}
    assert (costs_of(profile, "objects")[leaf], profile.total("space[phase=io]")) == (-1, 2048)
    assert profile.locations.select("rank", "thread", "name").rows() == [(0, 0, "7"), (0, 1, "42")]
    assert profile.cells().by_location(2).tolist() == [3072, 2048]


def test_bad_input(tmp_path):
    assert "a location is used but not defined" in refusal(tmp_path, small_pprof(place=71))
    assert "one value for each of the 2 sample types" in refusal(tmp_path, small_pprof(values=[1]))
    for cut in (1, 4, 70):
        assert "cut short" in refusal(tmp_path, small_pprof()[:-cut])


def test_pprof_reads_what_is_written(tmp_path):
    profile = profile_of({"main": [0.01, 0], "main;solve": [0.25, 0.125], "main;solve;solve": [0, 0.105]})
    round_trip(tmp_path, pprof, profile)
    assert pprof_top(tmp_path / "written") == {"solve": (0.48, 0.48), "main": (0.01, 0.49)}
    assert pprof_top(tmp_path / "written", "-tagfocus=rank=^0$") == {
        "solve": (0.25, 0.25),
        "main": (0.01, 0.26),
    }


@given(
    st.dictionaries(
        st.lists(st.sampled_from(AWKWARD_NAMES), min_size=1, max_size=4).map(";".join),
        st.lists(st.floats(-1, 1), min_size=2, max_size=2),
        min_size=1,
    ),
    st.sampled_from([1e-15, 1, 1e6, 1e25]),
    st.sampled_from(["s", "B", "count", "J", None]),
)
def test_write_then_read_keeps_costs_of_any_size(tmp_path, costs, scale, unit):
    profile = profile_of(
        {"first": [scale, scale], **{path: np.multiply(scale, each) for path, each in costs.items()}}, unit
    )
    again = round_trip(tmp_path, pprof, profile)
    error = np.abs(profile.cells().value).sum() * (1e-6 if unit == "s" else 1e-11)
    assert costs_of(again) == pytest.approx(costs_of(profile), abs=error)
    assert again.default_metric.unit == unit
    assert again.locations.equals(profile.locations)


def test_all_metrics_that_add_up_are_written_unless_one_is_named(tmp_path):
    profile = profile_of({"main": 0.5, "main;f": 1.5})
    more = {Metric("visits", "count"): Cells.build([1], 0, [7]), Metric("peak", "B", "max"): profile.cells()}
    profile = replace(profile, values={**profile.values, **more})
    again = round_trip(tmp_path, pprof, profile)
    assert {each.name: self_costs(again, each) for each in again.metrics} == {
        "time": {"main": 0.5, "f": 1.5},
        "visits": {"f": 7},
    }
    assert [each.name for each in round_trip(tmp_path, pprof, profile, "visits").metrics] == ["visits"]
    with pytest.raises(UsageError, match="adds up"):
        round_trip(tmp_path, pprof, profile, "peak")


def test_depth_100_000(tmp_path):
    nodes = np.arange(100_000)
    tree = CallTree.build(nodes - 1, nodes % 2, frame_table(["a", "b"]))[0]
    profile = replace(
        profile_of({"a": 1}), tree=tree, values={Metric("time", "s"): Cells.build([5, 99_999], 0, [1, 2])}
    )
    assert np.array_equal(round_trip(tmp_path, pprof, profile).exclusive(), profile.exclusive())
    with pytest.raises(UsageError, match="prune"):
        round_trip(
            tmp_path, pprof, replace(profile, values={Metric("time"): Cells.build(nodes, 0, nodes + 1)})
        )


@pytest.mark.parametrize("name", ["sample", "simple"])
def test_corpus(corpus, tmp_path, name):
    path = corpus / f"profiles/pprof/{name}.pb.gz"
    (tmp_path / "plain").write_bytes(gzip.decompress(path.read_bytes()))
    assert our_top(pf.read(tmp_path / "plain")) == pprof_top(path)


def test_what_a_small_file_stands_for_is_limited(tmp_path):
    start = message((1, message((1, 1))), (6, b""), (6, b"f" * 100_000), (2, message((2, 1))))
    functions = message(*((5, message((1, n + 1), (2, 1))) for n in range(20_000)))
    assert "500 times its size" in refusal(tmp_path, start + functions)
    assert "10,001 sample types" in refusal(tmp_path, start + message((1, b"")) * 10_000)
    inlined = message(
        (4, message((1, 5), *[(4, message((1, 8)))] * 20_000)), (2, message((1, b"\5" * 20_000)))
    )
    (tmp_path / "inlined").write_bytes(small_pprof() + inlined)
    assert "500 times its size" in capped.refusal("top", tmp_path / "inlined")


def test_an_unset_default_is_the_last_type_and_a_negative_line_is_unknown(tmp_path):
    (tmp_path / "small").write_bytes(
        message(
            (1, message((1, 0), (2, 1))),
            (1, message((1, 2), (2, 1))),
            (2, message((1, 1), (2, 3), (2, 40))),
            (4, message((1, 1), (4, message((1, 1))))),
            (5, message((1, 1), (2, 3), (5, -1))),
            *((6, text) for text in (b"", b"count", b"events", b"main")),
        )
    )
    profile = pf.read(tmp_path / "small")
    assert (costs_of(profile), profile.tree.frames["line"].to_list()) == ({"main": 40}, [None])
