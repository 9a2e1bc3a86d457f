"""From several runs to one."""

import os
from collections import Counter as Tally
from collections.abc import Iterator, Sequence

from perfloom import parallel
from perfloom.errors import UsageError
from perfloom.formats.reading import read_trace
from perfloom.merge import checks
from perfloom.merge.matching import Likeness
from perfloom.merge.merged import Merged
from perfloom.merge.steps import StepFinder, refusal
from perfloom.merge.threads import Contribution, ThreadMerger
from perfloom.model.trace import Trace, require_trace
from perfloom.model.units import format_share

_OFTEN_UNREAD = 0.25


def runs(
    base: Trace | str | os.PathLike[str],
    *others: Trace | str | os.PathLike[str],
    scale_by: str | None = None,
    min_confidence: float = 0.9,
) -> Merged:
    """Gives each computation burst of `base` the counters that other runs of its program measured there.

    Values are copied as measured. With `scale_by`, a counter that all runs have, they are multiplied by the
    ratio of the base's count to the run's. A match below `min_confidence` gives no value.
    """
    if not others:
        raise UsageError("merging needs the base and at least one more run")
    if not 0 <= min_confidence <= 1:
        raise UsageError(f"a confidence lies between 0 and 1, and {min_confidence} does not")
    traces = [
        read_trace(it) if isinstance(it, str | os.PathLike) else require_trace(it) for it in (base, *others)
    ]
    labels = [trace.path or f"run {number}" for number, trace in enumerate(traces)]
    finders, threads = [StepFinder(trace) for trace in traces], [checks.threads_of(trace) for trace in traces]
    for trace, label, finder, own in zip(traces, labels, finders, threads, strict=True):
        if cause := checks.other_shape(threads[0], own):
            raise refusal(trace, label, cause)
        if scale_by is not None and scale_by not in finder.counters:
            known = ", ".join(finder.counters) or "none"
            raise refusal(trace, label, f"has no counter {scale_by} to scale by; it has: {known}")

    names = list(dict.fromkeys(name for finder in finders for name in finder.counters))
    together = [each for rank in threads[0] for each in zip(*(own[rank] for own in threads), strict=True)]
    merger = ThreadMerger(finders, names, min_confidence, scale_by)
    merged = list(parallel.map_ordered(merger, together, "Matching bursts"))

    warnings: list[str] = []
    given = [[thread.runs[number] for thread in merged] for number in range(len(traces))]
    for number, (trace, label, own_shares) in enumerate(zip(traces, labels, given, strict=True)):
        if not any(each.bursts for each in own_shares):
            raise refusal(trace, label, "has no computation bursts; record it with MPI calls")
        likeness = Likeness._make(map(sum, zip(*(each.likeness for each in own_shares), strict=True)))
        if number and (cause := checks.other_program(_habits(given[0]), _habits(own_shares), likeness)):
            raise refusal(trace, label, cause)
        found = [*trace.warnings, *checks.suspicions(likeness)]
        found += _about_counters(trace, finders[: number + 1], own_shares)
        warnings += (f"{label}: {warning}" for warning in found)
    return Merged(tuple(traces), tuple(labels), tuple(names), tuple(warnings), merged)


def _habits(shares: Sequence[Contribution]) -> checks.Habits:
    total = checks.Habits(Tally(), Tally())
    for each in shares:
        total.calls.update(each.habits.calls)
        total.callers.update(each.habits.callers)
    return total


def _about_counters(
    trace: Trace, finders: Sequence[StepFinder], shares: Sequence[Contribution]
) -> Iterator[str]:
    *earlier, own = (finder.counters for finder in finders)
    if earlier and not set(own).difference(*earlier):
        yield "adds no counter: " + ("the runs before it have all of its own" if own else "it recorded none")
    left_out = list(dict.fromkeys(counter.name for counter in trace.counters if not counter.chargeable))
    if earlier and left_out:
        yield f"{len(left_out)} counter(s) belong to no burst and are left out, such as {left_out[0]}"
    unread = sum(each.unread for each in shares) / sum(each.bursts for each in shares)
    if own and unread > _OFTEN_UNREAD:
        yield (
            f"its counters were not read at the end of {format_share(unread)} of its bursts, so a value may "
            "include earlier work; record with counters at MPI calls"
        )
