"""The metrics that both of APEX's files have."""

from perfloom.model.metric import Metric
from perfloom.model.units import COUNT, SECONDS

TIME = Metric("time", SECONDS)
CALLS = Metric("calls", COUNT)
SHORTEST = Metric("shortest call", SECONDS, "min", "inclusive", aliases=("min (inc)",))
LONGEST = Metric("longest call", SECONDS, "max", "inclusive", aliases=("max (inc)",))
# A task that never finished has no thread. APEX then writes one call, and another task's time.
THREADS = Metric("threads", COUNT, "max", aliases=("num threads",))
