"""Profiles that are call graphs, stacks or trees of JSON."""

import gzip
import json
import marshal
from importlib import import_module

import perfloom as pf
from tests.fuzz import read_and_report, target
from tests.support import profile_files as files
from tests.support.builders import profile_of

_GPROF2DOT = r"""strict digraph "g" { // comment
    graph [fontname=Arial]; node [shape=box];
    main [label="app\nmain\n100.00%\n(10.00%)\n1×", tooltip="main.c"];
    subgraph cluster { "f(int)" [label="f(int,\nchar)" + "\n80.00%\n(50.00%)\n2×"] /* } */ }
    3 [label="util:7:g\n30.00%\n3×", tooltip="util.py"];
    main:s -> "f(int)" [label="80.00%\n2×"]; "f(int)" -> 3 [label="30.00%\n3×"]; 3 -> "f(int)" [label="1×"];
}
"""
_PERF_WITHOUT_CHAINS = """\
             app  7  5.000001:     250000 cpu-clock:            401b97 main+0x1f (/bin/app)
             app  8  5.000002:          1 page-faults:     7fa68b1f2d84 [unknown] (/lib/ld.so)
             app  7 [001]  5.000003: sched:sched_switch: prev_comm=app prev_pid=7 ==> next_pid=0
"""
_PERF_WITHOUT_TIMES = (
    "app  7/8     250000 cycles: \n\t          401b97 f\n  a.c:3\n\t          401c00 main\n\n"
)
_PERF_WITHOUT_HEADERS = "\n\t          401b97 f\n\t          401c00 main\n\n\n\t          401c00 main\n\n"


def _only(format):
    """Passes over a file that has lost its format, so that coverage leads into this reader and no other."""

    def parse(path):
        from perfloom.formats.registry import READERS
        from perfloom.formats.source import Source

        if not path.is_dir() and not import_module(f"perfloom.formats.{READERS[format]}").sniff(Source(path)):
            raise pf.InputError(path, f"is not {format}")
        read_and_report(path)

    return parse


def _saved(folder, *contents):
    for number, content in enumerate(contents):
        (folder / str(number)).write_bytes(content if isinstance(content, bytes) else content.encode())
        yield folder / str(number)


def _written(folder, format):
    profile = profile_of({"main": [1, 0], "main;a": [0.5, 2], "main;a;main": [0, 0.25], "b": [0, 3]})
    pf.write(profile, folder / "written", format=format)
    return folder / "written"


@target(_only("callgrind"))
def callgrind(folder):
    threads = (
        "pid: 1\nthread: 1\nevents: A B\nfn=f\n1 1 2\ncfn=g\ncalls=2 1\n1 3\n"
        "fn=g\n1 3\ncfn=f\ncalls=1 1\n1 2\nthread: 2\nevents: B\nfn=g\n1 10\n"
    )
    cachegrind = "desc: I1 cache: 32 B\ncmd: app\nevents: Ir\nfl=a.c\nfn=f\n3 7\nsummary: 7\n"
    return _saved(folder, files.CALLGRIND, threads, cachegrind)


@target(_only("gprof"))
def gprof(folder):
    flat, _, graph = files.GPROF.partition("Call graph")
    return _saved(folder, files.GPROF, flat, graph.replace("index % time", "Index % Zeit"))


@target(_only("dot"))
def dot(folder):
    return [*_saved(folder, _GPROF2DOT), _written(folder, "dot")]


@target(_only("perf"))
def perf_script(folder):
    return _saved(folder, files.PERF_SCRIPT, _PERF_WITHOUT_CHAINS, _PERF_WITHOUT_TIMES, _PERF_WITHOUT_HEADERS)


@target(_only("folded"))
def folded(folder):
    return _saved(
        folder, "Done.\n# a\nmain;f (a.py:1) 2\nmain\t1.5\n 3\n", "a;b 1 5\na 2 2\n", "a;b 1.234,5\nc 2\n"
    )


@target(_only("pstats"))
def pstats(folder):
    main, f, g = ("a.py", 1, "main"), ("a.py", 5, "f"), ("~", 0, "<built-in é>")
    statistics = {
        main: (1, 1, 0.5, 4.0, {}),
        f: (2, 2**40, 1.5, 3.5, {main: (2, 2, 1.0, 3.5), g: (1, 0, 0.5, 0.5)}),
        g: (3, 3, 2.0, 2.5, {f: 3}),
    }
    return _saved(folder, marshal.dumps(statistics, 2), marshal.dumps(statistics, 4))


@target(_only("pprof"), native=True)
def pprof(folder):

    return _saved(folder, files.small_pprof(), gzip.decompress(_written(folder, "pprof").read_bytes()))


@target(_only("speedscope"))
def speedscope(folder):
    threads = (
        files.evented(("O", 0, 10), ("O", 1, 11), ("C", 1, 13.5), ("C", 0, 20)),
        files.sampled([[0, 1], [], [2]], [1, 2, 4], "bytes", "Process 9 Thread 9"),
    )
    return [*_saved(folder, files.speedscope_json(*threads)), _written(folder, "speedscope")]


@target(_only("pyinstrument"))
def pyinstrument(folder):
    def frame(function, time, *children, **more):
        return {
            "function": function,
            "file_path": "a.py",
            "line_no": 3,
            "time": time,
            "children": children,
            **more,
        }

    root = frame("main", 3.0, frame("[self]", 1.0), frame("spin", 2.0, class_name="Solver"))
    stack = ["MainThread\x00<thread>\x00140", "spin\x00caf\udce9.py\x007\x01cSolver\x01l9"]
    report = {"duration": 3.0, "sample_count": 3, "root_frame": root}
    return _saved(folder, json.dumps(report), json.dumps({"frame_records": [[stack, 0.5], [stack[:1], 1]]}))


@target(_only("timemory"))
def timemory(folder):
    node = files.timemory_node
    roots = node(
        "", 0, -70, node("fib@fib.cpp:7/call", 30, 20, node("f", 10, 10)), node("w", 40, 40, tid=(1, 2))
    )
    yield files.save_timemory(folder / "wall", "wall_clock", type="wall", unit_repr="msec", graph=[[roots]])
    (run := folder / "run").mkdir()
    ranks = [[node("main", [10, 1], [10, 1])], [node("main", [20, 2], [20, 2])]]
    files.save_timemory(
        run / "io.tree.json", "io", type=["read", "rate"], unit_repr=["MB", "MB/s"], mpi=ranks
    )
    files.save_timemory(run / "util.tree.json", "cpu_util", unit_repr="%", mpi=[[node("main", 50, 50)]])
    yield run


@target(_only("apex"))
def apex(folder):
    yield from _saved(folder, files.APEX_HEADER + files.APEX_ROWS)
    (run := folder / "run").mkdir()
    for rank in (1, 2):
        (run / f"tasktree.{rank}.json").write_text(files.APEX_JSON % (rank, rank, rank, rank))
    yield run


@target(_only("hatchet"))
def hatchet(folder):
    node = files.hatchet_literal
    shared = node("shared", 5, 5, _hatchet_nid=9, rank=0)
    more = {"max (inc)": 2, "rank": 0}
    trees = [node("main", 1, 6, node("a", 0, 5, shared, **more), node("b", 0, 5, shared, **more), **more)]
    return [*_saved(folder, json.dumps(trees)), _written(folder, "hatchet")]
