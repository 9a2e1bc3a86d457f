"""A metric's .index and .data members: a row of values, one a location, for some of the call paths."""

import re
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perfloom._native.arrays import Ints
from perfloom.errors import InvalidDataError
from perfloom.model.arrays import within

_INDEX, _PLAIN, _COMPRESSED = b"CUBEX.INDEX", b"CUBEX.DATA", b"ZCUBEX.DATA"
_BYTE_ORDERS = {b"\1\0\0\0": "<", b"\0\0\0\1": ">"}
_SPARSE, _DENSE = 1, 3

# A counter that went backwards wraps around in 64 bits, so those are read as signed.
_SCALARS = {
    "f8": "DOUBLE|FLOAT|MINDOUBLE|MAXDOUBLE",
    "i8": "INT64|INTEGER|SIGNED INTEGER|UINT64|UNSIGNED INTEGER",
    "i4": "INT32|INT|SIGNED INT",
    "u4": "UINT32|UNSIGNED INT",
    "i2": "INT16|SHORT INT|SIGNED SHORT INT",
    "u2": "UINT16|UNSIGNED SHORT INT",
    "i1": "INT8",
    "u1": "UINT8|CHAR",
}
_FIELDS = {
    **{name: [("value", code)] for code, names in _SCALARS.items() for name in names.split("|")},
    "COMPLEX": [("real", "f8"), ("imaginary", "f8")],
    "RATE": [("value", "f8"), ("duration", "f8")],
    "TAU_ATOMIC": [("count", "u4"), ("min", "f8"), ("max", "f8"), ("value", "f8"), ("squares", "f8")],
}
_SIZED = re.compile(r"(NDOUBLES|HISTOGRAM) *\( *(\d{1,3}) *\)")


def value_type(name: str) -> np.dtype[Any] | None:
    """A record with a field for each number in a value. None for a type that is no numbers."""
    fields = _FIELDS.get(name)
    if sized := _SIZED.fullmatch(name):
        limits = ["min", "max"] if sized[1] == "HISTOGRAM" else []
        label = "bin " if limits else ""
        fields = [(field, "f8") for field in (*limits, *(f"{label}{n}" for n in range(int(sized[2]))))]
    return np.dtype(fields) if fields else None


def read_rows(
    index: memoryview,
    data: memoryview,
    dtype: np.dtype[Any],
    shape: tuple[int, int],
    before_unpacking: Callable[[int], None],
) -> tuple[Ints, NDArray[Any]]:
    """The rows' positions in the metric's own order of the call paths, and the matrix.

    `shape` counts all call paths and locations. `before_unpacking` may refuse a number of bytes.
    """
    paths, locations = shape
    order, positions = _read_index(index, paths)
    size = len(positions) * locations * dtype.itemsize
    if data[: len(_COMPRESSED)] == _COMPRESSED:
        before_unpacking(size)
        values = _decompress(data[len(_COMPRESSED) :], order, len(positions), locations * dtype.itemsize)
    elif data[: len(_PLAIN)] == _PLAIN:
        values = data[len(_PLAIN) :]
    else:
        raise InvalidDataError("its data is damaged")
    if len(values) != size:
        raise InvalidDataError(f"it has {len(values):,} bytes of data, and its index calls for {size:,}")
    swapped = dtype.newbyteorder("<" if order == "<" else ">")
    return positions, np.frombuffer(values, swapped).reshape(len(positions), locations)


def _read_index(index: memoryview, paths: int) -> tuple[str, Ints]:
    order = _BYTE_ORDERS.get(bytes(index[11:15]))
    if index[:11] == _INDEX and order and len(index) >= 18:
        if index[17] == _DENSE:
            return order, np.arange(paths)
        if index[17] == _SPARSE and len(index) % 4 == 2 and len(index) >= 22:
            listed = np.frombuffer(index[18:], f"{order}u4").astype(np.int64)
            count, positions = listed[0], listed[1:]
            if count == len(np.unique(positions)) == len(positions) and within(positions, 0, paths):
                return order, positions
    raise InvalidDataError("its index is damaged")


def _decompress(data: memoryview, order: str, rows: int, row_size: int) -> memoryview:
    """Rows are compressed one by one, in the order of writing. One that was never written is zero."""
    blocks, packed = _blocks(data, order)
    if len(blocks) > rows:
        raise InvalidDataError("its compressed data has more rows than its index")
    values = memoryview(np.zeros(rows * row_size, np.uint8).data)
    for place, start, size in blocks:
        stream = zlib.decompressobj()
        try:
            row = stream.decompress(packed[start : start + size], row_size + 1)
        except zlib.error:
            row = b""
        if not stream.eof or len(row) != row_size or place % row_size or place >= len(values):
            raise InvalidDataError("its compressed data is damaged")
        values[place : place + row_size] = row
    return values


def _blocks(data: memoryview, order: str) -> tuple[list[list[int]], memoryview]:
    """Each block's place in the values and its start and size in the packed bytes, and those bytes.

    The numbers of this table have 64 bits, or 32 from older writers.
    """
    for width in (8, 4):
        count = int.from_bytes(data[:width], "little" if order == "<" else "big")
        if (end := width * (1 + 3 * count)) <= len(data):
            table = np.frombuffer(data[width:end], f"{order}u{width}").reshape(count, 3)
            blocks, packed = table[table[:, 2] > 0].tolist(), data[end:]
            last = max((start + size for _, start, size in blocks), default=0)
            if sum(size for _, _, size in blocks) <= last == len(packed):
                return blocks, packed
    raise InvalidDataError("the table of its compressed data is damaged")
