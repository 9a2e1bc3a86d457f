import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import perfloom as pf
from perfloom.analysis.gpu_timeline import summarize
from perfloom.errors import UsageError
from perfloom.model.frames import Kind
from tests.support.builders import TraceBuilder, profile_of
from tests.support.gpu import Kineto


def microseconds(table, row=0):
    """A row's times that are not zero."""
    times = table.select(pl.selectors.float()).row(row, named=True)
    return {name.removesuffix("_s"): round(value * 1e6, 3) for name, value in times.items() if value}


def test_busy_time_and_overlap(tmp_path):
    file = Kineto()
    file.add("gpu_user_annotation", "step", 0, 100, 0, 7)
    file.gpu("gemm", 0, 40)
    file.gpu("relu", 30, 50, stream=8)
    file.gpu("ncclDevKernel_AllReduce", 45, 70, stream=9)
    file.gpu("Memcpy HtoD", 20, 30, stream=10)
    file.gpu("Memcpy DtoH", 90, 100)
    file.gpu("other", 0, 5, device=1)
    table = pf.analysis.gpu_breakdown(pf.read(file.write(tmp_path / "trace.json")))
    assert table["rank", "device", "operations"].rows() == [(0, 0, 5), (0, 1, 1)]
    assert microseconds(table) == {
        **{"span": 100, "busy": 80, "compute": 50, "copy": 20, "communication": 25},
        **{"copy_overlap": 10, "communication_overlap": 5, "idle": 20, "idle_unknown": 20},
    }


def test_each_cause_of_idling(tmp_path):
    file = Kineto()
    file.gpu("first", 10, 20, launch=(3, 5))
    file.host("prepare", 15, 50)
    file.host("cudaMalloc", 30, 37)
    file.host("MPI_Allreduce", 50, 61)
    file.host("cudaMemcpy", 52, 54)
    file.gpu("second", 70, 80, launch=(64, 68))
    file.gpu("third", 300, 310, launch=(72, 74))
    file.host("finish", 310, 330)
    idle = microseconds(pf.analysis.gpu_breakdown(pf.read(file.write(tmp_path / "trace.json"))))
    assert {name[5:]: time for name, time in idle.items() if name.startswith("idle_")} == {
        **{"host": 23 + 3, "allocation": 7, "mpi": 11, "api": 4},
        **{"latency": 2, "blocked": 220, "outside": 7 + 20},
    }


def test_idle_time_is_traced_to_the_launching_thread_and_else_the_main_one(tmp_path):
    file = Kineto()
    file.gpu("first", 2, 10, launch=(0, 1))
    file.host("MPI_Barrier", 5, 50)
    file.host("cudaMalloc", 30, 40, tid=1)
    file.gpu("second", 41, 45, launch=(40, 41), tid=1)
    idle = microseconds(pf.analysis.gpu_breakdown(pf.read(file.write(tmp_path / "trace.json"))))
    assert (idle["idle_mpi"], idle["idle_allocation"], idle["idle_api"]) == (20, 10, 1)


intervals = st.lists(
    st.tuples(st.integers(0, 40), st.integers(0, 9), st.integers(0, 2)), min_size=1, max_size=8
)


@given(intervals)
def test_the_breakdown_equals_a_count_of_microseconds(tmp_path_factory, work):
    file, ticks = Kineto(), [set(), set(), set()]
    for start, length, kind in work:
        file.gpu(("k", "Memcpy", "nccl")[kind], start, start + length, launch=(start // 2, start // 2 + 1))
        ticks[kind] |= set(range(start, start + length))
    trace = pf.read(file.write(tmp_path_factory.getbasetemp() / "random.json"))
    times = microseconds(pf.analysis.gpu_breakdown(trace))
    assert times.get("busy", 0) == len(set.union(*ticks))
    assert times.get("communication_overlap", 0) == len(ticks[0] & ticks[2])
    assert min(times.values()) > 0
    assert sum(time for name, time in times.items() if name.startswith("idle_")) == times.get("idle", 0)


def test_launch_delays(tmp_path):
    file = Kineto()
    file.gpu("first", 10, 30, launch=(2, 6))
    file.gpu("second", 33, 40, launch=(7, 8))
    file.gpu("blocking", 50, 55, launch=(45, 58))
    file.gpu("launched before the recording", 60, 61)
    table = pf.analysis.launch_delays(pf.read(file.write(tmp_path / "trace.json")))
    assert table["name", "call"].rows() == [
        (name, "cudaLaunchKernel") for name in ("first", "second", "blocking")
    ]
    assert [microseconds(table, row) for row in range(3)] == [
        {"start": 8, "call": 4, "duration": 20, "delay": 4, "idle_delay": 4},
        {"start": 31, "call": 1, "duration": 7, "delay": 25, "idle_delay": 5},
        {"start": 48, "call": 13, "duration": 5},
    ]


def test_the_host_waits_only_for_kernels_that_lead_up_to_its_wait(tmp_path):
    file = Kineto()
    file.gpu("hidden", 2, 30, launch=(0, 1))
    file.gpu("early", 52, 60, launch=(50, 51))
    file.gpu("late", 60, 100, launch=(53, 54))
    file.host("cudaDeviceSynchronize", 80, 101)
    kernels = summarize(pf.read(file.write(tmp_path / "trace.json"))).kernels
    assert dict(kernels["name", "waited_s"].rows()) == pytest.approx(
        {"hidden": 0, "early": 8e-6, "late": 20e-6}
    )


def test_the_straggler_waits_least_whatever_the_clocks(tmp_path):
    for rank, compute in enumerate((10, 70, 10)):
        file, clock = Kineto(rank), 1000 * rank
        file.gpu("solve", clock, clock + compute)
        file.gpu("ncclKernel_AllReduce", clock + compute, clock + 80)
        file.write(tmp_path / f"{rank}.json")
    table = pf.analysis.stragglers(pf.read(tmp_path))
    assert table["rank", "straggler"].rows() == [(1, True), (0, False), (2, False)]
    assert microseconds(table) == {"compute": 70, "waiting": 10, "excess": 40}


@pytest.mark.parametrize(("second_starts", "straggles"), [(0, True), (90, False)])
def test_without_communication_the_busiest_of_concurrent_gpus_straggles(tmp_path, second_starts, straggles):
    file = Kineto()
    file.gpu("solve", 0, 90)
    file.gpu("solve", second_starts, second_starts + 10, device=1)
    table = pf.analysis.stragglers(pf.read(file.write(tmp_path / "trace.json")))
    assert (microseconds(table), table["straggler"].to_list()) == (
        {"compute": 90, "excess": 40},
        [straggles, False],
    )


def test_what_to_record_when_the_trace_cannot_tell():
    builder = TraceBuilder(1)
    builder[0].call("main", 10)
    with pytest.raises(UsageError, match="a profile has no timeline; record with"):
        pf.analysis.gpu_breakdown(profile_of({"main": 1}))
    with pytest.raises(UsageError, match="no GPU streams; record with 'nsys profile"):
        pf.analysis.gpu_breakdown(builder.build())
    stream = builder.add_location(0, "stream")
    stream.call("COMPUTE IDLE", 3)
    with pytest.raises(UsageError, match="hold no kernels"):
        pf.analysis.gpu_breakdown(builder.build())
    stream.call("solve", 5, Kind.KERNEL)
    with pytest.raises(UsageError, match="to get the API calls too"):
        pf.analysis.launch_delays(builder.build())
    with pytest.raises(UsageError, match="one GPU; record every rank"):
        pf.analysis.stragglers(builder.build())


def test_score_p_ties_kernels_to_launches_by_call_site(corpus):
    trace = pf.read(corpus / "traces" / "otf2" / "mi300-hip-metrics")
    calls = trace.table("spans").filter(name="hipLaunchKernel")
    table = pf.analysis.launch_delays(trace)
    assert table["device", "call"].rows() == [(0, "hipLaunchKernel"), (1, "hipLaunchKernel")]
    assert table["call_s"].to_list() == pytest.approx(((calls["end"] - calls["start"]) / 1e9).to_list())
