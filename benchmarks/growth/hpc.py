"""Caliper, Cube, TAU, HPCToolkit and perfloom's own file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import perfloom as pf
from benchmarks.generators.json_split import write_json_split
from benchmarks.growth import case
from tests.support.builders import TraceBuilder, profile_of
from tests.support.caliper import CaliFile
from tests.support.cube import Stored, cube_members, process, write_archive
from tests.support.hpctoolkit import Line, write_v4, write_xml
from tests.support.tau import timer_rows, write_thread

_TIME = "sum#time.duration.ns"


def _paths(count: int) -> list[str]:
    """In pre-order: a root, and groups of ten."""
    return ["main", *(f"main;g{n // 10}" + f";f{n}" * (n % 10 > 0) for n in range(count))]


@case(8000)
def caliper_regions(folder: Path, size: int) -> Path:
    file = CaliFile()
    for number, path in enumerate(_paths(size)):
        file.record(path, {_TIME: 1000, "mpi.rank": number % 8})
    return Path(file.save(folder / "run.cali"))


@case(10_000)
def caliper_depth(folder: Path, size: int) -> Path:
    file = CaliFile()
    file.record(";".join(["f"] * size), {"inclusive#sum#time.duration": 1.0})
    return Path(file.save(folder / "run.cali"))


@case(100, pf.read_series)
def caliper_series(folder: Path, size: int) -> Path:
    file = CaliFile()
    for snapshot in range(size):
        for path in _paths(10):
            file.record(path, {_TIME: 1000, "timeseries.snapshot": snapshot}, {"iteration#steps": snapshot})
    return Path(file.save(folder / "run.cali"))


@case(3000)
def caliper_json_nodes(folder: Path, size: int) -> Path:
    write_json_split(folder / "run.json", size, 32)
    return folder / "run.json"


def _cube(folder: Path, paths: Sequence[str], ranks: int, metrics: int) -> Path:
    rows = {path: [1.5] * ranks for path in paths}
    stored = [Stored(f"m{n}", rows) for n in range(metrics)]
    members = cube_members(paths, stored, [process(rank, rank) for rank in range(ranks)], compressed="Q")
    return Path(write_archive(folder / "profile.cubex", members))


@case(2000)
def cube_paths(folder: Path, size: int) -> Path:
    return _cube(folder, _paths(size), 4, 1)


@case(2000)
def cube_locations(folder: Path, size: int) -> Path:
    return _cube(folder, _paths(10), size, 1)


@case(200)
def cube_metrics(folder: Path, size: int) -> Path:
    return _cube(folder, _paths(10), 4, size)


@case(3000)
def tau_timers(folder: Path, size: int) -> Path:
    """Each calls one function, so its cut call paths have many callers."""
    stacks = (
        stack for n in range(size) for stack in (f"main;f{n}", f"main;f{n};x", f"main;f{n};x;y{n % 50}")
    )
    return Path(write_thread(folder, timer_rows(dict.fromkeys(("main", *stacks), 1e3), 2)))


@case(150)
def tau_threads(folder: Path, size: int) -> Path:
    rows = timer_rows(dict.fromkeys(_paths(30), 1e3), 100)
    for rank in range(size):
        write_thread(folder, rows, f"profile.{rank}.0.0")
    return folder


def _stacks(count: int) -> Mapping[tuple[object, ...], float]:
    return {(*path.split(";"), Line(7)): 1.0 for path in _paths(count)}


@case(2000)
def hpctoolkit_contexts(folder: Path, size: int) -> Path:
    stacks = _stacks(size)
    return Path(write_v4(folder, [({"THREAD": 0}, {"CPUTIME (sec)": stacks})], {0: list(enumerate(stacks))}))


@case(1000)
def hpctoolkit_threads(folder: Path, size: int) -> Path:
    return Path(write_v4(folder, [({"RANK": rank}, {"CPUTIME (sec)": _stacks(3)}) for rank in range(size)]))


@case(2000)
def hpctoolkit_xml_scopes(folder: Path, size: int) -> Path:
    return Path(write_xml(folder, {(0, 0): _stacks(size)}))


@case(300)
def hpctoolkit_xml_threads(folder: Path, size: int) -> Path:
    return Path(write_xml(folder, {(rank, 0): _stacks(3) for rank in range(size)}))


@case(100, pf.read_ensemble)
def saved_runs(folder: Path, size: int) -> Path:
    pf.write(pf.Ensemble([profile_of(dict.fromkeys(_paths(100), 1.0))] * size), folder / "runs.perfloom")
    return folder / "runs.perfloom"


@case(150)
def saved_locations(folder: Path, size: int) -> Path:
    builder = TraceBuilder(size)
    for rank in range(size):
        builder[rank].call("work", rank + 1)
    pf.write(builder.build(), folder / "trace.perfloom")
    return folder / "trace.perfloom"
