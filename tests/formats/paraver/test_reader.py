import gzip
import os
import pickle
import re

import polars as pl
import pytest

import perfloom as pf
from perfloom.formats.paraver import lines
from tests.support import capped
from tests.support.builders import costs_of
from tests.support.paraver import HEADER, PCF, RECORDS


@pytest.fixture
def write(tmp_path):
    def write(records=RECORDS, header=HEADER, pcf=PCF, row=None):
        for suffix, text in ((".prv", header + records), (".pcf", pcf), (".row", row)):
            if text is not None:
                (tmp_path / f"run.4,b{suffix}").write_text(text)
        return tmp_path / "run.4,b.prv"

    return write


def one_thread(write, *records, end=100, comment=""):
    text = "".join(f"{record[0]}:1:1:1:1:{record[2:]}\n" for record in records)
    return pf.read_trace(write(text, f"#Paraver (1/1/24 at 1:00):{end}_ns:1(1):1:1(1:1),0\n{comment}"))


def spans(trace):
    return trace.table("spans").select("name", "start", "end", "parent").rows()


def test_time_outside_regions_is_named_by_its_state(write):
    trace = pf.read_trace(write())
    costs = {name: round(time * 1e9) for name, time in costs_of(trace.to_profile()).items()}
    assert costs == {
        "(computation)": 560,
        "MPI_Isend": 20,
        "MPI_Irecv": 10,
        "MPI_Wait": 210,
        "(I/O)": 100,
        "MPI_Bcast": 1100,
    }
    assert trace.table("states").filter(rank=0).select("start", "end", "name").rows() == [
        (0, 100, "Running"),
        (100, 120, "Immediate Send"),
        (120, 500, "Running"),
        (500, 1000, "Group Communication"),
    ]
    assert (trace.format, trace.ranks, trace.warnings) == ("paraver", 2, ())


def test_a_message_is_tied_to_the_calls_at_both_ends(write):
    trace = pf.read_trace(write())
    (send,), (receive,) = trace.table("sends").to_dicts(), trace.table("receives").to_dicts()
    names = {(rank, span): name for rank, span, name in trace.table("spans")["rank", "span", "name"].rows()}
    assert (names[0, send["span"]], send["wait_span"], send["time"], send["peer"]) == (
        "MPI_Isend",
        None,
        100,
        1,
    )
    assert (names[1, receive["span"]], names[1, receive["wait_span"]]) == ("MPI_Irecv", "MPI_Wait")
    assert (receive["time"], receive["peer"], receive["tag"], receive["bytes"]) == (290, 0, 7, 4096)
    assert send["link"] == receive["link"] is not None


def test_every_member_of_a_collective_learns_its_root(write):
    trace = pf.read_trace(write())
    columns = ("rank", "start", "end", "operation", "communicator", "root", "sent", "received")
    assert trace.table("collectives").select(columns).rows() == [
        (0, 500, 1000, "bcast", 1, 1, 0, 64),
        (1, 400, 1000, "bcast", 1, 1, 64, 0),
    ]
    assert [(each.name, each.ranks.tolist()) for each in trace.communicators] == [
        ("MPI_COMM_WORLD", [0, 1]),
        ("communicator 2", [1, 0]),
    ]


def test_roots_are_not_guessed_where_a_cut_splits_a_collective(write):
    extra = "2:1:1:1:1:10:50000002:7:50100004:2\n2:1:1:1:1:20:50000002:0\n"
    trace = pf.read_trace(write("#2022:CUTTER:ORIGINAL:x\n" + extra + RECORDS))
    assert trace.table("collectives")["root"].to_list() == [None, None, 1]


def test_a_counter_is_charged_to_what_ran_before_its_reading(write):
    trace = pf.read_trace(write())
    charged = {name: value for name, value in costs_of(trace.to_profile(), "PAPI_TOT_INS").items() if value}
    assert charged == {"(computation)": 4700, "MPI_Isend": 20, "MPI_Bcast": 5}
    assert [(each.name, each.mode) for each in trace.counters] == [
        ("PAPI_TOT_INS", "increase"),
        ("Absolute PAPI_TOT_INS", "level"),
    ]


def test_impossible_readings_are_pointed_out(write):
    trace = one_thread(write, "1:0:100:1", "2:100:42000050:140023815294363:42001031:5")
    assert trace.warnings == ("rank 0: 1 reading(s) of PAPI_TOT_INS are too large to be true",)
    assert trace.counters[1].name == "LLC_MISSES"


def test_callers_describe_their_call_and_other_events_are_instants(write):
    trace = pf.read_trace(write())
    assert trace.table("instants").select("time", "name").rows() == [(200, "Phase")]
    assert trace.table("attributes").select("span", "instant", "name", "integer", "text").rows() == [
        (1, None, "Caller at level 1", None, "__solver_module_MOD_solve"),
        (None, 0, "value", 2, None),
        (None, 0, "label", None, "warm-up"),
    ]


def test_user_functions_nest_and_a_held_lock_is_no_region(write):
    events = ("10:60000019:3", "20:60000019:3", "30:60000006:3", "35:60000006:6", "40:60000019:0")
    events += ("50:60000006:5", "55:60000006:0", "90:60000019:0")
    trace = one_thread(write, "1:0:100:1", *(f"2:{event}" for event in events))
    assert spans(trace) == [
        ("(computation)", 0, 10, None),
        ("main", 10, 90, None),
        ("main", 20, 40, 1),
        ("OpenMP lock", 30, 35, 2),
        ("OpenMP unlock", 50, 55, 1),
        ("(computation)", 90, 100, None),
    ]
    assert trace.warnings == ()


def test_a_value_ends_the_one_before_where_no_zero_does(write):
    trace = one_thread(write, "2:0:50000001:2", "2:30:50000001:5", "2:60:50000001:2", "2:100:50000001:0")
    assert spans(trace) == [
        ("MPI_Recv", 0, 30, None),
        ("MPI_Wait", 30, 60, None),
        ("MPI_Recv", 60, 100, None),
    ]


def test_stray_leaves_warn_unless_the_trace_is_chopped(write):
    records = ("1:0:40:3", "2:40:50000001:0", "1:40:100:1")
    assert "1 leave event(s)" in one_thread(write, *records).warnings[0]
    chopped = one_thread(write, *records, comment='#20220121:CUTTER:ORIGINAL:"a.prv":1:2:3\n')
    assert chopped.warnings == ()
    assert spans(chopped) == [("(Waiting a message)", 0, 40, None), ("(computation)", 40, 100, None)]
    assert chopped.frames.filter(kind="idle")["name"].to_list() == ["(Waiting a message)"]


def test_a_header_without_a_unit_means_microseconds(write):
    trace = pf.read_trace(write(header=HEADER.replace("_ns", "")))
    assert trace.extent == (0, 1_000_000)
    assert trace.table("receives")["time"].to_list() == [290_000]


def test_applications_that_work_have_ranks_and_samplers_have_none(write):
    header = "#Paraver (1/1/24 at 1:00):100_ns:2(3,2):3:1(2:1):1(1:1),2(1:2,1:2),0\n"
    records = "1:1:1:1:1:0:100:1\n1:2:1:1:2:0:50:1\n1:3:2:1:1:0:100:1\n2:3:2:1:1:50:46096880:9\n"
    records += "3:1:1:1:1:10:10:5:3:2:1:20:20:8:0\n"
    names = "THREAD 1.1.1\nCUDA-D1.S1\nTHREAD 2.1.1\nleft\nright\n"
    row = f"LEVEL NODE SIZE 2\nn1\nn2\n\nLEVEL THREAD SIZE 5\n{names}"
    trace = pf.read_trace(write(records, header, row=row))
    assert trace.locations.select("rank", "thread", "kind", "name", "host").rows() == [
        (0, 0, "thread", None, "n1"),
        (0, 1, "stream", "CUDA-D1.S1", "n1"),
        (1, 0, "thread", "left", "n2"),
        (2, 0, "thread", "right", "n2"),
        (None, 0, "sampler", None, "n1"),
    ]
    assert trace.table("sends")["peer"].to_list() == [2]


def test_a_missing_pcf_gives_the_standard_names_and_a_warning(write):
    trace = pf.read_trace(write(pcf=None))
    assert trace.warnings == (
        "run.4,b.pcf is missing, so 10 event type(s), 2 of them counters, and 6 state(s) "
        "have Extrae's standard names or only numbers",
    )
    assert costs_of(trace.to_profile(), "PAPI_TOT_INS")["MPI_Isend"] == 20


def test_counts_in_the_header_allocate_nothing(write):
    trace = pf.read_trace(write(RECORDS + "1:1:1:9:1:0:5:1\n", HEADER.replace("(1:1,", "(16000000:1,")))
    assert trace.locations.height == 2
    assert trace.warnings == ("1 thread(s) that the header does not declare are left out",)


def tables(trace):
    names = ("spans", "states", "sends", "receives", "collectives", "samples", "instants", "attributes")
    return [trace.table(name).drop("link", strict=False).rows() for name in names]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: ("mpi2prv: done\n" + text.replace("\n", " \n\n")).encode(),
        lambda text: text.rstrip().encode(),
        lambda text: (text + "# a comment\n4:1:1:1:1:500:1:0:64:7:1\n").encode(),
        lambda text: (HEADER + "".join(sorted(RECORDS.splitlines(True), key=lambda line: line[0]))).encode(),
    ],
)
def test_other_ways_to_save_it_read_alike(write, save):
    path = write()
    expected = tables(pf.read_trace(path))
    path.write_bytes(save(path.read_text()))
    trace = pf.read_trace(path)
    assert (tables(trace), trace.warnings) == (expected, ())


@pytest.mark.parametrize("size", [7, 64])
def test_blocks_may_end_anywhere_and_the_loader_travels(write, monkeypatch, size):
    expected = pf.read_trace(write())
    monkeypatch.setattr(lines, "_BLOCK_BYTES", size)
    trace = pf.read_trace(write())
    assert tables(trace) == tables(expected)
    copy = pickle.loads(pickle.dumps(trace.load))  # noqa: S301
    assert copy(0).sends.link.tolist() == expected.part(1).receives.link.tolist()


@pytest.mark.parametrize("value", [0, 31, 32, 2**53 - 1, 2**53, 2**63 - 1, -1, -(2**63)])
def test_values_keep_all_their_bits(write, value):
    assert one_thread(write, f"2:100:77:{value}").table("attributes")["integer"].to_list() == [value]


def test_a_cut_line_is_dropped_with_a_warning(write):
    trace = pf.read_trace(write(RECORDS[: RECORDS.index(":1000:1000:2") + 3]))
    assert trace.warnings[0] == "the file is cut short: its records end at 120 ns of 1 µs"
    assert trace.table("samples")["value"].to_list() == [700, 20]
    assert not trace.locations["complete"].any()


def test_a_cut_between_lines_is_noticed(write):
    assert "may be cut short" in pf.read_trace(write(RECORDS[: RECORDS.index("1:2:1:2:1:400")])).warnings[0]


def test_damaged_lines_are_counted(write):
    trace = pf.read_trace(write("1:1:1:1:1:9:5:1\n2:1:1:1:1:x\n2:1:0:1:1:5:1:1\n" + RECORDS))
    assert trace.warnings == ("3 line(s) are no Paraver records and were skipped; the first is line 4",)


@pytest.mark.parametrize(
    ("header", "cause"), [(HEADER, "has no records"), (HEADER[:45], "header is cut short")]
)
def test_refusals(write, cli, header, cause):
    assert cause in cli("info", write("", header)).refusal()


def test_epoch_has_its_published_useful_time_and_instructions(corpus):
    published = (corpus / "traces/paraver/epoch-modelfactors/modelfactors.csv").read_text()
    profile = pf.read_profile(corpus / "traces/paraver/epoch-4proc")
    # Where a call has no length, two readings share a time. Both count for the burst here, one in Paraver.
    for row, metric, factor, tolerance in (
        ("duration", "time", 1e6, 1e-9),
        ("instructions", "PAPI_TOT_INS", 1, 1e-4),
    ):
        expected = float(re.search(rf"#Useful {row} \(total\);.*", published)[0].split(";")[3])
        assert costs_of(profile, metric)["(computation)"] * factor == pytest.approx(expected, rel=tolerance)


def test_real_messages_end_in_the_calls_that_receive(corpus):
    runs = sorted(corpus.glob("traces/paraver-runs/*/*.prv.gz"))
    calls = set()
    for trace in map(pf.read_trace, runs):
        assert trace.warnings == ()
        names = trace.table("spans").select("location", "span", "name")
        ends = trace.table("receives").join(names, ["location", "span"], "left")
        ends = ends.join(names.with_columns(wait_span=pl.col("span")), ["location", "wait_span"], "left")
        calls |= set(ends["name", "name_right"].rows())
    assert calls == {("MPI_Recv", "MPI_Recv"), ("MPI_Irecv", "MPI_Test"), ("MPI_Irecv", "MPI_Waitall")}


def test_an_event_with_decimals_is_a_level(write):
    pcf = PCF + "EVENT_TYPE\n0 94000002 Bandwidth (GB/s)\nPRECISION 2\n"
    trace = pf.read_trace(write("2:1:1:1:1:1000:94000002:1250\n", pcf=pcf))
    assert trace.table("samples")["counter", "value"].rows() == [("Bandwidth (GB/s)", 12.5)]
    assert trace.counters[0].mode == "level"


def test_a_number_beyond_64_bits_does_not_wrap_around(write):
    trace = one_thread(write, f"2:{2**64 + 5}:77:1", f"2:100:77:{2**64 - 1}")
    assert trace.table("instants")["time"].to_list() == [100]
    assert trace.warnings == ("1 line(s) are no Paraver records and were skipped; the first is line 2",)


def test_communicators_in_capitals_and_with_long_ids(write):
    header = HEADER + "C:1:1140850688:1:2\nc:1:7:1:1\nI:1:8:1140850688:1:7:1\n"
    trace = pf.read_trace(write(header=header))
    assert [each.ranks.tolist() for each in trace.communicators[2:]] == [[1], [0], [1, 0]]


def test_an_intercommunicator_is_no_side_of_another(write):
    trace = pf.read_trace(write(header=HEADER + "i:1:2:2:1:2:1\n" * 20))
    assert len(trace.communicators[1].ranks) == 4


def test_a_type_that_is_declared_again_gains_names(write):
    pcf = PCF + "EVENT_TYPE\n0 77 Other\n0 1000 Stage\nVALUES\n5 last\n18446744073709551615 top\n"
    trace = pf.read_trace(write("2:1:1:1:1:1000:1000:2:1000:5:77:18446744073709551615\n", pcf=pcf))
    assert trace.table("instants")["name"].to_list() == ["Stage", "Stage", "Other"]
    assert trace.table("attributes")["text"].drop_nulls().to_list() == ["warm-up", "last", "top"]


def test_a_blank_name_in_the_row_file_keeps_its_place(write):
    trace = pf.read_trace(write(row="LEVEL THREAD SIZE 2\n\nsecond\n\nLEVEL NODE SIZE 2\n\nn1\n\nn2\n"))
    assert trace.locations["name", "host"].rows() == [(None, "n1"), ("second", "n2")]


@pytest.mark.parametrize("heading", ["LEVEL\xa0NODE SIZE\xa02", "LEVEL NODE SIZE 2 hosts"])
def test_a_heading_of_the_row_file_may_be_untidy(write, heading):
    trace = pf.read_trace(write(row=f"{heading}\nn1\nn2\n"))
    assert (trace.locations["host"].to_list(), trace.warnings) == (["n1", "n2"], ())


def test_a_row_file_that_names_nothing_gets_a_warning(write):
    (warning,) = pf.read_trace(write(row="n1\nn2\n")).warnings
    assert "run.4,b.row has no LEVEL line" in warning


def test_openacc_constructs_are_spans(write):
    pcf = "EVENT_TYPE\n0 66000000 OpenACC\nVALUES\n13 acc_ev_compute_construct\n"
    trace = pf.read_trace(write("2:1:1:1:1:5:66000000:13\n2:1:1:1:1:1000:66000000:0\n", pcf=pcf))
    assert spans(trace) == [("acc_ev_compute_construct", 5, 1000, None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lambda: HEADER + "2:1:1:1:1:5" + ":1" * lines.LONGEST_LINE, "a line of over 16 MiB"),
        (lambda: HEADER.replace("(1:1,", "(" + "1:1," * 2**20), "1,048,577 tasks"),
        (lambda: HEADER.replace(",2\n", ",1(1:1)" * 2**15 + "\n"), "32,769 applications"),
        (lambda: HEADER + "#\n" * 2**21, "lines are no records"),
    ],
)
def test_limits(write, cli, text, cause):
    assert cause in cli("info", write("", text())).refusal()


def test_intercommunicators_cannot_stand_for_a_billion_members(write):
    joined = "".join(f"i:1:{id_}:3:1:3:1\n" for id_ in range(4, 2**13))
    header = HEADER + f"c:1:3:{2**16}" + ":1" * 2**16 + "\n" + joined
    assert "intercommunicators, and the limit is 67,108,864" in capped.refusal("info", write(header=header))


def test_a_type_cannot_be_declared_again_without_end(write):
    values = "".join(f"{value} name\n" for value in range(2**14))
    again = "EVENT_TYPE\n0 1000 Phase\n"
    path = write(pcf=f"{again}VALUES\n{values}" + again * 2**16)
    assert "twice in its .pcf file, and the limit is 8,388,608" in capped.refusal("info", path)


def test_too_many_counters_are_refused(write, cli):
    records = "".join(f"2:1:1:1:1:5:{42_000_000 + number}:1\n" for number in range(10_001))
    assert "10,001 counters, and the limit is 10,000" in cli("info", write(records, pcf=None)).refusal()


def test_a_line_without_end_is_refused_in_little_memory(tmp_path):
    path = tmp_path / "run.prv"
    with path.open("w") as file:
        file.write(HEADER)
        file.truncate(4 * capped.MEMORY)
    assert "a line of over 16 MiB" in capped.refusal("info", path)


def test_a_rank_far_out_is_not_padded_up_to(tmp_path):
    (tmp_path / "events.csv").write_text("Timestamp (s),Event Type,Name,Process\n0,Instant,a,2000000000\n")
    with pytest.raises(pf.PerfloomError, match="rank 2,000,000,000"):
        pf.write(pf.read(tmp_path / "events.csv"), tmp_path / "run.prv")


def test_a_warning_may_name_a_file_in_latin1(write):
    path = write(pcf=None)
    path = path.rename(path.with_name(os.fsdecode(b"r\xe9s.prv")))
    assert pf.read(path).warnings[0].startswith("rés.pcf is missing")
