import pytest

import perfloom as pf
from tests.support import EXAMPLES
from tests.support.builders import TraceBuilder, profile_of
from tests.support.timelines import ring

COMMANDS = ("comm", "time-profile", "imbalance", "idle", "overlap", "iterations", "lateness", "runs")


def saved(data, path):
    pf.write(data, path)
    return path


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return saved(ring(slow=1), tmp_path_factory.mktemp("small") / "ring.perfloom")


@pytest.fixture(scope="module")
def wide():
    trace = ring(ranks=4096, steps=3, slow=3000)
    trace.to_profile()
    return trace


def test_the_json_of_each_command_has_the_constructed_answer(cli, small):
    def answer(command, *options):
        return cli("trace", command, small, "--json", *options).json

    comm = answer("comm", "--bins", 6)
    assert comm["matrix"][1] == {"sender": 1, "receiver": 2, "messages": 6, "bytes": 1506}
    assert [row["messages_sent"] for row in comm["over_time"]] == [4] * 6
    first = answer("time-profile", "--bins", 12)["rows"][0]
    assert (first["bin"], first["name"], first["share"]) == (0, "compute", 1)
    worst = next(row for row in answer("imbalance")["rows"] if row["name"] == "compute")
    assert (worst["outliers"], worst["excess"]) == ([1], pytest.approx(270e-9))
    assert answer("idle")["rows"][2]["mpi_wait_s"] == pytest.approx(420e-9)
    assert answer("idle", "--function", "MPI_Send", "--function", "MPI_Recv")["rows"][0][
        "idle_s"
    ] == pytest.approx(120e-9)
    assert answer("overlap")["rows"][1]["communication_s"] == pytest.approx(240e-9)
    loop = answer("iterations")
    assert (loop["call_path"], len(loop["rows"])) == (["main", "step"], 6)
    assert answer("iterations", "--region", "MPI_Recv", "--rank", 2)["rows"][0]["in_region_s"] == 70e-9
    assert answer("lateness")["causes"][0]["rank"] == 1


def test_runs_stand_side_by_side(cli, tmp_path):
    for ranks in range(2, 12):
        saved(ring(ranks, steps=ranks), tmp_path / f"{ranks}.perfloom")
    document = cli("trace", "runs", tmp_path, "--json").json
    assert document["columns"] == [str(ranks) for ranks in range(2, 12)]
    assert document["rows"][0]["values"] == pytest.approx([ranks * 100e-9 for ranks in range(2, 12)])
    assert "7 of 10 columns" in cli("trace", "runs", tmp_path).out


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("comm", "in blocks of 256 ranks"),
        ("time-profile", "compute"),
        ("imbalance", "rank 3000"),
        ("idle", "4,080 more"),
        ("overlap", "4,080 more"),
        ("lateness", "rank 3000 is latest"),
    ],
)
def test_4096_ranks_fit_a_screen(cli, wide, monkeypatch, command, shown):
    monkeypatch.setattr(pf, "read_trace", lambda path: wide)
    monkeypatch.setattr(pf, "read", lambda path: wide)
    lines = cli("trace", command, "wide", "--jobs", 1).out.splitlines()
    assert any(shown in line for line in lines)
    assert len(lines) <= 55
    assert max(len(line.rstrip()) for line in lines) <= 100


@pytest.mark.parametrize("command", COMMANDS)
def test_names_stay_text_and_a_missing_file_is_one_line(cli, tmp_path, command):
    builder = TraceBuilder(2)
    for rank in (0, 1) * 4:
        builder[rank].call("[red]\x1b[2J", 100 + rank)
        builder[rank].receive(0, 1, size=0) if rank else builder[rank].send(1, 1, size=0)
    outcome = cli("trace", command, saved(builder.build(), tmp_path / "odd.perfloom"))
    assert outcome.status == 0
    assert outcome.out and "\x1b" not in outcome.out
    assert "absent" in cli("trace", command, tmp_path / "absent").refusal()


@pytest.mark.parametrize("command", COMMANDS[:-1])
def test_what_the_input_cannot_answer_is_refused(cli, tmp_path, command):
    refusal = cli("trace", command, saved(profile_of({"main": 1}), tmp_path / "one.perfloom")).refusal()
    assert "one.perfloom" in refusal
    assert "needs a trace" in refusal or "record a run" in refusal
    if command != "time-profile":
        builder = TraceBuilder(1)
        builder[0].call("main", 5)
        assert (
            "record" in cli("trace", command, saved(builder.build(), tmp_path / "serial.perfloom")).refusal()
        )


@pytest.mark.parametrize("suffix", [".perfloom", ".prv", ".chrome.json"])
def test_a_cut_reads_back(cli, small, tmp_path, suffix):
    output = tmp_path / f"part{suffix}"
    written = cli("trace", "cut", small, "--start", "200ns", "--end", "0.6us", "-o", output, "--json").json
    assert (written["ranks"], written["messages"], written["duration_s"]) == (4, 8, 4e-7)
    piece = pf.read_trace(output)
    assert pf.analysis.comm_matrix(piece).row(0) == (0, 1, 2, 300)
    assert pf.analysis.flat_profile(piece).filter(name="MPI_Send")["exclusive"].item() == pytest.approx(8e-8)


def test_a_cut_by_rank_and_region(cli, tmp_path):
    source, output = EXAMPLES / "imbalance/traces/before", tmp_path / "part.perfloom"
    assert (
        "1 rank"
        in cli("trace", "cut", source, "--ranks", "1-1", "--region", "compute_forces", "-o", output).out
    )
    whole = pf.analysis.flat_profile(pf.read(source), ranks="each").filter(name="compute_forces", rank=1)
    assert pf.read_profile(output).total() == pytest.approx(whole["inclusive"].item())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "say what to keep"),
        (("--start", "5kB"), "not a time"),
        (("--end", "0"), "before its end"),
        (("--ranks", "3-1"), "not a list of ranks"),
        (("--ranks", "0-999999999"), "not a list of ranks"),
        (("--ranks", "2-7"), "no ranks 4-7"),
        (("--region", "MPI_Send", "--end", "5ns"), "keeps no events"),
    ],
)
def test_a_bad_cut_writes_nothing(cli, small, tmp_path, options, cause):
    assert cause in cli("trace", "cut", small, *options, "-o", tmp_path / "part.perfloom").refusal()
    assert list(tmp_path.iterdir()) == []


def test_a_cut_does_not_overwrite_its_input(cli, small):
    assert "is an input" in cli("trace", "cut", small, "--ranks", "0", "-o", small).refusal()
