import gzip

import polars as pl
import pytest

import perfloom as pf
from tests.support.builders import costs_of
from tests.support.projections import FIRST, SECOND, START, STEP, STS


@pytest.fixture
def write(tmp_path):
    def write(first=FIRST, second=SECOND, sts=STS):
        (tmp_path / "app.v2.sts").write_text(sts)
        (tmp_path / "app.v2.projrc").write_text("RC_GLOBAL_END_TIME 200\n")
        (tmp_path / "app.v2.0.log").write_text("PROJECTIONS-RECORD 9\n" + first)
        if second is not None:
            (tmp_path / "app.v2.1.log.gz").write_bytes(
                gzip.compress(b"PROJECTIONS-RECORD\n" + second.encode())
            )
        return tmp_path

    return write


def microseconds(trace):
    return {path: round(time * 1e6) for path, time in costs_of(trace.to_profile()).items()}


def test_entry_methods_idle_time_and_packing(write):
    trace = pf.read_trace(write())
    assert microseconds(trace) == {START: 17, f"{START};Pack": 3, STEP: 51, "Idle": 35, "Unpack": 2}
    assert trace.frames.filter(kind="idle")["name"].to_list() == ["Idle"]
    assert (trace.format, trace.ranks, trace.extent, trace.warnings) == (
        "projections",
        2,
        (100_000, 200_000),
        (),
    )


def test_messages_find_their_receivers_and_a_broadcast_has_one_each(write):
    trace = pf.read_trace(write())
    sends, receives = trace.table("sends"), trace.table("receives")
    assert sends["time", "span", "peer", "bytes"].rows() == [
        (112_000, 0, 1, 96),
        (120_000, 0, 0, 80),
        (120_000, 0, 1, 80),
        (126_000, 0, None, 64),
    ]
    both = receives.join(sends, "link", "left", maintain_order="left")
    assert both["rank", "peer", "time", "time_right"].rows() == [
        (0, 0, 140_000, 120_000),
        (1, 0, 140_000, 112_000),
        (1, 0, 150_000, 120_000),
    ]


def test_the_old_version(write):
    sts = "VERSION 3.0\nMACHINE net-linux\nPROCESSORS 2\nCHARE 3 Hello\nENTRY CHARE 7 SayHi(int n) 3 2\nEND\n"
    first, second = "6 5\n1 3 7 10 4 0 104\n7 40\n", "6 5\n2 4 7 20 4 0 104\n3 0 7 32 4 0 0\n7 40\n"
    trace = pf.read_trace(write(first, second, sts) / "app.v2.sts")
    assert microseconds(trace) == {"Hello::SayHi(int n)": 12}
    assert trace.table("sends")["peer", "bytes"].rows() == [(1, 104)]


def test_user_events_nest_where_they_can(write):
    inside = "13 5 127 3 0\n100 4 115 4 0 0\n100 4 125 4 0 0\n98 4 128 5 0 0\n28 129 31st\n"
    later = "99 4 145 6 0 0\n32 146 -1 2.5e-05 0 9\n27 4096 147\n"
    trace = pf.read_trace(
        write(FIRST.replace("3 0 0 130", inside + "3 0 0 130").replace("3 0 1 150", later + "3 0 1 150"))
    )
    costs = microseconds(trace)
    assert (costs[START], costs[f"{START};time step"], costs[f"{START};time step;Pack"]) == (10, 7, 3)
    events = (
        trace.table("instants").join(trace.table("attributes"), ["location", "instant"], "left").sort("time")
    )
    assert events.filter(rank=0)[1:-1]["time", "name", "integer", "text"].rows() == [
        (127_000, "tick", None, None),
        (128_000, "time step", 17_000, None),
        (129_000, "note", None, "1st"),
    ]
    assert trace.table("samples")["counter", "value"].rows() == [("residual", 2.5e-5), ("memory", 4096)]
    assert trace.warnings == ()


def test_hardware_counters_are_charged_to_entry_methods(write):
    sts = STS.replace("END", "PAPI_EVENT 0 PAPI_L2_DCM\nPAPI_EVENT 1 PAPI_FP_OPS\nEND")
    first = "2 4 0 1 -1 0 0 0 0 0 0 0 5 10 100\n3 0 0 2 -1 0 0 5 13 150\n"
    first += "2 4 1 3 -1 0 0 0 0 0 5 20 200\n3 0 1 4 -1 0 0 5 21 900\n7 5\n"
    profile = pf.read_profile(write(first, "7 5\n", sts))
    assert costs_of(profile, "PAPI_FP_OPS") == {START: 50, STEP: 700}
    assert costs_of(profile, "PAPI_L2_DCM") == {START: 3, STEP: 1}


def test_a_missing_log_warns(write):
    assert pf.read_trace(write(second=None)).warnings == (
        "1 of 2 logs are missing; those of rank 0 are read",
    )


def test_a_cut_log_is_read_up_to_its_last_whole_line(write):
    trace = pf.read_trace(write(second=SECOND[: SECOND.index("19 137") + 5]))
    assert "rank 1: 1 log(s) are cut short" in trace.warnings[0]
    assert trace.to_profile().locations["complete"].to_list() == [True, False]
    assert microseconds(trace)["Idle"] == 35


def test_refusals(write, cli):
    assert "cut short" in cli("info", write(sts=STS[:-4])).refusal()
    folder = write()
    (folder / "app.v2.0.log").write_bytes(b"\x09\0\0\0\x06")
    assert "+binary-trace" in cli("info", folder).refusal()
    for log in folder.glob("*.log*"):
        log.unlink()
    assert "logs are missing" in cli("info", folder).refusal()


@pytest.mark.parametrize("name", ["hello-1darray", "hello-old", "pingpong"])
def test_real_logs_agree_with_a_plain_count(corpus, name):
    folder = corpus / "traces/projections" / name
    logs = [(gzip.open if path.suffix == ".gz" else open)(path, "rt") for path in folder.glob("*.log*")]
    records = [line.split() for log in logs for line in log]
    for log in logs:
        log.close()
    trace = pf.read_trace(folder)
    assert trace.counts["spans"] == sum(record[0] in ("2", "14", "16", "18", "98") for record in records)
    idle = sum(
        int(record[1]) * {"14": -1, "15": 1}[record[0]] for record in records if record[0] in ("14", "15")
    )
    assert (
        trace.table("spans").filter(name="Idle").select((pl.col("end") - pl.col("start")).sum()).item()
        == idle * 1000
    )
    receives = trace.table("receives")
    assert 0 < receives.height == receives.join(trace.table("sends"), "link").height


def test_a_log_of_differences_is_not_taken_for_times(write, cli):
    folder = write()
    (folder / "app.v2.0.log").write_text("PROJECTIONS-RECORD 9 DELTA\n" + FIRST)
    assert "+logDelta" in cli("info", folder).refusal()


def test_counters_in_the_symbols_do_not_widen_every_record(write, cli):
    counters = "".join(f"PAPI_EVENT {id_} C{id_}\n" for id_ in range(65))
    assert "65 PAPI counters" in cli("info", write(sts=STS.replace("END", counters + "END"))).refusal()


def test_a_statistic_may_have_a_decimal_comma(write):
    trace = pf.read_trace(write(FIRST.replace("7 200", "32 160 -1 2,5 0 9\n\n\n7 200")))
    assert (trace.table("samples")["value"].to_list(), trace.warnings) == ([2.5], ())


def test_a_repeated_event_number_does_not_repeat_its_deliveries(write):
    trace = pf.read_trace(write(FIRST.replace("1 5 1 126 2", "1 5 1 126 1")))
    assert trace.table("sends")["peer"].to_list() == [1, 0, 1, None]
