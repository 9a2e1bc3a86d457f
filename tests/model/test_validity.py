from dataclasses import replace

import numpy as np
import pytest

import perfloom as pf
from perfloom.model.frames import frame_table
from perfloom.model.metric import Cells, Metric
from perfloom.model.validity import check_profile
from tests.support.builders import TraceBuilder, profile_of
from tests.support.timelines import ring

PROFILE = profile_of({"main": [1, 2], "main;solve": [3, 4]})


def cells(node, location, value):
    return Cells(np.array(node, np.int32), np.array(location, np.int32), np.array(value, float))


@pytest.mark.parametrize(
    ("metric", "values", "cause"),
    [
        (Metric("m"), cells([2], [0], [1]), "node that does not exist"),
        (Metric("m"), cells([0], [2], [1]), "unknown location"),
        (Metric("m"), cells([1, 0], [0, 0], [1, 1]), "not in order"),
        (Metric("m"), cells([1], [0], [-1]), "negative at 'solve'"),
        (Metric("m"), cells([1], [0], [np.inf]), "not finite"),
        (Metric("m", scope="inclusive"), cells([1], [0], [1]), "not stored as exclusive"),
        (Metric("time"), cells([1], [0], [1]), "share a name"),
    ],
)
def test_broken_profiles(metric, values, cause):
    with pytest.raises(pf.InvalidDataError, match=cause):
        check_profile(replace(PROFILE, values={**PROFILE.values, metric: values}))


def test_a_part_is_checked_when_it_is_used():
    builder = TraceBuilder(1)
    builder[0].send(0, communicator=3)
    with pytest.raises(pf.InvalidDataError, match="communicator that is not defined"):
        builder.build().part(0)


def test_objects_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        PROFILE.cells().value[0] = 5
    with pytest.raises(TypeError):
        PROFILE.metadata["key"] = 1
    assert dict(PROFILE.with_metadata({"key": 1}).metadata) == {"key": 1}
    assert not PROFILE.metadata


def test_inclusive_values_at_the_end_of_a_deep_path_cannot_fill_the_memory():
    count = 20_000
    tree, leaf = pf.CallTree.from_stacks([0] * count, [count], frame_table(["recurse"]))
    at_leaf = Cells.build(np.full(count, leaf[0]), np.arange(count), np.ones(count))
    with pytest.raises(pf.InvalidDataError, match="too many callers lack the values"):
        at_leaf.to_exclusive(tree)


def test_an_unknown_table_is_refused_with_the_known_ones():
    with pytest.raises(pf.UsageError, match=r"one of 'spans', 'sends', .* not 'messages'"):
        ring().table("messages")
