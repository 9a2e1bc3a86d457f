"""Binaries and debug information that are unusual, or made to cost time and memory."""

import struct
import zlib

import numpy as np
import pytest

import perfloom as pf
from perfloom._native import dwarf
from tests.pgo.building import compiled, library
from tests.support import capped

for module in ("capstone", "elftools"):
    pytest.importorskip(module)

from perfloom.pgo.binary.program import Program  # noqa: E402

_SECTION = struct.Struct("<IIQQQQI")
_FIELDS = ("name", "type", "flags", "address", "offset", "size", "link")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return library(tmp_path_factory.mktemp("library") / "library", "-g")


def altered(binary, output, **sections):
    """Gives sections other fields. `content` is appended to the file."""
    whole, names = bytearray(binary.read_bytes()), [each.name for each in Program(binary).elf.sections]
    for name, changes in sections.items():
        at = int.from_bytes(whole[40:48], "little") + 64 * names.index(f".{name}")
        fields = dict(zip(_FIELDS, _SECTION.unpack_from(whole, at), strict=True))
        if content := changes.pop("content", None):
            fields |= {"offset": len(whole), "size": len(content)}
            whole += content
        _SECTION.pack_into(whole, at, *(fields | changes).values())
    output.write_bytes(whole)
    return output


def assembled(folder, body):
    (folder / "main.s").write_text(f".globl main\n.type main, @function\nmain:\n{body}")
    return Program(compiled(folder / "main", [folder / "main.s"], "clang-19", "-no-pie"))


def test_a_section_that_links_to_itself(small, tmp_path):
    own = [each.name for each in Program(small).elf.sections].index(".dynsym")
    program = Program(altered(small, tmp_path / "out", dynsym={"link": own}))
    assert program.listing(program.functions.by_label["run"])


def test_sections_that_share_bytes(small, tmp_path):
    with pytest.raises(pf.InputError, match="damaged"):
        Program(altered(small, tmp_path / "out", comment={"offset": 0, "size": small.stat().st_size}))


def test_many_symbols_with_one_long_name(small, tmp_path):
    symbols = b"".join(struct.pack("<I20x", offset) for offset in range(20_000))
    binary = altered(small, tmp_path / "out", symtab={"content": symbols}, strtab={"content": b"a" * 2**20})
    (tmp_path / "fdata").write_text("1 run 0 1 run 1 0 1\n")
    refusal = capped.refusal("pgo", "inspect", "--profile", tmp_path / "fdata", "--new-binary", binary)
    assert "16 times the size of their table" in refusal


@pytest.mark.parametrize(("declared", "cause"), [(2**40, "500 times its size"), (100, "damaged")])
def test_compressed_debug_information_is_unpacked_no_further_than_it_says(small, declared, cause, tmp_path):
    content = struct.pack("<IIQQ", 1, 0, declared, 1) + zlib.compress(bytes(2**20))
    program = Program(altered(small, tmp_path / "out", debug_line={"content": content, "flags": 0x800}))
    assert program.debug_lines is None
    assert cause in program.warnings[0]


@pytest.mark.parametrize(
    ("attributes", "entry", "ranges"),
    [(b"\x3f\x19" * 1000, b"\1", b""), (b"\x55\x0b", b"\1\0", struct.pack("<QQ", 1, 2) * 1000 + bytes(16))],
    ids=["attributes of no size", "one list of ranges"],
)
def test_entries_that_repeat_a_long_table(attributes, entry, ranges):
    def scopes(entries):
        unit = struct.pack("<HIB", 4, 0, 8) + entry * entries
        sections = (
            struct.pack("<I", len(unit)) + unit,
            b"\1\x2e\0" + attributes + bytes(3),
            ranges,
            *[b""] * 3,
        )
        return dwarf.scopes(*(np.frombuffer(each, np.uint8) for each in sections))

    assert len(scopes(2)[0][0]) == 2
    with pytest.raises(ValueError, match="limit"):
        scopes(1000)


def test_lines_of_discarded_code_are_not_taken_for_those_of_the_rest(tmp_path):
    steps = "sink = sink * 3 + 1;\n" * 1000
    (tmp_path / "main.c").write_text(
        f"volatile int sink;\nint main() {{ return sink + sink; }}\nvoid unused() {{\n{steps}}}\n"
    )
    program = Program(
        compiled(
            tmp_path / "main", [tmp_path / "main.c"], "gcc", "-g", "-ffunction-sections", "-Wl,--gc-sections"
        )
    )
    _, lines, _ = program.debug_lines.at(
        np.array(program.listing(program.functions.by_label["main"]).address)
    )
    assert set(lines) == {2}


def test_a_long_function_is_decoded_without_a_seam(tmp_path):
    # Of 10, 6 and 1 bytes. Capstone lacks the second.
    program = assembled(
        tmp_path,
        "movabs $0x1122334455667788, %rax\n" * 500
        + "vaddph %zmm1, %zmm2, %zmm3\n" * 500
        + "ret\n.size main, .-main\n",
    )
    sizes = np.diff(program.listing(program.functions.by_label["main"]).address)
    assert sizes.tolist() == [10] * 500 + [6] * 500


@pytest.mark.parametrize(("entries", "is_decoded"), [(100, True), (1000, False)])
def test_many_jumps_through_one_table(entries, is_decoded, tmp_path):
    jumps = "jmp *table(,%rax,8)\n" * 200
    program = assembled(
        tmp_path, f"{jumps}end: ret\n.size main, .-main\n.section .rodata\ntable:\n" + ".quad end\n" * entries
    )
    assert bool(program.listing(program.functions.by_label["main"])) == is_decoded
