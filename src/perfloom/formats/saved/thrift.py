"""Thrift's compact protocol, in which Parquet describes its columns and pages.

A structure is a dictionary by the ids of its fields. Only what Parquet's descriptions use is here.
"""

from typing import Any, TypeAlias

from perfloom.errors import InvalidDataError

Fields: TypeAlias = dict[int, Any]

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST = range(1, 10)
_STRUCT = 12
_LONG_LIST = 15
_DEEPEST = 16


class Long(int):
    """Is written with 64 bits, and a plain integer with 32."""


def decode(content: memoryview, at: int) -> tuple[Fields, int]:
    """The structure at an offset, and where it ends."""
    decoder = _Decoder(content, at)
    try:
        return decoder.value(_STRUCT, 0), decoder.at
    except IndexError:
        raise InvalidDataError("a description is cut short") from None


class _Decoder:
    """Each value takes at least a byte, so no count can outlast the content."""

    def __init__(self, content: memoryview, at: int) -> None:
        self._content, self.at = content, at

    def value(self, kind: int, depth: int) -> Any:
        if kind in (_I16, _I32, _I64):
            number = self._unsigned()
            return number >> 1 ^ -(number & 1)
        if kind in (_TRUE, _FALSE, _BYTE):
            return self._byte()
        if kind in (_BINARY, _DOUBLE):
            size = self._unsigned() if kind == _BINARY else 8
            self.at += size
            return bytes(self._content[self.at - size : self.at])
        if kind == _LIST and depth < _DEEPEST:
            count, kind = divmod(self._byte(), 16)
            return [
                self.value(kind, depth + 1) for _ in range(self._unsigned() if count == _LONG_LIST else count)
            ]
        if kind == _STRUCT and depth < _DEEPEST:
            fields, id_ = {}, 0
            while head := self._byte():
                step, kind = divmod(head, 16)
                id_ = id_ + step if step else self.value(_I16, depth)
                fields[id_] = kind == _TRUE if kind in (_TRUE, _FALSE) else self.value(kind, depth + 1)
            return fields
        raise InvalidDataError("a description is damaged")

    def _byte(self) -> int:
        self.at += 1
        return self._content[self.at - 1]

    def _unsigned(self) -> int:
        number = 0
        for shift in range(0, 64, 7):
            byte = self._byte()
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise InvalidDataError("a description is damaged")


def encode(value: Any) -> bytes:
    """Integers are not negative, lists have one type, and the ids of fields rise by at most 15."""
    if isinstance(value, int):
        return _unsigned(value << 1)
    if isinstance(value, bytes):
        return _unsigned(len(value)) + value
    if isinstance(value, list):
        kind = _KINDS[type(value[0])] if value else _STRUCT
        return b"".join([bytes([_LONG_LIST << 4 | kind]), _unsigned(len(value)), *map(encode, value)])
    pieces, last = [], 0
    for id_, field in sorted(value.items()):
        pieces += [bytes([id_ - last << 4 | _KINDS[type(field)]]), encode(field)]
        last = id_
    return b"".join([*pieces, b"\0"])


_KINDS: dict[type, int] = {int: _I32, Long: _I64, bytes: _BINARY, list: _LIST, dict: _STRUCT}


def _unsigned(number: int) -> bytes:
    digits = bytearray()
    while number >= 0x80:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])
