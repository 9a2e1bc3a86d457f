import marshal
import pstats
import struct
import sys
from collections import Counter

import pytest

import perfloom as pf
from perfloom.analysis.flat import flat_profile
from tests.support.builders import costs_of
from tests.support.call_graphs import edges_of, refusal, run, self_costs

SCRIPT = """
import json
def ping(n):
    return n and pong(n - 1)
def pong(n):
    json.dumps(list(range(50)), indent=1)
    return ping(n)
ping(20)
"""


def record(folder, module):
    run(folder, sys.executable, "-S", "-c", f"import {module}; {module}.run({SCRIPT!r}, 'stats')")
    return folder / "stats"


def check_against_the_standard_library(path):
    profile, stats = pf.read(path), pstats.Stats(str(path)).stats
    for position, metric in enumerate(["primitive calls", "calls", "time"]):
        expected = Counter()
        for (_, _, name), figures in stats.items():
            expected[name] += figures[position]
        assert self_costs(profile, metric) == pytest.approx({name: n for name, n in expected.items() if n})
    places = {(name, line) for _, line, name in stats}
    assert places <= {(name, line or 0) for name, line in profile.tree.frames.select("name", "line").rows()}
    return profile


@pytest.mark.parametrize("module", ["cProfile", "profile"])
def test_agrees_with_pstats(tmp_path, module):
    profile = check_against_the_standard_library(record(tmp_path, module))
    assert profile.default_metric.unit == "s"
    assert edges_of(profile, "calls")["ping", "pong"] == 20
    assert any(path.endswith("ping;pong;dumps") for path in costs_of(profile))


def test_the_entry_of_a_program_is_a_root_although_imports_call_it_too(tmp_path):
    (tmp_path / "script.py").write_text("import fractions\nsum(range(100_000))\n")
    run(tmp_path, sys.executable, "-m", "cProfile", "-o", "stats", "script.py")
    profile = check_against_the_standard_library(tmp_path / "stats")
    assert profile.inclusive()[profile.tree.children(-1)].max() > 0.99 * profile.total()
    assert "<built-in method builtins.exec>;<module>;<built-in method builtins.sum>" in costs_of(profile)


def test_python_2(tmp_path):
    def number(tag, layout, *values):
        return b"".join(tag + struct.pack(layout, value) for value in values)

    def function(file, line, name):
        return number(b"(", "<i", 3) + file + number(b"i", "<i", line) + number(b"s", "<i", len(name)) + name

    def figures(size, calls, own, total):
        return number(b"(", "<i", size) + number(b"I", "<q", calls, calls) + number(b"g", "<d", own, total)

    interned, again = number(b"t", "<i", 6) + b"caf\xe9.p", number(b"R", "<i", 0)
    main = function(interned, 1, b"main") + figures(5, 1, 0.5, 2.5) + b"{0"
    callers = b"{" + function(again, 1, b"main") + figures(4, 2**40, 2, 2) + b"0"
    (tmp_path / "stats").write_bytes(
        b"{" + main + function(again, 9, b"f") + figures(5, 2**40, 2, 2) + callers + b"0"
    )
    profile = pf.read(tmp_path / "stats")
    assert costs_of(profile) == {"main": 0.5, "main;f": 2}
    assert self_costs(profile, "calls")["f"] == 2**40
    assert set(profile.tree.frames["file"]) == {"café.p"}


@pytest.mark.parametrize(
    "rest",
    [b"(\x01\0\0\0" * 100_000, b"s\xff\xff\xff\x7f", b"r\xff\xff\xff\xff"],
    ids=["nested", "long", "reference"],
)
def test_only_statistics_are_decoded(tmp_path, rest):
    assert "damaged" in refusal(tmp_path, b"{(\x03\0\0\0" + rest)


def test_compiled_code_is_not_decoded(tmp_path):
    assert "use cProfile" in refusal(tmp_path, b"{(\x03\0\0\0c" + bytes(40))


def test_a_cut_file(tmp_path):
    content = record(tmp_path, "cProfile").read_bytes()
    assert "cut short" in refusal(tmp_path, content[:-1])


def test_every_function_is_reachable_when_all_roots_have_callers(corpus):
    profile = check_against_the_standard_library(corpus / "profiles/pstats/memtrail.pstats")
    assert profile.tree.frames.height == 493
    inclusive = dict(flat_profile(profile).select("name", "inclusive").rows())
    assert inclusive["<built-in method builtins.exec>"] == pytest.approx(13.12082, rel=1e-4)


def test_a_real_file_of_python_2(corpus):
    profile = pf.read(corpus / "profiles/pstats/cycle-py2.pstats")
    assert self_costs(profile)["recursive"] == pytest.approx(2.297906)


def test_references_to_a_long_name_are_limited(tmp_path):
    name = "f" * 100_000
    statistics = {("a.py", line, name): (1, 1, 1.0, 1.0, {}) for line in range(3000)}
    assert "500 times its size" in refusal(tmp_path, marshal.dumps(statistics))


def test_a_path_that_is_not_utf_8(tmp_path):
    path = b"caf\xe9.py".decode(errors="surrogateescape")
    (tmp_path / "stats").write_bytes(marshal.dumps({(path, 1, "f"): (1, 1, 0.5, 0.5, {})}))
    assert pf.read(tmp_path / "stats").tree.frames["file"].to_list() == ["café.py"]


def test_the_sampling_profilers_file_is_not_called_damaged(tmp_path):
    stats = {("a.py", 1, "f"): (5, 5, 0.5, 0.5, {}), ("__sampled__",): True}
    assert "sampling profiler" in refusal(tmp_path, marshal.dumps(stats))
