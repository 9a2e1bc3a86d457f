"""compile_commands.json: the flags that decide what a source means."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import msgspec

from perfloom.errors import InputError
from perfloom.formats.source import Source, decode_name

LARGEST_RESPONSE_FILE = 2**20
_MOST_RESPONSE_FILES = 100
_WITH_FOLDER = ("-isystem", "-iquote", "-idirafter", "-I")
_WITH_PATH = (*_WITH_FOLDER, "-include", "-imacros")
_WITH_VALUE = ("-D", "-U", "-std=")
_LONG_NAMES = {
    "--include-directory": "-I",
    "--include": "-include",
    "--imacros": "-imacros",
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--std": "-std=",
    "-std": "-std=",
}
_WRAPPERS = ("ccache", "distcc", "sccache")
# These take a value too, which is no flag whatever it looks like.
_PASSED_OVER = ("-o", "-MF", "-MT", "-MQ", "-include-pch", "-isystem-after", "-Xlinker", "-Xassembler")
_PASSED_ON = ("-Xclang", "-Xpreprocessor")


class _Entry(msgspec.Struct):
    directory: str
    file: str
    arguments: list[str] = []
    command: str = ""


def recorded_flags(database: Path, source: Path) -> list[str] | None:
    """Those of the first entry for `source`."""
    try:
        status = database.stat()
        for entry in _entries(database.absolute(), status.st_mtime_ns, status.st_size).get(source.name, ()):
            folder = database.absolute().parent / entry.directory
            if (folder / entry.file).resolve() == source.resolve():
                return _flags(entry.arguments or shlex.split(entry.command), folder, source)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(database, f"is no compilation database: {error}") from None
    except OSError as error:
        raise InputError.from_os_error(database, error) from None
    return None


@lru_cache(maxsize=2)
def _entries(database: Path, *_version: int) -> dict[str, list[_Entry]]:
    """By the file's name. A table of runs asks for hundreds of files, and a database may have 100 MB."""
    entries = defaultdict(list)
    for entry in msgspec.json.decode(Source(database).utf8(), type=list[_Entry]):
        entries[entry.file.rpartition("/")[2]].append(entry)
    return entries


def _flags(command: list[str], folder: Path, source: Path) -> list[str]:
    if not command:
        raise ValueError(f"the entry of {source.name} has neither `arguments` nor `command`")
    compiler = next((name for it in command if (name := Path(it).name) not in _WRAPPERS), "")
    flags, words = [], _unwrapped(command[1:], folder)
    # g++ and its kin take a .c file for C++.
    is_cpp = source.suffix in (".c", ".h") and bool(re.search(r"\+\+|cxx$|icp[cx]$", compiler))
    for word in words:
        name, _, value = word.partition("=")
        word = _LONG_NAMES[name] + value if name in _LONG_NAMES else word
        if word in _PASSED_OVER:
            next(words, None)
        elif word in ("-x", "-xc", "-xc++"):
            is_cpp = source.suffix in (".c", ".h") and "++" in (word[2:] or next(words, ""))
        elif flag := next((it for it in _WITH_PATH + _WITH_VALUE if word.startswith(it)), None):
            value = word[len(flag) :] or next(words, "")
            if flag in _WITH_PATH:
                value = value.removeprefix("=")  # nvcc's way, and to gcc the root folder
                # A header that is not in the working folder is looked for in the others.
                is_placed = flag in _WITH_FOLDER or os.path.exists(folder / value)  # noqa: PTH110
                value = str(folder / value) if value and is_placed else value
            flags += [flag + value] * bool(value)
    if any("\0" in it for it in flags):
        raise ValueError("a flag has a NUL character")
    return ["-std=gnu++17"] * (is_cpp and not any(it.startswith("-std=") for it in flags)) + flags


def _unwrapped(words: list[str], folder: Path) -> Iterator[str]:
    """With the words of response files, and those that the compiler's driver only passes on."""
    pending, files = words[::-1], 0
    while pending:
        word = pending.pop()
        if word.startswith("-Wp,"):
            yield from word.split(",")[1:]
        elif word.startswith("@") and os.path.exists(path := folder / word[1:]):  # noqa: PTH110
            if (files := files + 1) > _MOST_RESPONSE_FILES:
                raise ValueError(f"a command has more than {_MOST_RESPONSE_FILES} response files")
            if not path.is_file() or path.stat().st_size > LARGEST_RESPONSE_FILE:
                raise ValueError(f"{word} is no file of at most {LARGEST_RESPONSE_FILE >> 20} MiB")
            pending += shlex.split(decode_name(path.read_bytes()))[::-1]
        elif word not in _PASSED_ON:
            yield word
