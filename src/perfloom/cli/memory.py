"""How the command's process gets its memory, and what it says when there is none left."""

import ctypes
import errno
import os
import resource
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from perfloom.errors import PerfloomError

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8  # from glibc's malloc.h
_MIB = 2**20
# Polars' library, the largest thing to be loaded, needs nearly this much at once.
_LARGEST_STEP = 256 * _MIB
_NOT_LOADED = "failed to map segment"


class _Limit(NamedTuple):
    kind: int
    option: str  # of ulimit
    counter: bytes  # its line in /proc/self/status
    least: int  # with less, Polars and OpenBLAS abort or hang as they start

    @property
    def cap(self) -> int:
        return resource.getrlimit(self.kind)[0]

    @property
    def used(self) -> int:
        with suppress(OSError):
            lines = Path("/proc/self/status").read_bytes().splitlines()
            return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(self.counter))
        return 0


_LIMITS = (
    _Limit(resource.RLIMIT_AS, "-v", b"VmPeak:", 480 * _MIB),
    _Limit(resource.RLIMIT_DATA, "-d", b"VmData:", 240 * _MIB),
)


def tune_allocator() -> None:
    if sys.platform != "linux" or not (tune := getattr(ctypes.CDLL(None), "mallopt", None)):
        return
    if _in_force():
        tune(_ARENA_MAX, 1)  # each thread's arena would reserve 64 MiB
        return
    # glibc gives large blocks back at once, and faulting them in again costs as much as decoding a trace.
    for setting, size in ((_TRIM_THRESHOLD, 128), (_TOP_PAD, 64), (_MMAP_THRESHOLD, 32)):
        tune(setting, size * _MIB)


def fit_libraries() -> None:
    """Before NumPy and Polars are imported. Under a cap, what they reserve counts, used or not."""
    for limit in _in_force():
        if limit.cap < limit.least:
            allowed = f"ulimit {limit.option} allows {limit.cap // _MIB} MiB"
            raise PerfloomError(
                f"the command needs more memory: {allowed}, and {limit.least // _MIB} is the least"
            )
        os.environ["OPENBLAS_NUM_THREADS"] = "1"


def has_run_out(error: BaseException) -> bool:
    """Near a cap, libraries fail to load and threads to start, with errors of any type."""
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return True
    if any(
        isinstance(it, ImportError | OSError) and _NOT_LOADED in str(it) for it in (error, error.__context__)
    ):
        return bool(_in_force())
    is_explained = isinstance(error, PerfloomError | OSError | SystemExit)
    return not is_explained and any(limit.used > limit.cap - _LARGEST_STEP for limit in _in_force())


def shortage() -> str:
    """Follows the name of an input."""
    if not (limits := _in_force()):
        return "needs more memory than there is"
    limit = min(limits, key=lambda limit: limit.cap)
    allowed = f"the {limit.cap // _MIB:,} MiB that ulimit {limit.option} allows"
    return f"needs more memory than {allowed}; --jobs 1 needs least"


def _in_force() -> list[_Limit]:
    return [limit for limit in _LIMITS if limit.cap != resource.RLIM_INFINITY]
