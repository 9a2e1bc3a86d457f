"""The code of OpenMP's and MPI's libraries.

Both spin while they wait. A sampler that cannot unwind through them sees that without the call around it.
"""

import numpy as np
import polars as pl

from perfloom._native.arrays import Bools
from perfloom.model.tree import CallTree
from perfloom.names import MPI_LIBRARY_PATTERN, OPENMP_LIBRARY_PATTERN

# Other runtimes use these too, so they are MPI's only in a program that has it.
_NETWORK_LIBRARY = r"\blib(?:uc[pst]|uct_\w+|fabric|psm2|ibverbs|mlx5|cxi)\.so|^uc[pt]_"
_SLEEPS = r"^\w*(?:sched_yield|pthread_cond_(?:timed)?wait|futex_wait|do_spin|do_wait)\b"


def in_openmp_runtime(tree: CallTree) -> Bools:
    """Its own code and its calls that sleep. What else it calls is the program's."""
    own = _frames_of(tree, OPENMP_LIBRARY_PATTERN)
    if not own.any():
        return own
    own = own[tree.enclosing_functions()]
    sleeps = tree.matching(pl.col("name").str.contains(_SLEEPS)) & np.append(own, False)[tree.parent]
    return own | (tree.nearest(sleeps) >= 0)


def in_mpi_library(tree: CallTree) -> Bools:
    own = _frames_of(tree, MPI_LIBRARY_PATTERN)
    return tree.nearest(own | _frames_of(tree, _NETWORK_LIBRARY)) >= 0 if own.any() else own


def _frames_of(tree: CallTree, pattern: str) -> Bools:
    return tree.matching(pl.any_horizontal(pl.col("name", "module").str.contains(pattern)))
