"""HPCToolkit's version 4 databases: meta.db, profile.db and perhaps trace.db in one folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfloom.errors import InputError, InvalidDataError
from perfloom.formats.hpctoolkit.binary import MAGIC, DatabaseFile, opened
from perfloom.formats.hpctoolkit.conventions import name_metrics, to_exclusive
from perfloom.formats.hpctoolkit.meta import Meta, read_meta
from perfloom.formats.hpctoolkit.timeline import with_timeline
from perfloom.formats.source import Source
from perfloom.formats.threads import Thread, order_threads
from perfloom.model.locations import LocationKind
from perfloom.model.metric import Cells
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace

_FILES = {b"meta": "meta.db", b"prof": "profile.db", b"trce": "trace.db", b"ctxt": "cct.db"}
_VALUE = np.dtype([("metric", "<u2"), ("value", "<f8")])
_CONTEXT = np.dtype([("id", "<u4"), ("start", "<i8")])
_PRECISION = 1e-12


class _ProfileInfo(NamedTuple):
    values: int
    values_at: int
    contexts: int
    contexts_at: int
    ids_at: int
    flags: int


def sniff(source: Source) -> bool:
    return source.head.startswith(MAGIC) and source.head[10:14] in _FILES


def sniff_folder(folder: Path) -> bool:
    sources = (Source.find(folder / name) for name in _FILES.values())
    return any(source and sniff(source) for source in sources)


def read(source: Source) -> Profile | Trace:
    return _read(source.path.parent, {source.head[10:14]: source})


def read_folder(folder: Path) -> Profile | Trace:
    return _read(folder, {})


def _read(folder: Path, given: dict[bytes, Source]) -> Profile | Trace:
    def find(kind: bytes) -> Source | None:
        return given.get(kind) or Source.find(folder / _FILES[kind])

    def need(kind: bytes) -> Source:
        if source := find(kind):
            return source
        raise InputError(
            folder / _FILES[kind], "is missing; an HPCToolkit database cannot be read without it"
        )

    with opened(need(b"meta"), b"meta") as file:
        meta = read_meta(file)
    with opened(need(b"prof"), b"prof") as file:
        listed = map(_ProfileInfo._make, file.records("QQI4xQQI", *file.fields("QIB", file.section(0))))
        infos = {index: info for index, info in enumerate(listed) if index and not info.flags & 1}
        if not infos:
            raise InvalidDataError("it holds no thread's profile")
        locations, location = order_threads(_threads(file, meta, list(infos.values())))
        by_location = [info for _, info in sorted(zip(location.tolist(), infos.values(), strict=True))]
        profile = Profile(
            tree=meta.contexts.tree,
            locations=locations,
            values=name_metrics(_columns(file, meta, by_location)),
            origin=Origin(metadata={"title": meta.title} if meta.title else {}),
        )
    if traces := find(b"trce"):
        return with_timeline(profile, traces, meta.contexts, dict(zip(infos, location.tolist(), strict=True)))
    return profile


def _threads(file: DatabaseFile, meta: Meta, infos: Sequence[_ProfileInfo]) -> list[Thread]:
    names, tuples = dict(enumerate(meta.id_names)), []
    for info in infos:
        listed = file.records("B3xIQ", info.ids_at + 8, file.fields("H", info.ids_at)[0], 16)
        tuples.append({names.get(kind, ""): (logical, physical) for kind, logical, physical in listed})

    # Processes outside MPI differ only by their node.
    next_rank = max((ids["RANK"][0] + 1 for ids in tuples if "RANK" in ids), default=0)
    nodes = sorted({ids.get("NODE", ()) for ids in tuples if "RANK" not in ids})
    rank_of_node = {node: rank for rank, node in enumerate(nodes, next_rank)}
    threads = []
    for ids in tuples:
        own = {name: id_ for name, (id_, _) in ids.items() if name not in ("NODE", "RANK", "CORE")}
        threads.append(
            Thread(
                rank=ids["RANK"][0] if "RANK" in ids else rank_of_node[ids.get("NODE", ())],
                number=tuple(own.values()),
                kind=LocationKind.STREAM if any(map(_is_gpu, own)) else LocationKind.THREAD,
                name=" ".join(f"{name} {id_}" for name, id_ in own.items()) or None,
                host=f"{ids['NODE'][1]:08x}" if "NODE" in ids else None,
            )
        )
    return threads


def _is_gpu(id_name: str) -> bool:
    return id_name.startswith("GPU")


def _columns(file: DatabaseFile, meta: Meta, infos: Sequence[_ProfileInfo]) -> dict[str, Cells]:
    """Only inclusive values are whole: the others stay at instructions that meta.db does not list."""
    wanted = np.zeros(2**16, np.bool_)
    wanted[list(meta.metrics)] = True
    pieces = [_inclusive_values(file, meta, info, wanted) for info in infos]
    location = np.repeat(np.arange(len(pieces), dtype=np.int32), [len(piece[0]) for piece in pieces])
    metric, node, value = (np.concatenate(column) for column in zip(*pieces, strict=True))
    del pieces
    if not (np.abs(value) < 1e200).all():
        raise InvalidDataError("is damaged: a value is not finite")

    order = np.argsort(metric, kind="stable")
    bounds = np.r_[0, np.cumsum(np.bincount(metric, minlength=len(wanted)))]
    columns = {}
    for id_, name in meta.metrics.items():
        rows = order[bounds[id_] : bounds[id_ + 1]]
        inclusive = Cells.build(node[rows], location[rows], value[rows])
        columns[name] = to_exclusive(inclusive, meta.contexts.tree, _PRECISION)
    return columns


def _inclusive_values(
    file: DatabaseFile, meta: Meta, info: _ProfileInfo, wanted: NDArray[np.bool_]
) -> tuple[NDArray[Any], ...]:
    values = file.array(_VALUE, info.values_at, info.values)
    contexts = file.array(_CONTEXT, info.contexts_at, info.contexts)
    bounds = np.append(contexts["start"], len(values))
    if bounds[0] != 0 or (bounds[1:] < bounds[:-1]).any():
        raise InvalidDataError("is damaged: a profile's index is out of order")
    node = np.repeat(meta.contexts.whole_nodes(contexts["id"]), np.diff(bounds))
    kept = np.flatnonzero(wanted[values["metric"]] & (node >= 0))
    return values["metric"][kept], node[kept], values["value"][kept]
