"""Places a trace's locations in Paraver's applications, tasks, threads, nodes and CPUs."""

import re
import time
from collections import Counter as Tally
from collections.abc import Iterator

import numpy as np

from perfloom.errors import UsageError
from perfloom.formats.paraver.pcf import one_line
from perfloom.formats.paraver.topology import MOST_TASKS
from perfloom.model.locations import LocationKind, rank_column
from perfloom.model.trace import Trace


class Layout:
    """Ranks are the tasks of application 1. Each location without a rank is a task of the next.

    `threads` has each location's CPU, application, task and thread.
    """

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        ranks = rank_column(trace.locations).tolist()
        if max(ranks) >= MOST_TASKS:
            raise UsageError(
                f"the trace has a rank {max(ranks):,}; Paraver traces may have {MOST_TASKS:,} tasks"
            )
        # A rank that was not recorded keeps its number.
        self._applications: list[list[list[int]]] = [[[] for _ in range(max(ranks) + 1)], []]
        for location, rank in enumerate(ranks):
            if rank >= 0:
                self._applications[0][rank].append(location)
            else:
                self._applications[1].append([location])
        self._applications = [tasks for tasks in self._applications if tasks]

        hosts = trace.locations["host"].fill_null("node").to_list()
        self._host = [hosts[0]] * len(hosts)
        self.threads = np.zeros((len(ranks), 4), np.int64)
        for application, task, locations in self._tasks():
            for thread, location in enumerate(locations, start=1):
                self.threads[location, 1:] = application, task, thread
                self._host[location] = hosts[locations[0]]
        self._cpus = Tally(self._host)
        self._node = {host: node for node, host in enumerate(self._cpus, start=1)}
        by_node = np.argsort([self._node[host] for host in self._host], kind="stable")
        self.threads[by_node, 0] = np.arange(1, len(ranks) + 1)

    def header(self, duration: int) -> str:
        """The first line and the communicators, without the last line end."""
        date = str(self._trace.metadata.get("date"))
        if not re.fullmatch(r"\d+/\d+/\d+ at \d+:\d+", date):
            date = time.strftime("%d/%m/%Y at %H:%M")
        nodes = f"{len(self._cpus)}({','.join(map(str, self._cpus.values()))})"
        applications = ":".join(
            f"{len(tasks)}({','.join(map(self._describe_task, tasks))})" for tasks in self._applications
        )
        members = [each.ranks[each.ranks >= 0] + 1 for each in self._trace.communicators]
        first = (
            f"#Paraver ({date}):{duration}_ns:{nodes}:{len(self._applications)}:{applications},{len(members)}"
        )
        return first + "".join(
            "\n" + ":".join(map(str, ["c", 1, id_, len(tasks), *tasks.tolist()]))
            for id_, tasks in enumerate(members, start=1)
        )

    def row_file(self) -> str:
        levels = {
            "CPU": [f"{cpu + 1}.{host}" for host, count in self._cpus.items() for cpu in range(count)],
            "NODE": list(self._cpus),
            "THREAD": list(self._thread_names()),
        }
        return "\n".join(
            f"LEVEL {level} SIZE {len(names)}\n" + "".join(f"{one_line(name)}\n" for name in names)
            for level, names in levels.items()
        )

    def _tasks(self) -> Iterator[tuple[int, int, list[int]]]:
        for application, tasks in enumerate(self._applications, start=1):
            for task, locations in enumerate(tasks, start=1):
                yield application, task, locations

    def _describe_task(self, locations: list[int]) -> str:
        return f"{len(locations)}:{self._node[self._host[locations[0]]]}" if locations else "1:1"

    def _thread_names(self) -> Iterator[str]:
        described = self._trace.locations["name", "kind"].rows()
        for application, task, locations in self._tasks():
            threads = [described[location] for location in locations] or [(None, LocationKind.THREAD)]
            for thread, (name, kind) in enumerate(threads, start=1):
                suffix = f" [{kind}]" if kind in (LocationKind.STREAM, LocationKind.SAMPLER) else ""
                yield (name or f"THREAD {application}.{task}.{thread}") + suffix
