"""Runs a program under a profiler, and leaves a file that perfloom reads."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from perfloom.compare.capture import Capture, free_name, size_on_disk, suffix_of
from perfloom.compare.launching import Job
from perfloom.compare.recipes import Setup, load_recipes, setups_of
from perfloom.errors import InputError, UsageError
from perfloom.process import ProgramError, Word
from perfloom.scratch import scratch_folder
from perfloom.store import atomic_writer, refuse_overwriting

_STREAMS = {"stdout": (0, 1, 2), "stderr": (0, 2, 2), None: (None, None, None)}


@dataclass(frozen=True)
class Recorded:
    path: str
    format: str | None
    metric: str | None  # the one to look at, where that is not the default
    tool: str
    mode: str
    interval_ms: float | None
    time_s: float
    peak_bytes: int
    size_bytes: int
    warnings: tuple[str, ...]


def record(
    command: Sequence[Word],
    tool: str,
    *,
    output: str | os.PathLike[str] | None = None,
    interval_ms: float | None = None,
    ranks: int | None = None,
    launcher: str | None = None,
    recipes: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    show: Literal["stdout", "stderr"] | None = None,
) -> Recorded:
    """`tool` is a recipe's name, perhaps with a mode, as in "caliper:sampling".

    Without `output`, the result gets a new name in the working folder. With `show`, the program has this
    process's input, and prints to that stream. If the program fails, the error says where its recording is.
    """
    setup = _choose(setups_of(tool, load_recipes(recipes)), interval_ms)
    job = Job.plan(command, launcher, ranks, env, timeout)
    target = None if output is None else _checked(Path(output), job)
    folder = target.parent if target and not _is_device(target) else Path()
    stem = f"{Path(job.command[0]).name}.{setup.tool}"
    with scratch_folder(folder) as scratch:
        capture = Capture(setup, job, scratch / "data")
        capture.scratch.mkdir()
        capture.check()
        finished = capture.run(*_STREAMS[show])
        try:
            capture.require_success(finished)
        except ProgramError as error:
            raise ProgramError(f"{error}{_salvage(capture, folder, stem)}") from None
        try:
            capture.convert()
            result, profile = capture.collect()
            size = size_on_disk(result)
            target = _deliver(result, target or free_name(folder, stem, suffix_of(result)))
        except (ProgramError, InputError) as error:
            if not size_on_disk(capture.scratch):
                raise
            raw = capture.scratch.rename(free_name(folder, stem, ".raw"))
            raise ProgramError(f"{error}; the raw data are in {raw}") from error
    metrics = [metric.name for metric in profile.metrics]
    return Recorded(
        path=str(target),
        format=profile.format,
        metric=setup.recipe.metric if setup.recipe.metric in metrics else None,
        tool=setup.tool,
        mode=setup.mode,
        interval_ms=setup.interval_ms,
        time_s=finished.seconds,
        peak_bytes=finished.peak_bytes,
        size_bytes=size,
        warnings=(*profile.warnings, *capture.doubts(profile)),
    )


def _salvage(capture: Capture, folder: Path, stem: str) -> str:
    """The run may have taken hours, but its recording must not pass for that of a good one."""
    try:
        capture.convert()
        result, _ = capture.collect()
    except ProgramError:
        return ""
    kept = result.rename(free_name(folder, f"{stem}.failed", suffix_of(result)))
    return f"; what was recorded is in {kept}"


def _choose(setups: list[Setup], interval_ms: float | None) -> Setup:
    if interval_ms is None:
        return setups[0]
    for setup in setups:
        if setup.interval_ms is not None:
            return setup.at(interval_ms)
    raise UsageError(f"{setups[0].key} has no sampling interval to set")


def _checked(target: Path, job: Job) -> Path:
    if target.is_dir():
        raise InputError(target, "is a folder that exists; name a new file or folder")
    refuse_overwriting(target, [word for word in job.command if os.access(word, os.F_OK)])
    return target


def _is_device(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _deliver(result: Path, target: Path) -> Path:
    if not os.path.lexists(target):
        return result.rename(target)
    if result.is_dir():
        raise InputError(target, "is a file that exists, and the recording is a folder")
    with result.open("rb") as recorded, atomic_writer(target) as stream:
        shutil.copyfileobj(recorded, stream)
    return target
