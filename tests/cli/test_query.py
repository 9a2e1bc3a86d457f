import pytest

from tests.support import EXAMPLES

IN_MPI = 'MATCH ("*")->(p) WHERE p."name" STARTS WITH "MPI_"'


@pytest.fixture
def stacks(tmp_path):
    path = tmp_path / "run.folded"
    path.write_text("main 1\nmain;solve 2\nmain;solve;MPI_Send 4\nmain;solve;dot 8\nother 16\n")
    return path


def test_json_has_the_matches_as_measured_and_the_filtered_tree(cli, stacks):
    result = cli("query", stacks, IN_MPI, "--json").json
    assert [(it["name"], it["exclusive"]) for it in result["matches"]] == [
        ("main", 1),
        ("solve", 2),
        ("MPI_Send", 4),
    ]
    assert {it["name"]: it["exclusive"] for it in result["nodes"]} == {
        "(filtered out)": 16,
        "main": 1,
        "solve": 10,
        "MPI_Send": 4,
    }


def test_the_tree_is_drawn(cli, stacks):
    count, _, line = cli("query", stacks, '[["*", {"name": "dot"}]]', "--drop").out.splitlines()
    assert (count, line.split()) == ("1 of 5 nodes match.", ["8", "26%", "8", "dot"])


def test_no_match_is_no_error(cli, stacks):
    outcome = cli("query", stacks, '[{"name": "absent"}]', "--drop")
    assert (outcome.status, outcome.out) == (0, "0 of 5 nodes match.\n")


def test_a_trace_of_several_ranks(cli):
    arguments = ("query", EXAMPLES / "imbalance/traces/before", '[{"time": "> 0.2"}]', "--json")
    assert "set ranks to 'any', 'all'" in cli(*arguments).refusal()
    assert [it["name"] for it in cli(*arguments, "--ranks", "all").json["matches"]] == ["compute_forces"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("MATCH (p", "at column 9 of the query, expected ')'"),
        ('[{"name" "a"}]', "at character 10 of the query"),
        ("[" * 100_000, "nested too deeply"),
        ('[{"cycles": 1}]', "run.folded: there is no column 'cycles'"),
        (f'[{{"time": {"9" * 400}}}]', "too large"),
        (f'[{{"time": {"9" * 5000}}}]', "thousands of digits"),
        (f'MATCH (p) WHERE p."name" =~ "a{{{"9" * 5000}}}"', "regular expression"),
        ('MATCH (p) WHERE p."t\udcefme" > 1', "there is no column 'tïme'"),
    ],
    ids=range(8),
)
def test_bad_queries(cli, stacks, query, message):
    assert message in cli("query", stacks, query).refusal()
