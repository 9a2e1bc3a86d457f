"""Findings that take runs of several sizes: the call paths that lose time as ranks are added."""

import re
from typing import Any

from perfloom.analysis.limits import ScalingLimits, scaling_limits
from perfloom.diagnose.subject import short_path
from perfloom.errors import UsageError
from perfloom.model.ensemble import Ensemble
from perfloom.model.finding import Finding
from perfloom.model.units import format_count, format_share, format_value
from perfloom.names import MPI_PATTERN, STARTUP_PATTERN, short_name

_MOST_FINDINGS = 5
_LEAST_GAIN = 0.02
# What costs little yet is still worth a finding if it is going to cost this much.
_LEAST_PREDICTED = 0.1

# The first pattern that the function's name matches gives the advice.
_ADVICE = (
    (
        STARTUP_PATTERN,
        "Starting and stopping MPI costs more with more ranks. Do more work in each launch, or use fewer "
        "ranks with more threads.",
    ),
    (
        rf"(?={MPI_PATTERN})(?i:.*(?:reduce|barrier|bcast|gather|scatter|alltoall|scan))",
        "Time in a collective is mostly waiting for the slowest rank, so look for load imbalance before it. "
        "Then call it less often, combine several calls, or overlap a non-blocking form with computation.",
    ),
    (
        MPI_PATTERN,
        "Check whether the partners of these calls are late. Then send fewer and larger messages, post "
        "receives early and compute meanwhile, and place neighbouring ranks on the same node.",
    ),
)
_COMPUTATION_ADVICE = {
    "strong": "This work does not shrink in step as ranks are added. Divide what is serial or repeated on "
    "every rank, and check whether the ranks of a node compete for memory bandwidth.",
    "weak": "This work grows as ranks are added. Look for loops or data over all ranks, and check whether "
    "the ranks of a node compete for memory bandwidth.",
}


def scaling_findings(ensemble: Ensemble, metric: str | None = None) -> tuple[Finding, ...]:
    """Gains are shares of the largest run. Empty unless one program ran on several rank counts."""
    try:
        limits = scaling_limits(ensemble, metric)
    except UsageError:
        return ()
    rows = limits.rows.sort("lost", descending=True, maintain_order=True)
    worthy = rows.filter((rows["lost"] >= _LEAST_GAIN) | (rows["predicted_lost"] >= _LEAST_PREDICTED))
    return tuple(
        _finding(limits, row, ensemble.tree.path(row["node"]))
        for row in worthy.head(_MOST_FINDINGS).to_dicts()
    )


def _finding(limits: ScalingLimits, row: dict[str, Any], path: tuple[str, ...]) -> Finding:
    smallest, largest = limits.sizes["size"][0], limits.sizes["size"][-1]
    first, last = (format_value(row[end], limits.unit) for end in ("first", "last"))
    ideal = format_value(row["first"] * smallest / largest, limits.unit) if limits.mode == "strong" else first
    evidence = (
        f"A rank spends {first} here on {format_count(smallest, 'rank')} and {last} on {largest:,}, where "
        f"perfect {limits.mode} scaling would leave {ideal}."
    )
    if row["predicted_lost"] is not None and row["predicted_lost"] > row["lost"]:
        evidence += (
            f" The model {row['model']} predicts {format_value(row['predicted'], limits.unit)} on "
            f"{limits.at:,.0f} ranks, a loss of {format_share(row['predicted_lost'])} of that run."
        )
    advice = (text for pattern, text in _ADVICE if re.search(pattern, row["name"]))
    return Finding(
        rule="scaling",
        title=f"{short_name(row['name'])} does not scale",
        where=short_path(path),
        evidence=evidence,
        advice=next(advice, _COMPUTATION_ADVICE[limits.mode]),
        gain=min(max(row["lost"], 0.0), 1.0),
        call_path=path,
        figures={
            "mode": limits.mode,
            "smallest": smallest,
            "largest": largest,
            "at": limits.at,
            **{name: row[name] for name in ("first", "last", "model", "error", "predicted")},
        },
    )
