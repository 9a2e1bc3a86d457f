"""What the preprocessor did to the user's files: macros, their calls, and the pragmas that it kept."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from perfloom.openmp.frontend import libclang
from perfloom.openmp.frontend.libclang import Cursor
from perfloom.openmp.frontend.macros import Definition, Macros, tokens
from perfloom.openmp.frontend.pragmas import Pragma, operator_pragmas, read_pragma

_COMMENT = rb"//(?:\\\r?\n|[^\n])*|/\*.*?(?:\*/|\Z)"
_QUOTED = rb"""R"(\w{0,16})\(.*?(?:\)\1"|\Z)|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'"""
_NOISE = re.compile(_QUOTED + rb"|(?P<blank>" + _COMMENT + rb"|\\\r?\n|\A\xef\xbb\xbf)", re.S)
_DIRECTIVE = re.compile(rb"^[ \t]*(#)[ \t]*(\w+)((?:[^\n]*\S)?)", re.M)
_OPERATOR = re.compile(rb'\b_Pragma\s*\(\s*"(?:\\.|[^"\\])*"\s*\)')


@dataclass
class File:
    path: Path
    source: bytes
    code: bytes  # the source with blanks for comments, line splices, directives and what #if leaves out
    directives: list[tuple[str, list[str], int, int]]  # name, words, start, end
    macro_calls: dict[int, int] = field(default_factory=dict)  # start: end
    pragmas: list[Pragma] = field(default_factory=list)

    @classmethod
    def of(cls, path: Path, source: bytes, skipped: list[range]) -> "File":
        code = bytearray(_NOISE.sub(lambda it: b" " * len(it[0]) if it["blank"] else it[0], source))
        directives, is_skipped = [], bytearray(len(code))
        for span in skipped:
            is_skipped[span.start : span.stop] = b"\1" * len(span)
        for found in list(_DIRECTIVE.finditer(code)):
            name, start = found[2].decode(), found.start(1)
            if name in ("if", "elif") or not is_skipped[start]:
                directives.append((name, tokens(found[3].decode(errors="replace")), start, found.end()))
            code[start : found.end()] = b" " * (found.end() - start)
        for span in skipped:
            code[span.start : span.stop] = b" " * len(span)
        return cls(path, source, bytes(code), directives)

    def read_pragmas(self, macros: Macros, hiding: set[str]) -> None:
        newlines = [found.start() for found in re.finditer(b"\n", self.source)]
        self.pragmas = [
            read_pragma(words, macros, start, end, bisect_left(newlines, start) + 1)
            for start, end, words in sorted(self._pragma_words(macros, hiding), key=lambda it: it[0])
        ]

    def _pragma_words(self, macros: Macros, hiding: set[str]) -> Iterator[tuple[int, int, list[str]]]:
        yield from ((start, end, words) for name, words, start, end in self.directives if name == "pragma")
        calls = {found.start(): found.end() for found in _OPERATOR.finditer(self.code)}
        for start, end in {**self.macro_calls, **calls}.items():
            words = tokens(self.code[start:end].decode(errors="replace"))
            if start in calls or (words and words[0] in hiding):
                yield from ((start, end, it) for it in operator_pragmas(words, macros))


class Preprocessed:
    def __init__(self, unit: Any, top_level: list[Cursor], main: str, source: bytes) -> None:
        self._unit = unit
        self.files = {main: self._read(main, source)}
        self.integer_macros: dict[tuple[str, int], str] = {}  # where the integer is spelled: the macro's name
        definitions = {}
        for cursor in top_level:
            kind, (name, offset) = libclang.kind_of(cursor), libclang.place(cursor.location)
            if kind == "MACRO_DEFINITION" and (name or not cursor.spelling.startswith("_")):
                definitions[cursor.spelling] = self._definition(cursor)
            if name and (file := self.file(name)) and kind == "MACRO_INSTANTIATION":
                file.macro_calls[offset] = cursor.extent.end.offset
        lines = (it for file in self.files.values() for it in file.directives)
        tests = " ".join(" ".join(words) for name, words, _, _ in lines if name in ("if", "elif"))
        tested = frozenset(tokens(re.sub(r"\bdefined (\( )?\w+", "", tests)))
        self.macros = Macros(definitions, tested)
        hiding = self.macros.leading_to("_Pragma")
        for file in self.files.values():
            file.read_pragmas(self.macros, hiding)

    def file(self, name: str) -> File:
        if name not in self.files:
            self.files[name] = self._read(name, Path(name).read_bytes())
        return self.files[name]

    def _read(self, name: str, source: bytes) -> File:
        return File.of(Path(name), source, libclang.skipped_ranges(self._unit, self._unit.get_file(name)))

    def _definition(self, cursor: Cursor) -> Definition:
        found = [token for token in cursor.get_tokens() if token.kind.name != "COMMENT"][1:]
        words = [_spelling(token) for token in found]
        if words[:1] == ["("] and found[0].location.offset == cursor.location.offset + len(cursor.spelling):
            end = words.index(")")
            return Definition(tuple(it for it in words[1:end] if it != ","), tuple(words[end + 1 :]))
        definition = Definition(None, tuple(words))
        if definition.value is not None:
            self.integer_macros[libclang.place(found[words.count("(")].location)] = cursor.spelling
        return definition


def _spelling(token: Any) -> str:
    try:
        return re.sub(r"\\\r?\n", "", token.spelling)
    except UnicodeDecodeError:
        return '""'
