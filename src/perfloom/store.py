"""Files that appear whole or not at all."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from perfloom.errors import InputError
from perfloom.scratch import Nameless

# These name a file that is open already, in which the shell may have left something.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")


class _Batch:
    """Drafts that take their places at once."""

    def __init__(self) -> None:
        self.cleanup = ExitStack()
        self.finished: list[tuple[Nameless, Path]] = []

    def publish(self) -> None:
        moves = []
        for draft, target in self.finished:
            with _blaming(target):
                moves.append((draft.named(briefly=True), target))
        try:
            _move(moves)
        except KeyboardInterrupt:  # it is too late to keep the old set of files
            _move([(draft, target) for draft, target in moves if draft.exists()])
            raise


_batch: ContextVar[_Batch | None] = ContextVar("batch", default=None)


@contextmanager
def atomic_writer(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Writes beside `path`, and takes its place only if the block ends without an error."""
    target = Path(path)
    with _blaming(target):
        if str(target).startswith(_DESCRIPTORS) or (target.exists() and not target.is_file()):
            # A pipe or a device cannot be replaced, only written to.
            with target.open("ab") as stream:
                yield stream
            return
        with _joined() as batch:
            draft = _draft_of(target, batch)
            yield draft.stream
            draft.stream.flush()
            os.fsync(draft.stream.fileno())
            batch.finished.append((draft, target))


@contextmanager
def together() -> Iterator[None]:
    """The files that this thread writes in the block all appear at its end, or after an error none does."""
    with _joined():
        yield


def refuse_overwriting(output: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]]) -> None:
    target = Path(output)
    if target.exists() and any(Path(path).exists() and target.samefile(path) for path in inputs):
        raise InputError(target, "is an input, so it is not overwritten")


@contextmanager
def _joined() -> Iterator[_Batch]:
    if outer := _batch.get():
        yield outer
        return
    batch = _Batch()
    with batch.cleanup:
        batch.cleanup.callback(_batch.reset, _batch.set(batch))
        yield batch
        batch.publish()


def _draft_of(target: Path, batch: _Batch) -> Nameless:
    place, mode = _place(target), None
    with suppress(FileNotFoundError):
        mode = stat.S_IMODE(place.stat().st_mode)
    if mode is not None and not os.access(place, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only")
    # Even in four bytes a character, the name stays within 255.
    name = f".{place.name[:48]}.{os.urandom(8).hex()}.part"
    draft = Nameless(place.with_name(name), 0o666 if mode is None else mode)
    batch.cleanup.callback(draft.close)
    if mode is not None:
        with suppress(OSError):  # some file systems have no modes
            os.fchmod(draft.stream.fileno(), mode)
    return draft


def _place(target: Path) -> Path:
    """Where links lead. Before Python 3.13, `Path.resolve` meets a loop with a `RuntimeError`."""
    return Path(os.path.realpath(target))


def _move(moves: Iterable[tuple[Path, Path]]) -> None:
    for draft, target in moves:
        with _blaming(target):
            draft.replace(_place(target))


@contextmanager
def _blaming(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(target, f"cannot be written: {(error.strerror or str(error)).lower()}") from error
