"""Tools that use processes as sections of the viewer, or that repeat their spans."""

import json

import pytest

import perfloom as pf


def process(pid, name):
    return {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}


def thread(pid, tid, name):
    return {"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": name}}


def span(pid, tid, name, start, duration, **arguments):
    return {"ph": "X", "name": name, "pid": pid, "tid": tid, "ts": start, "dur": duration, "args": arguments}


@pytest.fixture
def read(tmp_path):
    def read_events(*events):
        (tmp_path / "trace.json").write_text(json.dumps({"traceEvents": events}), encoding="utf-8")
        trace = pf.read_trace(tmp_path / "trace.json")
        assert (set(trace.locations["rank"]), trace.warnings) == ({0}, ())
        kinds, places = dict(trace.frames["name", "kind"].rows()), trace.locations["name"]
        return [
            (places[at], name, kinds[name]) for at, name in trace.table("spans")["location", "name"].rows()
        ]

    return read_events


def test_rocprof(read):
    assert read(
        *map(process, (0, 1, 2, 3, 8), ("Markers and Ranges", "COPY", "CPU HIP API", "CPU HSA API", "GPU2")),
        span(0, 50, "solve", 0, 30),
        span(2, 50, "hipMemcpy", 1, 9),
        span(3, 50, "hsa_signal_create", 2, 1),
        span(1, 0, "CopyHostToDevice", 3, 5, **{"dev-id": "2"}),
        span(8, 1, "triad", 12, 10),
        {"ph": "t", "name": "dep", "cat": "DataFlow", "id": 0, "pid": 1, "tid": 0, "ts": 3},
    ) == [
        ("thread 50", "hipMemcpy", "api"),
        ("thread 50", "hsa_signal_create", "api"),
        ("thread 50", "solve", "annotation"),
        ("GPU 2 copies", "CopyHostToDevice", "copy"),
        ("GPU 2 stream 1", "triad", "kernel"),
    ]


@pytest.mark.parametrize("gpu", ["/device:GPU:1", "/gpu:1"])
def test_tensorflow_1_has_each_kernel_and_copy_twice(read, gpu):
    host = f"/job:localhost{gpu} Compute"
    assert read(
        process(1, host),
        *(
            process(pid, f"{gpu}/{row} Compute")
            for pid, row in ((3, "stream:7"), (5, "stream:all"), (7, "memcpy"))
        ),
        span(1, 0, "Launch", 0, 2),
        *(span(pid, 0, "MatMul", 1, 5) for pid in (3, 5)),
        *(span(pid, 1, "MEMCPYDtoH", 7, 1) for pid in (3, 7)),
    ) == [
        (f"{host} 0", "Launch", "function"),
        ("GPU 1 stream 7", "MatMul", "kernel"),
        ("GPU 1 stream 7", "MEMCPYDtoH", "copy"),
    ]


def test_jax_and_tensorflow_2(read):
    assert read(
        process(1, "/device:GPU:0"),
        thread(1, 7, "Stream #7(Compute)"),
        thread(1, 99, "XLA Modules"),
        process(701, "/host:CPU"),
        thread(701, 5, "python"),
        span(701, 5, "train", 0, 9),
        span(1, 7, "fusion", 1, 5),
        span(1, 99, "jit_step", 1, 5),
    ) == [
        ("python", "train", "function"),
        ("GPU 0 Stream #7(Compute)", "fusion", "kernel"),
        ("GPU 0 XLA Modules", "jit_step", "annotation"),
    ]


def test_horovod_has_a_process_for_each_tensor(read):
    steps = [
        {"ph": phase, "name": "NEGOTIATE_ALLREDUCE", "pid": pid, "ts": time}
        for pid in (1, 2)
        for time, phase in enumerate("BE")
    ]
    assert [row[0] for row in read(process(1, "bias"), process(2, "weight"), *steps)] == ["bias", "weight"]


def test_clangs_totals_are_no_spans(read):
    assert read(
        span(1, 0, "Frontend", 0, 9),
        span(1, 0, "Total recall", 9, 1),
        span(1, 1, "Total Frontend", 0, 9, count=1, **{"avg ms": 0}),
    ) == [("thread 0", "Frontend", "function"), ("thread 0", "Total recall", "function")]


@pytest.mark.parametrize("name", ["COPY", "/host:CPU"])
def test_sections_without_complete_spans(read, name):
    pair = [{"ph": phase, "name": "f", "pid": 1, "tid": 1, "ts": time} for time, phase in enumerate("BE")]
    assert [row[1] for row in read(process(1, name), *pair)] == ["f"]
