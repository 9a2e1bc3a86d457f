"""The records of a .cali stream, and the tree of nodes that they refer to.

A node is a value of an attribute and has a parent. An attribute is itself a node, whose ancestors give its
type, properties and unit. A snapshot refers to nodes, meaning their ancestors too, and has values of its own.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice
from typing import Any, NamedTuple

from perfloom.errors import InvalidDataError

_NAME, _TYPE, _PROPERTIES = 8, 9, 10
_TYPES = ("usr", "int", "uint", "string", "addr", "double", "bool", "type")
_PARSERS = {"int": int, "uint": int, "double": float}
_HIDDEN, _NESTED = 128, 256
_MOST_FACTS = 100  # about one attribute; Caliper states five or so

# Nearly all lines have one of these two forms, which are quicker to match than to take apart.
_NODE = re.compile(
    r"__rec=node,id=(\d{1,20}),attr=(\d{1,20}),data=([^,\\]*(?:\\.[^,\\]*)*)(?:,parent=(\d{1,20}))?$"
)
_IDS = r"\d{1,20}+(?:=\d{1,20}+)*+"
_SNAPSHOT = re.compile(rf"__rec=ctx,ref=({_IDS}),attr=({_IDS}),data=([-+.=0-9e]*+)$")
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_FIELD_TOKEN = re.compile(r"((?:[^,=\\]+|\\.)*+)([,=]|\\?$)", re.DOTALL)


class Node(NamedTuple):
    attribute: int
    data: str
    parent: int


class Snapshot(NamedTuple):
    line: int
    references: tuple[str, ...]
    attributes: tuple[str, ...]
    data: list[str]


class Attribute(NamedTuple):
    name: str
    type: str
    nested: bool
    hidden: bool
    alias: str | None
    unit: str | None

    @property
    def numeric(self) -> bool:
        return self.type in _PARSERS

    def typed(self, text: str) -> Any:
        try:
            return _PARSERS.get(self.type, str)(text)
        except ValueError:
            return text


# Every writer knows these nodes, and since 2017 none writes them.
_BUILT_IN = {id_: Node(_TYPE, name, -1) for id_, name in enumerate(_TYPES)} | {
    _NAME: Node(_NAME, "cali.attribute.name", 3),
    _TYPE: Node(_NAME, "cali.attribute.type", 7),
    _PROPERTIES: Node(_NAME, "cali.attribute.prop", 1),
    11: Node(_TYPE, "ptr", -1),
}


def parse_number(text: str, line: int) -> float:
    """A program that sets a locale makes Caliper write decimal commas."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InvalidDataError(f"line {line}: {text[:40]!r} is not a number") from None


class Stream:
    def __init__(self, text: str) -> None:
        self.nodes = dict(_BUILT_IN)
        self.snapshots: list[Snapshot] = []
        self.globals: list[Snapshot] = []
        self.warnings: list[str] = []
        self._attributes: dict[int, Attribute] = {}
        self._facts: dict[int, dict[str, str]] = {}
        self._parse(text)

    def chain(self, id_: int) -> Iterator[Node]:
        """A node and its ancestors."""
        for _ in range(len(self.nodes) + 1):
            if id_ == -1:
                return
            node = self.node(id_)
            yield node
            id_ = node.parent
        raise InvalidDataError(f"node {id_} is its own ancestor")

    def node(self, id_: int) -> Node:
        try:
            return self.nodes[id_]
        except KeyError:
            raise InvalidDataError(f"node {id_} is used but not defined") from None

    def attribute(self, id_: int) -> Attribute:
        if id_ not in self._attributes:
            if self.node(id_).attribute != _NAME:
                raise InvalidDataError(f"node {id_} is used as an attribute but is none")
            facts = self._facts_of(self.nodes[id_].parent)
            flags = facts.get("cali.attribute.prop", "")
            properties = int(flags) if flags.isdecimal() and len(flags) < 20 else 0
            self._attributes[id_] = Attribute(
                name=self.nodes[id_].data,
                type=facts.get("cali.attribute.type", "string"),
                nested=bool(properties & _NESTED),
                hidden=bool(properties & _HIDDEN),
                alias=facts.get("attribute.alias"),
                unit=facts.get("attribute.unit") or facts.get("time.unit"),
            )
        return self._attributes[id_]

    def _facts_of(self, id_: int) -> dict[str, str]:
        """What a node and its ancestors say. Most attributes share theirs with others."""
        if id_ not in self._facts:
            nodes = list(islice(self.chain(id_), _MOST_FACTS + 1))
            if len(nodes) > _MOST_FACTS:
                raise InvalidDataError(f"node {id_} is its own ancestor, or has over {_MOST_FACTS} of them")
            self._facts[id_] = {self.node(node.attribute).data: node.data for node in nodes}
        return self._facts[id_]

    def _parse(self, text: str) -> None:
        strays, last_record, old = 0, "", False
        split_ids = cache(lambda ids: tuple(ids.split("=")))
        for number, line in enumerate(text.split("\n"), start=1):
            if line.startswith("__rec=node") and (defined := _plain_node(line)):
                id_, node = defined
                if self.nodes.setdefault(id_, node) != node:
                    self._redefine(number, id_, node)
                last_record, old = "node", old or id_ == 0
            elif (plain := _SNAPSHOT.match(line)) and plain[2].count("=") == plain[3].count("="):
                self.snapshots.append(
                    Snapshot(number, split_ids(plain[1]), split_ids(plain[2]), plain[3].split("="))
                )
                last_record = "ctx"
            elif line.lstrip().startswith("__rec="):
                last_record = self._parse_record(number, _fields(line.strip()))
            elif line.strip():
                strays += 1
                last_record = "cut" if "__rec=".startswith(line) else last_record
        if strays:
            self.warnings.append(f"{strays} line(s) are no Caliper records and were skipped")
        self._check_end(last_record, text.endswith("\n"), old)

    def _redefine(self, number: int, id_: int, node: Node) -> None:
        if id_ not in _BUILT_IN:
            raise InvalidDataError(
                f"line {number} defines node {id_} anew, as where files were joined; "
                "give them one by one, or merge them with cali-query"
            )
        self.nodes[id_] = node

    def _check_end(self, last_record: str, line_is_ended: bool, old: bool) -> None:
        """Nodes are written just before the record that needs them. The globals, if any, come last."""
        has_closing = bool(self.globals) or not old
        if last_record in ("node", "cut") or (has_closing and not line_is_ended and not self._is_closed()):
            raise InvalidDataError("the file is cut short")
        if has_closing and not self.globals:
            self.warnings.append(
                "the closing record of run metadata is missing, so the file may be cut short"
            )
        elif not has_closing and not line_is_ended:
            self.warnings.append("the last line has no end, so its record may be cut short")

    def _is_closed(self) -> bool:
        """Whether the globals are whole: some record uses the newest node, unless an id is cut."""
        newest = str(next(reversed(self.nodes)))
        records = (*self.snapshots, *self.globals)
        return bool(self.globals) and any(newest in (*it.references, *it.attributes) for it in records)

    def _parse_record(self, number: int, fields: dict[str, list[str]]) -> str:
        kind = "".join(fields["__rec"])
        if any(key[:1].isdecimal() for key in fields):
            raise InvalidDataError(
                f"line {number} has a bare comma in a number, as Caliper writes where the program sets a "
                "C++ locale; run it with LC_ALL=C"
            )
        attributes, data = fields.get("attr", []), fields.get("data", [])
        ids = [*fields.get("ref", ()), *attributes, *fields.get("id", ()), *fields.get("parent", ())]
        if len(attributes) != len(data) or not all(id_.isdecimal() and len(id_) <= 20 for id_ in ids):
            raise InvalidDataError(f"line {number} is cut short or damaged")
        if kind == "node" and len(fields.get("id", ())) == len(data) == 1:
            id_, parent = int(fields["id"][0]), int((fields.get("parent") or ["-1"])[0])
            node = Node(int(attributes[0]), data[0], parent)
            if self.nodes.setdefault(id_, node) != node:
                self._redefine(number, id_, node)
        elif kind == "ctx" or (kind == "globals" and (ids or len(fields) == 1)):
            snapshot = Snapshot(number, tuple(fields.get("ref", ())), tuple(attributes), data)
            (self.snapshots if kind == "ctx" else self.globals).append(snapshot)
        else:
            raise InvalidDataError(f"line {number} is cut short or damaged")
        return kind


@lru_cache(4096)
def _plain_node(line: str) -> tuple[int, Node] | None:
    """The runs of an ensemble have most of these lines in common."""
    if not (found := _NODE.match(line.rstrip())):
        return None
    id_, attribute, data, parent = found.groups("-1")
    return int(id_), Node(int(attribute), _unescape(data), int(parent))


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text
    text = text if "\\\\" in text else text.replace("\\,", ",")  # the commonest, in lists of libraries
    return _ESCAPE.sub(lambda escape: "\n" if escape[1] == "n" else escape[1], text)


def _fields(line: str) -> dict[str, list[str]]:
    """`a=1=2,b=3` has the fields a, with two values, and b."""
    if "\\" not in line:
        return {key: values for key, *values in (field.split("=") for field in line.split(","))}
    fields: list[list[str]] = [[]]
    for token in _FIELD_TOKEN.finditer(line):
        fields[-1].append(_unescape(token[1]))
        if token[2] == ",":
            fields.append([])
        elif token[2] != "=":
            break
    return {key: values for key, *values in fields}
