from collections.abc import Sequence
from typing import TypeAlias

from perfloom._native.arrays import Bools, Floats, Indexes, Ints, UInt8s, UInt32s, UInt64s
from perfloom._native.spans import _Nested

# Ids are global and times are nanoseconds, but peers and roots are still ranks within their communicator.
# time, span, wait_span, peer, communicator, tag, bytes, cancelled
_Messages: TypeAlias = tuple[Ints, Indexes, Indexes, UInt32s, UInt32s, Indexes, Ints, Bools]
# start, end, span, wait_span, operation, communicator, root, sent, received
_Collectives: TypeAlias = tuple[Ints, Ints, Indexes, Indexes, UInt8s, UInt32s, UInt32s, Ints, Ints]
# time, span, metric, position in the metric's class, value
_Samples: TypeAlias = tuple[Ints, Indexes, UInt32s, UInt8s, Floats]
# time, span, record id
_Instants: TypeAlias = tuple[Ints, Indexes, UInt8s]
# span, instant, key, type, value. The key is an attribute's id, or -(record id * 256 + position) for a field.
_Attributes: TypeAlias = tuple[Indexes, Indexes, Ints, UInt8s, Ints]

def decode_definitions(
    file: bytes, chunk_size: int, layouts: Sequence[str], /
) -> tuple[bool, tuple[UInt8s, Ints, UInt64s]]:
    """Whether the file is whole; each record's id; where its fields start, and the last ends; the fields.

    A text field holds its offset in the file.
    """

def decode_events(
    events: UInt8s,
    event_chunk_size: int,
    definitions: UInt8s | None,
    definition_chunk_size: int,
    ticks_per_second: int,
    origin: int,
    layouts: Sequence[str],
    context_id: UInt32s,
    context_parent: UInt32s,
    context_region: UInt32s,
) -> tuple[bool, tuple[_Nested, _Messages, _Messages, _Collectives, _Samples, _Instants, _Attributes]] | None:
    """Whether the events are whole, and all that could be read. None if the definitions are damaged.

    Raises `ValueError` if calling contexts make far more spans than the file has bytes.
    """
