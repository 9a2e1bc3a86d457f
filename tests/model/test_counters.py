from dataclasses import replace

import numpy as np
import pytest

import perfloom as pf
from perfloom.model.counters import Counters
from perfloom.model.definitions import Counter
from perfloom.model.part import Samples
from tests.support.builders import TraceBuilder, profile_of


def test_a_trace_gives_its_increases_and_no_levels():
    builder = TraceBuilder(2)
    for rank in range(2):
        builder[rank].call("main", 2 * 10**9)
    plain = builder.build()
    samples = Samples(
        np.repeat([0, 10], 3),
        np.zeros(6, np.int32),
        np.tile(np.arange(3, dtype=np.int32), 2),
        np.array([100.0, 1, 50, 130, 4, 60]),
    )
    modes = {"cycles": "total", "misses": "increase", "heat": "level"}
    trace = replace(
        plain,
        counters=tuple(Counter(name, None, mode, True) for name, mode in modes.items()),
        load=lambda location: replace(plain.part(location), samples=samples),
    )
    counters = Counters.of(trace)
    assert (dict(counters.totals), counters.elapsed, counters.cpus) == ({"cycles": 60, "misses": 10}, 2, 2)
    assert counters.rates() == {"cycles": 30, "misses": 5}


def test_a_negative_difference_that_lost_its_sign_is_left_out():
    builder = TraceBuilder(1)
    builder[0].call("main", 10**9)
    plain = builder.build()
    zeros = np.zeros(3, np.int32)
    samples = Samples(np.arange(3), zeros, zeros, np.array([5.0, 2.0**64 - 4096, 7]))
    trace = replace(
        plain,
        counters=(Counter("misses", None, "increase", True),),
        load=lambda location: replace(plain.part(location), samples=samples),
    )
    assert dict(Counters.of(trace).totals) == {"misses": 12}


def test_a_whole_count_goes_before_that_of_user_space():
    assert Counters({"instructions": 6, "cycles": 3, "cycles:u": 2}).features() == {"ipc": 2}


def test_a_profile_gives_the_metrics_that_are_named_like_counters():
    timed = profile_of({"main": [1, 2], "main;solve": [1, 3]})
    cells = timed.cells()
    named = {pf.Metric(name, "count"): cells for name in ("visits", "PAPI_TOT_INS", "cache-misses")}
    counters = Counters.of(replace(timed, values={**timed.values, **named}))
    assert dict(counters.totals) == {"PAPI_TOT_INS": 7, "cache-misses": 7}
    assert (counters.elapsed, counters.cpus) == (5, 2)
    with pytest.raises(pf.UsageError, match="no hardware counters"):
        Counters.of(timed)


@pytest.mark.parametrize("arguments", [({"a": float("nan")},), ({"a": 1}, -1), ({"a": 1}, 1, 0)])
def test_impossible_values_are_refused(arguments):
    with pytest.raises(pf.InvalidDataError):
        Counters(*arguments)
