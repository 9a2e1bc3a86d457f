"""Findings on several kernels at once: a cause that small ones share, and costly ones not yet profiled."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import polars as pl

from perfloom.gpu.timeline_rules.run import LEAST_GAIN
from perfloom.model.finding import Finding
from perfloom.model.units import format_count, format_seconds, format_share

_SMALL_SHARE = 0.1
_LEAST_KERNELS = 3
_NAMES_SHOWN = 3
_KERNELS_IN_A_GROUP = 10
# Without counters nothing says how much faster a kernel can be made, so the gain assumes a modest success.
_FASTER = 0.2


def shared_causes(findings: Sequence[Finding], short_names: dict[str, str]) -> Iterator[Finding]:
    by_rule = defaultdict(list)
    for finding in findings:
        if finding.gain and finding.figures["share"] <= _SMALL_SHARE * (1 + 1e-9):
            by_rule[finding.rule].append(finding)
    for rule, group in by_rule.items():
        if len(group) < _LEAST_KERNELS:
            continue
        group.sort(key=lambda finding: -(finding.gain or 0))
        names, share = [it.call_path[0] for it in group], sum(it.figures["share"] for it in group)
        yield Finding(
            rule=rule,
            title=f"{len(group):,} small kernels share one cause: {rule.replace('-', ' ')}",
            where=_listed([short_names[name] for name in names]),
            evidence=f"Together they are {format_share(share)} of the run. The gain is the sum of theirs, of "
            f"which the largest is {format_share(group[0].gain)}: {group[0].title}.",
            advice=group[0].advice,
            gain=min(sum(finding.gain or 0 for finding in group), 1),
            figures={"kernels": names, "share": share},
        )


def hot_kernels(kernels: pl.DataFrame, command: Callable[[Sequence[str]], str]) -> Iterator[Finding]:
    """Kernels that are each too small to mention make one finding together."""
    kernels = kernels.drop_nulls("waited").sort("waited", descending=True, maintain_order=True)
    large = kernels.filter(_FASTER * pl.col("waited") >= LEAST_GAIN).head(_NAMES_SHOWN)
    for group in large.iter_slices(1) if large.height else kernels.head(_KERNELS_IN_A_GROUP).iter_slices():
        launches, time, share, waited = group.select("launches", "total_s", "share", "waited").sum().row(0)
        what = (
            f"the kernel {group['short_name'][0]}"
            if group.height == 1
            else f"the {group.height} costliest kernels"
        )
        waits = f", and the host waits for them in {format_share(waited)} of the run" * (waited < 0.9 * share)
        if _FASTER * waited >= LEAST_GAIN:
            yield Finding(
                rule="gpu-hot-kernel",
                title=f"{format_share(share)} of the run is spent in {what}",
                where=_listed(group["short_name"].to_list()),
                evidence=f"{format_count(launches, 'run')} in all, of {format_seconds(time / launches)} "
                f"each{waits}. Without counters, the gain is for saving a fifth.",
                advice=f"See which hardware limit is met: {command(group['name'].to_list())}",
                gain=_FASTER * min(waited, 1),
                call_path=(group["name"][0],),
                figures={"launches": launches, "time": time, "share": share},
            )


def _listed(names: Sequence[str]) -> str:
    return "; ".join(names[:_NAMES_SHOWN]) + "; …" * (len(names) > _NAMES_SHOWN)
