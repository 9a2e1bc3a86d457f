"""What the terminal and the page both say about a simulation."""

from typing import TYPE_CHECKING

from perfloom.model.units import format_count, format_seconds, format_share

if TYPE_CHECKING:
    from perfloom.colocate import Cluster, Simulation

POLICIES = {
    "exclusive": "exclusive FIFO",
    "blind": "blind sharing",
    "greedy": "greedy pairs",
    "blossom": "blossom pairs",
    "refill": "refill (default)",
    "oracle": "refill, told the truth",
}
HEADINGS = ("Makespan", "Gain", "Turnaround", "Wait", "Utilisation", "Worst slowdown")


def duration(seconds: float) -> str:
    """Queues take hours, which are hard to read in seconds."""
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.3g} {unit}" if seconds < 999 * size else f"{seconds / size:,.0f} {unit}"
    return format_seconds(seconds)


def cluster_facts(cluster: "Cluster", spread: bool) -> str:
    how = "halves of twice as many nodes" if spread else "half of each of its nodes"
    return f"{format_count(cluster.nodes, 'node')}; a job that shares takes {how}"


def scope(found: "Simulation") -> str:
    count = len(found.queues) // len(found.policies)
    jobs = format_count(len(found.jobs) // len(found.policies), "job")
    queues = jobs if count == 1 else f"{count:,} queues of {jobs}"
    return f"{queues} on {cluster_facts(found.cluster, found.spread)}"


def verdict(found: "Simulation") -> str:
    """Where jobs arrive over time, the last arrival all but fixes the makespan."""
    arriving = found.jobs["submit_s"].n_unique() > 1
    time = dict(found.policies.select("policy", "turnaround_s" if arriving else "makespan_s").iter_rows())
    changes = (time[policy] / time["exclusive"] - 1 for policy in ("refill", "blind"))
    plan, blind = (f"{abs(change):.1%} {'longer' if change > 0 else 'shorter'}" for change in changes)
    what = "mean turnaround" if arriving else "makespan"
    return f"The plan's {what} is {plan} than under exclusive FIFO, and blind sharing's {blind}"


def policy_rows(found: "Simulation") -> list[tuple[str, ...]]:
    """Each policy's name, and its cells under `HEADINGS`."""
    return [
        (
            POLICIES[row["policy"]],
            duration(row["makespan_s"]),
            f"{row['gain']:.1%}",
            duration(row["turnaround_s"]),
            duration(row["wait_s"]),
            format_share(row["utilisation"]),
            f"{row['worst_slowdown']:.2f}×",
        )
        for row in found.policies.iter_rows(named=True)
    ]
