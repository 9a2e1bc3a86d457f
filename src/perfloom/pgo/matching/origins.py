"""Where in the old binary the code of each new function may have been, once inlining has changed."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Callable

import numpy as np

from perfloom.pgo.binary.program import Program
from perfloom.pgo.bolt.counts import Counts
from perfloom.pgo.matching.functions import FunctionPairs, stem

_DEEPEST_INLINING = 3
_MOST_SOURCES = 24
_MOST_HOSTS = 4
_OUTWEIGHED = 0.05
_LEAST_KEPT = 0.1
_PARTLY_INLINED, _BUSIEST_CALLEES = 0.5, 2
_SHARE_OF_A_VARIANT = 0.25


class Origins:
    """
    `sources` gives, for each new function that has changed and may run, the old functions to search for its
    code, each with the share of its counts that applies. `entries` is how often it should be entered, if it
    has a past of its own; `self_contained` are those for which that past is what matters. `identical` holds
    the functions that ran and have not changed, nor have their calls.
    """

    def __init__(self, pairs: FunctionPairs, counts: Counts, executed: set[int]) -> None:
        self._pairs, self._entries, self._executed = pairs, counts.entries, executed
        self.calls: dict[int, Counter[int]] = defaultdict(Counter)  # between old functions
        self._inlined: dict[int, float] = defaultdict(float)  # how many of an old function's calls are gone
        callers = counts.graph.function[counts.graph.block[counts.calls.site]]
        columns = (callers, counts.calls.callee, np.ceil(counts.calls.count).astype(np.int64))
        for caller, callee, count in zip(*(column.tolist() for column in columns), strict=True):
            self.calls[caller][callee] += count
        self.identical: set[int] = set()
        self.sources: dict[int, dict[int, float]] = {}
        self.entries: dict[int, float] = {}
        self._add_own_pasts()
        self._take_off_inlined_calls()
        self.self_contained = set(self.entries)
        self._add_hosts()
        self._add_variants(counts)

    def _add_own_pasts(self) -> None:
        pairs, clones = self._pairs, defaultdict(list)
        for function in sorted(self._executed):
            clones[stem(pairs.old.functions.names[function][0])].append(function)
        for new in sorted(pairs.new.functions.parts):
            twin, relatives = pairs.twin.get(new, -1), clones.get(stem(pairs.new.functions.names[new][0]), [])
            if twin in self._executed:
                if _form(pairs.old, twin, lambda old: pairs.heir.get(old, -1)) == _form(pairs.new, new, int):
                    self.identical.add(new)
                elif pairs.new.listing(new):
                    self.sources[new] = self._with_inlined(
                        new, [twin, *(f for f in relatives if f not in pairs.heir)]
                    )
                    self.entries[new] = self._entries[twin]
            elif twin < 0 and relatives and pairs.new.listing(new):
                self.sources[new] = self._with_inlined(new, relatives)

    def _with_inlined(self, new: int, own: list[int]) -> dict[int, float]:
        """Adds the functions that were called from more places than they are now."""
        pairs = self._pairs
        sources = dict.fromkeys(own[:_MOST_SOURCES], 1.0)
        remaining = Counter(pairs.new.callees(new))
        waiting = deque((source, 1) for source in sources)
        while waiting:
            caller, depth = waiting.popleft()
            sites = pairs.old.callees(caller)
            for callee, count in self.calls[caller].most_common():
                heir = -1 if callee in pairs.doubtful else pairs.heir.get(callee, -1)
                gone = 1 - remaining[heir] / sites[callee] if sites[callee] else 0
                remaining[heir] = max(remaining[heir] - sites[callee], 0)
                if (
                    gone > 0
                    and callee in self._executed
                    and callee not in sources
                    and len(sources) < _MOST_SOURCES
                ):
                    inlined = sources[caller] * count * gone
                    sources[callee] = min(inlined / max(self._entries[callee], 1), 1)
                    self._inlined[callee] += inlined * (gone == 1 and heir >= 0)
                    waiting += [(callee, depth + 1)] * (depth < _DEEPEST_INLINING)
        # A callee's fast path may have been inlined while the call stays.
        for callee, count in self.calls[own[0]].most_common(_BUSIEST_CALLEES):
            if callee in self._executed:
                sources.setdefault(callee, _PARTLY_INLINED * min(count / max(self._entries[callee], 1), 1))
        return sources

    def _take_off_inlined_calls(self) -> None:
        for old, calls in self._inlined.items():
            new = self._pairs.heir.get(old, -1)
            if calls and self._reopen(new):
                kept = max(1 - calls / max(self._entries[old], 1), _LEAST_KEPT)
                self.entries[new] = np.ceil(self.entries[new] * kept)
                self.sources[new] = {source: share * kept for source, share in self.sources[new].items()}

    def _reopen(self, new: int) -> bool:
        """Has a function inferred though its code is the same. Tells whether it has a past of its own."""
        if new in self.identical:
            self.identical.remove(new)
            twin = self._pairs.twin[new]
            self.sources[new], self.entries[new] = {twin: 1.0}, self._entries[twin]
        return new in self.entries

    def _add_hosts(self) -> None:
        """A function that a caller calls from more places than before may have been part of that caller."""
        pairs, hosts = self._pairs, Counter[int]()
        waiting = deque(sorted(self.sources, key=lambda new: -sum(map(self._activity, self.sources[new]))))
        while waiting:
            caller = waiting.popleft()
            inherited = dict(list(self.sources[caller].items())[: _MOST_SOURCES // _MOST_HOSTS])
            before = sum(map(pairs.old.callees, self.sources[caller]), Counter())
            for callee, sites in sorted(pairs.new.callees(caller).items()):
                twin = -1 if pairs.twin.get(callee) in pairs.doubtful else pairs.twin.get(callee, -1)
                was_called = before[twin] >= sites or (
                    twin in self._executed and any(self.calls[source][twin] for source in inherited)
                )
                if was_called or callee in self.identical or hosts[callee] >= _MOST_HOSTS:
                    continue
                if pairs.new.listing(callee):
                    hosts[callee] += 1
                    if self.entries.get(callee, 0) < _OUTWEIGHED * sum(map(self._activity, inherited)):
                        self.self_contained.discard(callee)
                    waiting += [callee] * (callee not in self.sources)
                    self.sources[callee] = (own := self.sources.get(callee, {})) | inherited | own

    def _activity(self, old: int) -> float:
        return float(self.calls[old].total() + self._entries[old])

    def _add_variants(self, counts: Counts) -> None:
        """No call leads to a function that is new and only reached by pointer, so a likeness has to do."""
        indirect = counts.graph.callee[counts.calls.site] < 0
        by_pointer = self._executed.intersection(counts.calls.callee[indirect].tolist())
        for new, old in self._pairs.variants(by_pointer).items():
            if new not in self.sources:
                self.sources[new] = {old: _SHARE_OF_A_VARIANT}
                self.entries[new] = np.ceil(self._entries[old] * _SHARE_OF_A_VARIANT)


def _form(program: Program, function: int, identity: Callable[[int], int]) -> object:
    """What two functions must share for the records of one to fit the other."""
    table, listing = program.functions, program.listing(function)
    if listing is None:
        return None
    index = {address: number for number, address in enumerate(listing.address)}
    spans = [(table.start[part], table.end[part]) for part in table.parts[function]]
    return (
        listing.text,
        [
            [address - start for address in listing.address[index[start] : bisect_left(listing.address, end)]]
            for start, end in spans
        ],
        [
            index.get(to) if to in index else [identity(table.function_at(to))]
            for to in listing.target.values()
        ],
        [[index[case] for case in cases] for cases in listing.cases.values()],
    )
