"""The rules on constructed runs, with gains worked out from the formulas in docs/findings.md."""

from dataclasses import replace

import polars as pl
import pytest

import perfloom as pf
from perfloom.model.frames import frame_table
from perfloom.model.locations import single_location
from perfloom.model.metric import Cells
from tests.support import EXAMPLES
from tests.support.builders import TraceBuilder, profile_of
from tests.support.caliper import AS_VALUE, CaliFile
from tests.support.gpu import Kineto
from tests.support.tau import timer_rows, write_thread


def findings(data, rule=None):
    return [finding for finding in pf.diagnose.run(data).findings if rule in (None, finding.rule)]


def test_an_imbalance_is_named_at_its_call_path_with_its_ranks():
    profile = profile_of(
        {
            "main;step;solve": [2, 2, 8, 2, 8, 2],
            "main;step;output": [2] * 6,
            "main;step;MPI_Barrier": [6, 6, 0, 6, 0, 6],
        }
    )
    first, *rest = findings(profile)
    assert (first.rule, first.call_path, first.ranks) == ("load-imbalance", ("main", "step", "solve"), (2, 4))
    assert first.gain == pytest.approx((8 - 4) / 10)
    assert {finding.rule: finding.gain for finding in rest}["mpi-time"] == 0


def test_an_imbalance_spread_over_callees_is_named_at_their_caller():
    costs = {f"main;physics;{name}": [1, 3] for name in "abc"}
    (finding,) = findings(profile_of({**costs, "main;MPI_Wait": [6, 0]}), "load-imbalance")
    assert finding.call_path == ("main", "physics")


def test_imbalances_in_two_phases_do_not_cancel():
    profile = profile_of({"main;a": [4, 1], "main;b": [1, 4], "main;MPI_Barrier": [3, 3]})
    assert [(each.call_path[-1], each.ranks, each.gain) for each in findings(profile, "load-imbalance")] == [
        ("a", (0,), 1.5 / 8),
        ("b", (1,), 1.5 / 8),
    ]


def test_ranks_with_different_jobs_and_no_waiting_are_not_imbalanced():
    profile = profile_of(
        {"main;ocean": [10, 0], "main;atmosphere": [0, 10], "main;MPI_Sendrecv": [0.01, 0.01]}
    )
    assert findings(profile, "load-imbalance") == []


def test_a_summary_shows_its_imbalance_without_ranks(tmp_path):
    file, names = CaliFile(), [f"{name}#inclusive#sum#time.duration" for name in ("max", "sum")]
    for name in names:
        file.attribute(name, float, AS_VALUE, unit="sec")
    for path, values in {
        "main": (10.0, 40.0),
        "main;solve": (9.0, 24.0),
        "main;MPI_Wait": (5.0, 16.0),
        "main;contradiction": (8.0, 0.0),
    }.items():
        file.record(path, dict(zip(names, values, strict=True)))
    (finding,) = findings(pf.read(file.save(tmp_path / "spot.cali", {"jobsize": 4})), "load-imbalance")
    assert (finding.call_path, finding.ranks, finding.gain) == (("main", "solve"), (), pytest.approx(0.3))


def test_a_summarys_gain_is_of_the_slowest_ranks_time(tmp_path):
    file, names = CaliFile(), [f"{name}#inclusive#sum#time.duration" for name in ("max", "sum")]
    for name in names:
        file.attribute(name, float, AS_VALUE, unit="sec")
    file.record("main", dict(zip(names, (37.0, 40.0), strict=True)))
    (finding,) = findings(pf.read(file.save(tmp_path / "spot.cali", {"jobsize": 4})), "load-imbalance")
    assert finding.gain == pytest.approx((37 - 10) / 37)


@pytest.mark.parametrize(
    "waiting",
    [
        "GOMP_parallel;gomp_team_barrier_wait_end",
        "[unknown] (libgomp.so.1.0.0)",
        "__kmpc_fork_call;void __kmp_wait_template<kmp_flag_64>(kmp_info*)",
        "__kmp_join_barrier;__sched_yield;do_syscall_64",
    ],
)
def test_waiting_in_the_openmp_runtime_is_no_code_to_tune(waiting):
    costs = {
        f"main;{waiting}": 60,
        "main;gomp_barrier_handle_tasks;solve._omp_fn.0": 25,
        "main;kmp_search": 15,
    }
    assert [(each.rule, each.gain) for each in findings(profile_of(costs))] == [
        ("openmp-wait", pytest.approx(0.5 * 0.6)),
        ("hot-path", pytest.approx(0.2 * 0.25)),
        ("hot-path", pytest.approx(0.2 * 0.15)),
    ]


def test_spinning_in_mpis_library_is_waiting_even_without_the_call():
    spinning = {
        "opal_progress": [2, 0],
        "[unknown] (mca_btl_vader.so);memcpy": [3, 0],
        "ucp_worker_progress": [1, 0],
    }
    (finding,) = findings(profile_of({"work": [3, 9], **spinning}), "load-imbalance")
    assert (finding.call_path, finding.gain) == (("work",), pytest.approx(3 / 9))


def test_a_network_library_alone_is_not_mpi():
    assert pf.analysis.time_by_rank(profile_of({"work": 3, "ucp_worker_progress": 1}))["mpi"].to_list() == [0]


def test_an_instrumented_openmp_barrier_is_waiting_too(tmp_path):
    write_thread(tmp_path, timer_rows({"main": 70, "main;OpenMP_IMPLICIT_BARRIER": 30}, 2))
    assert [each.gain for each in findings(pf.read(tmp_path), "openmp-wait")] == [pytest.approx(0.5 * 0.3)]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("__GI___libc_malloc [libc-2.28.so]", "getting memory"),
        ("operator new(unsigned long)", "getting memory"),
        ("__memmove_avx_unaligned_erms", "copies or clears"),
        ("__vfprintf_internal", "input or output"),
        ("pthread_mutex_lock@@GLIBC_2.2.5", "waits here"),
        ("<method 'acquire' of '_thread.lock' objects>", "waits here"),
        ("<built-in method time.sleep>", "waits here"),
        ("dgemm_kernel_HASWELL", "BLAS"),
        ("__ieee754_pow_fma", "math library"),
        ("cudaStreamSynchronize", "waits for the GPU"),
        ("free_surface", "cheaper algorithm"),
        ("Mesh::read", "cheaper algorithm"),
    ],
)
def test_a_librarys_function_gets_advice_of_its_own(name, advice):
    assert advice in findings(profile_of({f"main;{name}": 1}))[0].advice


def test_a_count_of_calls_gives_no_gain():
    profile = profile_of({"main": 1, "main;get": 99})
    (cells,) = profile.values.values()
    (finding,) = findings(replace(profile, values={pf.Metric("calls", "count"): cells}))
    assert (finding.title, finding.gain) == ("99% of all calls go to get", None)


def test_workers_that_do_other_work_than_the_main_thread_are_named():
    profile = profile_of({"main;read": [10, 0, 0], "worker;solve": [0, 8, 8]})
    threads = profile.locations.with_columns(rank=pl.lit(0, pl.Int32), thread=pl.int_range(3, dtype=pl.Int32))
    (finding,) = findings(replace(profile, locations=threads))
    assert finding.evidence.endswith("Its worker threads spend 16 s in all, most in solve.")


def test_the_hot_path_sums_a_function_over_its_callers():
    hot = findings(profile_of({"main;a;dot": 30, "main;b;dot": 20, "main;c": 45, "main;d": 5}), "hot-path")
    assert [(each.call_path, each.gain) for each in hot] == [
        (("main", "a", "dot"), pytest.approx(0.2 * 0.5)),
        (("main", "c"), pytest.approx(0.2 * 0.45)),
    ]


def test_the_hot_path_names_its_hottest_line():
    frames = frame_table(
        pl.DataFrame(
            {"name": ["solve", "a.c:3", "a.c:7"], "kind": ["function", "line", "line"], "line": [1, 3, 7]}
        )
    )
    tree, node = pf.CallTree.build([-1, 0, 0], [0, 1, 2], frames)
    values = {pf.Metric("time", "s"): Cells.build(node, 0, [0, 1, 3])}
    (finding,) = findings(pf.Profile(tree=tree, locations=single_location(), values=values))
    assert finding.call_path == ("solve",)
    assert "75% of it at a.c:7" in finding.evidence


def test_host_work_counts_only_while_the_gpu_is_idle(tmp_path):
    file = Kineto()
    file.host("prepare", 0, 600)
    file.gpu("solve", 100, 1000, launch=(0, 0))
    file.add("cuda_runtime", "cudaDeviceSynchronize", 600, 1000)
    hot = findings(pf.read(file.write(tmp_path / "trace.json")), "hot-path")
    assert [(each.call_path, each.gain) for each in hot] == [(("prepare",), pytest.approx(0.2 * 0.1))]


@pytest.mark.parametrize(("in_main", "hottest"), [(90, "kernel"), (10, "solve")])
def test_samples_lead_where_few_functions_were_timed(tmp_path, in_main, hottest):
    sample = ("main => [CONTEXT] main => [SAMPLE] kernel", 9, in_main, in_main, "TAU_SAMPLE")
    write_thread(tmp_path, [*timer_rows({"main": in_main, "main;solve": 100 - in_main}, 2), sample])
    assert findings(pf.read(tmp_path), "hot-path")[0].call_path[-1] == hottest


def test_time_in_mpi_includes_what_mpi_calls():
    profile = profile_of({"main": [6, 6], "main;MPI_Alltoall;poll": [3, 3], "main;MPI_Send": [1, 1]})
    first = findings(profile)[0]
    assert (first.rule, first.call_path, first.gain) == (
        "mpi-time",
        ("main", "MPI_Alltoall"),
        pytest.approx(0.2),
    )


def test_start_up_is_neither_mpi_time_nor_a_hot_path():
    profile = profile_of({"main": [0.01, 0.01], "main;MPI_Init;dlopen": [0.99, 0.99]})
    assert [(each.rule, each.gain) for each in findings(profile)] == [("startup-cost", pytest.approx(0.99))]


@pytest.mark.parametrize(("size", "expected"), [(16, [0.9 * 0.5]), (10**6, [])])
def test_many_small_messages(size, expected):
    builder = TraceBuilder(2)
    for rank in (0, 1):
        with builder[rank].region("exchange"):
            for _ in range(200):
                builder[rank].send(1 - rank, 1000, size)
                builder[rank].receive(1 - rank, 1000, size)
                builder[rank].call("work", 2000)
    found = findings(builder.build(), "small-messages")
    assert [finding.gain for finding in found] == pytest.approx(expected)
    assert all(finding.call_path == ("exchange", "MPI_Send") for finding in found)


def test_a_run_without_cost_has_no_findings():
    assert findings(profile_of({"main": 0})) == []


def test_the_example_shows_its_planted_imbalance_until_it_is_fixed():
    first = findings(pf.read(EXAMPLES / "imbalance/traces/before"))[0]
    assert (first.rule, first.call_path[-1], first.ranks) == ("load-imbalance", "compute_forces", (1,))
    assert findings(pf.read(EXAMPLES / "imbalance/traces/after"), "load-imbalance") == []


@pytest.mark.parametrize(("work", "is_named"), [(900, True), (100, False)])
def test_a_main_thread_outside_any_region_may_wait_for_workers(work, is_named):
    builder = TraceBuilder(1)
    builder[0].call("start", 1)
    builder[0].now = 1000
    builder[0].call("stop", 1)
    builder.add_location(0).call("task", work)
    (finding,) = findings(builder.build(), "hot-path")
    assert finding.evidence.endswith("900 ns in named regions, most in task.") == is_named
