"""Control-flow graphs, names and debug lines, against BOLT, an emulator and LLVM's tools."""

import json
import re
from itertools import pairwise

import numpy as np
import pytest

from tests.pgo.building import BUILDS, NATIVE, PROGRAMS, compiled, output_of, records_of
from tests.support import need_module, need_program

for module in ("capstone", "elftools"):
    pytest.importorskip(module)

from perfloom.pgo.binary import listing  # noqa: E402
from perfloom.pgo.binary.graph import CASE, Graph  # noqa: E402
from perfloom.pgo.binary.program import Program  # noqa: E402
from perfloom.pgo.bolt.numbering import joins_previous  # noqa: E402


def graph_of(binary):
    program = Program(binary)
    return Graph(program, program.functions.parts)


@pytest.mark.parametrize("build", NATIVE)
def test_blocks_are_bolts(versions, build):
    for version in versions(build):
        graph = graph_of(version.binary)
        blocks = np.bincount(graph.part[graph.first[~joins_previous(graph)]])
        functions = need_module("yaml").safe_load(version.yaml.read_text())["functions"]
        theirs = {re.sub(r"\(\*\d+\)", "", each["name"]): each["nblocks"] for each in functions}
        assert "main" in theirs
        assert {name: blocks[graph.program.functions.by_label[name]] for name in theirs} == theirs


@pytest.mark.parametrize("build", ["clang", "gcc", "gcc-fixed", "arm"])
def test_a_jump_table_has_the_cases_of_the_source(versions, build):
    for version, cases in zip(versions(build), (7, 8), strict=True):
        graph = graph_of(version.binary)
        in_step = graph.function[graph.source] == graph.program.functions.by_label["step"]
        assert (in_step & (graph.way == CASE)).sum() == cases


@pytest.mark.parametrize("build", ["arm", "arm++"])
def test_every_step_of_an_emulated_run_is_in_the_graph(versions, build):
    version = versions(build)[1]
    graph = graph_of(version.binary)
    source, target = (graph.at(each) for each in np.array(sorted(set(pairwise(version.trace)))).T)
    jumps = np.isin(graph.kind[source], (listing.BRANCH, listing.JUMP, listing.INDIRECT_JUMP))
    owner = graph.owner[graph.part]
    kept = (source >= 0) & (target >= 0) & jumps & (owner[source] == owner[target])
    source, target = source[kept], target[kept]
    assert len(source) > 8
    assert (graph.first[graph.block[target]] == target).all()
    assert (graph.edge(graph.block[source], graph.block[target]) >= 0).all()


@pytest.mark.parametrize("build", ["g++", "clang++", "arm++"])
def test_landing_pads(versions, build):
    graph = graph_of(versions(build)[0].binary)
    labels = graph.program.functions.label
    assert {labels[function] for function in graph.function[graph.is_pad]} == {"main", "_Z7guardedi"}


def test_a_cold_part_belongs_to_its_function(versions):
    graph = graph_of(versions("gcc")[0].binary)
    table = graph.program.functions
    cold = table.by_label["step.cold/1"]
    assert table.owner[cold] == table.by_label["step"]
    assert cold in graph.part[graph.first[graph.target[graph.way == CASE]]]


@pytest.mark.parametrize("build", BUILDS)
def test_every_name_in_bolts_profile_is_known(versions, build):
    version = versions(build)[0]
    names = {name for record in records_of(version.fdata) for name in record[::2]}
    assert "printf@PLT" in names
    assert {name for name in names if "__BOLT" not in name} - {"[unknown]"} <= set(
        Program(version.binary).functions.by_label
    )


def test_local_symbols_of_one_name_are_told_apart(versions):
    labels = Program(versions("clang")[0].binary).functions.by_label
    assert labels["helper/1"] == labels["helper/main.c/1"] != labels["helper/other.c/1"] == labels["helper/2"]


def test_vector_instructions_that_capstone_lacks(tmp_path):
    source = tmp_path / "vectors.s"
    source.write_text(
        ".globl main\n.type main, @function\nmain:\n"
        "vaddph %zmm1, %zmm2, %zmm3\nvcvtne2ps2bf16 64(%rax,%rbx,4), %zmm2, %zmm3\n"
        "vcmpph $1, 0x1234567(%rip), %zmm2, %k1\nvfmadd132ph 8(,%rcx,2), %zmm2, %zmm3\n"
        "tileloadd (%rax,%rbx), %tmm1\ntdpbf16ps %tmm1, %tmm2, %tmm3\nret\n.size main, .-main\n"
    )
    binary = compiled(tmp_path / "vectors", [source], "clang-19")
    dump = output_of(need_program("llvm-objdump-19"), "--disassemble-symbols=main", binary)
    program = Program(binary)
    expected = [int(address, 16) for address in re.findall(r"^ +(\w+):", dump, re.MULTILINE)]
    assert program.listing(program.functions.by_label["main"]).address == expected


@pytest.mark.parametrize(
    "command",
    ["clang-19 -gdwarf-4", "clang-19 -gdwarf-5 -ffunction-sections", "gcc -g -gz", "gcc -gdwarf-3 -flto"],
)
def test_debug_lines_are_the_symbolizers(tmp_path, command):
    binary = compiled(tmp_path / "program", [PROGRAMS / "main.c", PROGRAMS / "other.c"], *command.split())
    program = Program(binary)
    addresses = np.array(program.listing(program.functions.by_label["main"]).address)
    options = ("--output-style=JSON", "--no-debuginfod", "--functions=short", f"--obj={binary}")
    answers = json.loads(output_of(need_program("llvm-symbolizer-19"), *options, *map(hex, addresses)))
    debug, stacks = program.debug_lines, []
    for scope, line, column in zip(*debug.at(addresses), strict=True):
        stacks.append([])
        while scope >= 0:
            stacks[-1].append((debug.names[debug.name[scope]], line, column))
            scope, line, column = debug.parent[scope], debug.call_line[scope], debug.call_column[scope]
    assert max(map(len, stacks)) > 1
    assert stacks == [
        [(f["FunctionName"], f["Line"], f["Column"]) for f in each["Symbol"]] for each in answers
    ]


def test_a_line_at_the_end_of_a_sequence_does_not_claim_the_next_function(tmp_path):
    source = tmp_path / "lines.s"
    source.write_text(
        '.file 1 "lines.c"\n'
        '.section .text.sorted.2,"ax"\n.globl main\n.type main,@function\n'
        "main:\n.loc 1 20\nret\n.size main,1\n"
        '.section .text.sorted.1,"ax"\n.loc 1 10\nret\n.loc 1 11 view 0\n'
        '.section .note.GNU-stack,""\n'
    )
    program = Program(compiled(tmp_path / "program", [source], "gcc", "-g"))
    main = next(it.address for it in program.elf.symbols if it.name == "main")
    assert program.debug_lines.at(np.array([main - 1, main]))[1].tolist() == [10, 20]
