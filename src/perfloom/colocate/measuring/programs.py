"""From rows of a table of jobs to programs that can run on this node."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from perfloom.colocate.commands import command_words
from perfloom.colocate.measuring.runs import Program
from perfloom.colocate.slurm.scripts import read_script
from perfloom.errors import UsageError


def program_of(row: Mapping[str, Any], before: Program | None) -> Program:
    """A job that names no folder runs where it did `before`, or else here."""
    words = command_words(row["command"])
    if row["script"]:
        words = (*read_script(row["script"]).interpreter, row["script"], *words)
    if not words:
        raise UsageError("it has neither a command nor a script")
    if (row["nodes"] or 1) > 1:
        raise UsageError("it takes several nodes; such jobs are timed by `submit --pairs`")
    if Path(words[0]).name == "srun":
        raise UsageError("srun would start it outside its half of the node; use mpirun, or no launcher")
    return Program(row["job"], words, row["directory"] or (before.directory if before else str(Path.cwd())))
