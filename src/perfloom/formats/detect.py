"""Finds the measurements at a path, and their formats, by content."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from perfloom.errors import InputError
from perfloom.formats.registry import READERS, readers
from perfloom.formats.source import Source
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace

_LFS_POINTER = "is a Git LFS pointer, not the data; fetch that with 'git lfs pull'"
_OTF2_PART = "is a part of an OTF2 trace; give its .otf2 file (a killed job may leave no .otf2 file)"
_PACKED_TAU = "is a TAU profile in one file; give the profile.* files that 'paraprof --dump' makes of it"
_NO_KERNELS = "is the part of a rocprof run that holds no kernels; give the run's folder"
# Files that users are likely to try, and what to tell them.
_KNOWN_BUT_UNREADABLE = (
    (b"version https://git-lfs", _LFS_POINTER),
    (b"/annex/objects/", "is a git-annex pointer, not the data; fetch that with 'git annex get'"),
    (b"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it with 'unzstd'"),
    (b"\x7fELF", "is a program, not a measurement; run it under a profiler first"),
    (b"PERFILE2", "is perf's own data; give what 'perf script' prints"),
    (b"gmon", "is gprof's raw data; give what 'gprof PROGRAM' prints"),
    (bytes(8) + b"\x03" + bytes(15), "is a gperftools profile; convert it with 'pprof -proto'"),
    (b"\x03B", _OTF2_PART),
    (b"\0P\0P\0K", _PACKED_TAU),
    (b"<profile_xml>", _PACKED_TAU),
    (b"# To display the perf.data header", "is what 'perf report' prints; give what 'perf script' prints"),
    (b"==PROF== ", "holds no kernels, only Nsight Compute's progress; give the report that it wrote"),
    (b'"Kernel Name","', "is Nsight Compute's source page; give its raw or details page"),
    (b"workload_name,", _NO_KERNELS),
    (b"workload_path,", _NO_KERNELS),
    (b"device,HBMBw,", _NO_KERNELS),
    (b"Kernel_Name,Count,Sum(ns),", "is rocprof-compute's summary; give the run's folder"),
    (b'"Kind","Direction",', _NO_KERNELS),
    (b'"Name","Calls","TotalDurationNs",', _NO_KERNELS),
)
# Beside a single run, a file that ends so is more likely something else.
_COMMON_SUFFIXES = {"", ".csv", ".json", ".log", ".out", ".txt"}


@dataclass(frozen=True)
class Found:
    path: Path
    format: str
    read: Callable[[], Profile | Trace]


def detect(path: Path) -> Found:
    """The one measurement in a file or folder."""
    outcomes = detect_all(path)
    found = [each for each in outcomes if isinstance(each, Found)]
    if len(found) > 1:
        names = ", ".join(str(each.path.relative_to(path)) for each in found[:3])
        more = ", ..." * (len(found) > 3)
        raise InputError(path, f"holds {len(found)} measurements ({names}{more}); name one")
    only = (found or outcomes)[0]
    if isinstance(only, InputError):
        raise only
    return only


def detect_all(path: Path) -> list[Found | InputError]:
    """Each measurement in a file or below a folder, or why it cannot be read. Never empty."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path's raises where access is denied)
        return [_detect_file(path)]
    outcomes = list(_search(path))
    found = [each for each in outcomes if isinstance(each, Found)]
    refusals = [each for each in outcomes if isinstance(each, InputError)]
    if not found:
        telling = [
            each for each in refusals if len(refusals) == 1 or each.cause in (_LFS_POINTER, _OTF2_PART)
        ]
        return [telling[0] if telling else InputError(path, "holds no profile or trace of a known format")]
    # Other files are passed over, unless they end like a run: a crashed job leaves those.
    suffixes = {_suffix(each.path) for each in found} - ({""} if len(found) > 1 else _COMMON_SUFFIXES)
    return [
        each
        for each in outcomes
        if isinstance(each, Found) or _suffix(Path(each.path)) in suffixes or os.path.isdir(each.path)  # noqa: PTH112
    ]


def _search(top: Path) -> Iterator[Found | InputError]:
    folders = [top]
    while folders:
        folder = folders.pop()
        try:
            if whole := _recognise_folder(folder):
                yield whole
                continue
            entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
            folders += [entry for entry in reversed(entries) if entry.is_dir() and not entry.is_symlink()]
            yield from (_detect_file(entry) for entry in entries if entry.is_file())
        except OSError as error:
            yield InputError.from_os_error(folder, error)


def _detect_file(path: Path) -> Found | InputError:
    try:
        if path.exists() and not path.is_file():
            return InputError(
                path, "is a pipe or device, and formats are told by reading twice; save it first"
            )
        source = Source(path)
        return _recognise(source) or InputError(path, _why_unknown(source))
    except InputError as error:
        return error
    except OSError as error:
        return InputError.from_os_error(path, error)


def _suffix(path: Path) -> str:
    """Numbers, such as the process id in callgrind.out.1234, are all alike."""
    return re.sub(r"\d+", "0", Source(path).plain_path.suffix)


def _recognise_folder(folder: Path) -> Found | None:
    for name, module in readers():
        # A damaged file is met again on its own, and must not hide the others.
        with suppress(InputError):
            if hasattr(module, "sniff_folder") and module.sniff_folder(folder):
                return Found(folder, name, partial(module.read_folder, folder))
    return None


def _recognise(source: Source) -> Found | None:
    if not source.head or source.head.startswith(_KNOWN_BUT_UNREADABLE[0][0]):
        return None
    for name, module in readers():
        if hasattr(module, "sniff") and module.sniff(source):
            return Found(source.path, name, partial(module.read, source))
    return None


def _why_unknown(source: Source) -> str:
    from perfloom.formats.pprof.reader import is_perfetto

    if source.head_is_all and not source.head_text.strip():
        return "the file is empty"
    for start, cause in _KNOWN_BUT_UNREADABLE:
        if source.head.startswith(start):
            return cause
    if is_perfetto(source.head):
        return "is a Perfetto trace; give what 'traceconv json' makes of it"
    if source.head.startswith(b"SQLite format 3") and b"rocpd_" in source.head:
        return "is rocprofv3's database; run 'rocpd convert -i FILE --output-format csv' and give that folder"
    if re.search(r"(?m)^ *Time ?\(%\)[, ].{0,20}Total Time", source.head_text):
        return "is a summary of 'nsys stats', with no timeline; give what 'nsys export --type sqlite' writes"
    if source.head[257:262] == b"ustar" or source.head.startswith(b"PK\x03\x04"):
        return "is an archive; unpack it first"
    return f"is in no known format, or cut short; the formats are: {', '.join(READERS)}"
