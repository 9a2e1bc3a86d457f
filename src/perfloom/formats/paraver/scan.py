"""The one pass over a .prv file, which splits its records by thread."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain

import numpy as np

from perfloom import parallel
from perfloom._native import paraver as native
from perfloom._native.arrays import Ints
from perfloom.errors import InvalidDataError
from perfloom.formats.paraver.event_types import APPLICATION, COMMUNICATOR, IS_ROOT
from perfloom.formats.paraver.lines import Lines
from perfloom.formats.paraver.topology import Header
from perfloom.formats.source import Source
from perfloom.formats.spill import Spill
from perfloom.model import units

_WATCHED_EVENT = np.dtype([("time", np.int64), ("type", np.int64), ("value", np.int64)])

_WATCHED = np.array([COMMUNICATOR, IS_ROOT])
_PAGE = np.dtype((np.void, native.PAGE_BYTES))
_COMMUNICATOR_LINE = re.compile(rb"[ci]:(\d{1,5})(?::\d{1,18}+){2,}+:?", re.IGNORECASE)
# Past this many, lines that are no records may be nine in ten at most.
_MOST_OTHER_LINES = 2**20
# Tools that rewrite a trace round its length.
_SLACK = 0.999


class Scan:
    """`pairs` lists the values of the `listed` types. `collectives` has the events that tell their roots."""

    def __init__(self, source: Source, listed: Iterable[int]) -> None:
        self.pages, self.collectives = Spill(_PAGE), Spill(_WATCHED_EVENT)
        self.types: set[tuple[int, int]] = set()  # with their application first
        self.pairs: set[tuple[int, int]] = set()
        self.communicator_lines: list[str] = []
        self.chopped = False
        self._listed = np.array(sorted({*listed, native.STATE_TYPE, APPLICATION}))
        self._lines = self._other_lines = self._last_start = self._last_time = 0
        self._bad_lines = self._first_bad_line = 0

        self._text = Lines(source)
        pieces, offset = iter(self._text), 0
        first = next(pieces, memoryview(b""))
        self.header = Header.parse(bytes(first).partition(b"\n")[0].decode())
        # The blocks are scanned several at a time, while the next are read.
        with ThreadPoolExecutor(parallel.jobs()) as pool:
            pending: deque[tuple[memoryview, Future[native._Scanned]]] = deque()
            for text in chain([first], pieces):
                pending.append((text, pool.submit(self._scan, text, offset)))
                offset += len(text)
                while len(pending) > 4 * (parallel.jobs() - 1):
                    self._add(pending[0][0], pending.popleft()[1].result())
            for text, scanned in pending:
                self._add(text, scanned.result())
        self.broken_off = self._text.broken_off
        self._add_last_line(self._text.unfinished, offset)
        if not self.types:
            raise InvalidDataError("the Paraver trace has no records; it may be cut short")

    @property
    def is_cut_short(self) -> bool:
        began_only = (APPLICATION, 1) in self.pairs and (APPLICATION, 0) not in self.pairs
        reached = self._last_start if began_only and not self.chopped else self._last_time
        return self.broken_off or reached < _SLACK * self.header.duration

    def warnings(self) -> Iterator[str]:
        if self.is_cut_short:
            reached, whole = (
                units.format_value(ticks * self.header.tick / 1e9, units.SECONDS)
                for ticks in (self._last_start, self.header.duration)
            )
            certainty = "is" if self.broken_off else "may be"
            yield f"the file {certainty} cut short: its records end at {reached} of {whole}"
        if self._bad_lines:
            yield (
                f"{self._bad_lines:,} line(s) are no Paraver records and were skipped; "
                f"the first is line {self._first_bad_line:,}"
            )

    def _add_last_line(self, line: bytes, offset: int) -> None:
        """One with no line end may have lost digits, unless it is among those that end the trace."""
        text = memoryview(line + b"\n")
        scanned = self._scan(text, offset)
        _, (_, types), *_, (_, _, last_time) = scanned
        if types.size and max(last_time, self._last_start) >= _SLACK * self.header.duration:
            self._add(text, scanned)
        elif line[:1].isdigit():
            self.broken_off = True

    def _scan(self, text: memoryview, offset: int) -> "native._Scanned":
        return native.scan(text, offset, self._listed, _WATCHED, 2**62 // self.header.tick)

    def _add(self, text: memoryview, scanned: "native._Scanned") -> None:
        (thread, pages), types, pairs, watched, others, (lines, last_start, last_time) = scanned
        self.pages.add(thread, pages.view(_PAGE))
        self.collectives.add(watched[0], np.rec.fromarrays(watched[1:], _WATCHED_EVENT).view(np.ndarray))
        self.types.update(_rows(types))
        self.pairs.update(_rows(pairs))
        first_line = self._text.before_header + self._lines + 1
        self._lines += lines
        self._other_lines += len(others[0])
        if self._other_lines > max(_MOST_OTHER_LINES, 0.9 * self._lines):
            raise InvalidDataError(f"{self._other_lines:,} of its first {self._lines:,} lines are no records")
        content = bytes(text) if others[0].size else b""
        for number, start in _rows(others):
            self._add_other_line(content[start : content.index(b"\n", start)].strip(), first_line + number)
        self._last_start, self._last_time = max(self._last_start, last_start), max(self._last_time, last_time)

    def _add_other_line(self, line: bytes, number: int) -> None:
        found = _COMMUNICATOR_LINE.fullmatch(line)
        if found and 0 < int(found[1]) <= len(self.header.applications):
            self.communicator_lines.append(line.decode().lower())
        elif line.startswith(b"#"):
            self.chopped |= b":CUTTER:" in line
        elif line:
            self._bad_lines += 1
            self._first_bad_line = self._first_bad_line or number


def _rows(columns: tuple[Ints, Ints]) -> Iterator[tuple[int, int]]:
    return zip(columns[0].tolist(), columns[1].tolist(), strict=True)
