import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from perfloom import colocate
from perfloom.colocate.measuring.cores import halves_of
from perfloom.colocate.measuring.journal import open_journal
from perfloom.colocate.updates import Corun, add_pairs
from perfloom.errors import InputError
from tests.support import DATA, need_program, skip_unless_in_ci
from tests.support.slurm import eventually

QUICK = ("--repeats=1", "--no-counters")
# Notes its CPUs. On half of the node it stays until its partner has run as often as it is told.
JOB = """#!/bin/sh
cpus=$(awk '/^Cpus_allowed_list/ {print $2}' /proc/self/status)
echo "$1 $cpus $(nproc) $OMP_NUM_THREADS" >> log
if [ -n "$2" ] && [ "$(nproc)" -lt "$WHOLE" ]; then
    until [ "$(grep -c "^$2 .* $(nproc) " log)" -ge "$3" ]; do sleep 0.05; done
fi
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, cli):
    if len(os.sched_getaffinity(0)) < 2:
        skip_unless_in_ci("two CPUs are needed")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("WHOLE", str(len(halves_of(os.sched_getaffinity(0)).both)))
    Path("job").write_text(JOB)
    Path("job").chmod(0o755)


def table(**commands):
    colocate.write_table(pl.DataFrame({"job": list(commands), "command": list(commands.values())}), "in.csv")
    return "in.csv"


def log():
    return [line.split() for line in Path("log").read_text().splitlines()]


def rows():
    return sorted(colocate.read_pairs("out/pairs.csv").select("job", "partner").iter_rows())


def test_partners_have_disjoint_cores_and_the_shorter_starts_again(cli):
    jobs = table(long="./job long short 6", short="./job short")
    found = cli("colocate", "measure", jobs, "-o", "out", "--partners=1", *QUICK, "--json").json
    # Of two jobs that nothing tells apart, the last is everyone's partner.
    assert rows() == [("long", "short"), ("short", "long"), ("short", "short")]
    first, second = found["halves"]
    assert set(first).isdisjoint(second) and len(first) == len(second)
    (own,) = (line[1] for line in log() if line[0] == "long" and int(line[2]) == len(first))
    assert sum(line[0] == "short" and line[1] != own and int(line[2]) == len(first) for line in log()) >= 4
    assert {len(line) for line in log()} == {3}  # perfloom's own limit on threads does not reach the jobs


def test_the_tables_train_a_model_and_have_counters(cli):
    need_program("perf")
    jobs = table(**{"=a": "sleep 0.2", "b, $(x)": "true"})
    found = cli("colocate", "measure", jobs, "-o", "out", "--repeats=2", "--json").json
    assert Path("out/pairs.csv").read_text().startswith("job,partner,solo_s,corun_s\n")
    assert Path("out/jobs.csv").read_text().startswith("job,application,procs,solo_s,")
    listed = colocate.read_jobs("out/jobs.csv")
    assert set(listed["job"]) == {"=a", "b, $(x)"} and (listed["page_faults_per_s"] > 0).all()
    assert listed.filter(job="=a")["solo_s"].item() >= 0.2
    assert [pair["repeats"] for pair in found["pairs"]] == [2] * 4
    assert len(colocate.train("out/jobs.csv", "out/pairs.csv").measured) == 4
    assert "0 runs, and 10 before" in cli("colocate", "measure", jobs, "-o", "out", "--repeats=2").out


def test_a_killed_measurement_goes_on_where_it_was(cli):
    alone = "echo >> count; if [ $(wc -l < count) = 7 ]; then touch reached; sleep 600; fi"
    stall = f"sh -c 'if [ $(nproc) = $WHOLE ]; then {alone}; fi'"
    words = ["colocate", "measure", table(a=stall), "-o", "out", "--no-counters", "--repeats=8", "--json"]
    with subprocess.Popen([sys.executable, "-m", "perfloom", *words], env=os.environ) as run:
        eventually(lambda: Path("reached").exists() or run.poll() is not None)
        run.kill()
    found = cli(*words).json
    # One run is to warm up, five were timed alone, and the rounds have kept the pair in step with those.
    assert found["resumed"] in (10, 11) and found["resumed"] + found["runs"] == 16
    assert len(Path("count").read_text()) == 10


def test_a_new_job_gets_the_partners_that_the_model_finds_most_telling(cli):
    names = list("abcdef")
    pressure = dict(zip(names, (0, 0.01, 0.6, 0.02, 0.3, 0), strict=True))
    Path("out").mkdir()
    old = [f"{a};{b};10;{10 + 10 * pressure[b] * (0.2 + pressure[a]):.2f}" for a in names for b in names]
    before = "Measured in May\njob;partner;solo_s;corun_s\n" + "\n".join(old).replace(".", ",") + "\n"
    Path("out/pairs.csv").write_text(before, encoding="utf-16")
    Path("out/jobs.csv").write_text("job,command,owner\n" + "".join(f"{it},true,team {it}\n" for it in names))
    model = colocate.train("out/jobs.csv", "out/pairs.csv")
    expected = colocate.informative_partners(model, "new", 2)
    cli("colocate", "measure", table(new="true"), "-o", "out", "--partners=2", *QUICK)
    assert sorted(b for a, b in rows() if a == "new") == sorted(expected) != ["a", "b"]
    assert Path("out/pairs.csv").read_text().startswith(before) and len(rows()) == 40
    assert "team f" in Path("out/jobs.csv").read_text()


def test_failures_are_left_out_and_clashes_are_noted(cli):
    jobs = table(
        broken="sh -c 'echo no input >&2; exit 4'",
        absent="./nothing",
        launched="srun true",
        greedy="sh -c '[ $(nproc) = $WHOLE ]'",
        fine="true",
    )
    found = cli("colocate", "measure", jobs, "-o", "out", *QUICK, "--json").json
    assert (
        found["failed"].keys() == {"broken", "absent", "launched"} and "no input" in found["failed"]["broken"]
    )
    pairs = colocate.read_pairs("out/pairs.csv")
    assert pairs.filter(pl.col("corun_s").is_finite()).select("job", "partner").rows() == [("fine", "fine")]
    assert len(pairs) == 4


def test_mpi_ranks_stay_on_their_half(cli, monkeypatch):
    need_program("mpirun")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
    cli("colocate", "measure", table(a="mpirun -n 1 ./job a"), "-o", "out", *QUICK)
    assert len({line[1] for line in log()}) == 3  # the whole node, and each half


@pytest.mark.parametrize(
    ("command", "words", "cause"),
    [
        ("", [], "has nothing to run"),
        ("false", [], "no job could be measured; a: a exited with status 1"),
        ("sleep 600", ["--timeout=0.2"], "ran past its time limit"),
        ("true | true", [], "needs a shell"),
        ("true", ["--cpus=3-1"], "--cpus takes a list"),
        ("true", ["--cpus=0,99999"], "is not one that this job may use"),
        ("true", ["-o", "job/out"], "not a directory"),
    ],
)
def test_bad_input(cli, command, words, cause):
    assert cause in cli("colocate", "measure", table(a=command), "-o", "out", *QUICK, *words).refusal()


def test_a_journal_of_version_1_is_taken_up_for_the_same_command_only(cli):
    Path("out").mkdir()
    shutil.copy(DATA / "colocation" / "runs.json", "out")
    words = ["-o", "out", *QUICK, "--cpus", ",".join(str(it[0]) for it in halves_of(os.sched_getaffinity(0)))]
    assert "another command" in cli("colocate", "measure", table(a="false"), *words).refusal()
    assert cli("colocate", "measure", table(a="true"), *words, "--json").json["runs"] == 0
    assert colocate.read_pairs("out/pairs.csv").rows() == [("a", "a", 10, 12.5)]


def test_halves_split_each_socket_and_keep_a_cores_threads_together(tmp_path):
    # Two sockets of three cores, with the second threads numbered after all the first.
    for cpu in range(12):
        place = tmp_path / f"cpu{cpu}" / "topology"
        place.mkdir(parents=True)
        (place / "physical_package_id").write_text(f"{cpu % 6 // 3}\n")
        (place / "thread_siblings_list").write_text(f"{cpu % 6},{cpu % 6 + 6}\n")
    assert halves_of(range(12), tmp_path) == ((0, 2, 3, 6, 8, 9), (1, 4, 5, 7, 10, 11))
    with pytest.raises(ValueError, match="two cores"):
        halves_of([0, 6], tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"job,partner,solo_s,corun_s",
        b"job,partner,corun_s\nx,y,2\njob,partner,corun_s\n",
        b"job,partner,solo_s,corun_s\nx,y,1,2\nTotal,,1,2\n",
        b"job\tpartner\tsolo_s\tcorun_s\nx\ty\t1,250\t2,5\n",
        b"\xef\xbb\xbfPartner\tJob\tCorun s\r\n# a remark\r\ny\tx\t2.5\r\n\r\n",
        b'sep=;\njob;partner;solo_s;corun_s;note\nx;y;1.000,5;2.000,25;"a;b"\n',
        b'job,partner,solo_s,corun_s\nx,y,"1,5","2,5"\n',
        b'job,partner,solo_s,corun_s,sizes\nx,y,1.5,2.5,"1,2"\n',
    ],
)
def test_rows_are_added_in_the_tables_own_style(content):
    Path("p.csv").write_bytes(content)
    before = colocate.read_pairs("p.csv").rows() if content else []
    row = Corun("-é", 'say "b";', 123.456, 1234.5)
    assert [add_pairs("p.csv", [row]) for _ in range(2)] == [1, 0]
    assert colocate.read_pairs("p.csv").rows() == [*before, row]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('"version": 1', '"version": 2', "of version 2"), ("10.0", "0", "impossible time")],
)
def test_a_journal_that_is_newer_or_damaged_is_refused(old, new, cause):
    Path("runs.json").write_text((DATA / "colocation" / "runs.json").read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        open_journal(Path("runs.json"), 2)
