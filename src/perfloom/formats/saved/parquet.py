"""Tables as Parquet, in the part of that format that can be read safely.

Polars trusts the counts in a Parquet file, and ends the whole process if it cannot allocate by one. So it
never sees a file's own descriptions: they are checked against each other and written anew, around the same
pages. The numbers of their fields are those in parquet.thrift.
"""

import io
from typing import Any, NamedTuple

import polars as pl

from perfloom.errors import InvalidDataError, MissingDependencyError, UsageError
from perfloom.formats.saved import thrift
from perfloom.formats.saved.thrift import Fields, Long

_MAGIC = b"PAR1"
_BOOLEAN, _INT32, _INT64, _FLOAT, _DOUBLE, _BYTE_ARRAY = 0, 1, 2, 4, 5, 6
# By type and "converted type", which tells text and the integers' widths: the bytes of a value in memory.
_WIDTHS = {
    **{(_INT32, converted): 4 for converted in (None, 11, 12, 13, 15, 16, 17)},
    **{(_INT64, converted): 8 for converted in (None, 14, 18)},
    **{(_BOOLEAN, None): 1, (_FLOAT, None): 4, (_DOUBLE, None): 8, (_BYTE_ARRAY, 0): 16},
}
_ALWAYS_NULL = 11  # a logical type
_DTYPES = (
    *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64),
    *(pl.Boolean, pl.Float32, pl.Float64, pl.String, pl.Null),
)
_DATA_PAGE, _DICTIONARY_PAGE = 0, 2
_PLAIN, _RLE, _RLE_DICTIONARY = 0, 3, 8
_UNCOMPRESSED, _ZSTD = 0, 6
# Well below what a reader allows.
_WRITTEN_EXPANSION = 100


class _Checked(NamedTuple):
    content: bytes
    unpacked: int  # bytes, without those of the texts
    untyped: list[int]  # the columns that are null by their type


def to_bytes(table: pl.DataFrame) -> bytes:
    """A table that packs too well to be told from an attack is padded."""
    for name, dtype in table.schema.items():
        if dtype not in _DTYPES:
            raise UsageError(
                f"the column {name!r} is of the type {dtype}; only numbers and text can be saved"
            )
    stream = io.BytesIO()
    table.write_parquet(stream, compression="zstd", compression_level=1, statistics=False)
    content = stream.getvalue()
    try:
        least = (_check(content).unpacked + _text_bytes(table)) // _WRITTEN_EXPANSION
    except InvalidDataError as error:
        raise MissingDependencyError(
            f"Polars {pl.__version__} writes Parquet that perfloom could not read again ({error}); "
            "upgrade perfloom, or install Polars 2.2"
        ) from None
    if len(content) >= least:
        return content
    footer = _footer_start(content)
    return content[:footer] + bytes(least - len(content)) + content[footer:]


def from_bytes(content: bytes, most_unpacked: int) -> pl.DataFrame | None:
    """None if it would take more memory than that."""
    checked = _check(content)
    if checked.unpacked > most_unpacked:
        return None
    try:
        table = pl.read_parquet(checked.content)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InvalidDataError("a page is damaged") from None
    for at in checked.untyped:
        table.replace_column(at, pl.repeat(None, table.height, eager=True).alias(table.columns[at]))
    return table if checked.unpacked + _text_bytes(table) <= most_unpacked else None


def _text_bytes(table: pl.DataFrame) -> int:
    """Rows share a text in Polars, but not in all that is made of them."""
    texts = (column for column in table.iter_columns() if column.dtype == pl.String)
    return sum(int(column.str.len_bytes().cast(pl.Int64).sum()) for column in texts)


def _footer_start(content: bytes) -> int:
    start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    if not (content.startswith(_MAGIC) and content.endswith(_MAGIC) and start >= len(_MAGIC)):
        raise InvalidDataError("it does not start and end as one")
    return start


def _check(content: bytes) -> _Checked:
    view, footer_start = memoryview(content), _footer_start(content)
    match thrift.decode(view, footer_start)[0]:
        case {2: [_, *elements], 3: int(rows), 4: [*groups]} if elements:
            columns = [_column(element) for element in elements]
        case _:
            raise InvalidDataError("its description lacks the columns or the rows")
    pages = _Pages(view[:footer_start])
    groups = [pages.row_group(group, columns) for group in groups]
    if sum(group[3] for group in groups) != rows:
        raise InvalidDataError("its groups of rows do not add up")
    schema = [{4: b"root", 5: len(columns)}, *columns]
    footer = thrift.encode({1: 1, 2: schema, 3: Long(rows), 4: [group for group in groups if group[3]]})
    return _Checked(
        b"".join([*pages.pieces, footer, len(footer).to_bytes(4, "little"), _MAGIC]),
        pages.unpacked + rows * sum(_WIDTHS[column[1], column.get(6)] for column in columns),
        [at for at, element in enumerate(elements) if element.get(10) == {_ALWAYS_NULL: {}}],
    )


def _column(element: Any) -> Fields:
    match element:
        case {1: int(type_), 3: 0 | 1 as optional, 4: bytes(name)} if not element.get(5):
            converted = element.get(6)
            if isinstance(converted, int | None) and (type_, converted) in _WIDTHS:
                column: Fields = {1: int(type_), 3: int(optional), 4: name}
                return column if converted is None else column | {6: int(converted)}
    raise InvalidDataError("a column holds neither numbers nor text")


class _Pages:
    """Copies the pages, which follow each other in the file, under new headers."""

    def __init__(self, content: memoryview) -> None:
        self._content, self._read, self._written = content, len(_MAGIC), len(_MAGIC)
        self.pieces: list[bytes | memoryview] = [_MAGIC]
        self.unpacked = 0

    def row_group(self, group: Any, columns: list[Fields]) -> Fields:
        match group:
            case {1: [*chunks], 3: int(rows)} if len(chunks) == len(columns) and rows >= 0:
                start = self._written
                chunks = [self._chunk(*pair, rows) for pair in zip(chunks, columns, strict=True)]
                return {1: chunks, 2: Long(self._written - start), 3: Long(rows)}
        raise InvalidDataError("a group of rows lacks some columns")

    def _chunk(self, chunk: Any, column: Fields, rows: int) -> Fields:
        match chunk:
            case {3: {4: int(codec), 7: int(size), 9: int(first_values)} as about}:
                dictionary = about.get(11)
                start = dictionary if isinstance(dictionary, int) and dictionary else first_values
            case _:
                raise InvalidDataError("a column is not described")
        if codec not in (_UNCOMPRESSED, _ZSTD):
            raise InvalidDataError("it has another compression than zstd")
        if not self._read <= start <= start + size <= len(self._content):
            raise InvalidDataError("its columns overlap, or lie beyond its end")
        self._read, written, unpacked, values = start, self._written, self.unpacked, 0
        while self._read < start + size:
            values += self._page(self._content[: start + size], column, first=self._read == start)
        if values != rows:
            raise InvalidDataError("a column has other rows than the table")
        sizes = {5: Long(rows), 6: Long(self.unpacked - unpacked), 7: Long(self._written - written)}
        encodings = [_PLAIN, _RLE, _RLE_DICTIONARY]
        return {
            2: Long(written),
            3: {1: column[1], 2: encodings, 3: [column[4]], 4: int(codec), **sizes, 9: Long(written)},
        }

    def _page(self, chunk: memoryview, column: Fields, first: bool) -> int:
        """Gives the number of its rows."""
        header, start = thrift.decode(chunk, self._read)
        match header:
            case {1: kind, 5: {1: int(count), 2: 0 | 3 | 8 as encoding}} if kind == _DATA_PAGE:
                new, rows = {1: _DATA_PAGE, 5: {1: int(count), 2: int(encoding), 3: _RLE, 4: _RLE}}, count
            case {1: kind, 7: {1: int(count)}} if kind == _DICTIONARY_PAGE and first:
                new, rows = {1: _DICTIONARY_PAGE, 7: {1: int(count), 2: _PLAIN}}, 0
                self.unpacked += count * _WIDTHS[column[1], column.get(6)]
            case _:
                raise InvalidDataError("a page is of an unknown kind")
        unpacked, packed = header.get(2), header.get(3)
        if not all(type(size) is int and 0 <= size < 2**31 for size in (count, unpacked, packed)):
            raise InvalidDataError("a page has an impossible size")
        self._read = start + header[3]
        if self._read > len(chunk):
            raise InvalidDataError("a page is cut short")
        head = thrift.encode(new | {2: unpacked, 3: packed})
        self.pieces += [head, chunk[start : self._read]]
        self._written += len(head) + header[3]
        self.unpacked += header[2]
        return int(rows)
