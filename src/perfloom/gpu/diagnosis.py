"""One ranked list of fixes from a program's kernel reports and its timeline."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from perfloom.analysis.gpu_timeline import summarize
from perfloom.errors import UsageError
from perfloom.gpu import collecting, joining
from perfloom.gpu.collecting import MissingMetrics
from perfloom.gpu.inputs import Input, refusal, sorted_inputs
from perfloom.gpu.kernel_findings import Profiled, shapes_by_kernel
from perfloom.gpu.kernel_rules import roofline
from perfloom.gpu.static import combining
from perfloom.gpu.summaries import hot_kernels, shared_causes
from perfloom.gpu.timeline_rules import timeline_findings
from perfloom.gpu.timeline_rules.run import Run
from perfloom.model.finding import Finding, ranked
from perfloom.model.kernels import Kernels
from perfloom.model.trace import Trace
from perfloom.model.units import format_count

_POSITION = pl.Schema({"bound": pl.String, "limit": pl.String, "load": pl.Float64, "intensity": pl.Float64})
_WORTH_PROFILING = 0.01
_MOST_TO_PROFILE = 10


@dataclass(frozen=True, kw_only=True)
class GpuDiagnosis:
    """`kernels` has `name`, `short_name`, `label`, `launches`, `total_s` and `share` of the run, the
    costliest first, and the roofline position: `bound`, the busiest unit as `limit`, its `load`, and
    `intensity`. For binaries alone it has the columns of an `Inspection`, and null launches and times.

    A finding on one kernel has its full name as `call_path[0]`. Its `figures` hold `kernel_gain`, the
    share of that kernel's time that the fix saves, and `file` and `line` where those are known.
    """

    kernels: pl.DataFrame
    findings: tuple[Finding, ...]  # largest gain first
    run_time_s: float | None = None  # the timeline's, or else the sum of the kernels
    has_timeline: bool = False
    missing: MissingMetrics | None = None
    warnings: tuple[str, ...] = ()


def diagnose(
    inputs: Input | Iterable[Input], *, sources: Sequence[str | os.PathLike[str]] = ()
) -> GpuDiagnosis:
    """Takes the kernel reports and the timeline of one program, as paths or as `read` gives them.

    Its CUDA binaries add source lines, and findings of their own: see `inspect`, which takes `sources`.
    """
    inspections, recordings = combining.split_inputs(inputs, sources)
    if inspections and not recordings:
        return GpuDiagnosis(
            kernels=combining.compiled_kernels(inspections),
            findings=tuple(combining.compiled_findings(inspections)),
            warnings=combining.doubts(inspections),
        )
    reports, trace = sorted_inputs(recordings)
    try:
        measured = diagnose_recordings(reports, trace)
    except UsageError as error:
        raise refusal(trace or reports[0], str(error)) from None
    if not inspections:
        return measured
    findings, warnings = combining.combine(measured.kernels, measured.findings, inspections)
    return replace(measured, findings=ranked(findings), warnings=(*measured.warnings, *warnings))


def diagnose_recordings(reports: Sequence[Kernels], trace: Trace | None) -> GpuDiagnosis:
    run = Run(trace, summarize(trace)) if trace else None
    launches, lines, warnings = _measured(reports, run)
    table = joining.totals(launches, run)
    table = table.with_columns(short_name=pl.Series(joining.distinct_names(table), dtype=pl.String))
    shapes = {} if launches is None else shapes_by_kernel(launches)
    profiled = {
        name: Profiled(name, short, share, awaited, shapes[name], lines.get(name, ()))
        for name, short, share, awaited in table.select("name", "short_name", "share", "awaited").iter_rows()
        if name in shapes
    }
    findings = [finding for kernel in profiled.values() for finding in kernel.findings()]
    findings += shared_causes(findings, {name: kernel.short_name for name, kernel in profiled.items()})
    counted = [name for name, it in profiled.items() if it.causes or it.has_counters]
    own, vendor = table.filter(work="compute"), _vendor(reports, trace)
    findings += timeline_findings(run) if run else []
    everything = partial(collecting.command, vendor, checks=collecting.lacking(None))
    findings += hot_kernels(own.filter(~pl.col("name").is_in(counted)), everything)
    positions = [_position(profiled.get(name)) for name in table["name"]]
    recorded = [*reports, *([trace] if trace else [])]
    return GpuDiagnosis(
        kernels=table.select("name", "short_name", "label", "launches", "total_s", "share").hstack(
            pl.DataFrame(positions, _POSITION, orient="row")
        ),
        findings=ranked(findings),
        run_time_s=run.time if run else _sum_if_known(table["total_s"]),
        has_timeline=run is not None,
        missing=_missing(own, profiled, vendor),
        warnings=(
            *(f"{it.path}: {text}" for it in recorded for text in it.warnings if _holds(text, launches)),
            *warnings,
        ),
    )


def _measured(
    reports: Sequence[Kernels], run: Run | None
) -> tuple[pl.DataFrame | None, dict[str, list[dict[str, object]]], list[str]]:
    """The launches and the source lines, under the timeline's names for the kernels, and warnings."""
    if not reports:
        return None, {}, []
    launches, renamed, warnings = joining.all_launches(reports), {}, []
    if run:
        renamed = joining.matching(launches["name"], run.timeline.kernels["name"])
        if strays := launches["name"].n_unique() - len(renamed):
            warnings.append(
                f"the timeline lacks {format_count(strays, 'profiled kernel')}, whose gains are unknown"
            )
    lines = defaultdict(list)
    for row in pl.concat(report.lines for report in reports).iter_rows(named=True):
        lines[renamed.get(row["name"], row["name"])].append(row)
    return launches.with_columns(pl.col("name").replace(renamed)), lines, warnings


def _sum_if_known(times: pl.Series) -> float | None:
    return None if times.has_nulls() else float(times.sum())


def _holds(warning: str, launches: pl.DataFrame | None) -> bool:
    """One report may have the durations that another lacks."""
    return not warning.startswith("the duration of") or launches is None or launches["time"].has_nulls()


def _position(kernel: Profiled | None) -> tuple[str | None, str | None, float | None, float | None]:
    if kernel is None:
        return None, None, None, None
    typical = kernel.typical
    return (
        roofline.bound(typical),
        typical.limit,
        typical.load if typical.limit else None,
        roofline.intensity(typical),
    )


def _vendor(reports: Sequence[Kernels], trace: Trace | None) -> str:
    if reports:
        return str(reports[0].metadata.get("vendor"))
    return "AMD" if trace and trace.frames["name"].str.contains(r"^hip[A-Z]").any() else "NVIDIA"


def _missing(kernels: pl.DataFrame, profiled: dict[str, Profiled], vendor: str) -> MissingMetrics | None:
    costly = kernels.filter(pl.col("share").fill_null(1) >= _WORTH_PROFILING).head(_MOST_TO_PROFILE)
    lacking = {
        (name, short): checks
        for name, short in costly.select("name", "short_name").iter_rows()
        if (checks := collecting.lacking(profiled[name].typical if name in profiled else None))
    }
    if not lacking:
        return None
    names, shorts = zip(*lacking, strict=True)
    every = collecting.in_order({check for each in lacking.values() for check in each})
    return MissingMetrics(every, shorts, collecting.command(vendor, names, every))
