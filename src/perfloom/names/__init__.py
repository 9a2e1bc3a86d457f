"""What a function's name says, and how to show it."""

from perfloom.names.canonical import UNKNOWN_NAME, canonical_name
from perfloom.names.roles import MPI_LIBRARY_PATTERN, MPI_PATTERN, OPENMP_LIBRARY_PATTERN, STARTUP_PATTERN
from perfloom.names.short import labelled_name, short_name

__all__ = [
    "MPI_LIBRARY_PATTERN",
    "MPI_PATTERN",
    "OPENMP_LIBRARY_PATTERN",
    "STARTUP_PATTERN",
    "UNKNOWN_NAME",
    "canonical_name",
    "labelled_name",
    "short_name",
]
