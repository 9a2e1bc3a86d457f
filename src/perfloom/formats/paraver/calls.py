"""What an MPI call does with messages and collectives, told by its name."""

import re
from enum import IntFlag

import numpy as np
import polars as pl

from perfloom._native.arrays import UInt8s
from perfloom.model.part import COLLECTIVE_OPERATIONS
from perfloom.names import MPI_PATTERN

NO_COLLECTIVE = 0xFF
OTHER_COLLECTIVE = COLLECTIVE_OPERATIONS.index("other")
ROOTED = [
    COLLECTIVE_OPERATIONS.index(name)
    for name in ("bcast", "gather", "gatherv", "scatter", "scatterv", "reduce")
]


class Does(IntFlag):
    SEND = 1
    POST_RECEIVE = 2
    BLOCK = 4  # until it has received
    RETURN_EARLY = 8
    WAIT = 16


_PATTERNS = {
    Does.SEND: "i?[bsr]?send|i?sendrecv.*|start(all)?",
    Does.POST_RECEIVE: "im?recv|isendrecv.*|start(all)?",
    Does.BLOCK: "m?recv|sendrecv.*",
    Does.RETURN_EARLY: "i(?!nit|nter).*|start(all)?",
    Does.WAIT: "(wait|test)(all|any|some)?",
}


def bare_name(name: str) -> str:
    """For example "isend". Empty for what is no MPI call."""
    found = re.fullmatch(r"(?i)p?mpi_([a-z0-9_]+)(?:\(\))?", name)
    return found[1].lower().rstrip("_") if found and re.match(MPI_PATTERN, name) else ""


def operation_of(call: str) -> int:
    for name in (call, call.removeprefix("i")):
        if name in COLLECTIVE_OPERATIONS:
            return COLLECTIVE_OPERATIONS.index(name)
        if name.startswith("neighbor_"):
            return OTHER_COLLECTIVE
    return NO_COLLECTIVE


class Calls:
    """Columns by frame, with a last row for no frame."""

    def __init__(self, frames: pl.DataFrame) -> None:
        calls = [*map(bare_name, frames["name"]), ""]
        self.operation: UInt8s = np.array([operation_of(call) for call in calls], np.uint8)
        self.does: UInt8s = np.array(
            [
                sum(flag for flag, pattern in _PATTERNS.items() if re.fullmatch(pattern, call))
                for call in calls
            ],
            np.uint8,
        )
