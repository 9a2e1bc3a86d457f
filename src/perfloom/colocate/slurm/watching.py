"""Plans held jobs as they arrive, and learns from those that finish."""

import math
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import resources

import numpy as np

from perfloom.colocate.model import Model, Slowdowns
from perfloom.colocate.model_file import load_model
from perfloom.colocate.planning import Rules
from perfloom.colocate.slurm import arrivals, client
from perfloom.colocate.slurm.arrivals import Dispatcher, ReleasedJob
from perfloom.colocate.slurm.client import Listed
from perfloom.colocate.slurm.feedback import Run, coruns_of
from perfloom.colocate.slurm.partitions import read_partition
from perfloom.colocate.training import Table, jobs_table
from perfloom.colocate.updates import add_pairs, check_pairs
from perfloom.errors import PerfloomError, UsageError

_SHORTEST_S = 10  # Slurm counts whole seconds


@dataclass(frozen=True)
class Round:
    released: tuple[ReleasedJob, ...] = ()
    pairs_added: int = 0
    warnings: tuple[str, ...] = ()


def job_submit_lua() -> str:
    """A filter for slurmctld that hands jobs over to `watch`."""
    return resources.files(__package__).joinpath("job_submit.lua").read_text()


def watch(
    model: Model | str | os.PathLike[str],
    rules: Rules | None = None,
    *,
    jobs: Table | None = None,
    partition: str | None = None,
    nodelist: str | None = None,
    all_users: bool = False,
    pairs: str | os.PathLike[str] | None = None,
    poll_s: float = 10,
) -> Iterator[Round]:
    """While it is iterated, looks at the queue every `poll_s` and releases all jobs that wait.

    A job is handed over by `sbatch --hold --comment=colocate`, and the model knows it by its name.
    `all_users` is for an operator of Slurm. Finished jobs are added to the table `pairs`.
    """
    if not 0 < poll_s < math.inf:
        raise UsageError(f"the time between looks must be above 0 seconds, not {poll_s:g}")
    if pairs is not None:
        check_pairs(pairs)
    # A job that Slurm has already keeps its number of nodes.
    rules = replace(rules or Rules(), spread=False)
    watcher = _Watcher(load_model(model), jobs, rules, partition, nodelist, all_users, pairs)
    yield replace(first := watcher.look(), warnings=(*watcher.doubts, *first.warnings))
    while True:
        try:
            time.sleep(poll_s)
        except KeyboardInterrupt:
            yield watcher.look()  # for the jobs that arrived during the pause
            raise
        try:
            done = watcher.look()
        except PerfloomError as error:  # a controller that restarts, say
            done = Round(warnings=(str(error),))
        yield done


class _Watcher:
    def __init__(
        self,
        model: Model,
        jobs: Table | None,
        rules: Rules,
        partition: str | None,
        nodelist: str | None,
        all_users: bool,
        pairs: str | os.PathLike[str] | None,
    ) -> None:
        found = read_partition(partition)
        found.check_open()
        self._hosts = client.host_names(nodelist) if nodelist else None
        found.check_sharing(found.named(self._hosts) if self._hosts else found.alike())
        self.doubts, self._partition, self._rules, self._pairs = found.doubts, found.name, rules, pairs
        self._filters = [f"--partition={found.name}", *["--me"] * (not all_users)]
        table = jobs_table(jobs)
        self._solo_s = dict(model.facts([], table).select("job", "solo_s").iter_rows())
        self._slowdowns = _known(model.slowdowns(list(self._solo_s), table))
        self._runs: dict[str, Run] = {}  # for as long as a job that met them may still be running
        self._learnt: set[str] = set()

    def look(self) -> Round:
        listed = sorted(client.list_jobs(*self._filters), key=lambda job: job.number("id"))
        planned = list(filter(arrivals.is_planned, listed))
        released = self._release(
            list(filter(arrivals.is_waiting, listed)), [it for it in planned if not it.ended]
        )
        return Round(tuple(released), self._learn(planned))

    def _release(self, waiting: list[Listed], live: list[Listed]) -> list[ReleasedJob]:
        if not waiting:
            return []
        partition = read_partition(self._partition)  # nodes come and go
        named = [it for it in partition.named(self._hosts or [], working=False) if it.usable]
        if self._hosts and not named:
            raise UsageError("none of the watched nodes takes jobs now")
        nodes, excluding = named or partition.alike(), client.excluding_jobs(*self._filters)
        dispatcher = Dispatcher(partition, nodes, self._slowdowns, self._solo_s, self._rules, excluding)
        released: list[ReleasedJob] = []
        try:
            released.extend(dispatcher.dispatch(waiting, live))
        except BaseException as error:
            done = {it.slurm_id for it in released}
            released += [dispatcher.let_go(job, str(error)) for job in waiting if job.id not in done]
            if not isinstance(error, PerfloomError):
                raise
        return released

    def _learn(self, planned: list[Listed]) -> int:
        if self._pairs is None:
            return 0
        for job in planned:
            if job["hosts"] and job["state"] != "PENDING":
                end = job.number("end") if job.ended else math.inf
                solo = self._solo_s.get(job["name"])
                self._runs[job.id] = Run(
                    job.id, job["name"], arrivals.hosts_of(job), job.number("start"), end, solo
                )
        shown = {job.id for job in planned}
        finished = {job.id for job in planned if job["state"] == "COMPLETED"} - self._learnt
        long = {it.id for it in self._runs.values() if it.id in finished and it.end - it.start >= _SHORTEST_S}
        lost = {it.id for it in self._runs.values() if it.id not in shown and it.end == math.inf}
        added = add_pairs(self._pairs, coruns_of(list(self._runs.values()), long, lost)) if long else 0
        self._learnt = (self._learnt | finished) & shown
        oldest = min((it.start for it in self._runs.values() if it.id in shown), default=math.inf)
        self._runs = {
            name: it for name, it in self._runs.items() if name in shown or oldest < it.end < math.inf
        }
        return added


def _known(slowdowns: Slowdowns) -> Slowdowns:
    kept = np.flatnonzero(~np.isnan(slowdowns.ratio).all(axis=1))
    both = np.ix_(kept, kept)
    return Slowdowns(tuple(slowdowns.names[it] for it in kept), slowdowns.ratio[both], slowdowns.high[both])
