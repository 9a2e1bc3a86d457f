"""Tells the user's own source lines from those of the libraries that they are inlined with."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from perfloom.gpu.libraries import is_library_file

_FRAME = re.compile(r"([^\0]{1,4096}):([0-9]{1,10})")


def own_frames(frames: str, sources: Sequence[Path]) -> list[tuple[str, int]]:
    """The files and lines of a chain that are the user's, the innermost first."""
    places = filter(None, map(_FRAME.fullmatch, frames.split("\n")))
    return [(os.path.normpath(place[1]), int(place[2])) for place in places if _is_own(place[1], sources)]


def _is_own(file: str, sources: Sequence[Path]) -> bool:
    # Only what lies below a folder that the user named can mark a library, which may be bundled there.
    if not sources:
        return not is_library_file(file)
    path = Path(os.path.realpath(file))
    return any(
        path.is_relative_to(folder) and not is_library_file(f"./{path.relative_to(folder)}")
        for folder in sources
    )
