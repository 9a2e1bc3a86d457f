"""Builds the small programs beside this file, and records what they really do."""

import re
import subprocess
from collections import Counter
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from benchmarks.pgo import bolt
from tests.support import ROOT, need_program

PROGRAMS = Path(__file__).with_name("programs")
_C, _CPP = ("main.c", "other.c"), ("throwing.cpp",)
_LLD, _ARM = "-fuse-ld=lld-19", "--target=aarch64-linux-gnu"
BUILDS = {
    "clang": (_C, "clang-19", _LLD, "-gline-tables-only", "-gdwarf-4"),
    "gcc": (_C, "gcc"),
    "gcc-fixed": (_C, "gcc", "-g", "-fno-pie", "-no-pie", "-fcf-protection"),
    "openmp": (("regions.c",), "gcc", "-fopenmp"),
    "g++": (_CPP, "g++", "-g", "-gz"),
    "clang++": (_CPP, "clang++-19", _LLD, "-g"),
    "arm": (_C, "clang-19", _LLD, _ARM, "-g", "-no-pie", "-mllvm", "-aarch64-min-jump-table-entries=4"),
    "arm++": (_CPP, "clang++-19", _LLD, _ARM, "-no-pie"),
}
NATIVE = [name for name in BUILDS if not name.startswith("arm")]
EMULATOR = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")


def output_of(*command):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout


def compiled(output, sources, compiler, *flags):
    output_of(need_program(compiler), "-O2", "-Wl,--emit-relocs", *flags, *sources, "-o", output)
    return output


def library(output, *flags, compiler="clang++-19"):
    """A shared library of a few kilobytes."""
    small = ["-Wl,-z,noseparate-code,-z,norelro"] if compiler == "g++" else [_LLD]
    options = ["-O2", "-shared", "-fPIC", "-nostdlib", f"-ffile-prefix-map={ROOT}=.", *small, *flags]
    output_of(need_program(compiler), *options, PROGRAMS / "library.cpp", "-o", output)
    return output


class Version:
    def __init__(self, folder, build, name):
        sources, *command = BUILDS[build]
        need_program(bolt.PROGRAM)
        self.is_emulated = build not in NATIVE
        # The same bytes wherever the project lies, so that seeded damage is the same too.
        command += [f"-ffile-prefix-map={ROOT}=.", f"-D{name.upper()}"]
        self.binary = compiled(folder / name, [PROGRAMS / each for each in sources], *command)

    def output(self, binary=None):
        return output_of(*(EMULATOR if self.is_emulated else ()), binary or self.binary)

    @cached_property
    def fdata(self):
        path = self.binary.with_suffix(".fdata")
        if self.is_emulated:
            aggregate(self.binary, self.trace, path)
        else:
            bolt.instrument(self.binary, [], path)
        return path

    @cached_property
    def yaml(self):
        bolt.to_yaml(self.binary, self.fdata, self.binary.with_suffix(".yaml"))
        return self.binary.with_suffix(".yaml")

    @cached_property
    def trace(self):
        return trace_of(self.binary)


def trace_of(binary):
    """The address of every instruction that ran in the emulated program itself."""
    need_program(EMULATOR[0])
    log = binary.with_suffix(".log")
    options = ("-singlestep", "-d", "exec,nochain", "-dfilter", "0x200000..0xffffff", "-D", log)
    output_of(*EMULATOR, *options, binary)
    return [int(address, 16) for address in re.findall(r"\[\w+/(\w+)/", log.read_text())]


def aggregate(binary, trace, output, *flags):
    """BOLT makes a profile from the trace, as it would from a processor's branch records."""
    jumps = [(a, b) for a, b in pairwise(trace) if b != a + 4]
    lines = [f"B {a:x} {b:x} {count} 0\n" for (a, b), count in Counter(jumps).items()]
    stretches = Counter((first[1], second[0]) for first, second in pairwise(jumps))
    lines += [f"F {a:x} {b:x} {count}\n" for (a, b), count in stretches.items() if a <= b]
    aggregated = binary.with_suffix(".aggregated")
    aggregated.write_text("".join(lines))
    bolt.run(binary, "-aggregate-only", "-pa", "-p", aggregated, "-o", output, *flags)


def records_of(path):
    """An fdata file's counts by source, offset, target and offset, read without the product."""
    counts = Counter()
    text = re.sub(r"1 __BOLT\S+ \w+", "0 [unknown] 0", Path(path).read_text())  # code without a symbol
    for words in map(str.split, text.splitlines()):
        if all(name == "[unknown]" for name in words[1:-1:3]):
            continue
        if len(words) == 8:
            counts[words[1], int(words[2], 16), words[4], int(words[5], 16)] += int(words[7])
        elif len(words) == 4:
            counts[words[1], int(words[2], 16)] += int(words[3])
    return +counts
