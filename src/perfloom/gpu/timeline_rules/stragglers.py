"""A GPU that the others wait for."""

from collections.abc import Iterator

from perfloom.gpu.timeline_rules.run import Run
from perfloom.model.finding import Finding
from perfloom.model.units import format_ranks, format_seconds


def find(run: Run) -> Iterator[Finding]:
    table = run.timeline.stragglers
    if table is None or not table["straggler"].any():
        return
    marked = table.filter("straggler")
    worst, ranks = marked.row(0, named=True), tuple(marked["rank"].drop_nulls().unique().sort())
    gpu = f"GPU {worst['device']}" + ("" if worst["rank"] is None else f" of rank {worst['rank']}")
    compute, waiting, excess = worst["compute_s"], worst["waiting_s"], worst["excess_s"]
    average = format_seconds(run.mean["compute_s"])
    evidence = f"{gpu} computes for {format_seconds(compute)}, and the average for {average}."
    if waiting is not None:
        evidence += f" It waits in communication for {format_seconds(waiting)}, and the average for "
        evidence += f"{format_seconds(waiting + excess)}, so it comes last."
    advice = "Its GPU is not the slow part. Look at its host: input, logging, or a busy or distant core."
    if compute - run.mean["compute_s"] >= excess / 2:
        advice = "Give it less work, or check whether this GPU is throttled or shared."
    yield Finding(
        rule="gpu-straggler",
        title=f"The other GPUs wait for {format_ranks(ranks, most_ranges=3) if len(ranks) > 1 else gpu}",
        where=gpu,
        evidence=evidence,
        advice=advice,
        gain=run.share(excess),
        ranks=ranks,
        figures={"device": worst["device"], "compute": compute, "waiting": waiting, "excess": excess},
    )
