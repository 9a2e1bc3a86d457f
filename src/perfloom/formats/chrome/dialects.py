"""What PyTorch's Kineto and perfloom's own writer add to the format."""

from typing import Annotated, Literal

import msgspec

from perfloom.model.frames import Kind
from perfloom.model.locations import LocationKind
from perfloom.model.part import COLLECTIVE_OPERATIONS

KINETO_MEMBERS = ("schemaVersion", "deviceProperties", "distributedInfo")
# These give it away where a script has dropped the members or moved them to the end.
KINETO_CATEGORIES = ("cpu_op", "cuda_runtime", "user_annotation", "gpu_memcpy")
SYNCHRONISATION = "cuda_sync"
# With CUPTI's counters on, kernels are not timed. Kineto shares the run out evenly among them.
COUNTED_RANGE = "cuda_profiler_range"
KERNEL = "perfloom.kernel"  # for the kernels of tools that give them no category
# Categories in lower case, because Kineto capitalised its own until PyTorch 1.12.
KINDS = {
    **{kind.value: kind for kind in Kind},
    **dict.fromkeys((KERNEL, "mtia_ccp_events"), Kind.KERNEL),
    **dict.fromkeys(("gpu_memcpy", "gpu_memset", "memcpy", "memset"), Kind.COPY),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "runtime", "xpu_runtime", "xpu_driver"), Kind.API),
    **dict.fromkeys(("mtia_runtime", "privateuse1_runtime", "privateuse1_driver"), Kind.API),
    **dict.fromkeys(("user_annotation", "gpu_user_annotation", COUNTED_RANGE), Kind.ANNOTATION),
}
# Words that any program might choose for a category mean a kind only in a dialect.
COMMON_WORDS = {"runtime", "memcpy", "memset", *(kind.value for kind in Kind)}
ON_GPU = {
    *(category for category, kind in KINDS.items() if kind in (Kind.KERNEL, Kind.COPY)),
    *("gpu_user_annotation", COUNTED_RANGE, SYNCHRONISATION),
}
# Kineto's arrows from launches to kernels repeat the correlation ids.
LAUNCH_ARROWS = ("ac2g", "async_cpu_to_gpu", "async_gpu")
# Kineto marks its recording window on processes that do not exist.
WINDOW_PROCESSES = ("Spans", "Traces", "")

OWN_HEADER = "perfloom"
MESSAGE = "perfloom.message"
ARRIVAL = "perfloom.arrival"  # only for viewers
END_OF_EMPTY_SPAN = "perfloom.end"  # the name of a metadata event
COLLECTIVE = "perfloom.collective"

Index = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class Location(msgspec.Struct, omit_defaults=True):
    rank: Index | None
    kind: LocationKind
    name: str | None = None
    host: str | None = None
    device: Index | None = None
    tid: Index | None = None
    complete: bool = True


class Header(msgspec.Struct):
    """What the format has no place for. The events of location n have the `tid` n + 1."""

    version: Literal[1]
    locations: list[Location]
    communicators: list[tuple[str, list[Annotated[int, msgspec.Meta(ge=-1, lt=2**31)]]]]
    counters: list[tuple[str, str | None, Literal["total", "increase", "level"], bool]]


def operation_code(name: str) -> int:
    return COLLECTIVE_OPERATIONS.index(name if name in COLLECTIVE_OPERATIONS else "other")
