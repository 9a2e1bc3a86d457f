"""The result of merging runs."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import polars as pl

from perfloom.formats import writing
from perfloom.formats.paraver.amending import Readings, amend, can_amend
from perfloom.formats.paraver.reader import companion_path, find_companion
from perfloom.formats.source import Source
from perfloom.formats.tour import tour
from perfloom.merge import quality, tables
from perfloom.merge.threads import MergedThread
from perfloom.model.arrays import indexes
from perfloom.model.counters import Counters
from perfloom.model.definitions import Counter
from perfloom.model.part import Part, Samples
from perfloom.model.trace import Trace
from perfloom.store import refuse_overwriting

_COMPANIONS = (".pcf", ".row")


@dataclass(frozen=True, eq=False, repr=False)
class Merged:
    """`runs` and their `labels` start with the base. `counters` names those of all runs."""

    runs: tuple[Trace, ...]
    labels: tuple[str, ...]
    counters: tuple[str, ...]
    warnings: tuple[str, ...]
    _threads: Sequence[MergedThread] = field(repr=False)

    def __repr__(self) -> str:
        return f"<Merged from {len(self.runs)} runs: {', '.join(self.counters)}>"

    @cached_property
    def trace(self) -> Trace:
        """The base with the further counters, read at the start and the end of each matched burst."""
        base = self.runs[0]
        load = partial(_with_readings, base.load, len(base.counters), self._readings())
        return replace(base, load=load, counters=(*base.counters, *self._added), stored_profile=None)

    def bursts(self) -> pl.DataFrame:
        """A row for each burst of the base, with all counters, the ratios of some, and `confidence`."""
        steps = [(thread.location, thread.steps, thread.confidence) for thread in self._threads]
        return tables.burst_table(self.runs[0], self.counters, steps)

    def matched(self, *, by_rank: bool = False) -> pl.DataFrame:
        """For each run but the base, the share of the base's bursts that it matches, by count and by time."""
        return quality.matched(self.runs[0], self._threads, by_rank=by_rank)

    def disagreement(self) -> pl.DataFrame:
        """For each counter that a run shares with the base or an earlier run, how matched bursts differ."""
        return quality.disagreement(self._threads)

    def totals(self) -> list[Counters]:
        """Of each whole run as it was measured, the base first."""
        return [Counters.of(run) if _counts(run) else Counters({}, run.duration) for run in self.runs]

    def write(self, path: str | os.PathLike[str], *, format: str | None = None) -> tuple[str, ...]:
        """Like `pf.write(merged.trace, path)`, but a Paraver base keeps its own records, line for line.

        A name that ends in .parquet or .csv gets the table of bursts.
        """
        base, target = self.runs[0], Path(path)
        name = writing.choose_format(target, format)
        inputs = [file for run in self.runs for file in _files_of(run)]
        beside = [companion_path(target, suffix) for suffix in _COMPANIONS if name == "paraver"]
        for file in (target, *beside):
            refuse_overwriting(file, inputs)
        if name in ("parquet", "csv"):
            tables.write_table(self.bursts(), target, name)
            return ()
        if name == "paraver" and can_amend(base) and target.suffix.lower() not in (".xz", ".bz2"):
            amend(base, self._added, self._readings(), self.runs[1:], target)
            return ()
        return writing.write(self.trace, target, format=name)

    @cached_property
    def _added(self) -> tuple[Counter, ...]:
        units = {each.name: each.unit for run in reversed(self.runs) for each in run.counters}
        own = {each.name for each in self.runs[0].counters if each.chargeable}
        return tuple(
            Counter(name, units[name], "increase", True) for name in self.counters if name not in own
        )

    def _readings(self) -> list[Readings]:
        width = len(self._added)
        found = [Readings(np.empty(0, np.int64), np.empty((0, width)))] * self.runs[0].locations.height
        for thread in self._threads:
            steps = thread.steps
            time = np.column_stack([steps.start, steps.end]).ravel()
            before, burst = (each[:, len(self.counters) - width :] for each in steps.counts[::-1])
            values = np.stack([before, burst], axis=1).reshape(len(time), width)
            # A reading at the very time of the one before would be charged to that one's burst.
            kept = np.diff(time, prepend=time[:1] - 1) > 0
            found[thread.location] = Readings(time[kept], values[kept])
        return found


def _files_of(run: Trace) -> list[Path]:
    if run.path is None:
        return []
    source = Source(Path(run.path))
    beside = [find_companion(source, suffix) for suffix in _COMPANIONS if run.format == "paraver"]
    return [each.path for each in (source, *beside) if each]


def _counts(run: Trace) -> bool:
    return run.counts["samples"] > 0 and any(counter.mode != "level" for counter in run.counters)


def _with_readings(load: Callable[[int], Part], first: int, added: Sequence[Readings], location: int) -> Part:
    part, (time, values) = load(location), added[location]
    row, column = np.nonzero(~np.isnan(values))
    crossed, span, enters = tour(part.spans)
    innermost = np.r_[-1, np.where(enters, span, part.spans.parent[span])][np.searchsorted(crossed, time)]
    new = Samples(time[row], indexes(innermost[row]), indexes(first + column), values[row, column])
    at = np.searchsorted(part.samples.time, new.time, "right")
    joined = (
        np.insert(np.asarray(old), at, np.asarray(more)) for old, more in zip(part.samples, new, strict=True)
    )
    return replace(part, samples=Samples._make(joined))
