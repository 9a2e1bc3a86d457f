"""From a file to a `Unit`, or to clang's diagnostic."""

import os
import re
import sys
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from perfloom import process
from perfloom.errors import InputError, InvalidDataError
from perfloom.openmp.frontend import libclang
from perfloom.openmp.frontend.convert import FUNCTIONS, Converter
from perfloom.openmp.frontend.flags import Flags, compilers, language_of, system_folders
from perfloom.openmp.frontend.libclang import Cursor, kind_of
from perfloom.openmp.frontend.preprocessed import Preprocessed
from perfloom.openmp.frontend.tree import Unit
from perfloom.scratch import scratch_file
from perfloom.text import valid_text

LARGEST_SOURCE = 64 * 2**20

_ALWAYS = (
    "-D_OPENMP=201511",
    "-D__malloc__(...)=",  # gcc's omp.h has a form of this attribute that clang rejects
    "-Wno-everything",  # some warnings are errors to clang and not to gcc
    "-ferror-limit=0",
)
_SAFE_DEPTH = 1000
_PATIENCE_S = 20
_LINE_MARKER = re.compile(rb'\n# \d+ "(.*)"[ \d]*(?=\n)')
_NO_OPERATORS = bytes(set(range(256)) - set(b";!%&(*+-./<=>?[^|~"))
_NESTING_WORD = re.compile(rb"\b(?:if|for|while|do|switch|case|sizeof)\b")
_REHEARSAL = f"""import sys, pathlib, {__name__} as parsing
parsing._unit(pathlib.Path(sys.argv[1]), sys.stdin.buffer.read(), sys.argv[2:], False)"""
_SCOPES = {"NAMESPACE", "LINKAGE_SPEC", "UNEXPOSED_DECL", "CLASS_DECL", "STRUCT_DECL", "CLASS_TEMPLATE"}
# Vector intrinsics call built-ins that differ between compilers. Their declarations are sound all the same.
_INTRINSICS = re.compile(r"(intrin|arm_neon|arm_sve|altivec)\.h$")


def parse(
    path: str | os.PathLike[str],
    flags: Flags | None = None,
    *,
    text: str | bytes | None = None,
    strict: bool = True,
) -> Unit:
    """Reads a C or C++ file, or `text` as if it were that file.

    A compile error raises `InputError`. Without `strict` it does not, and statements may be missing.
    """
    path = Path(path)
    source = _content(path) if text is None else text.encode() if isinstance(text, str) else text
    own = (flags or Flags()).arguments(path)
    if _may_nest_deeply(source) or (text is None and any(map(_may_nest_deeply, _expanded(path, own)))):
        _rehearse(path, source, own)
    try:
        return _unit(path, source, own, strict)
    except InvalidDataError as error:
        raise InputError(path, str(error)) from None
    except UnicodeError:
        raise InputError(path, "libclang needs the flags and the paths of headers to be UTF-8") from None


def _content(path: Path) -> bytes:
    try:
        if not path.is_fifo():
            with path.open("rb") as stream:
                if len(content := stream.read(LARGEST_SOURCE + 1)) <= LARGEST_SOURCE:
                    return content
    except OSError as error:
        raise InputError.from_os_error(path, error) from None
    raise InputError(path, f"is no file of at most {LARGEST_SOURCE >> 20} MiB, the limit for a source")


def _may_nest_deeply(source: bytes) -> bool:
    """Clang limits the nesting of brackets, but not that of operators or of statements without braces."""
    longest = max(len(it) for it in source.translate(None, _NO_OPERATORS).split(b";"))
    return longest + len(_NESTING_WORD.findall(source)) > _SAFE_DEPTH


def _expanded(path: Path, own: list[str]) -> list[bytes]:
    """Each of the user's files with its macros expanded, as far as the compiler gets."""
    language = language_of(path, own)
    with scratch_file() as stream:
        for compiler in compilers(language)[:1]:
            with suppress(process.ProgramError):
                command = [*compiler, "-E", "-x", language, _ALWAYS[0], *own, str(path.absolute())]
                process.run(command, stdout=stream, timeout=_PATIENCE_S)
        stream.seek(0)
        _, *parts = _LINE_MARKER.split(b"\n" + stream.read(LARGEST_SOURCE))
    files, system = defaultdict(list), tuple(map(os.fsencode, system_folders(language)))
    for name, code in zip(parts[::2], parts[1::2], strict=True):
        files[name].append(code)
    return [b"".join(it) for name, it in files.items() if not os.path.normpath(name).startswith(system)]


def _rehearse(path: Path, source: bytes, own: list[str]) -> None:
    """In a process of its own, since libclang ends the one whose stack it overflows."""
    with scratch_file() as stream:
        stream.write(source)
        stream.seek(0)
        done = process.run([sys.executable, "-P", "-c", _REHEARSAL, path, *own], stdin=stream)
    if done.status < 0:
        raise InputError(path, "nests its operators or statements more deeply than clang can follow")


def _unit(path: Path, source: bytes, own: list[str], strict: bool) -> Unit:
    language = language_of(path, own)
    folders = [f"-isystem{folder}" for folder in system_folders(language)]
    arguments = ["-x", language, *_ALWAYS, *own, *(["-nostdinc", *folders] if folders else [])]
    clang, name = libclang.cindex(), _name(path)
    try:
        options = clang.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
        unit = clang.Index.create().parse(name, arguments, [(name, source)], options)
    except clang.TranslationUnitLoadError:
        raise InputError(path, f"clang cannot read it with the flags {' '.join(own)}") from None
    if strict:
        _check(unit, path, has_compiler=bool(folders))
    top_level = [it for it in unit.cursor.get_children() if not it.location.is_in_system_header]
    preprocessed = Preprocessed(unit, top_level, name, source)
    functions = Converter(preprocessed).convert(_definitions(top_level, name))
    for function in functions:
        function.path = path if str(function.path) == name else function.path
    pragmas = tuple(it for file in preprocessed.files.values() for it in file.pragmas)
    return Unit(path, source, language, functions, pragmas, preprocessed.macros)


def _check(unit: Any, path: Path, *, has_compiler: bool) -> None:
    errors = [it for it in unit.diagnostics if it.severity >= it.Error]
    errors = [it for it in errors if it.severity == it.Fatal or not _INTRINSICS.search(_file(it))]
    if not errors:
        return
    first, at = errors[0], errors[0].location
    cause = f"error: {first.spelling}" + (f" (and {len(errors) - 1} more)" if errors[1:] else "")
    if "file not found" in first.spelling:
        cause += (
            "; name its folder with -I" if has_compiler else "; system headers need gcc or clang on the PATH"
        )
    if _file(first) == _name(path):
        raise InputError(f"{path}:{at.line}:{at.column}", cause)
    raise InputError(path, f"{_file(first)}:{at.line}:{at.column}: {cause}" if at.file else cause)


def _name(path: Path) -> str:
    """As libclang knows the file. It is given the content, and takes only UTF-8."""
    return valid_text(str(path.absolute()))


def _file(diagnostic: Any) -> str:
    return libclang.place(diagnostic.location)[0]


def _definitions(top_level: list[Cursor], main: str) -> list[Cursor]:
    found, pending = [], top_level[::-1]
    while pending:
        kind = kind_of(cursor := pending.pop())
        if (kind in FUNCTIONS or kind in _SCOPES) and libclang.place(cursor.location)[0] == main:
            if kind in _SCOPES:
                pending += list(cursor.get_children())[::-1]
            elif cursor.is_definition():
                found.append(cursor)
    return found
