"""Builds a profile from the nested nodes of a JSON document."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from perfloom import limits
from perfloom.errors import InvalidDataError
from perfloom.formats.threads import Thread, order_threads
from perfloom.model.frames import FrameIndex
from perfloom.model.metric import Cells, Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile
from perfloom.model.tree import CallTree

N = TypeVar("N")


class NestedNodes:
    """An additive metric whose scope is inclusive is made exclusive at the end."""

    def __init__(self) -> None:
        self.frames = FrameIndex()
        self._parent: list[int] = []
        self._frame: list[int] = []
        self._threads: dict[Thread, int] = {}
        self._values: dict[Metric, list[tuple[int, int, float]]] = defaultdict(list)

    def add(self, parent: int, frame: int) -> int:
        """Returns the new row."""
        self._parent.append(parent)
        self._frame.append(frame)
        return len(self._parent) - 1

    def walk(
        self, roots: Iterable[N], frame_of: Callable[[N], int | None], children: Callable[[N], Iterable[N]]
    ) -> Iterator[tuple[N, int]]:
        """Adds and yields each node with its row. One without a frame gives its children to its parent."""
        pending = [(root, -1) for root in roots][::-1]
        while pending:
            node, row = pending.pop()
            if (frame := frame_of(node)) is not None:
                row = self.add(row, frame)
                yield node, row
            pending += [(child, row) for child in children(node)][::-1]

    def measure(self, row: int, thread: Thread, metric: Metric, value: float) -> None:
        self._values[metric].append((row, self._threads.setdefault(thread, len(self._threads)), value))

    def profile(self, origin: Origin) -> Profile:
        if not self._values:
            raise InvalidDataError("it holds no measurements")
        limits.check_count(len(self._values), limits.MOST_METRICS, "metrics")
        tree, node_of = CallTree.build(self._parent, self._frame, self.frames.table())
        locations, location_of = order_threads(list(self._threads))
        values = {}
        for metric, measured in self._values.items():
            rows, threads, amounts = map(list, zip(*measured, strict=True))
            cells = Cells.build(node_of[rows], location_of[threads], amounts, metric.aggregation)
            if metric.additive:
                cells = cells.to_exclusive(tree) if metric.scope == "inclusive" else cells
                metric = replace(metric, scope="exclusive", signed=bool((cells.value < 0).any()))
            values[metric] = cells
        return Profile(tree=tree, locations=locations, values=values, origin=origin)
