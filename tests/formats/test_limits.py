"""The limits that hold for every format."""

import bz2
import gzip
import io
import lzma
import random

import pytest

from perfloom import limits
from perfloom.errors import InputError
from perfloom.formats.source import Source
from tests.support import capped

STACKS = b"main;solve 1\n" * 2**18


@pytest.mark.parametrize("codec", [gzip, bz2, lzma], ids=lambda codec: codec.__name__)
def test_a_file_that_would_unpack_to_gigabytes_is_refused(tmp_path, codec):
    # Streams may follow one another, which spares packing it all.
    (tmp_path / "bomb").write_bytes(codec.compress(STACKS[: 2**16]) + codec.compress(b"\n" * 2**24) * 256)
    assert "bomb: it unpacks to over 500 times its size" in capped.refusal("top", tmp_path / "bomb")


def test_a_file_too_large_to_hold_is_refused_unread(tmp_path):
    with (tmp_path / "large").open("wb") as sparse:
        sparse.write(STACKS)
        sparse.truncate(limits.LARGEST_FILE + 1)
    assert "large: is larger than 32 GiB" in capped.refusal("top", tmp_path / "large")


@pytest.mark.parametrize(
    "use",
    [Source.content, Source.salvage, lambda source: list(source.blocks()), lambda source: _end_of(source)],
)
def test_no_way_of_reading_gets_round_the_limit(tmp_path, monkeypatch, use):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 2**20)
    (tmp_path / "bomb").write_bytes(lzma.compress(STACKS))
    with pytest.raises(InputError, match="unpacks to over"):
        use(Source(tmp_path / "bomb"))


def _end_of(source):
    with source.open() as stream:
        return stream.seek(0, io.SEEK_END)


def test_a_packed_file_is_read_and_sought_like_a_plain_one(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 0)
    content = random.Random(1).randbytes(50_000).hex().encode()
    (tmp_path / "packed").write_bytes(gzip.compress(content))
    source = Source(tmp_path / "packed")
    assert list(source.blocks(30_000)) == [content[at : at + 30_000] for at in range(0, 100_000, 30_000)]
    with source.open() as stream:
        for offset, whence, at in [(70, io.SEEK_SET, 70), (5, io.SEEK_CUR, 79), (-9, io.SEEK_END, 99_991)]:
            assert (stream.seek(offset, whence), stream.read(4)) == (at, content[at : at + 4])


def test_what_a_cut_archive_holds_comes_before_the_error(tmp_path):
    content = random.Random(1).randbytes(500_000).hex().encode()
    packed = gzip.compress(content)
    (tmp_path / "cut").write_bytes(packed[: len(packed) // 2])
    blocks = Source(tmp_path / "cut").blocks()
    first = next(blocks)
    assert content.startswith(first) and len(first) > 0.45 * len(content)
    with pytest.raises(InputError, match="cut short"):
        next(blocks)
