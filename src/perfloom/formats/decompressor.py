"""Compressed bytes as a stream that keeps to the limit on unpacking."""

import io
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

from perfloom import limits
from perfloom.errors import InputError, InvalidDataError

TOO_LARGE = f"is larger than {limits.LARGEST_FILE >> 30} GiB, the limit for a format that is read whole"
# Between two checks of the limit.
_STEP = 2**24


class CutShortError(InputError):
    """What came before the end is sound."""


class PastLimitError(InputError):
    """Unlike damage, this leaves nothing to salvage."""


class Unpacked(io.BufferedIOBase):
    """A decompressor that stops once it has made far more bytes than it has used."""

    def __init__(self, stream: io.BufferedIOBase, packed: BinaryIO, path: Path) -> None:
        self._stream, self._packed, self._path = stream, packed, path

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._stream.tell()

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        if whence == os.SEEK_CUR:
            offset += self.tell()
        # A decompressor seeks by unpacking all that lies between.
        while whence == os.SEEK_END or offset > self.tell():
            if not self.read(_STEP if whence == os.SEEK_END else min(offset - self.tell(), _STEP)):
                break
        return self._stream.seek(offset + (self.tell() if whence == os.SEEK_END else 0))

    def read1(self, size: int = -1, /) -> bytes:
        return self._checked(self._stream.read1(size))

    def read(self, size: int | None = -1, /) -> bytes:
        wanted = limits.LARGEST_FILE + 1 if size is None or size < 0 else size
        if wanted <= _STEP:
            return self._checked(self._stream.read(wanted))
        whole = io.BytesIO()
        while piece := self.read(min(wanted - whole.tell(), _STEP)):
            whole.write(piece)
            if whole.tell() > limits.LARGEST_FILE:
                raise PastLimitError(self._path, TOO_LARGE)
        return whole.getvalue()

    def _checked(self, piece: bytes) -> bytes:
        try:
            limits.check_expansion(self._packed.tell(), self.tell())
        except InvalidDataError as error:
            raise PastLimitError(self._path, f"{error}; unpack it yourself if it is what you meant") from None
        return piece


def pieces_of(stream: BinaryIO, size: int) -> Iterator[bytes]:
    """Of compressed data that is cut short, all that there is comes before the error."""
    if not isinstance(stream, Unpacked):
        yield from iter(partial(stream.read, size), b"")
        return
    piece = io.BytesIO()
    try:
        while unpacked := stream.read1(size - piece.tell()):
            piece.write(unpacked)
            if piece.tell() == size:
                yield piece.getvalue()
                piece = io.BytesIO()
    except EOFError:
        yield from filter(None, [piece.getvalue()])
        raise
    yield from filter(None, [piece.getvalue()])
