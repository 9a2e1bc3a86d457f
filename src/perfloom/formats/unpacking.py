"""For libraries that open a file themselves."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from perfloom.formats.source import Source
from perfloom.scratch import scratch_folder

_MAGIC_SIZE = 4


@contextmanager
def on_disk(source: Source) -> Iterator[Path]:
    """The file itself, or if it is compressed a plain copy in TMPDIR."""
    with source.path.open("rb") as raw:
        is_plain = raw.read(_MAGIC_SIZE) == source.head[:_MAGIC_SIZE]
    if is_plain:
        yield source.path
        return
    with scratch_folder() as folder:
        with (folder / "unpacked").open("wb") as copy:
            # Outside `Source.open`, which would put a full disk down to the input.
            for piece in _pieces(source):
                copy.write(piece)
        yield folder / "unpacked"


def _pieces(source: Source) -> Iterator[bytes]:
    with source.open() as stream:
        while piece := stream.read(2**20):
            yield piece
