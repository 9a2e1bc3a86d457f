"""A zip of uncompressed members, each a Parquet table or JSON."""

import io
import json
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np
import polars as pl

from perfloom import limits
from perfloom.errors import InputError, InvalidDataError, UsageError
from perfloom.formats.json_text import convert
from perfloom.formats.saved import parquet
from perfloom.formats.source import Source

T = TypeVar("T")

SIGNATURE = b"PK\x03\x04"
HEADER = struct.Struct("<26xHH")  # ends in the lengths of the member's name and of its extra field


class ArchiveWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def add(self, name: str, content: bytes) -> None:
        member = zipfile.ZipInfo(name)  # dated 1980, so that the same data gives the same file
        member.external_attr = 0o644 << 16
        self._archive.writestr(member, content)

    def add_table(self, name: str, table: pl.DataFrame) -> None:
        self.add(f"{name}.parquet", parquet.to_bytes(table))


@contextmanager
def archive_writer(stream: BinaryIO) -> Iterator[ArchiveWriter]:
    with zipfile.ZipFile(stream, "w") as archive:
        yield ArchiveWriter(archive)


class _Member(NamedTuple):
    offset: int
    size: int
    checksum: int
    compressed: bool


class Archive:
    """Holds no file open, so that threads and other processes can share it.

    Nothing is unpacked to disk, so the paths of members lead nowhere, and a link is only bytes.
    Checksums tell damage, and also a file that was replaced since it was opened.
    """

    def __init__(self, source: Source) -> None:
        self._path: Path = source.path.absolute()
        with self._path.open("rb") as file:
            # A compressed copy cannot be read in pieces.
            self._content = None if file.read(len(SIGNATURE)) == SIGNATURE else source.content()
        try:
            with self._open() as stream, zipfile.ZipFile(stream) as archive:
                listed, size = archive.infolist(), stream.seek(0, io.SEEK_END)
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise InvalidDataError("the file is cut short or damaged") from None
        # Members that overlap would each be worth their own size.
        if sum(it.compress_size for it in listed) > size or not all(
            0 <= it.header_offset <= size - HEADER.size - it.compress_size for it in listed
        ):
            raise InvalidDataError("the file is cut short or damaged")
        self._members = {
            it.filename: _Member(
                it.header_offset, it.compress_size, it.CRC, it.compress_type != zipfile.ZIP_STORED
            )
            for it in listed
        }
        self._expansion = min(
            limits.LARGEST_EXPANSION, limits.most_unpacked(self._path.stat().st_size) / size
        )

    def read(self, name: str) -> bytes:
        if name not in self._members:
            raise InvalidDataError(f"its member {name} is missing")
        offset, size, checksum, compressed = self._members[name]
        if compressed:
            raise InvalidDataError(
                "its members are compressed; if you repack it, store them, as 'zip -0' does"
            )
        try:
            with self._open() as stream:
                stream.seek(offset)
                stream.seek(sum(HEADER.unpack(stream.read(HEADER.size).ljust(HEADER.size))), io.SEEK_CUR)
                content = stream.read(size)
        except OSError as error:
            raise InputError.from_os_error(self._path, error) from error
        if zlib.crc32(content) != checksum:
            raise InvalidDataError(f"its member {name} is damaged, or has changed since the file was opened")
        return content

    def table(self, name: str) -> pl.DataFrame:
        member = f"{name}.parquet"
        content = self.read(member)
        try:
            table = parquet.from_bytes(content, int(len(content) * self._expansion))
        except InvalidDataError as error:
            raise InvalidDataError(f"its member {member} is no valid Parquet: {error}") from None
        if table is None:
            raise InvalidDataError(
                f"its member {member} unpacks to over {self._expansion:.0f} times its size, the limit"
                + "; unpack the file yourself if it is what you meant" * (self._content is not None)
            )
        return table

    def _open(self) -> BinaryIO:
        return self._path.open("rb") if self._content is None else io.BytesIO(self._content)


def to_json(document: Any, indent: int | None = None) -> str:
    """Python's own encoder, because it keeps NaN and integers of any size."""
    return json.dumps(document, indent=indent, default=_as_builtin)


def from_json(text: str | bytes, shape: type[T]) -> T:
    try:
        document = json.loads(text)
    except (ValueError, TypeError, RecursionError):
        raise InvalidDataError("its JSON is damaged") from None
    return convert(document, shape)


def _as_builtin(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise UsageError(f"metadata must be JSON values to be saved, and a {type(value).__name__} is none")
