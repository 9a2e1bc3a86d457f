"""A copy of the user's tree, in which edits are built and run."""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from perfloom.errors import InputError
from perfloom.gpu.optimization.sources import SourceFile, Texts

_HISTORIES = {".git", ".hg", ".svn"}
# These hold the original's absolute paths, so a build in the copy would work on the original.
_CMAKE_STATE = {"CMakeCache.txt", "CMakeFiles"}


class TreeCopy:
    def __init__(self, root: Path, folder: Path, files: Mapping[str, SourceFile]) -> None:
        self.folder, self._root, self._files = folder, root, files
        self._stamps: dict[str, tuple[int, ...] | None] = {}

    def renew(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        copied = list(self._copy())
        # Fresh dates, so that no product of the user's last build is trusted.
        for name, file in self._files.items():
            self.overwrite(name, file.raw)
        self._stamps = {name: self._stamp(name) for name in copied if name not in self._files}

    def write(self, texts: Texts) -> None:
        """Files that stay the same keep their dates, so that a build does only what is needed."""
        for name, text in texts.items():
            path, content = self.folder / name, self._files[name].encode(text)
            if not path.is_file() or path.read_bytes() != content:
                self.overwrite(name, content)

    def overwrite(self, name: str, content: bytes) -> None:
        path = self.folder / name
        path.unlink(missing_ok=True)
        path.write_bytes(content)
        shutil.copymode(self._root / name, path)

    def changed(self) -> set[str]:
        """The user's files, other than the named ones, that have been written or removed since the copy."""
        return {name for name, stamp in self._stamps.items() if self._stamp(name) != stamp}

    def _stamp(self, name: str) -> tuple[int, ...] | None:
        try:
            status = (self.folder / name).lstat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _copy(self) -> Iterator[str]:
        pending = [Path()]
        try:
            while pending:
                (self.folder / (within := pending.pop())).mkdir()
                for name in self._entries(within):
                    mode = (self._root / name).lstat().st_mode
                    if stat.S_ISDIR(mode):
                        pending.append(name)
                        continue
                    if stat.S_ISLNK(mode):
                        (self.folder / name).symlink_to(self._link_target(name))
                    elif stat.S_ISREG(mode):
                        shutil.copy2(self._root / name, self.folder / name)
                    yield name.as_posix()
        except OSError as error:
            cause = (error.strerror or str(error)).lower()
            raise InputError(
                error.filename or self._root, f"cannot be copied to {self.folder}: {cause}"
            ) from None

    def _entries(self, within: Path) -> list[Path]:
        names = {entry.name for entry in (self._root / within).iterdir()} - _HISTORIES
        if "CMakeCache.txt" in names:
            if not any(Path(name).is_relative_to(within) for name in self._files):
                return []
            names -= {*_CMAKE_STATE, "Makefile", "build.ninja"}
        # The scratch folder itself is inside the tree if TMPDIR is.
        return [within / name for name in sorted(names) if self._root / within / name != self.folder.parent]

    def _link_target(self, name: Path) -> Path:
        """A link into the tree must lead into the copy."""
        target = Path(os.path.realpath(self._root / name))
        return self.folder / target.relative_to(self._root) if target.is_relative_to(self._root) else target
