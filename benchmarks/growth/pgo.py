"""Profiles for optimisation, binaries, recipes and lists of calls."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

import perfloom as pf
from benchmarks.growth import case

# A test, a call that it may skip, and a return, at the offsets 0, 2, 4 and 9.
_FUNCTION = "test %edi, %edi\nje 1f\ncall f0\n1: ret\n"
_YAML_HEADER = (
    "---\nheader:\n  profile-version: 1\n  profile-flags: [ lbr ]\n  dfs-order: false\nfunctions:\n"
)


def _written(path: Path, lines: Iterable[str]) -> Path:
    path.write_text("".join(lines))
    return path


def _linked(folder: Path, bodies: Iterable[str], data: str = "") -> Path:
    """A program of the functions f0, f1 and so on."""
    functions = (
        f".globl f{at}\n.type f{at}, @function\nf{at}:\n{body}.size f{at}, .-f{at}\n"
        for at, body in enumerate(bodies)
    )
    source = _written(folder / "program.s", [*functions, f".section .rodata\n{data}"])
    subprocess.run(["gcc", "-nostdlib", "-static", "-Wl,-ef0", source, "-o", folder / "program"], check=True)
    return folder / "program"


def _overlap(path: Path) -> None:
    pf.pgo.inspect(path, against=path)


def _staleness(path: Path) -> None:
    staleness = pf.pgo.inspect(path, path.with_name("program")).staleness
    assert staleness and not staleness.stale_functions


def _decode(path: Path) -> None:
    from perfloom.pgo.binary.graph import Graph
    from perfloom.pgo.binary.program import Program

    program = Program(path)
    graph = Graph(program, program.functions.parts)
    if program.debug_lines:
        program.debug_lines.at(graph.address)
    assert not program.undecodable and not program.warnings


@case(3000, _staleness)
def fdata_functions(folder: Path, size: int) -> Path:
    _linked(folder, [_FUNCTION] * size)
    return _written(
        folder / "fdata", (f"1 f{at} 2 1 f{at} 9 0 7\n1 f{at} 4 1 f0 0 0 3\n" for at in range(size))
    )


@case(10_000, _overlap)
def fdata_records(folder: Path, size: int) -> Path:
    return _written(folder / "fdata", (f"1 f {at:x} 1 g {at % 99:x} 0 7\n" for at in range(size)))


@case(10**6, _overlap)
def fdata_name_length(folder: Path, size: int) -> Path:
    return _written(folder / "fdata", ["1 f 0 1 g 0 0 1\n1 ", "long\\ name" * (size // 10), " 0 1 g 0 0 1\n"])


@case(700, _staleness)
def bolt_yaml_functions(folder: Path, size: int) -> Path:
    _linked(folder, [_FUNCTION] * size)
    blocks = "{ bid: 0, insns: 2, succ: [ { bid: 2, cnt: 7 }, { bid: 1, cnt: 3 } ] }"
    lines = (
        f"- {{ name: f{at}, fid: {at}, exec: 10, nblocks: 3, blocks: [ {blocks} ] }}\n" for at in range(size)
    )
    return _written(folder / "yaml", [_YAML_HEADER, *lines, "...\n"])


@case(1000, _staleness)
def bolt_yaml_blocks(folder: Path, size: int) -> Path:
    _linked(folder, ["1: dec %edi\njne 1b\n" * size + "ret\n"])
    function = f"- name: f0\n  fid: 1\n  exec: 1\n  nblocks: {size + 1}\n  blocks:\n"
    lines = (
        f"  - {{ bid: {at}, insns: 2, succ: [ {{ bid: {at}, cnt: 7 }}, {{ bid: {at + 1}, cnt: 1 }} ] }}\n"
        for at in range(size)
    )
    return _written(folder / "yaml", [_YAML_HEADER, function, *lines, "...\n"])


@case(2000, _overlap)
def clang_samples_functions(folder: Path, size: int) -> Path:
    return _written(
        folder / "profile", (f"f{at}:30:1\n 1: 10 g:10\n 2.1: h:20\n  1: 20\n" for at in range(size))
    )


@case(10_000, _overlap)
def clang_samples_targets(folder: Path, size: int) -> Path:
    return _written(
        folder / "profile", ["f:1:1\n 0: 1\n 1: 9", *(f" g<{at}, a::b>:1" for at in range(size)), "\n"]
    )


@case(2000, _decode)
def elf_functions(folder: Path, size: int) -> Path:
    return _linked(folder, [_FUNCTION] * size)


@case(3000, _decode)
def elf_unknown_instructions(folder: Path, size: int) -> Path:
    return _linked(folder, ["vaddph %zmm1, %zmm2, %zmm3\n" * size + "ret\n"])


@case(1000, _decode)
def elf_jump_tables(folder: Path, size: int) -> Path:
    switch = "lea t{0}(%rip), %rcx\nmovslq (%rcx,%rax,4), %rax\nadd %rcx, %rax\njmp *%rax\n.L{0}: nop\n"
    tables = "".join(f"t{at}: .long .L{at}-t{at}\n" for at in range(size))
    return _linked(folder, ["".join(map(switch.format, range(size))) + "ret\n"], tables)


@case(100, _decode)
def dwarf_and_landing_pads(folder: Path, size: int) -> Path:
    head = "void g(int);\ninline __attribute__((always_inline)) void h(int x) { g(x); g(x + 1); }\n"
    functions = (f"void f{at}() {{ try {{ h({at}); }} catch (...) {{}} }}\n" for at in range(size))
    source = _written(folder / "library.cpp", [head, *functions])
    subprocess.run(["g++", "-g", "-shared", "-fPIC", source, "-o", folder / "library"], check=True)
    return folder / "library"


def _load_recipes(path: Path) -> None:
    from perfloom.compare.recipes import load_recipes

    load_recipes(path)


@case(300, _load_recipes)
def recipes(folder: Path, size: int) -> Path:
    recipe = '[t{}.sampling]\ncommand = ["t", "{{command}}"]\nresult = "out"\n'
    return _written(folder / "recipes.toml", map(recipe.format, range(size)))


def _read_calls(path: Path) -> None:
    from perfloom.compare.reference import reference_edges

    reference_edges(path)


@case(5000, _read_calls)
def reference_calls(folder: Path, size: int) -> Path:
    return _written(folder / "calls", (f"f{at // 2} -> f{at + 1}\n" for at in range(size)))
