"""Scratch files and folders that go away however the process ends, even if it is killed."""

import errno
import io
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from perfloom.errors import InputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# It waits for a line or for the end of its input, which comes when the last holder of the pipe is gone.
_SWEEPER = """
trap '' HUP INT TERM
read -r line
exec 2>/dev/null
[ ! -e "$1" ] || rm -rf "$1" || { find "$1" -type d -exec chmod u+rwx {} ';'; rm -rf "$1"; }
"""

_lifelines: set[int] = set()
_lifelines_lock = threading.RLock()


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A private folder in TMPDIR, or else hidden in `parent`, for results that are then moved out of it.

    If the block fails for lack of room, that is put down to this folder.
    """
    place = parent or _tmpdir()
    folder = place.absolute() / f"{'.' if parent else ''}{_new_name()}"
    with _swept(folder) as lifeline, _held_for_programs(lifeline):
        try:
            folder.mkdir(0o700)
        except OSError as error:
            raise _refusal(parent, error) from None
        with explaining_no_room(parent):
            yield folder


@contextmanager
def scratch_file() -> Iterator[BinaryIO]:
    """A file in TMPDIR that has no name. If the block fails for lack of room, that is put down to it."""
    with explaining_no_room(), tempfile.TemporaryFile(dir=_tmpdir()) as stream:
        yield stream


@contextmanager
def explaining_no_room(parent: Path | None = None) -> Iterator[None]:
    """For a block that writes to TMPDIR, or else to `parent`."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise _refusal(parent, error) from error


@contextmanager
def lifelines() -> Iterator[tuple[int, ...]]:
    """Descriptors to pass on in the block. After a kill, scratch folders stay until they are all closed."""
    with _lifelines_lock:
        yield tuple(_lifelines)


class Nameless:
    """A new file that gets its name only when it needs one, so that until then a kill leaves nothing.

    Where the file system cannot do that, as NFS and Lustre cannot, it has the name from the start.
    """

    def __init__(self, path: Path, mode: int) -> None:
        self._path, self._mode = path.absolute(), mode
        self._cleanup = ExitStack()
        self._is_named = False
        try:
            try:
                self.stream = _open(self._path.parent, os.O_TMPFILE, mode)
            except (OSError, AttributeError):
                self._cleanup.enter_context(_swept(self._path))
                self.stream, self._is_named = _open(self._path, os.O_CREAT | os.O_EXCL, mode), True
        except BaseException:
            self._cleanup.close()
            raise

    @classmethod
    def in_tmpdir(cls) -> "Nameless":
        try:
            return cls(_tmpdir() / _new_name(), 0o600)
        except OSError as error:
            raise _refusal(None, error) from None

    def named(self, *, briefly: bool = False) -> Path:
        """Where it is found until it is closed or moved away. `briefly`: too soon for a kill to matter."""
        self.stream.flush()
        if not self._is_named:
            if briefly:
                self._cleanup.callback(_remove, self._path)
            else:
                self._cleanup.enter_context(_swept(self._path))
            descriptor = self.stream.fileno()
            try:
                # Only with a folder's descriptor, which is not used here, does Python follow the link.
                os.link(f"/proc/self/fd/{descriptor}", self._path, src_dir_fd=descriptor)
            except OSError:
                self._move_to_a_copy()
            self._is_named = True
        return self._path

    def copy_to(self, target: BinaryIO) -> None:
        self.stream.flush()
        with io.FileIO(self.stream.fileno(), closefd=False) as content:
            content.seek(0)
            shutil.copyfileobj(content, target)

    def close(self) -> None:
        # What is still in the buffer is not wanted, so it need not fit.
        with self._cleanup, suppress(OSError):
            self.stream.close()

    def _move_to_a_copy(self) -> None:
        copy = _open(self._path, os.O_CREAT | os.O_EXCL, self._mode)
        with self.stream:
            try:
                self.copy_to(copy)
                copy.flush()
            finally:
                self.stream = copy


def _tmpdir() -> Path:
    try:
        return Path(tempfile.gettempdir())
    except OSError:
        cause = "no scratch file can be written; set TMPDIR to a folder with room"
        raise InputError(os.environ.get("TMPDIR") or "/tmp", cause) from None


def _new_name() -> str:
    return f"perfloom-{os.urandom(8).hex()}"


def _open(path: Path, flags: int, mode: int) -> BinaryIO:
    return os.fdopen(os.open(path, flags | os.O_RDWR, mode), "wb")


def _refusal(parent: Path | None, error: OSError) -> InputError:
    cause = (error.strerror or str(error)).lower()
    if parent:
        return InputError(parent, f"cannot be written to: {cause}")
    return InputError(_tmpdir(), f"{cause}; set TMPDIR to a folder with room")


@contextmanager
def _swept(path: Path) -> Iterator[int]:
    """Removes what is at the path when the block ends. Should this process die first, another one does."""
    with ExitStack() as stack:
        listening, lifeline = os.pipe()
        for end in (listening, lifeline):
            stack.callback(os.close, end)
        with suppress(OSError):  # at a limit on processes, the work is still worth doing
            sweeper = subprocess.Popen(
                ["/bin/sh", "-c", _SWEEPER, "perfloom-sweeper", path],
                stdin=listening,
                stdout=subprocess.DEVNULL,
                env={"PATH": os.defpath},
                start_new_session=True,
            )
            stack.callback(sweeper.wait)
            stack.callback(os.write, lifeline, b"\n")
        stack.callback(_remove, path)
        yield lifeline


def _remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError:
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def _held_for_programs(lifeline: int) -> Iterator[None]:
    try:
        with _lifelines_lock:
            _lifelines.add(lifeline)
        yield
    finally:
        with _lifelines_lock:
            _lifelines.discard(lifeline)
