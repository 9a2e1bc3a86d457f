"""Which rank and host each thread is, from the header, the .row file and the communicators."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfloom import limits
from perfloom._native.arrays import Indexes, Ints
from perfloom.errors import InvalidDataError
from perfloom.formats.paraver.event_types import COMMUNICATOR
from perfloom.formats.paraver.pcf import EventType, Pcf
from perfloom.model.arrays import indexes
from perfloom.model.definitions import Communicator
from perfloom.model.locations import LocationKind, location_table

MOST_TASKS = 2**20
_MOST_APPLICATIONS = 2**15 - 1
_MOST_MEMBERS = 2**26  # of all intercommunicators

_HEADER = re.compile(
    r"(?ai)#Paraver ?(?:\((.*?)\))?\s*+:(\d{1,19})(?:\.\d*)?(?:_(ns|us|ms))?:\d+(?:\([\d,]*\))?:\d+:(.*)"
)
_TASKS = re.compile(r"\(([0-9:,]++)\)")
_THREADS_AND_NODE = re.compile(r"(\d{1,8}):(\d{1,8})")
_TICKS = {"ns": 1, "us": 1000, "ms": 10**6}
_STREAM = re.compile(r"(?:CUDA|HIP|OpenCL|GPU)\b.*")
_KIND_SUFFIX = re.compile(r"(.*) \[(stream|sampler)\]")
_LEVEL = re.compile(r"^[^\S\n]*+LEVEL[^\S\n]+(\w+)[^\S\n]+SIZE[^\S\n]+([0-9]{1,9})\b.*", re.MULTILINE)
_DEFAULT_NAME = re.compile(r"THREAD \d+\.\d+\.\d+")


class Task(NamedTuple):
    threads: int
    node: int


@dataclass(frozen=True)
class Header:
    date: str | None
    duration: int  # in ticks
    tick: int  # in nanoseconds
    applications: Sequence[Sequence[Task]]

    @classmethod
    def parse(cls, line: str) -> "Header":
        found = _HEADER.fullmatch(line.strip())
        listed = _TASKS.findall(found[4] if found else "")
        limits.check_count(len(listed), _MOST_APPLICATIONS, "applications")
        limits.check_count(sum(tasks.count(":") for tasks in listed), MOST_TASKS, "tasks")
        applications = [
            [Task(int(threads), int(node)) for threads, node in _THREADS_AND_NODE.findall(tasks)]
            for tasks in listed
        ]
        if not found or not any(applications):
            raise InvalidDataError("the Paraver header is cut short or damaged")
        return cls(found[1], int(found[2]), _TICKS[(found[3] or "us").lower()], applications)


def unpack_thread(key: Any) -> tuple[Any, Any, Any]:
    """The application, task and thread, each counted from 1."""
    return key >> 48, key >> 24 & 0xFFFFFF, key & 0xFFFFFF


def pack_thread(application: int, task: Any, thread: int) -> Any:
    return application << 48 | task << 24 | thread


def parse_row(text: str) -> dict[str, list[str]]:
    """The names at each level, such as NODE and THREAD. A blank line is a name only if one is missing."""
    _, *sections = _LEVEL.split(text)
    levels = {}
    for level, size, body in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        lines = [line.strip() for line in body.split("\n")[1:]]
        names = list(filter(None, lines))
        levels[level] = lines if len(names) < int(size) else names
    return levels


class Topology:
    """Every declared task is a location, and so is each further thread that has records.

    The tasks of the applications that do the work are numbered through as ranks.
    """

    def __init__(
        self, header: Header, recorded: Iterable[int], samplers: Collection[int], row: dict[str, list[str]]
    ) -> None:
        tasks = {
            pack_thread(application, number, 0): task
            for application, listed in enumerate(header.applications, start=1)
            for number, task in enumerate(listed, start=1)
        }
        first_name = dict(
            zip(tasks, np.cumsum([0, *(task.threads for task in tasks.values())]), strict=False)
        )
        working = [key for key in tasks if unpack_thread(key)[0] not in samplers]
        self._working = np.array([*working, np.iinfo(np.int64).max])
        self._tasks = [len(listed) for listed in header.applications]

        threads = {key + 1 for key in tasks}
        self.undeclared = 0
        for key in recorded:
            thread = unpack_thread(key)[2]
            if thread <= tasks.get(key - thread, Task(0, 0)).threads:
                threads.add(key)
            else:
                self.undeclared += 1
        self.threads = sorted(threads, key=lambda key: (unpack_thread(key)[0] in samplers, key))
        self.ranks = self.rank_of(np.array(self.threads))

        columns: dict[str, list[Any]] = {"thread": [], "kind": [], "name": [], "host": []}
        for at, (key, rank) in enumerate(zip(self.threads, self.ranks, strict=True)):
            thread = unpack_thread(key)[2]
            name, kind = _name_and_kind(_item(row.get("THREAD"), first_name[key - thread] + thread))
            follows = at > 0 and rank == self.ranks[at - 1]
            columns["thread"].append(columns["thread"][-1] + 1 if follows else 0)
            columns["kind"].append(kind if rank >= 0 else LocationKind.SAMPLER.value)
            columns["name"].append(name)
            columns["host"].append(_item(row.get("NODE"), tasks[key - thread].node))
        self.locations = location_table(
            [rank if rank >= 0 else None for rank in self.ranks.tolist()], **columns
        )

    def rank_of(self, threads: Ints) -> Indexes:
        task = threads & ~0xFFFFFF
        rank = np.searchsorted(self._working, task)
        return indexes(np.where(self._working[rank] == task, rank, -1))

    def ranks_in(self, application: int, tasks: Sequence[int]) -> Indexes:
        numbers = np.array(tasks, np.int64)
        ranks = self.rank_of(pack_thread(application, numbers[numbers <= MOST_TASKS], 1))
        return ranks[ranks >= 0]

    def is_world(self, application: int, ranks: Indexes) -> bool:
        return (
            len(ranks) > 0
            and len(ranks) == self._tasks[application - 1]
            and bool((np.diff(ranks) == 1).all())
        )


class Communicators:
    """From the lines `c:application:id:count:task...` and `i:application:id:side:leader:side:leader`."""

    def __init__(self, lines: Sequence[str], topology: Topology, pcf: Pcf) -> None:
        names = pcf.types.get(COMMUNICATOR, EventType("")).values
        defined: dict[tuple[int, int], Communicator] = {}
        worlds = set()
        members: dict[tuple[int, int], Indexes] = {}  # of those that can be an intercommunicator's side
        joined = 0
        for line in lines:
            application, id_, *fields = map(int, line[2:].rstrip(":").split(":"))
            name = f"communicator {id_}"
            if line.startswith("c"):
                ranks = members[application, id_] = topology.ranks_in(application, fields[1:])
                # Where samplers run beside the program, the first communicator has their tasks too.
                is_world = len(ranks) == len(fields) - 1 and topology.is_world(application, ranks)
                if is_world and application not in worlds:
                    worlds.add(application)
                    name = "MPI_COMM_WORLD"
            else:
                sides = [members.get((application, side), indexes([])) for side in fields[:4:2]]
                joined += sum(map(len, sides))
                limits.check_count(joined, _MOST_MEMBERS, "members of intercommunicators")
                ranks = np.concatenate(sides)
            defined[application, id_] = Communicator(names.get(id_, name), ranks)
        self.definitions = tuple(defined.values())
        self._index = {key: index for index, key in enumerate(defined)}

    def index_of(self, thread: int, ids: NDArray[Any]) -> Indexes:
        distinct, which = np.unique(ids, return_inverse=True)
        application = unpack_thread(thread)[0]
        return indexes([self._index.get((application, id_), -1) for id_ in distinct.tolist()])[which]


def _item(names: Sequence[str] | None, number: int) -> str | None:
    return names[number - 1] or None if names and 0 < number <= len(names) else None


def _name_and_kind(name: str | None) -> tuple[str | None, str]:
    kind = LocationKind.THREAD.value
    if found := _KIND_SUFFIX.fullmatch(name or ""):
        name, kind = found[1], found[2]
    elif _STREAM.fullmatch(name or ""):
        kind = LocationKind.STREAM.value
    return None if _DEFAULT_NAME.fullmatch(name or "") else name, kind
