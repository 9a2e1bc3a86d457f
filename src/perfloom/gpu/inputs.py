"""Sorts what was given into a program's kernel reports and its one timeline."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import polars as pl

from perfloom.analysis.gpu_activity import has_gpu_streams
from perfloom.errors import InputError, PerfloomError, UsageError
from perfloom.formats.detect import detect_all
from perfloom.formats.reading import read_found
from perfloom.formats.rocprof.headers import is_side_file
from perfloom.formats.source import Source
from perfloom.model.frames import Kind
from perfloom.model.kernels import Kernels
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace

Input: TypeAlias = str | os.PathLike[str] | Profile | Trace


def sorted_inputs(inputs: Input | Iterable[Input]) -> tuple[list[Kernels], Trace | None]:
    given = [inputs] if isinstance(inputs, str | os.PathLike | Profile | Trace) else list(inputs)
    if not given:
        raise UsageError("a diagnosis needs a kernel report or a timeline")
    reports, timelines = [], []
    for data in _recordings(given):
        if isinstance(data, Trace):
            timelines.append(data)
        elif isinstance(data, Kernels):
            reports.append(data)
        else:
            raise refusal(data, _why_not(data))
    if len(timelines) > 1:
        raise refusal(
            timelines[1], "is a second timeline; give one, or the folder that holds one for each rank"
        )
    return reports, timelines[0] if timelines else None


def refusal(data: Profile | Trace, cause: str) -> PerfloomError:
    return InputError(data.path, cause) if data.path else UsageError(cause)


def _recordings(given: list[Input]) -> Iterator[Profile | Trace]:
    seen = set()
    for each in given:
        if isinstance(each, Profile | Trace):
            yield each
            continue
        held, outcomes = [], detect_all(Path(each))
        for found in outcomes:
            if isinstance(found, InputError):
                if len(outcomes) > 1 and _is_of_no_use(Path(found.path)):
                    continue
                raise found
            if (real := os.path.realpath(found.path)) not in seen:
                seen.add(real)
                held.append(read_found(found))
        # A folder may hold other profiles too.
        yield from [data for data in held if isinstance(data, Kernels) or has_gpu_streams(data)] or held


def _is_of_no_use(path: Path) -> bool:
    """rocprofv3 leaves such files for each rank in one folder."""
    return path.is_file() and is_side_file(Source(path))


def _why_not(profile: Profile) -> str:
    if profile.tree.matching(pl.col("kind") == Kind.KERNEL).any():
        return "is a profile without its kernels' launches; 'perfloom report' ranks what it has"
    return "holds no kernels; give a report of Nsight Compute or rocprof, or a GPU timeline"
