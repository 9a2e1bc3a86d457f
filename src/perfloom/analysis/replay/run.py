"""A trace's calls with their partners found and their clocks aligned."""

from dataclasses import dataclass, replace

import numpy as np

from perfloom._native.arrays import Indexes
from perfloom.analysis.replay import collectives, messages, skew
from perfloom.analysis.replay.calls import Calls, Ends, concatenate, extract, take
from perfloom.analysis.replay.collectives import Groups
from perfloom.analysis.replay.messages import Pairs
from perfloom.errors import UsageError
from perfloom.model import units
from perfloom.model.locations import rank_column
from perfloom.model.trace import Trace

HOW_TO_RECORD = "record an MPI trace, as Score-P (SCOREP_ENABLE_TRACING=1), Extrae and EZTrace do"


@dataclass(frozen=True, kw_only=True)
class Clocks:
    ranks: Indexes  # one clock for each
    correction: skew.Correction
    unrelated: bool  # each rank's clock starts at its own zero
    checked: int  # how many orderings of a cause and its effect there are
    violations: int
    remaining: int

    @property
    def corrected(self) -> bool:
        return bool(self.correction.offset.any() or self.correction.rate.any())


@dataclass(frozen=True, kw_only=True)
class Run:
    """`calls` have corrected times, and `sends` and `receives` those of the trace."""

    calls: Calls
    sends: Ends
    receives: Ends
    pairs: Pairs
    groups: Groups
    exchanges: Groups  # point-to-point calls without records, and the calls that their partners are among
    clocks: Clocks
    warnings: tuple[str, ...]


def require_communication(trace: Trace) -> None:
    if not isinstance(trace, Trace):
        raise UsageError(f"a profile does not say when ranks communicate; {HOW_TO_RECORD}")
    if not records_communication(trace):
        raise UsageError(f"the trace has neither messages nor collectives; {HOW_TO_RECORD}")


def records_communication(trace: Trace) -> bool:
    return any(trace.counts[table] for table in ("sends", "receives", "collectives"))


def reconstruct(trace: Trace) -> Run:
    extracted = extract(trace)
    if extracted is None:
        raise UsageError(f"no main thread of the trace has events; {HOW_TO_RECORD}")
    calls = extracted[0]
    sends, receives, shares = collectives.unify_communicators(*extracted, trace.communicators)
    del extracted
    pairs = messages.pair(calls, sends, receives)
    blind = messages.BlindReceives(calls, sends, receives, pairs)
    groups, lacking = collectives.group(calls, shares, trace.communicators)

    # EZTrace does not align its clocks at all, so even a guess at them is better than none.
    unrelated = "EZTrace finalize" in trace.frames["name"]
    timed, attended = take(pairs, pairs.certain | unrelated), take(groups, groups.certain | unrelated)
    guessed = concatenate([timed, blind.by_pattern(calls)]) if unrelated else timed
    clocks = _align(calls, sends, receives, guessed, attended, unrelated)
    if clocks.remaining and len(guessed.send) > len(timed.send):
        clocks = _align(calls, sends, receives, timed, attended, unrelated)
    calls = _corrected(calls, clocks)
    inferred = blind.by_time(calls)
    pairs = concatenate([pairs, inferred])
    groups = concatenate([groups, collectives.unrecorded_collectives(calls, shares, groups.instances)])
    exchanges = collectives.unrecorded_exchanges(calls, sends, groups.instances)

    counts = {
        "send(s) have no matching receive": len(sends.post) - len(pairs.send),
        "receive(s) have no matching send": len(receives.post) - len(pairs.send),
        "receive(s) have no recorded completion or sender, which are inferred": len(inferred.send),
        "MPI_Sendrecv call(s) have no recorded messages; whom they waited for is inferred": len(
            exchanges.post
        ),
        "collective call(s) lack the matching call on another rank": lacking,
    }
    return Run(
        calls=calls,
        sends=sends,
        receives=receives,
        pairs=pairs,
        groups=groups,
        exchanges=exchanges,
        clocks=clocks,
        warnings=(
            *_missing_ranks(trace, calls, np.append(sends.peer, receives.peer)),
            *(f"{count:,} {problem}" for problem, count in counts.items() if count),
        ),
    )


def clock_warnings(clocks: Clocks) -> tuple[str, ...]:
    warnings = []
    if clocks.corrected:
        offset = units.format_seconds(float(np.ptp(clocks.correction.offset)) / 1e9)
        drift = np.ptp(clocks.correction.rate)
        drifting = f" and drifted by {drift * 1e6:.3g} µs a second" if drift else ""
        warnings.append(f"the ranks' clocks differed by up to {offset}{drifting}, and were corrected")
    if clocks.unrelated and not clocks.checked and len(clocks.ranks) > 1:
        warnings.append("each rank has its own clock, and nothing relates them; add a barrier to the program")
    if clocks.remaining:
        warnings.append(f"{clocks.remaining:,} call(s) still end before the call that they wait for begins")
    return tuple(warnings)


def _align(
    calls: Calls, sends: Ends, receives: Ends, pairs: Pairs, groups: Groups, unrelated: bool
) -> Clocks:
    ranks, clock_of = np.unique(calls.rank, return_inverse=True)
    clock = clock_of.astype(np.int32)[calls.timeline]
    shares = take(groups, collectives.SYNCHRONISING[groups.operation])
    sent, done = sends.post[pairs.send], pairs.done
    arrived = np.maximum(calls.end[done], receives.time[pairs.receive], dtype=np.int64)
    source, target = _to_and_from_roots(calls, groups)
    sent, done, arrived = (
        np.append(sent, source),
        np.append(done, target),
        np.append(arrived, calls.end[target]),
    )
    evidence = skew.Evidence(
        skew.Transits(clock[sent], calls.start[sent], clock[done], arrived),
        skew.Attendances(
            clock[shares.post], shares.instance, calls.start[shares.post], calls.end[shares.done]
        ),
    )
    origin, checked = int(calls.start.min()), len(sent) + len(shares.post)
    correction = skew.Correction(origin, np.zeros(len(ranks)), np.zeros(len(ranks)))
    violations = remaining = len(evidence.violations())
    if violations or (unrelated and checked):
        correction = skew.estimate(evidence, len(ranks), origin, unrelated=unrelated)
        remaining = len(evidence.corrected(correction).violations())
    return Clocks(
        ranks=ranks,
        correction=correction,
        unrelated=unrelated,
        checked=checked,
        violations=violations,
        remaining=remaining,
    )


def _to_and_from_roots(calls: Calls, groups: Groups) -> tuple[Indexes, Indexes]:
    """The calls at both ends of what a root must have sent or received. With varying counts, it need not."""
    rooted = take(groups, collectives.operations("bcast", "scatter", "gather", "reduce")[groups.operation])
    root = collectives.root_rows(calls, rooted)
    other = np.flatnonzero((root >= 0) & (root != np.arange(len(root))))
    outward = collectives.FROM_ROOT[rooted.operation[other]]
    return rooted.post[np.where(outward, root[other], other)], rooted.done[
        np.where(outward, other, root[other])
    ]


def _corrected(calls: Calls, clocks: Clocks) -> Calls:
    start, end, work = calls.start, calls.end, calls.work
    if clocks.corrected:
        clock = np.searchsorted(clocks.ranks, calls.rank).astype(np.int32)[calls.timeline]
        start, end = (clocks.correction.apply(clock, time) for time in (start, end))
        if clocks.correction.rate.any():
            pace = np.repeat(1 + clocks.correction.rate[clock], np.diff(work.first))
            work = work._replace(time=np.round(work.time * pace).astype(np.int64))
    start[calls.first[:-1]] = start.min()
    return replace(calls, start=start, end=end, work=work)


def _missing_ranks(trace: Trace, calls: Calls, peers: Indexes) -> list[str]:
    named = [rank_column(trace.locations), np.unique(peers), *(each.ranks for each in trace.communicators)]
    missing = np.setdiff1d(np.concatenate(named), np.append(calls.rank, -1))
    if not missing.size:
        return []
    return [f"{missing.size:,} rank(s) have no events in the trace: {units.format_ranks(missing.tolist())}"]
