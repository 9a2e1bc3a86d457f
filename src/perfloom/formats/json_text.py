"""JSON documents, with errors that a user can act on."""

import re
import sys
from typing import Any, TypeVar

import msgspec

from perfloom import limits
from perfloom.errors import InvalidDataError

T = TypeVar("T")

_START = r'^[ \t]*(?=\{\s*["}]|\[\s*[\[{\]])'
# Python and C++ print numbers that JSON does not have.
_STRING_OR_NOT_FINITE = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|-?\b(?:NaN|Infinity|nan|inf)\b', re.DOTALL)
# Python writes the bytes of a file name that is no UTF-8 as lone surrogates.
_ESCAPE = re.compile(rb"\\(?:ud[89ab]..\\u....|udc([89a-f].)|.)", re.DOTALL | re.IGNORECASE)


def json_start(text: str) -> int | None:
    """Where the document starts, after any lines that a program printed before it."""
    found = re.search(_START, text, re.MULTILINE)
    return found.end() if found else None


def parse_json(text: bytes, shape: Any = Any) -> Any:
    found = re.search(_START.encode(), text, re.MULTILINE)
    document = memoryview(text)[found.end() if found else 0 :]
    try:
        return msgspec.json.decode(document, type=shape)
    except msgspec.ValidationError as error:
        raise InvalidDataError(f"its JSON has an unexpected shape: {error}") from None
    except msgspec.DecodeError as error:
        if (repaired := _repaired(document, str(error))) != document:
            return parse_json(repaired, shape)
        cause = "the file is cut short" if "truncated" in str(error) else str(error)
        raise InvalidDataError(cause) from None
    except RecursionError:
        # A call tree as deep as Python's own default limit takes twice as many levels of JSON.
        if sys.getrecursionlimit() < limits.DEEPEST_NESTING:
            sys.setrecursionlimit(limits.DEEPEST_NESTING)
            return parse_json(text, shape)
        raise InvalidDataError("its JSON is nested too deeply") from None


def _repaired(document: memoryview, complaint: str) -> Any:
    if "invalid character" in complaint:
        return _STRING_OR_NOT_FINITE.sub(lambda token: token[1] or b"null", document)
    if "surrogate" in complaint:
        return _ESCAPE.sub(lambda escape: rb"\u00" + escape[1] if escape[1] else escape[0], document)
    return document


def convert(value: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise InvalidDataError(f"its JSON has an unexpected shape: {error}") from None
