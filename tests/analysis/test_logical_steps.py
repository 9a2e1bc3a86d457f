import polars as pl
import pytest

import perfloom as pf
from perfloom.analysis import lateness
from tests.support import EXAMPLES
from tests.support.builders import TraceBuilder
from tests.support.timelines import ring


def steps_of(found):
    operations = found.rows.filter(pl.col("kind") != "computation")
    return {rank: (rows["step"] // 2).to_list() for (rank,), rows in operations.group_by("rank")}


def test_lateness_is_passed_on_but_charged_only_where_it_arises():
    found = lateness(ring(steps=3, slow=1))
    assert found.steps == 18
    late = found.rows.filter(pl.col("lateness_s") > 0, pl.col("step") < 6)
    assert late.select("rank", "step", "kind", "lateness_s", "differential_s").rows() == [
        (1, 0, "computation", 6e-8, 6e-8),
        (1, 1, "send", 6e-8, 0),
        (1, 2, "computation", 6e-8, 0),
        (1, 3, "receive", 6e-8, 0),
        (1, 4, "computation", 6e-8, 0),
        (2, 3, "receive", 6e-8, 0),
        (2, 4, "computation", 6e-8, 0),
    ]
    assert found.causes.rows() == [(1, "computation", "compute", pytest.approx(1.8e-7), 3)]
    assert found.ranks["lateness_s"].to_list() == [0, 6e-8, 6e-8, 0]


def test_a_slow_message_is_charged_to_its_receive():
    builder = TraceBuilder(4)
    for sender, delay in ((0, 20), (2, 90)):
        builder[sender].send(sender + 1, 10)
        builder[sender + 1].receive(sender, delay)
    assert lateness(builder.build()).causes.rows() == [(3, "receive", "MPI_Recv", pytest.approx(7e-8), 1)]


def test_the_levels_of_a_tree_broadcast_line_up():
    builder = TraceBuilder(8)
    for level, width in enumerate((1, 2, 4)):
        for sender in range(width):
            builder[sender].send(sender + width, 10)
            builder[sender + width].receive(sender, 10 * level + 10)
    steps = steps_of(lateness(builder.build()))
    assert steps == {0: [0, 2, 4], 1: [1, 2, 4], 2: [3, 4], 3: [3, 4], 4: [5], 5: [5], 6: [5], 7: [5]}


def test_a_collective_has_one_step_however_many_messages_precede_it():
    builder = TraceBuilder(3)
    for _ in range(2):
        builder[0].send(1, 10)
        builder[1].receive(0, 10)
    for rank in range(3):
        builder[rank].collective("barrier", 30 - builder[rank].now)
    assert steps_of(lateness(builder.build())) == {0: [0, 2, 4], 1: [1, 3, 4], 2: [4]}


def test_one_wait_for_many_messages_is_one_step():
    builder = TraceBuilder(4)
    for rank in range(4):
        line, peers = builder[rank], ((rank - 1) % 4, (rank + 1) % 4)
        requests = [line.irecv(peer, 1) for peer in peers] + [line.isend(peer, 1) for peer in peers]
        line.wait(*requests, duration=10)
    found = lateness(builder.build())
    assert steps_of(found) == {rank: [0, 1, 2] for rank in range(4)}
    assert found.causes.is_empty()


def test_receives_that_wait_for_each_other_end_with_a_warning():
    builder = TraceBuilder(2)
    for rank in range(2):
        builder[rank].receive(1 - rank, 10)
        builder[rank].send(1 - rank, 10)
    assert any("in a circle" in warning for warning in lateness(builder.build()).warnings)


def test_unmatched_messages_are_counted_and_alone_are_refused():
    trace = ring().cut(ranks=[0, 1, 2])
    assert "6 send(s) have no matching receive" in lateness(trace).warnings
    with pytest.raises(pf.UsageError, match="has a partner; record"):
        lateness(trace.cut(ranks=[0, 2], region="MPI_Send"))
    with pytest.raises(pf.UsageError, match="record a run of several"):
        lateness(trace.cut(ranks=[0]))


def test_the_planted_imbalance_of_a_recorded_program_is_the_first_cause():
    found = lateness(pf.read_trace(EXAMPLES / "imbalance/traces/before"))
    assert found.causes.row(0)[:3] == (1, "computation", "compute_forces")
