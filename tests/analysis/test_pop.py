from dataclasses import replace

import numpy as np
import pytest

import perfloom as pf
from perfloom.model.definitions import Counter
from perfloom.model.part import Samples, States
from tests.support.builders import TraceBuilder
from tests.support.simulation import pipeline, steps

FACTORS = ("parallel_efficiency", "load_balance", "serialization_efficiency", "transfer_efficiency")


def factors(trace):
    return pf.analysis.efficiency(trace).runs.select(FACTORS).row(0)


def test_pure_serialisation():
    assert factors(pipeline([("work", 100), ("work", 100)], count=5)) == (0.5, 1, 0.5, 1)


def test_pure_transfer():
    assert factors(steps([[("work", 100)]] * 4, count=5, latency=100)) == (0.5, 1, 1, 0.5)


def test_pure_imbalance():
    assert factors(steps([[("work", 100)], []], count=5)) == (0.5, 0.5, 1, 1)


def test_time_in_which_a_sampled_rank_does_not_run_is_not_useful():
    builder = TraceBuilder(1)
    builder[0].now = 50
    builder[0].call("work", 25)
    builder[0].call("MPI_Recv", 25)
    whole, states = builder.build(), States(np.array([0]), np.array([50]), np.zeros(1, np.int32))
    trace = replace(whole, load=lambda at: replace(whole.load(at), states=states, labels=("not running",)))
    assert factors(trace)[0] == 0.25


def test_states_say_what_is_useful_and_which_counts_are():
    whole = steps([[("work", 100)]] * 2, latency=100)
    states = States(np.array([0, 80]), np.array([80, 100]), np.array([0, 1], np.int32))
    times, codes = np.repeat([0, 80, 200], 2), np.tile(np.array([0, 1], np.int32), 3)
    samples = Samples(times, np.full(6, -1, np.int32), codes, np.array([9.0, 9, 320, 160, 9, 9]))
    trace = replace(
        whole,
        load=lambda at: replace(whole.load(at), states=states, samples=samples, labels=("Running", "I/O")),
        counters=tuple(Counter(name, "count", "increase", True) for name in ("PAPI_TOT_INS", "PAPI_TOT_CYC")),
    )
    runs = pf.analysis.efficiency(trace).runs
    assert runs.select("parallel_efficiency", "serialization_efficiency", "ipc", "frequency_ghz").row(0) == (
        0.4,
        1,
        2,
        2,
    )


@pytest.mark.parametrize(("mode", "scalability", "speedup"), [("strong", 0.8, 1.6), ("weak", 1.6, 3.2)])
def test_scaling_is_relative_to_the_smallest_run(mode, scalability, speedup):
    traces = [steps([[("work", 125)]] * 4), steps([[("work", 200)]] * 2)]
    runs = pf.analysis.efficiency(traces, mode=mode).runs
    assert runs["computation_scalability"].to_list() == pytest.approx([scalability, 1])
    assert runs["speedup"].to_list() == pytest.approx([speedup, 1])
    assert runs["ipc_scalability"].to_list() == [None, None]


def test_calls_without_records_give_no_split_and_say_why():
    builder = TraceBuilder(2)
    for rank in range(2):
        builder[rank].call("work", 75)
        builder[rank].call("MPI_Sendrecv", 25)
    runs = pf.analysis.efficiency(builder.build()).runs
    assert runs.select(FACTORS).row(0) == (0.75, 1, None, None)
    assert "need messages and collectives" in runs["warnings"][0][0]


def test_epoch_agrees_with_its_published_factors(corpus):
    folder = corpus / "traces/paraver"
    lines = (folder / "epoch-modelfactors/modelfactors.csv").read_text().splitlines()
    published = {name: values for name, *values in (line.split(";") for line in lines)}
    runs = pf.analysis.efficiency(
        pf.read_trace(folder / f"epoch-{ranks}proc") for ranks in published["Number of processes"]
    ).runs
    close = ("Parallel efficiency", "Load balance", "Communication efficiency", "Computation scalability")
    near = ("Serialization efficiency", "Transfer efficiency", "Global efficiency")
    scaling = ("IPC scalability", "Instruction scalability", "Frequency scalability")
    for name in (*close, *near, *scaling):
        ours = (100 * runs[name.lower().replace(" ", "_")]).to_list()
        assert ours == pytest.approx(list(map(float, published[name])), abs=0.05 if name in close else 1), (
            name
        )
