"""Patterns, valid in both `re` and Polars, for functions whose role their name gives away."""

_RETURN_TYPE = r"^(?:int |double |void )?"
# A signature, a Fortran suffix, or a profiler's note of the library or line.
_NAME_ENDS = r"(?:_f08|_f)?_{0,2}(?:$|[ (\[@`])"

# MPI's own families of calls. A user's `mpi_halo_exchange` is not one of them.
_MPI_FAMILIES = (
    "i?(?:all)?gatherv?|i?(?:all)?reduce(?:_local|_scatter|_scatter_block)?|i?alltoall[vw]?|i?barrier|i?bcast"
    "|i?(?:ex)?scan|i?scatterv?|i?neighbor_all[a-z]+|i?[brs]?send|i?m?recv|i?sendrecv(?:_replace)?|i?m?probe"
    "|(?:wait|test)(?:all|any|some)?|start(?:all)?|cancel|init|init_thread|initialized|finalized?|abort"
    "|r?(?:put|get|accumulate|get_accumulate)|fetch_and_op|compare_and_swap|(?:un)?pack|wtime"
    "|(?:comm|cart|graph|dist_graph|group|file|win|type|request|intercomm)_[a-z0-9_]+"
)

# The standard reserves C's spelling, MPI_Xxx. Fortran's has no case to tell it by.
MPI_PATTERN = rf"{_RETURN_TYPE}(?:P?MPIX?_[A-Z][a-z_]|(?i:p?mpi_(?:{_MPI_FAMILIES}){_NAME_ENDS}))"

STARTUP_PATTERN = rf"{_RETURN_TYPE}(?i:p?mpi_(?:init|init_thread|finalize)|EZTrace finalize){_NAME_ENDS}"

# These two are for a frame's name or module: a library's inner functions, or its file where it is stripped.
MPI_LIBRARY_PATTERN = (
    r"^(?:opal_|ompi_|mca_(?:btl|pml|coll|mtl|osc)_|MPI(?:DI?|R)_)"
    r"|\b(?:libmpi(?:ch|fort|_(?:mpifh|usempi|cray|gnu|intel|nvidia|ibm)\w*)?|libopen-pal|mca_\w+)\.so"
)
# An entry point, such as GOMP_parallel, is not enough: tools that wrap it charge it with the program's code.
OPENMP_LIBRARY_PATTERN = r"^(?:\w+ )?(?:gomp_|__kmp_|kmp_flag)|\blib(?:gomp|omp|iomp5)\.so"
