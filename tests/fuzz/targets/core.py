"""Compression and encodings, queries and function names."""

import bz2
import gzip
import lzma

from tests.fuzz import target


@target()
def packed_text(folder):
    text = "main;solve 3\r\nmain;é 4\r\n"
    contents = [pack(text.encode()) for pack in (gzip.compress, bz2.compress, lzma.compress)]
    contents += [
        text.encode(encoding) for encoding in ("utf-16", "utf-16-be", "utf-32", "utf-8-sig", "latin-1")
    ]
    for number, content in enumerate(contents):
        (folder / str(number)).write_bytes(content)
        yield folder / str(number)
