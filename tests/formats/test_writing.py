import bz2
import csv
import gzip
import lzma
import shutil
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import perfloom as pf
from perfloom.formats import tabular
from perfloom.formats.writing import WRITERS
from tests.support import DATA, EXAMPLES
from tests.support.builders import TraceBuilder, costs_of, profile_of
from tests.support.saved import sample_ensemble, sample_profile

TRACE = EXAMPLES / "imbalance/traces/before"
COSTS = {"main": [1.0, 2.0], "main;solve": [3.0, 0.0]}


def rows_of(path):
    with path.open(newline="") as text:
        return list(csv.DictReader(text))


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"csv", "parquet"}))
@pytest.mark.parametrize("compression", ["", ".gz"])
def test_each_suffix_gives_its_format_with_the_same_costs(name, compression, tmp_path):
    trace, path = pf.read(TRACE), tmp_path / f"out{WRITERS[name].suffixes[0]}{compression}"
    pf.write(trace, path)
    again, top = pf.read_profile(path), pf.analysis.top(trace, n=1)
    assert again.format == name
    share = pf.analysis.flat_profile(again).filter(name=top.rows["name"][0])["exclusive"][0] / again.total()
    assert share == pytest.approx(top.rows["exclusive"][0] / top.total, rel=0.01)


@pytest.mark.parametrize(("suffix", "codec"), [(".gz", gzip), (".xz", lzma), (".bz2", bz2)])
@pytest.mark.parametrize("name", ["a.csv", "a.folded", "a.parquet"])
def test_compressed_output_is_the_plain_output(name, suffix, codec, tmp_path):
    for path in (name, name + suffix):
        pf.write(profile_of(COSTS), tmp_path / path)
    assert codec.decompress((tmp_path / (name + suffix)).read_bytes()) == (tmp_path / name).read_bytes()


@pytest.mark.parametrize(
    ("data", "name", "options", "cause"),
    [
        (sample_profile, "a.json", {}, "its suffix names no format"),
        (sample_profile, "a.csv", {"format": "xls"}, "no writer for 'xls'; there are: perfloom, csv"),
        (sample_profile, "a.prv", {}, "needs a trace"),
        (sample_profile, "a.pb.xz", {}, "only be compressed as .gz"),
        (sample_profile, "a.perfloom", {"metric": "time"}, "keeps all metrics"),
        (sample_profile, "a.csv.gz", {"metric": "tim"}, "there is no metric 'tim'; there are: 'time'"),
        (sample_profile, "a.folded", {"metric": "peak"}, "needs a metric that adds up"),
        (sample_profile, "a.folded", {"metric": "change"}, "cannot hold the negative"),
        (sample_profile, "a.folded", {"metric": "unused"}, "zero everywhere"),
        (sample_ensemble, "a.folded", {}, "holds one run; for an ensemble, use: perfloom, csv, parquet"),
        (dict, "a.csv", {}, "not a dict"),
    ],
)
def test_a_refusal_leaves_the_old_file(data, name, options, cause, tmp_path):
    (tmp_path / name).write_text("old")
    with pytest.raises(pf.UsageError, match=cause):
        pf.write(data(), tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("costs", "text", "note"),
    [
        ({"a": 3, "a;b": 0, "a;b;c": 12}, "a 3\na;b;c 12\n", None),
        ({"a": 0.49, "a;b": 0.002}, "a 490\na;b 2\n", "times 1,000, so milliseconds"),
        ({"a": 1 / 3, "b": 20}, "a 333333\nb 20000000\n", "times 1,000,000, so microseconds"),
        ({"a": 1, "a;b": 1e-17}, "a 1\n", None),
    ],
)
def test_folded_stacks_scale_fractions_and_say_so(costs, text, note, tmp_path):
    notes = pf.write(profile_of(costs), tmp_path / "a.folded")
    assert (tmp_path / "a.folded").read_text() == text
    assert notes == ((f"the counts are 'time' {note}",) if note else ())


@given(
    costs=st.dictionaries(
        st.lists(st.sampled_from(["a", "b c", "d<e>"]), min_size=1, max_size=4).map(";".join),
        st.floats(1e-6, 1e3),
        min_size=1,
    )
)
def test_folded_stacks_keep_every_cost_to_three_digits(costs, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "a.folded"
    notes = pf.write(profile_of({f"main;{stack}": cost for stack, cost in costs.items()}), path)
    factor = int(notes[0].split()[5].replace(",", "")) if notes else 1
    again = {stack[5:]: count / factor for stack, count in costs_of(pf.read(path)).items() if count}
    assert again == pytest.approx(costs, rel=1e-3)


def test_folded_stacks_change_names_that_would_break_a_line(tmp_path):
    notes = pf.write(sample_profile(), tmp_path / "a.folded")
    assert (tmp_path / "a.folded").read_text().splitlines()[-1] == "main;naïve:  7000000"
    assert "1 name(s)" in notes[1]


def test_folded_stacks_of_depth_100_000(tmp_path):
    stack = ";".join(["f"] * 100_000)
    pf.write(profile_of({stack: 2}), tmp_path / "a.folded")
    assert (tmp_path / "a.folded").read_text() == f"{stack} 2\n"


def test_a_profile_as_a_table(tmp_path):
    for name in ("a.csv", "a.parquet"):
        pf.write(profile_of(COSTS), tmp_path / name)
    for table in (pl.read_csv(tmp_path / "a.csv"), pl.read_parquet(tmp_path / "a.parquet")):
        assert table.select("name", "parent", "rank", "time", "time (inc)").rows() == [
            ("main", None, 0, 1, 4),
            ("main", None, 1, 2, 2),
            ("solve", 0, 0, 3, 3),
        ]


@pytest.mark.parametrize("piece_rows", [1, 100])
def test_a_trace_as_a_table_of_spans(piece_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(tabular, "_PIECE_ROWS", piece_rows)
    builder = TraceBuilder(3)
    builder[0].call("a", 5)
    builder[2].call("b", 7)
    for name in ("a.csv", "a.parquet"):
        pf.write(builder.build(), tmp_path / name)
    for table in (pl.read_csv(tmp_path / "a.csv"), pl.read_parquet(tmp_path / "a.parquet")):
        assert table.select("rank", "name", "start", "end").rows() == [(0, "a", 0, 5), (2, "b", 0, 7)]


def test_an_ensemble_as_a_table_has_the_facts_that_differ(tmp_path):
    runs = pf.Ensemble([profile_of(COSTS)] * 2).with_metadata({"name": ["x", "y"], "same": 1})
    pf.write(runs, tmp_path / "a.csv")
    last = rows_of(tmp_path / "a.csv")[-1]
    assert last == {
        **{"run": "1", "path": "", "ranks": "2", "node": "1", "parent": "0", "name": "solve"},
        **{"time": "1.5", "time (inc)": "1.5", "name (metadata)": "y"},
    }


def test_no_text_in_csv_is_a_formula(tmp_path):
    profile = profile_of(dict.fromkeys(["=1+1", "@a", " -b", "\tc", 'operator=,"\n'], -1.0))
    profile = replace(profile, values={pf.Metric("+cost", signed=True): profile.cells()})
    notes = pf.write(profile, tmp_path / "a.csv")
    rows = rows_of(tmp_path / "a.csv")
    assert [row["name"] for row in rows] == ["'=1+1", "'@a", "' -b", "'\tc", 'operator=,"\n']
    assert rows[0]["'+cost"] == "-1.0"
    assert notes[0].startswith("6 cell(s)")


def test_convert_tells_the_factor(cli, tmp_path):
    outcome = cli("convert", TRACE, "-o", tmp_path / "stacks.txt", "--to", "folded", "--json")
    assert (outcome.json["format"], outcome.json["kind"]) == ("folded", "trace")
    assert "so nanoseconds" in outcome.err
    assert outcome.json["notes"][0] in outcome.err


def test_convert_gathers_several_runs(cli, tmp_path):
    profile, path = DATA / "saved/profile-v1.perfloom", tmp_path / "all.perfloom"
    assert cli("convert", TRACE, profile, "-o", path, "--json").json["runs"] == 2
    assert pf.read_ensemble(path).metadata["format"].to_list() == ["otf2", "perfloom"]


def test_convert_never_overwrites_an_input(cli, tmp_path):
    folder = shutil.copytree(TRACE, tmp_path / "trace")
    (stacks := tmp_path / "a.row").write_text("main;solve 1\n")
    (link := tmp_path / "link").symlink_to(stacks)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    anchor = folder / "eztrace_log.otf2"
    for source, target in [
        (stacks, stacks),
        (stacks, link),
        (tmp_path / "*.row", stacks),
        (folder, anchor),
        (anchor, folder / "eztrace_log.def"),
        (anchor, folder / "eztrace_log/0.evt"),
    ]:
        assert "not overwritten" in cli("convert", source, "-o", target, "--to", "csv").refusal()
    assert before == {path: path.read_bytes() for path in before}


def test_convert_names_an_output_that_cannot_be_written(cli, tmp_path):
    assert "cannot be written" in cli("convert", TRACE, "-o", tmp_path / "absent/a.csv").refusal()


def test_convert_lists_the_warnings_of_its_input(cli, tmp_path):
    outcome = cli("convert", EXAMPLES / "imbalance/traces/before", "-o", tmp_path / "a.csv", "--json")
    (warning,) = outcome.json["warnings"]
    assert "cut to nest" in warning and warning in outcome.err
