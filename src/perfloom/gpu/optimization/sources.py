"""The files that may be edited, the bounds on any edit, and the patch that comes of them."""

import codecs
import difflib
import hashlib
import os
import re
import stat
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from perfloom.errors import InputError, UsageError
from perfloom.gpu.optimization.outline import functions, masked
from perfloom.gpu.optimization.verdicts import Rejection

Texts: TypeAlias = Mapping[str, str]  # by the file's path from the root

LARGEST_SOURCE = 16 * 2**20
_LINES = re.compile(r"(.+):(\d{1,9})-(\d{1,9})")
_C_SUFFIXES = re.compile(r"\.(?:[ch](?:pp|xx)?|cc|hh|c\+\+|cuh?|hip|inl)", re.IGNORECASE)
# Code that prints, keeps time, opens files or starts programs could forge its own results.
_REACHES_OUT = re.compile(
    r"""\b(?: v?[fd]?printf | f?puts | f?putc(?:har)? | [fp]?write | [fp]?read | f?scanf | print(?:ln)?
      | (?:f|fre|fd|p|dl)?open(?:at)? | creat | unlink | remove | rename | dup2? | mmap | socket | syscall
      | system | v?fork | exec[lv]\w* | posix_spawnp? | (?:_|quick_|at)?exit | (?:get|set|put)env | signal
      | clock(?:_gettime)? | gettimeofday | omp_get_wtime | mpi_wtime | (?:cuda|hip)EventRecord
      | (?:cuda|hip)EventElapsedTime | cpu_time | system_clock | perf_counter | execute_command_line
    )\s*\(
    | \b(?: cout | cerr | stdout | stderr | [io]?fstream | chrono | filesystem | subprocess )\b
    | \bprint\s*\* | \(\(\s*(?:con|de)structor | \#\s*include\s*["<](?:/|[^"<>]*\.\.)""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class SourceFile:
    name: str
    raw: bytes
    text: str  # without a byte-order mark, and with plain line feeds
    encoding: str
    newline: str
    head: str = ""  # what lies before and after the lines that may be edited
    tail: str = ""

    @property
    def is_c(self) -> bool:
        return _C_SUFFIXES.fullmatch(Path(self.name).suffix) is not None

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.raw).hexdigest()

    def encode(self, text: str) -> bytes:
        return text.replace("\n", self.newline).encode(self.encoding, "replace")


def read_sources(root: Path, named: Iterable[str | os.PathLike[str]]) -> dict[str, SourceFile]:
    """Each is named as FILE or FILE:FIRST-LAST, from the current folder or else from the root."""
    files: dict[str, SourceFile] = {}
    for each in named:
        file = _read(root, os.fspath(each))
        if files.setdefault(file.name, file) != file:
            raise InputError(each, "is named twice with different lines; give one range for a file")
    if not files:
        raise UsageError("name at least one file that may be edited")
    return files


def _read(root: Path, named: str) -> SourceFile:
    lines = _LINES.fullmatch(named)
    given = Path(lines[1] if lines else named)
    inside = [each for each in (given.resolve(), (root / given).resolve()) if each.is_relative_to(root)]
    path = next((each for each in inside if each.exists()), given.resolve())
    try:
        if not stat.S_ISREG(path.stat().st_mode) or path.stat().st_size > LARGEST_SOURCE:
            raise InputError(given, f"is not a plain file of up to {LARGEST_SOURCE >> 20} MiB")
        raw = path.read_bytes()
    except OSError as error:
        raise InputError.from_os_error(given, error) from None
    if path not in inside:
        raise InputError(given, f"is not inside {root}, the folder that is copied; see --root")
    if b"\0" in raw:
        raise InputError(given, "is not source text in UTF-8 or Latin-1")
    encoding = "utf-8-sig" if raw.startswith(codecs.BOM_UTF8) else "utf-8"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError:
        text = raw.decode(encoding := "latin-1")
    newline = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
    text = text.replace(newline, "\n")
    rows = split_lines(text)
    first, last = (int(lines[2]), int(lines[3])) if lines else (1, len(rows))
    if not 1 <= first <= last <= len(rows):
        raise InputError(given, f"has {len(rows)} lines, so none to edit from {first} to {last}")
    name = path.relative_to(root).as_posix()
    if not name.isprintable():  # neither the patch nor the log could hold it
        raise InputError(given, "has a name that is not UTF-8, or has a control character")
    return SourceFile(name, raw, text, encoding, newline, "".join(rows[: first - 1]), "".join(rows[last:]))


def split_lines(text: str) -> list[str]:
    """As compilers and `patch` count them. `str.splitlines` also breaks at form feeds."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def require_in_bounds(files: Mapping[str, SourceFile], before: Texts, after: Texts) -> None:
    if after == before:
        raise Rejection("no-edit", "the edit changes nothing")
    for name, file in files.items():
        if not (after[name].startswith(file.head) and after[name][len(file.head) :].endswith(file.tail)):
            raise Rejection("out-of-bounds", f"the edit leaves the lines of {name} that may be changed")
        old, new = (_outward_lines(file, texts[name]) for texts in (before, after))
        if changed := (new - old) + (old - new):
            raise Rejection(
                "out-of-bounds",
                f"the edit changes output, timing, files or processes in {name}: {next(iter(changed))}",
            )
        if not (file.head or file.tail) and _main(before[name]) != _main(after[name]):
            raise Rejection("out-of-bounds", f"the edit changes main in {name}, which drives the check")


def _outward_lines(file: SourceFile, text: str) -> Counter[str]:
    code = masked(text) if file.is_c else text
    return Counter(
        " ".join(line.split())
        for line, bare in zip(text.split("\n"), code.split("\n"), strict=True)
        if _REACHES_OUT.search(line if bare.lstrip().startswith("#") else bare)
    )


def _main(text: str) -> list[list[str]]:
    return [text[start:end].split() for name, start, end in functions(text) if name == "main"]


def unified_diff(files: Mapping[str, SourceFile], before: Texts, after: Texts) -> bytes:
    """For `git apply` or `patch -p1` in the root, in each file's own encoding and line ends."""
    lines: list[bytes] = []
    for name, file in files.items():
        old, new = (re.findall(rb"[^\n]*\n|[^\n]+", file.encode(texts[name])) for texts in (before, after))
        label = os.fsencode(name) + b"\t" * (" " in name)
        lines += difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + label, b"b/" + label)
    return b"".join(
        each if each.endswith(b"\n") else each + b"\n\\ No newline at end of file\n" for each in lines
    )
