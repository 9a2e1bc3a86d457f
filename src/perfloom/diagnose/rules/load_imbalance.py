"""Call paths in which some ranks compute longer, while the others wait."""

from collections.abc import Iterator

from perfloom.analysis.imbalance import Imbalance
from perfloom.diagnose.replayed import LEAST_GAIN, MOST_FINDINGS, Blame
from perfloom.diagnose.subject import Subject
from perfloom.model.finding import Finding
from perfloom.model.units import format_ranks


def find(subject: Subject) -> Iterator[Finding]:
    if subject.replayed:
        for imbalance, gain, blame in subject.replayed.imbalances:
            yield _finding(subject, imbalance, gain, blame)
        return
    # A summary's run time is that of the mean rank, and the slowest one may be known to take longer.
    run_time = max([subject.costs.run_time, *(imbalance.most for imbalance in subject.imbalances)])
    for imbalance in subject.imbalances[:MOST_FINDINGS]:
        # Ranks that do other work meanwhile do not wait, so evening this out would save nothing.
        saved = min(imbalance.excess, subject.waiting) if subject.records_mpi else imbalance.excess
        if saved / run_time >= LEAST_GAIN:
            yield _finding(subject, imbalance, saved / run_time, None)


def _finding(subject: Subject, imbalance: Imbalance, gain: float, blame: Blame | None) -> Finding:
    name, outliers = subject.name(imbalance.node), imbalance.outliers
    slowest = f"Rank {outliers[0]}" if outliers else "The slowest rank"
    evidence = (
        f"{slowest} computes here for {subject.amount(imbalance.most)}, "
        f"{imbalance.most / imbalance.mean:.2f} times the mean of {subject.amount(imbalance.mean)}."
    )
    if not subject.records_mpi:
        evidence += " No MPI calls were recorded, so this may be waiting and not work."
    if blame and blame.time:
        evidence += f" {subject.felt(blame)}"
    late_sender = blame is not None and blame.kind == "late_sender"
    advice = "Divide this work more evenly"
    if outliers:
        advice += f": give {format_ranks(outliers)} less of it, or check for a slow or shared node."
    else:
        advice += ". The file has no values by rank; record those to see which ranks are slow."
    return Finding(
        rule="load-imbalance",
        title=f"Load imbalance in {name}"
        + (f" on {format_ranks(outliers, most_ranges=3)}" if outliers else "")
        + ", whose messages come late" * late_sender,
        where=subject.where(imbalance.node),
        evidence=evidence + subject.caveat,
        advice=advice,
        gain=gain,
        call_path=subject.costs.tree.path(imbalance.node),
        ranks=outliers,
        figures={"mean": imbalance.mean, "max": imbalance.most, **(blame.figures if blame else {})},
    )
