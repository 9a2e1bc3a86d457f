import gzip
import json
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import perfloom as pf
from perfloom.errors import InputError
from perfloom.formats.chrome import scanning
from tests.support import capped
from tests.support.gpu import attributes_of, spans_of


def event(phase, name, time, **more):
    return {"ph": phase, "name": name, "pid": 1, "tid": 1, "ts": time, **more}


@pytest.fixture
def read(tmp_path):
    def read_events(content):
        path = tmp_path / "trace.json"
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return pf.read_trace(path)

    return read_events


MIXED = [
    event(
        "X",
        "inner",
        2,
        dur=1.5,
        args={"n": 3, "rate": 0.5, "who": 'a "b" \u00e9\U0001f600', "at": [1, {"x": 2}]},
    ),
    event("E", "", 9, args={"result": "ok"}),
    event("B", "outer", 1),
    event("i", "mark", 3, args={"step": 4}),
    event("C", "memory", 4, args={"used": 7, "free": 1.5}),
    {"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": "solver"}},
]
NESTED = [("solver", "outer", 1000, 9000, None), ("solver", "inner", 2000, 3500, "outer")]


def test_events_of_all_kinds_in_any_order(read):
    trace = read(MIXED)
    assert (trace.format, trace.warnings, spans_of(trace)) == ("chrome", (), NESTED)
    assert attributes_of(trace, "inner") == {
        "n": 3,
        "rate": 0.5,
        "who": 'a "b" \u00e9\U0001f600',
        "at": '[1,{"x":2}]',
    }
    assert attributes_of(trace, "outer") == {"result": "ok"}
    assert trace.table("instants")["name", "time", "span"].rows() == [("mark", 3000, 1)]
    assert trace.table("attributes").filter(instant=0)["name", "integer"].rows() == [("step", 4)]
    assert trace.table("samples")["counter", "value"].rows() == [("memory used", 7), ("memory free", 1.5)]


@pytest.mark.parametrize(
    "form",
    [
        "[%s",
        "[%s,\n",
        "[%s,]",
        "[{}, %s, {}]\nDone.\n",
        'Starting é\n{"otherData": {"traceEvents": 1, "x": "]}"}, "traceEvents": [%s], "more": [1, NaN]}',
    ],
)
@pytest.mark.parametrize("block", [3, 100, 2**20])
def test_forms_of_the_file_in_blocks_of_any_size(read, monkeypatch, form, block):
    monkeypatch.setattr(scanning, "_BLOCK_SIZE", block)
    trace = read(form % json.dumps(MIXED, indent=1)[1:-1])
    assert (spans_of(trace), trace.warnings) == (NESTED, ())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_encodings_and_compression(tmp_path, encoding):
    text = json.dumps([event("X", "lös", 0, dur=1)], ensure_ascii=False, indent=1).replace("\n", "\r\n")
    (tmp_path / "trace").write_bytes(gzip.compress(text.encode(encoding)))
    assert spans_of(pf.read(tmp_path / "trace"))[0][1] == "lös"


@given(st.integers(10**15, 4 * 10**18), st.integers(0, 10**12), st.sampled_from(["{:f}", "{:e}", '"{:f}"']))
def test_times_since_the_epoch_keep_their_nanoseconds(tmp_path_factory, start, duration, spelling):
    ts, dur = (spelling.format(Decimal(time) / 1000) for time in (start, duration))
    path = tmp_path_factory.getbasetemp() / "epoch.json"
    path.write_text(f'[{{"ph":"X","name":"a","ts":{ts},"dur":{dur}}}]')
    trace = pf.read(path)
    assert (trace.metadata["time_zero_ns"], trace.extent) == (start, (0, duration))


def test_times_below_a_nanosecond_are_rounded(read):
    assert read([event("X", "a", -0.0016, dur=4e-5), event("X", "b", 5e-4, dur=0.0104)]).extent == (-2, 11)


def test_processes_are_ranks_and_main_threads_come_first(read):
    events = [
        event("X", "f", 0, dur=1, pid=pid, tid=tid) for pid, tid in [("io", "a"), (10, 2), (10, 10), (9, 1)]
    ]
    trace = read([*events, event("C", "load", 0, pid=77, args={"value": 1})])
    assert trace.locations["rank", "thread", "kind", "name"].rows() == [
        (0, 0, "thread", "thread 1"),
        (1, 0, "thread", "thread 10"),
        (1, 1, "thread", "thread 2"),
        (2, 0, "thread", "thread a"),
        (None, 0, "sampler", "thread 1"),
    ]


def test_processes_named_after_ranks_keep_those(read):
    names = [event("M", "process_name", 0, pid=pid, args={"name": f"Rank {7 - pid}"}) for pid in (1, 2)]
    trace = read([*names, *(event("X", f"f{pid}", 0, dur=1, pid=pid) for pid in (1, 2))])
    assert trace.table("spans")["rank", "name"].rows() == [(5, "f2"), (6, "f1")]


def test_a_category_named_kernel_is_no_gpu_outside_kineto(read):
    assert read([event("X", "f", 0, dur=1, cat="kernel")]).locations["kind"].to_list() == ["thread"]


def test_asynchronous_events_overlap_without_losing_time(read):
    def pair(name, start, end, **identity):
        return [
            event("b", name, start, cat="io", **identity),
            event("e", name, end, cat="io", tid=2, **identity),
        ]

    events = [
        *pair("get", 0, 10, id="0x1"),
        *pair("parse", 2, 4, id="0x1"),
        *pair("get", 1, 3, id2={"local": "2"}),
    ]
    events[1]["args"] = {"status": 200}
    trace = read([event("e", "get", -1, cat="io", id="0x1"), *events, event("b", "put", 9, cat="io", id=5)])
    assert spans_of(trace) == [
        ("asynchronous io", "get", 0, 10_000, None),
        ("asynchronous io", "parse", 2000, 4000, "get"),
        ("asynchronous io (2)", "get", 1000, 3000, None),
        ("asynchronous io (2)", "put", 9000, 10_000, None),
    ]
    assert attributes_of(trace, "get") == {"status": 200}
    assert [warning[:20] for warning in trace.warnings] == ["1 asynchronous end(s", "1 asynchronous span("]


def test_flows_are_instants_with_their_id(read):
    trace = read([event("X", "f", 0, dur=9), event("s", "task", 1, id=12), event("f", "task", 5, id=12)])
    assert trace.table("attributes")["instant", "name", "integer"].rows() == [
        (0, "flow start", 12),
        (1, "flow end", 12),
    ]
    assert trace.counts["sends"] == 0


def test_repairs_are_counted(read):
    trace = read(
        [
            event("E", "stray", 0, args={"lost": 1}),
            event("B", "open", 1),
            event("X", "late", 5, dur=2),
            event("X", "negative", 3, dur=-1),
            event("P", "sample", 2),
            {"ph": "X", "name": "timeless"},
        ]
    )
    assert [span[1:4] for span in spans_of(trace)] == [
        ("open", 1000, 7000),
        ("negative", 3000, 3000),
        ("late", 5000, 7000),
    ]
    for cause in ("without a time", "other types", "negative", "matched no open region", "never left"):
        assert sum(cause in warning and "1 " in warning for warning in trace.warnings) == 1


def test_a_cut_file_gives_its_start_and_says_so(read):
    text = json.dumps({"traceEvents": [event("X", "a", 0, dur=1), event("X", "b", 2, dur=1)]})
    trace = read(text[:-9])
    assert [span[1] for span in spans_of(trace)] == ["a"]
    assert trace.warnings == ("the file is cut short, and only its start is read",)
    assert not trace.locations["complete"].any()


def test_measurements_beside_the_events_are_not_dropped_in_silence(read):
    document = {"traceEvents": [event("X", "a", 0, dur=1)], "samples": [], "systemTraceEvents": ""}
    assert read(document).warnings == ()
    assert read(
        {**document, "samples": [{"ts": 0, "sf": 1}], "systemTraceEvents": "# tracer: nop"}
    ).warnings == (
        "the events of the operating system in `systemTraceEvents` are left out",
        "the stack samples in `samples` are left out",
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"traceEvents": []}', "has no events$"),
        (
            '{"traceEvents": [], "samples": [{"ts": 1, "sf": 1}]}',
            "no events; the stack samples in `samples` are",
        ),
        ('{"traceEvents": [{"ph": "X", "na', "cut short before its first event"),
        ('[{"ph": "X",\n"ts": "soon"}]', "line 2: a time is not a number"),
        ('[{"ph": "X", "ts": 1700000000000000000}]', "too large to be in microseconds"),
        ('[{"ph": "X", "ts": 1 "dur": 2}]', "line 1: a comma or a closing brace was expected"),
        ('[{"ph": "X", "ts": 1,5, "dur": 2}]', "line 1: a number has a decimal comma"),
        ('{"traceEvents": []' + ',"a":1' * 2**16 + "}", "over 65,536 members"),
        ('[{"ph": "X", "ts": 1}]\n[{"ph": "X", "ts": 2}]', "line 2: a second document"),
    ],
    ids=lambda text: text[:40],
)
def test_refusals(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_counters_are_told_apart_by_id_and_may_be_strings(read):
    trace = read(
        [event("C", "heap", 0, id=id_, args={"value": f"{id_}.5", "state": "full"}) for id_ in (1, 2)]
    )
    assert trace.table("samples")["counter", "value"].rows() == [("heap[1]", 1.5), ("heap[2]", 2.5)]
    assert trace.warnings == ("2 counter value(s) that are not numbers are left out",)


def test_a_cut_in_the_compressed_data_gives_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(scanning, "_BLOCK_SIZE", 2**12)
    packed = gzip.compress(json.dumps([event("X", "a", at, dur=1) for at in range(4000)]).encode())
    (tmp_path / "trace.gz").write_bytes(packed[:-200])
    trace = pf.read(tmp_path / "trace.gz")
    assert 3000 < trace.counts["spans"] < 4000
    assert trace.warnings == ("the file is cut short, and only its start is read",)


def test_times_that_would_wrap_around_are_refused(read):
    with pytest.raises(InputError, match="more than a century apart"):
        _ = read([event("X", "a", -4e15, dur=1), event("X", "b", 4e15, dur=4e15)]).extent


def test_a_location_keeps_only_its_own_labels(read):
    many = [event("i", f"mark {at}", at) for at in range(100)]
    part = read([*many, event("i", "mark 70", 0, tid=2, args={"who": "mark 3"})]).part(1)
    names = (part.instants.name[0], part.attributes.name[0], part.attributes.value[0])
    assert (len(part.labels), [part.labels[at] for at in names]) == (3, ["mark 70", "who", "mark 3"])


def test_an_event_without_end_is_refused_in_little_memory(tmp_path):
    with (tmp_path / "trace.json").open("w") as file:
        file.write('[{"ph": "X", "name": "')
        file.truncate(4 * capped.MEMORY)
    assert "an event or member takes over 256 MiB" in capped.refusal("info", tmp_path / "trace.json")


def test_null_is_no_name(read):
    trace = read([event("X", None, 0, dur=1), event("X", "null", 1, dur=1)])
    assert [span[1] for span in spans_of(trace)] == ["(unnamed)", "null"]
