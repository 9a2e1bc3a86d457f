"""TAU's profiles: a file for each thread, in one folder or in a MULTI__ folder for each metric."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from perfloom import limits
from perfloom.errors import InvalidDataError
from perfloom.formats.source import Source
from perfloom.formats.tau.assembly import Assembly, Costs
from perfloom.formats.tau.files import CLOCKS, HEADER, ThreadFile, read_file
from perfloom.formats.tau.names import THROTTLED, parse_rows
from perfloom.formats.threads import Thread, order_threads
from perfloom.model import units
from perfloom.model.metric import Cells, Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile

_Id = tuple[int, ...]  # node, context and thread

_FILE_NAME = re.compile(r"profile\.(\d{1,9}|-1)\.(\d{1,9})\.(\d{1,9})(?:\.gz|\.xz|\.bz2)?")
_MOST_METRICS = 250


def sniff(source: Source) -> bool:
    return " templated_functions" in source.head_text and HEADER.search(source.head_text) is not None


def sniff_folder(folder: Path) -> bool:
    return any(sniff(source) for each in _metric_folders(folder) for source in _listing(each).values())


def read(source: Source) -> Profile:
    """Only this file's thread."""
    listed = _listing(source.path.parent)
    id_ = next((id_ for id_, each in listed.items() if each.path.name == source.path.name), None)
    alone = f"only this thread is read; give the folder to read all {len(listed):,}"
    return _read([(id_ or (0, 0, 0), source)], [alone] if id_ and len(listed) > 1 else [])


def read_folder(folder: Path) -> Profile:
    return _read([entry for each in _metric_folders(folder) for entry in sorted(_listing(each).items())], [])


def _metric_folders(folder: Path) -> list[Path]:
    """Files beside MULTI__ folders are left from another run."""
    return sorted(path for path in folder.glob("MULTI__*") if path.is_dir()) or [folder]


def _listing(folder: Path) -> dict[_Id, Source]:
    """Node -1 is a process that never learnt its rank: a launcher beside the ranks, or else a serial run."""
    listed = {
        tuple(map(int, name.groups())): Source(path)
        for path in folder.glob("profile.*")
        if (name := _FILE_NAME.fullmatch(path.name)) and path.is_file()
    }
    ranked = {id_: source for id_, source in listed.items() if id_[0] >= 0}
    return ranked or {(0, *id_[1:]): source for id_, source in listed.items()}


def _read(sources: Sequence[tuple[_Id, Source]], warnings: list[str]) -> Profile:
    names: dict[str, int] = {}
    files = [(id_, read_file(source, names)) for id_, source in sources]
    if not names:
        raise InvalidDataError("it holds no timers")
    if len({(id_, file.metric) for id_, file in files}) < len(files):
        raise InvalidDataError("two of its MULTI__ folders hold the same metric; remove one")
    hosts = {id_: file.host for id_, file in files}
    locations, rows = order_threads(
        [Thread(id_[0], id_[1:], name=".".join(map(str, id_)), host=host) for id_, host in hosts.items()]
    )
    location_of = dict(zip(hosts, rows.tolist(), strict=True))
    measured = sorted(
        dict.fromkeys(file.metric for _, file in files),
        key=lambda name: CLOCKS.index(name) if name in CLOCKS else len(CLOCKS),
    )
    limits.check_count(len(measured), _MOST_METRICS, "metrics")
    columns = {name: f"metric {number}" for number, name in enumerate(measured)}

    parsed, frames = parse_rows(names)
    assembly = Assembly(parsed, _table(files, location_of, columns), list(columns.values()))
    costs = assembly.costs(frames)
    metrics = {column: _metric(name, first=name == measured[0]) for name, column in columns.items()}
    flat = assembly.call_paths.is_empty() and assembly.flat["frame"].n_unique() > 1
    leading, factor = metrics[columns[measured[0]]]
    throttled = len({name for name in names if THROTTLED in name and " => " not in name})
    remarks = {
        "there are no call paths, so each timer has only its own cost; record with TAU_CALLPATH=1": flat,
        "call paths are cut short and partly estimated; raise TAU_CALLPATH_DEPTH": costs.estimated,
        f"TAU throttled {throttled:,} timer(s), whose later calls count as their callers' cost": throttled,
        f"its samples overlap the timers, so they are the metric 'sampled {leading.name}'": len(
            costs.samples
        ),
        "some threads lack the file of some metric": len(files) != len(hosts) * len(measured),
    }
    warnings += [text for text, applies in remarks.items() if applies]
    return Profile(
        tree=costs.tree,
        locations=locations,
        values=_values(costs, metrics, flat),
        call_edges=assembly.edges(frames, leading.name, factor) if costs.estimated else None,
        origin=Origin(files[0][1].metadata, tuple(warnings)),
    )


def _table(
    files: Sequence[tuple[_Id, ThreadFile]], location_of: Mapping[_Id, int], columns: Mapping[str, str]
) -> pl.DataFrame:
    """Each metric's file repeats the calls, so they are taken from a thread's leading metric alone."""
    leading = {id_: name for name in [*columns][::-1] for id_, file in files if file.metric == name}
    sizes = [len(file.name) for _, file in files]
    leads = np.repeat([file.metric == leading[id_] for id_, file in files], sizes)
    exclusive = np.concatenate([file.exclusive for _, file in files])
    return pl.DataFrame(
        {
            "name": np.concatenate([file.name for _, file in files]),
            "location": np.repeat([location_of[id_] for id_, _ in files], sizes),
            "calls": np.concatenate([file.calls for _, file in files]) * leads,
            "inclusive": np.concatenate([file.inclusive for _, file in files]) * leads,
            **{
                column: exclusive * np.repeat([file.metric == name for _, file in files], sizes)
                for name, column in columns.items()
            },
        }
    )


def _metric(name: str, first: bool) -> tuple[Metric, float]:
    """Also the factor that converts to its unit."""
    if name not in CLOCKS:
        return Metric(name, units.COUNT if name.startswith("PAPI_") else None), 1
    return Metric("time" if first else name, units.SECONDS, aliases=(name,) * first), 1e-6


def _values(costs: Costs, metrics: Mapping[str, tuple[Metric, float]], flat: bool) -> dict[Metric, Cells]:
    values = {}

    def add(metric: Metric, table: pl.DataFrame, column: str, factor: float = 1) -> None:
        rows = table.filter(pl.col(column) != 0)
        cells = Cells.build(rows["node"], rows["location"], rows[column] * factor, metric.aggregation)
        values[replace(metric, signed=bool((cells.value < 0).any()))] = cells

    for column, (metric, factor) in metrics.items():
        add(metric, costs.timers, column, factor)
    add(Metric("calls", units.COUNT), costs.timers, "calls")
    if flat:
        metric, factor = next(iter(metrics.values()))
        add(
            Metric(f"inclusive {metric.name}", metric.unit, "mean", "inclusive"),
            costs.timers,
            "inclusive",
            factor,
        )
    if costs.samples.height:
        for column, (metric, factor) in metrics.items():
            add(Metric(f"sampled {metric.name}", metric.unit), costs.samples, column, factor)
        add(Metric("samples", units.COUNT), costs.samples, "calls")
    return values
