"""The native core under AddressSanitizer and UBSan, with libFuzzer's coverage."""

import fcntl
import os
import subprocess
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from tests.support import ROOT

COMPILER = "clang++-14"
BUILD = ROOT / "build" / "sanitized"
_FLAGS = (
    "-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fno-omit-frame-pointer "
    "-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=vptr,function -fno-sanitize-recover=all"
)


def build():
    import nanobind

    BUILD.mkdir(parents=True, exist_ok=True)
    settings = {
        "CMAKE_CXX_COMPILER": COMPILER,
        "CMAKE_CXX_FLAGS": _FLAGS,
        "CMAKE_BUILD_TYPE": "Sanitized",
        "Python_EXECUTABLE": sys.executable,
        "nanobind_DIR": nanobind.cmake_dir(),
    }
    with (BUILD / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for step in (
            ["-S", ROOT, "-B", BUILD, *(f"-D{name}={value}" for name, value in settings.items())],
            ["--build", BUILD, "--parallel", str(len(os.sched_getaffinity(0)))],
        ):
            subprocess.run(["cmake", *step], check=True, stdout=subprocess.DEVNULL)


def environment():
    import atheris

    runtime = Path(atheris.path()) / "asan_with_fuzzer.so"
    mutator = find_spec("atheris.custom_mutator").origin
    return {
        # The runtime finds our mutator, and intercepts C++ exceptions, only if they are there from the start.
        "LD_PRELOAD": f"{runtime} libstdc++.so.6 {mutator}",
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=2048",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        # Python's own allocator would hide a read past the end of a small buffer.
        "PYTHONMALLOC": "malloc",
    }


def use():
    """Before any module of the core is imported."""
    # Ahead of an editable install's own finder, which pays no heed to the package's path.
    sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return PathFinder.find_spec(name, [str(BUILD)]) if name.startswith("perfloom._native.") else None
