"""Profiles for optimisation, binaries and their debug information, recipes, and lists of calls."""

import os
import re
import zlib
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import perfloom as pf
from tests.fuzz import target
from tests.support import need_module

_FOR_SAMPLES = ("-gline-tables-only", "-fdebug-info-for-profiling")
_DEBUG_SECTIONS = ("info", "abbrev", "line", "str", "ranges", "rnglists", "addr", "str_offsets")
_SAMPLE_PROFILE = """\
# a comment
run:900:1
 2.1: 10
 2.2: 40
 7: 40 _ZL4pickii:30
 7.1: 40 ns::less<int, int>:10 f:2
 7.1: vtables _ZTV1A:4
 12: 1
 !Attributes: 1
_ZL4pickii:500:30
 1: 300
 5: 200
 6: _ZL5outeri:200
  0: _ZL5inneri:100
   0.1: 7 outside:5
 65527: 0
"""


def _library(path, *flags, compiler="clang++-19"):
    from tests.pgo.building import library

    for module in ("capstone", "elftools", "ortools", "yaml"):
        need_module(module)
    return library(path, *flags, compiler=compiler)


def _pair(folder, *flags):
    return _library(folder / "old", *flags), _library(folder / "new", "-DNEW", *flags)


def _saved(path, text):
    path.write_text(text)
    return path


def _is_chosen(path, one_in=8):
    """Matching takes far longer than reading, so a fixed part of the inputs gets that far."""
    return zlib.crc32(path.read_bytes()) % one_in == 0


def _branches(binary):
    """An fdata profile in which every edge and call was taken."""
    from perfloom.pgo.binary.graph import Graph
    from perfloom.pgo.binary.program import Program

    program = Program(binary)
    graph = Graph(program, program.functions.parts)
    label, offset = program.functions.label, graph.address - graph.part_start[graph.part]
    places = [f"1 {label[part]} {at:x}" for part, at in zip(graph.part, offset, strict=True)]
    edges = [(a, b) for a, b in zip(graph.source, graph.target, strict=True) if b >= 0]
    lines = [f"{places[graph.last[a]]} {places[graph.first[b]]} 2 {10 + b}" for a, b in edges]
    lines += [
        f"{places[at]} 1 {label[callee]} 0 0 9" for at, callee in enumerate(graph.callee) if callee >= 0
    ]
    return "\n".join([*lines, "0 [unknown] 0 1 run 0 0 5", "4 run 5 3 [heap] 0 9", ""])


def _inspect_or_match(path):
    old, new = path.with_name("old"), path.with_name("new")
    if _is_chosen(path):
        pf.pgo.match(old, path, new, os.devnull)
    else:
        pf.pgo.inspect(path, old)


@target(_inspect_or_match)
def bolt_fdata(folder):
    branches = _branches(_pair(folder)[0])
    yield _saved(folder / "branches", branches)
    yield _saved(folder / "translated", f"Merging\nboltedcollection\n{branches}0 a\\ b 0 1 run 0 0 1\n")
    yield _saved(folder / "samples", "no_lbr cycles:u:\n1 run 0 7\n2 pick/1 0 30\n0 [unknown] 0 2\n")


@target(_inspect_or_match)
def bolt_yaml(folder):
    from benchmarks.pgo import bolt
    from tests.support import need_program

    need_program(bolt.PROGRAM)
    old = _pair(folder)[0]
    for name, text in (("branches", _branches(old)), ("samples", "no_lbr cycles:u:\n1 run 0 7\n")):
        bolt.to_yaml(old, _saved(folder / "fdata", text), folder / name)
        yield folder / name
    text = (folder / "branches").read_text()
    yield _saved(folder / "merged", text.replace("dfs-order:       false", "dfs-order: true"))
    yield _saved(folder / "translated", re.sub(r"insns: +\d+", "insns: 0", text))


def _rewrite_or_match(path):
    from perfloom.pgo.samples.text import read_profile, write_profile

    pf.pgo.inspect(path, against=path)
    write_profile(read_profile(path), Path(os.devnull))
    if _is_chosen(path, 32):
        pf.pgo.match(path.with_name("old"), path, path.with_name("new"), os.devnull)


@target(_rewrite_or_match)
def clang_samples(folder):
    _pair(folder, *_FOR_SAMPLES)
    yield _saved(folder / "profile", _SAMPLE_PROFILE)


def _decode_or_match(path):
    from perfloom.pgo.binary.graph import Graph
    from perfloom.pgo.binary.program import Program

    program = Program(path)
    graph = Graph(program, program.functions.parts)
    if program.debug_lines:
        program.debug_lines.at(graph.address)
    if _is_chosen(path):
        old, profile = path.with_suffix(".old"), path.with_suffix(".fdata")
        pf.pgo.match(old, profile, path, os.devnull)
        pf.pgo.match(path, profile, old, os.devnull)


# Capstone cannot be loaded beside AddressSanitizer. The native decoder has the target `dwarf`.
@target(_decode_or_match)
def elf(folder):
    arm = ("--target=aarch64-linux-gnu", "-mllvm", "-aarch64-min-jump-table-entries=4")
    for path in (
        _library(folder / "clang", "-gline-tables-only"),
        _library(folder / "gcc", "-g1", "-gz", "-fcf-protection", compiler="g++"),
        _library(folder / "arm", *arm),
    ):
        path.with_suffix(".old").write_bytes(path.read_bytes())
        _saved(path.with_suffix(".fdata"), _branches(path))
        yield path


def _look_up_lines(folder):
    import numpy as np

    from perfloom.pgo.binary.debug_lines import DebugLines

    def section(name):
        path = folder / name
        return SimpleNamespace(data=path.read_bytes(), flags=0) if path.exists() else None

    code = SimpleNamespace(address=16, is_code=True, is_loaded=True)
    try:
        lines = DebugLines(SimpleNamespace(section=section, sections=[code]))
    except ValueError as error:
        # The product goes on without debug lines.
        raise pf.InputError(folder, str(error)) from error
    scope, _, _ = lines.at(np.arange(0, 2**14, 16))
    return [lines.names[name] for name in lines.name[lines.parent[scope]]]


@target(_look_up_lines, native=True)
def dwarf(folder):
    need_module("elftools")
    from perfloom.pgo.binary.elf import Elf
    from tests.pgo.building import library

    for number, (compiler, *flags) in enumerate(
        [
            ("clang++-19", "-gdwarf-5", "-ffunction-sections"),
            ("clang++-19", "-gdwarf-4", "-gdwarf64"),
            ("g++", "-gdwarf-5"),
            ("g++", "-gdwarf-2"),
        ]
    ):
        binary = library(folder / "binary", *flags, compiler=compiler)
        (sample := folder / str(number)).mkdir()
        for section in filter(None, map(Elf(binary).section, (f".debug_{name}" for name in _DEBUG_SECTIONS))):
            (sample / section.name).write_bytes(section.data)
        yield sample


def _plan_runs(path):
    """All that is done with a recipe, short of running a program."""
    from perfloom.compare.capture import Capture
    from perfloom.compare.launching import Job
    from perfloom.compare.recipes import load_recipes, setups_of
    from perfloom.process import ProgramError

    cookbook, job = load_recipes(path), Job.plan(["true"], None, None, None, None)
    for tool in cookbook:
        for setup in setups_of(tool, cookbook):
            if setup.recipe.here == str(path.parent):
                capture = Capture(setup, job, path.with_name("empty"))
                capture.check()
                with suppress(ProgramError):
                    capture.collect()


@target(_plan_runs)
def recipes(folder):
    (folder / "empty").mkdir()
    yield _saved(
        folder / "recipes.toml",
        """[own.sampling]
command = ["true", "{hz}", "-o{scratch}/%q{X}", "{command}"]
serial_command = ["{program}", "{here}", "{arguments}"]
convert = [{ command = ["cat", "{inputs}"], inputs = "raw.*", stdout = "out.txt" }]
env = { PERIOD = "{interval_us}" }
result = "*/[a-z]?.txt"
interval_ms = 2.5
per_rank = true
programs = ["t*e"]
metric = "time"
needs = "nothing"

[own.instrumentation]
result = "."
around_launcher = true
""",
    )


def _read_calls(path):
    from perfloom.compare.reference import reference_edges

    reference_edges(path)


@target(_read_calls)
def reference_calls(folder):
    yield _saved(folder / "arrows", '# calls\nmain -> solve(int, int)\n"solve"->A::operator->;\na\tb\n')
    yield _saved(folder / "table", 'Calls;;\nCount;Callee;Caller\n3;"f(a; b)";main\n;;\n1;g;f\n')
    yield _saved(folder / "json", '[["main", "f"], ["f", "_Z1gv"]]')
    yield _saved(folder / "graph", 'digraph calls { n1 [label="{solve}"]; main -> n1 -> f }')
