"""The native scans against plain Python."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfloom._native import cells, spans, tree
from perfloom.model.frames import frame_table
from perfloom.model.metric import Cells
from perfloom.model.tree import CallTree

stacks = st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=5).map(tuple), min_size=1, max_size=12)


def int32(values):
    return np.array(values, np.int32)


def tree_of(paths):
    flat = [key for path in paths for key in path]
    return CallTree.from_stacks(flat, [len(path) for path in paths], frame_table(["0", "1", "2"]))


def paths_of(call_tree):
    return [tuple(map(int, call_tree.path(node))) for node in range(len(call_tree))]


@given(stacks)
def test_a_tree_has_each_prefix_once_and_subtrees_are_ranges(paths):
    built, leaves = tree_of(paths)
    nodes = paths_of(built)
    assert sorted(nodes) == sorted({path[:length] for path in paths for length in range(1, len(path) + 1)})
    assert [nodes[leaf] for leaf in leaves] == paths
    for node, path in enumerate(nodes):
        below = [other for other, each in enumerate(nodes) if each[: len(path)] == path]
        assert below == list(range(node, built.end[node]))
    assert built.outermost(built.frame).tolist() == [path[-1] not in path[:-1] for path in nodes]


@given(stacks, st.data())
def test_inclusive_and_exclusive_cells(paths, data):
    built, leaves = tree_of(paths)
    rows = [
        (leaf, data.draw(st.sampled_from([0, 1, 2, 99])), data.draw(st.integers(0, 9))) for leaf in leaves
    ]
    own = Cells.build(*zip(*rows, strict=True))
    dense = np.zeros((len(built), 100))
    for node, location, value in rows:
        dense[node, location] += value
    inclusive = own.to_inclusive(built)
    assert cells.in_order(inclusive.node, inclusive.location)
    for node, location, value in zip(*inclusive, strict=True):
        assert value == dense[node : built.end[node], location].sum()
    back = inclusive.to_exclusive(built)
    assert back.value.tolist() == dense[back.node, back.location].tolist()
    assert back.value.sum() == dense.sum()


@given(st.lists(st.tuples(st.integers(-5, 50), st.integers(0, 2), st.booleans())))
def test_any_events_nest_validly(events):
    time, key, enters = np.array(events, np.int64).reshape(-1, 3).T
    (nested, (parent, _), _), _ = spans.nest_events(time.copy(), int32(key), enters.astype(bool))
    assert len(nested[0]) == enters.sum()
    assert spans.first_invalid(*nested, parent) == -1


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30))))
def test_any_intervals_nest_validly_and_only_shrink(intervals):
    ordered = sorted(((start, start + length) for start, length in intervals), key=lambda it: (it[0], -it[1]))
    start, end = np.array(ordered, np.int64).reshape(-1, 2).T.copy()
    nested, (parent, _), (crossed, *_) = spans.nest_intervals(start, end, int32([0] * len(start)))
    assert spans.first_invalid(*nested, parent) == -1
    assert nested[0].tolist() == start.tolist()
    assert (nested[1] <= end).all()
    assert (nested[1] < end).any() == (crossed > 0)


@pytest.mark.parametrize(
    ("start", "end", "parent"),
    [
        ([0, 5], [9, 4], [-1, 0]),
        ([0, 5], [9, 10], [-1, 0]),
        ([0, 5], [9, 12], [-1, -1]),
        ([0, 5], [9, 6], [-1, 1]),
    ],
)
def test_invalid_spans_are_found(start, end, parent):
    node = int32([0, int(parent[1] >= 0)])
    assert spans.first_invalid(np.array(start), np.array(end), int32(parent), node, int32([-1, 0])) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda: tree.intern(int32([1, 0]), int32([0, 0])),
        lambda: tree.intern(int32([7]), int32([0])),
        lambda: tree.intern(int32([-1]), int32([])),
        lambda: tree.shape(int32([-1, -1, 0])),
        lambda: tree.subtree_sums(int32([5]), np.ones(1)),
        lambda: tree.outermost(int32([1]), int32([3]), 2),
        lambda: cells.sum_duplicates(int32([2]), int32([0]), np.ones(1), 2, 1),
        lambda: cells.to_inclusive(int32([-1]), int32([0]), int32([-1]), np.ones(1), 1, 9),
        lambda: cells.to_inclusive(int32([-1, 0]), int32([1, 0]), int32([0, 0]), np.ones(2), 1, 9),
        lambda: cells.to_inclusive(int32([7]), int32([0]), int32([0]), np.ones(1), 1, 9),
        lambda: spans.totals(np.zeros(1, np.int64), np.zeros(1, np.int64), int32([1]), 1),
    ],
)
def test_arrays_that_do_not_fit_are_refused(call):
    with pytest.raises(ValueError):
        call()
