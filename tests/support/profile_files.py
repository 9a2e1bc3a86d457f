"""Small files in the formats of call graphs, stacks and trees, for their tests and for fuzzing."""

import json

CALLGRIND = """\
# callgrind format
creator: callgrind-3.19.0
pid: 7
cmd:  ./solver 4
positions: instr line
event: Dr : data reads
events: Ir Dr

ob=(1) /bin/solver
fl=(1) main.c
fn=(1) main
0x10 3 20 2
cfi=(2) util.c
cfn=(2) helper
calls=3 0x80 9
+4 * 0x1e 6
jcnd=1/2 +8 +1
* *
fi=(3) inline.h
+2\t40  5
cfi=(1)
cfn=(3) helper
calls=1 0x40 20
+1 -37 7

fl=(1)
fn=(3)
0x40 20 7

fl=(2)
fn=(2)
0x80 9 30 6

totals: 62 8
"""


PERF_SCRIPT = """\
# ========
# captured on    : Mon Jan  5 10:00:00 2026
# hostname : node7
# ========
#
OMP pool 2  4100/4102  [003]    17.000100:        700 cycles:u:\x20
\t            11a0 std::function<void (int)>::operator()(int) const+0x1c (/opt/my app (deleted))
\t            1200 run+0x8 (inlined)
\t            1200 main+0x8 (/opt/solver)

solver  4100/4100  [000]    17.000200:    2000000 cpu-clock:\x20
\tffffffff81000000 [unknown] ([kernel.kallsyms])
\t            1210 main+0x18 (/opt/solver)

solver  4200/4200  [001]    17.000300:    3000000 cpu-clock:\x20
\t            1210 main+0x18 (/opt/solver)

mpirun  4000/4000  [001]    17.000400:     500000 cpu-clock:\x20

"""


GPROF = """\
Flat profile:

Each sample counts as 0.01 seconds.
  %   cumulative   self              self     total
 time   seconds   seconds    calls  ms/call  ms/call  name
 50.00      0.50     0.50        3   166.67   166.67  leaf(int, long)
 25.00      0.75     0.25        2   125.00   375.00  even
 15.00      0.90     0.15        1   150.00   150.00  odd
 10.00      1.00     0.10                             main

\t\t\tCall graph

index % time    self  children    called     name
                                                 <spontaneous>
[1]    100.0    0.10    0.90                 main [1]
                0.40    0.50       1/1           even <cycle 1> [3]
-----------------------------------------------
[2]     90.0    0.40    0.50       1+2       <cycle 1 as a whole> [2]
                0.25    0.50       2             even <cycle 1> [3]
                0.15    0.00       1             odd <cycle 1> [5]
-----------------------------------------------
                                   1             odd <cycle 1> [5]
                0.40    0.50       1/1           main [1]
[3]     75.0    0.25    0.50       2         even <cycle 1> [3]
                0.50    0.00       3/3           leaf(int, long) [4]
                                   1             odd <cycle 1> [5]
-----------------------------------------------
                                   4             leaf(int, long) [4]
                0.50    0.00       3/3           even <cycle 1> [3]
[4]     50.0    0.50    0.00       3+4       leaf(int, long) [4]
                                   4             leaf(int, long) [4]
-----------------------------------------------
                                   1             even <cycle 1> [3]
[5]     15.0    0.15    0.00       1         odd <cycle 1> [5]
                                   1             even <cycle 1> [3]
-----------------------------------------------
"""

APEX_JSON = """{ "frame": {"name": "APEX MAIN", "type": "function", "rank": %d}, "metrics": {"time": 1.000000,
  "total time (inc)": 4.000000, "time (inc cpu)": -nan, "max (inc)": 4.0, "calls": 1.000000}, "children": [
 { "frame": {"name": "solve", "type": "function", "rank": %d},
   "metrics": {"time": %f, "max (inc)": %f, "calls": 6} }
]}"""
APEX_HEADER = (
    '"process rank","node index","parent index","depth","name","calls","threads","total time(s)",'
    '"inclusive time(s)","minimum time(s)","mean time(s)","maximum time(s)","stddev time(s)",'
    '"total Send Bytes"\n'
)
APEX_ROWS = """0,0,"[]",0,"APEX MAIN",1,1,10.0,10.0,10.0,10.0,10.0,0.0,
0,1,"[0]",1,"step<a, b>",2,1,6.0,6.0,2.0,3.0,4.0,1.0,
0,2,"[1]",2,"task",8,4,20.0,5.0,1.0,2.5,3.0,1.0,
0,3,"[0]",1,"MPI_Send",3,1,1.0,1.0,0.1,0.3,0.5,0.1,4096
1,0,"[]",0,"APEX MAIN",1,1,9.0,9.0,9.0,9.0,9.0,0.0,
"""


PPROF_STRINGS = ["", "space", "kb", "objects", "count", "main", "inner", "/lib/x.so", "tid", "phase", "io"]


def varint(number):
    number %= 2**64
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def message(*fields):
    return b"".join(
        varint(field << 3) + varint(value)
        if isinstance(value, int)
        else varint(field << 3 | 2) + varint(len(value)) + value
        for field, value in fields
    )


def small_pprof(place=70, values=(2, -1)):
    """Unpacked fields, sparse ids, an inlined frame, an address without a symbol, and an empty stack."""
    labels = [(3, message((1, 8), (3, 42))), (3, message((1, 9), (2, 10)))]
    return message(
        (1, message((1, 1), (2, 2))),
        (1, message((1, 3), (2, 4))),
        (2, message((1, 2**63 + 5), (1, place), *((2, value) for value in values), *labels)),
        (2, message((2, varint(3) + varint(1)), (3, message((1, 8), (3, 7))))),
        (3, message((1, 4), (5, 7))),
        (4, message((1, 70), (4, message((1, 9))), (4, message((1, 8))))),
        (4, message((1, 2**63 + 5), (2, 4), (3, 0x1000))),
        (5, message((1, 8), (2, 5), (5, 12))),
        (5, message((1, 9), (3, 6))),
        (14, 1),
        *((6, text.encode()) for text in PPROF_STRINGS),
    )


def speedscope_json(*profiles):
    return json.dumps({"profiles": profiles, "shared": {"frames": [{"name": name} for name in "abc"]}})


def sampled(samples, weights, unit="seconds", name="t"):
    return {"type": "sampled", "name": name, "unit": unit, "samples": samples, "weights": weights}


def evented(*events):
    rows = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events]
    return {"type": "evented", "name": "e", "unit": "milliseconds", "events": rows}


def timemory_node(prefix, inclusive, exclusive, *children, tid=(0,)):
    values = {
        scope: {"entry": {"laps": 2, "repr_data": value}}
        for scope, value in (("inclusive", inclusive), ("exclusive", exclusive))
    }
    return {
        "node": {"hash": len(prefix), "prefix": prefix, "tid": list(tid), **values},
        "children": list(children),
    }


def save_timemory(path, name, **component):
    path.write_text(json.dumps({"timemory": {name: component}}))
    return path


def hatchet_literal(name, own, inclusive, *children, **more):
    metrics = {"time": own, "time (inc)": inclusive, **more}
    return {"frame": {"name": name, "type": "function"}, "metrics": metrics, "children": list(children)}
