import gzip
import itertools
import pickle
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import perfloom as pf
from perfloom.errors import InputError
from tests.support import capped
from tests.support.builders import costs_of
from tests.support.damage import refusals
from tests.support.hpctoolkit import Address, Inlined, Line, Loop, write_v4

SOLVE = ("main", Line(5), "solve", Loop(10), Line(11))
DOT = (*SOLVE, Inlined("dot"), Line(20))
WAIT = ("main", Line(6), "PMPI_Wait [libmpi.so]", Line(0))
THREADS = [
    ({"NODE": 0xAB, "RANK": 1, "THREAD": 0}, {"PAPI_TOT_CYC": {DOT: 7}, "CPUTIME (sec)": {DOT: 1, WAIT: 4}}),
    ({"NODE": 0xAA, "RANK": 0, "GPUCONTEXT": 1, "GPUSTREAM": 7}, {}),
    ({"NODE": 0xAA, "RANK": 0, "THREAD": 2}, {"CPUTIME (sec)": {SOLVE: 0.5}}),
    ({"NODE": 0xAA, "RANK": 0, "THREAD": 0}, {"CPUTIME (sec)": {SOLVE: 2, DOT: 3}}),
]
SAMPLES = {
    3: [(100, None), (110, SOLVE), (120, DOT), (130, DOT), (140, WAIT), (150, None), (170, WAIT)],
    1: [],
}


@pytest.fixture
def database(tmp_path):
    return write_v4(tmp_path / "db", THREADS)


def spans_of(trace, location):
    table = trace.table("spans").filter(location=location)
    return table.select("name", "start", "end").rows()


def test_costs_stay_at_their_lines_and_count_once(database):
    profile = pf.read(database)
    assert {path: cost for path, cost in costs_of(profile).items() if cost} == {
        "main thread;main;app.c:5;solve;loop at app.c:10;app.c:11": 2.5,
        "main thread;main;app.c:5;solve;loop at app.c:10;app.c:11;dot;app.c:20": 4,
        "main thread;main;app.c:6;PMPI_Wait [libmpi.so]": 4,
    }
    assert profile.total() == profile.inclusive()[0] == 10.5
    kinds = dict(profile.tree.frames.select("name", "kind").rows())
    assert [kinds[name] for name in ("dot", "loop at app.c:10", "app.c:11")] == ["function", "loop", "line"]
    solve = profile.tree.frames.filter(name="solve").select("file", "line", "module")
    assert solve.rows() == [("/src/app.c", 1, "/bin/app")]


def test_locations_metrics_and_metadata(database):
    profile = pf.read(database)
    assert profile.locations.select("rank", "thread", "kind", "name", "host").rows() == [
        (0, 0, "thread", "THREAD 0", "000000aa"),
        (0, 1, "thread", "THREAD 2", "000000aa"),
        (0, 2, "stream", "GPUCONTEXT 1 GPUSTREAM 7", "000000aa"),
        (1, 0, "thread", "THREAD 0", "000000ab"),
    ]
    assert profile.cells().by_location(4).tolist() == [5, 0.5, 0, 5]
    assert [(metric.name, metric.unit) for metric in profile.metrics] == [
        ("time", "s"),
        ("PAPI_TOT_CYC", None),
    ]
    assert profile.metric("CPUTIME (sec)") == profile.metric("CPUTIME") == profile.default_metric
    assert dict(profile.metadata) == {"title": "app"}
    assert pf.analysis.time_by_rank(profile)["mpi"].to_list() == [0, 4]


def test_gpu_operations_are_the_default_without_a_clock(tmp_path):
    kernel, bare, copy = ("main", "<gpu kernel>", "saxpy"), ("f", "<gpu kernel>"), ("main", "<gpu copyin>")
    costs = {
        "GXCOPY:H2D (B)": {copy: 64},
        "CPUTIME (sec)": {},
        "GKER (sec)": {kernel: 2, bare: 1},
        "GPUOP (sec)": {kernel: 2, bare: 1, copy: 4},
    }
    profile = pf.read(write_v4(tmp_path, [({"NODE": 1, "THREAD": 0}, costs), ({"NODE": 2, "THREAD": 0}, {})]))
    assert (profile.default_metric.name, profile.total(), profile.ranks) == ("GPUOP", 7, 2)
    assert profile.metric("GXCOPY:H2D").unit == "B"
    kinds = {profile.tree.path(node)[1:]: kind for node, kind in enumerate(profile.tree.table()["kind"])}
    assert [kinds[path] for path in (kernel, kernel[:2], bare, copy)] == [
        "kernel",
        "placeholder",
        "kernel",
        "copy",
    ]


def test_a_called_address_is_a_function(tmp_path):
    profile = pf.read(write_v4(tmp_path, [({"THREAD": 0}, {"REALTIME (sec)": {("main", Address(255)): 1}})]))
    assert profile.tree.table().select("name", "kind").row(-1) == (
        "<unknown procedure> 0xff [app]",
        "function",
    )


def test_rounding_leaves_no_cost_at_callers(tmp_path):
    costs = {("main", name): cost for name, cost in zip("cab", (0.1, 0.2, 0.3), strict=True)}
    assert len(pf.read(write_v4(tmp_path, [({"THREAD": 0}, {"CPUTIME (sec)": costs})])).cells().value) == 3


@pytest.mark.parametrize("name", ["meta.db", "profile.db", "trace.db", ".."])
def test_any_of_its_files_stands_for_the_database(tmp_path, name):
    folder = write_v4(tmp_path / "db", THREADS, SAMPLES)
    assert pf.read_trace(folder / name).to_profile().total() == 10.5


def test_compressed_files(tmp_path):
    expected = spans_of(pf.read(write_v4(tmp_path, THREADS, SAMPLES)), 0)
    for file in list(tmp_path.iterdir()):
        file.with_suffix(".db.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    assert spans_of(pf.read(tmp_path), 0) == expected


def test_samples_become_spans(tmp_path):
    trace = pf.read_trace(write_v4(tmp_path, THREADS, SAMPLES))
    assert spans_of(trace, 0) == [
        ("main thread", 10, 50),
        ("main", 10, 50),
        *((name, 10, 40) for name in ("app.c:5", "solve", "loop at app.c:10", "app.c:11")),
        *((name, 20, 40) for name in ("dot", "app.c:20")),
        *((name, 40, 50) for name in ("app.c:6", "PMPI_Wait [libmpi.so]")),
        *((name, 70, 70) for name in ("main thread", "main", "app.c:6", "PMPI_Wait [libmpi.so]")),
    ]
    assert trace.table("states").select("name", "start", "end").rows() == [
        ("not running", 0, 10),
        ("not running", 50, 70),
    ]
    assert (trace.extent, trace.warnings) == ((0, 70), ())
    assert len(pickle.loads(pickle.dumps(trace.load))(0).spans.start) == 14  # noqa: S301 (as Dask sends it)


def test_a_trace_without_samples_is_a_profile(tmp_path):
    assert isinstance(pf.read(write_v4(tmp_path, THREADS, {0: []})), pf.Profile)


def test_time_going_backwards_is_repaired(tmp_path):
    trace = pf.read(write_v4(tmp_path, THREADS, {0: [(1, DOT), (9, WAIT), (5, DOT), (12, None)]}))
    assert trace.warnings == ("rank 1: 1 timestamp(s) went backwards and were moved up",)


@given(st.lists(st.lists(st.sampled_from("ab"), max_size=3).map(tuple), min_size=1, max_size=12))
def test_a_span_is_each_unbroken_stay_in_a_call_path(tmp_path_factory, stacks):
    folder = write_v4(tmp_path_factory.mktemp("db"), THREADS, {0: [*enumerate(stacks), (len(stacks), None)]})
    expected = []
    for depth in range(4):
        paths = [stack[:depth] if stack and len(stack) >= depth else None for stack in stacks]
        for path, group in itertools.groupby(enumerate(paths), lambda pair: pair[1]):
            times = [time for time, _ in group]
            expected += [(path, times[0], times[-1] + 1)] * (path is not None)
    trace = pf.read_trace(folder)
    tree, spans = trace.to_profile().tree, trace.table("spans").select("node", "start", "end").rows()
    assert sorted((tree.path(node)[1:], *times) for node, *times in spans) == sorted(expected)


def test_missing_short_and_newer_files_are_named(database, cli):
    content = (database / "meta.db").read_bytes()
    (database / "meta.db").write_bytes(content[:-20])
    assert "meta.db: is cut short" in cli("info", database).refusal()
    (database / "meta.db").write_bytes(content[:14] + b"\5" + content[15:])
    assert "has version 5" in cli("info", database).refusal()
    (database / "meta.db").write_bytes(content)
    (database / "profile.db").unlink()
    assert "profile.db: is missing" in cli("info", database).refusal()


@pytest.mark.parametrize("name", ["meta.db", "profile.db", "trace.db"])
def test_damage_gives_an_input_error(tmp_path, name):
    errors = refusals(write_v4(tmp_path, THREADS, SAMPLES) / name, tmp_path)
    assert sum(error.path.endswith(name) for error in errors) >= 15


def test_contexts_that_contain_themselves_are_refused(tmp_path):
    write_v4(tmp_path, [({"THREAD": 0}, {"CPUTIME (sec)": {("main",): 1}})])
    content = bytearray((tmp_path / "meta.db").read_bytes())
    words = np.frombuffer(content, "<u8", len(content) // 8)
    entry = words[words[9] // 8] // 8
    child = words[entry + 1] // 8
    words[child : child + 2] = words[entry : entry + 2]
    (tmp_path / "meta.db").write_bytes(content)
    with pytest.raises(InputError, match="form no tree"):
        pf.read(tmp_path)


def test_tables_that_overlap_are_refused(tmp_path):
    write_v4(tmp_path, [({"THREAD": 0}, {f"m{n}": {("main",): 1} for n in range(50)})])
    content = bytearray((tmp_path / "meta.db").read_bytes())
    words = np.frombuffer(content, "<u8", len(content) // 8)
    metrics = words[words[7] // 8] // 8
    instances = len(content) - 8
    words[metrics + 1 : metrics + 200 : 4], words[metrics + 3 : metrics + 200 : 4] = instances, 1000
    (tmp_path / "meta.db").write_bytes(content[:instances] + bytes(16_000) + b"_meta.db")
    with pytest.raises(InputError, match="its tables overlap"):
        pf.read(tmp_path)


def test_samples_cannot_multiply_into_endless_spans(tmp_path):
    deep = ("f",) * 1000
    write_v4(tmp_path, [({"THREAD": 0}, {"CPUTIME (sec)": {("f",): 1}})], {0: [(0, deep), (1, None)]})
    samples = np.zeros(200_000, "<u8,<u4")
    samples["f0"], samples["f1"][::2] = np.arange(len(samples)), len(deep) + 1
    head = struct.pack(
        "<16s2QQIB3x2QI4x2Q",
        b"HPCTOOLKITtrce\4",
        32,
        32,
        64,
        1,
        24,
        0,
        len(samples),
        1,
        88,
        88 + samples.nbytes,
    )
    (tmp_path / "trace.db").write_bytes(head + samples.tobytes() + b"trace.db")
    assert "the spans pass the limit" in capped.refusal("info", tmp_path)


def test_real_profile(corpus):
    profile = pf.read(corpus / "profiles/hpctoolkit-v4/saxpy-mpi-cuda")
    kernels = profile.tree.table()["kind"].to_numpy() == "kernel"
    assert profile.inclusive()[kernels].sum() == pytest.approx(profile.total("GKER"))
    assert profile.total("GKER") + profile.total("GXCOPY") == pytest.approx(profile.total())
    assert (profile.ranks, profile.total("GXCOPY:H2D")) == (2, 5_242_880_000)


def test_real_gpu_timeline_agrees_with_the_stored_profile(corpus):
    trace = pf.read_trace(corpus / "traces/hpctoolkit/loops-cuda-nvidia-t")
    profile, spans = trace.to_profile(), trace.table("spans")
    kernels = spans.filter(profile.tree.table()["kind"].gather(spans["node"]) == "kernel")
    assert len(kernels) == profile.total("GKER:COUNT") == 100
    assert (kernels["end"] - kernels["start"]).sum() / 1e9 == pytest.approx(profile.total("GKER"))
    assert trace.locations["kind"].gather(kernels["location"]).unique().to_list() == ["stream"]
