"""Strings that are given by their offsets in a table."""

from collections.abc import Iterable

from perfloom.errors import InvalidDataError
from perfloom.formats.source import decode_name

# Linkers let equal names, and the ends of names, share their bytes.
MOST_SHARING = 16
_FREE_FOR_EACH = 64


def strings_at(table: bytes, offsets: Iterable[int]) -> list[str]:
    """Each ends at a zero byte, or with the table."""
    table += b"\0"
    room, strings = MOST_SHARING * len(table), []
    for start in offsets:
        raw = table[start : table.find(0, start)]
        room += _FREE_FOR_EACH - len(raw)
        if room < 0:
            raise InvalidDataError(
                f"its names come to over {MOST_SHARING} times the size of their table, which is the limit"
            )
        strings.append(decode_name(raw))
    return strings
