"""OTF2, Paraver, Chrome, Projections and Pipit's CSV, and the merging of runs."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import perfloom as pf
from benchmarks.growth import case
from tests.support.libotf2 import CHUNK, UNDEFINED, Archive
from tests.support.merging import iterations, write_run


def _otf2(folder: Path, ranks: int = 1) -> Archive:
    archive = Archive(folder)
    archive.mpi_world(range(ranks))
    archive.call(0, "main", 0, 1)
    return archive


@case(1_000_000)
def otf2_events(folder: Path, size: int) -> Path:
    """libotf2 writes two chunks, and the first is repeated. Time stands still in its copies."""
    archive = _otf2(folder)
    for at in range(1, 15_000):
        archive.call(0, "step", 2 * at, 2 * at + 1)
    anchor, file = archive.close(), folder / "traces" / "0.evt"
    content = file.read_bytes()
    file.write_bytes(content[:CHUNK] * (size // 24_000) + content[CHUNK:])
    return Path(anchor)


@case(5000)
def otf2_names_and_depth(folder: Path, size: int) -> Path:
    archive = _otf2(folder)
    for at in range(size):
        archive.event(0, "Enter", at + 1, archive.region(f"f{at}"))
    return Path(archive.close())


@case(100)
def otf2_ranks_and_communicators(folder: Path, size: int) -> Path:
    archive = _otf2(folder, size)
    for rank in range(size):
        archive.define("Comm", rank + 1, "", 1, UNDEFINED, 0)
        archive.call(rank, "MPI_Send", 1, 3, ("MpiSend", 2, 0, rank + 1, 0, 8))
    return Path(archive.close())


@case(300)
def otf2_metrics(folder: Path, size: int) -> Path:
    archive = _otf2(folder)
    archive.event(0, "Enter", 1, 0)
    for id_ in range(size):
        archive.define("MetricMember", id_, f"m{id_}", "", 1, 0, 4, 1, 0, "#")
        archive.define("MetricClass", id_, [id_], 0, 1)
        for reading in range(5):
            archive.metric(0, id_ + 1, id_, reading)
    return Path(archive.close())


def _paraver(folder: Path, records: Iterable[str], tasks: int = 1, pcf: Iterable[str] = ()) -> Path:
    header = f"#Paraver (1/1/25 at 0:00):1_ns:1(1):1:{tasks}({','.join(['1:1'] * tasks)}),1"
    world = ":".join(map(str, ["c:1:1", tasks, *range(1, tasks + 1)]))
    (folder / "run.prv").write_text("\n".join([header, world, *records, ""]))
    (folder / "run.pcf").write_text("\n".join(pcf))
    return folder / "run.prv"


def _paraver_step(task: int, at: int) -> str:
    who = f"1:1:{task}:1"
    return (
        f"1:{who}:{at}:{at + 5}:1\n2:{who}:{at + 5}:50000001:1:42000050:70\n"
        f"3:{who}:{at + 5}:{at + 5}:1:1:1:1:{at}:{at + 9}:8:0\n2:{who}:{at + 9}:50000001:0"
    )


@case(50_000)
def paraver_records(folder: Path, size: int) -> Path:
    return _paraver(folder, (_paraver_step(1 + at % 4, 10 * at) for at in range(size)), 4)


@case(100)
def paraver_ranks(folder: Path, size: int) -> Path:
    return _paraver(folder, (_paraver_step(1 + at % size, 10 * at) for at in range(20 * size)), size)


@case(10_000)
def paraver_names_and_depth(folder: Path, size: int) -> Path:
    values = range(1, size + 1)
    pcf = ["EVENT_TYPE", "0 60000019 User function", "VALUES", *(f"{at} f{at}" for at in values)]
    return _paraver(folder, (f"2:1:1:1:1:{at}:60000019:{at}" for at in values), pcf=pcf)


@case(300)
def paraver_counters_on_a_line(folder: Path, size: int) -> Path:
    readings = "".join(f":{44_000_000 + number}:7" for number in range(size))
    return _paraver(folder, ["1:1:1:1:1:0:100:1", *(f"2:1:1:1:1:{at}{readings}" for at in range(1, 101))])


def _chrome(folder: Path, events: Iterable[dict[str, Any]]) -> Path:
    plain = {"ph": "X", "name": "f", "pid": 1, "tid": 1, "dur": 1}
    (folder / "trace.json").write_text(json.dumps([plain | event for event in events]))
    return folder / "trace.json"


@case(50_000)
def chrome_events(folder: Path, size: int) -> Path:
    return _chrome(folder, ({"ts": at, "args": {"step": at}} for at in range(size)))


@case(10_000)
def chrome_names_and_depth(folder: Path, size: int) -> Path:
    return _chrome(folder, ({"name": f"f{at}", "ts": at, "dur": 2 * (size - at)} for at in range(size)))


@case(200)
def chrome_threads_and_labels(folder: Path, size: int) -> Path:
    events = ({"ts": at, "tid": at % size, "args": {"file": f"part {at}"}} for at in range(50 * size))
    return _chrome(folder, events)


@case(900)
def chrome_counters(folder: Path, size: int) -> Path:
    samples = ({"ph": "C", "ts": at, "id": at % size, "args": {"value": at}} for at in range(20 * size))
    return _chrome(folder, [{"ts": 0}, *samples])


@case(20)
def chrome_asynchronous_categories(folder: Path, size: int) -> Path:
    events = ({"ph": "be"[at % 2], "ts": at, "id": at // 2, "cat": at // 200} for at in range(200 * size))
    return _chrome(folder, events)


@case(8_000_000)
def chrome_event_length(folder: Path, size: int) -> Path:
    return _chrome(folder, [{"ts": 0, "args": {"text": "a" * size}}])


def _projections(folder: Path, processors: int, methods: int, messages: int) -> Path:
    entries = "".join(f'ENTRY CHARE {at} "f{at}()" 0 0\n' for at in range(methods))
    (folder / "app.sts").write_text(f"PROJECTIONS_ID\nPROCESSORS {processors}\n{entries}END\n")
    for processor in range(processors):
        sender = (processor + 1) % processors
        steps = "".join(
            f"2 4 {at % methods} {3 * at} {at} {sender} 64\n1 5 0 {3 * at + 1} {at} {processor} 64\n"
            f"3 0 0 {3 * at + 2} {at} {sender} 0\n"
            for at in range(1, messages + 1)
        )
        (folder / f"app.{processor}.log").write_text(f"PROJECTIONS-RECORD\n{steps}7 {4 * messages}\n")
    return folder


@case(10_000)
def projections_records_and_names(folder: Path, size: int) -> Path:
    return _projections(folder, 2, size, size)


@case(15)
def projections_processors(folder: Path, size: int) -> Path:
    return _projections(folder, size, 5, 50)


def _pipit(folder: Path, calls: int, ranks: int, counters: int = 0) -> Path:
    header = "Timestamp (ns),Event Type,Name,Process" + "".join(f",c{at}" for at in range(counters))
    rows = (
        f"{at},{('Enter', 'Leave')[at % 2]},f{at // 2},{at // 2 % ranks}" + f",{at}" * counters
        for at in range(2 * calls)
    )
    (folder / "events.csv").write_text("\n".join([header, *rows]))
    return folder / "events.csv"


@case(20_000)
def pipit_rows_and_names(folder: Path, size: int) -> Path:
    return _pipit(folder, size, 2)


@case(15)
def pipit_ranks(folder: Path, size: int) -> Path:
    return _pipit(folder, 50 * size, size)


@case(50)
def pipit_counters(folder: Path, size: int) -> Path:
    return _pipit(folder, 100, 1, size)


def _merge(folder: Path) -> None:
    pf.merge.runs(folder / "base.prv", folder / "run.prv").write(folder / "all.prv")


@case(2000, _merge)
def merging_bursts(folder: Path, size: int) -> Path:
    steps = iterations(range(size))
    write_run(folder / "base.prv", steps, ["PAPI_TOT_INS"])
    write_run(folder / "run.prv", steps[:30] + steps[36:], ["PAPI_TOT_CYC"], noise=0.02)
    return folder
