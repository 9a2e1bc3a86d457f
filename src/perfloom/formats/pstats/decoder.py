"""The part of Python's marshal format that statistics files use.

The standard `marshal` refuses Python 2's files and is unsafe on untrusted bytes. This decoder builds only the
one shape that it expects, so nothing in a file can nest or run.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeAlias

from perfloom.errors import InvalidDataError
from perfloom.formats.source import decode_name

Function: TypeAlias = tuple[str, int, str]  # file, line and name
Figures: TypeAlias = tuple[Any, Any, Any, Any]

_REMEMBERED = 0x80
_INT, _LONG_INT, _DOUBLE = struct.Struct("<i"), struct.Struct("<q"), struct.Struct("<d")
_FIXED = {"i": _INT, "I": _LONG_INT, "g": _DOUBLE}
_MOST_DIGITS = 8
_SAMPLED = b"__sampled__T0"  # the last key, its value True, and the end of the dictionary
_LETTERS = {str: "s", int: "n", float: "n"}


def _text(raw: bytes) -> str:
    """Python holds the bytes of a path that are not UTF-8 as surrogates, and marshal encodes those."""
    if b"\xed" in raw:
        with suppress(UnicodeError):
            raw = raw.decode(errors="surrogatepass").encode(errors="surrogateescape")
    return decode_name(raw)


class Decoder:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0
        self._remembered: list[Any] = []  # Python 3 refers back to any object,
        self._interned: list[str] = []  # and Python 2 only to names.

    def entries(self) -> Iterator[tuple[Function, Figures, list[tuple[Function, Figures]]]]:
        """Each function with its primitive calls, calls, self time and total time, and its callers.

        A caller's figures are its calls, primitive calls, self time and total time.
        """
        if self._data.endswith(_SAMPLED):
            raise InvalidDataError(
                "it is from Python's sampling profiler and counts no calls; record with --collapsed instead"
            )
        for function in self._keys():
            self._open_tuple(self._tag()[0], 5)
            figures = self._checked(tuple(self._scalar(*self._tag()) for _ in range(4)), "nnnn")
            yield function, figures, [(caller, self._caller_figures()) for caller in self._keys()]

    def _keys(self) -> Iterator[Function]:
        """The keys of a dictionary. The caller decodes each one's value."""
        kind, slot = self._tag()
        if kind == "r" and self._scalar(kind, slot) == {}:
            return
        if kind != "{":
            raise self._damage()
        if slot is not None and self._data[self._at : self._at + 1] == b"0":
            self._remembered[slot] = {}
        while self._data[self._at : self._at + 1] != b"0":
            yield self._checked(self._flat(3), "sns")
        self._at += 1

    def _caller_figures(self) -> Any:
        value = self._flat(4)
        # The `profile` module counts only calls.
        return (value, None, None, None) if isinstance(value, int) else self._checked(value, "nnnn")

    def _flat(self, size: int) -> Any:
        """A scalar, or a tuple of so many."""
        kind, slot = self._tag()
        if kind not in "()":
            return self._scalar(kind, slot)
        self._open_tuple(kind, size)
        value = tuple([self._scalar(*self._tag()) for _ in range(size)])
        if slot is not None:
            self._remembered[slot] = value
        return value

    def _open_tuple(self, kind: str, size: int) -> None:
        if kind not in "()" or self._size(short=kind == ")") != size:
            raise self._damage()

    def _scalar(self, kind: str, slot: int | None) -> Any:
        value: Any
        if layout := _FIXED.get(kind):
            value = layout.unpack(self._take(layout.size))[0]
        elif kind in "rR":
            table, index = self._remembered if kind == "r" else self._interned, self._size()
            if not 0 <= index < len(table):
                raise self._damage()
            value = table[index]
        elif kind in "stuaAzZ":
            value = _text(self._take(self._size(short=kind in "zZ")))
            if kind == "t":
                self._interned.append(value)
        elif kind == "l" and abs(count := self._size()) <= _MOST_DIGITS:
            digits = struct.iter_unpack("<H", self._take(2 * abs(count)))
            value = sum(digit << 15 * place for place, (digit,) in enumerate(digits)) * (
                1 if count > 0 else -1
            )
        elif kind == "c":
            raise InvalidDataError("it holds compiled code, as 'python -m profile' saves it; use cProfile")
        else:
            raise self._damage()
        if slot is not None:
            self._remembered[slot] = value
        return value

    def _checked(self, value: Any, types: str) -> Any:
        """`types` has an "s" for each string and an "n" for each number."""
        if type(value) is not tuple or "".join([_LETTERS.get(type(each), "?") for each in value]) != types:
            raise self._damage()
        return value

    def _tag(self) -> tuple[str, int | None]:
        """The type of the next object, and where to remember it."""
        tag = self._take(1)[0]
        if tag < _REMEMBERED:
            return chr(tag), None
        self._remembered.append(None)
        return chr(tag - _REMEMBERED), len(self._remembered) - 1

    def _size(self, *, short: bool = False) -> int:
        return self._take(1)[0] if short else int(_INT.unpack(self._take(4))[0])

    def _take(self, size: int) -> bytes:
        taken = self._data[self._at : self._at + size]
        if len(taken) != size:
            raise InvalidDataError("the file is cut short or damaged")
        self._at += size
        return taken

    def _damage(self) -> InvalidDataError:
        return InvalidDataError(f"the statistics are damaged near byte {self._at}")
