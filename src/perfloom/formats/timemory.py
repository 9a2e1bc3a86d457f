"""timemory's hierarchical output, NAME.tree.json: one file a component, or a folder of them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import msgspec

from perfloom.errors import InputError, InvalidDataError, naming_file
from perfloom.formats.json_text import convert, json_start, parse_json
from perfloom.formats.nested import NestedNodes
from perfloom.formats.source import Source
from perfloom.formats.threads import Thread
from perfloom.model import units
from perfloom.model.metric import Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile

_SIGNATURE = re.compile(r'\{\s*"timemory"\s*:')
_PLACE = re.compile(r"(?P<function>[^@\s]+)@(?P<file>[^@:\s]+):(?P<line>\d{1,9})(?P<label>/.*)?", re.DOTALL)
# Levels, rates and shares, which have no sum.
_NOT_ADDITIVE = re.compile(r"util|percent|rate|roofline|current_peak|%|/")
_TIMES = ("wall_clock", "cpu_clock")
_LAPS = Metric("laps", units.COUNT)


class _Entry(msgspec.Struct):
    laps: float = 0
    repr_data: float | list[float | None] | dict[str, float | None] | None = None


class _Measured(msgspec.Struct):
    entry: _Entry


class _Facts(msgspec.Struct):
    hash: int
    prefix: str
    inclusive: _Measured
    exclusive: _Measured
    tid: list[int] | int = 0


class _Node(msgspec.Struct):
    node: _Facts
    children: list[Any] = []


class _Component(msgspec.Struct):
    type: str | list[str] | dict[str, str] = ""
    unit_repr: str | list[str] | dict[str, str] = ""
    graph: list[Any] = []
    mpi: list[Any] = []
    upc: list[Any] = []
    upcxx: list[Any] = []


def sniff(source: Source) -> bool:
    start = json_start(source.head_text)
    return start is not None and _SIGNATURE.match(source.head_text, start) is not None


def sniff_folder(folder: Path) -> bool:
    return any(map(sniff, _trees(folder)))


def read(source: Source) -> Profile:
    return _profile(_components(source))


def read_folder(folder: Path) -> Profile:
    components: dict[str, Any] = {}
    for source in _trees(folder):
        with naming_file(source.path):
            more = _components(source)
        if repeated := components.keys() & more.keys():
            raise InputError(folder, f"has the component {min(repeated)} in several files; name one of them")
        components |= more
    return _profile(components)


def _trees(folder: Path) -> list[Source]:
    return [Source(path) for path in sorted(folder.glob("*.tree.json*")) if path.is_file()]


def _components(source: Source) -> dict[str, Any]:
    document = convert(parse_json(source.utf8()), dict[str, dict[str, Any]])
    found = {
        re.sub(r"tim::|component::", "", name).lower(): component
        for name, component in document.get("timemory", {}).items()
        if isinstance(component, dict) and component.keys() & {"graph", "mpi", "upc", "upcxx"}
    }
    if not found:
        raise InvalidDataError("it has no call tree; give the .tree.json file (TIMEMORY_TREE_OUTPUT=ON)")
    return found


def _profile(components: dict[str, Any]) -> Profile:
    nodes = NestedNodes()
    facts: dict[str, Any] = {}
    ordered = sorted(components, key=lambda name: (*_TIMES, name).index(name))
    for name in ordered:
        _add_component(nodes, name, convert(components[name], _Component), with_laps=name == ordered[0])
        facts |= {key: value for key, value in components[name].items() if key.endswith(("_size", "_count"))}
    profile = nodes.profile(Origin(metadata=facts))
    warnings = tuple(
        f"{metric.name!r} is negative in regions whose children outlast them or run on other threads"
        for metric in profile.metrics
        if metric.signed and metric.unit == units.SECONDS
    )
    return replace(profile, origin=Origin(facts, warnings))


def _add_component(nodes: NestedNodes, name: str, component: _Component, *, with_laps: bool) -> None:
    def frame_of(node: _Node) -> int | None:
        if node.node.hash == 0:  # the placeholder above the roots
            return None
        if place := _PLACE.fullmatch(node.node.prefix):
            function = place["function"] + (place["label"] or "")
            return nodes.frames.add(function, file=place["file"], line=int(place["line"]))
        return nodes.frames.add(node.node.prefix)

    metrics = list(_metrics(name, component))
    for rank, graph in enumerate(_ranks(component)):
        roots = convert(graph if isinstance(graph, list) else [graph], list[_Node])
        for node, row in nodes.walk(roots, frame_of, lambda node: convert(node.children, list[_Node])):
            # Threads that timemory has merged stay one location.
            ids = tuple(sorted(_listed(node.node.tid)))
            label = f"threads {', '.join(map(str, ids))}" if len(ids) > 1 else None
            thread = Thread(rank, ids, name=label)
            own, whole = (
                _listed(each.entry.repr_data) for each in (node.node.exclusive, node.node.inclusive)
            )
            for (metric, factor), (exclusive, inclusive) in zip(
                metrics, zip_longest(own, whole), strict=False
            ):
                value = _without_rounding(exclusive, inclusive) if metric.additive else inclusive
                if value is not None:
                    nodes.measure(row, thread, metric, value * factor)
            if with_laps:
                nodes.measure(row, thread, _LAPS, node.node.inclusive.entry.laps)


def _ranks(component: _Component) -> list[Any]:
    """Each one's roots. A program that uses MPI and UPC++ has the same ranks under both."""
    ranks = component.graph or component.mpi or component.upcxx or component.upc
    is_one_process = ranks is component.graph and not isinstance(ranks[0], list)
    return [ranks] if is_one_process else ranks


def _without_rounding(exclusive: float | None, inclusive: float | None) -> float | None:
    """Exclusive values are differences, whose rounding can leave a trace of a negative."""
    return 0 if exclusive and -1e-9 * abs(inclusive or 0) < exclusive < 0 else exclusive


def _metrics(name: str, component: _Component) -> Iterator[tuple[Metric, float]]:
    """A component such as a list of PAPI counters has several values."""
    labels, stated = _listed(component.type), _listed(component.unit_repr) or [""]
    for place, label in enumerate(labels):
        unit, factor = units.base_unit(stated[min(place, len(stated) - 1)])
        full = name if len(labels) == 1 else f"{name}.{label}"
        if _NOT_ADDITIVE.search(f"{name} {unit}"):
            yield Metric(full, unit, "mean", "inclusive"), factor
        else:
            yield Metric(full, unit, aliases=(f"sum.{full}", *["time"] * (name == _TIMES[0]))), factor


def _listed(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [item for key, item in value.items() if key != "cereal_class_version"]
    return value if isinstance(value, list) else [] if value is None else [value]
