"""The records of the new profile."""

import numpy as np

from perfloom._native.arrays import Floats, Ints
from perfloom.pgo.binary.graph import FALL
from perfloom.pgo.bolt.fdata import UNKNOWN, Records
from perfloom.pgo.bolt.numbering import joins_previous
from perfloom.pgo.carrying import Carried
from perfloom.pgo.columns import ints, total
from perfloom.pgo.inference.sampled import RUNS_PER_SAMPLE

# The rows of a table of records, whose labels are the new binary's parts.
_SOURCE, _SOURCE_OFFSET, _TARGET, _TARGET_OFFSET, _MISPREDICTED, _COUNT = range(6)
_MOST_GROWTH = 100


def new_records(carried: Carried) -> Records:
    old = carried.placement.records
    if old.is_sampled:
        table = np.concatenate([_copied(carried), _samples(carried)], axis=1)
    else:
        table = np.concatenate([_copied(carried), _edges(carried), _calls(carried)], axis=1)
        entries = _entries(carried)
        growth = _growth(carried, entries)
        table[_MISPREDICTED:] *= np.append(growth[carried.new.graph.owner], 1)[table[_SOURCE]]
        table = np.concatenate([table, _from_unknown_callers(table, entries * growth)], axis=1)
    table = table[:, (table[_COUNT] > 0) & ((table[_SOURCE] != UNKNOWN) | (table[_TARGET] != UNKNOWN))]
    table = table[:, np.lexsort(table[_TARGET_OFFSET::-1])]
    source, at, target, to, wrong, count = table
    labels = carried.new.graph.program.functions.label
    return Records(labels, source, at, target, to, wrong, count, old.events, old.is_translated)


def _table(*columns: Ints | Floats | int) -> Ints:
    return np.rint(np.broadcast_arrays(*columns)).astype(np.int64)


def _copied(carried: Carried) -> Ints:
    """The records of identical functions, and of unknown callers of functions that are not inferred."""
    placement, pairs = carried.placement, carried.functions
    records = placement.records
    same = np.full(len(carried.heir), -1)
    stubs = [new for new in pairs.twin if pairs.new.functions.is_stub[new]]
    for new in (*carried.origins.identical, *stubs):
        same[pairs.old.functions.parts[pairs.twin[new]]] = pairs.new.functions.parts[new]
    starts = np.where(records.target_offset == 0, carried.heir[placement.target_part], -1)
    target = np.where(same[placement.target_part] >= 0, same[placement.target_part], starts)
    source = same[placement.source_part]
    from_outside = (
        (placement.source_part < 0) & ~placement.is_missing & ~np.isin(target, list(carried.origins.sources))
    )
    offset = np.where(target >= 0, records.target_offset, 0)
    table = np.array(
        [source, records.source_offset * (source >= 0), target, offset, records.mispredicted, records.count]
    )
    return np.asarray(table[:, (source >= 0) | from_outside])


def _place(carried: Carried, instructions: Ints) -> tuple[Ints, Ints]:
    graph = carried.new.graph
    part = graph.part[instructions]
    return part, graph.address[instructions] - graph.part_start[part]


def _edges(carried: Carried) -> Ints:
    graph, flow, pairs, counts = carried.new.graph, carried.flow, carried.pairs, carried.counts
    best = pairs.best
    rate = np.zeros(graph.size)
    rate[pairs.new[best]] = (counts.mispredicted / counts.block.clip(1)).clip(max=1)[pairs.old[best]]
    within_block = (graph.way == FALL) & joins_previous(graph)[graph.target]
    edges = np.flatnonzero((flow.edge > 0) & (graph.target >= 0) & ~within_block)
    source, target, count = graph.source[edges], graph.target[edges], flow.edge[edges]
    wrong = count * rate[source] * (graph.degree[source] > 1)
    return _table(*_place(carried, graph.last[source]), *_place(carried, graph.first[target]), wrong, count)


def _calls(carried: Carried) -> Ints:
    calls = carried.calls(carried.flow)
    return _table(*_place(carried, calls.site), calls.callee, 0, 0, calls.count)


def _entries(carried: Carried) -> Floats:
    entries = np.append(carried.flow.entries, 0)[carried.new.graph.entry]
    identical = ints(carried.origins.identical)
    entries[identical] = carried.counts.entries[carried.twin[identical]]
    return entries


def _growth(carried: Carried, entries: Floats) -> Ints:
    """How many times as often each function is now called. Whole factors keep its counts consistent."""
    graph, calls = carried.new.graph, carried.calls(carried.flow)
    from_others = calls.count * (graph.function[graph.block[calls.site]] != calls.callee)
    growth = total(calls.callee, from_others, len(entries)) // np.where(entries > 0, entries, np.inf)
    return growth.clip(1, _MOST_GROWTH).astype(np.int64)


def _from_unknown_callers(table: Ints, entries: Floats) -> Ints:
    """BOLT counts a function's entries by adding up the calls to it, so these stand for the rest."""
    calls = table[:, table[_TARGET_OFFSET] == 0]
    missing = entries - total(calls[_TARGET], calls[_COUNT], len(entries))
    return _table(UNKNOWN, 0, np.flatnonzero(missing > 0), 0, 0, missing[missing > 0])


def _samples(carried: Carried) -> Ints:
    graph = carried.new.graph
    samples = np.ceil(carried.flow.block * graph.length / RUNS_PER_SAMPLE - 0.05)
    return _table(*_place(carried, graph.first), UNKNOWN, 0, 0, samples)
