"""What the commands that read many runs share."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perfloom.cli.output import complain
from perfloom.errors import InputError

if TYPE_CHECKING:
    from perfloom import Ensemble, Profile, Trace

SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Name and leave out runs that cannot be read.")]


def labels_of_runs(ensemble: "Ensemble", paths: list[Path]) -> dict[str, str]:
    """Kernels' NVTX labels. An ensemble has lost its timelines, so the first run is read again."""
    from perfloom.analysis.gpu_labels import kernel_labels
    from perfloom.formats.detect import Found, detect_all
    from perfloom.formats.reading import read_found

    if (ensemble.tree.frames["kind"] == "kernel").any():
        for found in (each for path in paths for each in detect_all(path) if isinstance(each, Found)):
            with suppress(InputError):
                return dict(kernel_labels(read_found(found)).iter_rows())
    return {}


def warn_about_runs(runs: Iterable["Profile | Trace"], general: Iterable[str] | None = None) -> list[str]:
    """Prints and returns the warnings. One that many runs share is given once.

    `general` are those about the collection; an ensemble has its own.
    """
    paths: dict[str, list[str | None]] = {}
    for run in runs:
        for warning in run.warnings:
            paths.setdefault(warning, []).append(run.path)
    lines = [*(getattr(runs, "warnings", ()) if general is None else general)]
    for warning, (first, *others) in paths.items():
        lines.append(f"{first}{f' and {len(others):,} more' if others else ''}: {warning}")
    for line in lines:
        complain(f"warning: {line}")
    return lines
