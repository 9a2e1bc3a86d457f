"""Reports and timelines of GPU profilers, CUDA binaries, and what `gpu optimize` reads."""

import io
import json
import shutil
import sqlite3
from contextlib import closing

import perfloom as pf
from tests.fuzz import read_and_report, target
from tests.support import DATA, EXAMPLES, cuda, nsight, rocprof
from tests.support.gpu import write_export
from tests.support.kernel_reports import details_csv, details_text, loaded, raw_csv, wasting
from tests.support.model_server import block, completion


def _written(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [folder / name for name in files]


def _diagnose(path):
    data = pf.read(path)
    pf.analysis.top(data)
    pf.gpu.diagnose(data)


_DETAILS = [
    ("Duration", "us", "1,250.50"),
    ("Elapsed Cycles", "cycle", "1,250,000"),
    ("Memory Throughput", "Gbyte/s", "500.00"),
    *((f"{unit} Throughput", "%", "41.50") for unit in ("Memory", "DRAM", "L1/TEX Cache", "Compute (SM)")),
    *((f"{kind} Occupancy", "%", "25.00") for kind in ("Theoretical", "Achieved")),
    ("Block Limit Registers", "block", "2"),
    ("Waves Per SM", "", "1.25"),
    ("Avg. Active Threads Per Warp", "", "9.00"),
    "It has a total of 600 excessive sectors (75% of the total 800 sectors).",
]


@target(_diagnose)
def ncu_csv(folder):
    shared = {"memory_l1_wavefronts_shared": 9000, "memory_l1_wavefronts_shared_ideal": 1000}
    local = {f"l1tex__t_sectors_pipe_lsu_mem_{it}.sum": 50 for it in ("local_op_ld", "global_op_red")}
    metrics = loaded(l1=80, fp64=70, **wasting(0.5), **shared, **local, **{"smsp__inst_executed.sum": 10**6})
    summary = (
        "Process ID;Kernel Name;Invocations;Metric Name;Metric Unit;Average\n4;solve;30;Duration;us;2,50\n"
    )
    details = "==PROF== Connected\n" + details_csv([("solve<3>(int)", _DETAILS)])
    raw = raw_csv([("solve", metrics), ("pack", loaded(5))])
    return _written(folder, {"details": details, "raw": raw, "summary": summary})


@target(_diagnose)
def ncu_text(folder):
    details = details_text([("solve<3>(int)", _DETAILS), ("pack", _DETAILS[:1])])
    summary = (
        "  solve (9, 1, 1)x(64, 1, 1), Device 0, CC 9.0, Invocations 30\n    <0,step>\n    ------\n"
        "    Metric Name Metric Unit Minimum Maximum Average\n    gpu__time_duration.sum us 1.00 3.00 2.00\n"
        "    device__attribute_display_name   H100\n    ------\n"
    )
    old = summary.replace(
        " (9, 1, 1)x(64, 1, 1), Device 0, CC 9.0, Invocations 30",
        ", Block Size 64, Grid Size 9, 30 invocations",
    )
    return _written(folder, {"details": details, "summary": summary, "old": old})


@target(_diagnose)
def rocprof_csv(folder):
    counters = (
        "TCC_HIT[0]",
        "TCC_MISS_sum",
        "FETCH_SIZE",
        "WRITE_SIZE",
        "SQ_ACTIVE_INST_VALU",
        "SQ_WAVE_CYCLES",
    )
    files = {
        "results.csv": rocprof.TIMES,
        "results.stats.csv": rocprof.STATISTICS,
        "results.sysinfo.txt": "\nAgent 2\n  Name:  gfx90a\n  Device Type:  GPU\n  Compute Unit:  110\n",
    }
    yield _written(folder / "v1", files)[0].parent
    files = {
        "counter_collection.csv": rocprof.COUNTERS
        + "".join(f"a,0,640,pack,64,{it},3e+02\n" for it in counters),
        "kernel_trace.csv": rocprof.TIMES,
        "agent_info.csv": rocprof.AGENTS,
    }
    yield _written(folder / "v3", files)[0].parent
    yield from _written(folder, {"traffic.csv": rocprof.TRAFFIC})


def _read_export(path):
    """A sample in JSON is made a database first, so that changes reach its values and not only its pages."""
    if path.suffix != ".json":
        return read_and_report(path)
    (export := path.with_suffix(".sqlite")).unlink(missing_ok=True)
    try:
        write_export(export, **json.loads(path.read_bytes()))
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError, sqlite3.Error):
        raise pf.InputError(path, "these are no tables") from None
    return read_and_report(export)


def _as_json(export, rows=4):
    with closing(sqlite3.connect(export)) as database:
        database.row_factory = sqlite3.Row
        strings = dict(map(tuple, database.execute("SELECT * FROM StringIds")))
        tables = {
            table: [
                {
                    column: strings[value] if column.endswith(("nameId", "textId", "Name")) else value
                    for column, value in dict(row).items()
                    if value is not None
                }
                for row in database.execute(f"SELECT * FROM {table} LIMIT {rows}")
            ]
            for (table,) in database.execute("SELECT name FROM sqlite_master WHERE name != 'StringIds'")
        }
    return json.dumps(tables)


@target(_read_export, native=True)
def nsight_sqlite(folder):
    export = nsight.cuda_export(folder / "gpu.db")
    ring = nsight.edited_ring(folder / "ring.db", "DROP TABLE NVTX_EVENTS")
    with closing(sqlite3.connect(export)) as database:
        database.executescript("PRAGMA page_size = 512; VACUUM")
    return [export, *_written(folder, {"gpu.json": _as_json(export), "mpi.json": _as_json(ring)})]


@target(native=True)
def nsight_csv(folder):
    mpi = "Start (us);Duration (us);Event;Pid;Tid;Rank\n1,5;2,0;MPI_Send;40;40;1\n"
    printed = f"Processing [a.sqlite]\n{nsight.GPU}\n{nsight.API}\n{nsight.RANGES}"
    return _written(folder, {"printed": printed, "joined": nsight.LAUNCHES + nsight.PROJECTIONS, "mpi": mpi})


def read_cuda_code(path):
    """All but the runs of NVIDIA's own programs."""
    from perfloom.formats.source import decode_name
    from perfloom.gpu.static import cubins, inspection, resources

    if path.suffix == ".sass":
        return inspection.of_parts(
            path, [inspection.part_of(decode_name(path.read_bytes()), {})], [path.parents[-1]]
        )
    found = cubins.read_cubins(path, []) if cubins.is_binary(path) else []
    return [resources.kernel_resources(cubin.code) for cubin in found if not cubin.packing]


@target(read_cuda_code)
def cuda_code(folder):
    cubin = cuda.small_cubin()
    fat = cuda.fat_binary(cubin) + cuda.fat_binary(b"packed", 100)
    host = cubin.replace(b"\xbe\0", b"\x3e\0") + fat
    return _written(folder, {"cubin": cubin, "fatbin": fat, "host": host, "code.sass": cuda.listing(2)})


SOURCE = """\
#define N \\
  32
namespace sim {
const char* note = R"x(})x";  /* { */
template <class T> __global__ void __launch_bounds__(256, 2) scale(float* x) {
  __shared__ float tile[N][N];
  x[0] = sqrt(x[0]) * 0.5;
}
struct Step { void operator()(int i) const { y[i] = '}'; } };
__global__ void fill(float* x) { *x = 1e3; }
}
int main() { fill<<<dim3(2, 2), 128>>>(0); Kokkos::parallel_for("push", 1, f); printf("%f", 1.0); }
"""


def edit_source(path):
    from perfloom.gpu.optimization import mechanical, prompts, targets
    from perfloom.gpu.optimization.loop import hint
    from perfloom.gpu.optimization.sources import read_sources, unified_diff

    files = read_sources(path.parent, [path])
    texts = {name: file.text for name, file in files.items()}
    for each in targets.every_function(files, texts):
        for fix in mechanical.FIXES:
            for _, text in fix.propose(texts[each.file], each.start, each.end):
                unified_diff(files, texts, {each.file: text})
    found = pf.Finding(**{**vars(hint("slow")), "where": "push flux scale"})
    prompts.opening(
        found, targets.find_targets(found, files, texts), texts, targets.whole_files(files, texts)
    )


def edit_by_reply(path):
    from perfloom.gpu.optimization.endpoint import read_completion
    from perfloom.gpu.optimization.replies import apply_reply
    from perfloom.gpu.optimization.sources import SourceFile, require_in_bounds
    from perfloom.gpu.optimization.verdicts import Rejection

    reply, texts = path.read_text(errors="replace"), {"k.cu": SOURCE}
    try:
        edited = apply_reply(read_completion(reply).text if path.suffix == ".json" else reply, texts)
        require_in_bounds({"k.cu": SourceFile("k.cu", b"", SOURCE, "utf-8", "\n")}, texts, edited)
    except Rejection as rejection:
        raise pf.UsageError(rejection.reason) from None


@target(lambda path: (edit_source if path.stem == "source" else edit_by_reply)(path))
def optimize_edits(folder):
    files = {
        "source.cu": SOURCE,
        "source.f90": "pure subroutine flux(x)\n  x = 1\nend subroutine flux\n",
        "blocks": "<think>Hm.</think>**k.cu**\n```cuda" + block("* 0.5", "/ 2") + "```",
        "diff": "--- a/k.cu\n+++ b/k.cu\n@@ -7,1 +7,1 @@\n-  x[0] = sqrt(x[0]) * 0.5;\n+  x[0] = 0;\n }\n",
        "function": "File: k.cu\n```\n#include <cmath>\nint one() { return 1; }\nvoid fill(float* x) {}\n```",
        "reply.json": completion(block("1e3", "1e3f")).body,
    }
    return _written(folder, files)


def _array(values):
    import numpy as np

    np.save(stream := io.BytesIO(), np.array(values))
    return stream.getvalue()


def read_saved(path):
    from perfloom.gpu.optimization import mechanical, targets
    from perfloom.gpu.optimization.journal import Journal
    from perfloom.gpu.optimization.outputs import Tolerance
    from perfloom.gpu.optimization.saved_findings import read_findings
    from perfloom.gpu.optimization.sources import read_sources, unified_diff

    files = read_sources(EXAMPLES / "rewrite", ["kernels.c"])
    texts = {name: file.text for name, file in files.items()}
    if path.name.endswith(".log.json"):
        unified_diff(files, texts, Journal(path.with_name("v1.patch"), files, resume=True).texts)
    elif path.suffix == ".json":
        for finding in read_findings(path):
            mechanical.fixes_for(finding)
            targets.find_targets(finding, files, texts)
    else:
        old, new = ({"it": (path / name).read_bytes()} for name in ("old", "new"))
        Tolerance(1e-6, 0).difference(old, new)


@target(read_saved)
def optimize_files(folder):
    yield shutil.copy(DATA / "optimize" / "v1.patch.log.json", folder)
    figures = {
        "file": "/a/b.h",
        "line": 3,
        "limiter": "shared",
        "inlined_at": [{"file": "kernels.c", "line": 9}],
    }
    words = dict.fromkeys(("rule", "title", "where", "evidence", "advice"), "normalise")
    finding = {**words, "gain": 0.5, "call_path": ["_Z1kPf"], "ranks": [0], "figures": figures}
    yield from _written(folder, {"findings.json": json.dumps({"findings": [finding]})})
    texts = {"old": "sum -1.5D+03 of 7\nnan 1.0\n", "new": "sum -1500.0001 of 7\n-nan 1.0000001\n"}
    yield _written(folder / "text", texts)[0].parent
    yield _written(folder / "array", {"old": _array([[1.0, 2.0]]), "new": _array([[1.0, 2.5]])})[0].parent
