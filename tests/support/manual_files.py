"""The files that the manual's commands name: small, and written or built by the project."""

import gzip
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import polars as pl

import perfloom as pf
from benchmarks.pgo import bolt, sample_profiles
from tests.pgo.building import Version
from tests.support import EXAMPLES, ROOT, contention, need_module, need_program, skip_unless_in_ci
from tests.support.caliper import CaliFile
from tests.support.cube import Stored, cube_members, process, write_archive
from tests.support.cuda import nvcc
from tests.support.gpu import global_id, write_export
from tests.support.hpctoolkit import write_v4
from tests.support.kernel_reports import loaded, raw_csv, wasting
from tests.support.merging import iterations, write_run
from tests.support.model_server import block, scripted
from tests.support.slurm import Jobs, private_slurm

COSTS = {"main": 1.0, "main;solve": 6.0, "main;solve;dot": 3.0}
TRACE = EXAMPLES / "late_sender" / "traces" / "before"
SPINNING = "int main(void) { for (volatile int turn = 0; turn < 5000000; turn++); }"
SOLVER = """
void sweep(int n, const double *restrict in, double *restrict out) {
  for (int i = 1; i < n - 1; i++) out[i] = (in[i - 1] + in[i + 1]) / 2;
}
"""
# A kernel of one thread, which a C++ compiler takes too.
NORMALISE = """
__global__ void normalise(const double* in, double* out, int n) {
  for (int i = 0; i < n; i++) {
    double squares = 0;
    for (int k = 0; k < n; k++) squares += in[k] * in[k];
    out[i] = in[i] / squares;
  }
}
"""
ON_THE_HOST = """
#include <stdio.h>
#include <stdlib.h>
void normalise(const double*, double*, int);
int main(int, char** words) {
  double in[400], out[400];
  for (int i = 0; i < 400; i++) in[i] = i % 7;
  for (int step = 0; step < atoi(words[2]); step++) normalise(in, out, 400);
  printf("%g %g\\n", out[1], out[398]);
}
"""


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def for_every_page():
    # Some commands build among the examples.
    shutil.copytree(EXAMPLES, "examples")
    Path("tests").symlink_to(ROOT / "tests")
    for name in ("run.cali", "app.cali", "runs/1.cali", "runs/2.cali", "old/1.cali", "new/1.cali"):
        file = CaliFile()
        for path, time in COSTS.items():
            file.record(path, {"time": time})
        Path(name).parent.mkdir(exist_ok=True)
        file.save(Path(name))
    Path("scorep-run").mkdir()
    for folder in (".", "scorep-run"):
        for suffix in ("", ".def", ".otf2"):
            copy = shutil.copy if suffix else shutil.copytree
            copy(TRACE / f"eztrace_log{suffix}", f"{folder}/traces{suffix}")


def _need_perf():
    if subprocess.run(
        [need_program("perf"), "stat", "-e", "cpu-clock", "true"], capture_output=True
    ).returncode:
        skip_unless_in_ci("perf may not record here")


def _spinning_app(shell):
    _need_perf()
    shell.monkeypatch.setenv("HOME", str(Path.cwd()))  # where perf keeps copies of the programs
    write("app.c", SPINNING)
    shell.bash(f"{need_program('gcc')} -g app.c -o app")


def _timeline(name, kernel="normalise(double const*, double*, int)"):
    thread, device = (
        {"globalTid": global_id(50, 50)},
        {"globalPid": global_id(50), "deviceId": 0, "streamId": 7},
    )
    write_export(
        name,
        CUPTI_ACTIVITY_KIND_RUNTIME=[
            {"start": 0, "end": 10, "nameId": "cudaLaunchKernel", "correlationId": 1, **thread},
            {"start": 10, "end": 10**6, "nameId": "cudaDeviceSynchronize", "correlationId": 2, **thread},
        ],
        CUPTI_ACTIVITY_KIND_KERNEL=[
            {"start": 20, "end": 10**6, "demangledName": kernel, "correlationId": 1, **device}
        ],
    )


def _kernel_and_its_report():
    write("src/kernels.cu", NORMALISE)
    nvcc("-arch=sm_80", "-lineinfo", "-cubin", "src/kernels.cu", "-o", "app", cwd=".")
    write(
        "kernels.csv", raw_csv([("normalise(const double *, double *, int)", loaded(l1=80, **wasting(0.5)))])
    )


def colocation(shell):
    need_module("sklearn")
    jobs = ["a.1", "d.1", "f.1", "h.2"]
    contention.jobs_table().filter(pl.col("job").is_in(jobs)).write_csv("jobs.csv")
    contention.pairs_table(lambda *pair: {*pair} <= {*jobs}).write_csv("pairs.csv")
    write("wanted.csv", "job,partner\na.1,h.2\n")
    pl.DataFrame({"job": jobs * 2}).write_csv("queue.csv")


def colocation_slurm(shell):
    slurm = shell.enter_context(private_slurm(pf.colocate.job_submit_lua()))
    # The jobs run as an ordinary user, who must be able to write here.
    shell.callback(os.umask, os.umask(0))
    folder = Path(tempfile.mkdtemp(dir=slurm.folder))
    folder.chmod(0o777)
    shell.monkeypatch.chdir(folder)
    shell.monkeypatch.setenv("PATH", slurm.path())
    program = Jobs(folder).program
    write("my-jobs.csv", f"job,command\nhog,{program} hog 0.02\nlight,{program} light 0.02\n")
    write("queue.csv", "job\nhog\nlight\n")
    write("lbm.sh", "#!/bin/sh\n")
    shell.instead("srun --exclusive -N1 ", "")
    shell.instead("--nodes 4", "--nodes 2")
    shell.instead("--partition compute", "--partition share")
    shell.instead("--watch", "--watch --once")
    shell.instead("--ntasks=16 --mem=40G", "--ntasks=1 --mem=40M")


def compare(shell):
    for program in ("make", "valgrind", "gprof", "mpirun"):
        need_program(program)
    _spinning_app(shell)
    stacks = {tuple(path.split(";")): time for path, time in COSTS.items()}
    write_v4(Path("hpctoolkit-database"), [({"RANK": 0, "THREAD": 0}, {"CPUTIME (sec)": stacks})])
    time = Stored("time", {path: [time] for path, time in COSTS.items()})
    write_archive("profile.cubex", cube_members(list(COSTS), [time], [process(0, 0)]))
    for setting in ("ALLOW_RUN_AS_ROOT", "ALLOW_RUN_AS_ROOT_CONFIRM", "MCA_rmaps_base_oversubscribe"):
        shell.monkeypatch.setenv(f"OMPI_{setting}", "1")
    shell.instead("-np 4", "-np 2")
    # The program has no annotations, so Caliper is listed as failed and perf's figures stand alone.
    shell.instead("--ranks 2,8", "--ranks 2 --repeats 1")
    shell.instead("-- ./known_calls 200", "--repeats 1 -- ./known_calls 20")


def ensembles(shell):
    if not Path(os.environ.get("PERFLOOM_CORPUS") or os.devnull).is_dir():
        skip_unless_in_ci("PERFLOOM_CORPUS names no folder")


def gpu(shell):
    need_module("ncu_report")
    home = Path(need_program("ncu")).resolve().parent
    sample = "extras/samples/*/transposeCoalesced.ncu-rep"
    shutil.copy([*home.glob(sample), *home.parent.glob(f"*/{sample}")][0], "kernels.ncu-rep")
    _timeline("timeline.sqlite", "transposeCoalesced(float*, float*, int, int)")


def gpu_optimize(shell):
    need_module("httpx")
    for program in ("make", "g++", "patch"):
        need_program(program)
    _kernel_and_its_report()
    write("src/main.cpp", ON_THE_HOST)
    write("Makefile", "all:\n\tg++ -O1 -D__global__= -x c++ src/kernels.cu src/main.cpp -o app\n")
    loop, inner = NORMALISE.splitlines()[2], "\n".join(NORMALISE.splitlines()[3:5])
    server = shell.enter_context(scripted(block(f"{loop}\n{inner}", f"{inner}\n{loop}"), *["No more."] * 20))
    shell.instead("http://localhost:8080/v1", server.url)


def gpu_static(shell):
    _kernel_and_its_report()
    _timeline("timeline.sqlite")


def gpu_timelines(shell):
    _timeline("report.sqlite")


def merge(shell):
    for at, counter in enumerate(["PAPI_L1_DCM", "PAPI_L2_DCM"]):
        write_run(Path(f"run{at}.prv"), iterations(range(5)), ["PAPI_TOT_INS", counter])


def nsight(shell):
    Path("run").mkdir()
    _timeline("run/rank0.sqlite")
    # The page's second way of recording, in a folder of its own.
    write(
        "reports/app_cuda_gpu_trace.csv",
        "Start (ns),Duration (ns),CorrId,Device,Ctx,Strm,Name\n3000,1500,5,Tesla T4 (0),1,7,axpy\n",
    )
    shell.instead("trace gpu run", "trace gpu reports")


def openmp(shell):
    for module in ("clang.cindex", "torch"):
        need_module(module)
    need_program("gcc")
    write("solver.c", SOLVER)
    Path("src/perfloom/openmp/presets").mkdir(parents=True)
    # The whole suite and a real training take long. Without a GPU, only CPU variants get a time.
    shell.instead("omp collect", "omp collect --only axpby,gather,dot_product --repeats 1")
    shell.instead("omp train", "omp train --steps 2")
    shell.instead("--offload", "--smallest 1 --offload")
    shell.instead("--smallest 4", "--smallest 1")


def paraver(shell):
    run = write_run(Path("run.prv"), iterations(range(5)), ["PAPI_TOT_INS"])
    Path("run.prv.gz").write_bytes(gzip.compress(run.read_bytes()))
    run.unlink()


def pgo(shell):
    for module in ("capstone", "elftools", "ortools", "yaml"):
        need_module(module)
    Path("built").mkdir()
    old, new = (Version(Path("built").absolute(), "clang", name) for name in ("old", "new"))
    copies = {"app-1.0": old.binary, "app-1.0.fdata": old.fdata, "app-2.0": new.binary}
    for name, path in (copies | {"measured.fdata": new.fdata}).items():
        shutil.copy(path, name)
    shell.alias("llvm-bolt", bolt.PROGRAM)


def pgo_samples(shell):
    need_module("ortools")
    for program in (sample_profiles.PROFGEN, "valgrind"):
        need_program(program)
    shell.alias("clang", "clang-19")
    flags = f"-O2 -gline-tables-only {sample_profiles.FOR_PROFILING}"
    for version, binary, profile in (
        ("old", "app-1.0", "app-1.0.prof"),
        ("new", "measured", "measured.prof"),
    ):
        shutil.copy(ROOT / "tests" / "pgo" / "samples" / f"{version}.c", "program.c")
        shell.bash(f"clang {flags} program.c -o {binary}")
        sample_profiles.collect(Path(binary).absolute(), [], Path(profile))


def pprof(shell):
    shell.alias("pprof", "go", "tool", "pprof")


def projections(shell):
    write(
        "hello.sts",
        'PROJECTIONS_ID\nVERSION 11.0\nPROCESSORS 1\nCHARE 0 "Main" -1\nENTRY CHARE 0 "start()" 0 0\nEND\n',
    )
    write(
        "hello.0.log",
        "PROJECTIONS-RECORD 4\n6 100\n2 4 0 110 -1 0 0 0 0 0 0 0 5\n3 0 0 130 -1 0 0 5\n7 200\n",
    )


def traces(shell):
    need_module("distributed")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    shell.instead("dask scheduler", f"dask scheduler --port {port}")
    shell.instead(":8786", f":{port}")
    shell.instead(":8787", ":0")
    shell.instead("--nworkers 2", "--nworkers 1")


def tutorial(shell):
    for program in ("make", "mpicc", "eztrace"):
        need_program(program)
    shutil.rmtree("runs")


BY_PAGE = {
    "colocation-slurm.md": colocation_slurm,
    "colocation.md": colocation,
    "compare.md": compare,
    "ensembles.md": ensembles,
    "gpu-optimize.md": gpu_optimize,
    "gpu-static.md": gpu_static,
    "gpu-timelines.md": gpu_timelines,
    "gpu.md": gpu,
    "merge.md": merge,
    "nsight.md": nsight,
    "openmp.md": openmp,
    "paraver.md": paraver,
    "perf.md": _spinning_app,
    "pgo-samples.md": pgo_samples,
    "pgo.md": pgo,
    "pprof.md": pprof,
    "projections.md": projections,
    "traces.md": traces,
    "tutorial.md": tutorial,
}
