"""Splits the records of a format that interleaves its locations, keeping them on disk once they are many."""

import errno
import os
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from perfloom.errors import InputError
from perfloom.scratch import Nameless, explaining_no_room

_KEPT_BYTES = 64 * 2**20


class Spill:
    """Records of one structured dtype, by key, in the order in which they were added.

    The scratch file is in TMPDIR and goes when this object does. It has no name until this is copied to
    other processes, such as Dask's workers, which read the same file.
    """

    def __init__(self, dtype: DTypeLike, kept_bytes: int = _KEPT_BYTES) -> None:
        self._dtype = np.dtype(dtype)
        self._kept_bytes = kept_bytes
        self._held: dict[int, list[NDArray[Any]]] = defaultdict(list)
        self._held_bytes = 0
        self._stored: dict[int, list[tuple[int, int]]] = defaultdict(list)  # offset and count
        self._file: Nameless | None = None
        self._path: Path | None = None  # what a copy has instead

    def add(self, key: NDArray[np.integer[Any]], records: NDArray[Any]) -> None:
        if not len(key):
            return
        # NumPy sorts 16-bit keys by radix.
        order = np.argsort(
            key.astype(np.uint16) if key.min() >= 0 and key.max() < 2**16 else key, kind="stable"
        )
        key, records = key[order], records.take(order)
        firsts = np.flatnonzero(np.diff(key)) + 1
        for each, piece in zip(key[np.r_[0, firsts]].tolist(), np.split(records, firsts), strict=True):
            self._held[each].append(piece)
        self._held_bytes += records.nbytes
        if self._held_bytes > self._kept_bytes:
            self._flush()

    def keys(self) -> list[int]:
        return sorted(self._held.keys() | self._stored.keys())

    def read(self, key: int) -> NDArray[Any]:
        places, held = self._stored.get(key, ()), self._held.get(key, ())
        records = np.empty(sum(count for _, count in places) + sum(map(len, held)), self._dtype)
        done = 0
        if places:
            with self._descriptor() as descriptor:
                for offset, count in places:
                    _fill(records[done : done + count].view(np.uint8).data, descriptor, offset)
                    done += count
        if held:
            np.concatenate(held, out=records[done:])
        return records

    def __getstate__(self) -> dict[str, Any]:
        self._flush()
        if self._file is None:
            return vars(self)
        with explaining_no_room():
            path = self._file.named()
            os.fsync(self._file.stream.fileno())  # NFS shows other machines only what is synced or closed
        return vars(self) | {"_file": None, "_path": path}

    @contextmanager
    def _descriptor(self) -> Iterator[int]:
        if self._file:
            yield self._file.stream.fileno()
            return
        assert self._path
        try:
            with self._path.open("rb", buffering=0) as shared:
                yield shared.fileno()
        except OSError as error:
            cause = f"{error.strerror}; on a cluster, set TMPDIR to a folder that all workers see"
            raise InputError(self._path, cause) from error

    def _flush(self) -> None:
        if not self._held:
            return
        if self._file is None:
            self._file = Nameless.in_tmpdir()
            weakref.finalize(self, self._file.close)
        scratch = self._file.stream
        with explaining_no_room():
            for key, pieces in self._held.items():
                self._stored[key].append((scratch.tell(), sum(map(len, pieces))))
                scratch.writelines(piece.view(np.uint8).data for piece in pieces)
            scratch.flush()
        self._held.clear()
        self._held_bytes = 0


def _fill(buffer: memoryview, descriptor: int, offset: int) -> None:
    """Leaves the file's position alone, so that threads can read at once."""
    while buffer:
        if not (count := os.preadv(descriptor, [buffer], offset)):
            raise OSError(errno.EIO, "the scratch file is cut short")
        buffer, offset = buffer[count:], offset + count
