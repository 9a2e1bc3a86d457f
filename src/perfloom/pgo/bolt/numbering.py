"""Which of our blocks BOLT means by a number."""

import numpy as np

from perfloom._native.arrays import Bools
from perfloom.pgo.binary import listing as kinds
from perfloom.pgo.binary.graph import FALL, OUTSIDE, TAKEN, Graph

Outline = tuple[int, list[int]]  # a block's instructions, and the numbers of its successors


def joins_previous(graph: Graph) -> Bools:
    """BOLT keeps a jump in the block of the conditional branch before it, unless it is a target itself."""
    part = graph.part[graph.first]
    within_part = (graph.way == TAKEN) & (part[graph.source] == part[graph.target])
    jumps_within = np.bincount(graph.source[within_part], minlength=graph.size) > 0
    is_target = np.bincount(graph.target[(graph.way != FALL) & (graph.target >= 0)], minlength=graph.size) > 0
    follows_branch = np.roll(jumps_within & (graph.kind[graph.last] == kinds.BRANCH), 1)
    lone_jump = jumps_within & (graph.kind[graph.first] == kinds.JUMP)
    return np.asarray(lone_jump & follows_branch & ~is_target & ~graph.is_pad & (part == np.roll(part, 1)))


class BoltBlocks:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._part = graph.part[graph.first]
        self._joins = [*joins_previous(graph).tolist(), False]
        self.start: list[int] = (graph.address[graph.first] - graph.part_start[self._part]).tolist()
        self._end: list[int] = (graph.address[graph.last] - graph.part_start[self._part]).tolist()
        is_call = np.isin(graph.kind, (kinds.CALL, kinds.INDIRECT_CALL)) | (graph.callee >= 0)
        self.calls: list[int] = np.bincount(graph.block[is_call], minlength=graph.size).tolist()
        # LLVM takes some prefixes for instructions of their own.
        prefixed = np.array([text.startswith(("lock", "rep")) or "fs:" in text for text in graph.texts], bool)
        self._fewest = (graph.last - graph.first + 1 + np.array(self._joins[1:])).tolist()
        self._prefixes = np.bincount(graph.block[prefixed[graph.text]], minlength=graph.size).tolist()

    def in_layout(self, part: int, count: int) -> dict[int, int]:
        """Our block for each of `count` numbers in the order of addresses. Empty if ours are not so many."""
        own = self._blocks_of(part)
        return dict(enumerate(own)) if count == len(own) else {}

    def identify(
        self, part: int, outlines: dict[int, Outline], count: int, may_be_depth_first: bool
    ) -> dict[int, int]:
        """Our block for each of BOLT's numbers, of which there are `count`. Empty if this is other code.

        merge-fdata calls every order depth-first, so that is believed only if the layout's does not fit.
        """
        found = self.in_layout(part, count)
        is_in_order = not may_be_depth_first or self._edges_fit(found, outlines)
        if found and is_in_order and self._sizes_fit(found, outlines):
            return found
        if (own := self._blocks_of(part)) and any(successors for _, successors in outlines.values()):
            found = self._walk(own[0], outlines)
            return found if self._sizes_fit(found, outlines) else {}
        return {}

    def successors(self, block: int) -> list[tuple[int, int]]:
        """Each target in BOLT's order, with the offset from which the edge leaves."""
        graph = self._graph
        edges = slice(graph.first_edge[block], graph.first_edge[block] + graph.degree[block])
        found = []
        for way, target in sorted(zip(graph.way[edges] == FALL, graph.target[edges].tolist(), strict=True)):
            if way and self._joins[target]:
                found += self.successors(target)
            elif target != OUTSIDE and self._part[target] == self._part[block]:
                found.append((target, self._end[block]))
        return found

    def _blocks_of(self, part: int) -> list[int]:
        first, end = np.searchsorted(self._part, [part, part + 1]).tolist()
        return [block for block in range(first, end) if not self._joins[block]]

    def _sizes_fit(self, found: dict[int, int], outlines: dict[int, Outline]) -> bool:
        return all(
            0 <= size - self._fewest[found[number]] <= self._prefixes[found[number]]
            for number, (size, _) in outlines.items()
            if number in found
        )

    def _edges_fit(self, found: dict[int, int], outlines: dict[int, Outline]) -> bool:
        return all(
            set(map(found.get, theirs)) <= dict(self.successors(found[number])).keys()
            for number, (_, theirs) in outlines.items()
            if number in found
        )

    def _walk(self, entry: int, outlines: dict[int, Outline]) -> dict[int, int]:
        """Follows both graphs from the entry, which works whatever the order of the numbers."""
        found, waiting = {0: entry}, [0]
        while waiting:
            number = waiting.pop()
            theirs = outlines.get(number, (0, []))[1]
            ours = [target for target, _ in self.successors(found[number])]
            if theirs and len(theirs) != len(ours):
                return {}
            for successor, target in zip(theirs, ours, strict=False):
                waiting += [successor] * (successor not in found)
                if found.setdefault(successor, target) != target:
                    return {}
        return found
