"""What the files in tests/data/saved hold, and a comparison that misses no field of the model."""

import dataclasses
import zipfile
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from perfloom.model.definitions import Communicator, Counter
from perfloom.model.ensemble import Ensemble
from perfloom.model.frames import frame_table
from perfloom.model.kernels import LINES, Kernels
from perfloom.model.locations import location_table, single_location
from perfloom.model.metric import Cells, Metric
from perfloom.model.origin import Origin
from perfloom.model.part import Part
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace
from perfloom.model.tree import CallTree
from tests.support.builders import profile_of


def plain(value):
    """Everything about a profile, trace or ensemble, with the types of its columns, in comparable form."""
    if isinstance(value, Trace):
        parts = [value.part(location) for location in range(value.locations.height)]
        return plain(parts), _fields(value, but="load")
    if dataclasses.is_dataclass(value):
        return _fields(value)
    if isinstance(value, pl.DataFrame):
        return str(value.schema), repr(value.rows())
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.tobytes()
    if isinstance(value, Mapping):
        return [(plain(key), plain(item)) for key, item in value.items()]
    return [plain(item) for item in value] if isinstance(value, list | tuple) else repr(value)


def _fields(value, but=None):
    return {it.name: plain(getattr(value, it.name)) for it in dataclasses.fields(value) if it.name != but}


def as_read(data, path):
    """`read` records where the data came from."""
    return replace(data, origin=replace(data.origin, format="perfloom", path=str(path)))


def _frames():
    given = {"name": ["main", "solve", "naïve;\n"], "file": ["a.c", None, "b.c"], "line": [1, None, 2**40]}
    return frame_table(pl.DataFrame({**given, "address": pl.Series([1, 2, 2**63], dtype=pl.UInt64)}))


def sample_profile():
    return Profile(
        tree=CallTree.build([-1, 0, 1, 0], [0, 1, 2, 2], _frames())[0],
        locations=location_table([0, 0, 1], thread=[0, 1, 0], complete=[True, True, False], core=[3, 4, 5]),
        values={
            Metric("time", "s", aliases=("t",)): Cells.build(
                [0, 1, 1, 3], [0, 0, 2, 1], [0.1, 1 / 3, 5e-324, 7]
            ),
            Metric("peak", "B", "max", "inclusive", statistic_of="time"): Cells.build([0], [1], [np.inf]),
            Metric("change", signed=True): Cells.build([2], [2], [-1.5]),
            Metric("unused"): Cells.build([], [], []),
        },
        call_edges=pl.DataFrame({"caller": ["main"], "callee": ["solve"], "calls": [3], "time": [0.5]}),
        origin=Origin({"n": 2**70, "x": float("nan"), "deep": {"a": [1, 2.0, None]}}, ("mind this",)),
    )


def sample_kernels():
    launches = {
        "name": ["relax", "relax", "copy<float>"],
        "label": ["solve", None, None],
        "process": [7, 9, 7],
        "count": [1, 3, 1],
        "time": [0.5, 0.25, 0.125],
        "blocks": [4096.0, 4096.0, None],
        "dram_bytes": [1e9, 2e9, 8.0],
    }
    line = {"name": "relax", "file": "relax.cu", "line": 12, "samples": 40.0}
    return Kernels.of(pl.DataFrame(launches), Origin({"device": "a GPU"}), pl.from_dicts([line], LINES))


def sample_trace():
    rows = {
        "spans": [(-5, 2**60, -1, 0), (10, 20, 0, 1)],
        "paths": [(-1, 0), (0, 2)],
        "sends": [(11, 1, 1, 1, 0, 7, 2**40, 9)],
        "receives": [(19, 1, -1, 1, -1, 7, 8, -1)],
        "collectives": [(12, 13, 1, 1, 11, 0, -1, 8, 16)],
        "samples": [(14, 1, 0, 0.25), (15, -1, 1, np.nan)],
        "states": [(0, 5, 0)],
        "instants": [(16, 1, 1)],
        "attributes": [(1, -1, 0, 0, -3), (-1, 0, 1, 2, 0)],
    }
    tables = {
        name: empty._make(
            np.array(it, like.dtype) for it, like in zip(zip(*rows[name], strict=True), empty, strict=True)
        )
        for name, empty in Part(location=0).tables().items()
    }
    parts = [
        Part(location=0, labels=["Running", "mark"], **tables),
        Part(location=1, problems={"{} event file(s) are missing": 1}, complete=False),
        Part(location=2, spans=tables["spans"], paths=tables["paths"]),
    ]
    return Trace(
        frames=_frames(),
        locations=location_table([0, 1, 1], thread=[0, 0, 1], kind=["thread", "thread", "stream"]),
        load=parts.__getitem__,
        counters=(Counter("cycles", "count", "total", True), Counter("heat", None, "level", False)),
        communicators=(Communicator("world", np.array([1, 0], np.int32)),),
        stored_profile=sample_profile(),
        is_cut=True,
        origin=Origin({"creator": "a test"}, ("clocks differ",)),
    )


def sample_ensemble():
    """A strong scaling study, made up: 5 sizes by 2 compilers by 3 repeats. With clang, solve is faster."""
    runs = []
    for run in range(30):
        ranks, compiler = 4 << run // 6, ("gcc", "clang")[run // 3 % 2]
        seconds = {
            "main": 0.01,
            "main;read_mesh": 1.5,
            "main;solve": {"gcc": 400, "clang": 360}[compiler] / ranks,
            "main;solve;MPI_Allreduce": 0.02 * ranks,
        }
        costs = {
            path: value * ranks * (1 + 0.002 * ((run * 7 + at * 3) % 11 - 5))
            for at, (path, value) in enumerate(seconds.items())
        }
        origin = Origin({"compiler": compiler}, format="caliper", path=f"{compiler}/{ranks}-{run % 3}.cali")
        runs.append(replace(profile_of(costs), locations=single_location(ranks), origin=origin))
    return Ensemble(runs, warnings=["skipped gcc/128-0.cali: the file is empty"])


def write_zip(path, members):
    """With the manifest first, as in a saved file."""
    with zipfile.ZipFile(path, "w") as archive:
        for name in sorted(members, key=lambda name: name != "perfloom.json"):
            archive.writestr(name, members[name])
    return path
