"""Records from BOLT's YAML. It numbers blocks instead of giving offsets, so it needs its binary."""

import re
from collections import Counter

from perfloom.errors import InputError
from perfloom.formats.source import Source
from perfloom.pgo.binary.graph import Graph
from perfloom.pgo.binary.program import Program
from perfloom.pgo.bolt import yaml_document
from perfloom.pgo.bolt.fdata import BEYOND_ANY_FUNCTION, LARGEST_SUM, TOO_LARGE, UNKNOWN, Records
from perfloom.pgo.bolt.numbering import BoltBlocks
from perfloom.pgo.bolt.yaml_document import Block, Document, Function, Header

_Row = tuple[int, ...]
_NUMBER_OF_ALIASES = re.compile(r"\(\*\d+\)$")
_EVENTS_PER_SAMPLE = 1000


def read(source: Source, program: Program) -> Records:
    document, warnings = yaml_document.parse(source)
    header, functions = document.header, document.functions
    labels = [_NUMBER_OF_ALIASES.sub("", function.name) for function in functions]
    if repeated := [label for label, times in Counter(labels).items() if times > 1]:
        raise InputError(source.path, f"has {repeated[0][:200]!r} twice; join profiles with merge-fdata")
    parts = [program.functions.by_label.get(label, -1) for label in labels]
    graph = Graph(program, (program.functions.owner[part] for part in parts if part >= 0))
    converter = _Converter(document, BoltBlocks(graph))
    rows = [row for number, part in enumerate(parts) for row in converter.rows(number, part)]
    if not converter.is_sampled:
        rows += _from_unknown_callers(functions, rows)
    elif header.dfs_order and any(row[1] == BEYOND_ANY_FUNCTION and parts[row[0]] >= 0 for row in rows):
        raise InputError(
            source.path,
            f"has samples in depth-first order, or does not belong to {program.path}; "
            "write it again without -profile-use-dfs",
        )
    if any(row[-1] >= LARGEST_SUM for row in rows):
        raise InputError(source.path, TOO_LARGE)
    return Records.from_rows(
        labels,
        rows,
        events=tuple(header.profile_events.replace(",", " ").split()) if converter.is_sampled else None,
        is_translated=converter.is_translated,
        warnings=[*warnings, *_other_build(header, program)],
    )


class _Converter:
    def __init__(self, document: Document, blocks: BoltBlocks) -> None:
        self._header, self._functions, self._blocks = document.header, document.functions, blocks
        self._numbers = {function.fid: number for number, function in enumerate(self._functions)}
        self.is_sampled = "sample" in self._header.profile_flags
        # From an optimised binary, perf2bolt knows no block's size, and only the edges that it has seen.
        unsized = (block for each in self._functions if _has_no_sizes(each) for block in each.blocks)
        self.is_translated = any(block.succ or block.calls for block in unsized)
        events = self._header.profile_events
        self._per_instruction = "cycles" in events or "instructions" in events
        self._per_call = "branches" in events

    def rows(self, number: int, part: int) -> list[_Row]:
        """A function that is other code than the binary's has one row, which fits nowhere."""
        function, blocks = self._functions[number], self._blocks
        found = self._identify(function, part)
        if not found:
            total = sum(self._samples(block, 0) for block in function.blocks)
            total += sum(each.cnt for block in function.blocks for each in block.succ)
            total += sum(call.cnt for block in function.blocks for call in block.calls)
            return [(number, BEYOND_ANY_FUNCTION, UNKNOWN, 0, 0, total)]
        rows: list[_Row] = []
        for block in (block for block in function.blocks if block.bid in found):
            own = found[block.bid]
            start = blocks.start[own]
            rows.append((number, start, UNKNOWN, 0, 0, self._samples(block, blocks.calls[own])))
            for call in block.calls:
                callee = UNKNOWN if call.disc else self._numbers.get(call.fid, UNKNOWN)
                rows.append((number, start + int(call.off, 0), callee, 0, call.mis, call.cnt))
            leaves_from = dict(blocks.successors(own))
            for each in (each for each in block.succ if each.bid in found):
                target = found[each.bid]
                offset = leaves_from.get(target, start if self.is_translated else BEYOND_ANY_FUNCTION)
                rows.append((number, offset, number, blocks.start[target], each.mis, each.cnt))
        return [row for row in rows if row[-1]]

    def _identify(self, function: Function, part: int) -> dict[int, int]:
        if self.is_translated and _has_no_sizes(function):
            return self._blocks.in_layout(part, function.nblocks)
        outlines = {block.bid: (block.insns, [each.bid for each in block.succ]) for block in function.blocks}
        return self._blocks.identify(part, outlines, function.nblocks, self._header.dfs_order)

    def _samples(self, block: Block, calls: int) -> int:
        """BOLT has scaled them up, and for some events divided them by a measure of the block."""
        measure = max(block.insns, 1) if self._per_instruction else calls + 1 if self._per_call else 1
        return -(-block.events * measure // _EVENTS_PER_SAMPLE)


def _has_no_sizes(function: Function) -> bool:
    return not any(block.insns for block in function.blocks)


def _from_unknown_callers(functions: list[Function], rows: list[_Row]) -> list[_Row]:
    calls: Counter[int] = Counter()
    for _, _, target, offset, _, count in rows:
        calls[target] += count * (offset == 0)
    others = ((number, function.exec - calls[number]) for number, function in enumerate(functions))
    return [(UNKNOWN, 0, number, 0, 0, count) for number, count in others if count > 0]


def _other_build(header: Header, program: Program) -> list[str]:
    """BOLT changes the last digit in a binary that it optimises."""
    named, own = header.binary_build_id, program.elf.build_id
    if not own or named in ("", "<unknown>") or named[:-1] == own[:-1]:
        return []
    return [f"was recorded on the build {named[:12]}, and {program.path.name} is {own[:12]}"]
