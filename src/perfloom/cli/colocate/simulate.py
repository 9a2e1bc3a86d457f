"""`perfloom colocate simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from perfloom.cli.colocate import options
from perfloom.cli.options import Json, Page, Seed
from perfloom.cli.output import print_json, warn
from perfloom.cli.protection import check_page
from perfloom.cli.work import working


def simulate(
    pairs: options.PairsTable,
    queue: Annotated[
        Path | None,
        typer.Argument(
            metavar="QUEUE",
            readable=False,
            help="A table as for `plan`, or an SWF log. [default: each job once]",
        ),
    ] = None,
    jobs: options.JobsTable = None,
    model: Annotated[
        Path | None,
        typer.Option(
            "--model", metavar="MODEL", help="What the planners believe. [default: each application left out]"
        ),
    ] = None,
    partners: Annotated[
        int,
        typer.Option("--partners", metavar="N", min=0, help="Without --model, the co-runs known of a job."),
    ] = 3,
    nodes: Annotated[
        int | None,
        typer.Option(
            "--nodes", metavar="N", min=1, help="[default: the log's, or the fewest that allow sharing]"
        ),
    ] = None,
    first: Annotated[
        int | None, typer.Option("--first", metavar="N", min=1, help="Take only the queue's first jobs.")
    ] = None,
    draw: Annotated[
        int | None, typer.Option("--draw", metavar="N", min=1, help="Draw this many of the jobs at random.")
    ] = None,
    queues: Annotated[int, typer.Option("--queues", metavar="N", min=1, help="How often to --draw.")] = 1,
    output: Page = None,
    max_slowdown: options.MaxSlowdown = None,
    max_delay: options.MaxDelay = None,
    memory_gb: options.Memory = None,
    cores_per_node: options.Cores = None,
    spread: options.Spread = None,
    seed: Seed = 0,
    json: Json = False,
    threads: options.Threads = 1,
) -> None:
    """Compare exclusive FIFO, blind sharing and the planners, with the measured pairs as the truth.

    Example: perfloom colocate simulate queue.csv --jobs jobs.csv --pairs pairs.csv --nodes 4 -o gantt.html
    """
    if output:
        check_page(output, [queue, pairs, jobs, model])
    with working(threads):
        from perfloom import colocate

        rules = colocate.Rules(spread=spread, max_slowdown=max_slowdown, max_delay_s=max_delay)
        workload = colocate.Workload(
            queue, first=first, draw=draw, queues=queues, cores_per_node=cores_per_node
        )
    with working(threads, queue or pairs):
        found = colocate.simulate_workload(
            workload,
            jobs,
            pairs,
            model,
            rules,
            nodes=nodes,
            memory_gb=memory_gb,
            partners=partners,
            seed=seed,
        )
        if output:
            from perfloom.report.page.colocation import write_simulation_page

            write_simulation_page(found, output)
    warn(queue or pairs, found.warnings)
    if json:
        print_json({"gap_closed": found.gap_closed, **vars(found)})
        return
    from perfloom.report.terminal.colocation import simulation_view
    from perfloom.report.terminal.parts import console

    console().print(simulation_view(found, output))
