"""How a file is compiled: -I, -D and compile_commands.json."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

from perfloom import process
from perfloom.errors import InputError, UsageError
from perfloom.openmp.frontend.database import recorded_flags

_DATABASE = "compile_commands.json"
_PATIENCE_S = 60
_COMPILERS = {"c": ("CC", "gcc", "clang", "cc"), "c++": ("CXX", "g++", "clang++", "c++")}


@dataclass(frozen=True)
class Flags:
    """`defines` are NAME or NAME=VALUE, and win over the database's.

    Without `compile_commands` (the file or its folder), one is looked for in the source's folder, those
    above it, and their `build` folders.
    """

    includes: Sequence[str | os.PathLike[str]] = ()
    defines: Sequence[str] = ()
    compile_commands: str | os.PathLike[str] | None = None

    def with_macros(self, values: Mapping[str, object]) -> "Flags":
        return replace(self, defines=(*self.defines, *(f"{name}={value}" for name, value in values.items())))

    def arguments(self, source: Path) -> list[str]:
        """For any compiler, in any working folder: the flags that decide what the source means."""
        own = [f"-I{Path(folder).absolute()}" for folder in self.includes]
        for define in self.defines:
            own += [f"-U{re.split('[=(]', define)[0]}", f"-D{define}"]
        return [*self._recorded(source), *own]

    def _recorded(self, source: Path) -> list[str]:
        if self.compile_commands is not None:
            path = Path(self.compile_commands)
            path = path / _DATABASE if path.is_dir() else path
            if (found := recorded_flags(path, source)) is None:
                raise InputError(path, f"has no entry for {source}")
            return found
        nearby = (it / build / _DATABASE for it in source.absolute().parents for build in ("", "build"))
        entries = (recorded_flags(path, source) for path in nearby if os.access(path, os.R_OK))
        return next((found for found in entries if found is not None), [])


def language_of(source: Path, arguments: Sequence[str]) -> Literal["c", "c++"]:
    if any(word.startswith("-std=") and "++" in word for word in arguments):
        return "c++"
    return "c" if source.suffix in (".c", ".h", ".i") else "c++"


def words(text: str | None) -> list[str]:
    try:
        return shlex.split(text or "")
    except ValueError as error:
        raise UsageError(f"{text!r} cannot be split into words: {str(error).lower()}") from None


def compilers(language: str) -> list[list[str]]:
    """The command in $CC or $CXX, which may be like `ccache gcc`, and then the usual ones that are here."""
    variable, *names = _COMPILERS[language]
    return [*filter(None, [words(os.environ.get(variable))]), *([it] for it in names if shutil.which(it))]


@cache
def system_folders(language: str) -> tuple[str, ...]:
    """Where the user's compiler finds its headers. PyPI's libclang has none, not even stddef.h."""
    for compiler in (it for it in compilers(language) if shutil.which(it[0])):
        command = [*compiler, "-x", language, "-E", "-v", os.devnull]
        said = process.run(command, env={**os.environ, "LC_ALL": "C"}, timeout=_PATIENCE_S).output
        if found := re.search(r"<\.\.\.> search starts here:\n(.*?)End of search", said, re.S):
            return tuple(os.path.normpath(line.strip()) for line in found[1].splitlines())
    return ()
