"""`perfloom colocate submit`."""

import os
import shlex
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perfloom.cli.colocate import options
from perfloom.cli.options import Json
from perfloom.cli.output import complain, print_json, warn
from perfloom.cli.work import working
from perfloom.errors import UsageError

if TYPE_CHECKING:
    from perfloom.colocate import Submission
    from perfloom.colocate.slurm.watching import Round


def submit(
    plan: Annotated[
        Path | None, typer.Argument(metavar="[PLAN.json]", readable=False, help="A file that `plan` wrote.")
    ] = None,
    partition: Annotated[
        str | None, typer.Option("--partition", "-p", metavar="NAME", help="[default: Slurm's default]")
    ] = None,
    nodelist: Annotated[
        str | None,
        typer.Option("--nodelist", "-w", metavar="NODES", help="As in n[01-04]. [default: idle ones first]"),
    ] = None,
    sbatch: Annotated[
        str,
        typer.Option("--sbatch", metavar="OPTIONS", help="For every job, as in '--account=abc --qos=long'."),
    ] = "",
    state: Annotated[
        Path | None,
        typer.Option(
            "--state", metavar="DIR", help="For records; the nodes must see it. [default: PLAN.slurm]"
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check all, and print the sbatch commands.")
    ] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Return when all jobs have ended.")] = False,
    pairs: Annotated[
        Path | None,
        typer.Option(
            "--pairs", metavar="P.csv", readable=False, help="Add finished jobs' times to this table."
        ),
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Instead of a plan: plan held jobs as they arrive, until stopped.")
    ] = False,
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", readable=False, help="For --watch, from `train`."),
    ] = None,
    jobs: options.JobsTable = None,
    max_slowdown: options.MaxSlowdown = None,
    max_delay: options.MaxDelay = None,
    poll: Annotated[
        float | None,
        typer.Option("--poll", metavar="SECONDS", help="Between looks at the queue. [default: 10]"),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Look at the queue once, as from cron.")] = False,
    all_users: Annotated[
        bool, typer.Option("--all-users", help="Watch everyone's jobs, as an operator.")
    ] = False,
    lua: Annotated[
        bool, typer.Option("--lua", help="Print a job_submit.lua that holds jobs for --watch.")
    ] = False,
    n: Annotated[int, typer.Option("-n", metavar="N", min=0, help="How many jobs to show; 0 for all.")] = 30,
    json: Json = False,
    threads: options.Threads = 1,
) -> None:
    """Run a plan on Slurm. Run it again to finish an interrupted submission, or to see how the jobs stand.

    Example: perfloom colocate submit plan.json --partition compute --wait --pairs pairs.csv
    """
    if (plan is not None) + watch + lua != 1:
        raise UsageError("give one of PLAN.json, --watch and --lua")
    if not plan:
        _refuse("need a plan", sbatch=sbatch, state=state, dry_run=dry_run, wait=wait)
    if not watch:
        limits = {"max_slowdown": max_slowdown, "max_delay": max_delay, "poll": poll}
        _refuse("need --watch", model=model, jobs=jobs, once=once, all_users=all_users, **limits)
    elif not model:
        raise UsageError("--watch needs --model")
    # The limit on threads is for perfloom alone. The jobs get the user's own environment.
    env = dict(os.environ)
    with working(threads):
        from perfloom import colocate

        options.protect(pairs, plan, model, jobs)
        found = plan and colocate.submit(
            colocate.load_plan(plan),
            state or plan.with_name(f"{plan.name.removesuffix('.json')}.slurm"),
            partition=partition,
            nodelist=nodelist,
            sbatch=_words(sbatch),
            dry_run=dry_run,
            wait=wait,
            pairs=pairs,
            env=env,
        )
    if found:
        warn(plan, found.warnings)
        _show(found, n or len(found.jobs), json)
    elif model:
        rounds = colocate.watch(
            model,
            colocate.Rules(max_slowdown=max_slowdown, max_delay_s=max_delay),
            jobs=jobs,
            partition=partition,
            nodelist=nodelist,
            all_users=all_users,
            pairs=pairs,
            poll_s=10 if poll is None else poll,
        )
        _follow(islice(rounds, 1 if once else None), json)
    elif json:
        print_json({"job_submit_lua": colocate.job_submit_lua()})
    else:
        print(colocate.job_submit_lua(), end="")


def _refuse(cause: str, **given: object) -> None:
    names = [
        f"--{name.replace('_', '-')}"
        for name, it in given.items()
        if it is not None and it is not False and it != ""
    ]
    if names:
        raise UsageError(f"these options {cause}: {', '.join(names)}")


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"--sbatch has {str(error).lower()}") from None


def _show(found: "Submission", count: int, json: bool) -> None:
    if json:
        print_json(found)
        return
    from perfloom.report.terminal.colocation_runs import submission_view
    from perfloom.report.terminal.parts import console

    console().print(submission_view(found, count), soft_wrap=found.dry_run)


def _follow(rounds: "Iterable[Round]", json: bool) -> None:
    """Being stopped is how watching ends, and only then is the JSON document complete."""
    from perfloom.report.terminal.colocation_runs import round_lines

    released: list[object] = []
    added = 0
    with suppress(KeyboardInterrupt):
        for done in rounds:
            released += done.released * json
            added += done.pairs_added
            for warning in done.warnings:
                complain(f"warning: {warning}")
            for line in round_lines(done):
                print(line, file=sys.stderr if json else sys.stdout, flush=True)
    if json:
        print_json({"released": released, "pairs_added": added})
