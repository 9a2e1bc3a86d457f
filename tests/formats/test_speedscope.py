import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import perfloom as pf
from perfloom.errors import UsageError
from perfloom.formats import speedscope
from perfloom.model.frames import OUTSIDE_ANY_REGION, frame_table
from perfloom.model.metric import Cells, Metric
from perfloom.model.tree import CallTree
from tests.support.builders import costs_of, profile_of
from tests.support.call_graphs import AWKWARD_NAMES, read_text, refusal, round_trip
from tests.support.profile_files import evented, sampled, speedscope_json

NESTED = evented(("O", 0, 10), ("O", 1, 11), ("C", 1, 13.5), ("C", 0, 20), ("O", 2, 90), ("C", 2, 91))


def test_events_give_self_time_and_gaps_count_for_nothing(tmp_path):
    profile = read_text(tmp_path, speedscope_json(NESTED))
    assert costs_of(profile) == pytest.approx({"a": 0.0075, "a;b": 0.0025, "c": 0.001})


def test_profiles_are_threads_and_units_are_metrics(tmp_path):
    threads = (
        sampled([[0, 1]], [64], "bytes", 'Process 9 Thread 9 "main"'),
        sampled([[0, 1], [], [0, 1]], [1, 2, 4], "seconds", 'Process 9 Thread 10 "io"'),
        sampled([[0]], [500], "milliseconds", 'Process 12 Thread 12 "main"'),
        evented(),
    )
    profile = read_text(tmp_path, speedscope_json(*threads))
    assert [(metric.name, metric.unit) for metric in profile.metrics] == [("time", "s"), ("bytes", "B")]
    assert costs_of(profile) == {"a": 0.5, "a;b": 5, OUTSIDE_ANY_REGION: 2}
    assert profile.locations.select("rank", "thread").rows()[:3] == [(0, 0), (0, 1), (1, 0)]


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        (sampled([[3]], [1]), "profile 1: a frame is not defined"),
        (sampled([[2**40]], [1]), "profile 1: a frame is not defined"),
        (sampled([[0]], []), "1 samples but 0 weights"),
        (sampled([[0]], [-1]), "negative"),
        (evented(("O", 0, 0)), "do not close"),
        (evented(("O", 0, 0), ("O", 1, 1), ("C", 0, 2), ("C", 1, 3)), "do not close"),
        (evented(("O", 0, 5), ("C", 0, 4)), "event 2 is earlier"),
    ],
)
def test_damage_is_named(tmp_path, profile, cause):
    assert cause in refusal(tmp_path, speedscope_json(profile))


@given(
    st.dictionaries(
        st.lists(st.sampled_from(AWKWARD_NAMES), min_size=1, max_size=4).map(";".join),
        st.lists(st.floats(1e-12, 1e12), min_size=3, max_size=3),
        min_size=1,
    ),
    st.sampled_from(["s", "B", "J", None]),
)
def test_write_then_read_is_exact(tmp_path, costs, unit):
    profile = profile_of(costs, unit)
    again = round_trip(tmp_path, speedscope, profile)
    assert (costs_of(again), again.metrics) == (costs_of(profile), profile.metrics)
    assert again.locations.equals(profile.locations)


def test_what_is_written_has_the_fields_that_the_schema_requires(tmp_path):
    round_trip(tmp_path, speedscope, profile_of({"main": 0.25, "main;f": 0.24}))
    written = json.loads((tmp_path / "written").read_text())
    assert written["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    assert written["shared"] == {"frames": [{"name": "main"}, {"name": "f"}]}
    expected = sampled([[0], [0, 1]], [0.25, 0.24], name="rank 0 thread 0")
    assert written["profiles"] == [{**expected, "startValue": 0, "endValue": 0.49}]


def test_depth_100_000_is_written_as_events(tmp_path):
    nodes = np.arange(100_002)
    parent = np.append(nodes[:-2] - 1, [7, -1])
    tree, node = CallTree.build(parent, np.append(nodes[:-2] % 2, [2, 2]), frame_table(["a", "b", "c"]))
    profile = replace(
        profile_of({"a": 1}), tree=tree, values={Metric("time", "s"): Cells.build(node, 0, nodes % 5 + 1)}
    )
    again = round_trip(tmp_path, speedscope, profile)
    assert np.array_equal(again.tree.parent, tree.parent)
    assert np.array_equal(again.exclusive(), profile.exclusive())
    assert (tmp_path / "written").stat().st_size < 100 * len(nodes)


def test_a_difference_is_refused(tmp_path):
    with pytest.raises(UsageError, match="negative"):
        round_trip(tmp_path, speedscope, profile_of({"main": -1}))


def test_corpus(corpus):
    events, samples = (
        pf.read(corpus / f"profiles/speedscope/{name}.json") for name in ("evented", "two-sampled")
    )
    assert costs_of(events) == {"a": 0, "a;b": 5, "a;b;c": 5, "a;b;d": 4}
    assert costs_of(samples) == {path: 2 * cost for path, cost in costs_of(events).items()}
    assert (events.default_metric.unit, samples.default_metric.unit) == (None, "s")
