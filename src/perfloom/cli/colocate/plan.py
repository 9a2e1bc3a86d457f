"""`perfloom colocate plan`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from perfloom.cli.colocate import options
from perfloom.cli.options import Json, Seed
from perfloom.cli.output import print_json, warn
from perfloom.cli.work import working


def plan(
    queue: Annotated[
        Path,
        typer.Argument(
            metavar="QUEUE.csv",
            readable=False,
            help="A row a run: job, and any of id, command, script, nodes, solo_s, time_limit_s, memory_gb.",
        ),
    ],
    model: options.ModelFile,
    nodes: Annotated[int, typer.Option("--nodes", metavar="N", min=1, help="How many nodes to plan for.")],
    jobs: options.JobsTable = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="PLAN.json", help="The file for `submit`.")
    ] = None,
    planner: Annotated[
        Literal["refill", "blossom", "greedy"],
        typer.Option("--planner", help="Refill each freed half of a node, or run fixed pairs."),
    ] = "refill",
    max_slowdown: options.MaxSlowdown = None,
    max_delay: options.MaxDelay = None,
    memory_gb: options.Memory = None,
    cores_per_node: options.Cores = None,
    spread: options.Spread = None,
    n: Annotated[int, typer.Option("-n", metavar="N", min=0, help="How many jobs to show; 0 for all.")] = 30,
    seed: Seed = 0,
    json: Json = False,
    threads: options.Threads = 1,
) -> None:
    """Decide which jobs of a queue share nodes, and in what order.

    Example: perfloom colocate plan queue.csv --model cluster.model --nodes 4 --max-slowdown 1.2 -o plan.json
    """
    with working(threads):
        from perfloom import colocate

        options.protect(output, queue, model, jobs)
        cluster = colocate.Cluster(nodes, memory_gb)
        rules = colocate.Rules(spread=spread, max_slowdown=max_slowdown, max_delay_s=max_delay)
    with working(threads, queue):
        table = colocate.read_jobs(jobs) if jobs else None
        waiting = colocate.read_queue(queue, table, cores_per_node=cores_per_node)
        found = colocate.plan(waiting, model, cluster, rules, jobs=table, planner=planner, seed=seed)
        if output:
            colocate.save_plan(found, output)
    warn(queue, found.warnings)
    if json:
        print_json({"makespan_s": found.makespan_s, **vars(found)})
        return
    from perfloom.report.terminal.colocation import plan_view
    from perfloom.report.terminal.parts import console

    console().print(plan_view(found, n or len(found.jobs), output))
