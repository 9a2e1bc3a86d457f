"""The table of rules. A rule yields findings, or nothing where the data does not support it."""

from collections.abc import Callable, Iterable

from perfloom.diagnose.rules import gpu, hot_path, late_work, load_imbalance, mpi_time, openmp_wait, startup
from perfloom.diagnose.subject import Subject
from perfloom.model.finding import Finding

RULES: tuple[Callable[[Subject], Iterable[Finding]], ...] = (
    load_imbalance.find,
    late_work.find,
    mpi_time.find_with_small_messages,
    openmp_wait.find,
    gpu.find,
    hot_path.find,
    startup.find,
)
