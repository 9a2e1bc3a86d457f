"""The members of a .cubex file.

It is a tar archive, but Cube 4.8 writes wrong checksums, at which `tarfile` stops, silently past the first.
"""

import gzip
import io
import re
import zlib

from perfloom import limits
from perfloom.errors import InvalidDataError
from perfloom.formats.source import decode_name

ANCHOR = "anchor.xml"

_BLOCK = 512
_MEMBER = re.compile(rb"(?:[^\0]*/)?(?:anchor\.xml|remapping\.spec|(?:ghost_)?\d+\.(?:data|index))\0")
_EXTENDED_SIZE = re.compile(rb"\d size=(\d{1,19})\n")
_LINKS = (b"1", b"2")
_CUT = "the archive is cut short; the program may have ended while writing it"


def is_archive(head: bytes) -> bool:
    return head[257:262] == b"ustar" and any(
        _MEMBER.match(head, at) and head[at + 257 : at + 262] == b"ustar"
        for at in range(0, 8 * _BLOCK, _BLOCK)
    )


def read_members(content: bytes) -> dict[str, memoryview]:
    """By their names without folders. Nothing is unpacked to disk, so a member's path leads nowhere."""
    members: dict[str, memoryview] = {}
    view, folders = memoryview(content), set()
    at, extended, name = 0, None, ""
    while content[at : at + _BLOCK].strip(b"\0"):
        header, at = content[at : at + _BLOCK], at + _BLOCK
        size, kind = int(extended[1]) if extended else _size(header[124:136]), header[156:157]
        if len(header) < _BLOCK or at + size > len(content):
            raise InvalidDataError(_CUT)
        extended = _EXTENDED_SIZE.search(content, at, at + size) if kind == b"x" else None
        if kind != b"x" and _MEMBER.match(header):
            folder, _, name = decode_name(header[:100].partition(b"\0")[0]).rpartition("/")
            if kind in _LINKS:
                raise InvalidDataError(f"its member {name} is a link, and links are not followed")
            folders.add(folder)
            members[name] = view[at : at + size]
        at += -(-size // _BLOCK) * _BLOCK
    if ANCHOR not in members:
        raise InvalidDataError(f"the archive has no {ANCHOR}; it may be cut short")
    # A metric without members is zero everywhere, so none may be lost. Cube writes the anchor last.
    if at >= len(content) and name != ANCHOR:
        raise InvalidDataError(_CUT)
    if len(folders) > 1:
        raise InvalidDataError("the archive holds several folders of Cube's files; unpack it first")
    return members


def anchor_text(member: memoryview, packed: int) -> bytes:
    """Cube compresses the anchor alone where it compresses the data. `packed` is the archive's size."""
    raw = bytes(member)
    if raw.startswith(b"\x1f\x8b"):
        unpacked = bytearray()
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(raw)) as stream:
                while piece := stream.read(2**24):
                    unpacked += piece
                    limits.check_expansion(packed, len(unpacked))
        except (OSError, EOFError, zlib.error):
            raise InvalidDataError("its compressed data is damaged") from None
        raw = bytes(unpacked)
    return raw if raw.isascii() else decode_name(raw).encode()


def _size(field: bytes) -> int:
    if field[:1] == b"\x80":
        return int.from_bytes(field[1:], "big")
    if not re.fullmatch(rb"[0-7]*", digits := field.strip(b"\0 ")):
        raise InvalidDataError("the archive is damaged: a member has no size")
    return int(digits or b"0", 8)
