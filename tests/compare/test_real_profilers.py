"""The built-in recipes, with the real tools."""

import re
import subprocess

import polars as pl
import pytest

import perfloom as pf
from perfloom.compare.launching import Job
from perfloom.compare.recipes import load_recipes
from tests.support import need_program, skip_unless_in_ci

pytestmark = pytest.mark.usefixtures("workplace")

MPIRUN = "mpirun -np 2 --oversubscribe --allow-run-as-root --mca btl self,vader"
MPI_PROGRAM = """
#include <mpi.h>
void first(void) { for (volatile int turn = 0; turn < 20000000; turn++); }
void second(void) { for (volatile int turn = 0; turn < 20000000; turn++); }
int main(void) {
  int rank;
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  rank ? second() : first();
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
"""
SCRIPT = """
import pickle, sys, helper
def work(): pass
for _ in range(7): work()
pickle.dumps(work)
open("seen", "w").write(repr([__name__, sys.argv[1:], sys.flags.optimize]))
"""


def need_perf():
    if subprocess.run(
        [need_program("perf"), "stat", "-e", "cpu-clock", "true"], capture_output=True
    ).returncode:
        skip_unless_in_ci("perf may not record here")


def total(profile, name, metric=None):
    return profile.exclusive(metric)[profile.tree.matching(pl.col("name") == name)].sum()


def test_three_profilers_find_the_known_calls(cli, known_calls):
    need_perf()
    need_program("gprof")
    need_program("valgrind")
    options = ["--build", f"gprof={known_calls}/known_calls_pg", "--reference", known_calls / "edges.txt"]
    options += ["--tools", "perf,gprof,callgrind", "--repeats", 1, "--json"]
    document = cli("compare", *options, "--", known_calls / "known_calls", 60).json
    assert document["failures"] == []
    perf, gprof, callgrind = document["tools"]
    assert [tool["reference"]["recall"] for tool in (gprof, callgrind)] == [1, 1]
    assert [tool["reference"]["precision"] for tool in (gprof, callgrind)] == [1, 1]
    assert perf["reference"]["recall"] >= 6 / 11
    assert callgrind["hot_path"] == ["main", "step", "solve", "kernel"]
    assert all({"main", "step", "solve", "kernel"} <= set(pair["common"]) for pair in document["agreement"])


def test_perf_unwinds_by_dwarf(known_calls):
    need_perf()
    recorded = pf.compare.record([known_calls / "known_calls", "30"], "perf-dwarf", interval_ms=1)
    assert pf.compare.tools([recorded.path]).tools[0].hot_path[:3] == ("main", "step", "solve")


def test_callgrind_records_in_a_folder_whose_name_has_a_percent_sign():
    need_program("valgrind")
    assert pf.compare.record(["true"], "callgrind").format == "callgrind"


def test_gprof_says_what_it_needs(cli, known_calls):
    need_program("gprof")
    assert "linked with -pg" in cli("record", "-t", "gprof", "--", known_calls / "known_calls", 1).refusal()


@pytest.mark.parametrize("tool", ["perf", "gprof", "eztrace"])
def test_mpi_ranks_stay_apart(tool, workplace):
    need_perf() if tool == "perf" else need_program(tool)
    (workplace / "app.c").write_text(MPI_PROGRAM)
    subprocess.run([need_program("mpicc"), "app.c", "-o", "app", *["-pg"] * (tool == "gprof")], check=True)
    profile = pf.read_profile(pf.compare.record([*MPIRUN.split(), "./app"], tool, timeout=120).path)
    assert profile.ranks == 2
    if tool == "eztrace":
        assert total(profile, "MPI_Barrier", "visits") == 2
        return
    cells = profile.values[profile.metric("calls" if tool == "gprof" else "samples")]
    ranks = profile.locations["rank"].gather(cells.location)
    named = set(zip(profile.tree.names.gather(cells.node), ranks, strict=True))
    assert {each for each in named if each[0] in ("first", "second")} == {("first", 0), ("second", 1)}


def test_an_mpi_program_is_known_without_its_launcher(workplace, known_calls):
    (workplace / "app.c").write_text(MPI_PROGRAM)
    subprocess.run([need_program("mpicc"), "app.c", "-o", "app"], check=True)
    jobs = [Job.plan([program], None, None, None, None) for program in ("./app", known_calls / "known_calls")]
    assert [job.may_use_mpi for job in jobs] == [True, False]


def test_eztrace_records_a_serial_programs_calls_to_libc():
    need_program("eztrace")
    recorded = pf.compare.record(["dd", "if=/dev/zero", "of=/dev/null", "count=9"], "eztrace", timeout=60)
    assert total(pf.read_profile(recorded.path), "write", "visits") >= 9


@pytest.mark.parametrize(
    ("words", "optimised"),
    [("job.py", 0), ("-u -O -X utf8 job.py", 1), ("-m job", 0), ("-mjob", 0), ("-c", 0)],
)
def test_cprofile_runs_the_program_as_python_would(words, optimised, workplace):
    (workplace / "job.py").write_text(SCRIPT)
    (workplace / "helper.py").touch()
    command = ["python", *words.split(), *[SCRIPT] * (words == "-c"), "-x", "a b"]
    profile = pf.read(pf.compare.record(command, "cprofile").path)
    assert total(profile, "work", "calls") == pytest.approx(7)
    assert (workplace / "seen").read_text() == repr(["__main__", ["-x", "a b"], optimised])


def test_cprofile_does_not_hide_a_failure():
    with pytest.raises(pf.PerfloomError, match="exited with status 3"):
        pf.compare.record(["python", "-c", "raise SystemExit(3)"], "cprofile")


def test_the_help_lists_every_built_in_recipe(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    unwrapped = re.sub(r"-\n +", "-", cli("record", "--help").out)
    assert set(load_recipes()) <= set(re.findall(r"[\w-]+", unwrapped))
