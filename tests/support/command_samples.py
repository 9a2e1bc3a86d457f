"""Small inputs for every kind of command, for tests that run them in an unusual place or installation."""

import shlex
import shutil
import subprocess

import polars as pl

from tests.support import DATA, EXAMPLES, contention, need_program
from tests.support.kernel_reports import loaded, raw_csv, wasting
from tests.support.merging import iterations, write_run

_PROGRAM = """
__attribute__((noinline)) int work(int n) { return n * FACTOR; }
int main(int count, char **words) { return work(count) < 0; }
"""
_LOOP = """
void scale(int n, const double *restrict in, double *restrict out) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) out[i] = 2 * in[i];
}
"""
_RECIPE = """
[copy.sampling]
command = ["sh", "-c", 'echo "main;work 1" > "$0/stacks.folded"; exec "$@"', "{scratch}", "{command}"]
result = "stacks.folded"
"""

# They run in the folder of inputs, and write only to {out}.
CORE = (
    "report trace -o {out}/report.html",
    "report ring.sqlite.xz --json",
    "info linear.json.gz",
    "top profile-v1.perfloom",
    "tree trace",
    "diff trace trace -o {out}/diff.html",
    "compare trace stacks.folded",
    "convert trace -o {out}/trace.parquet",
    "convert trace -o {out}/trace.prv",
    "convert trace -o {out}/trace.perfloom",
    "trace waits trace",
    "merge run0.prv run1.prv -o {out}/all.prv --table {out}/bursts.csv",
    "record --recipes recipes.toml --tool copy -o {out}/recorded.folded -- true",
    "gpu diagnose kernels.csv",
)
BY_EXTRA = {
    "pgo": ("pgo match --old-binary old --profile old.fdata --new-binary new -o {out}/new.fdata",),
    "openmp": (
        "omp advise loop.c --size n=100000 -o {out}/loop.patch",
        "omp collect loop.c --size n=1000,2000,4000 --kinds cpu --threads 1 --repeats 1 -o {out}/times.csv",
    ),
    "colocate": (
        "colocate train --jobs jobs.csv --pairs pairs.csv -o {out}/cluster.model",
        "colocate plan queue.csv --model {out}/cluster.model --nodes 2 --planner blossom -o {out}/plan.json",
    ),
}
OPTIMIZE = "gpu optimize -f loop.c --build 'cc -c loop.c' --check true --time true -o {out}/faster.patch"


def words(command, out):
    return [word.replace("{out}", str(out)) for word in shlex.split(command)]


def write_inputs(folder):
    shutil.copytree(EXAMPLES / "imbalance/traces/before", folder / "trace")
    for name in ("nsight/ring.sqlite.xz", "chrome/linear.json.gz", "saved/profile-v1.perfloom"):
        shutil.copy(DATA / name, folder)
    texts = {
        "stacks.folded": "main;work 3\nmain 1\n",
        "recipes.toml": _RECIPE,
        "kernels.csv": raw_csv([("scale(double *)", loaded(l1=80, **wasting(0.5)))]),
        "loop.c": _LOOP,
        "program.c": _PROGRAM,
        "old.fdata": "no_lbr\n1 main 0 10\n1 work 0 10\n",
        "queue.csv": "job\na.1\nh.2\nd.1\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    for name, factor in (("old", 3), ("new", 7)):
        build = [need_program("cc"), "-O1", "-Wl,-q", f"-DFACTOR={factor}", "program.c", "-o", name]
        subprocess.run(build, cwd=folder, check=True)
    for at, counter in enumerate(["PAPI_L1_DCM", "PAPI_L2_DCM"]):
        write_run(folder / f"run{at}.prv", iterations(range(5)), ["PAPI_TOT_INS", counter])
    jobs = {"a.1", "d.1", "f.1", "h.2"}
    contention.jobs_table().filter(pl.col("job").is_in(jobs)).write_csv(folder / "jobs.csv")
    contention.pairs_table(lambda *pair: {*pair} <= jobs).write_csv(folder / "pairs.csv")
    return folder
