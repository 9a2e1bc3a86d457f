"""One processor's log: a record on each line, as numbers of which the first tells the rest."""

import re
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

import numpy as np
import polars as pl

from perfloom._native.arrays import Ints
from perfloom.errors import InputError
from perfloom.formats.source import Source, decode_name


class Record(IntEnum):
    CREATION = 1
    BEGIN_PROCESSING = 2
    END_PROCESSING = 3
    ENQUEUE = 4
    DEQUEUE = 5
    BEGIN_COMPUTATION = 6
    END_COMPUTATION = 7
    BEGIN_INTERRUPT = 8
    END_INTERRUPT = 9
    MESSAGE_RECV = 10
    BEGIN_TRACE = 11
    END_TRACE = 12
    USER_EVENT = 13
    BEGIN_IDLE = 14
    END_IDLE = 15
    BEGIN_PACK = 16
    END_PACK = 17
    BEGIN_UNPACK = 18
    END_UNPACK = 19
    CREATION_BCAST = 20
    CREATION_MULTICAST = 21
    USER_SUPPLIED = 26
    MEMORY_USAGE = 27
    USER_NOTE = 28
    USER_BRACKETED_NOTE = 29
    END_PHASE = 30
    USER_STAT = 32
    BEGIN_USER_EVENT_PAIR = 98
    END_USER_EVENT_PAIR = 99
    USER_EVENT_PAIR = 100


# The fields of the records that create and process messages. Versions differ only in what follows these.
ENTRY, EVENT, PROCESSOR, SIZE = 2, 4, 5, 6
_MOST_MICROSECONDS = 2**62 // 1000

_TIME_FIELD = np.zeros(256, np.int64)
_TIME_FIELD[[6, 7, 8, 9, 11, 12, 14, 15, 16, 17, 18, 19, 28, 29, 32]] = 1
_TIME_FIELD[[4, 5, 13, 26, 27, 30, 98, 99, 100]] = 2
_TIME_FIELD[[1, 2, 3, 10, 20, 21]] = 3
_LONGEST_RECORD = 16  # of an element of a six-dimensional array, without its counters
_HEADER = re.compile(rb"^PROJECTIONS-RECORD.*\n", re.MULTILINE)
_FILLED_LINE = re.compile(rb"^[ \t]*\S", re.MULTILINE)
_ABSENT = np.iinfo(np.int64).min


class Log:
    """`record` and `time`, in nanoseconds, are columns of the lines that could be read."""

    def __init__(self, path: Path, counters: int) -> None:
        source = Source(path)
        try:
            content = source.utf8()
        except InputError:
            content = source.salvage().tobytes()
        header = _HEADER.search(content)
        if header is None and b"\0" in content[:4]:
            raise InputError(path, "is a binary log; record the trace without +binary-trace")
        if header and b"DELTA" in header[0]:
            raise InputError(path, "holds differences of times; record the trace without +logDelta")
        self._text = content[header.end() if header else len(content) :]
        self._text = re.sub(rb"\n\n+", b"\n", self._text) if b"\n\n" in self._text else self._text
        if not re.search(rb"\n7 \d+ *$", self._text[-32:]):
            self._text = self._text[: self._text.rfind(b"\n") + 1]

        self._counters = counters
        fields = _numbers(self._text, _LONGEST_RECORD + counters if counters else SIZE + 1)
        time_field = _TIME_FIELD[fields[0].clip(0, len(_TIME_FIELD) - 1)]
        time = fields[time_field, np.arange(len(time_field))]
        known = (time_field > 0) & (time >= 0) & (time < _MOST_MICROSECONDS)
        known &= (time_field < 3) | (fields[SIZE] >= 0)
        self.unreadable = 0 if known.all() else len(_FILLED_LINE.findall(self._text)) - int(known.sum())
        self._fields = fields if known.all() else fields[:, known]
        self.record: Ints = self._fields[0]
        self.time: Ints = time[known] * 1000
        self.is_whole = bool((self.record == Record.END_COMPUTATION).any())

    def rows(self, *records: Record) -> Ints:
        return np.flatnonzero(np.isin(self.record, records))

    def field(self, number: int, rows: Ints) -> Ints:
        return np.asarray(self._fields[number, rows])

    def counters(self, rows: Ints) -> Ints:
        """A row of values for each of these records, which end in them."""
        length = (self._fields[:, rows] != _ABSENT).cumsum(axis=0).argmax(axis=0) + 1
        last = length[:, None] + np.arange(-self._counters, 0)
        return np.asarray(self._fields[last.clip(0), rows[:, None]])

    def statistics(self) -> Iterator[tuple[int, int, float]]:
        """The time, id and value of each."""
        pattern = rb"^32 (\d{1,15}) \S+ (-?\d+(?:[.,]\d+)?(?:e[-+]\d+)?) -?\d+ (-?\d{1,9})"
        for time, value, id_ in self._find(Record.USER_STAT, pattern):
            yield int(time) * 1000, int(id_), float(value.replace(b",", b"."))

    def notes(self) -> Iterator[tuple[int, str]]:
        """The time and text of each. The text follows its length with no space between them."""
        for record, pattern in (
            (Record.USER_NOTE, rb"^28 (\d{1,15}) (.*)"),
            (Record.USER_BRACKETED_NOTE, rb"^29 (\d{1,15}) \d+ -?\d+ (.*)"),
        ):
            for time, rest in self._find(record, pattern):
                fits = (digits for digits in range(1, 7) if rest[:digits] == b"%d" % (len(rest) - digits))
                digits = next(fits, len(rest) - len(rest.lstrip(b"0123456789")))
                yield int(time) * 1000, decode_name(rest[digits:]).strip()

    def _find(self, record: Record, pattern: bytes) -> list[tuple[bytes, ...]]:
        return re.findall(pattern, self._text, re.MULTILINE) if self.rows(record).size else []


def _numbers(text: bytes, width: int) -> Ints:
    """The first fields of each line, one field a row."""
    names = [str(number) for number in range(width)]
    table = pl.read_csv(
        " ".join(names).encode() + b"\n" + text,
        separator=" ",
        quote_char=None,
        schema=dict.fromkeys(names, pl.Int64),
        truncate_ragged_lines=True,
        ignore_errors=True,
        encoding="utf8-lossy",
    )
    return table.fill_null(_ABSENT).to_numpy().T
