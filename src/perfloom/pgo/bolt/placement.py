"""A profile laid on a binary: each record's addresses, and whether the code there bears it out."""

from functools import cached_property

import numpy as np

from perfloom._native.arrays import Bools, Ints
from perfloom.pgo.binary import listing as kinds
from perfloom.pgo.binary.graph import FALL, Graph
from perfloom.pgo.binary.program import Program
from perfloom.pgo.bolt.fdata import UNKNOWN, Records
from perfloom.pgo.columns import ints

# BOLT's names for code without a symbol.
_NAMELESS = "__BOLT_"


class Placement:
    """Has a column for each record. `function` is the one that it counts for; -1 if the binary has none."""

    def __init__(self, records: Records, program: Program) -> None:
        self.records, self.program = records, program
        table = program.functions
        parts = ints([*(table.by_label.get(label, -1) for label in records.labels), -1])
        self.source_part, self.target_part = parts[records.source], parts[records.target]
        self.label = np.where(records.source == UNKNOWN, records.target, records.source)
        self.function = ints([*table.owner, -1])[parts[self.label]]
        called = ints([*table.owner, -1])[self.target_part]
        self.graph = Graph(program, np.setdiff1d(np.union1d(self.function, called), [-1]).tolist())
        self.source = self._instruction(self.source_part, records.source_offset)
        self.target = self._instruction(self.target_part, records.target_offset)
        nameless = np.array([*(label.startswith(_NAMELESS) for label in records.labels), True])
        self.is_missing = (self.function < 0) & ~nameless[self.label]
        self.is_undecodable = np.isin(self.function, list(program.undecodable))

    @cached_property
    def edges(self) -> tuple[Ints, Ints]:
        """Each record's edge or -1; and the next edge, if the record skips padding or a lone jump."""
        graph = self.graph
        direct, after = np.full((2, len(self.source)), -1)
        rows = np.flatnonzero(self.source >= 0)
        rows = rows[self.target_part[rows] >= 0]
        source, target = self.source[rows], self.target[rows]
        # A jump to a cold part is recorded like a call, with no offset.
        crosses = (self.source_part[rows] != self.target_part[rows]) & (graph.destination[source] > 0)
        target = np.where(crosses, graph.at(graph.destination[source]), target)
        kept = (target >= 0) & (graph.first[graph.block[target]] == target)
        # A translated branch is put down to the last call before it, if there is one.
        is_branch = self.records.is_translated & (self.records.target_offset[rows] > 0)
        is_branch |= ~np.isin(graph.kind[source], (kinds.CALL, kinds.INDIRECT_CALL))
        kept &= is_branch | (target == source + 1)
        rows, source, target = rows[kept], graph.block[source[kept]], graph.block[target[kept]]
        direct[rows] = graph.edge(source, target)
        fall, onward = graph.edge(source, source + 1), graph.edge(source + 1, target)
        skips = (direct[rows] < 0) & (fall >= 0) & (onward >= 0)
        skips[skips] = (graph.way[fall[skips]] == FALL) & (graph.degree[source[skips] + 1] == 1)
        direct[rows[skips]], after[rows[skips]] = fall[skips], onward[skips]
        return direct, after

    @cached_property
    def is_stale(self) -> Bools:
        """As in BOLT, one record that does not fit makes all of its function's stale."""
        decoded = np.isin(self.function, self.graph.functions) & (self.records.source != UNKNOWN)
        fits = self.source >= 0
        if not self.records.is_sampled:
            kind = np.append(self.graph.kind, kinds.PLAIN)[self.source]
            within = self.source_part == self.target_part
            leaves = (kind >= kinds.CALL) | self.records.is_translated
            recurses = np.isin(kind, (kinds.CALL, kinds.INDIRECT_CALL)) & (self.records.target_offset == 0)
            goes_anywhere = np.isin(kind, (kinds.RETURN, kinds.INDIRECT_JUMP)) & (self.target >= 0)
            fits &= np.where(within, (self.edges[0] >= 0) | recurses | goes_anywhere, leaves)
            if self.records.is_translated:
                # BOLT may have split a block, and the step from one piece to the next is no edge here.
                block = np.append(self.graph.block, -1)
                fits |= within & (self.source >= 0) & (block[self.source] == block[self.target])
        return np.asarray(np.isin(self.function, self.function[decoded & ~fits]) | self.is_missing)

    @property
    def stale_share(self) -> float:
        return float(self.records.count[self.is_stale].sum() / self.records.count.sum())

    def _instruction(self, part: Ints, offset: Ints) -> Ints:
        address = self.graph.part_start[part] + offset
        return np.where((part >= 0) & (address < self.graph.part_end[part]), self.graph.at(address), -1)
