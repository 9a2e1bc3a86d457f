"""The two operations, for any format of profile."""

import importlib.util
import os
import shlex
from pathlib import Path

from perfloom.errors import InputError, MissingDependencyError, UsageError
from perfloom.formats.source import Source
from perfloom.pgo.results import Inspection, Matching
from perfloom.store import refuse_overwriting

PathLike = str | os.PathLike[str]

_LAYOUT = ("-reorder-blocks=ext-tsp", "-split-functions")
_EXTRA = ("capstone", "elftools", "ortools", "yaml")


def match(old_binary: PathLike | None, profile: PathLike, new_binary: PathLike, output: PathLike) -> Matching:
    """Writes the profile that the new binary would have had, from that of the old one.

    BOLT's fdata and YAML give fdata. One of LLVM's text sample profiles gives another.
    """
    _need_extra()
    from perfloom.pgo import bolt_workflow, samples

    profile, new_binary, output = Path(profile), Path(new_binary), Path(output)
    if old_binary is None:
        raise _without_old_binary(profile, new_binary)
    refuse_overwriting(output, [old_binary, profile, new_binary])
    carry = samples.match_samples if samples.is_sample_profile(profile) else bolt_workflow.match
    return carry(Path(old_binary), profile, new_binary, output)


def inspect(
    profile: PathLike,
    new_binary: PathLike | None = None,
    old_binary: PathLike | None = None,
    against: PathLike | None = None,
) -> Inspection:
    """How stale a profile is for `new_binary`; given `old_binary` too, what `match` would find; and how
    much it overlaps with the profile `against`."""
    if new_binary is None and against is None:
        raise UsageError("give a binary with --new-binary, or a second profile with --against")
    _need_extra()
    from perfloom.pgo import bolt_workflow, samples
    from perfloom.pgo.bolt.reading import check_format

    own = Path(profile)
    new, old, other = (None if path is None else Path(path) for path in (new_binary, old_binary, against))
    is_llvms = samples.is_sample_profile(own)
    if other and samples.is_sample_profile(other) != is_llvms:
        check_format(other if is_llvms else own)
        raise InputError(other, f"is not of the same kind as {own}, so they cannot be compared")
    if not is_llvms:
        return bolt_workflow.inspect(own, new, old, other)
    return Inspection(
        samples.inspect_samples(new, own) if new else None,
        samples.match_samples(old, own, new, None) if old and new else None,
        samples.samples_overlap(own, other) if other else None,
    )


def _need_extra() -> None:
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise MissingDependencyError.for_extra("pgo", "matching profiles")


def _without_old_binary(profile: Path, new_binary: Path) -> InputError:
    from perfloom.pgo.bolt import yaml_document

    if not yaml_document.sniff(Source(profile)):
        return InputError(
            profile, "can only be matched beside the binary that it came from: give --old-binary"
        )
    command = [
        "llvm-bolt",
        new_binary,
        "-data",
        profile,
        "-infer-stale-profile",
        *_LAYOUT,
        "-o",
        f"{new_binary}.bolt",
    ]
    advice = f"without --old-binary, BOLT's own inference is the way: {shlex.join(map(str, command))}"
    return InputError(profile, advice)
