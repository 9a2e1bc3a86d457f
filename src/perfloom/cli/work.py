"""The frame around each command's work: thread limits, a progress bar, and errors that name the input."""

import importlib
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from perfloom import progress
from perfloom.cli import memory
from perfloom.errors import InputError, UsageError

if TYPE_CHECKING:
    from rich.progress import Progress

# Work that ends sooner than this needs no bar, nor the time that it takes to draw one.
_PATIENCE_S = 0.7


@contextmanager
def working(jobs: int | None, path: Path | None = None) -> Iterator[None]:
    """Enter this before importing Polars, which reads its thread limit once, and print after leaving it."""
    from perfloom import parallel

    parallel.set_jobs(jobs)
    memory.fit_libraries()
    _keep_ctrl_c_heard()
    try:
        with _progress_bar() if sys.stderr.isatty() else nullcontext():
            yield
    except (UsageError, MemoryError) as error:
        if path is None:
            raise
        raise InputError(path, str(error) if isinstance(error, UsageError) else memory.shortage()) from error


def _keep_ctrl_c_heard() -> None:
    """As it loads, Polars has the system resume any wait that SIGINT breaks, as for a pipe or a lock."""
    importlib.import_module("polars")
    signal.siginterrupt(signal.SIGINT, True)


@contextmanager
def _progress_bar() -> Iterator[None]:
    bar = _LateBar()
    timer = threading.Timer(_PATIENCE_S, bar.show)
    timer.start()
    try:
        with progress.listening(bar.update):
            yield
    finally:
        timer.cancel()
        timer.join()
        bar.close()


class _LateBar:
    def __init__(self) -> None:
        self._state: tuple[str, int, int | None] = ("Reading", 0, None)
        self._display: Progress | None = None

    def show(self) -> None:
        from rich.console import Console
        from rich.progress import Progress

        display = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        label, done, total = self._state
        display.add_task(label, completed=done, total=total)
        display.start()
        self._display = display

    def update(self, label: str, done: int, total: int) -> None:
        self._state = (label, done, total)
        if self._display:
            self._display.update(self._display.task_ids[0], description=label, completed=done, total=total)

    def close(self) -> None:
        if self._display:
            self._display.stop()
