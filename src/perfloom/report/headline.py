"""The words with which every form of the report opens."""

from collections.abc import Sequence

from perfloom.diagnose import Diagnosis
from perfloom.model import units

ACTIVITY_LABELS = {"computation": "computation", "mpi": "MPI", "idle": "idle", "startup": "start-up"}
NO_FINDING = "No finding: no rule sees anything worth fixing."
# What a summary holds, in the terminal, in Markdown and in a notebook.
FUNCTIONS_SHOWN = 5
FINDINGS_IN_FULL = 3
MOST_FINDINGS = 20
RUNS_IN_FULL = 2


def run_facts(diagnosis: Diagnosis) -> list[str]:
    info, top = diagnosis.info, diagnosis.top
    run_time = units.format_value(diagnosis.run_time, top.unit)
    facts = [
        f"{info.format or ''} {info.kind}".strip(),
        units.format_count(info.ranks, "rank"),
        run_time
        if (top.metric, top.unit) == ("time", units.SECONDS)
        else f"{top.metric} {run_time}{'' if top.unit else ' (unit unknown)'}",
    ]
    if info.messages:
        size = units.format_value(info.bytes_sent, units.BYTES)
        facts.append(f"{units.format_count(info.messages, 'message')} with {size}")
    if info.estimated:
        facts.append("call paths estimated from a call graph")
    return facts


def activity_shares(diagnosis: Diagnosis) -> dict[str, float]:
    """By label, without the activities that take no time."""
    sums = diagnosis.time_by_rank.drop("rank").sum().row(0, named=True)
    return {
        label: sums[name] / sums["total"]
        for name, label in ACTIVITY_LABELS.items()
        if sums[name] > 0 < sums["total"]
    }


def average_rank(diagnosis: Diagnosis) -> str:
    shares = [f"{units.format_share(share)} {label}" for label, share in activity_shares(diagnosis).items()]
    return f"The average rank: {', '.join(shares)}" if shares else "Nothing was measured."


def featured(diagnoses: Sequence[Diagnosis], most: int) -> Sequence[Diagnosis]:
    """All runs if they are few. Else the one with the most ranks, which has the findings on scaling."""
    return diagnoses if len(diagnoses) <= most else [max(diagnoses, key=lambda each: each.info.ranks)]
