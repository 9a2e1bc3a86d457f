"""anchor.xml: the metrics, the call tree and the system that the values of a Cube file belong to."""

import re
from array import array
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from perfloom._native.arrays import Indexes
from perfloom.errors import InvalidDataError
from perfloom.formats.threads import Thread, order_threads
from perfloom.formats.xml_text import parse_xml
from perfloom.model.frames import FrameIndex, Kind
from perfloom.model.locations import LocationKind
from perfloom.model.tree import CallTree

_HOSTS, _GROUPS, _LOCATIONS = ("systemtreenode", "node"), ("locationgroup", "process"), ("location", "thread")
_RECORDS = frozenset({"cube", "metric", "region", "machine", *_HOSTS, *_GROUPS, *_LOCATIONS})
_GPU_PARADIGMS = frozenset({"cuda", "hip", "opencl", "openacc"})
_GPU_ROLES = {
    **dict.fromkeys(("wrapper", "allocate", "deallocate", "reallocate"), Kind.API),
    "data transfer": Kind.COPY,
    "artificial": Kind.FUNCTION,
}
_LONGEST_LABEL = 1000
# CubeW leaves the quotes off the attributes of a derived metric's formulas, which is not XML.
_UNQUOTED = re.compile(rb"(<cubepl(?:aggr)? \w+=)(\w+)>")


@dataclass(eq=False)
class Record:
    """An element with its attributes and the text of its children, and apart from those its `attr` pairs."""

    tag: str
    parent: "Record | None"
    fields: dict[str, str]
    pairs: dict[str, str] = field(default_factory=dict)

    def text(self, name: str) -> str:
        return self.fields.get(name, "")

    def label(self, name: str) -> str:
        """For text that is copied to many metrics or locations."""
        return self.text(name)[:_LONGEST_LABEL]

    def number(self, name: str) -> int:
        if not re.fullmatch(r"-?[0-9]{1,18}", self.text(name)):
            raise InvalidDataError(f"a {self.tag} has no valid {name}")
        return int(self.text(name))


class Anchor:
    """`parent` and `id` list the call paths in the file's order, which is pre-order."""

    def __init__(self, utf8: bytes) -> None:
        self.parent, self.id, self._callee = array("i"), array("q"), array("i")
        self._parameters: dict[int, list[str]] = {}
        self._records: list[Record] = []
        self._record: Record | None = None
        self._path = -1
        self._text: list[str] = []
        parse_xml(_UNQUOTED.sub(rb'\1"\2">', utf8), self._start, self._end, self._text.append)
        if not self._records or self._records[0].tag != "cube":
            raise InvalidDataError("the XML describes no Cube profile")

    @property
    def metadata(self) -> dict[str, str]:
        return self._records[0].pairs

    def records(self, *tags: str) -> list[Record]:
        return [record for record in self._records if record.tag in tags]

    def tree(self) -> tuple[CallTree, Indexes]:
        index = FrameIndex()
        frame_of = {region.number("id"): _frame(index, region) for region in self.records("region")}
        frame = [frame_of.get(callee, -1) for callee in self._callee]
        if not self._parameters or -1 in frame:
            return CallTree.build(np.asarray(self.parent), frame, index.table())
        parameters = [", ".join(self._parameters.get(path, ())) or None for path in range(len(frame))]
        frames = index.table()[frame].with_columns(parameters=pl.Series(parameters, dtype=pl.String))
        return CallTree.build(np.asarray(self.parent), np.arange(len(frame)), frames)

    def locations(self) -> tuple[pl.DataFrame, Indexes]:
        """The table, and the row of each column of values."""
        groups = self.records(*_GROUPS)
        ranks = {group: group.number("rank") for group in groups if group.text("type") in ("process", "")}
        by_name = {group.text("name"): rank for group, rank in ranks.items()}
        # An accelerator's context belongs to the process around it, or to the one that it names.
        owners = {}
        for group in groups:
            around = [ranks[each] for each in (group, group.parent) if each in ranks]
            named = [by_name[value] for value in group.pairs.values() if value in by_name]
            owners[group] = next(iter(around or named or (ranks.values() if len(ranks) == 1 else ())), None)
        located = sorted(self.records(*_LOCATIONS), key=lambda location: location.number("id"))
        if not located or not all(location.parent in owners for location in located):
            raise InvalidDataError("its system has no threads, or one outside any process")
        hosts: dict[Record | None, str] = {None: ""}
        for record in self._records:
            own = record.tag in _HOSTS
            hosts[record] = record.label("name").removeprefix("node ") if own else hosts[record.parent]
        return order_threads(
            [_thread(each, owners[each.parent], hosts[each]) for each in located if each.parent]
        )

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._text.clear()
        if tag == "cnode":
            self.parent.append(self._path)
            self.id.append(int(attributes.get("id", 0)))
            self._callee.append(int(attributes["calleeId"]))
            self._path = len(self.parent) - 1
        elif tag in _RECORDS:
            self._record = Record(tag, self._record, {key.lower(): text for key, text in attributes.items()})
            self._records.append(self._record)
        elif tag == "attr" and self._record and self._path < 0:
            self._record.pairs[attributes["key"]] = attributes["value"]
        elif tag == "parameter" and self._path >= 0:
            pair = f"{attributes['parkey']}={attributes['parvalue']}"
            self._parameters.setdefault(self._path, []).append(pair)
        elif tag == "matrix":
            raise InvalidDataError("is in the old Cube 3 format; convert it with cube3to4")

    def _end(self, tag: str) -> None:
        if tag == "cnode":
            self._path = self.parent[self._path]
        elif self._record and tag in _RECORDS:
            self._record = self._record.parent
        elif self._record:
            self._record.fields.setdefault(tag, "".join(self._text).strip())
        self._text.clear()


def _frame(index: FrameIndex, region: Record) -> int:
    role = region.text("role").replace("_", " ")
    kind = _GPU_ROLES.get(role, Kind.KERNEL) if region.text("paradigm") in _GPU_PARADIGMS else Kind.FUNCTION
    if region.text("paradigm") == "openmp" and role.endswith("barrier"):
        kind = Kind.IDLE
    begin = region.text("begin")
    line = int(begin) if begin.isdecimal() and len(begin) < 10 else None
    name = region.text("name") or f"(region {region.text('id')})"
    return index.add(name, kind, region.text("mod") or None, line or None)


def _thread(location: Record, rank: int | None, host: str) -> Thread:
    stated = location.text("type").lower()
    kind = (
        LocationKind.THREAD
        if "thread" in stated or not stated
        else LocationKind.SAMPLER
        if stated.startswith("metric")
        else LocationKind.STREAM
    )
    return Thread(rank, (location.number("rank"),), kind, location.text("name") or None, host or None)
