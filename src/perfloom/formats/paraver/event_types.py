"""What the types of events mean: Extrae's, and a few of ours for what Paraver's records cannot say."""

from collections.abc import Mapping
from typing import NamedTuple

from perfloom.formats.paraver.numbering import MPI_CALLS
from perfloom.model.frames import Kind

APPLICATION = 40_000_001
POINT_TO_POINT, COLLECTIVE, OTHER_MPI, ONE_SIDED, MPI_IO = range(50_000_001, 50_000_006)
SENT, RECEIVED, IS_ROOT, COMMUNICATOR = range(50_100_001, 50_100_005)
USER_FUNCTION = 60_000_019
NATIVE_COUNTERS, UNCORE_COUNTERS, ABSOLUTE_OFFSET = 44_000_000, 46_000_000, 1_000_000

# In the metadata, so that a trace that is written again keeps the numbers that Paraver's views rely on.
EVENT_TYPES_KEY = "paraver_event_types"

# Declared, and never used, by a trace whose regions are complete without its states.
REGIONS_ARE_COMPLETE = 97_531_000
# At the end of a wait: how long ago the send or collective that it completes was posted.
SEND_COMPLETED, COLLECTIVE_COMPLETED = 97_531_001, 97_531_002
# How much later a collective starts than its call, and how much earlier it ends.
COLLECTIVE_DELAY, COLLECTIVE_LEAD = 97_531_003, 97_531_004
# Each holds for the messages that are posted from then on.
SEND_COMMUNICATOR, RECEIVE_COMMUNICATOR = 97_531_005, 97_531_006
# A message of which one end was recorded: the peer's task, the tag, the size and how long it took.
LONE_SEND, LONE_RECEIVE = range(97_531_011, 97_531_015), range(97_531_021, 97_531_025)
TYPE_OF_KIND = {kind: 97_531_100 + number for number, kind in enumerate(Kind)} | {
    Kind.FUNCTION: USER_FUNCTION
}


class RegionType(NamedTuple):
    """A value enters a region, and 0 leaves the last one that the type entered."""

    label: str
    names: Mapping[int, str] = {}
    name_of_label: str | None = "{}"  # None: `names` holds all regions, and any other value leaves
    kind: Kind = Kind.FUNCTION
    recursive: bool = False
    exits: Mapping[int, int] = {}  # the value that leaves a region, where that is not 0


def _construct(label: str, *names: str, first: int = 1) -> RegionType:
    return RegionType(label, {value: f"OpenMP {name}" for value, name in enumerate(names, first)}, None)


def _phases(label: str, acquire: str, release: str) -> RegionType:
    """Holding a lock is no region: it may overlap others, and the time is the program's own."""
    return RegionType(label, {3: f"OpenMP {acquire}", 5: f"OpenMP {release}"}, None, exits={3: 6})


REGION_TYPES = {
    POINT_TO_POINT: RegionType("MPI Point-to-point", MPI_CALLS),
    COLLECTIVE: RegionType("MPI Collective Comm", MPI_CALLS),
    OTHER_MPI: RegionType("MPI Other", MPI_CALLS),
    ONE_SIDED: RegionType("MPI One-sided", MPI_CALLS),
    MPI_IO: RegionType("MPI I/O", MPI_CALLS),
    40_000_002: RegionType("Trace initialization", {1: "(trace initialization)"}, None, Kind.PLACEHOLDER),
    40_000_003: RegionType("Flushing Traces", {1: "(trace flush)"}, None, Kind.PLACEHOLDER),
    40_000_004: RegionType("I/O calls"),
    40_000_040: RegionType("Dynamic memory calls"),
    52_000_000: RegionType("OpenSHMEM calls"),
    60_000_001: _construct("Parallel (OMP)", "parallel loop", "parallel sections", "parallel region"),
    60_000_002: _construct("Worksharing (OMP)", "loop", "sections", "single", first=4),
    60_000_005: _construct("OpenMP barrier", "barrier"),
    60_000_006: _phases("OpenMP named-Lock", "lock", "unlock"),
    60_000_007: _phases("OpenMP unnamed-Lock", "lock", "unlock"),
    60_000_011: _construct("OpenMP Worksharing work dispatcher", "dispatch"),
    60_000_016: _construct("OpenMP Worksharing join", "join", "join nowait"),
    60_000_018: RegionType("Executed OpenMP parallel function", recursive=True),
    60_000_020: RegionType("pthread function"),
    60_000_022: _construct("OMP taskwait", "taskwait"),
    60_000_023: RegionType("Executed OpenMP task function", recursive=True),
    60_000_029: _construct("OMP taskloop", "taskloop"),
    60_000_033: _phases("OpenMP ordered section", "ordered wait", "ordered post"),
    60_000_034: _construct("OpenMP target", "target"),
    # Extrae 4 has a second set for OpenMP.
    **{
        type_: RegionType(f"OpenMP {label}", name_of_label="OpenMP {}")
        for type_, label in {
            60_002: "Parallel",
            60_003: "Worksharing",
            60_004: "Synchronization",
            60_009: "Tasking",
            60_010: "Target",
        }.items()
    },
    60_012: RegionType("OpenMP Outlined function", recursive=True),
    60_018: RegionType("OpenMP executed task", recursive=True),
    61_000_000: RegionType("pthread call"),
    63_000_000: RegionType("CUDA library call", kind=Kind.API),
    63_000_001: RegionType("CUDA memory transfer", kind=Kind.COPY),
    63_000_006: RegionType("CUDA kernel", kind=Kind.KERNEL),
    63_500_000: RegionType("HIP library call", kind=Kind.API),
    63_500_001: RegionType("HIP memory transfer", kind=Kind.COPY),
    63_500_006: RegionType("HIP kernel", kind=Kind.KERNEL),
    64_000_000: RegionType("Host OpenCL call", kind=Kind.API),
    64_100_000: RegionType("Accelerator OpenCL call"),
    66_000_000: RegionType("OpenACC", kind=Kind.API),
    66_000_002: RegionType("OpenACC Launch", kind=Kind.API),
    69_000_000: RegionType("GASPI call"),
    **{type_: RegionType(f"User {kind}", kind=kind, recursive=True) for kind, type_ in TYPE_OF_KIND.items()},
}
# Up to Extrae 3, the types of CUDA were numbered otherwise.
RENUMBERED_BY_LABEL = {63_000_001: "CUDA library call", 63_000_019: "CUDA kernel"}

# These describe the region that is entered at the same time.
COMPANIONS = {
    **{70_000_000 + level: f"Caller at level {level}" for level in range(1, 101)},
    **{80_000_000 + level: f"Caller line at level {level}" for level in range(1, 101)},
    60_000_032: "OpenMP named-Lock address name",
    60_000_118: "Executed OpenMP parallel function line and file",
    60_000_119: "User function line",
    60_000_120: "pthread function line and file",
    60_000_123: "Executed OpenMP task function line and file",
}

# These become part of a message or a collective.
COMMUNICATION = {
    SENT: "Send Size in MPI Global OP",
    RECEIVED: "Recv Size in MPI Global OP",
    IS_ROOT: "Root in MPI Global OP",
    COMMUNICATOR: "Communicator in MPI Global OP",
    SEND_COMPLETED: "Age of the completed send",
    COLLECTIVE_COMPLETED: "Age of the completed collective",
    COLLECTIVE_DELAY: "Time in the call before the collective",
    COLLECTIVE_LEAD: "Time in the call after the collective",
    SEND_COMMUNICATOR: "Communicator of sends",
    RECEIVE_COMMUNICATOR: "Communicator of receives",
    **{
        type_: f"{field} of an unmatched {end}"
        for end, types in (("send", LONE_SEND), ("receive", LONE_RECEIVE))
        for type_, field in zip(types, ("Peer", "Tag", "Size", "Duration"), strict=True)
    },
}

LABELS = {
    **{type_: region.label for type_, region in REGION_TYPES.items()},
    **COMPANIONS,
    **COMMUNICATION,
    REGIONS_ARE_COMPLETE: "States add no regions",
    30_000_000: "Sampled functions",
    APPLICATION: "Application",
    40_000_012: "Tracing",
    40_000_018: "Tracing mode",
    40_000_033: "Executing CPU",
    41_999_999: "Active hardware counter set",
    50_000_300: "MPI_Iprobe misses",
    50_000_304: "MPI_Test misses",
}
