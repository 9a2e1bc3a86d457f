"""Walks the JSON of a Chrome trace in pieces, so that the file need not fit in memory."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec

from perfloom import limits
from perfloom._native import chrome as native
from perfloom.errors import InvalidDataError
from perfloom.formats.chrome.dialects import OWN_HEADER
from perfloom.formats.decompressor import CutShortError
from perfloom.formats.json_text import json_start
from perfloom.formats.source import Source

if TYPE_CHECKING:
    from perfloom._native.chrome import _Columns

_BLOCK_SIZE = 2**23
# As Python's objects, JSON takes up to 30 times its bytes.
_LONGEST_FACT, _LONGEST_OWN_HEADER = 2**24, 2**27
_MOST_MEMBERS = 2**16
_STRUCTURED_FACTS = ("otherData", "metadata", "distributedInfo", "deviceProperties")
# The format's other places for measurements, and what is in them.
_UNREAD_MEMBERS = {"samples": "stack samples", "systemTraceEvents": "events of the operating system"}
_EMPTY = re.compile(rb'\[\s*\]|\{\s*\}|""|null')
_SPACE = re.compile(rb"\s*")


class _CutShortError(Exception):
    pass


class Document:
    """`facts` are the members beside `traceEvents`, as far as the file has been read."""

    def __init__(self, source: Source) -> None:
        self.facts: dict[str, Any] = {}
        self.complete = True
        self.left_out: set[str] = set()
        self._blocks = source.blocks(_BLOCK_SIZE)
        self._text, self._lines_before = b"", 0
        self._at = len(source.head_text[: json_start(source.head_text)].encode())

    def batches(self) -> Iterator["_Columns"]:
        try:
            while len(self._text) <= self._at:
                self._text += self._next_block()
            if self._accept(b"["):
                yield from self._events(may_end=True)
            else:
                yield from self._members()
        except _CutShortError:
            self.complete = False
            return
        with suppress(_CutShortError):
            if self._peek() in b"[{":
                raise self._fault("a second document follows the first; keep each in a file of its own")

    def _members(self) -> Iterator["_Columns"]:
        self._expect(b"{")
        for _ in range(_MOST_MEMBERS + 1):
            if self._accept(b"}"):
                return
            key = str(self._value(_LONGEST_FACT))
            self._expect(b":")
            if key == "traceEvents":
                self._expect(b"[")
                yield from self._events(may_end=False)
            elif key == OWN_HEADER:
                self.facts[key] = self._value(_LONGEST_OWN_HEADER)
            elif key in _UNREAD_MEMBERS:
                if not _EMPTY.fullmatch(self._text_of_value()):
                    self.left_out.add(f"the {_UNREAD_MEMBERS[key]} in `{key}` are left out")
            else:
                wanted = key in _STRUCTURED_FACTS or self._peek() not in b"[{"
                self.facts[key] = self._value(_LONGEST_FACT if wanted else 0)
            self._accept(b",")
        raise self._fault(f"the document has over {_MOST_MEMBERS:,} members, which is the limit")

    def _events(self, *, may_end: bool) -> Iterator["_Columns"]:
        """The format lets a bare array go unclosed, for programs that cannot tell when they will end."""
        while True:
            columns, self._at, closed, fault = native.scan_events(self._text, self._at)
            if fault:
                raise self._fault(fault)
            yield columns
            if closed:
                return
            try:
                self._read_on()
            except _CutShortError:
                if self._text[self._at :].strip() or not may_end:
                    raise
                self._at = len(self._text)
                return

    def _value(self, longest: int) -> Any:
        """None for one that is longer or malformed, because the events do not depend on it."""
        text = self._text_of_value()
        try:
            return msgspec.json.decode(text) if len(text) <= longest else None
        except (msgspec.DecodeError, RecursionError):
            return None

    def _text_of_value(self) -> memoryview:
        self._peek()
        try:
            while (end := native.value_end(self._text, self._at)) < 0:
                self._read_on()
        except ValueError as error:
            raise self._fault(str(error)) from None
        text, self._at = memoryview(self._text)[self._at : end], end
        return text

    def _peek(self) -> bytes:
        while (found := _SPACE.match(self._text, self._at)) and found.end() == len(self._text):
            self._at = found.end()
            self._read_on()
        self._at = found.end() if found else self._at
        return self._text[self._at : self._at + 1]

    def _accept(self, mark: bytes) -> bool:
        found = self._peek() == mark
        self._at += found
        return found

    def _expect(self, mark: bytes) -> None:
        if not self._accept(mark):
            raise self._fault(f"{mark.decode()!r} was expected")

    def _read_on(self) -> None:
        """At least doubles what is unread, so that a long value is not scanned again for every block."""
        unread = len(self._text) - self._at
        if unread > limits.LONGEST_RECORD:
            raise self._fault(
                f"an event or member takes over {limits.LONGEST_RECORD >> 20} MiB, which is the limit"
            )
        pieces = [memoryview(self._text)[self._at :], memoryview(self._next_block())]
        with suppress(_CutShortError):
            while sum(map(len, pieces)) <= min(2 * unread, limits.LONGEST_RECORD):
                pieces.append(memoryview(self._next_block()))
        self._lines_before += self._text.count(b"\n", 0, self._at)
        self._text, self._at = b"".join(pieces), 0

    def _next_block(self) -> bytes:
        try:
            block = next(self._blocks, None)
        except CutShortError:
            block, self.complete = None, False
        if block is None:
            raise _CutShortError
        return block

    def _fault(self, cause: str) -> InvalidDataError:
        line = self._lines_before + self._text.count(b"\n", 0, self._at) + 1
        near = self._text[max(self._at - 30, 0) : self._at + 10].decode(errors="replace")
        return InvalidDataError(f"line {line:,}: {cause}, near {' '.join(near.split())!r}")
