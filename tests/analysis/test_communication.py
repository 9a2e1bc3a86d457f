import pytest

import perfloom as pf
from perfloom.analysis import comm_by_process, comm_matrix, comm_over_time, message_histogram
from tests.support.builders import TraceBuilder, profile_of


@pytest.fixture
def trace():
    """Rank 0 sends from two threads, rank 1 answers once, and rank 2 stays silent."""
    builder = TraceBuilder(3)
    for size in (0, 1, 1023, 1024):
        builder[0].send(1, 25, size=size)
    builder.add_location(0).send(1, 10, size=2**53 + 1)
    builder[1].receive(0, 60, size=1)
    builder[1].send(0, 10, size=5)
    builder[1].receive(0, 30, size=1024)
    builder[2].call("work", 100)
    return builder.build()


def test_the_matrix_adds_up_threads_exactly(trace):
    assert comm_matrix(trace).rows() == [(0, 1, 5, 2**53 + 2049), (1, 0, 1, 5)]


def test_every_rank_has_a_row(trace):
    assert comm_by_process(trace).rows() == [
        (0, 5, 2**53 + 2049, 1, 5),
        (1, 1, 5, 5, 2**53 + 2049),
        (2, 0, 0, 0, 0),
    ]


def test_an_edge_belongs_to_the_later_bin_except_the_last(trace):
    table = comm_over_time(trace, bins=4)
    assert table["end_s"].to_list() == [25e-9, 50e-9, 75e-9, 100e-9]
    assert table["messages_sent"].to_list() == [2, 1, 2, 1]
    assert table["bytes_received"].to_list() == [0, 0, 1, 1024]


def test_sizes_fall_into_powers_of_two(trace):
    filled = [row[:3] for row in message_histogram(trace).rows() if row[2]]
    assert filled == [(0, 1, 1), (1, 2, 1), (4, 8, 1), (512, 1024, 1), (1024, 2048, 1), (2**53, 2**54, 1)]


def test_sizes_fall_into_bins_of_one_width(trace):
    assert message_histogram(trace.cut(locations=[0]), bins=2).rows() == [
        (0, 512, 2, 1),
        (512, 1024, 2, 2047),
    ]


@pytest.mark.parametrize("analysis", [comm_matrix, comm_by_process, comm_over_time, message_histogram])
def test_without_messages_it_says_what_to_record(analysis):
    builder = TraceBuilder(1)
    builder[0].call("work", 5)
    with pytest.raises(pf.UsageError, match="record it with MPI tracing"):
        analysis(builder.build())
    with pytest.raises(pf.UsageError, match="record a trace"):
        analysis(profile_of({"main": 1}))


def test_messages_to_unknown_ranks_make_no_matrix():
    builder = TraceBuilder(1)
    builder[0].send(-1, 5)
    with pytest.raises(pf.UsageError, match="do not name their ranks"):
        comm_matrix(builder.build())


@pytest.mark.parametrize("bins", [0, 10**9])
def test_absurd_bins_are_refused(trace, bins):
    with pytest.raises(pf.UsageError, match="number of bins"):
        comm_over_time(trace, bins=bins)
