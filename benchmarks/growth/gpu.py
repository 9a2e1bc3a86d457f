"""Reports and timelines of GPU profilers, CUDA binaries, and the sources and replies of `gpu optimize`."""

from pathlib import Path

import perfloom as pf
from benchmarks.growth import case
from perfloom.gpu.optimization import mechanical
from perfloom.gpu.optimization.outline import functions
from perfloom.gpu.optimization.outputs import Tolerance
from perfloom.gpu.optimization.replies import apply_reply
from perfloom.gpu.static import inspection, resources
from tests.support import cuda, nsight, rocprof
from tests.support.gpu import global_id, write_export
from tests.support.kernel_reports import details_csv, details_text, loaded, raw_csv

_METRICS = [("Duration", "us", "1,250.50"), *((f"Metric {n}", "%", "5.00") for n in range(20)), "A remark."]


def _written(folder: Path, content: str | bytes) -> Path:
    (folder / "input.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / "input.csv"


@case(2000)
def ncu_details_kernels(folder: Path, size: int) -> Path:
    return _written(folder, details_csv([(f"k{n}", _METRICS) for n in range(size)]))


@case(300, pf.gpu.diagnose)
def ncu_raw_kernels_diagnosed(folder: Path, size: int) -> Path:
    return _written(folder, raw_csv([(f"k{n}", loaded(dram=70)) for n in range(size)]))


@case(2000)
def ncu_raw_metrics(folder: Path, size: int) -> Path:
    return _written(folder, raw_csv([("k", loaded(**{f"m__{n}.sum": n for n in range(size)}))] * 20))


@case(20)
def ncu_appended_runs(folder: Path, size: int) -> Path:
    return _written(folder, details_csv([("k", _METRICS)]) * size)


@case(500)
def ncu_text_kernels(folder: Path, size: int) -> Path:
    return _written(folder, details_text([(f"k{n}", _METRICS) for n in range(size)]))


@case(100_000)
def ncu_text_long_lines(folder: Path, size: int) -> Path:
    noise = f"[1] {'@' * size} x\n{'Kernel Name, Stream 1 ' * size}\n"
    return _written(folder, "==PROF== Connected\n" + noise + details_text([("k", _METRICS)]))


@case(30_000)
def rocprof_kernels(folder: Path, size: int) -> Path:
    rows = (f"{n},k{n // 10}(int, int),5,1024,256,0,{n}00,{n}50\n" for n in range(size))
    return _written(folder, rocprof.TIMES + "".join(rows))


@case(10_000)
def rocprof_counter_instances(folder: Path, size: int) -> Path:
    rows = (f"a,{launch},64,k,64,TCC_HIT[{n}],1\n" for launch in range(10) for n in range(size))
    return _written(folder, rocprof.COUNTERS + "".join(rows))


@case(20_000)
def nsight_sqlite_names(folder: Path, size: int) -> Path:
    return write_export(
        folder / "input",
        CUPTI_ACTIVITY_KIND_RUNTIME=[nsight.call("launch", n, n + 1, correlationId=n) for n in range(size)],
        CUPTI_ACTIVITY_KIND_KERNEL=[
            nsight.on_gpu(n, n + 1, demangledName=f"k{n // 10}") for n in range(size)
        ],
        NVTX_EVENTS=[nsight.nvtx("nested", n, 2 * size - n) for n in range(size // 100)],
    )


@case(100)
def nsight_sqlite_threads(folder: Path, size: int) -> Path:
    calls = [nsight.call("poll", n, n + 1, global_id(50, 1 + n % size)) for n in range(50 * size)]
    return write_export(folder / "input", OSRT_API=calls)


@case(10_000)
def nsight_sqlite_messages(folder: Path, size: int) -> Path:
    def calls(name: str, offset: int, **more: int) -> list[dict[str, object]]:
        shared = {"globalTid": nsight.MAIN, "textId": name, "requestHandle": 1, **more}
        return [{"start": 4 * n + offset, "end": 4 * n + offset + 1, **shared} for n in range(size)]

    sends = calls("MPI_Isend", 0, commHandle=1, remoteRank=0, size=8)
    return write_export(folder / "input", MPI_P2P_EVENTS=sends, MPI_START_WAIT_EVENTS=calls("MPI_Wait", 2))


@case(30_000)
def nsight_csv_ranges(folder: Path, size: int) -> Path:
    rows = (f'{10_000 + n},{10_001 + n},1,:say "{n // 10}",40,40,0\n' for n in range(size))
    return _written(folder, nsight.RANGES + "".join(rows))


@case(20_000, lambda path: resources.kernel_resources(path.read_bytes()))
def cubin_kernels(folder: Path, size: int) -> Path:
    return _written(folder, cuda.small_cubin(size))


@case(30, lambda path: inspection.of_parts(path, [inspection.part_of(path.read_text(), {})], []))
def listing_kernels(folder: Path, size: int) -> Path:
    return _written(folder, cuda.listing(size, loops=10))


def _functions(size: int) -> str:
    return "".join(f"void f{n}(float* x) {{\n  *x = sqrt(*x) * 0.5; /* {{ */\n}}\n" for n in range(size))


def _edit(path: Path) -> None:
    text = path.read_text()
    functions(text)
    for fix in mechanical.FIXES:
        list(fix.propose(text, 0, len(text)))


@case(5000, _edit)
def source_functions(folder: Path, size: int) -> Path:
    return _written(folder, _functions(size))


@case(3000, _edit)
def source_never_closed(folder: Path, size: int) -> Path:
    starts = ("{}", "struct ", "__shared__ ", "__global__ ", "float 0.5 ", "(f", "x", "{", '\\"', "/* ")
    return _written(folder, "\n".join(each * size for each in starts))


@case(2000, lambda path: apply_reply(f"```\n{path.read_text()}```", {"k.c": path.read_text()}))
def reply_functions(folder: Path, size: int) -> Path:
    return _written(folder, _functions(size))


def _compare(path: Path) -> None:
    old = path.read_bytes()
    Tolerance(1e-6, 0).difference({"it": old}, {"it": old.replace(b".0 ", b".00 ")})


@case(2000, _compare)
def result_lines(folder: Path, size: int) -> Path:
    return _written(folder, "".join(f"step {n}: {n}.0 J\n" for n in range(size)))
