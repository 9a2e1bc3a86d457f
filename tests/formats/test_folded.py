import pytest

import perfloom as pf
from perfloom.formats import folded
from tests.support.builders import costs_of, profile_of
from tests.support.call_graphs import round_trip


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "stacks").write_text(text)
        return pf.read(tmp_path / "stacks")

    return from_text


def test_repeated_stacks_add_up_and_names_keep_their_spaces(read):
    profile = read("# a comment\nmain;f (a.py:1) 2\n\nmain\t1.5  \nmain;f (a.py:1) 3e0\nidle 4")
    assert costs_of(profile) == {"main": 1.5, "main;f (a.py:1)": 5, "idle": 4}
    assert (profile.metric().unit, profile.warnings) == (None, ())


def test_blanks_around_a_semicolon_are_no_part_of_a_name(read):
    assert costs_of(read("main; f 2\nmain ;f 3\n")) == {"main": 0, "main;f": 5}


def test_an_empty_stack_keeps_its_cost(read):
    assert costs_of(read("a;b 1\n 2\n"))["(outside any region)"] == 2


def test_program_output_before_the_stacks(read):
    profile = read("Using threads 8\nDone.\na;b 1\na 2\n")
    assert costs_of(profile) == {"a": 2, "a;b": 1}
    assert profile.warnings == ("2 line(s) before the first stack were skipped",)


def test_differential_stacks(read):
    profile = read("a;b 1 5\na 2 2\n")
    assert (costs_of(profile), profile.total("before")) == ({"a": 2, "a;b": 5}, 3)


@pytest.mark.parametrize(
    ("counts", "values"),
    [
        (("1,5", "2"), [1.5, 2]),
        (("1.234,5", "2"), [1234.5, 2]),
        (("1,234,567", "2,000"), [1234567, 2000]),
        (("0,125", "1,000"), [0.125, 1]),
    ],
)
def test_numbers_in_other_locales(read, counts, values):
    assert read("a;b {}\na;c {}\n".format(*counts)).exclusive()[1:].tolist() == values


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a;b 1,234\na;c 2\n", "line 1: '1,234' may have a decimal mark or a thousands separator"),
        ("a;b 1\na;c 2\na;", "line 3 does not end in a count; the file may be cut short"),
        ("a;b 1\noops\na;c 2\n", "line 2 does not end in a count"),
        ("a;b 1\na;c -2\n", "line 2: the count is negative"),
        ("a;b 1\na;c 1.2.3\n", "line 2"),
        ("a;b 1e999\n", "not finite"),
    ],
)
def test_bad_lines_are_named(read, text, cause):
    with pytest.raises(pf.InputError, match=cause):
        read(text)


def test_a_stack_of_depth_100_000(read):
    profile = read("f;" * 99_999 + "g 3\n")
    assert profile.tree.depth.max() == 99_999
    assert pf.analysis.flat_profile(profile).rows() == [("g", 3, 3), ("f", 0, 3)]


def test_a_log_of_jobs_is_not_taken_for_stacks(read):
    with pytest.raises(pf.InputError) as caught:
        read("; Version: 2.2\n; Computer: a cluster\n1 0 5 60 4\n2 9 5 30 8\n")
    assert "count" not in caught.value.cause


def test_a_name_that_ends_in_a_number_is_not_written_as_a_differential(tmp_path):
    costs = {"step 1": 5, "step 2": 7}
    again = round_trip(tmp_path, folded, profile_of({name: [cost] for name, cost in costs.items()}))
    assert (tmp_path / "written").read_text() == "step 1; 5\nstep 2; 7\n"
    assert costs_of(again) == costs
