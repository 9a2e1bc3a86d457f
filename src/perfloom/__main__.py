"""Sets the process up for a short life, then runs the command line."""

import gc
import io
import os
import signal
import sys
from types import FrameType

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_received: list[int] = []


def main() -> None:
    try:
        _hear_endings()
        status = _run()
    except BaseException:
        # Libraries that are interrupted while they load raise errors of their own instead.
        if not _received:
            raise
        status = 128 + _received[0]
    finally:
        for each in _ENDINGS:
            if signal.getsignal(each) is _interrupt:
                signal.signal(each, signal.SIG_DFL)
    gc.freeze()  # spares the interpreter a last search for garbage
    sys.exit(status)


def _run() -> int:
    # Imports make many objects and no garbage; collecting during them costs a tenth of a short run.
    gc.set_threshold(500_000)
    _prepare_streams()

    from perfloom.cli.memory import tune_allocator

    tune_allocator()

    from perfloom.cli.main import INTERRUPTED, run

    status = run(sys.argv[1:])
    return 128 + _received[0] if status == INTERRUPTED and _received else status


def _hear_endings() -> None:
    """A scheduler's SIGTERM and a lost terminal clean up as Ctrl-C does. What nohup ignores stays ignored."""
    for each in _ENDINGS:
        if signal.getsignal(each) != signal.SIG_IGN:
            signal.signal(each, _interrupt)
    sys.unraisablehook = _end_if_interrupted


def _interrupt(number: int, _: FrameType | None) -> None:
    _received.append(number)
    raise KeyboardInterrupt


def _end_if_interrupted(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops what is raised in a finalizer, and would carry on."""
    if _received:
        os._exit(128 + _received[0])
    sys.__unraisablehook__(lost)


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # closed by the caller
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", errors="replace"))
        elif isinstance(getattr(stream, "buffer", None), io.RawIOBase):
            # With PYTHONUNBUFFERED, what does not fit on the disk would be dropped without an error.
            by_line = os.fdopen(stream.fileno(), "w", 1, stream.encoding, "replace", closefd=False)
            setattr(sys, name, by_line)
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


if __name__ == "__main__":
    main()
