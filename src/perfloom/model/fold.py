"""Folds the parts of a trace into a profile. Each part is summarized alone, then the summaries merge."""

from collections import Counter as Tally
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from perfloom._native import spans as scans
from perfloom._native.arrays import Floats, Indexes
from perfloom.model import units
from perfloom.model.definitions import Counter
from perfloom.model.frames import OUTSIDE_ANY_REGION, with_placeholders
from perfloom.model.locations import main_threads
from perfloom.model.metric import Cells, Metric
from perfloom.model.origin import Origin
from perfloom.model.part import Part, Paths
from perfloom.model.profile import Profile
from perfloom.model.tree import CallTree

TIME = Metric("time", units.SECONDS)
VISITS = Metric("visits", units.COUNT)


@dataclass(frozen=True)
class Summary:
    """All that is kept of a part. Costs are exclusive, with one value for each of its paths."""

    paths: Paths
    time: Floats
    visits: Floats
    counters: Mapping[int, Floats]
    extent: tuple[int, int] | None
    counts: Mapping[str, int]
    problems: Mapping[str, int]
    complete: bool


def summarize(counters: Sequence[Counter], part: Part) -> Summary:
    parent = part.paths.parent
    inclusive, visits = scans.totals(part.spans.start, part.spans.end, part.spans.node, len(parent))
    exclusive = inclusive.copy()
    np.subtract.at(exclusive, parent[parent >= 0], inclusive[parent >= 0])
    counts = {name: len(table[0]) for name, table in part.tables().items() if name != "paths"}
    return Summary(
        paths=part.paths,
        time=exclusive / 1e9,
        visits=visits.astype(np.float64),
        counters={
            counter: np.bincount(part.spans.node.take(span), increase, len(parent)).astype(np.float64)
            for counter, span, increase in counter_increases(counters, part)
        },
        extent=part.extent,
        counts={**counts, "bytes_sent": int(part.sends.bytes.sum())},
        problems=part.problems,
        complete=part.complete,
    )


def counter_increases(counters: Sequence[Counter], part: Part) -> Iterator[tuple[int, Indexes, Floats]]:
    """A counter's increase since its last reading belongs to the span that was open until this one."""
    samples = part.samples
    # NumPy sorts narrow keys by radix.
    order = np.argsort(samples.counter.astype(np.min_scalar_type(len(counters))), kind="stable")
    counts = np.bincount(samples.counter)
    ends = np.cumsum(counts)
    for counter in np.flatnonzero(counts).tolist():
        if counters[counter].chargeable:
            rows = order[ends[counter] - counts[counter] : ends[counter]]
            increase, span = samples.value.take(rows), samples.span.take(rows)
            if counters[counter].mode == "total":
                with np.errstate(over="ignore", invalid="ignore"):
                    increase = np.diff(increase, prepend=increase[0])
            inside = (span >= 0) & np.isfinite(increase)
            yield (counter, span, increase) if inside.all() else (counter, span[inside], increase[inside])


def metric_names(counters: Sequence[Counter]) -> list[str]:
    """Counters of one name and unit, such as one defined for each rank, make one metric."""
    taken, names = {TIME.name, VISITS.name}, {}
    for name, unit in dict.fromkeys((each.name, each.unit) for each in counters if each.chargeable):
        unique = name
        while unique in taken:
            unique += " (counter)"
        taken.add(unique)
        names[name, unit] = unique
    return [names.get((counter.name, counter.unit), counter.name) for counter in counters]


@dataclass(frozen=True)
class Folded:
    profile: Profile
    nodes: Sequence[Indexes]  # for each location, the node of each of its paths
    elapsed: Floats  # for each location, the seconds from its first event to its last
    extent: tuple[int, int]
    counts: Mapping[str, int]

    @cached_property
    def profile_with_gaps(self) -> Profile:
        profile, tree = self.profile, self.profile.tree
        gap = self.elapsed - profile.values[TIME].by_location(len(self.elapsed))
        located = np.flatnonzero((gap > 1e-9) & main_threads(profile.locations))
        if not located.size:
            return profile
        frames = with_placeholders(tree.frames, OUTSIDE_ANY_REGION)
        grown, node_of = CallTree.build(np.r_[tree.parent, -1], np.r_[tree.frame, len(frames) - 1], frames)
        node, location, value = profile.values[TIME]
        time = Cells.build(
            np.r_[node, np.full(located.size, node_of[-1])],
            np.r_[location, located],
            np.r_[value, gap[located]],
        )
        return replace(profile, tree=grown, values={**profile.values, TIME: time})


def fold(
    summaries: Sequence[Summary],
    frames: pl.DataFrame,
    locations: pl.DataFrame,
    counters: Sequence[Counter],
    origin: Origin,
) -> Folded:
    sizes = np.array([len(summary.time) for summary in summaries])
    firsts = np.cumsum(sizes) - sizes
    parent = np.concatenate([summary.paths.parent for summary in summaries])
    parent = np.where(parent < 0, -1, parent + np.repeat(firsts, sizes))
    tree, node = CallTree.build(
        parent, np.concatenate([summary.paths.frame for summary in summaries]), frames
    )
    location = np.repeat(np.arange(len(summaries)), sizes)
    nodes = np.split(node, firsts[1:])

    values = {
        TIME: Cells.build(node, location, np.concatenate([summary.time for summary in summaries])),
        VISITS: Cells.build(node, location, np.concatenate([summary.visits for summary in summaries])),
    }
    values |= _counter_values(summaries, nodes, counters)
    complete = locations["complete"] & pl.Series([summary.complete for summary in summaries])
    profile = Profile(
        tree=tree,
        locations=locations.with_columns(complete=complete),
        values=values,
        origin=replace(origin, warnings=(*origin.warnings, *_warnings(summaries, locations))),
    )
    extents = [summary.extent for summary in summaries if summary.extent]
    counts: Tally[str] = Tally()
    for summary in summaries:
        counts.update(summary.counts)
    return Folded(
        profile=profile,
        nodes=nodes,
        elapsed=np.array([each.extent[1] - each.extent[0] if each.extent else 0 for each in summaries]) / 1e9,
        extent=(min(first for first, _ in extents), max(last for _, last in extents)),
        counts=counts,
    )


def _counter_values(
    summaries: Sequence[Summary], nodes: Sequence[Indexes], counters: Sequence[Counter]
) -> dict[Metric, Cells]:
    names = metric_names(counters)
    pieces: dict[tuple[str, str | None], list[tuple[Indexes, Indexes, Floats]]] = {}
    for location, (summary, node) in enumerate(zip(summaries, nodes, strict=True)):
        for counter, values in summary.counters.items():
            piece = (node, np.full(len(node), location, np.int32), values)
            pieces.setdefault((names[counter], counters[counter].unit), []).append(piece)
    metrics = {}
    for (name, unit), parts in pieces.items():
        at_node, at_location, amounts = (np.concatenate(column) for column in zip(*parts, strict=True))
        cells = Cells.build(at_node, at_location, amounts)
        metrics[Metric(name, unit, signed=bool((cells.value < 0).any()))] = cells
    return metrics


def _warnings(summaries: Sequence[Summary], locations: pl.DataFrame) -> list[str]:
    found: dict[str, dict[int, int]] = {}
    for location, summary in enumerate(summaries):
        for problem, count in summary.problems.items():
            found.setdefault(problem, {})[location] = count
    warnings = []
    for problem, counts in found.items():
        ranks = locations["rank"].gather(list(counts)).drop_nulls()
        where = units.format_ranks(ranks, most_ranges=64) if len(ranks) else "outside the ranks"
        warnings.append(f"{where}: {problem.replace('{}', f'{sum(counts.values()):,}', 1)}")
    return warnings
