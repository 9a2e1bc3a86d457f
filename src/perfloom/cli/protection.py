"""Keeps a command's output from replacing one of its inputs."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from perfloom.errors import InputError

if TYPE_CHECKING:
    from perfloom import Profile, Trace


def protect_inputs(
    data: "Profile | Trace | Iterable[Profile | Trace]", given: list[Path], output: Path, format: str = ""
) -> None:
    """A measurement may be many files, so all that a folder already holds counts as input."""
    from perfloom.formats.paraver.reader import companion_path
    from perfloom.formats.source import Source
    from perfloom.store import refuse_overwriting

    runs = list(data) if isinstance(data, Iterable) else [data]
    inputs = [*given, *(Path(run.path) for run in runs if run.path)]
    folders = [path for path in inputs if path.is_dir()]
    for run in runs:
        if run.path and run.format in ("otf2", "paraver"):
            stem = Source(Path(run.path)).plain_path.with_suffix("")
            inputs += [stem.with_name(stem.name + suffix) for suffix in (".def", ".pcf", ".row")]
            folders.append(stem)
    beside = [companion_path(output, suffix) for suffix in (".pcf", ".row")] if format == "paraver" else []
    for target in (output, *beside):
        refuse_overwriting(target, inputs)
        if target.is_file() and any(target.resolve().is_relative_to(each.resolve()) for each in folders):
            raise InputError(target, "is in a folder that is an input, so it is not overwritten")


def check_page(page: Path, others: Iterable[Path | None]) -> None:
    """Before the work, so that a slip in the name leaves nothing written."""
    if any(page.resolve() == other.resolve() for other in others if other):
        raise InputError(page, "is an input or another output, so the page is not written to it")
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(page, "the name of a page ends in .html")
    if page.is_dir() or not page.parent.is_dir():
        raise InputError(page, "is a folder" if page.is_dir() else "its folder does not exist")
