"""The watching mode and the filter for sites, on a real Slurm."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from perfloom import colocate
from tests.support.slurm import eventually, model_of_three

HANDED_OVER = ("--hold", "--comment=colocate")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("watch") / "model"
    colocate.save_model(model_of_three(), path)
    return path


@pytest.fixture
def sbatch(slurm, jobs):
    def send(name, *steps, options=HANDED_OVER):
        words = ("--parsable", f"--job-name={name.rstrip('12')}", "--time=10", "--mem=500", *options)
        return slurm.call(
            "sbatch", *words, f"--wrap={' '.join(jobs.command(name, *steps))}", cwd=jobs.folder
        ).strip()

    return send


@pytest.fixture
def look(cli, model):
    def once(*words):
        found = cli(
            "colocate",
            "submit",
            "--watch",
            "--once",
            "--model",
            model,
            "--max-slowdown=1.6",
            "--json",
            *words,
        )
        return {job["slurm_id"]: job for job in found.json["released"]}

    return once


def test_jobs_that_arrive_one_by_one_join_those_before(slurm, jobs, sbatch, look):
    released = {}
    for name, *steps in (
        ("hog", "light.start", "go", 2),
        ("light", "hog.start", "go"),
        ("glutton", "fail"),
        ("stranger", 1),
    ):
        number = sbatch(name, *steps)
        released[name] = look("-w", "n1")[number]
    assert released["stranger"]["note"] == "nothing is known of it"
    assert 11 <= int(slurm.field(released["hog"]["slurm_id"], "l").split(":")[0]) <= 16
    Path("go").touch()
    slurm.drain()
    assert jobs.shared("hog", "light") and not jobs.overlapped("hog", "glutton")
    assert not any(jobs.overlapped("stranger", other) for other in ("hog", "light", "glutton"))
    assert jobs.place("stranger")[1] == jobs.place("hog")[1] | jobs.place("light")[1]


def test_a_batch_is_paired_over_the_nodes(slurm, jobs, sbatch, look):
    names = ("hog1", "hog2", "light1", "light2")
    for name in names:
        sbatch(name, *(f"{other}.start" for other in names))
    assert len(look()) == 4
    slurm.drain()
    assert all(sum(jobs.shared(hog, light) for light in names[2:]) == 1 for hog in names[:2])


def test_jobs_of_several_nodes_share_them(slurm, jobs, sbatch, look):
    for name, other in (("hog", "light"), ("light", "hog")):
        sbatch(name, f"{other}.start", options=[*HANDED_OVER, "--nodes=2"])
        assert [job["hosts"] for job in look().values()] == [["n1", "n2"]]
    slurm.drain()
    assert jobs.shared("hog", "light")


def test_no_job_that_was_handed_over_stays_held(slurm, jobs, sbatch, look):
    own_hold = sbatch("mine", options=["--hold"])
    array = sbatch("array", options=[*HANDED_OVER, "--array=1-2"])
    placed = sbatch("hog", options=[*HANDED_OVER, "--nodelist=n2"])
    choosy = sbatch("light1", options=[*HANDED_OVER, "--exclude=n1"])
    wide = sbatch("light", options=[*HANDED_OVER, "--ntasks=2"])
    capped = sbatch("glutton", options=[*HANDED_OVER, "--time=60"])
    # As a watcher that was killed half way leaves it.
    taken = sbatch("hog1", options=["--hold", "--comment=colocate:taken", "--begin=now+300"])
    released = {number.partition("_")[0]: job["note"] for number, job in look().items()}
    assert released.keys() == {array, placed, choosy, wide, capped, taken}
    assert "array" in released[array] and "own nodes" in released[placed]
    assert "own nodes" in released[choosy]
    assert "more than half" in released[wide] and "time limit" in released[capped]
    eventually(lambda: slurm.active() == [own_hold])
    assert jobs.started() == ["array", "array", "glutton", "hog", "hog1", "light", "light1"]


def test_a_site_defers_jobs_and_its_watcher_learns_from_them(slurm, jobs, sbatch, model):
    site = ["--partition=colocate"]
    numbers = [
        sbatch("hog", "light.start", "light.end", options=site),
        sbatch("light", "hog.start", 11, options=site),
    ]
    for number in numbers:
        assert (slurm.field(number, "k"), slurm.field(number, "T")) == ("colocate:deferred", "PENDING")
    assert slurm.field(sbatch("other", options=["--partition=share", "--nodelist=n2"]), "k") == "(null)"
    words = ["--watch", *site, "--all-users", "--model", model, "--poll=0.5", "--pairs=pairs.csv"]
    command = [sys.executable, "-m", "perfloom", "colocate", "submit", *words]
    with subprocess.Popen(
        command, env={**os.environ, "PATH": slurm.path("root")}, stdout=subprocess.PIPE
    ) as watcher:
        try:
            eventually(lambda: Path("light.end").exists() or watcher.poll() is not None)
            late = sbatch("glutton", options=site)
            eventually(lambda: Path("glutton.end").exists() or watcher.poll() is not None)
            eventually(lambda: slurm.field(late, "T") == "COMPLETED")
        finally:
            watcher.send_signal(signal.SIGTERM)
        said = watcher.communicate()[0].decode()
    assert watcher.returncode == 0 and f"{numbers[0]} hog: on half of n1, limit now" in said
    assert jobs.shared("hog", "light")
    assert "hog" in colocate.read_pairs("pairs.csv").filter(job="light", solo_s=10)["partner"]


def test_a_deferred_job_starts_by_itself_without_a_watcher(slurm, jobs, sbatch):
    number = sbatch("hog", options=["--comment=colocate"])
    submitted, start = (int(slurm.field(number, letter)) for letter in "VS")
    assert start - submitted == pytest.approx(300, abs=5)
    assert float(slurm.field(number, "Q")) > 0  # which a held job's priority is not


def test_a_partition_without_sharing_is_not_watched(cli, slurm, model):
    refusal = cli("colocate", "submit", "--watch", "--model", model, "-p", "whole").refusal()
    assert "does not allow sharing" in refusal
