import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import perfloom as pf
from perfloom._native import json_rows
from tests.support.builders import costs_of
from tests.support.caliper import json_split

NODES = ["main", ("solve", 0)]
SECONDS = ("time", {"attribute.unit": "sec"})


def read(tmp_path, text):
    (tmp_path / "run.json").write_text(text)
    return pf.read(tmp_path / "run.json")


def test_ranks_units_and_time_outside_regions(tmp_path):
    rows = [[0.5, 1, 1], [0.25, 0, 1], [1, 0, 0], [2, 0, None], [None, 1, 0], [0.25, 0, 1]]
    profile = read(tmp_path, json_split(rows, [SECONDS, "mpi.rank", "path"], NODES, jobsize="2", tag="007"))
    assert costs_of(profile) == {"main": 1, "main;solve": 1, "(outside any region)": 2}
    assert (profile.format, profile.ranks, profile.metric().unit) == ("caliper-json", 2, "s")
    assert dict(profile.metadata) == {"jobsize": 2, "tag": "007"}


def test_inclusive_values_are_made_exclusive_on_each_rank(tmp_path):
    rows = [[10, 0, 0], [4, 0, 1], [7, 1, 1]]
    profile = read(tmp_path, json_split(rows, ["inclusive#sum#time.duration", "mpi.rank", "path"], NODES))
    assert list(zip(*profile.cells(), strict=True)) == [(0, 0, 6), (0, 1, 0), (1, 0, 4), (1, 1, 7)]
    assert profile.metric().unit is None


def test_columns_that_have_only_their_titles(tmp_path):
    text = json_split(
        [[6, 10, 0, 0], [3, 4, 1, 1]], ["Max time/rank", "Total time", "Node order", "path"], NODES
    )
    profile = read(tmp_path, text)
    assert costs_of(profile) == {"main": 6, "main;solve": 4}
    assert [(metric.name, metric.aggregation) for metric in profile.metrics] == [
        ("time", "sum"),
        ("Max time/rank", "max"),
    ]


def test_keys_in_any_order_and_output_before_the_document(tmp_path):
    document = json.loads(json_split([[3, 1]], [SECONDS, "path"], NODES))
    text = "Run completed: {ok}\n" + json.dumps(dict(reversed(document.items())), indent=2)
    assert costs_of(read(tmp_path, text)) == {"main": 0, "main;solve": 3}


@pytest.mark.parametrize(
    ("rows", "nodes", "cause"),
    [
        ([[1, 5]], NODES, "a node that does not exist"),
        ([[1, 0], [1]], NODES, "row 2: it is shorter"),
        ([[1, 0, 0]], NODES, "describes 2 columns"),
        ([[1, 0]], [("a", 1), ("b", 0)], "is the node itself"),
        ([[-1, 0]], NODES, "negative at 'main'"),
        ([], NODES, "no records"),
        ([[0] * 10_001], NODES, "more columns than the limit"),
    ],
)
def test_damaged_documents(tmp_path, rows, nodes, cause):
    with pytest.raises(pf.InputError, match=cause):
        read(tmp_path, json_split(rows, [SECONDS, "path"], nodes))


def test_decimal_commas_as_a_programs_locale_makes_them(tmp_path):
    text = json_split("ROWS", ["path", SECONDS], NODES)
    text = text.replace('"ROWS"', "[\n  [ 0, 1,500000 ],\n  [ 1, 0,250000 ]\n]")
    assert costs_of(read(tmp_path, text)) == {"main": 1.5, "main;solve": 0.25}


def test_a_cut_file_is_refused_wherever_it_ends(tmp_path):
    text = json_split([[1.25, 0], [None, 1]], [SECONDS, "path"], NODES)
    for size in range(1, len(text), 3):
        with pytest.raises(pf.InputError, match="cut short"):
            read(tmp_path, text[:size])


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.integers(0, 10**20), min_size=1))
def test_numbers_are_read_as_python_reads_them(numbers):
    texts = [form % number for number in numbers for form in ("%r", "%.6f")]
    (column,), _ = json_rows.parse(f"[[{'],['.join(texts)}]]".encode(), 0, 1)
    assert column.tolist() == [float(text) for text in texts]
