"""Whether binaries and a profile go together, for profiles of every format."""

from pathlib import Path

from perfloom.errors import InputError
from perfloom.model.units import format_count, format_share
from perfloom.pgo.binary.program import Program

# A binary's own profile may have a few records that fit nothing, since hardware misreports some branches.
_MOST_STALE = 0.1


def check_machines(old: Program, new: Program) -> None:
    if new.elf.machine != old.elf.machine:
        raise InputError(new.path, f"is for {new.elf.machine}, and {old.path} is for {old.elf.machine}")


def misfit(profile: Path, old_binary: Path, share: float, functions: int, example: str, what: str) -> str:
    """A warning that a share of the samples does not fit `what` of the binary. Refuses a large share."""
    some = f"{format_count(functions, 'function')} such as {example[:200]}"
    words = f"{format_share(share)} of its samples, in {some}, do not fit the {what}"
    if share > _MOST_STALE:
        raise InputError(profile, f"does not belong to {old_binary}: {words}")
    return f"{words} of {old_binary}"
