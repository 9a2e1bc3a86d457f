import gzip
import io
import json
import random
import re
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partialmethod

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import perfloom as pf
from perfloom.formats.saved import batches, parquet, thrift
from perfloom.model.frames import frame_table
from perfloom.model.locations import location_table
from perfloom.model.metric import Cells
from perfloom.model.origin import Origin
from perfloom.model.part import COLLECTIVE_OPERATIONS
from tests.support import DATA, EXAMPLES, ROOT, capped, need_module
from tests.support.builders import TraceBuilder, profile_of
from tests.support.saved import as_read, plain, sample_ensemble, sample_kernels, sample_profile, sample_trace

SAMPLES = {
    "profile": sample_profile,
    "kernels": sample_kernels,
    "trace": sample_trace,
    "ensemble": sample_ensemble,
}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "data.perfloom"


def assert_holds(path, data):
    if isinstance(data, pf.Ensemble):
        assert plain(pf.read_ensemble(path)) == plain(data)
    else:
        assert plain(pf.read(path)) == plain(as_read(data, path))


def assert_round_trip(data, path):
    pf.write(data, path)
    assert_holds(path, data)


@st.composite
def profiles(draw):
    names = draw(st.lists(st.text(max_size=4), min_size=1, max_size=8))
    parents = [draw(st.integers(-1, node - 1)) for node in range(len(names))]
    frames = frame_table(names)
    if draw(st.booleans()):
        frames = frames.with_columns(extra=pl.lit(draw(st.sampled_from([1, "x", 0.5]))))
    tree, _ = pf.CallTree.build(parents, range(len(names)), frames)
    ranks, values = draw(st.integers(1, 3)), {}
    cell = st.tuples(st.integers(0, len(tree) - 1), st.integers(0, ranks - 1), st.floats(-1e300, 1e300))
    for name in draw(st.lists(st.text(max_size=3), min_size=1, max_size=3, unique=True)):
        aggregation = draw(st.sampled_from(["sum", "min", "max", "mean"]))
        columns = list(zip(*draw(st.lists(cell, max_size=6)), strict=True)) or [[], [], []]
        metric = pf.Metric(name, draw(st.none() | st.just("s")), aggregation, signed=True)
        values[metric] = Cells.build(*columns, aggregation)
    origin = Origin(draw(st.dictionaries(st.text(max_size=3), JSON, max_size=3)))
    return pf.Profile(tree=tree, locations=location_table(range(ranks)), values=values, origin=origin)


@st.composite
def traces(draw):
    builder = TraceBuilder(ranks := draw(st.integers(1, 5)))
    step = st.tuples(st.integers(0, ranks - 1), st.integers(0, 3), st.integers(0, 2**40))
    for rank, kind, duration in draw(st.lists(step, max_size=20)):
        with builder[rank].region(f"phase {duration % 3}"):
            if kind < 2:
                (builder[rank].send, builder[rank].receive)[kind](duration % ranks, duration)
            elif kind == 2:
                builder[rank].collective("allreduce", duration)
    return builder.build()


@pytest.mark.parametrize("kind", SAMPLES)
def test_files_of_version_1_stay_readable(kind):
    assert_holds(DATA / "saved" / f"{kind}-v1.perfloom", SAMPLES[kind]())


def test_the_values_in_the_files_of_version_1():
    """Written out, so that no change to the samples can hide one to the files' meaning."""
    profile, kernels, trace = (pf.read(DATA / f"saved/{kind}-v1.perfloom") for kind in list(SAMPLES)[:3])
    assert profile.tree.names.to_list() == ["main", "solve", "naïve;\n", "naïve;\n"]
    assert profile.exclusive("time").tolist() == [0.1, 1 / 3, 0, 7]
    assert kernels.launches.select("name", "label", "count", "time", "dram_bytes").rows() == [
        ("relax", "solve", 1, 0.5, 1e9),
        ("relax", None, 3, 0.25, 2e9),
        ("copy<float>", None, 1, 0.125, 8),
    ]
    assert kernels.lines.select("file", "line", "samples").rows() == [("relax.cu", 12, 40)]
    assert (kernels.total(), kernels.ranks) == (1.375, 2)
    assert trace.table("spans").select("name", "start", "end").row(1) == ("naïve;\n", 10, 20)
    assert trace.counts["bytes_sent"] == 2**40
    runs = pf.read_ensemble(DATA / "saved/ensemble-v1.perfloom")
    assert (len(runs), runs[29].ranks, runs[29].metadata["compiler"]) == (30, 64, "clang")
    assert runs[0].exclusive()[0] == pytest.approx(0.01 * 4 * 0.99)


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("kind", SAMPLES)
def test_every_field_comes_back(kind, suffix, tmp_path):
    assert_round_trip(SAMPLES[kind](), tmp_path / f"a.perfloom{suffix}")


@settings(max_examples=30)
@given(profile=profiles())
def test_any_profile_comes_back(profile, path):
    assert_round_trip(profile, path)


@settings(max_examples=20)
@given(runs=st.lists(profiles(), min_size=1, max_size=4))
def test_any_ensemble_comes_back(runs, path):
    assert_round_trip(pf.Ensemble(runs), path)


@settings(max_examples=30)
@given(trace=traces(), batch_bytes=st.sampled_from([1, 300, 2**20]))
def test_any_trace_comes_back_however_it_is_batched(trace, batch_bytes, path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "_BATCH_BYTES", batch_bytes)
        assert_round_trip(trace, path)


def test_the_codes_of_version_1_keep_their_meaning():
    page = (ROOT / "docs/formats/writing.md").read_text()
    documented = re.findall(r"\w+", page.partition("counts from 0 through")[2].replace(" and ", " "))
    assert list(COLLECTIVE_OPERATIONS[: len(documented)]) == documented
    assert pf.read(DATA / "saved/trace-v1.perfloom").table("collectives")["operation"][0] == "allreduce"


def test_a_tree_of_depth_100_000(path):
    assert_round_trip(profile_of({";".join(["f"] * 100_000): 1.0}), path)


def test_a_recorded_trace_comes_back(path):
    assert_round_trip(pf.read(EXAMPLES / "imbalance/traces/before"), path)


@pytest.mark.parametrize(
    "name",
    [
        "profiles/cali/timeseries.cali",
        "traces/otf2/pingpong-papi",
        "traces/hpctoolkit/small",
        "traces/chrome/cpu-only",
        "traces/paraver/imagemagick-omp2",
    ],
)
def test_real_files_come_back(name, corpus, path):
    assert_round_trip(pf.read(corpus / name), path)


def many_locations(count):
    builder = TraceBuilder(count)
    for rank in range(count):
        builder[rank].call("work", rank + 1)
    return builder.build()


def test_many_small_parts_share_their_files_and_load_in_any_order(path):
    pf.write(many_locations(4096), path)
    assert len(zipfile.ZipFile(path).namelist()) < 10
    order = random.Random(0).sample(range(4096), 500)
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(pf.read(path).load, order)
    assert [part.spans.end.tolist() for part in parts] == [[rank + 1] for rank in order]


def test_a_dask_cluster_loads_the_parts(path):
    distributed = need_module("distributed")
    pf.write(many_locations(8), path)
    settings = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.Client(**settings, set_as_default=False) as client, pf.use_scheduler(client):
        assert pf.read_profile(path).total() == pytest.approx(36e-9)


def test_a_trace_can_be_saved_over_its_own_file_and_then_says_that_it_is_stale(path):
    pf.write(many_locations(3), path)
    stale = pf.read(path)
    pf.write(pf.read(path).cut(ranks=[1]), path)
    assert pf.read_profile(path).total() == pytest.approx(2e-9)
    with pytest.raises(pf.InputError, match="has changed since the file was opened"):
        stale.part(0)


def test_the_same_data_gives_the_same_bytes(tmp_path):
    for name in ("a.perfloom", "b.perfloom.gz", "c.perfloom.gz", "d.perfloom"):
        pf.write(sample_trace(), tmp_path / name)
    a, b, c, d = (file.read_bytes() for file in sorted(tmp_path.iterdir()))
    assert (a, b) == (d, c)
    assert gzip.decompress(b).startswith(b"PK")


def rewritten(path, kind, change):
    with zipfile.ZipFile(DATA / "saved" / f"{kind}-v1.perfloom") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            if (content := change(name, old.read(name))) is not None:
                new.writestr(name, content)
    return path


def test_a_newer_version_is_refused(path, cli):
    newer = json.dumps({"version": 2, "kind": "something new"})
    rewritten(path, "profile", lambda name, content: newer if name == "perfloom.json" else content)
    assert "has format version 2, and this perfloom reads up to 1; upgrade" in cli("top", path).refusal()
    with pytest.raises(pf.InputError, match="upgrade perfloom"):
        pf.read_ensemble(path)


def with_member(path, kind, member, change):
    return rewritten(path, kind, lambda name, content: change(content) if name == member else content)


def as_parquet(table, **options):
    table.write_parquet(stream := io.BytesIO(), **options)
    return stream.getvalue()


def with_table(path, kind, table, change):
    member = f"profiles/0/{table}.parquet"
    return with_member(path, kind, member, lambda content: as_parquet(change(pl.read_parquet(content))))


def test_every_type_of_column_comes_back_over_several_pages_and_groups():
    numbers = pl.int_range(-3, 300_000, eager=True)
    table = pl.DataFrame({str(it): numbers.cast(it, strict=False) for it in parquet._DTYPES})
    for rows in (table, table[:0]):
        found = parquet.from_bytes(parquet.to_bytes(rows), 2**30)
        assert (found.schema, found.equals(rows)) == (table.schema, True)


def test_a_table_that_packs_too_well_is_padded_and_stays_parquet():
    table = pl.select(text=pl.repeat("a long name" * 10, 100_000))
    content = parquet.to_bytes(table)
    assert parquet.from_bytes(content, 500 * len(content)).equals(table)
    assert need_module("pyarrow.parquet").read_table(io.BytesIO(content)).num_rows == 100_000


@pytest.mark.parametrize("bomb", ["rows", "text", "declared rows"])
def test_a_table_cannot_exhaust_or_abort_the_process(path, bomb):
    if bomb == "declared rows":
        content = as_parquet(pl.DataFrame({"n": range(77)}), compression="uncompressed")
        start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
        footer = content[start:-8].replace(thrift.encode(77), thrift.encode(2**58))
        content = content[:start] + footer + len(footer).to_bytes(4, "little") + b"PAR1"
    else:
        value, rows = (0, 10**7) if bomb == "rows" else ("".join(map(str, range(3000))), 10_000)
        content = as_parquet(pl.select(name=pl.repeat(value, rows)))
    with_member(path, "profile", "profiles/0/frames.parquet", lambda _: content)
    cause = "other rows than the table" if bomb == "declared rows" else "unpacks to over 500 times"
    assert cause in capped.refusal("top", path)


@pytest.mark.parametrize(
    ("kind", "table", "change", "cause"),
    [
        ("profile", "frames", {"extra": [1, 2]}, "neither numbers nor text"),
        ("profile", "locations", {"complete": pl.lit(None, pl.Boolean)}, "whether it is complete"),
        ("profile", "locations", {"ranks": pl.lit(2**30, pl.Int32)}, "ranks, and the limit is"),
        ("profile", "call_edges", {"caller": 1}, "call edges lack names"),
        ("kernels", "launches", {"time": pl.lit("long")}, "'time' is not of the type Float64"),
        ("kernels", "launches", {"time": -1.0}, "negative duration"),
    ],
)
def test_tables_that_no_writer_makes_are_refused(path, kind, table, change, cause):
    with pytest.raises(pf.InputError, match=cause):
        pf.read(with_table(path, kind, table, lambda it: it.with_columns(**change)))


def test_kernels_may_have_fewer_or_more_measures_than_this_version_knows(path):
    with_table(path, "kernels", "launches", lambda it: it.drop("flops").with_columns(later=1.0, waves=np.nan))
    assert plain(pf.read(path).launches) == plain(sample_kernels().launches)


def test_members_are_never_unpacked_to_disk_or_inflated(tmp_path):
    (tmp_path / "in").mkdir()
    file = rewritten(tmp_path / "in" / "a.perfloom", "profile", lambda _, content: content)
    link = zipfile.ZipInfo("profiles/link")
    link.external_attr = 0o120777 << 16
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("../outside", "text")
        archive.writestr(link, "../outside")
    assert_holds(file, sample_profile())
    assert list(tmp_path.rglob("*")) == [file.parent, file]
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("perfloom.json", " " * 10**6)
    with pytest.raises(pf.InputError, match="its members are compressed"):
        pf.read(file)


def test_read_says_how_to_open_an_ensemble():
    with pytest.raises(pf.InputError, match="holds an ensemble of runs; open it with read_ensemble"):
        pf.read(DATA / "saved" / "ensemble-v1.perfloom")


@pytest.mark.parametrize("kind", ["profile", "trace"])
def test_a_member_that_is_missing_or_another_one_is_named(kind, path):
    archive = zipfile.ZipFile(DATA / "saved" / f"{kind}-v1.perfloom")
    for member in archive.namelist()[1:]:
        other = "profiles/0/nodes.parquet" if "nodes" not in member else "profiles/0/values.parquet"
        for content in (None, b"PAR1 not really", archive.read(other))[: 2 if "call_edges" in member else 3]:
            rewritten(path, kind, lambda name, own, new=(member, content): new[1] if name == new[0] else own)
            with pytest.raises(pf.InputError, match=r"data\.perfloom"):
                plain(pf.read(path))


@pytest.mark.parametrize("kind", SAMPLES)
def test_damage_is_refused_or_harmless(kind, path):
    whole, dice = (DATA / "saved" / f"{kind}-v1.perfloom").read_bytes(), random.Random(0)
    refused = 0
    for trial in range(40):
        damaged = bytearray(whole[: dice.randrange(len(whole))] if trial < 10 else whole)
        # Half of the flips hit the zip's directory, which has no checksum.
        damaged[-1 - dice.randrange(min(len(damaged), 600) if trial % 2 else len(damaged))] ^= 1 << trial % 8
        path.write_bytes(damaged)
        try:
            assert_holds(path, SAMPLES[kind]())
        except pf.InputError:
            refused += 1
    assert refused > 20


def test_what_cannot_be_saved_is_refused_and_leaves_no_file(tmp_path):
    profile = sample_profile()
    with pytest.raises(pf.UsageError, match="metadata must be JSON values"):
        pf.write(profile.with_metadata({"when": object()}), tmp_path / "a.perfloom")
    objects = profile.locations.with_columns(pl.Series("odd", [object()] * 3, pl.Object))
    with pytest.raises(pf.UsageError, match="'odd' is of the type Object; only numbers and text"):
        pf.write(replace(profile, locations=objects), tmp_path / "a.perfloom")
    assert not list(tmp_path.iterdir())


def test_numpy_numbers_in_metadata_become_plain_ones(path):
    pf.write(sample_profile().with_metadata({"threads": np.int64(4)}), path)
    assert pf.read(path).metadata["threads"] == 4


def test_kernels_keep_their_launches(tmp_path):
    (tmp_path / "results.csv").write_text(
        "KernelName,grd,wgr,BeginNs,EndNs,FETCH_SIZE,WRITE_SIZE,TCP_TCC_READ_REQ_sum\n"
        "relax,1048576,256,0,3000000,2000000,1000000,80000000\n"
    )
    kernels = pf.read(tmp_path / "results.csv")
    pf.write(kernels, tmp_path / "saved.perfloom")
    saved = pf.read(tmp_path / "saved.perfloom")
    assert saved.launches.equals(kernels.launches)
    assert saved.lines.schema == kernels.lines.schema
    assert [finding.rule for finding in pf.diagnose.run(saved).findings] == ["poor-cache-reuse"]


def test_parquet_that_could_not_be_read_again_is_not_saved(tmp_path, monkeypatch):
    need_module("pyarrow")
    newer = {"use_pyarrow": True, "pyarrow_options": {"data_page_version": "2.0"}}
    monkeypatch.setattr(pl.DataFrame, "write_parquet", partialmethod(pl.DataFrame.write_parquet, **newer))
    with pytest.raises(pf.MissingDependencyError, match="could not read again"):
        pf.write(sample_profile(), tmp_path / "run.perfloom")
    assert list(tmp_path.iterdir()) == []
