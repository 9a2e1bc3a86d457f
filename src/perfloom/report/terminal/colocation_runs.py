"""Jobs that really ran, or are about to: measurements, submitted plans, and what a watcher releases."""

import shlex
import time
from collections import Counter
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType

from perfloom.model.units import format_count, format_ranks, format_share
from perfloom.report.colocation import duration
from perfloom.report.terminal.parts import facts, plain, table
from perfloom.report.text import printable

if TYPE_CHECKING:
    from perfloom.colocate import Measurement, Submission
    from perfloom.colocate.slurm.watching import Round

_NAMED_HOSTS = 3


def measurement_view(found: "Measurement") -> RenderableType:
    grid = table("Job", "Beside", ">Alone", ">Together", ">Slowdown", ">Noise")
    for it in found.pairs:
        noise = "-" if it.noise is None else f"±{format_share(it.noise)}"
        times = duration(it.solo_s), duration(it.corun_s), f"{it.slowdown:.2f}×", noise
        grid.add_row(plain(it.job), plain(it.partner), *times)
    rows = [
        ("CPUs", " beside ".join(format_ranks(half).partition(" ")[2] for half in found.halves)),
        ("Timed", format_count(found.runs, "run") + f", and {found.resumed:,} before" * bool(found.resumed)),
        ("Counters", ", ".join(found.counters) or "none"),
        ("Written to", f"jobs.csv and pairs.csv in {found.folder}"),
    ]
    return Group(grid, "", facts(rows)) if found.pairs else facts(rows)


def submission_view(found: "Submission", count: int) -> RenderableType:
    if found.dry_run:
        commands = [plain(shlex.join(job.command)) for job in found.jobs if job.command]
        return Group(*commands, plain(f"# {format_count(len(commands), 'job')} would be submitted", "dim"))
    grid = table("Job", ">Slurm id", "State", "Nodes", ">Limit", ">Took", "*Planned beside")
    # Of a long plan, failures matter most, and then the jobs that have not ended.
    ranked = sorted(found.jobs, key=lambda job: (job.state == "completed", not job.ended))
    shown = {job.id for job in ranked[:count]}
    for job in (it for it in found.jobs if it.id in shown):
        detail = job.reason or (job.exit_status and f"status {job.exit_status}")
        grid.add_row(
            plain(job.id),
            plain(job.slurm_id or "-"),
            plain(
                job.state + f" ({detail})" * bool(detail),
                "red" if job.ended and job.state != "completed" else "",
            ),
            plain(_hosts(job.hosts)),
            f"{job.time_limit_min:,} min" if job.time_limit_min else "-",
            duration(job.end - job.start) if job.start and job.end else "-",
            plain(", ".join(job.partners)) if job.partners else plain("alone", "dim"),
        )
    states = Counter(job.state for job in found.jobs)
    rows = [
        (
            "Submitted",
            f"{found.submitted:,} of {format_count(len(found.jobs), 'job')} now, to {found.partition}",
        ),
        ("States", ", ".join(f"{count:,} {state}" for state, count in states.items())),
        *[("Learnt", f"{format_count(found.pairs_added, 'row')} for the table of pairs")]
        * bool(found.pairs_added),
        ("Records", found.state),
    ]
    more = [plain(f"and {len(found.jobs) - count:,} more; -n 0 shows all", "dim")] * (len(found.jobs) > count)
    return Group(grid, *more, "", facts(rows))


def round_lines(done: "Round") -> list[str]:
    """For a log."""
    lines = []
    for job in done.released:
        where = (
            f"{'alone on' if job.alone else 'on half of'} {_hosts(job.hosts)}"
            if job.hosts
            else "left to Slurm"
        )
        after = f", after {', '.join(job.after)}" * bool(job.after)
        limit = f", limit now {job.time_limit_min} min" * bool(job.time_limit_min)
        lines.append(f"{job.slurm_id} {job.job}: {where}{after}{limit}" + f" ({job.note})" * bool(job.note))
    lines += [f"added {format_count(done.pairs_added, 'row')} to the table of pairs"] * bool(done.pairs_added)
    return [f"{time.strftime('%F %T')}  {printable(line)}" for line in lines]


def _hosts(hosts: tuple[str, ...]) -> str:
    return ",".join(hosts[:_NAMED_HOSTS]) + f" +{len(hosts) - _NAMED_HOSTS}" * (len(hosts) > _NAMED_HOSTS)
