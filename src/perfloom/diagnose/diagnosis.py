"""One run's findings, with the tables that a report shows beside them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from perfloom import analysis, progress
from perfloom.analysis.gpu_labels import kernel_labels
from perfloom.analysis.ranks import RankCosts, rank_table
from perfloom.diagnose.pairing import with_their_reports
from perfloom.diagnose.rules import RULES, gpu
from perfloom.diagnose.subject import Subject
from perfloom.errors import InputError, UsageError
from perfloom.model.display import Displayed
from perfloom.model.finding import Finding, ranked
from perfloom.model.kernels import Kernels
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace, as_profile

if TYPE_CHECKING:
    from perfloom.gpu import GpuDiagnosis

_SAMPLED_TIME = "sampled time"


@dataclass(frozen=True, kw_only=True)
class Diagnosis(Displayed):
    info: analysis.Info
    findings: tuple[Finding, ...]  # largest gain first
    run_time: float  # of the slowest rank, in the unit of `top`
    top: analysis.Top  # all functions
    time_by_rank: pl.DataFrame
    comm_matrix: pl.DataFrame | None  # None without messages
    profile: Profile
    gpu: "GpuDiagnosis | None" = None  # its findings are among the others
    trace: Trace | None = None
    kernel_reports: tuple[Kernels, ...] = ()


def run(data: Profile | Trace, metric: str | None = None, *, kernels: Sequence[Kernels] = ()) -> Diagnosis:
    """`metric` is the cost to save; by default, time. `kernels` are reports on the same program's kernels."""
    costs = RankCosts.of(data, metric) if metric else _telling_costs(data)
    subject = Subject(data, costs, kernels)
    rules = (gpu.find,) if isinstance(data, Kernels) and subject.gpu else RULES
    top = analysis.top(data, costs.metric.name, n=0)
    labels = subject.gpu.kernels.select("name", "label") if subject.gpu else kernel_labels(data)
    if labels["label"].count():
        top = replace(top, rows=top.rows.join(labels, "name", "left", maintain_order="left"))
    info = analysis.info(data)
    return Diagnosis(
        info=info,
        findings=ranked(finding for rule in rules if costs.run_time > 0 for finding in rule(subject)),
        run_time=costs.run_time,
        top=top,
        time_by_rank=rank_table(costs),
        comm_matrix=_comm_matrix(data),
        profile=as_profile(data),
        gpu=subject.gpu,
        trace=subject.trace,
        kernel_reports=tuple(each for each in (data, *kernels) if isinstance(each, Kernels)),
    )


def run_all(runs: Iterable[Profile | Trace], metric: str | None = None) -> tuple[Diagnosis, ...]:
    """Where the runs are of one program on several rank counts, the largest also gets findings on scaling.

    Kernel reports beside their program's timeline become part of its diagnosis.
    """
    paired = with_their_reports(list(runs))
    listed = [data for data, _ in paired]
    diagnoses = []
    for data, reports in progress.track(paired, len(listed), "Diagnosing"):
        try:
            diagnoses.append(run(data, metric, kernels=reports))
        except UsageError as error:
            raise InputError(data.path, str(error)) if data.path else error from None
    if len({each.info.ranks for each in diagnoses}) > 1 and not any(isinstance(it, Kernels) for it in listed):
        from perfloom.diagnose.scaling import scaling_findings
        from perfloom.model.ensemble import Ensemble

        largest = max(range(len(listed)), key=lambda at: diagnoses[at].info.ranks)
        findings = (*diagnoses[largest].findings, *scaling_findings(Ensemble(listed), metric))
        diagnoses[largest] = replace(diagnoses[largest], findings=ranked(findings))
    return tuple(diagnoses)


def _telling_costs(data: Profile | Trace) -> RankCosts:
    """The default metric's, unless few functions were timed and samples tell where the time goes."""
    costs = RankCosts.of(data)
    in_roots = costs.mean_by_node[costs.tree.parent < 0].sum()
    sampled = any(metric.name == _SAMPLED_TIME for metric in costs.profile.metrics)
    return RankCosts.of(data, _SAMPLED_TIME) if sampled and costs.share(in_roots) > 0.5 else costs


def _comm_matrix(data: Profile | Trace) -> pl.DataFrame | None:
    try:
        return analysis.comm_matrix(data) if isinstance(data, Trace) else None
    except UsageError:
        return None
