import json
import sqlite3
import struct
from contextlib import closing

import polars as pl
import pytest

import perfloom as pf
from perfloom.errors import InputError
from tests.support import capped
from tests.support.damage import refusals
from tests.support.gpu import attributes_of, kinds_of, spans_of, write_export
from tests.support.nsight import RING, call, cuda_export, edited_ring, nvtx, on_gpu


def test_all_kinds_of_events(tmp_path):
    trace = pf.read(cuda_export(tmp_path / "odd ?#% name"))
    assert (trace.format, trace.ranks) == ("nsight-sqlite", 1)
    assert spans_of(trace) == [
        ("thread 50", "step", 5, 50, None),
        ("thread 50 calls", "cudaLaunchKernel", 10, 20, None),
        ("thread 50 calls", "cuLaunchKernel", 12, 18, "cudaLaunchKernel"),
        ("thread 50 calls", "write", 22, 24, None),
        ("thread 49", "poll", 0, 9, None),
        ("NVTX ranges", "load", 0, 30, None),
        ("NVTX ranges (2)", "store", 20, 60, None),
        ("GPU 1 stream 7", "axpy(float *)", 25, 40, None),
        ("GPU 1 stream 7", "[CUDA memcpy Device-to-Host]", 41, 44, None),
        ("GPU 1 stream 7", "[CUDA memset]", 45, 46, None),
    ]
    wanted = {
        "step": "annotation",
        "cuLaunchKernel": "api",
        "poll": "idle",
        "axpy(float *)": "kernel",
        "[CUDA memset]": "copy",
    }
    assert wanted.items() <= kinds_of(trace).items()
    assert attributes_of(trace, "axpy(float *)") == {"correlation": 5, "grid": "[4,2,1]", "block": "[32,1,1]"}
    assert attributes_of(trace, "[CUDA memcpy Device-to-Host]") == {
        "bytes": 64,
        "source": "Device",
        "destination": "Pageable",
    }
    assert trace.locations["tid"].to_list() == [50, 50, 49, None, None, None]
    assert trace.table("instants")["location", "name"].rows() == [(0, "checkpoint"), (5, "Stream Sync")]
    assert trace.table("attributes").filter(name="payload")["integer"].to_list() == [12]
    assert trace.warnings == ("1 NVTX range(s) were never closed and end with the recording",)
    assert [path.name for path in tmp_path.iterdir()] == ["odd ?#% name"]


def test_an_older_export_has_mpi_calls_and_ranks_in_nvtx(tmp_path):
    events = [nvtx("MPI Rank 6", 0, None, 39), nvtx("MPI_Send", 1, 2)]
    trace = pf.read(write_export(tmp_path / "old.sqlite", NVTX_EVENTS=events))
    assert (trace.locations["rank"].to_list(), kinds_of(trace)) == ([6], {"MPI_Send": "function"})


def assert_is_the_ring(trace):
    """As ring.c has it."""
    sends, receives = trace.table("sends"), trace.table("receives")
    for rank in range(3):
        late = [(0, 4, 40)] if rank == 2 else []
        tags_and_sizes = [(1, 800), (1, 800), (2, 24)]
        wanted = [((rank + 1) % 3, *each) for each in tags_and_sizes] + late + [((rank + 1) % 3, 5, 48)] * 2
        assert sends.filter(rank=rank)["peer", "tag", "bytes"].rows() == wanted
    assert receives.filter(rank=0)["peer", "tag"].rows() == [
        (2, 1),
        (2, 1),
        (2, 2),
        (2, 4),
        (None, 5),
        (None, 5),
    ]
    names = trace.table("spans").filter(rank=0)["name"].str.strip_prefix("MPI_")

    def calls(table):
        return [(names[span], names[wait]) for span, wait in table.filter(rank=0)["span", "wait_span"].rows()]

    assert calls(sends) == [*[("Isend", "Waitall")] * 2, ("Sendrecv", "Sendrecv"), *[("Start", "Wait")] * 2]
    assert calls(receives)[:4] == [*[("Irecv", "Waitall")] * 2, ("Sendrecv", "Sendrecv"), ("Recv", "Recv")]
    collectives = trace.table("collectives").filter(rank=0)
    assert collectives["operation", "root"].rows() == [
        *[("allreduce", None)] * 2,
        ("bcast", 2),
        ("barrier", None),
    ]
    assert calls(collectives)[-1] == ("Ibarrier", "Wait")
    assert trace.communicators[collectives["communicator"][2]].ranks.tolist() == [2, 0]
    assert trace.warnings == ()


def test_a_recording_of_mpi():
    assert_is_the_ring(pf.read(RING))


def ring_of_one_rank(path, rank):
    """As if this rank had been recorded alone, from `rank` milliseconds earlier on."""
    tables = [f"MPI_{name}_EVENTS" for name in ("P2P", "COLLECTIVES", "START_WAIT", "OTHER")]
    others, early = f"globalTid IN (SELECT globalTid FROM MPI_RANKS WHERE rank != {rank})", rank * 10**6
    return edited_ring(
        path,
        *(f"DELETE FROM {table} WHERE {others}" for table in (*tables, "NVTX_EVENTS", "MPI_RANKS")),
        *(f"UPDATE {table} SET start = start + {early}, end = end + {early}" for table in tables),
        f"DELETE FROM MPI_COMMUNICATORS WHERE rank != {rank}",
        f"UPDATE MPI_COMMUNICATORS SET timestamp = timestamp + {early}",
        f"UPDATE TARGET_INFO_SESSION_START_TIME SET utcEpochNs = utcEpochNs - {early}",
    )


def test_a_folder_with_an_export_for_each_rank_is_one_trace_on_one_clock(tmp_path):
    for rank, name in enumerate("cab"):
        ring_of_one_rank(tmp_path / f"{name}.sqlite", rank)
    trace = pf.read(tmp_path)
    assert_is_the_ring(trace)
    assert (trace.table("spans")["start"] - pf.read(RING).table("spans")["start"]).n_unique() == 1


def test_one_rank_alone_says_what_is_missing(tmp_path):
    assert pf.read(ring_of_one_rank(tmp_path / "one.sqlite", 2)).warnings == (
        "1 message(s) go to a rank that is not recorded in their communicator",
        "only 1 of the run's 3 ranks are here",
    )


def test_without_communicators_only_the_first_is_trusted(tmp_path):
    trace = pf.read(edited_ring(tmp_path / "old.sqlite", "DROP TABLE MPI_COMMUNICATORS"))
    assert trace.table("sends").filter(rank=2)["peer"].to_list() == [0, 0, 0, None, 0, 0]
    assert "communicators were not recorded" in trace.warnings[0]


def test_a_request_that_was_tested_has_no_wait(tmp_path):
    first_waits = "start IN (SELECT min(start) FROM MPI_START_WAIT_EVENTS GROUP BY globalTid)"
    path = edited_ring(tmp_path / "tested.sqlite", f"DELETE FROM MPI_START_WAIT_EVENTS WHERE {first_waits}")
    assert pf.read(path).table("sends").filter(rank=0)["wait_span"].is_null().arg_true().to_list() == [0]


def test_ranks_without_mpi_come_from_the_launcher(tmp_path):
    for name, rank in (("a", 1), ("b", 0)):
        variable = {"name": "PROCESS_0:ENVIRONMENT_VARIABLE", "value": f'SLURM_PROCID="{rank}"'}
        write_export(
            tmp_path / f"{name}.sqlite", NVTX_EVENTS=[nvtx(name, 0, 1)], META_DATA_CAPTURE=[variable]
        )
    assert pf.read(tmp_path).table("spans")["rank", "name"].rows() == [(0, "b"), (1, "a")]


def test_exports_of_separate_runs_are_not_one_trace(tmp_path):
    for name in ("report1", "report2"):
        cuda_export(tmp_path / f"{name}.sqlite")
    with pytest.raises(InputError, match="holds 2 measurements"):
        pf.read(tmp_path)


def test_a_report_gets_the_command_that_exports_it(tmp_path):
    report = tmp_path / "my run.nsys-rep"
    report.write_bytes(b"NVIDIA Tegra Profiler Report 37166530.\n\x0b")
    with pytest.raises(InputError, match=r"run nsys export --type sqlite '.*my run.nsys-rep'"):
        pf.read(report)
    cuda_export(tmp_path / "my run.sqlite")
    assert pf.read(tmp_path).format == "nsight-sqlite"
    with pytest.raises(InputError, match="give the export beside it"):
        pf.read(report)


def test_other_and_empty_databases_are_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE people (name)")
    with pytest.raises(InputError, match="no known format"):
        pf.read(tmp_path / "other.db")
    with pytest.raises(InputError, match="record with 'nsys profile"):
        pf.read(write_export(tmp_path / "empty.sqlite"))


def test_damage_is_refused_or_read(tmp_path):
    path = edited_ring(tmp_path / "ring.sqlite", "PRAGMA page_size = 512", "VACUUM")
    assert any("cut short or damaged" in str(error) for error in refusals(path, path, 24))


def test_kernels_of_the_corpus(corpus):
    expected = json.loads((corpus / "gpu" / "expected.json").read_text())
    for name in ("nsys-sqlite/jacobi_GH200.sqlite", "nsys-sqlite/power_iteration_T4.sqlite"):
        trace = pf.read(corpus / "gpu" / name)
        kernels = trace.table("spans").join(trace.frames.filter(kind="kernel"), "name")
        totals = kernels.group_by("name").agg(
            launches=pl.len(), total_ns=(pl.col("end") - pl.col("start")).sum()
        )
        assert all(kernel in totals.to_dicts() for kernel in expected[name]["kernels"])
        assert trace.metadata["gpu"] == expected[name]["device"]


def test_marks_from_nvtxt_and_open_ranges_in_a_shifted_export(tmp_path):
    path = write_export(
        tmp_path / "shifted.sqlite",
        NVTX_EVENTS=[nvtx("open", 1010, None), nvtx("mark", 1020, None, 65)],
        ANALYSIS_DETAILS=[{"duration": 60}],
        META_DATA_EXPORT=[{"name": "EXPORT_CONFIG_TIME_SHIFT", "value": "1000"}],
    )
    trace = pf.read(path)
    assert spans_of(trace) == [("thread 50", "open", 1010, 1060, None)]
    assert trace.table("instants")["name"].to_list() == ["mark"]


ENDLESS = "WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT start + 1 FROM n) SELECT * FROM n"


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        ([f"CREATE VIEW OSRT_API AS {ENDLESS}"], "OSRT_API is a view"),
        (["CREATE VIRTUAL TABLE OSRT_API USING fts5(start)"], "or a virtual table"),
        (["ALTER TABLE MPI_RANKS ADD COLUMN x AS (zeroblob(1e9))"], "computed column"),
        ([f"ALTER TABLE MPI_RANKS ADD COLUMN x DEFAULT '{'x' * 100}'"], "computed column"),
        (
            ["UPDATE MPI_P2P_EVENTS SET size = 'large'"],
            "MPI_P2P_EVENTS has something else in place of a number",
        ),
        (["UPDATE MPI_COMMUNICATORS SET size = 1e12"], "1,000,000,000,000 ranks in a communicator"),
        (["BEGIN", *(f"CREATE VIEW v{n} AS SELECT 1" for n in range(50)), "COMMIT"], "thousands of tables"),
    ],
    ids=range(7),
)
def test_hostile_definitions_are_refused(tmp_path, monkeypatch, statements, cause):
    monkeypatch.setattr("perfloom.formats.nsight.database._SCHEMA_STEPS", 300)
    with pytest.raises(InputError, match=cause):
        pf.read(edited_ring(tmp_path / "odd.sqlite", *statements))


def test_other_views_and_triggers_are_not_run(tmp_path):
    trigger = f"CREATE TRIGGER t AFTER INSERT ON MPI_RANKS BEGIN {ENDLESS}; END"
    assert_is_the_ring(pf.read(edited_ring(tmp_path / "odd.sqlite", f"CREATE VIEW v AS {ENDLESS}", trigger)))


def test_pages_that_are_linked_many_times_are_refused(tmp_path):
    """Eight pages that each lead 60 times to the next would give the last one's rows 60**8 times."""
    path, size = write_export(tmp_path / "linked.sqlite", NVTX_EVENTS=[nvtx("step", 0, 1)]), 4096
    content = bytearray(path.read_bytes())
    assert (content[16:18], len(content)) == (size.to_bytes(2), 3 * size)  # the table is the last page
    leaf = content[-size:]
    del content[-size:]
    for child in range(4, 12):
        cells = [size - 5 * (n + 1) for n in range(59)]
        page = struct.pack(">BHHHBI59H", 5, 0, 59, cells[-1], 0, child, *cells)
        content += page.ljust(cells[-1], b"\0") + struct.pack(">IB", child, 1) * 59
    content[28:32] = (11).to_bytes(4)
    path.write_bytes(content + leaf)
    assert "damaged (in the table NVTX_EVENTS)" in capped.refusal("info", path)


def test_a_huge_name_is_not_copied_for_each_of_its_rows(tmp_path):
    name = "x" * 2**20
    path = write_export(
        tmp_path / "long.sqlite",
        CUPTI_ACTIVITY_KIND_RUNTIME=[call(name, n, n + 1) for n in range(3000)],
        CUPTI_ACTIVITY_KIND_KERNEL=[on_gpu(n, n + 1, demangledName=name) for n in range(3000)],
    )
    assert json.loads(capped.run("info", path, "--json").stdout)["spans"] == 6000


def test_nothing_is_written_beside_an_export_in_wal_mode(tmp_path):
    """Opened in the usual way, it would need two more files there."""
    path = edited_ring(tmp_path / "ring.sqlite", "PRAGMA journal_mode = WAL")
    tmp_path.chmod(0o555)
    before = tmp_path.stat().st_mtime_ns
    assert_is_the_ring(pf.read(path))
    assert tmp_path.stat().st_mtime_ns == before
