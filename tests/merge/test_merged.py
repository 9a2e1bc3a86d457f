import re
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import perfloom as pf
from perfloom.formats.paraver import amending
from tests.support.builders import TraceBuilder
from tests.support.libotf2 import Archive
from tests.support.merging import Step, iterations, works, write_run

STEPS = iterations(range(40))


@pytest.fixture
def runs(tmp_path):
    """Run 1 counts twice as much of everything, and run 2 lacks two iterations."""
    return [
        write_run(tmp_path / "a.prv", STEPS, ["PAPI_TOT_INS"]),
        write_run(tmp_path / "b.prv", STEPS, ["PAPI_TOT_CYC", "PAPI_TOT_INS"], noise=0.02, factor=2),
        write_run(tmp_path / "c.prv", STEPS[:30] + STEPS[36:], ["PAPI_L2_DCM"], noise=0.02),
    ]


@pytest.mark.parametrize("name", ["all.prv", "all.prv.gz", "all.perfloom"])
def test_the_output_has_the_bases_timeline_and_all_counters(runs, tmp_path, name):
    merged = pf.merge.runs(*runs)
    merged.write(tmp_path / name)
    base, copy = pf.read_trace(runs[0]), pf.read_trace(tmp_path / name)
    for table in ("states", "spans", "sends", "receives", "collectives"):
        assert_frame_equal(*(each.table(table).drop("link", strict=False) for each in (base, copy)))
    bursts = pf.merge.bursts(copy)
    assert bursts["PAPI_TOT_INS"].to_list() == works(STEPS)
    assert bursts["PAPI_TOT_CYC"].to_list() == [2 * work for work in works(STEPS)]
    assert bursts["PAPI_L2_DCM"].to_list() == works(STEPS[:30]) + [None] * 6 + works(STEPS[36:])
    # Each call but the last is followed by a burst, and counted one event.
    cycles = dict(pf.analysis.top(copy.to_profile(), "PAPI_TOT_CYC").rows["name", "exclusive"].rows())
    assert (cycles["(computation)"], cycles["MPI_Send"]) == (2 * sum(works(STEPS)), 40)


def test_a_paraver_base_is_kept_line_for_line(runs, tmp_path, monkeypatch):
    monkeypatch.setattr("perfloom.formats.paraver.lines._BLOCK_BYTES", 700)
    monkeypatch.setattr(amending, "_LINES_AT_ONCE", 7)
    lines = runs[0].read_text().replace("_ns:", ":").splitlines()
    lines[9:9] = ["# a remark", f"2:1:1:1:1:{lines[9].split(':')[5]}:123456:7"]
    runs[0].write_bytes("\r\n".join(lines).encode())
    pf.merge.runs(*runs).write(tmp_path / "all.prv")

    written = (tmp_path / "all.prv").read_text().splitlines()
    added = [line for line in written if re.fullmatch(r"2:1:1:1:1:\d+(:4400100[01]:\d+)+", line)]
    assert [line for line in written if line not in added] == lines and len(added) == 2 * len(STEPS) - 1
    times = [int(line.split(":")[5]) for line in written if line[0] in "123"]
    assert times == sorted(times)
    pcf = (tmp_path / "all.pcf").read_text()
    assert pcf.startswith(runs[0].with_suffix(".pcf").read_text())
    assert "44001000 PAPI_TOT_CYC [about PAPI_TOT_CYC]" in pcf
    assert "LEVEL THREAD SIZE 4" in (tmp_path / "all.row").read_text()


def test_a_base_that_is_cut_short_is_merged_as_far_as_it_goes(runs, tmp_path):
    runs[0].write_bytes(runs[0].read_bytes()[:-3000])
    merged = pf.merge.runs(*runs[:2])
    merged.write(tmp_path / "all.prv")
    assert "cut short" in merged.warnings[0]
    bursts = pf.merge.bursts(pf.read_trace(tmp_path / "all.prv")).drop_nulls("PAPI_TOT_INS")
    assert bursts.height > 90 and (bursts["PAPI_TOT_CYC"] == 2 * bursts["PAPI_TOT_INS"]).all()


def test_the_table_describes_each_burst(runs, tmp_path):
    steps = [Step(1000, "Recv", 2, tag=5, size=64, caller=3), Step(4000, "Allreduce", caller=4)]
    base = write_run(tmp_path / "x.prv", steps, ["PAPI_TOT_INS"])
    run = write_run(tmp_path / "y.prv", steps, ["PAPI_TOT_CYC", "PAPI_L2_DCM"], factor=4)
    row = pf.merge.runs(base, run).bursts().row(1, named=True)
    expected = {
        **{"rank": 0, "thread": 0, "burst": 1, "start_s": 1.3e-6, "duration_s": 4e-6, "confidence": 1},
        **{"previous_call": "MPI_Recv", "previous_caller": "routine3", "previous_partner": 2},
        **{"previous_tag": 5, "previous_bytes_received": 64, "next_call": "MPI_Allreduce"},
        **{"next_communicator": "MPI_COMM_WORLD", "ipc": 0.25, "PAPI_L2_DCM_per_instruction": 4},
    }
    assert {name: row[name] for name in expected} == expected


def test_quality_and_totals(runs):
    merged = pf.merge.runs(*runs)
    by_time = 1 - sum(works(STEPS[30:36])) / sum(works(STEPS))
    assert merged.matched().rows() == [(1, 120, 120, 1, 1), (2, 120, 114, 0.95, pytest.approx(by_time))]
    assert merged.matched(by_rank=True).filter(run=2, rank=0)["matched"].item() == 114
    assert merged.disagreement().rows() == [(1, "PAPI_TOT_INS", 120, 1, 1, 0)]
    assert merged.totals()[1].totals["PAPI_TOT_CYC"] == 2 * sum(works(STEPS)) + 120


def test_scaling_makes_the_shared_counter_agree(runs):
    assert pf.merge.runs(*runs[:2], scale_by="PAPI_TOT_INS").bursts()["PAPI_TOT_CYC"].to_list() == works(
        STEPS
    )
    with pytest.raises(pf.InputError, match=r"c\.prv: has no counter PAPI_TOT_INS"):
        pf.merge.runs(*runs, scale_by="PAPI_TOT_INS")


def test_a_later_run_fills_what_an_earlier_one_lacks(runs, tmp_path):
    again = write_run(tmp_path / "d.prv", STEPS, ["PAPI_L2_DCM"], factor=3)
    merged = pf.merge.runs(runs[0], runs[2], again)
    assert merged.bursts()["PAPI_L2_DCM"][29:31].to_list() == [STEPS[29].work, 3 * STEPS[30].work]
    assert merged.warnings == (f"{again}: adds no counter: the runs before it have all of its own",)


def test_the_library_does_not_overwrite_an_input(runs, tmp_path):
    for name in ("b.prv", "a.prv.gz"):
        with pytest.raises(pf.InputError, match="is an input"):
            pf.merge.runs(*runs).write(tmp_path / name)


def test_names_stay_text_in_a_spreadsheet(runs, tmp_path):
    pf.merge.runs(runs[0], write_run(tmp_path / "d.prv", STEPS, ["=1+1", "rank"])).write(tmp_path / "t.csv")
    assert pl.read_csv(tmp_path / "t.csv").columns[-2:] == ["'=1+1", "rank (counter)"]


def test_a_worker_thread_computes_within_its_regions_but_not_in_barriers():
    builder = TraceBuilder(1)
    builder[0].call("MPI_Init", 5)
    worker = builder.add_location(0)
    with worker.region("relax"):
        worker.now += 100
        worker.call("!$omp barrier", 30)
        worker.now += 200
    worker.now += 1000
    worker.call("smooth", 400)
    bursts = pf.merge.bursts(builder.build())
    assert bursts["thread", "duration_s", "next_call"].rows() == [
        (1, 1e-7, "!$omp barrier"),
        (1, 2e-7, "relax"),
        (1, 4e-7, "smooth"),
    ]


def scorep_run(folder, counter, steps):
    """As Score-P records it: no states, calls within functions, and running totals at each entry and exit."""
    archive = Archive(folder)
    archive.mpi_world([0])
    archive.define("MetricMember", 0, counter, "", 1, 0, 4, 1, 0, "#")
    archive.define("MetricClass", 0, [0], 0, 2)
    now, total = 0, 12345

    def cross(kind, name, work):
        nonlocal now, total
        now, total = now + work, total + work
        archive.metric(0, now, 0, total)
        archive.event(0, kind, now, archive.region(name))

    cross("Enter", "main", 0)
    for step in steps:
        cross("Enter", "mpi_halo_exchange", step.work - 10)
        cross("Enter", f"MPI_{step.stop}", 10)
        cross("Leave", f"MPI_{step.stop}", 300)
        cross("Leave", "mpi_halo_exchange", 0)
    cross("Leave", "main", 77)
    return archive.close()


def test_otf2_runs_merge_with_each_other_and_with_paraver(tmp_path):
    steps = [replace(step, stop="Barrier", peer=None) for step in STEPS]
    polled = [Step(500, "Test"), replace(steps[0], work=steps[0].work - 500), *steps[1:]]
    merged = pf.merge.runs(
        scorep_run(tmp_path / "a", "PAPI_TOT_INS", steps),
        scorep_run(tmp_path / "b", "PAPI_TOT_CYC", polled),
        write_run(tmp_path / "c.prv", steps, ["PAPI_L1_DCM"], ranks=1),
    )
    assert merged.bursts()["next_caller"][0] == "mpi_halo_exchange"
    merged.write(tmp_path / "all.prv")
    for bursts in (merged.bursts(), pf.merge.bursts(pf.read_trace(tmp_path / "all.prv"))):
        assert bursts["PAPI_TOT_INS"].to_list() == bursts["PAPI_TOT_CYC"].to_list() == [*works(steps), 77]
        assert bursts["PAPI_L1_DCM"].to_list() == [*works(steps), None]


@pytest.mark.parametrize(("program", "least"), [("halo", 1), ("poll", 0.99)])
def test_real_runs_agree_with_one_that_recorded_all_counters(corpus, program, least):
    folder, faults = corpus / "traces/paraver-runs" / program, "perf::PERF_COUNT_SW_PAGE_FAULTS"
    reference = pf.read_trace(folder / "reference.prv.gz")
    renamed = tuple(replace(counter, name=f"true {counter.name}") for counter in reference.counters)
    bursts = pf.merge.runs(replace(reference, counters=renamed), folder / "run1.prv.gz").bursts()
    truth = pl.col(f"true {faults}")
    agrees = (pl.col(faults) - truth).abs() <= pl.max_horizontal(2, 0.01 * truth)
    assert bursts.filter(truth >= 10).select(agrees.fill_null(False).mean()).item() >= least


@pytest.mark.parametrize(
    "name", ["paraver/epoch-2proc", "paraver/lulesh-4+4-uncore", "otf2/pingpong-papi"], ids=str
)
def test_a_real_trace_gives_itself_its_counters(corpus, tmp_path, name):
    base = pf.read_trace(corpus / "traces" / name)
    renamed = tuple(replace(counter, name=f"copy of {counter.name}") for counter in base.counters)
    pf.merge.runs(base, replace(base, counters=renamed)).write(tmp_path / "all.prv")
    copy = pf.read_trace(tmp_path / "all.prv")
    bursts = pf.merge.bursts(copy)
    assert bursts["PAPI_TOT_CYC"].sum() > 0 and bursts["copy of PAPI_TOT_CYC"].equals(bursts["PAPI_TOT_CYC"])
    assert (copy.counts["sends"], copy.counts["spans"]) == (base.counts["sends"], base.counts["spans"])


def test_two_real_cuts_of_one_program_agree_in_their_instructions(corpus):
    merged = pf.merge.runs(*(corpus / f"traces/paraver/lulesh-{name}-uncore" for name in ("7+1", "4+4")))
    assert merged.matched()["by_count"].item() == 1
    assert merged.disagreement().filter(counter="PAPI_TOT_INS")["difference"].item() < 0.001


def test_too_many_counters_are_refused(tmp_path):
    path = write_run(tmp_path / "run.prv", STEPS[:1], [f"C{number}" for number in range(1025)])
    with pytest.raises(pf.InputError, match="1,025 counters"):
        pf.merge.bursts(pf.read_trace(path))


def test_a_trace_without_ranks_has_no_bursts(tmp_path):
    trace = pf.read_trace(write_run(tmp_path / "run.prv", STEPS, ["C"]))
    samplers = replace(trace, locations=trace.locations.with_columns(kind=pl.lit("sampler")))
    with pytest.raises(pf.InputError, match="no threads of a rank"):
        pf.merge.bursts(samplers)
