import csv

import pytest

import perfloom as pf
from tests.support.builders import costs_of
from tests.support.call_graphs import read_text
from tests.support.profile_files import APEX_HEADER, APEX_JSON, APEX_ROWS


def test_a_folder_with_a_json_file_for_each_rank(tmp_path):
    for rank in (2, 10):
        (tmp_path / f"tasktree.{rank}.json").write_text(APEX_JSON % (rank, rank, rank, rank / 2))
    profile = pf.read(tmp_path)
    assert (profile.format, profile.locations["rank"].to_list()) == ("apex", [2, 10])
    assert costs_of(profile) == {"APEX MAIN": 2, "APEX MAIN;solve": 12}
    assert (profile.total("calls"), profile.inclusive("longest call")[1]) == (14, 5)
    (tmp_path / "tasktree.2.json").write_text(APEX_JSON[:90])
    with pytest.raises(pf.InputError, match=r"tasktree\.2\.json"):
        pf.read(tmp_path)


def test_the_csv_file_of_all_ranks(tmp_path):
    (tmp_path / "apex_tasktree.csv").write_text(APEX_HEADER + APEX_ROWS)
    profile = pf.read(tmp_path)
    assert list(costs_of(profile).items()) == [
        ("APEX MAIN", 3 + 9),
        ("APEX MAIN;step<a, b>", 0),
        ("APEX MAIN;step<a, b>;task", 20),
        ("APEX MAIN;MPI_Send", 1),
    ]
    assert (profile.ranks, profile.total("Send Bytes"), profile.metric("Send Bytes").unit) == (2, 4096, "B")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (APEX_ROWS[:70], "line 3: it is cut short"),
        (APEX_ROWS.split("\n", 1)[1], "line 2: its task has no parent"),
    ],
)
def test_damaged_rows_are_named(tmp_path, cli, rows, cause):
    (tmp_path / "tree").write_text(APEX_HEADER + rows)
    assert cause in cli("top", tmp_path / "tree").refusal()


def test_a_task_that_never_finished_has_no_time(tmp_path):
    unfinished = '1,1,"[0]",1,"pending",1,0,9.0,0.0,0.0,9.0,0.0,0.0,\n'
    profile = read_text(tmp_path, APEX_HEADER + APEX_ROWS + unfinished)
    assert (costs_of(profile)["APEX MAIN"], costs_of(profile)["APEX MAIN;pending"]) == (3 + 9, 0)
    assert profile.total("calls") == 15
    tree = (APEX_JSON % (0, 0, 4, 0)).replace('"calls": 6', '"num threads": 0, "calls": 1')
    assert costs_of(read_text(tmp_path, tree)) == {"APEX MAIN": 1, "APEX MAIN;solve": 0}


def test_papi_counters_come_last_in_the_header_and_first_in_the_rows(tmp_path):
    rows = '0,0,0,0,"APEX MAIN",1,1,9,9,9,9,9,0,700,\n0,1,0,1,"MPI_Send",1,1,1,1,1,1,1,0,200,64\n'
    profile = read_text(tmp_path, APEX_HEADER.rstrip() + ',"PAPI_TOT_INS"\n' + rows)
    assert costs_of(profile, "PAPI_TOT_INS") == {"APEX MAIN": 500, "APEX MAIN;MPI_Send": 200}
    assert profile.total("Send Bytes") == 64


@pytest.mark.parametrize(("counters", "warnings"), [("", 0), (",8,16", 1)])
def test_a_rank_with_other_counters_than_the_first(tmp_path, counters, warnings):
    row = f'1,1,"[0]",1,"MPI_Recv",1,1,2.0,2.0,2.0,2.0,2.0,0.0{counters}\n'
    profile = read_text(tmp_path, APEX_HEADER + APEX_ROWS + row)
    assert (costs_of(profile)["APEX MAIN;MPI_Recv"], profile.total("Send Bytes")) == (2, 4096)
    assert len(profile.warnings) == warnings


def test_names_are_not_escaped(tmp_path):
    name = 'say "a,b" \\x'
    row = f'1,1,"[0]",1,"{name}",1,1,2.000000000,2.0,2.0,2.0,2.0,0.0,\n'
    for text in (APEX_HEADER + APEX_ROWS + row, (APEX_JSON % (0, 0, 2, 2)).replace("solve", name)):
        assert costs_of(read_text(tmp_path, text))[f"APEX MAIN;{name}"] == 2


def test_json_caps_times_so_the_csv_file_comes_first(tmp_path):
    capped = '"total time (inc)": 4.0, "num threads": 4, "calls": 6'
    (tmp_path / "tasktree.0.json").write_text((APEX_JSON % (0, 0, 4, 3)).replace('"calls": 6', capped))
    assert "caps" in pf.read(tmp_path).warnings[0]
    (tmp_path / "apex_tasktree.csv").write_text(APEX_HEADER + APEX_ROWS)
    assert costs_of(pf.read(tmp_path))["APEX MAIN;step<a, b>;task"] == 20


def test_a_rank_is_not_counted_twice(tmp_path, cli):
    for name in ("tasktree.0.json", "tasktree.0.json.bak"):
        (tmp_path / name).write_text(APEX_JSON % (0, 0, 1, 1))
    assert "the same rank as tasktree.0.json" in cli("top", tmp_path).refusal()


def test_a_table_from_a_spreadsheet(tmp_path):
    rows = [[*reversed(row), "remarks"] for row in csv.reader((APEX_HEADER + APEX_ROWS).splitlines())]
    text = "".join(";".join(row).replace(".", ",") + "\n" for row in rows)
    profile, plain = read_text(tmp_path, text), read_text(tmp_path, APEX_HEADER + APEX_ROWS)
    assert (costs_of(profile), set(profile.metrics)) == (costs_of(plain), set(plain.metrics))
