"""OTF2, Paraver, Chrome, Projections and Pipit's CSV, and the merging of runs."""

import json
from contextlib import suppress

import numpy as np

import perfloom as pf
from tests.fuzz import target
from tests.support import paraver as prv
from tests.support import projections as charm
from tests.support.gpu import Kineto
from tests.support.libotf2 import CHUNK, UNDEFINED, Archive
from tests.support.merging import Step, write_run


def _files(folder, texts):
    folder.mkdir()
    for name, text in texts.items():
        (folder / name).write_text(text)
    return folder


@target(native=True)
def otf2(folder):
    archive = Archive(folder / "run")
    archive.mpi_world([0, 1])
    archive.define("Group", 2, "", 5, 4, 0, [0])
    archive.define("Group", 3, "", 5, 4, 1, [1])
    archive.define("InterComm", 1, "across", 2, 3, 0, 0)
    archive.define("Attribute", 0, "step", "", 4)
    archive.define("MetricMember", 0, "PAPI_TOT_INS", "", 1, 0, 4, 1, 0, "#")
    archive.define("MetricMember", 1, "power", "", 0, 17, 10, 1, -3, "W")
    archive.define("MetricClass", 0, [0, 1], 0, 1)
    archive.define("MetricInstance", 1, 0, 0, 0, 0)
    archive.define("LocationGroup", 2, "context", 2, 0, 1)
    archive.location(2, group=2, kind=2)
    for id_, (name, parent) in enumerate((("main", UNDEFINED), ("solve", 0))):
        archive.define("CallingContext", id_, archive.region(name), UNDEFINED, parent)
    archive.event(2, "CallingContextSample", 0, 1, 3, 0)
    archive.event(2, "CallingContextEnter", 30, 1, 2)
    archive.event(2, "CallingContextLeave", 40, 1)
    for rank, peer in ((0, 1), (1, 0)):
        listed = archive.lib.AttributeList_New()
        archive.lib.AttributeList_AddUint64(listed, 0, 7)
        archive.event(rank, "ProgramBegin", 0, 0, [1, 2], attributes=listed)
        archive.metric(rank, 1, rank, 100, 1.5)
        archive.event(rank, "Enter", 1, 0)
        archive.call(rank, "MPI_Irecv", 10, 12, ("MpiIrecvRequest", 11, 5))
        archive.call(rank, "MPI_Isend", 20 + 30 * rank, 60, ("MpiIsend", 55, peer, 0, 3, 64, 6))
        done = ("MpiIrecv", 70, peer, 0, 3, 64, 5), ("MpiIsendComplete", 71, 6)
        archive.call(rank, "MPI_Waitall", 61, 80, *done)
        archive.call(rank, "MPI_Mrecv", 81, 85, ("MpiProbe", 82, 0, 1, 4, 9), ("MpiMrecv", 83, 9, 8))
        reduced = ("MpiCollectiveBegin", 90), ("MpiCollectiveEnd", 99, 12, 0, 1, 8, 8)
        archive.call(rank, "MPI_Reduce", 90, 100, *reduced)
        archive.metric(rank, 120, rank, 900, 2.5)
        archive.event(rank, "Leave", 120, 0)
        archive.map_ids(rank, 3, {0: 0, 1: 1}, sparse=bool(rank))
        for time in (0, 200):
            archive.clock_offset(rank, time, rank + time // 100)
    yield archive.close().parent


@target(native=True)
def paraver(folder):
    more = (
        "2:1:1:1:2:10:60000019:3:60000006:3\n2:1:1:1:2:20:60000006:6:94000002:125\n2:1:1:1:2:90:60000019:0\n"
    )
    header = prv.HEADER.replace("(1:1,", "(2:1,") + "i:1:3:1:1:2:1\n"
    row = "LEVEL NODE SIZE 2\nn1\nn2\n\nLEVEL THREAD SIZE 3\nTHREAD 1.1.1\nGPU-D1.S1\nlast\n"
    pcf = prv.PCF + "EVENT_TYPE\n0 94000002 Bandwidth\nPRECISION 2\n"
    yield _files(folder / "extrae", {"run.prv": header + more + prv.RECORDS, "run.pcf": pcf, "run.row": row})
    # What perfloom writes has further types of events.
    (folder / "own").mkdir()
    pf.write(pf.read(next(pipit_csv(folder))), folder / "own" / "run.prv")
    yield folder / "own" / "run.prv"
    yield folder / "extrae" / "run.prv"


@target(native=True)
def chrome(folder):
    (folder / "plain.json").write_text(
        '[{"ph":"M","name":"process_name","pid":1,"args":{"name":"Rank 1"}},\n'
        '{"ph":"B","name":"a\\u00e9\\ud83d\\ude00","pid":1,"tid":1,"ts":1,"args":{"n":3,"at":[1,{"x":"]"}]}},\n'
        '{"ph":"X","name":"MPI_Wait","pid":1,"tid":1,"ts":2.5,"dur":1e0},\n'
        '{"ph":"i","name":"mark","pid":1,"tid":1,"ts":3},\n'
        '{"ph":"C","name":"heap","pid":2,"ts":"4","id":1,"args":{"used":0.5,"free":"7"}},\n'
        '{"ph":"b","name":"get","cat":"io","pid":1,"ts":0,"id":"0x1"},\n'
        '{"ph":"e","name":"get","cat":"io","pid":1,"ts":8,"id":"0x1","args":{"ok":true}},\n'
        '{"ph":"s","name":"task","pid":1,"tid":1,"ts":5,"id":12},\n'
        '{"ph":"E","pid":1,"tid":1,"ts":9},\n'
    )
    yield folder / "plain.json"
    (folder / "ranks").mkdir()
    for rank in range(2):
        file = Kineto(rank, baseTimeNanoseconds=10**18 + rank, deviceProperties=[{"name": "A100"}])
        file.add("user_annotation", "ProfilerStep#1", 0, 40)
        file.gpu("gemm", 10, 20 + rank, launch=(1, 3), grid=[8, 1, 1])
        file.gpu("ncclKernel_AllReduce", 15, 25, launch=(4, 5))
        file.gpu("Memcpy DtoH", 26, 30, bytes=64)
        file.add("cuda_sync", "Stream Sync", 6, 31, 0, 7)
        file.write(folder / "ranks" / f"rank{rank}.json")
    yield folder / "ranks"
    extrae = _files(folder / "extrae", {"run.prv": prv.HEADER + prv.RECORDS})
    pf.write(pf.read(extrae), folder / "own.json", format="chrome")
    yield folder / "own.json"
    rocprof = ("Markers and Ranges", "COPY", "CPU HIP API", "GPU2")
    tensorflow = ("/host:CPU", "/device:GPU:1/stream:7 Compute", "/gpu:1/memcpy Compute")
    for name, sections in {"rocprof": rocprof, "tensorflow": tensorflow}.items():
        events = []
        for pid, section in enumerate(sections):
            events.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": section}})
            events.append(
                {"ph": "X", "name": "f", "pid": pid, "tid": 1, "ts": 1, "dur": 2, "args": {"dev-id": "2"}}
            )
        (folder / name).write_text(json.dumps({"traceEvents": events, "samples": [{"sf": 1}]}))
        yield folder / name


@target()
def projections(folder):
    inside = "13 5 127 3 0\n100 4 115 4 0 0\n100 4 125 4 0 0\n98 4 128 5 0 0\n28 129 31st\n29 129 130 4 2ab\n"
    later = "99 4 145 6 0 0\n32 146 -1 2.5e-05 0 9\n27 4096 147\n30 1 148\n"
    first = charm.FIRST.replace("3 0 0 130", inside + "3 0 0 130").replace("3 0 1 150", later + "3 0 1 150")
    logs = {f"app.{at}.log": "PROJECTIONS-RECORD 9\n" + log for at, log in enumerate((first, charm.SECOND))}
    yield _files(
        folder / "run", {"app.sts": charm.STS.replace("END", "PAPI_EVENT 0 PAPI_FP_OPS\nEND"), **logs}
    )


@target()
def pipit_csv(folder):
    (folder / "events.csv").write_text(
        "Timestamp (ns),Event Type,Name,Thread,Process,Attributes,PAPI_TOT_INS\n"
        "0,Enter,main,0,0,,1\n10,Enter,MPI_Isend,0,0,,50\n"
        "11,Instant,MpiIsend,0,0,\"{'receiver': 1, 'msg_tag': 3, 'msg_length': 64}\",\n"
        "12,Instant,MpiSend,0,0,\"{'receiver': 1, 'msg_tag': 4, 'msg_length': 8}\",\n"
        "20,Leave,MPI_Isend,0,0,,60\n40,Leave,main,0,0,,90\n2,Enter,MPI_Recv,0,1,,\n"
        "25,Instant,MpiRecv,0,1,\"{'sender': 0, 'msg_tag': 3, 'msg_length': 64}\",\n"
        "26,Leave,MPI_Recv,0,1,,\n"
    )
    yield folder / "events.csv"
    (folder / "sheet.csv").write_text(
        'My run\nTimestamp (s); Event Type; Name; Process; load\n0,5; Enter; "f(a; b)"; 0; 1,5\n'
        '1; Instant; saved; 0;\n2,25; Leave; "f(a; b)"; 0; 0,5\n1; Enter; Idle; 3;\n2; Leave; Idle; 3;\n'
    )
    yield folder / "sheet.csv"


def decode_natively(path):
    """Without the readers around them, the decoders get through a hundred times as many inputs."""
    from perfloom._native import chrome, otf2, paraver
    from perfloom.formats.otf2.records import DEFINITION_LAYOUTS, EVENT_LAYOUTS

    content = path.read_bytes()
    data = np.frombuffer(content, np.uint8).copy()  # a block of its own, whose ends the sanitizer guards
    if path.suffix == ".json":
        chrome.scan_events(content, min(1, len(content)))
        with suppress(ValueError):
            chrome.value_end(content, 0)
    elif path.suffix == ".prv":
        text = np.append(data, np.uint8(10))
        (_, pages), (_, types), *_ = paraver.scan(text, 0, np.array([50000001]), np.array([50100004]), 2**62)
        types = np.unique(types)
        counters = (types // 10**6 == 42).astype(np.int32) - 1
        paraver.decode(pages, 1, types, counters, np.zeros(1, np.int32), np.ones(1, np.int64))
        paraver.interleave(text, text)
    else:
        otf2.decode_definitions(data, CHUNK, DEFINITION_LAYOUTS)
        events, local = (np.fromfile(path.with_suffix(suffix), np.uint8) for suffix in (".evt", ".def"))
        contexts = np.array([[0, 1], [UNDEFINED, 0], [0, 1]], np.uint32)
        local = local if len(local) > 20 else None
        otf2.decode_events(events, CHUNK, local, CHUNK, 2_400_000_000, 5, EVENT_LAYOUTS, *contexts)


@target(decode_natively, native=True)
def trace_decoders(folder):
    archive = next(otf2(folder))
    (archive / "traces.evt").write_bytes(b"")
    yield from (archive / name for name in ("traces.def", "traces/0.def", "traces/1.def"))
    yield from (archive / "traces" / name for name in ("0.evt", "1.evt", "2.evt"))
    yield next(chrome(folder))
    yield _files(folder / "extrae", {"run.prv": prv.HEADER + prv.RECORDS}) / "run.prv"


def merge_and_write(folder):
    merged = pf.merge.runs(folder / "base.prv", folder / "run.prv", min_confidence=0)
    merged.bursts(), merged.matched(by_rank=True), merged.disagreement(), merged.totals()
    merged.write(folder.parent / "merged.prv")
    pf.analysis.info(pf.read_trace(folder.parent / "merged.prv"))


@target(merge_and_write, native=True)
def merging(folder):
    def steps(first, second, polls):
        receives = [Step(700, "Recv", first, caller=1), Step(900, "Recv", second, caller=1)]
        return [Step(500, "Send", 1), *[Step(50, "Iprobe")] * polls, *receives, Step(800, "Allreduce")]

    (folder / "runs").mkdir()
    write_run(folder / "runs" / "base.prv", steps(1, 2, 1) * 2, ["PAPI_TOT_INS"], ranks=3)
    run = steps(2, 1, 2) + steps(1, 2, 0)
    write_run(folder / "runs" / "run.prv", run, ["PAPI_TOT_CYC", "PAPI_TOT_INS"], ranks=3, noise=0.1)
    yield folder / "runs"
