"""Refuses runs that are not of the base's program, and says why."""

from collections import Counter as Tally
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from perfloom.merge.matching import Likeness
from perfloom.merge.steps import Steps
from perfloom.model.locations import LocationKind
from perfloom.model.trace import Trace
from perfloom.model.units import format_count, format_share

_MANY_SIZES = 0.1


class Habits(NamedTuple):
    """How often a run makes each stop that is no poll, and from which functions."""

    calls: Tally[str]
    callers: Tally[str]

    @classmethod
    def of(cls, steps: Steps) -> "Habits":
        sites, firm = steps.sites, ~steps.is_poll
        return cls(Tally(sites.tally(sites.name[firm])), Tally(sites.tally(sites.caller[firm])))


def threads_of(trace: Trace) -> dict[int, list[int]]:
    """The locations of each rank that run the program on a CPU."""
    threads: dict[int, list[int]] = {}
    rows = trace.locations.with_row_index("location").filter(pl.col("kind") == LocationKind.THREAD)
    for location, rank in rows.drop_nulls("rank").sort("rank", "thread")["location", "rank"].iter_rows():
        threads.setdefault(rank, []).append(location)
    return threads


def other_shape(base: dict[int, list[int]], run: dict[int, list[int]]) -> str | None:
    if len(base) != len(run):
        return f"has {format_count(len(run), 'rank')}, and the base has {len(base):,}"
    for rank, threads in base.items():
        if len(found := run.get(rank, [])) != len(threads):
            return (
                f"has {format_count(len(found), 'thread')} on rank {rank}, and the base has {len(threads):,}"
            )
    return None


def other_program(base: Habits, run: Habits, likeness: Likeness) -> str | None:
    evidence = []
    only_base, only_run = _only(base.calls, run.calls), _only(run.calls, base.calls)
    lined_up = likeness.in_order / max(likeness.fewer, 1)
    if (
        lined_up < 0.5
        or 2 * only_base.total() > base.calls.total()
        or 2 * only_run.total() > run.calls.total()
    ):
        evidence.append(
            f"{likeness.in_order:,} of its {run.calls.total():,} calls line up "
            f"with the base's {base.calls.total():,}"
        )
        evidence += [
            f"only {who} calls {_listed(calls)}"
            for who, calls in (("it", only_run), ("the base", only_base))
            if calls
        ]
    elif base.callers and run.callers and base.callers.keys().isdisjoint(run.callers):
        evidence.append(
            f"its calls come from {_listed(run.callers)}, the base's from {_listed(base.callers)}"
        )
    elif likeness.other_partners > 0.9 * max(likeness.with_data, likeness.other_partners, 10):
        evidence.append(
            f"{likeness.other_partners:,} of its calls have other partners or tags than the base's"
        )
    return f"is not a run of the base's program: {'; '.join(evidence)}" if evidence else None


def suspicions(likeness: Likeness) -> Iterator[str]:
    if likeness.other_sizes > _MANY_SIZES * likeness.with_data:
        share = format_share(likeness.other_sizes / likeness.with_data)
        yield f"{share} of its calls move another amount of data than the base's; was its input the same?"


def _only(own: Tally[str], other: Tally[str]) -> Tally[str]:
    return Tally({name: count for name, count in own.items() if name not in other})


def _listed(counts: Tally[str]) -> str:
    names = [f"{name} ({count:,}×)" for name, count in counts.most_common(3)]
    return ", ".join(names) + (f" and {len(counts) - 3} more" if len(counts) > 3 else "")
