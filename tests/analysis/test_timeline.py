from collections import Counter as Tally
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import perfloom as pf
from perfloom.analysis import idle_time, time_profile
from perfloom.model.frames import OUTSIDE_ANY_REGION, Kind
from perfloom.model.part import Spans, States
from tests.support.builders import TraceBuilder
from tests.support.timelines import random_trace, stacks_by_moment, with_parts

SECOND = 10**9


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 7, 50, 400]))
def test_the_time_profile_equals_a_count_of_nanoseconds(seed, bins):
    trace, expected = random_trace(seed), Tally()
    first, last = trace.extent
    edges = first + (last - first) * np.arange(1, bins) // bins
    for location in range(2):
        stacks = stacks_by_moment(trace, location)
        for moment in range(*trace.part(location).extent):
            expected[int((edges <= moment).sum()), stacks.get(moment, [OUTSIDE_ANY_REGION])[-1]] += 1
    rows = time_profile(trace, bins=bins).select("bin", "name", "time_s").rows()
    assert {(bin_, name): round(time * 1e9) for bin_, name, time in rows} == expected


def test_loops_count_for_their_function_and_only_main_threads_have_an_outside():
    builder = TraceBuilder(1)
    stream = builder.add_location(0, "stream")
    builder[0].now = stream.now = 1_700_000_000 * SECOND
    with builder[0].region("solve"):
        builder[0].call("loop", 4 * SECOND, Kind.LOOP)
    for _ in range(2):
        stream.call("kernel", SECOND, Kind.KERNEL)
        stream.now += 2 * SECOND
    assert time_profile(builder.build(), bins=1).rows() == [
        (0, 0, 4, "solve", 4, pytest.approx(2 / 3)),
        (0, 0, 4, "kernel", 2, pytest.approx(1 / 3)),
    ]


@pytest.fixture
def waiting():
    builder = TraceBuilder(2)
    with builder[0].region("mpi_waitall_"):
        builder[0].call("PMPI_Waitall", 2 * SECOND)
    builder[0].call("MPI_Recv_init", SECOND)
    builder[0].call("sleep", SECOND, Kind.IDLE)
    builder[1].call("work", 4 * SECOND)
    builder.add_location(1).call("Idle", 4 * SECOND)
    builder.add_location(1, "stream").call("Idle", 4 * SECOND)
    return builder.build()


def test_idle_regions_and_waits_count_once_on_each_thread(waiting):
    assert idle_time(waiting).rows() == [(0, 1, 2, 4, 0.75), (1, 4, 0, 8, 0.5)]


def test_named_functions_replace_the_usual_ones(waiting):
    assert idle_time(waiting, functions=["work", "sleep"]).rows() == [(0, 1, 0, 4, 0.25), (1, 4, 0, 8, 0.5)]
    with pytest.raises(pf.UsageError, match="no region 'wrok'"):
        idle_time(waiting, functions=["wrok"])


def test_a_trace_of_states_has_idle_time_but_no_time_profile():
    builder = TraceBuilder(1)
    builder[0].call("work", 1)
    states = States(np.array([0, 3]) * SECOND, np.array([3, 4]) * SECOND, np.array([0, 1], np.int32))
    trace = with_parts(
        builder.build(), lambda part: replace(part, spans=Spans(), states=states, labels=["Running", "Idle"])
    )
    assert idle_time(trace).rows() == [(0, 1, 0, 4, 0.25)]
    with pytest.raises(pf.UsageError, match="no regions; record"):
        time_profile(trace)


def test_a_trace_that_cannot_show_idleness_says_what_to_record():
    with pytest.raises(pf.UsageError, match="record it with MPI tracing on, or name"):
        idle_time(random_trace(0))
