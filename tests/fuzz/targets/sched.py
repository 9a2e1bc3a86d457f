"""Counters, tables, Slurm, and the files of `colocate` and `omp`. No program of Slurm's is started.

Modules are imported where they are used, since every other target would wait while they are instrumented.
"""

import json
import lzma
import shutil
from dataclasses import replace
from functools import cache
from unittest import mock

import perfloom as pf
from perfloom import colocate, openmp
from tests.fuzz import target
from tests.support import DATA, need_module
from tests.support.contention import swf_line
from tests.support.counters import FORMS, LIKWID, LIKWID_CSV
from tests.support.slurm import squeue_reply

_KEPT = DATA / "colocation"


def _files(folder, texts):
    for name, text in texts.items():
        (folder / name).write_text(text)
    return [folder / name for name in texts]


@target(lambda path: pf.read_counters(path).features())
def counters(folder):
    texts = [FORMS["French"], *(text for form, text in FORMS.items() if form.startswith("-"))]
    texts.append(
        " Performance counter stats for 'system wide' (2 runs):\n"
        "S0-D0-C0  2  7  cpu_atom/cycles/u  a  (9.00%)\n"
        "S0-D0-C0  2  9  cpu_core/cycles/u  a  (91.00%)\n 1.5 +- 0.1 seconds time elapsed\n"
    )
    return _files(folder, {str(number): text for number, text in enumerate([*texts, LIKWID, LIKWID_CSV])})


def _table(path):
    from perfloom.colocate.updates import Corun, add_pairs

    if path.name != "pairs":
        return {"jobs": colocate.read_jobs, "queue": colocate.read_queue, "runs": _runs}[path.name](path)
    before, row = colocate.read_pairs(path).rows(), Corun("new", "other", 1.25, 2.5)
    copy = shutil.copy(path, path.with_name("copy"))
    if add_pairs(copy, [row]):
        try:
            assert colocate.read_pairs(copy).rows() == [*before, row]
        except pf.InputError as error:
            raise AssertionError("a row that was added spoilt the table") from error
    return None


def _runs(path):
    from perfloom.openmp.table import read_table

    return read_table(path, timed=True)


@target(_table)
def sheets(folder):
    (folder / "a.txt").write_text(FORMS["C"])
    texts = {
        "jobs": "Jobs of May\njob,Solo (s),procs,mpi,counters\n"
        'a,"1,234.5",4,12%,a.txt\n\'=b,7,2,n/a,\nTotal,1,6,,\n',
        "pairs": "sep=;\n;job;partner;solo_s;corun_s;note\n"
        ';a;b;1.000;1.100,5;\n# a remark\n\n;b;a;2;0;"x;\ny"\n',
        "queue": "job\tid\tsubmit_s\tnodes\tcommand\tscript\n"
        "a\t\t0\t2\tsh -c 'a | b'\t\na\tx\t1.5\t\t\t~/run.sh\n",
        "runs": "source_file,function,variant,sizes,threads,bytes_to,runtime_us\n"
        "k/k_cpu.c,k,cpu,N=10;M = 2e3,8,0,1.5\nk\\k_gpu.c,k,GPU_mem,-DN=1_000,,4096,20\n",
    }
    return _files(folder, texts)


def _requests(jobs, nodes=1):
    from perfloom.colocate.slurm.partitions import Node, Partition
    from perfloom.colocate.slurm.requests import Requests

    node = Node("n", 8, 4, 4000, idle=True, usable=True)
    partition = Partition("p", "c", "UP", (node,), 3600, True, float("inf"), float("inf"), None, ())
    return Requests(partition, [node] * nodes, "/", ()).of(jobs)


@cache
def _model():
    return colocate.load_model(_KEPT / "v1-counters.model.xz")


def _batch_system(path):
    from perfloom.colocate import workloads
    from perfloom.colocate.slurm import client

    if path.name == "log":
        return workloads.is_log(path) and workloads.read_log(path, ["a"])
    if path.name == "script":
        (job,) = colocate.load_plan(_KEPT / "submitted" / "plan.json").jobs
        return _requests([replace(job, queued=replace(job.queued, script=str(path)))])

    def call(program, *words):
        """The file has what `scontrol show` prints, and the queue as lines of NAME=VALUE|NAME=VALUE."""
        text = path.read_text(errors="replace")
        if program == "squeue" and any(it.startswith("--Format") for it in words):
            rows = [line.split("|") for line in text.split("\n") if "|" in line]
            return squeue_reply(words, [dict(it.partition("=")[::2] for it in row) for row in rows])
        return "n1 n2" if "hostnames" in words else text

    with mock.patch.object(client, "call", call):
        return next(colocate.watch(_model()))


_REPLIES = """SelectTypeParameters    = CR_CORE_MEMORY
PartitionName=p Default=YES MaxTime=1-00:00:00 Nodes=n[1-2] OverSubscribe=NO State=UP MaxMemPerCPU=900
NodeName=n1 CoresPerSocket=4 CPUEfctv=8 CPUTot=8 RealMemory=4000 MemSpecLimit=10 Sockets=1 State=IDLE
NodeName=n2 CoresPerSocket=4 CPUTot=8 RealMemory=4000 Sockets=1 State=MIXED
JobID=1|Name=a.1|State=RUNNING|Comment=colocate:0:01|StartTime=9|TimeLimit=10:00|NumNodes=2|NodeList=n[1-2]
JobID=2|Name=h.1|State=PENDING|Reason=JobHeldUser|Comment=colocate|TimeLimit=5:00|NumCPUs=2|tres-alloc=mem=1G
JobID=3_[1-2]|Name=x|State=PENDING|Reason=BeginTime|Comment=colocate:deferred|ArrayTaskID=1-2
"""
_SCRIPT = r"""#!/usr/bin/env bash
#SBATCH -N1 --ntasks 2 -c 2 --time=1-0:30 -o 'a b'\ "%j" # a remark
#SBATCH -QH --mem=1G --signal=B:USR1@60 --exclusive
#SBATCH --mem-per-cpu 100 --ntasks-per-node=2 -D /
srun ./a
"""


@target(_batch_system)
def batch_system(folder):
    jobs = [swf_line(1, 0, 30), swf_line(2, 5, "7.5", status=2), swf_line(2, -1, 8, status=3)]
    log = "\n".join(["; MaxNodes: 4", "; MaxProcs: 8", *jobs])
    return _files(folder, {"log": log, "script": _SCRIPT, "replies": _REPLIES})


def _colocation_file(path):
    from perfloom.colocate.measuring import results
    from perfloom.colocate.measuring.journal import open_journal
    from perfloom.colocate.slurm import client, status
    from perfloom.colocate.slurm.ledger import Ledger

    if path.name == "model":
        return colocate.load_model(path).slowdowns(["a.1", "a.2", "new"])
    if path.name == "runs.json":
        return results.measured_pairs(open_journal(path, 2))
    if path.name == "plan":
        plan = colocate.load_plan(path)
        return _requests(plan.jobs, plan.cluster.nodes)
    plan, ledger = colocate.load_plan(_KEPT / "submitted" / "plan.json"), Ledger(path)
    with mock.patch.object(client, "list_jobs", lambda *_: []):
        return status.finished_pairs(plan, status.job_states(plan, ledger, ledger.setup(plan)))


@target(_colocation_file)
def colocation_files(folder):
    model = json.loads(lzma.decompress((_KEPT / "v1-counters.model.xz").read_bytes()))
    texts = {"model": json.dumps(model), "plan": (_KEPT / "v1.plan.json").read_text()}
    records = shutil.copytree(_KEPT / "submitted" / "plan.slurm", folder / "records")
    return [*_files(folder, {**texts, "runs.json": (_KEPT / "runs.json").read_text()}), records]


@cache
def _cases():
    from perfloom.openmp.workflow import read_measured

    return read_measured(DATA / "openmp" / "version1.csv", DATA / "openmp", None).cases


@target(lambda path: replace(openmp.load_model(path), network={}).predict(_cases()))
def openmp_model(folder):
    for module in ("clang.cindex", "safetensors"):
        need_module(module)
    path = folder / "model"
    path.write_bytes(lzma.decompress((DATA / "openmp" / "version1-full.model.xz").read_bytes()))
    model = openmp.load_model(path)
    openmp.save_model(replace(model, network={"mean": model.network["mean"]}), path)
    return [path]


_SOURCE = r"""#define N 8
#define STR(...) #__VA_ARGS__
#define OMP(...) _Pragma(STR(omp __VA_ARGS__))
#define JOIN(a, b) a ## b
#if N > 9
#pragma omp barrier
#endif
void f(int n, double *a, double s) {
  OMP(target data map(always, to: a[0:n]))
  #pragma omp parallel for collapse(2) JOIN(num_, threads)(N) /* a, b */ \
    reduction(+: s) if(n > 1 ? 1 : 0) linear(n: 2) schedule(static, 0x10)
  for (int i = 0; i < n; i++) for (int j = 0; j <= i; j++) s += a[i * N + j];
  _Pragma("omp critical(x)") s++;
}
"""


def _openmp_source(path):
    from perfloom.openmp.frontend import Flags, parse

    if path.suffix == ".json":
        return Flags(compile_commands=path).arguments(path.with_name("k.c"))
    # Files beside a program's are read even if they do not compile.
    parse(path, strict=False)
    return openmp.build_graph(path, sizes={"n": 20})


@target(_openmp_source)
def openmp_source(folder):
    need_module("clang.cindex")
    entries = [
        {"directory": ".", "file": "other.c", "arguments": ["cc", "-DA"]},
        {"directory": str(folder), "file": "k.c", "command": "g++ -I 'a b' -Wp,-DN=1 -x c --std=c11 @r -o k"},
    ]
    (folder / "r").write_text("-Xclang -include -Xclang k.h")
    return _files(folder, {"k.c": _SOURCE, "flags.json": json.dumps(entries)})
