import re
import shutil
import subprocess
from pathlib import Path

import pytest

import perfloom as pf
from perfloom import gpu
from perfloom.gpu.static import programs
from perfloom.gpu.static.frames import own_frames
from tests.support import need_program
from tests.support.cuda import FAULTS, fat_binary, nvcc, planted, small_cubin

DIVIDES = "__global__ void {}(float* x) {{\n  x[0] = x[1] / x[2];\n}}\n"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The example as PTX, which ptxas turns into each architecture's code in a moment."""
    folder = tmp_path_factory.mktemp("faults")
    nvcc("-arch=sm_75", "-lineinfo", "-ptx", FAULTS, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def cubin(built):
    said = nvcc("-arch=sm_80", "-lineinfo", "-cubin", "-Xptxas=-v", "faults.ptx", cwd=built)
    (built / "said").write_text(said)
    return built / "faults.cubin"


@pytest.fixture(scope="module")
def inspection(cubin):
    return gpu.inspect(cubin, sources=[FAULTS])


def places(inspection):
    """A spill belongs to no one statement, so the head of its loop will do."""
    [spill] = [line for rule, line in planted() if rule == "register-spills"]
    found = {(finding.rule, finding.figures["line"]) for finding in inspection.findings}
    return {(rule, spill if (rule, line) == ("register-spills", spill - 2) else line) for rule, line in found}


@pytest.mark.parametrize("architecture", ["sm_75", "sm_80", "sm_90", "sm_120"])
def test_the_planted_faults_and_no_others_are_found_at_their_lines(built, architecture):
    nvcc(f"-arch={architecture}", "-lineinfo", "-cubin", "faults.ptx", "-o", "each.cubin", cwd=built)
    found = gpu.inspect(built / "each.cubin", sources=[FAULTS])
    assert places(found) == planted()
    assert {finding.figures["file"] for finding in found.findings} == {str(FAULTS)}
    assert (set(found.kernels["architecture"]), found.warnings) == ({architecture}, ())


def test_registers_stack_and_spills_are_as_ptxas_says(cubin, inspection):
    said = (cubin.parent / "said").read_text()
    stated = re.findall(
        r"entry function '(\w+)'.*?(\d+) bytes stack frame.*?Used (\d+) registers", said, re.S
    )
    expected = {(pf.names.short_name(name), int(used), int(stack)) for name, stack, used in stated}
    assert set(inspection.kernels.select("short_name", "registers", "stack_bytes").rows()) == expected
    assert len(expected) == 7
    first = inspection.findings[0]
    assert (first.rule, first.call_path, first.gain) == ("register-spills", ("mix(float*, int)",), None)
    assert first.figures["loops"] == 1


def test_each_division_is_told_by_its_kind(inspection):
    divisions = sorted(
        (f.figures["line"], f.figures["instructions"]) for f in inspection.findings if "division" in f.rule
    )
    kinds = ["FP32", "FP64", "32-bit integer", "64-bit integer"]
    assert [counts for _, counts in divisions] == [{f"{kind} division": 1} for kind in kinds]


def test_an_unknown_library_counts_as_own_code_and_the_caller_is_named(cubin):
    inside = [f for f in gpu.inspect(cubin).findings if f.figures["file"].endswith("each.cuh")]
    assert {finding.rule for finding in inside} == {"atomics", "division"}
    [atomic] = [finding for finding in inside if finding.rule == "atomics"]
    line = max(line for rule, line in planted() if rule == "atomics")
    assert atomic.figures["inlined_at"][0] == {"file": str(FAULTS), "line": line}


def test_spills_are_found_without_the_tags_of_recent_compilers(cubin, monkeypatch):
    from perfloom.gpu.static import inspection, listing

    monkeypatch.setattr(
        inspection, "instructions", lambda text: listing.instructions(text.replace('(*"SpillRefill"*)', ""))
    )
    assert places(gpu.inspect(cubin, sources=[FAULTS])) == planted()


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    """Two sources of one name, as compressed relocatable code for two architectures."""
    folder = tmp_path_factory.mktemp("objects")
    codes = [f"-gencode=arch=compute_80,code=sm_{each}" for each in (86, 80)]
    for name, rest in (("first", "int main() {}\n"), ("second", "")):
        (folder / name).mkdir()
        (folder / name / "kernel.cu").write_text(DIVIDES.format(name) + rest)
        nvcc(*codes, "-lineinfo", "-dc", f"{name}/kernel.cu", "-o", f"{name}.o", cwd=folder)
    nvcc(*codes, "first.o", "second.o", "-o", "program", cwd=folder)
    subprocess.run([need_program("ar"), "rc", "both.a", "first.o", "second.o"], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize(
    ("binary", "kernels"),
    [("program", ["first", "second"]), ("both.a", ["first", "second"]), ("first.o", ["first"])],
)
def test_host_binaries_give_each_kernel_once_for_the_newest_architecture(objects, binary, kernels):
    found = gpu.inspect(objects / binary)
    assert found.kernels.select("short_name", "architecture").rows() == [(name, "sm_86") for name in kernels]
    assert [f.where for f in found.findings] == [
        f"{objects}/{name}/kernel.cu:2 in {name}" for name in kernels
    ]


def test_without_line_information_the_kernel_is_named_and_the_flag_too(tmp_path):
    (tmp_path / "k.cu").write_text(DIVIDES.format("bare"))
    nvcc("-arch=sm_80", "-fatbin", "k.cu", cwd=tmp_path)
    found = gpu.inspect(tmp_path / "k.fatbin")
    assert [(f.rule, f.where, f.figures["line"]) for f in found.findings] == [("division", "bare", None)]
    assert "build with -lineinfo" in found.warnings[0]


def test_ptx_alone_is_refused(built):
    nvcc("-arch=compute_75", "-code=compute_75", "-fatbin", "faults.ptx", cwd=built)
    with pytest.raises(pf.InputError, match=r"faults\.fatbin: has no kernels.*only PTX"):
        gpu.inspect(built / "faults.fatbin")


@pytest.mark.parametrize("share", [0.001, 0.01, 0.5, 0.99])
def test_a_cut_file_is_refused(cubin, objects, tmp_path, share):
    for whole in (cubin, objects / "first.o"):
        content = whole.read_bytes()
        (tmp_path / "cut").write_bytes(content[: max(int(len(content) * share), 8)])
        with pytest.raises(pf.InputError, match=r"cut: .*(cut short|cannot read)"):
            gpu.inspect(tmp_path / "cut")


@pytest.mark.parametrize(
    ("path", "cause"),
    [(shutil.which("sh"), "no CUDA kernels"), (FAULTS, "is not a cubin"), ("absent", "no such file")],
)
def test_other_files_are_refused(path, cause):
    with pytest.raises(pf.InputError, match=cause):
        gpu.inspect(path)


def test_a_missing_disassembler_is_named_with_its_package(cubin, monkeypatch):
    monkeypatch.setattr(programs, "installed", lambda name: [])
    with pytest.raises(pf.MissingDependencyError, match="pip install nvidia-cuda-nvdisasm"):
        gpu.inspect(cubin)


@pytest.mark.parametrize(
    "library",
    [
        "/opt/cuda/bin/../targets/x86_64-linux/include/sm_20_atomic_functions.hpp",
        "/sw/cuda/12.2.0/include/thrust/for_each.h",
        "/app/kokkos/core/src/Cuda/Kokkos_Cuda_Parallel_Range.hpp",
        "/app/kokkos/tpls/desul/include/desul/atomics/Fetch_Op_CUDA.hpp",
        "/app/tpl/RAJA/include/RAJA/policy/cuda/atomic.hpp",
        "/usr/include/c++/12/cmath",
    ],
)
@pytest.mark.parametrize("own", ["/app/cuda/include/kernels.cuh", "/app/RAJA/kokkos_step.cpp", "/app/a:b.cu"])
@pytest.mark.parametrize("sources", [[], [Path("/app")]])
def test_known_libraries_are_not_the_users(library, own, sources):
    assert own_frames(f"{library}:7\n{own}:12\n{library}:90", sources) == [(own, 12)]


@pytest.mark.parametrize(
    ("at", "new"),
    [(0x3A, bytes(4)), (0x3C, b"\xff\x7f"), (0x3E, b"\xff\x7f")],
    ids=["size", "count", "names"],
)
def test_a_table_of_sections_that_the_file_cannot_hold_is_refused(tmp_path, at, new):
    content = bytearray(small_cubin())
    content[at : at + len(new)] = new
    (tmp_path / "odd").write_bytes(content)
    with pytest.raises(pf.InputError, match="cut short or damaged"):
        gpu.inspect(tmp_path / "odd")


def test_compressed_code_may_not_declare_any_size(tmp_path):
    (tmp_path / "odd").write_bytes(fat_binary(b"packed", unpacked_size=2**40))
    with pytest.raises(pf.InputError, match="unpacks to over"):
        gpu.inspect(tmp_path / "odd")
