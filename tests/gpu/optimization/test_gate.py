"""The comparison of results, and of times."""

import io
import random
import re

import numpy as np
import pytest

import perfloom as pf
from perfloom.gpu import Gate
from perfloom.gpu.optimization.outputs import Tolerance
from perfloom.gpu.optimization.timing import Timing, require_faster
from perfloom.gpu.optimization.verdicts import Rejection


def differs(old, new, absolute=0.0):
    return Tolerance(1e-6, absolute, (re.compile("^took"),)).difference({"it": old}, {"it": new})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"sum=1.0000000, n=3\n", b"sum=1.0000009, n=3\n"),
        (b"E  -1.5D+03\r\n", b"E -1500.001\n"),
        (b"1000000", b"999999.9"),
        (b"took 3 s\nok", b"took 1 s\nok"),
        (b"nan 0 1.0", b"-nan -0 1.0000001"),
    ],
)
def test_results_within_the_tolerance_match(old, new):
    assert differs(old, new) is None


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"1.000000", b"1.000002"),
        (b"checksum 123456789012", b"checksum 123456789013"),
        (b"0x1234567890", b"0x1234567891"),
        (b"1.0", b"nan"),
        (b"inf", b"-inf"),
        (b"1.0", b"-1.0"),
        (b"1e-20", b"0"),
        (b"1.0 2.0", b"1.0"),
        (b"1.0\n2.0", b"1.0"),
        (b"PASS", b"FAIL"),
        (b"PASS", b""),
        (b"\x001.0000000", b"\x001.0000001"),
    ],
)
def test_other_results_do_not(old, new):
    assert differs(old, new)


def test_the_absolute_tolerance_serves_values_near_zero():
    assert differs(b"residual 1e-20", b"residual 0", absolute=1e-12) is None


def test_arrays_are_compared_by_value():
    def saved(values):
        np.save(stream := io.BytesIO(), np.array(values))
        return stream.getvalue()

    assert differs(saved([[1.0, 2.0]]), saved([[1.0, 2.000001]])) is None
    assert differs(saved([[1.0, 2.0]]), saved([[1.0, 2.5]])) == "it has 2.5 in place of 2.0 at [0, 1]"
    assert "float64[1] in place of float64[2]" in differs(saved([1.0, 1.0]), saved([1.0]))
    assert differs(saved([10**9]), saved([10**9 + 1]))


NOISES = {
    "none": lambda chance, run: 1,
    "steady": lambda chance, run: chance.lognormvariate(0, 0.1),
    "heavy tails": lambda chance, run: chance.paretovariate(1.5),
    "warming up": lambda chance, run: 0.97**run,
    "every other run": lambda chance, run: 1 + run % 2,
    "a coarse clock": lambda chance, run: chance.randint(2, 3),
}


def verdict(noise, speedup, seed, runs=10, wall=1.0):
    chance, clock = random.Random(seed), iter(range(1000))

    def timer(seconds, wall):
        return lambda: Timing(seconds * (factor := noise(chance, next(clock))), wall * factor)

    try:
        require_faster(timer(1, 1), timer(1 / speedup, wall), runs, 1.02, chance)
    except Rejection as rejection:
        return rejection.verdict
    return "kept"


@pytest.mark.parametrize("noise", NOISES)
def test_an_unchanged_program_is_never_called_faster(noise):
    assert "kept" not in {verdict(NOISES[noise], 1, seed, runs) for seed in range(100) for runs in (5, 10)}


def test_a_real_speedup_is_kept_and_one_below_the_least_is_not():
    assert {verdict(NOISES["steady"], 1.5, seed) for seed in range(20)} == {"kept"}
    assert verdict(NOISES["none"], 1.01, 0) == "not-faster"
    assert verdict(NOISES["steady"], 0.5, 0) == "slower"


def test_work_that_only_left_the_timed_region_is_no_speedup():
    assert verdict(NOISES["steady"], 5, 0, wall=2) == "slower"


@pytest.mark.parametrize(
    "setting",
    [
        {"repeats": 4},
        {"min_speedup": 0.9},
        {"rtol": float("nan")},
        {"timeout": 0},
        {"check": " "},
        {"ignore": ["("]},
        {"time_pattern": "no group"},
        {"compare": ["../out"]},
    ],
    ids=str,
)
def test_a_gate_that_cannot_judge_is_refused(setting):
    with pytest.raises(pf.UsageError):
        Gate(**{"check": "a", "time": "b", **setting})


def test_an_array_is_no_larger_than_its_file():
    np.save(stream := io.BytesIO(), np.zeros(1))
    huge = stream.getvalue().replace(b"(1,), }" + b" " * 15, b"(1000000000000000,), }")
    assert "cannot be read as an array" in differs(stream.getvalue(), huge)
