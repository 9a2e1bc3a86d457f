"""On a real Dask cluster of two worker processes, which listens on loopback only."""

import contextlib
import logging
import os
import signal
import socket
import sys
import threading
import time
from dataclasses import is_dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

import perfloom as pf
from perfloom import parallel, progress
from tests.support import EXAMPLES, need_module
from tests.support.timelines import ring

ANALYSES = (
    *(
        "flat_profile",
        "comm_matrix",
        "comm_by_process",
        "comm_over_time",
        "message_histogram",
        "time_profile",
    ),
    *("idle_time", "overlap", "iterations", "lateness", "span_metrics", "load_imbalance", "match_messages"),
    *("waits", "critical_path", "efficiency", "clock_skew", "gpu_breakdown", "launch_delays", "stragglers"),
)
RECORDED = EXAMPLES / "imbalance/traces/before"
FORMATS = (
    *("otf2/eztrace-halo", "paraver-runs/halo/run1.prv.gz", "chrome/two-ranks", "nsight/saxpy-mpi-cuda"),
    *("nsight/nbody-nvtx-csv", "projections/pingpong", "hpctoolkit/pingpong", "csv/foo-bar"),
)


def start_cluster(folder, **options):
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with contextlib.chdir(folder):
        return need_module("distributed").LocalCluster(silence_logs=logging.CRITICAL, **settings, **options)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        start_cluster(tmp_path_factory.mktemp("workers"), n_workers=2) as cluster,
        cluster.get_client() as connected,
    ):
        yield connected


def comparable(value):
    if isinstance(value, pl.DataFrame):
        return value.schema, repr(value.rows())
    if is_dataclass(value):
        return {name: comparable(field) for name, field in vars(value).items()}
    return [comparable(each) for each in value] if isinstance(value, list | tuple) else repr(value)


def answers(trace):
    """A refusal is an answer too."""
    questions = {name: getattr(pf.analysis, name) for name in ANALYSES}
    questions["cut"] = lambda trace: trace.cut(start=trace.duration / 2).table("spans")
    found = {"warnings": trace.warnings}
    for name, question in questions.items():
        try:
            found[name] = comparable(question(trace))
        except pf.PerfloomError as error:
            found[name] = str(error)
    return found


def assert_same_on_cluster(client, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    with pf.use_scheduler(client):
        theirs = answers(pf.read_trace(path.name))
    ours = answers(pf.read_trace(path.name))
    assert isinstance(ours["time_profile"], tuple)
    assert [name for name in ours if ours[name] != theirs[name]] == []


def test_a_recorded_trace_gives_the_same_answers_by_a_relative_path(client, monkeypatch):
    assert_same_on_cluster(client, RECORDED, monkeypatch)


def test_a_saved_trace_gives_the_same_answers(client, tmp_path, monkeypatch):
    pf.write(ring(slow=1), tmp_path / "ring.perfloom")
    assert_same_on_cluster(client, tmp_path / "ring.perfloom", monkeypatch)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_same_answers(client, corpus, name, monkeypatch):
    assert_same_on_cluster(client, corpus / "traces" / name, monkeypatch)


def test_both_workers_take_part_and_only_within_the_block(client):
    trace = ring(ranks=32, steps=1)
    with pf.use_scheduler(client):
        found = list(trace.map(lambda part: time.sleep(0.01) or (part.location, os.getpid())))
    assert [location for location, _ in found] == list(range(32))
    assert {pid for _, pid in found} == set(client.run(os.getpid).values())
    assert set(trace.map(lambda part: os.getpid())) == {os.getpid()}


def test_the_loader_is_sent_once_and_few_results_are_ahead(client, tmp_path):
    trace, sent = ring(ranks=400, steps=1), []

    class Loader:
        __call__ = staticmethod(trace.load)

        def __reduce__(self):
            sent.append(True)
            return partial, (trace.load,)

    counted = replace(trace, load=Loader())
    with pf.use_scheduler(client):
        assert counted.counts["sends"] == 400
        results = counted.map(lambda part: Path(tmp_path, str(part.location)).touch())
        next(results)
        time.sleep(0.3)
        assert 0 < len(list(tmp_path.iterdir())) < 200
    assert len(sent) == 1


def test_a_killed_worker_loses_nothing(client):
    awaited = {"Reading the trace", "Slicing time", "Collecting calls"}

    def kill_a_worker(label, done, total):
        if label in awaited and done == total // 4:
            awaited.remove(label)
            address, pid = min(client.run(os.getpid).items())
            os.kill(pid, signal.SIGKILL)
            while address in client.nthreads():
                time.sleep(0.01)

    with pf.use_scheduler(client), progress.listening(kill_a_worker):
        theirs = answers(ring(ranks=24, slow=5))
    client.wait_for_workers(2, timeout=120)
    assert not awaited
    assert theirs == answers(ring(ranks=24, slow=5))


def test_a_workers_error_arrives_as_itself(client):
    trace = ring()
    broken = replace(trace, frames=trace.frames.head(1), origin=replace(trace.origin, path="ring.otf2"))
    with pf.use_scheduler(client), pytest.raises(pf.InputError, match=r"ring\.otf2: location 0: a record"):
        broken.to_profile()


def test_a_command_takes_the_schedulers_address(client, cli):
    arguments = ("trace", "time-profile", RECORDED, "--json")
    assert cli(*arguments, "--scheduler", client.scheduler.address).json == cli(*arguments).json


def test_a_scheduler_that_goes_away_is_one_line(tmp_path):
    cluster = start_cluster(tmp_path, n_workers=0)
    closing = threading.Timer(0.5, cluster.close)
    with pf.use_scheduler(cluster.scheduler_address):
        closing.start()
        with pytest.raises(pf.InputError, match="connection to the Dask scheduler"):
            ring().to_profile()
    closing.join()


def test_a_scheduler_that_does_not_answer_is_one_line(cli, monkeypatch):
    need_module("distributed")
    monkeypatch.setattr(parallel, "_CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        refusal = cli("trace", "idle", RECORDED, "--scheduler", address).refusal()
    assert refusal == f"perfloom: {address}: no Dask scheduler answers there"
    assert "not the address" in cli("trace", "idle", RECORDED, "--scheduler", "nonsense://").refusal()


def test_a_missing_extra_is_one_line(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[dask]" in cli("trace", "idle", RECORDED, "--scheduler", "nonsense://").refusal()


@pytest.mark.parametrize("jobs", [1, 3])
def test_threads_keep_the_order_and_stay_few_ahead(jobs, monkeypatch):
    monkeypatch.setattr(parallel, "_jobs", jobs)
    begun = []
    results = parallel.map_ordered(lambda item: begun.append(item) or -item, range(100), "")
    assert next(results) == 0
    assert len(begun) <= 2 * jobs + 1
    assert list(results) == [-item for item in range(1, 100)]


@pytest.mark.parametrize(("jobs", "most"), [(None, 2), (6, 6)])
def test_large_parts_are_opened_two_at_a_time_unless_the_user_says_otherwise(jobs, most, monkeypatch):
    monkeypatch.setattr(parallel, "_jobs", jobs)
    monkeypatch.setattr(parallel, "jobs", lambda: 6)
    monkeypatch.setattr("perfloom.model.trace._OPEN_BYTES", 100)
    running = set()

    def count(part):
        running.add(part.location)
        time.sleep(0.05)
        seen = len(running)
        running.remove(part.location)
        return seen

    assert max(ring(ranks=8).map(count)) == most


def test_quick_calls_leave_the_threads_and_slow_ones_return(monkeypatch):
    monkeypatch.setattr(parallel, "_jobs", 2)
    clock = threading.local()
    monkeypatch.setattr(
        parallel,
        "time",
        SimpleNamespace(perf_counter=(now := lambda: getattr(clock, "now", 0)), thread_time=now),
    )

    def work(seconds):
        clock.now = now() + seconds
        return seconds, threading.current_thread() is threading.main_thread()

    costs = [1e-6] * 20 + [1.0] * 20
    done = list(parallel.map_ordered(work, costs, "Working"))
    assert [seconds for seconds, _ in done] == costs
    assert [here for _, here in done[10:]] == [True] * 11 + [False] * 19
