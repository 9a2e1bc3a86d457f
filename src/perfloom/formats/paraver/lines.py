"""The text of a .prv file in pieces that end with a line."""

import re
from collections.abc import Iterator

from perfloom.errors import InputError
from perfloom.formats.decompressor import CutShortError
from perfloom.formats.source import Source

# The header and the communicator of a million ranks take 8 MiB each.
LONGEST_LINE = 2**24
_BLOCK_BYTES = 2**22
_HEADER_LINE = re.compile(rb"^[ \t]*#Paraver ?[(:]", re.MULTILINE | re.IGNORECASE)


class Lines:
    """From the header on. Once all are read, `unfinished` is a last line that has no end."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.before_header = 0
        self.unfinished = b""
        self.broken_off = False  # the compressed data ends early

    def __iter__(self) -> Iterator[memoryview]:
        pieces = self._pieces()
        for piece in pieces:
            found = _HEADER_LINE.search(piece)
            start = found.start() if found else len(piece)
            self.before_header += bytes(piece[:start]).count(b"\n")
            if found:
                yield piece[start:]
                yield from pieces

    def _pieces(self) -> Iterator[memoryview]:
        """A line that straddles blocks comes alone, so that no block is copied."""
        for block in self._blocks():
            first, last = block.find(b"\n") + 1, block.rfind(b"\n") + 1
            line = self.unfinished + block[: first or None]
            if len(line) > LONGEST_LINE:
                cause = f"has a line of over {LONGEST_LINE >> 20} MiB, the limit for a Paraver trace"
                raise InputError(self._source.path, cause)
            self.unfinished = block[last:] if last else line
            if last:
                yield from (memoryview(line), memoryview(block)[first:last])

    def _blocks(self) -> Iterator[bytes]:
        try:
            yield from self._source.blocks(_BLOCK_BYTES)
        except CutShortError:
            self.broken_off = True
