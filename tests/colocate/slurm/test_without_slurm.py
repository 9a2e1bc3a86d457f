"""What a small private Slurm cannot show: other kinds of cluster, and the arithmetic."""

import math

import pytest

from perfloom.colocate import load_plan
from perfloom.colocate.slurm import client, partitions
from perfloom.colocate.slurm.board import Board
from perfloom.colocate.slurm.feedback import Run, coruns_of
from perfloom.colocate.slurm.ledger import Ledger
from perfloom.colocate.slurm.scripts import read_script
from perfloom.errors import InputError, UsageError
from perfloom.process import ProgramError
from tests.support import DATA
from tests.support.slurm import squeue_reply


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[
            ("90", 5400),
            ("2:30", 150),
            ("1:02:03", 3723),
            ("2-1", 176400),
            ("1-0:30", 88200),
            ("1-0:0:9", 86409),
        ],
        *[("UNLIMITED", math.inf), ("0", math.inf), ("NOT_SET", None), ("1:2:3:4", None)],
    ],
)
def test_time_limits_in_each_form_of_the_manual(text, seconds):
    assert client.seconds_of(text) == seconds


def test_sizes_are_in_megabytes_by_default():
    assert [client.megabytes_of(it) for it in ("700", "2G", "1.50T", "512k", "")] == [
        700,
        2048,
        1.5 * 2**20,
        0.5,
        None,
    ]


def test_options_of_a_script_end_at_its_first_command(tmp_path):
    path = tmp_path / "job.sh"
    path.write_text(
        "#!/usr/bin/env bash\n\n#SBATCH -n4 -t 5 --nice -3\n##SBATCH -H\n"
        "#SBATCH --qos 'a b'\nls\n#SBATCH -H\n"
    )
    script = read_script(str(path))
    assert script.interpreter == ("/usr/bin/env", "bash")
    found = [(it.name, it.value) for it in script.options]
    assert found == [("ntasks", "4"), ("time", "5"), ("nice", "-3"), ("qos", "a b")]


@pytest.mark.parametrize(
    ("line", "options"),
    [
        (" --depend=afterok:1 --cluster b", [("dependency", "afterok:1"), ("clusters", "b")]),
        (" --tasks 2 --time-min=1 --tim 3", [("ntasks-per-node", "2"), ("time-min", "1"), ("time", "3")]),
        ("-QHn4", [("quiet", ""), ("hold", ""), ("ntasks", "4")]),
        (r" -o 'it\'s #1'\ x#y -H", [("o", "it's #1 x")]),
        (" HetJob", [("hetjob", "")]),
    ],
)
def test_directives_as_sbatch_reads_them(tmp_path, line, options):
    (tmp_path / "job.sh").write_text(f"#!/bin/sh\n#SBATCH{line}\n")
    assert [(it.name, it.value) for it in read_script(str(tmp_path / "job.sh")).options] == options


@pytest.mark.parametrize(
    ("shown", "devices", "exclusive"),
    [
        ({"tres-per-task": "cpu:4", "OverSubscribe": "OK"}, "", False),  # 23.11
        ({"tres-per-task": "cpu=4,gres/gpu=1", "OverSubscribe": "TOPO"}, "gres/gpu=1", True),  # 24.05
        ({"OverSubscribe": "NO", "Exclusive": "NO"}, "", False),  # 26.05
        ({"OverSubscribe": "NO", "Exclusive": "NODE"}, "", True),
    ],
)
def test_the_queue_as_later_versions_show_it(monkeypatch, shown, devices, exclusive):
    monkeypatch.setattr(client, "call", lambda _, *words: squeue_reply(words, [shown]))
    (job,) = client.list_jobs()
    assert (job["task_devices"], job.is_exclusive) == (devices, exclusive)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"ls\n", "first line"),
        (b"#!/bin/sh\nls\r\n", "Windows"),
        (b"#!/bin/sh\n#SBATCH -J 'a\n", "line 2"),
        (b"\xef\xbb\xbf#!/bin/sh\n", "byte-order mark"),
        (b"#!/bin/sh\n#SBATCH -J a\0\n", "is no batch script"),
        pytest.param(b"#!/bin/sh" + b"\n" * 2**22, "more than 4 MiB", id="large"),
    ],
)
def test_scripts_that_slurm_would_refuse(tmp_path, content, cause):
    (tmp_path / "job.sh").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_script(str(tmp_path / "job.sh"))


@pytest.fixture
def partition(monkeypatch):
    """Of nodes with 2 sockets, each of 5 cores with 2 threads, as scontrol prints them."""

    def read(*states, select="cons_tres", unit="CR_CORE", task="task/cgroup", sharing="NO"):
        size = "CoresPerSocket=5 CPUTot=20 RealMemory=9000 MemSpecLimit=1000 Sockets=2"
        answers = {
            "config": f"SelectType  = select/{select}\nSelectTypeParameters = {unit}\nTaskPlugin = {task}\n",
            "partition": f"PartitionName=p Default=YES MaxTime=9 Nodes=n OverSubscribe={sharing} State=UP",
            "node": "\n".join(
                f"NodeName=n{n} {size} State={it} Reason=was State=IDLE" for n, it in enumerate(states)
            ),
        }
        monkeypatch.setattr(client, "call", lambda _, *words: answers[words[words.index("show") + 1]])
        return partitions.read_partition(None)

    return read


def test_working_nodes_are_chosen_and_idle_ones_first(partition):
    found = partition("MIXED", "IDLE+DRAIN", "DOWN+NOT_RESPONDING", "IDLE", "IDLE+CLOUD+POWERED_DOWN")
    assert [(it.name, it.half, it.memory_mb) for it in found.alike(2)] == [("n3", 10, 8000), ("n0", 10, 8000)]
    assert len(found.alike()) == 3 and not found.doubts
    with pytest.raises(UsageError, match="3 working nodes of one size, not 4"):
        found.alike(4)


def test_a_reply_that_lacks_a_field_is_refused(monkeypatch):
    monkeypatch.setattr(client, "call", lambda *_: "PartitionName=p Default=YES")
    with pytest.raises(ProgramError, match="scontrol shows no Nodes for partition p"):
        partitions.read_partition(None)


def test_clusters_that_cannot_keep_jobs_to_halves(partition):
    linear = partition("IDLE", select="linear", sharing="YES:2")
    with pytest.raises(UsageError, match=r"does not allow sharing.*select/linear"):
        linear.check_sharing(linear.alike())
    assert "does not bind" in partition("IDLE", task="task/none").doubts[0]
    assert "forces" in partition("IDLE", sharing="FORCE:4").doubts[0]
    assert not partition("IDLE", sharing="FORCE:1").doubts


def run(name, start, end, solo=None, hosts=("n",)):
    return Run(name, name.rstrip("12"), hosts, start, end, solo)


def test_time_beside_an_idle_half_is_taken_out():
    # At a slowdown of 1.5, 80 s of the work take 120 s. The other 20 s run alone.
    rows = coruns_of([run("a", 0, 140, 100), run("b1", 0, 50), run("b2", 50, 120)], {"a", "b1"})
    assert rows == [("a", "b", 100, pytest.approx(150)), ("b", "a", None, 50)]


@pytest.mark.parametrize(
    "others",
    [
        [run("b", 0, 60), run("c", 60, 100)],
        [run("b", 0, 60)],
        [run("b", 0, 100, hosts=("m",))],
        [run("lost", 0, math.inf)],
    ],
)
def test_a_run_without_one_main_partner_gives_no_row(others):
    assert coruns_of([run("a", 0, 100, 90), *others], {"a"}, {"lost"}) == []


def test_a_job_waits_for_a_forbidden_neighbour_far_down_the_line():
    board = Board(["n"], lambda a, b: None if {a, b} == {"hog", "glutton"} else 1.1)
    for name in ("hog", *map(str, range(30))):
        board.add(board.booking(name, [("n", 0)], 10))
    assert board.best_slots("glutton", 1, alone=False) == (("n", 1),)
    assert board.booking("glutton", [("n", 1)], 10).after == ("hog",)
    assert board.booking("big", [("n", None)], 10).end_s == 320


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "give one of"),
        (["plan.json", "--watch"], "give one of"),
        (["--watch"], "needs --model"),
        (["--watch", "--model=m", "--dry-run"], "need a plan: --dry-run"),
        (["plan.json", "--max-delay=0"], "need --watch: --max-delay"),
        (["none.json"], "none.json"),
    ],
)
def test_options_that_do_not_go_together(cli, words, cause):
    assert cause in cli("colocate", "submit", *words).refusal()


def test_the_filter_is_printed(cli):
    assert "function slurm_job_submit" in cli("colocate", "submit", "--lua").out


def test_without_slurm_one_line_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ImportError, match="login node"):
        partitions.read_partition(None)


@pytest.mark.parametrize(
    ("old", "new", "cause"), [('"version": 1', '"version": 2', "of version 2"), ('"n1"', "", "is damaged")]
)
def test_records_that_are_newer_or_damaged_are_refused(tmp_path, old, new, cause):
    kept = DATA / "colocation" / "submitted"
    text = (kept / "plan.slurm" / "submission.json").read_text()
    (tmp_path / "submission.json").write_text(text.replace(old, new))
    with pytest.raises(InputError, match=cause):
        Ledger(tmp_path).setup(load_plan(kept / "plan.json"))
