"""An input file's bytes and text, whatever its compression and encoding."""

import codecs
import importlib
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from perfloom import limits
from perfloom._native.arrays import UInt8s
from perfloom.errors import InputError
from perfloom.formats.decompressor import TOO_LARGE, CutShortError, PastLimitError, Unpacked, pieces_of

_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ\x00": "lzma",
    **{b"BZh%d1AY&SY" % n: "bz2" for n in range(1, 10)},
}
_SUFFIXES = ("", ".gz", ".xz", ".bz2")
_HEAD_SIZE = 2**16
_BLOCK_SIZE = 2**24
# The longer marks come first, because UTF-32's starts like UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _as_latin1(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("latin-1"), error.end


codecs.register_error("perfloom-latin1", _as_latin1)


def decode_name(raw: bytes) -> str:
    """UTF-8, with any other byte taken as Latin-1."""
    return raw.decode("utf-8", "perfloom-latin1")


class Source:
    """Failures to read raise `InputError`. Text has no byte-order mark, and its lines end in a line feed."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def find(cls, path: Path) -> "Source | None":
        """The file, or its compressed copy beside it."""
        candidates = (path.with_name(path.name + suffix) for suffix in _SUFFIXES)
        return next((cls(candidate) for candidate in candidates if candidate.is_file()), None)

    @property
    def plain_path(self) -> Path:
        """The path without a suffix of compression."""
        return self.path.with_suffix("") if self.path.suffix in _SUFFIXES[1:] else self.path

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The decompressed bytes."""
        errors: tuple[type[Exception], ...] = (OSError, zlib.error)
        try:
            with self.path.open("rb") as raw:
                magic = os.pread(raw.fileno(), 10, 0)
                codec = next((name for start, name in _COMPRESSIONS.items() if magic.startswith(start)), None)
                if codec is None:
                    yield raw
                    return
                module = importlib.import_module(codec)
                errors += (module.LZMAError,) if codec == "lzma" else ()
                with module.open(raw) as stream:
                    yield cast(BinaryIO, Unpacked(stream, raw, self.path))
        except EOFError:
            raise CutShortError(self.path, "the compressed data is cut short") from None
        except errors as error:
            cause = getattr(error, "strerror", None) or f"the compressed data is damaged ({error})"
            raise InputError(self.path, cause[0].lower() + cause[1:]) from None

    @cached_property
    def head(self) -> bytes:
        """The first bytes, enough to tell formats apart."""
        with self.open() as stream:
            return stream.read(_HEAD_SIZE)

    @cached_property
    def head_text(self) -> str:
        """The start of the text. Its last line may be cut."""
        return decode_name(_unix_lines(self._to_utf8(self.head, final=False)))

    @property
    def head_is_all(self) -> bool:
        return len(self.head) < _HEAD_SIZE

    def content(self) -> bytes:
        if "head" in vars(self) and self.head_is_all:
            return self.head
        with self.open() as stream:
            self._check_size()
            return stream.read()

    def salvage(self) -> UInt8s:
        """As many bytes as can be had from a file whose compression may be cut or damaged."""
        try:
            with self.open() as stream:
                self._check_size()
                # NumPy asks for huge pages, which halves the time to read a large file.
                plain = isinstance(stream, io.BufferedReader)
                return np.fromfile(stream, np.uint8) if plain else np.frombuffer(stream.read(), np.uint8)
        except PastLimitError:
            raise
        except InputError:
            pieces = []
            with suppress(InputError), self.open() as stream:
                while piece := stream.read1(_HEAD_SIZE):  # type: ignore[attr-defined]
                    pieces.append(piece)
            return np.frombuffer(b"".join(pieces), np.uint8)

    def utf8(self) -> bytes:
        """The whole text as valid UTF-8, for parsers that take bytes."""
        return _valid_utf8(_unix_lines(self._to_utf8(self.content(), final=True)))

    def text(self) -> str:
        return self.utf8().decode()

    def blocks(self, size: int = _BLOCK_SIZE) -> Iterator[bytes]:
        """The text as valid UTF-8 in pieces of about `size` bytes, which may end within a line."""
        decoder = codecs.getincrementaldecoder(self._wide_encoding or "utf-8-sig")(
            "replace" if self._wide_encoding else "perfloom-latin1"
        )
        held = b""
        with self.open() as stream:
            for raw in pieces_of(stream, size):
                plain = not self._wide_encoding and raw.isascii() and decoder.getstate() == (b"", 0)
                block = held + (raw if plain else decoder.decode(raw).encode())
                # A carriage return may be the first half of a line end.
                block, held = (block[:-1], b"\r") if block.endswith(b"\r") else (block, b"")
                yield _unix_lines(block)
        if rest := held + decoder.decode(b"", final=True).encode():
            yield _unix_lines(rest)

    def _check_size(self) -> None:
        if self.path.stat().st_size > limits.LARGEST_FILE:
            raise PastLimitError(self.path, TOO_LARGE)

    @cached_property
    def _wide_encoding(self) -> str | None:
        for mark, encoding in _MARKS:
            if self.head.startswith(mark):
                return encoding
        start = self.head[:64]
        for letters, zeros, encoding in ((0, 1, "utf-16-le"), (1, 0, "utf-16-be")):
            if len(start) >= 4 and not any(start[zeros::2]) and all(start[letters::2]):
                return encoding
        return None

    def _to_utf8(self, raw: bytes, *, final: bool) -> bytes:
        if self._wide_encoding is None:
            return raw.removeprefix(codecs.BOM_UTF8)
        try:
            errors = "strict" if final else "replace"
            return codecs.getincrementaldecoder(self._wide_encoding)(errors).decode(raw, final).encode()
        except UnicodeError:
            raise InputError(
                self.path, f"the {self._wide_encoding.upper()} text is cut short or damaged"
            ) from None


def _unix_lines(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _valid_utf8(text: bytes) -> bytes:
    return text if text.isascii() else decode_name(text).encode()
