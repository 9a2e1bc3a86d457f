"""Bounds on input, well above what real runs bring. docs/limits.md states them."""

from perfloom.errors import InvalidDataError

# Of a file that is held in memory at once. Formats that are read in pieces have no such bound.
LARGEST_FILE = 32 * 2**30
# Of one line or event in a format that is read in pieces.
LONGEST_RECORD = 256 * 2**20
# Of JSON, XML and other bracketed text.
DEEPEST_NESTING = 4000
# Ranks, threads and streams together.
MOST_LOCATIONS = 2**24
# Each costs a pass over the tree. perf knows about 2,500 events.
MOST_METRICS = 10_000
# Real measurements pack 5 to 100 times. Anything may unpack to the smaller size.
LARGEST_EXPANSION = 500
ALWAYS_UNPACKED = 256 * 2**20


def check_count(count: int, most: int, things: str) -> None:
    """For a count that a file declares, before anything is allocated or repeated by it."""
    if count < 0:
        raise InvalidDataError(f"it declares a negative number of {things}")
    if count > most:
        raise InvalidDataError(f"it declares {count:,} {things}, and the limit is {most:,}")


def most_unpacked(packed: int) -> int:
    return max(ALWAYS_UNPACKED, LARGEST_EXPANSION * packed)


def check_expansion(packed: int, unpacked: int) -> None:
    if unpacked > most_unpacked(packed):
        raise InvalidDataError(f"it unpacks to over {LARGEST_EXPANSION} times its size, which is the limit")
