"""HPCToolkit's databases before version 4: experiment.xml, and perhaps a .metric-db file for each thread."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from perfloom import limits
from perfloom._native.arrays import Floats, Indexes
from perfloom.errors import InputError, InvalidDataError, naming_file
from perfloom.formats.hpctoolkit.conventions import name_metrics, to_exclusive
from perfloom.formats.hpctoolkit.experiment_xml import Attributes, Experiment
from perfloom.formats.source import Source
from perfloom.formats.threads import Thread, order_threads
from perfloom.model.locations import single_location
from perfloom.model.metric import Cells
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile

_ROOT = re.compile(r"^[ \t]*(?:<\?xml[^>\n]*>[ \t]*)?<(?:!DOCTYPE )?HPCToolkitExperiment\b", re.MULTILINE)
_METRIC_NAME = re.compile(
    r"(?P<name>.*?)(?::(?P<statistic>Sum|Mean|StdDev|CfVar|%CfVar|Min|Max)(?P<helper>:[\w-]+)?)?"
    r"(?:\.\[(?P<rank>\d{1,9})(?:,(?P<thread>\d{1,9}))?\])?(?: \((?P<scope>[IE])\))?",
    re.DOTALL,
)
# The program, then rank, thread, host, process and generation.
_FILE_NAME = re.compile(r".*-(\d{1,9}|X+)-(\d{1,9})-([0-9a-f]+)-\d+(?:-\d+)?\.metric-db")
_MAGIC = b"HPCPROF-metricdb"
_HEADER = struct.Struct(">24xII")
# The XML has six digits, and the metric-db files have all of a double's.
_XML_PRECISION, _BINARY_PRECISION = 1e-5, 1e-12


class _Column(NamedTuple):
    """Where one metric's values are, on one thread if the XML lists threads apart."""

    name: str
    scope: str  # "inclusive", "exclusive" or "nil"
    thread: Thread | None
    attributes: Attributes


class _Piece(NamedTuple):
    column: _Column
    thread: Thread | None
    scope: Indexes
    value: Floats


def sniff(source: Source) -> bool:
    return source.head.startswith(_MAGIC) or _is_experiment(source)


def sniff_folder(folder: Path) -> bool:
    source = Source.find(folder / "experiment.xml")
    return bool(source and _is_experiment(source)) or next(folder.glob("*.metric-db*"), None) is not None


def read_folder(folder: Path) -> Profile:
    if source := Source.find(folder / "experiment.xml"):
        return _read(source)
    renamed = [source for source in map(Source, folder.glob("*.xml*")) if _is_experiment(source)]
    if len(renamed) != 1:
        raise InputError(folder / "experiment.xml", "is missing; .metric-db files cannot be read without it")
    return _read(renamed[0])


def read(source: Source) -> Profile:
    return read_folder(source.path.parent) if source.head.startswith(_MAGIC) else _read(source)


def _is_experiment(source: Source) -> bool:
    return "HPCToolkitExperiment" in source.head_text and _ROOT.search(source.head_text) is not None


def _read(source: Source) -> Profile:
    with naming_file(source.path):
        experiment = Experiment(source.utf8())
        sums = list(_xml_pieces(experiment))
        if by_thread := list(_database_pieces(experiment, source.path.parent)):
            return _assemble(
                experiment, by_thread, _BINARY_PRECISION, _shortfalls(experiment, by_thread, sums)
            )
        by_thread = [piece for piece in sums if piece.thread]
        if not any(len(piece.value) for piece in sums):
            raise InvalidDataError("it holds no values, and no .metric-db files are beside it")
        lumped = "there are no .metric-db files, so all ranks and threads are summed and count as one rank"
        return _assemble(experiment, by_thread or sums, _XML_PRECISION, [] if by_thread else [lumped])


def _columns(metrics: Iterable[Attributes]) -> list[_Column]:
    """One for each metric and thread. Exclusive values count twice, at a statement and at its procedure."""
    columns: dict[tuple[str, Thread | None], _Column] = {}
    for attributes in {int(each["i"]) % 2**31: each for each in metrics}.values():
        parts = _METRIC_NAME.fullmatch(attributes["n"])
        assert parts
        if parts["statistic"] not in (None, "Sum") or parts["helper"]:
            continue
        scope = {"I": "inclusive", "E": "exclusive"}.get(parts["scope"], attributes.get("t", "nil"))
        thread = Thread(int(parts["rank"]), (int(parts["thread"] or 0),)) if parts["rank"] else None
        if scope == "inclusive" or (parts["name"], thread) not in columns:
            columns[parts["name"], thread] = _Column(parts["name"], scope, thread, attributes)
    limits.check_count(len({name for name, _ in columns}), limits.MOST_METRICS, "metrics")
    return list(columns.values())


def _xml_pieces(experiment: Experiment) -> Iterator[_Piece]:
    scope, metric, value = map(
        np.asarray, (experiment.value_scope, experiment.value_metric, experiment.value)
    )
    order = np.argsort(metric, kind="stable")
    order = order[scope[order] >= 0]
    sorted_metric = metric[order]
    for column in _columns(experiment.metrics):
        id_ = int(column.attributes["i"]) % 2**31
        rows = order[slice(*np.searchsorted(sorted_metric, (id_, id_ + 1)))]
        period = column.attributes.get("period", "") if column.attributes.get("units") == "samples" else ""
        factor = int(period) if period.isdecimal() and len(period) < 20 else 1
        yield _Piece(column, column.thread, scope[rows], _finite(value[rows], column) * float(factor))


def _finite(values: Floats, column: _Column) -> Floats:
    if not (np.abs(values) < 1e200).all():
        raise InvalidDataError(f"a value of {column.name!r} is not finite")
    return values


def _database_pieces(experiment: Experiment, folder: Path) -> Iterator[_Piece]:
    columns, ids = _columns(experiment.database_metrics), np.asarray(experiment.id)
    for source in map(Source, sorted(folder.iterdir())):
        name = source.plain_path.name
        if name.startswith(".") or not (parts := _FILE_NAME.fullmatch(name)):
            continue
        if own := [each for each in columns if fnmatchcase(name, each.attributes.get("db-glob", "*"))]:
            rank = int(parts[1]) if parts[1].isdecimal() else 0
            thread, matrix = Thread(rank, (int(parts[2]),), host=parts[3]), _matrix(source, ids)
            for column in own:
                position = column.attributes.get("db-id", column.attributes["i"])
                if not position.isdecimal() or max(float(position) + 1, len(own)) > matrix.shape[1]:
                    raise InputError(source.path, f"has no column for {column.name!r}")
                value = _finite(matrix[ids - 1, int(float(position))].astype(np.float64), column)
                scope = np.flatnonzero(value != 0).astype(np.int32)
                yield _Piece(column, thread, scope, value[scope])


def _matrix(source: Source, ids: Indexes) -> Floats:
    """Contexts by metrics. The first row is the root, whose id is 1."""
    content = source.content()
    if not content.startswith(_MAGIC) or len(content) < _HEADER.size:
        raise InputError(source.path, "is empty or damaged: it does not start as HPCToolkit writes it")
    contexts, metrics = _HEADER.unpack_from(content)
    if len(content) != _HEADER.size + 8 * contexts * metrics:
        raise InputError(source.path, "is cut short or damaged")
    if ids.min(initial=1) < 1 or max(ids.max(initial=0), len(ids)) > contexts:
        raise InputError(source.path, "has other contexts than experiment.xml")
    return np.frombuffer(content, ">f8", offset=_HEADER.size).reshape(contexts, metrics)


def _shortfalls(experiment: Experiment, by_thread: Sequence[_Piece], sums: Sequence[_Piece]) -> list[str]:
    """The XML's sums show whether a thread's file is lost."""
    is_root = np.asarray(experiment.parent) < 0

    def totals(pieces: Iterable[_Piece]) -> dict[str, float]:
        by_name: dict[str, float] = defaultdict(float)
        for each in pieces:
            if each.column.scope == "inclusive":
                by_name[each.column.name] += float(each.value[is_root[each.scope]].sum())
        return by_name

    in_files = totals(by_thread)
    for name, stated in totals(piece for piece in sums if not piece.thread).items():
        found = in_files[name]
        if 0 < found < stated * 0.999:
            return [f"the .metric-db files hold {found / stated:.1%} of {name}; some of them are missing"]
    return []


def _assemble(
    experiment: Experiment, pieces: Sequence[_Piece], precision: float, warnings: list[str]
) -> Profile:
    tree, node, is_node = experiment.tree()
    threads = list(dict.fromkeys(piece.thread for piece in pieces if piece.thread))
    locations, rows = order_threads(threads) if threads else (single_location(), np.zeros(0, np.int32))
    location_of: dict[Thread | None, int] = {None: 0, **dict(zip(threads, rows.tolist(), strict=True))}
    tags = pl.Series(experiment.tag, dtype=pl.String)
    is_statement, is_line = (tags == "S").to_numpy(), tags.is_in(["S", "C"]).to_numpy()

    by_metric: dict[str, list[_Piece]] = {}
    for piece in pieces:
        by_metric.setdefault(piece.column.name, []).append(piece)
    columns = {}
    for name, own in by_metric.items():
        scope, value = (
            np.concatenate([each.scope for each in own]),
            np.concatenate([each.value for each in own]),
        )
        location = np.repeat([location_of[each.thread] for each in own], [len(each.scope) for each in own])
        if own[0].column.scope == "inclusive":
            whole = is_node[scope]
            inclusive = Cells.build(node[scope[whole]], location[whole], value[whole])
            columns[name] = to_exclusive(inclusive, tree, precision)
        else:
            counted = (is_statement if own[0].column.scope == "exclusive" else is_line)[scope]
            columns[name] = Cells.build(node[scope[counted]], location[counted], value[counted])
    origin = Origin(metadata=experiment.metadata, warnings=tuple(warnings))
    return Profile(tree=tree, locations=locations, values=name_metrics(columns), origin=origin)
