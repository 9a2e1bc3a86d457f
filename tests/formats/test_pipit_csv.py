import pytest

import perfloom as pf
from tests.support import EXAMPLES, need_module
from tests.support.builders import costs_of

TABLE = """\
Timestamp (s), Event Type, Name, Process
0, Enter, main(), 0
0.5, Enter, "solve(int, int)", 0
2.25, Leave, "solve(int, int)", 0
4, Leave, main(), 0
1, Enter, Idle, 3
1.5, Instant, saved, 3
2, Leave, Idle, 3
"""
COSTS = {"main()": 2.25, "main();solve(int, int)": 1.75, "Idle": 1}
HEADER, *ROWS = TABLE.splitlines(keepends=True)


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "events.csv").write_text(text, encoding, newline="")
        return tmp_path / "events.csv"

    return write


def test_spans_instants_and_ranks(write):
    trace = pf.read_trace(write(TABLE))
    assert costs_of(trace.to_profile()) == COSTS
    assert (trace.format, trace.locations["rank"].to_list(), trace.warnings) == ("pipit-csv", [0, 3], ())
    assert trace.table("instants")["time", "span", "name"].rows() == [(1_500_000_000, 0, "saved")]
    assert trace.frames.filter(kind="idle")["name"].to_list() == ["Idle"]


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace(", ", ";").replace("int;", "int, ").replace(".", ","),
        TABLE.replace(", ", "\t").replace("int\t", "int, ").replace("\n", "\r\n"),
        "My trace,,,\n\n" + HEADER + ",,,\n".join(ROWS) + "\n",
        "TIMESTAMP [S],event_type,name,PROCESS\n" + "".join(ROWS).replace("Enter", "ENTER"),
        HEADER + "".join(reversed(ROWS)),
        HEADER + "".join(ROWS[:4]) + HEADER + "".join(ROWS[4:]),
        "," + HEADER + "".join(f"{number},{row}" for number, row in enumerate(ROWS)),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_other_ways_to_save_it_read_alike(write, text, encoding):
    profile = pf.read_profile(write(text, encoding))
    assert costs_of(profile) == COSTS
    assert [metric.name for metric in profile.metrics] == ["time", "visits"]


def test_nanoseconds_keep_every_digit_and_threads_are_locations(write):
    now = 1_700_000_000_123_456_789
    rows = [
        f"{now + at},{kind},f,{thread},0\n"
        for thread in (70, 8)
        for at, kind in ((0, "Enter"), (thread, "Leave"))
    ]
    trace = pf.read_trace(write("Timestamp (ns),Event Type,Name,Thread,Process\n" + "".join(rows)))
    assert trace.table("spans")["location", "start", "end"].rows() == [(0, now, now + 8), (1, now, now + 70)]


def test_further_columns_of_numbers_are_counters(write):
    rows = "0,Enter,a,0,100,9,5\n1,Enter,b,0,130,7,1\n2,Leave,b,0,200,8,\n5,Leave,a,0,201,9,\n"
    trace = pf.read_trace(write("Timestamp (ms),Event Type,Name,Process,PAPI_TOT_CYC,load,time.inc\n" + rows))
    assert [(each.name, each.mode) for each in trace.counters] == [
        ("PAPI_TOT_CYC", "total"),
        ("load", "level"),
    ]
    assert costs_of(trace.to_profile(), "PAPI_TOT_CYC") == {"a": 31, "a;b": 70}


def test_the_table_of_a_real_trace_reads_back_with_its_messages(tmp_path):
    need_module("pandas")
    trace = pf.read_trace(EXAMPLES / "imbalance/traces/before")
    trace.to_pandas().to_csv(tmp_path / "events.csv")
    copy = pf.read_trace(tmp_path / "events.csv")
    assert costs_of(copy.to_profile()) == costs_of(trace.to_profile())
    for name, span in (("sends", "span"), ("receives", "wait_span")):
        columns = ("rank", "time", span, "peer", "tag", "bytes")
        assert copy.counts[name] > 0 and sorted(copy.table(name)[columns].rows()) == sorted(
            trace.table(name)[columns].rows()
        )


def test_what_pipit_makes_of_hpctoolkit_has_loops_and_numbers_that_count_nothing(write):
    header = (
        "Timestamp (ns),Event Type,Name,Thread,Process,Core,Host,Source File Line Number,Calling Context ID\n"
    )
    rows = ("0,Enter,f", "1,Loop Enter,f", "2,Enter,g", "5,Leave,g", "6,Loop Leave,f", "8,Leave,f")
    trace = pf.read_trace(write(header + "".join(f"{row},0,0,2,8323329,14,7\n" for row in rows)))
    assert (costs_of(trace.to_profile()), trace.counters) == ({"f": 5e-9, "f;g": 3e-9}, ())


def test_a_counter_with_a_bad_cell_is_left_out_with_a_warning(write):
    rows = "0,Enter,a,0,1,x\n1,Instant,b,0,#REF!,y\n2,Leave,a,0,3,z\n"
    trace = pf.read_trace(write("Timestamp (ms),Event Type,Name,Process,load,remark\n" + rows))
    assert trace.warnings == ("the column 'load' is left out: line 3: '#REF!' is not a number",)


def test_a_heading_may_look_like_a_pattern(write):
    rows = "0,Enter,a,0,1,x\n2,Leave,a,0,3,y\n"
    profile = pf.read_profile(write("Timestamp (ms),Event Type,Name,Process,*,^a.*$\n" + rows))
    assert costs_of(profile, "*") == {"a": 2}


def test_only_plain_digits_are_a_peer(write):
    trace = pf.read_trace(write(HEADER.strip() + ",Attributes\n0,Instant,MpiSend,0,{'receiver': ٣}\n"))
    assert trace.table("sends")["peer"].to_list() == [None]


def test_a_region_left_open_warns(write):
    assert "1 region(s) were never left" in pf.read_trace(write(TABLE.replace(ROWS[3], ""))).warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER, "has no events"),
        (TABLE.replace("Process", "Rank"), "needs a column 'Process'"),
        (TABLE.replace("2.25", "#VALUE!"), "line 4: '#VALUE!' is not a number"),
        (TABLE.replace(" (s)", ""), "no known unit"),
        (TABLE[:-5], "line 8: the process is missing"),
        (TABLE.replace("4, Leave", "4, Exit"), "line 5: the event type"),
        (TABLE.replace("2.25", "soon"), "line 4: 'soon' is not a number"),
        (TABLE.replace("2.25", "1e300"), "line 4: a number is out of range"),
        (TABLE.replace('"', ""), "line 3: there are more cells than headings"),
        (TABLE[: TABLE.index("int)")], "cut short"),
        (TABLE.replace(", 3\n", ", -3\n"), "a rank is out of range"),
        (TABLE.replace(", 3\n", ", 2.5\n"), "line 6: a process or thread is no whole number"),
        (HEADER.strip() + ",x" * 5000 + "\n0" * 5000, "far fewer cells than its header"),
    ],
    ids=lambda text: text[-30:],
)
def test_refusals(write, cli, text, cause):
    assert cause in cli("info", write(text)).refusal()


def test_pipits_own_example(corpus):
    costs = costs_of(pf.read_profile(corpus / "traces/csv/foo-bar"))
    assert (costs["main()"], costs["main();bar()"], costs["main();foo();baz()"]) == (100, 26, 10)
