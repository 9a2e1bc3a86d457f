from collections import Counter as Tally
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import perfloom as pf
from perfloom.model.stretches import Stretches
from tests.support.builders import TraceBuilder
from tests.support.timelines import CYCLES_PER_NS, random_trace, ring, stacks_by_moment, totals_by_path

seeds = st.integers(0, 10**6)


def pieces(trace, *nanoseconds):
    times = [None, *(time / 1e9 for time in nanoseconds), None]
    return [trace.cut(start=start, end=end) for start, end in pairwise(times)]


def summed(tallies):
    total = Tally()
    for tally in tallies:
        total.update(tally)
    return {key: pytest.approx(value) for key, value in total.items() if value}


@given(seeds, st.floats(0, 1))
def test_two_pieces_add_up_to_the_whole(seed, where):
    trace = random_trace(seed)
    first, last = trace.extent
    time = 1 + int(where * (last - first - 2))
    before, after = pieces(trace, time)
    for location in range(2):
        whole = stacks_by_moment(trace, location)
        assert stacks_by_moment(before, location) == {at: it for at, it in whole.items() if at < first + time}
        assert stacks_by_moment(after, location) == {at: it for at, it in whole.items() if at >= first + time}
    for metric in ("cycles", "misses"):
        parts = summed(totals_by_path(piece, metric) for piece in (before, after))
        assert {path: value for path, value in totals_by_path(trace, metric).items() if value} == parts
    assert before.counts["instants"] + after.counts["instants"] == trace.counts["instants"]
    levels = [each.table("samples").filter(counter="watts").height for each in (before, after, trace)]
    assert levels[0] + levels[1] == levels[2]
    states = [
        (each.table("states")["end"] - each.table("states")["start"]).sum() for each in (before, after, trace)
    ]
    assert states[0] + states[1] == states[2]


@given(seeds, st.sampled_from([{"start": 1e-9, "end": 4e-9}, {"start": 3e-9}, {"region": "a"}]))
def test_counters_instants_and_attributes_follow_their_spans(seed, condition):
    trace = random_trace(seed)
    cut = trace.cut(**condition)
    cycles = totals_by_path(cut, "cycles")
    for path, seconds in totals_by_path(cut, "time").items():
        assert cycles[path] == pytest.approx(seconds * 1e9 * CYCLES_PER_NS)

    rows = cut.table("attributes")
    of_spans = rows.filter(pl.col("instant").is_null()).join(cut.table("spans"), ["location", "span"])
    originals = of_spans.join(
        trace.table("spans"), left_on=["location", "integer"], right_on=["location", "span"], suffix="_was"
    )
    assert originals.height == cut.counts["spans"]
    assert originals["name_right"].equals(originals["name_was"])
    of_instants = rows.drop("span").join(cut.table("instants"), ["location", "instant"])
    assert of_instants.height == cut.counts["instants"]
    assert of_instants.join(of_spans, ["location", "span", "integer"], "semi").height == of_instants.height


@given(seeds)
def test_the_visits_to_a_region_become_the_roots(seed):
    trace = random_trace(seed)
    cut = trace.cut(region="a")
    whole = stacks_by_moment(trace)
    assert stacks_by_moment(cut) == {at: it[it.index("a") :] for at, it in whole.items() if "a" in it}
    inclusive = pf.analysis.flat_profile(trace).filter(name="a")["inclusive"].item()
    assert cut.to_profile().total() == pytest.approx(inclusive)
    states = cut.table("states")
    assert (states["end"] - states["start"]).sum() == round(inclusive * 1e9)


@pytest.mark.parametrize("time", [100, 105, 110, 115, 130, 165, 175, 199, 200, 201])
def test_messages_and_collectives_stay_with_their_partners(time):
    trace = ring(slow=1)
    cuts = pieces(trace, time, time + 400)
    for piece in cuts:
        if piece.counts["sends"] or piece.counts["collectives"]:
            assert pf.analysis.match_messages(piece).warnings == ()
        sent = piece.table("sends").select("rank", "peer", "bytes")
        received = piece.table("receives").select("peer", "rank", "bytes")
        assert sorted(sent.rows()) == sorted(received.rows())
        assert piece.table("collectives")["rank"].value_counts()["count"].n_unique() <= 1
    for table in ("sends", "receives", "collectives", "bytes_sent"):
        assert sum(piece.counts[table] for piece in cuts) == trace.counts[table]


def test_a_rank_that_ends_early_does_not_hold_back_the_collectives_of_the_others():
    builder = TraceBuilder(3)
    for rank, count in enumerate((10, 10, 2)):
        for _ in range(count):
            builder[rank].collective("barrier", 10)
    collectives = builder.build().cut(start=50e-9, end=80e-9).table("collectives")
    assert collectives.select("rank", "start").rows() == [
        (rank, at) for rank in (0, 1) for at in (50, 60, 70)
    ]


def test_a_receive_keeps_the_wait_that_completes_it_when_its_posting_is_cut_away():
    builder = TraceBuilder(2)
    request = builder[0].irecv(1, 10)
    builder[0].wait(request, duration=90)
    builder[1].call("work", 80)
    builder[1].send(0, 5)
    cut = builder.build().cut(start=50e-9)
    assert cut.table("receives").select("span", "wait_span", "time").rows() == [(None, 0, 100)]


def test_ranks_keep_their_numbers_and_only_they_are_read():
    trace, read = ring(), []
    watched = replace(trace, load=lambda location: read.append(location) or trace.part(location))
    cut = watched.cut(ranks=[3, 1], region="MPI_Send")
    assert read == []
    assert pf.analysis.comm_matrix(cut).select("sender", "receiver").rows() == [(1, 2), (3, 0)]
    assert sorted(read) == [1, 3]
    assert cut.cut(locations=[1]).table("spans").select("location", "rank").unique().rows() == [(0, 3)]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({"start": 2e-7, "end": 1e-7}, "before its end"),
        ({"start": -1}, "0 s or later"),
        ({"start": float("nan")}, "0 s or later"),
        ({"start": 5}, "lasts 1.2 µs"),
        ({"start": 1e300, "end": 1e301}, "lasts 1.2 µs"),
        ({"start": 1e-7, "end": 1.001e-7}, "before its end"),
        ({"region": "compte"}, "did you mean 'compute'"),
        ({"ranks": [2, 9]}, "no rank 9, only ranks 0-3"),
        ({"locations": [4]}, "from 0 to 3"),
        ({"ranks": []}, "keeps no location"),
        ({"region": "MPI_Send", "end": 5e-8}, "the cut keeps no events"),
    ],
)
def test_an_impossible_cut_is_refused(condition, message):
    with pytest.raises(pf.PerfloomError, match=message):
        ring().cut(**condition).to_profile()


def test_real_counters_are_conserved(corpus):
    trace = pf.read_trace(corpus / "traces/otf2/pingpong-papi")
    cuts = pieces(trace, 100_000_000, 213_000_000)
    for metric in ("time", "PAPI_TOT_CYC"):
        assert summed(totals_by_path(piece, metric) for piece in cuts) == totals_by_path(trace, metric)


intervals = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=8)


@given(intervals, intervals)
def test_stretches_behave_as_sets_of_moments(first, second):
    def moments(pairs):
        return {moment for start, end in pairs for moment in range(start, end)}

    one, other = (Stretches.covering([np.array(each, np.int64).reshape(-1, 2).T]) for each in (first, second))
    assert one.length == len(moments(first))
    assert moments(zip(*one.shared_with(other), strict=True)) == moments(first) & moments(second)
    assert moments(zip(*one.without(other), strict=True)) == moments(first) - moments(second)


def test_an_end_far_beyond_the_trace_keeps_all():
    assert ring().cut(end=1e300).counts == ring().counts
