"""Compiles the CUDA examples with nvcc, which needs no GPU, and builds small binaries without it."""

import re
import struct
import subprocess

from perfloom.gpu.static.programs import installed
from tests.support import EXAMPLES, skip_unless_in_ci

FAULTS = EXAMPLES / "gpu_faults" / "faults.cu"


def nvcc(*arguments, cwd):
    """What the compiler said."""
    for name in ("nvcc", "nvdisasm", "cuobjdump"):
        if not installed(name):
            skip_unless_in_ci(f"{name} is not installed")
    done = subprocess.run(
        [installed("nvcc")[0], "--extended-lambda", *map(str, arguments)],
        cwd=cwd,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


def planted(source=FAULTS):
    """The rule and line of each fault that a comment in the source names."""
    lines = enumerate(source.read_text().splitlines(), start=1)
    return {(found[1], number) for number, line in lines if (found := re.search(r"// fault: (\S+)", line))}


def small_cubin(kernels=2):
    """The symbols and resources of kernels, without their code."""
    names = [b"_Z8k%07dv\0" % n for n in range(kernels)]
    contents = {
        ".shstrtab": b"",
        ".strtab": b"".join(names),
        ".symtab": b"".join(struct.pack("<IxBH16x", n * len(names[0]), 0x10, 1) for n in range(kernels)),
        ".nv.info": b"".join(struct.pack("<BBHII", 4, 0x2F, 8, n, 32) for n in range(kernels)),
    }
    contents[".shstrtab"] = listed = "".join(f"{name}\0" for name in contents).encode()
    body, rows = b"", bytes(64)
    for name, content in contents.items():
        rows += struct.pack("<I20xQQ24x", listed.index(name.encode()), 64 + len(body), len(content))
        body += content
    header = struct.pack("<5s13xH20xQ10xHHH", b"\x7fELF\2", 190, 64 + len(body), 64, len(contents) + 1, 1)
    return header + body + rows


def fat_binary(code, unpacked_size=0):
    entry = struct.pack("<H2xIQ12xI24xQ", 2, 64, len(code), 80, unpacked_size) + code
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry


def listing(kernels=1, loops=1):
    """As nvdisasm prints it, with a division, a spill, a conversion and an atomic in each loop."""
    lines = ["\t.target\tsm_80"]
    for kernel in range(kernels):
        name = f"_Z8k{kernel:07}v"
        lines += [f'\t.section\t.text.{name},"ax",@progbits', f"        .type  {name},@function"]
        for loop in range(kernel * loops, (kernel + 1) * loops):
            lines += [
                f".L_x_{loop}:",
                f'\t//## File "/usr/include/c++/12/cmath", line 7 inlined at "/app/k.cu", line {loop + 1}',
                f'\t//## File "/app/k.cu", line {loop + 1}',
                "  /*0000*/  CALL.REL.NOINC `($__internal_0_$__cuda_sm3x_div_rn_noftz_f32_slowpath) ;",
                '  /*0010*/  STL [R1+0x4], R2 (*"SpillRefill"*);',
                "  /*0020*/  F2F.F64.F32 R2, R4 ;",
                "  /*0030*/  RED.E.ADD.F32 [R2.64], R7 ;",
                f"  /*0040*/  @!P0 BRA `(.L_x_{loop}) ;",
            ]
    return "\n".join(lines) + "\n"
