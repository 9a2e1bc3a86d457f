"""The layout that the files of a version 4 database share. Every pointer is checked."""

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perfloom.errors import InvalidDataError, naming_file
from perfloom.formats.source import Source, decode_name

MAGIC = b"HPCTOOLKIT"

_VERSION = 4
_FOOTERS = {b"meta": b"_meta.db", b"prof": b"_prof.db", b"trce": b"trace.db"}


class DatabaseFile:
    """Tables and texts do not overlap, so all that is read of them cannot be much more than the file."""

    def __init__(self, source: Source, kind: bytes) -> None:
        if not source.head.startswith(MAGIC + kind) or len(source.head) < 16:
            raise InvalidDataError("is empty or damaged: it does not start as HPCToolkit writes it")
        if source.head[14] != _VERSION:
            raise InvalidDataError(f"has version {source.head[14]}; only version {_VERSION} can be read")
        with source.path.open("rb") as raw:
            plain = raw.read(len(MAGIC)) == MAGIC
            self._data = mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) if plain else source.content()
        self._unread = 4 * len(self._data)
        self._texts: dict[int, str | None] = {0: None}
        if self._data[-8:] != _FOOTERS[kind]:
            raise InvalidDataError("is cut short; hpcprof may not have finished")

    def __len__(self) -> int:
        return len(self._data)

    @property
    def unpacked(self) -> bytes | None:
        """The content, if the file is compressed."""
        return self._data if isinstance(self._data, bytes) else None

    def section(self, number: int) -> int:
        return int(self.fields("Q", 24 + 16 * number)[0])

    def fields(self, layout: str, at: int) -> tuple[Any, ...]:
        self._check(at, struct.calcsize(f"<{layout}"))
        return struct.unpack_from(f"<{layout}", self._data, at)

    def records(self, layout: str, at: int, count: int, stride: int) -> Iterator[tuple[Any, ...]]:
        """Later versions may lengthen a record, so the file states the stride."""
        if count and stride < struct.calcsize(f"<{layout}"):
            raise InvalidDataError("is damaged, or from a draft of version 4: a table's rows are too short")
        self.claim(at, count * stride)
        return (struct.unpack_from(f"<{layout}", self._data, at + row * stride) for row in range(count))

    def array(self, dtype: np.dtype[Any], at: int, count: int) -> NDArray[Any]:
        self.claim(at, count * dtype.itemsize)
        return np.frombuffer(self._data, dtype, count, at)

    def text(self, at: int) -> str | None:
        if at not in self._texts:
            self._check(at, 1)
            end = self._data.find(b"\0", at)
            self.claim(at, end - at)
            self._texts[at] = decode_name(self._data[at:end])
        return self._texts[at]

    def claim(self, at: int, size: int) -> None:
        self._check(at, size)
        self._unread -= size
        if self._unread < 0:
            raise InvalidDataError("is damaged: its tables overlap")

    def _check(self, at: int, size: int) -> None:
        if size < 0 or at + size > len(self._data):
            raise InvalidDataError("is damaged: it points beyond its own end")


@contextmanager
def opened(source: Source, kind: bytes) -> Iterator[DatabaseFile]:
    """Errors within name this file of the database."""
    with naming_file(source.path):
        yield DatabaseFile(source, kind)
