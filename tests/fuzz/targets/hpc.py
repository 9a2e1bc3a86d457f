"""Caliper, Cube, TAU, HPCToolkit and perfloom's own file.

A container's sample is a folder of its members, which is packed anew for each trial.
"""

import io
import json
import shutil
import zipfile

import numpy as np
import polars as pl

import perfloom as pf
from perfloom.formats.saved import parquet
from tests.fuzz import read_and_report, target
from tests.support import DATA
from tests.support.caliper import AS_VALUE, CaliFile, json_split
from tests.support.cube import Stored, cube_members, process, write_archive
from tests.support.hpctoolkit import Address, Inlined, Line, Loop, write_v4, write_xml
from tests.support.saved import sample_ensemble, sample_kernels, sample_profile, sample_trace, write_zip
from tests.support.tau import timer_rows, write_thread

_TIME = "sum#time.duration.ns"


def _read_with_series(path):
    read_and_report(path)
    if b"timeseries" in path.read_bytes():
        pf.read_series(path)


@target(_read_with_series)
def caliper(folder):
    ranks, spot, events, series = (CaliFile() for _ in range(4))
    for rank, path in enumerate(("main", "main;f(a, b)", "")):
        ranks.record(path, {_TIME: 10**9, "mpi.rank": rank, "count": 2}, {"omp.thread.id": rank})
    ranks.record("main", {"cupti.activity.duration": 3.0}, {"cupti.kernel.name": "k"})
    yield ranks.save(folder / "ranks.cali", {"mpi.rank": 0})

    mean, most = (f"{step}#inclusive#sum#time.duration" for step in ("avg", "max"))
    spot.attribute(mean, float, AS_VALUE, unit="sec", alias="Avg time/rank")
    for path, time in (("main", 9.5), ("main;solve", 4.0)):
        spot.record(path, {mean: time, most: time + 1}, {"spot.channel": "regionprofile"})
    spot.record("main", {most: 1.0, "block": 1}, {"spot.channel": "timeseries", "loop": "steps"})
    yield spot.save(folder / "spot.cali", {"mpi.world.size": 4})

    events.record("main;step", {"time.inclusive.duration.ns": 3}, {"event.end#region": "step"})
    events.record("_start;main", {"count": 7, "scount": 0.1}, region="source.function#callpath.address")
    yield events.save(folder / "events.cali")

    for snapshot in range(2):
        series.record("main", {_TIME: 5, "timeseries.snapshot": snapshot, "timeseries.starttime": 0.5})
    yield series.save(folder / "series.cali")


@target(native=True)
def caliper_json(folder):
    nodes = ["main", ("solve", 0), "k", "3"]
    labels = [(name, {"is_value": False}) for name in ("cupti.kernel.name", "omp.thread.id")]
    documents = [
        json_split(
            [[0.5, 1, 1, None, 3], [2e-3, 0, None, 2, 3], [None, 1, 0, 2, None]],
            [("time", {"attribute.unit": "sec"}), "mpi.rank", "path", *labels],
            nodes,
            jobsize="2",
        ),
        json_split(
            [[6, 10, "a\\b", 0], [3, 4, True, 1]], ["Max time/rank", "Total time", "x", "path"], nodes
        ),
    ]
    for number, text in enumerate(documents):
        (folder / f"{number}.json").write_text(text)
        yield folder / f"{number}.json"


def _write_members(folder, members):
    for name, content in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def _members(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def _read_cube(path):
    read_and_report(write_archive(path.with_suffix(".cubex"), _members(path)) if path.is_dir() else path)


@target(_read_cube)
def cube(folder):
    paths = ["main", "main;a|1", "main;a|1;MPI_Wait", "main;k"]
    metrics = [
        Stored("time", dict(zip(paths, ([9, 8], [5, 0], [2, 0], [1, 7]), strict=True)), "INCLUSIVE"),
        Stored("t", {"main": [(2, 1, 3, 4, 10)] * 2}, "SIMPLE", "TAU_ATOMIC", "Idddd"),
    ]
    groups, regions = [process(0, 0), process(1, 1)], {"k": ("cuda", "function")}
    yield _write_members(folder / "plain", cube_members(paths, metrics, groups, regions=regions))
    packed = cube_members(paths, metrics[:1], groups, ">", dense=True, compressed="q")
    yield _write_members(folder / "packed", packed)
    yield write_archive(folder / "whole.cubex", packed)


@target()
def tau(folder):
    costs = {
        "main": 1e6,
        "main;a": 2e6,
        "main;a;x": 3e6,
        "main;b": 1e6,
        "main;b;x": 1,
        "main;b;x;MPI_Wait()": 4e6,
    }
    sample = "[SAMPLE] exp [{/src/e.c} {7}]"
    samples = [
        (name, 4, 4e6, 4e6) for name in (sample, f"b => [CONTEXT] b => [UNWIND] e.c.7 [@] f => {sample}")
    ]
    write_thread(folder / "paths", timer_rows(costs, 2) + samples)
    yield folder / "paths"
    flat = [("int f() C [{f.c} {3,1}-{9,1}]", 1, 2.5, 9), ("g [THROTTLED]", 9, 6.5, 6.5)]
    for metric in ("TIME", "PAPI_FP_OPS"):
        write_thread(folder / "flat" / f"MULTI__{metric}", flat, "profile.1.0.0", metric)
    yield folder / "flat"


_SOLVE = ("main", Line(5), "solve", Loop(10), Inlined("dot"), Line(11))
_WAIT = ("main", Line(6), "PMPI_Wait", Line(0))


@target()
def hpctoolkit(folder):
    kernel = ("main", "<gpu kernel>", Address(16))
    threads = [
        ({"NODE": 1, "RANK": 1, "THREAD": 0}, {"CPUTIME (sec)": {_SOLVE: 1, _WAIT: 4}}),
        ({"NODE": 2, "GPUSTREAM": 7}, {"GPUOP (sec)": {kernel: 2}}),
    ]
    samples = {0: [(100, None), (110, _SOLVE), (140, _WAIT), (150, None)], 1: [(105, kernel), (120, None)]}
    yield write_v4(folder / "database", threads, samples)


@target()
def hpctoolkit_xml(folder):
    threads = {(0, 0): {_SOLVE: 2e6}, (3, 1): {_SOLVE: 1e6, _WAIT: 4e6}}
    yield write_xml(folder / "threads", threads)
    file = write_xml(folder / "sums", threads, databases=False) / "experiment.xml"
    period = '<Info><NV n="units" v="samples"/><NV n="period" v="1000"/></Info></Metric>'
    listed = file.read_text().replace(':Sum (I)" t="inclusive"/>', f'.[1,0] (I)">{period}')
    file.write_text(listed)
    yield file.parent


def _saved_members(folder):
    samples = [sample_profile(), sample_kernels(), sample_trace(), sample_ensemble()[:2]]
    for number, data in enumerate(samples):
        pf.write(data, folder / "sample.perfloom")
        with zipfile.ZipFile(folder / "sample.perfloom") as archive:
            yield folder / str(number), {name: archive.read(name) for name in archive.namelist()}


def _read_saved(file):
    if b'"ensemble"' in file.read_bytes()[:200]:
        for run in pf.read_ensemble(file):
            pf.analysis.top(run)
    else:
        read_and_report(file)


def _read_layer(path):
    if path.suffix == ".parquet":
        parquet.from_bytes(path.read_bytes(), 2**24)
    else:
        _read_saved(path)


def _parquet(table):
    stream = io.BytesIO()
    table.write_parquet(stream, compression="uncompressed", statistics=False)
    return stream.getvalue()


@target(_read_layer)
def saved_bytes(folder):
    """The zip, and Parquet without the zip's checksums. Uncompressed pages let changes reach decoders."""
    profile = sample_profile()
    many = pl.DataFrame({"n": [1, None, 3] * 40, "x": np.arange(120) / 7, "text": ["a", None, "b" * 20] * 40})
    tables = [_parquet(it) for it in (profile.tree.frames, profile.locations, many)]
    for number, content in enumerate([*tables, parquet.to_bytes(many)]):
        (folder / f"{number}.parquet").write_bytes(content)
        yield folder / f"{number}.parquet"
    yield shutil.copy(DATA / "saved" / "profile-v1.perfloom", folder)


def _as_text(content):
    """A line for each column: its type, name and values."""
    columns = pl.read_parquet(content).iter_columns()
    return "\n".join(json.dumps([str(it.dtype), it.name, it.to_list()]) for it in columns).encode()


def _from_text(content):
    columns = [json.loads(line) for line in content.splitlines()]
    return _parquet(pl.DataFrame([pl.Series(name, values, _TYPES[type_]) for type_, name, values in columns]))


_TYPES = {
    str(it): it
    for it in (pl.Int32, pl.Int64, pl.UInt8, pl.UInt32, pl.UInt64, pl.Float64, pl.Boolean, pl.String)
}
_PACKED = {}


def _read_tables(folder):
    members = _members(folder)
    try:
        for name, text in members.items():
            if name.endswith(".parquet"):
                members[name] = _PACKED.get(text) or _from_text(text)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError, pl.exceptions.PolarsError):
        raise pf.UsageError("the trial is no table") from None
    _read_saved(write_zip(folder.with_suffix(".perfloom"), members))


@target(_read_tables)
def saved_tables(folder):
    """Valid Parquet with any content."""
    for place, members in _saved_members(folder):
        texts = {name: _as_text(it) for name, it in members.items() if name.endswith(".parquet")}
        _PACKED.update({text: members[name] for name, text in texts.items()})
        yield _write_members(place, members | texts)
