import random

import pytest

import perfloom as pf
from perfloom.analysis import iterations
from tests.support import EXAMPLES
from tests.support.builders import TraceBuilder
from tests.support.timelines import ring


def looping(body, count=20):
    """A loop without a region of its own, and when each of its iterations begins."""
    builder, chance, starts = TraceBuilder(1), random.Random(1), []
    line = builder[0]
    with line.region("main"):
        line.call("MPI_Init", 10**6)
        for _ in range(5):
            line.call("read_input", 50)
        for step in range(count):
            starts.append(line.now / 1e9)
            for name, duration in body(step, chance):
                line.call(name, round(duration * chance.uniform(0.8, 1.2)))
        line.call("MPI_Finalize", 1000)
    return builder.build(), starts


HALO = [("send", 10), ("send", 10), ("receive", 900), ("receive", 10)]
BODIES = {
    "one call": lambda step, chance: [("work", 1000)],
    "the only single call comes last": lambda step, chance: [*HALO, ("reduce", 50)],
    "no call is single": lambda step, chance: HALO,
    "two phases alike": lambda step, chance: [("x", 500), ("y", 500), ("x", 500), ("y", 500), ("reduce", 5)],
    "polling": lambda step, chance: [("work", 1000), *[("test", 2)] * chance.randint(1, 30), ("reduce", 50)],
    "rare output": lambda step, chance: [
        ("work", 1000),
        ("reduce", 50),
        *[("write", 4000)] * (step % 20 == 9),
    ],
    "growing": lambda step, chance: [("work", 100 * 1.1**step), ("reduce", 50)],
}


@pytest.mark.parametrize("body", BODIES)
def test_a_loop_is_found_without_a_region(body):
    trace, starts = looping(BODIES[body], 60)
    found = iterations(trace)
    assert found.detected
    assert found.rows["start_s"].to_list() == starts
    assert found.rows["end_s"][-1] == pytest.approx(trace.duration - 1e-6)


def test_the_outer_of_two_loops_is_taken_unless_the_inner_is_named():
    builder, chance, inner = TraceBuilder(1), random.Random(2), 0
    for _ in range(8):
        with builder[0].region("time_step"):
            builder[0].call("assemble", 100)
            for _ in range(40):
                builder[0].call("cg_step", chance.randint(90, 110))
                inner += 1
    trace = builder.build()
    assert (iterations(trace).call_path, iterations(trace).rows.height) == (("time_step",), 8)
    named = iterations(trace, "cg_step")
    assert (named.call_path, named.rows.height, named.detected) == (("time_step", "cg_step"), inner, False)


def test_the_rows_are_those_of_the_chosen_rank():
    found = iterations(ring(steps=3, slow=2), "compute", rank=2)
    assert (found.rank, found.share) == (2, pytest.approx(1))
    assert found.rows.select("end_s", "in_region_s").rows() == [
        (2e-7, 1.6e-7),
        (4e-7, 1.6e-7),
        (6e-7, 1.6e-7),
    ]


def test_a_recorded_program_has_its_time_steps():
    trace = pf.read_trace(EXAMPLES / "imbalance/traces/before")
    found = iterations(trace)
    assert found.call_path[-1] == "time_step"
    assert found.rows.height == trace.table("spans").filter(name="time_step", rank=0).height


def test_what_does_not_repeat_is_refused():
    builder = TraceBuilder(2)
    for name in "abcabdefg":
        builder[0].call(name, 10)
    builder[1].call("z", 10)
    trace = builder.build()
    with pytest.raises(pf.UsageError, match="name the region that begins an iteration"):
        iterations(trace)
    with pytest.raises(pf.UsageError, match="rank 0 never enters 'z'"):
        iterations(trace, "z")
    with pytest.raises(pf.UsageError, match="no rank 5"):
        iterations(trace, rank=5)


def test_numbered_steps_are_one_region():
    builder = TraceBuilder(1)
    for step in (551, 552):
        with builder[0].region(f"ProfilerStep#{step}"):
            for _ in range(30):
                builder[0].call("layer", 10)
    trace = builder.build()
    assert iterations(trace).rows["calls"].to_list() == [31, 31]
    assert iterations(trace, "ProfilerStep").rows.equals(iterations(trace).rows)
    assert iterations(trace, "ProfilerStep#552").rows["start_s"].to_list() == [3e-7]


def test_a_loop_that_takes_little_of_the_run_is_not_the_main_one():
    builder = TraceBuilder(1)
    for _ in range(8):
        builder[0].call("allocate", 10)
    builder[0].call("solve", 10_000)
    with pytest.raises(pf.UsageError, match="repeats regularly"):
        iterations(builder.build())


@pytest.mark.parametrize("ranks", [1, 4, 16])
def test_a_loop_of_one_call_is_told_by_its_long_stretches(corpus, ranks):
    """EPOCH's ten steps each have one long burst among a hundred or more calls of MPI_Sendrecv."""
    assert iterations(pf.read_trace(corpus / f"traces/paraver/epoch-{ranks}proc")).rows.height == 10
