"""From the causes in each kernel to findings on the whole run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from perfloom.gpu.kernel_rules import causes_in, roofline
from perfloom.gpu.kernel_rules.kernel import LEAST_EXCESS, LEAST_GAIN, Cause, Kernel
from perfloom.gpu.libraries import is_library_file
from perfloom.model.finding import Finding
from perfloom.model.kernels import LOADS, MEASURES, SHAPE
from perfloom.model.units import format_seconds, format_share

# A first launch that takes this many times as long as the others, and this much longer, was held up.
_HELD_UP, _HELD_UP_S = 10, 1e-3
_MAJOR_SHARE = 0.1  # of the run; such a kernel gets its roofline position if it has no fault
_LONGEST_SYMBOL_SHOWN = 60
_RUNTIME = "__amd_rocclr_"  # the kernels behind hipMemset and hipMemcpy, which no user can change


@dataclass(frozen=True)
class Profiled:
    """One kernel. `shapes` has its launches by their shape, each with its share of the kernel's time."""

    name: str
    short_name: str
    share: float | None
    awaited: float | None
    shapes: Sequence[tuple[float, Kernel]]
    lines: Sequence[Mapping[str, Any]]

    @property
    def typical(self) -> Kernel:
        return max(self.shapes, key=lambda shape: (not shape[1]["held_up"], shape[0]))[1]

    @property
    def has_counters(self) -> bool:
        return any(
            self.typical[it] is not None for it in (*LOADS, "dram_read_bytes", "global_waste", "shared_waste")
        )

    @cached_property
    def causes(self) -> list[Cause]:
        """Each in the words of the shape that it costs most in, with its gain over all shapes."""
        by_rule: dict[str, list[tuple[float, Cause]]] = defaultdict(list)
        for weight, kernel in self.shapes:
            for cause in [_first_launch(kernel, self.typical)] if kernel["held_up"] else causes_in(kernel):
                by_rule[cause.rule].append((weight, cause))
        causes = []
        for found in by_rule.values():
            _, worst = max(found, key=lambda each: each[0] * (each[1].gain or each[1].excess / 1e6))
            gain = sum(weight * (cause.gain or 0) for weight, cause in found)
            if worst.gain is not None and gain >= LEAST_GAIN:
                causes.append(replace(worst, gain=min(gain, 1)))
            elif worst.gain is None and sum(weight * cause.excess for weight, cause in found) >= LEAST_EXCESS:
                causes.append(worst)
        return sorted(causes, key=lambda cause: (-(cause.gain or 0), -cause.excess))

    def findings(self) -> Iterator[Finding]:
        if self.name.startswith(_RUNTIME):
            return iter(())
        causes = self.causes
        if not causes and (self.share or 0) >= _MAJOR_SHARE and (position := roofline.position(self.typical)):
            causes = [position]
        return map(self._finding, causes)

    def _finding(self, cause: Cause) -> Finding:
        file, line = self._line(cause.line_weight)
        where = self.name if len(self.name) <= _LONGEST_SYMBOL_SHOWN else self.short_name
        where = where if self.short_name in where else f"{self.short_name} ({where})"
        gain, evidence = None, cause.evidence
        if cause.gain is not None:
            evidence += f" The fix saves about {format_share(cause.gain)} of the kernel"
            if self.share is None or self.awaited is None:
                evidence += ", whose share of the run is unknown."
            else:
                gain = min(cause.gain * self.share, self.awaited)
                evidence += f", which is {format_share(self.share)} of the run."
                if gain < 0.9 * cause.gain * self.share:
                    evidence += f" The host waits for it in only {format_share(self.awaited)} of the run."
        figures = {"kernel_gain": cause.gain, "share": self.share, "file": file, "line": line}
        return Finding(
            rule=cause.rule,
            title=f"{self.short_name} {cause.title}",
            where=f"{PureWindowsPath(file).name}:{line} in {where}" if file else where,
            evidence=evidence,
            advice=cause.advice,
            gain=gain,
            call_path=(self.name,),
            figures={"kernel": self.name, **figures, **cause.figures},
        )

    def _line(self, weight: str) -> tuple[str | None, int | None]:
        """The user's line with most of the cause, or else with most of the time."""
        own = [row for row in self.lines if not is_library_file(row["file"])]
        for column in (weight, "samples"):
            if rows := [row for row in own if row[column]]:
                worst = max(rows, key=lambda row: row[column])
                return worst["file"], worst["line"]
        return None, None


def shapes_by_kernel(launches: pl.DataFrame) -> dict[str, list[tuple[float, Kernel]]]:
    time, count, key = pl.col("time"), pl.col("count"), ["name", *SHAPE]
    is_first = pl.int_range(pl.len()) == 0
    usual = time.filter(~is_first).max()
    held_up = (is_first & (time > _HELD_UP * usual) & (time > usual + _HELD_UP_S)).over(*key, "process")
    weight = pl.when(time.sum().over("name") > 0).then(time * count).otherwise(count).fill_null(0)
    table = launches.with_columns(held_up=held_up.fill_null(False), weight=weight)
    measured = [name for name in ("time", *MEASURES) if name not in SHAPE and launches[name].count()]
    table = table.group_by(*key, "held_up", maintain_order=True).agg(
        pl.col("weight").sum(), *map(_mean, measured)
    )
    unmeasured = dict.fromkeys(("time", *MEASURES))
    shapes = defaultdict(list)
    for row in table.with_columns(pl.col("weight") / pl.col("weight").sum().over("name")).iter_rows(
        named=True
    ):
        shapes[row["name"]].append((row["weight"], Kernel(unmeasured | row)))
    return shapes


def _mean(measure: str) -> pl.Expr:
    """Loads are shares of the time, so a long launch counts for more."""
    weight = pl.col("weight" if measure.endswith(("_load", "_stall")) else "count")
    weights = weight.filter(pl.col(measure).is_not_null()).sum()
    return pl.when(weights > 0).then((pl.col(measure) * weight).sum() / weights).alias(measure)


def _first_launch(first: Kernel, usual: Kernel) -> Cause:
    times = [format_seconds(kernel["time"]) for kernel in (first, usual)]
    return Cause(
        rule="slow-first-launch",
        title="is far slower in its first launch",
        evidence=f"That takes {times[0]}, and later ones {times[1]}. The gain is for halving the difference.",
        advice="Look for page faults on the first touch of its data: prefetch them, or allocate them on the "
        "GPU. In a longer run this matters less.",
        gain=max(1 - usual.get("time") / first.get("time", 1), 0) / 2,
    )
