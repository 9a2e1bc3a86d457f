"""tasktree.RANK.json, which APEX writes for Hatchet."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from perfloom.errors import InvalidDataError, naming_file
from perfloom.formats.apex.metrics import CALLS, LONGEST, SHORTEST, THREADS, TIME
from perfloom.formats.json_text import convert, json_start, parse_json
from perfloom.formats.nested import NestedNodes
from perfloom.formats.source import Source
from perfloom.formats.threads import Thread
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile

_START = re.compile(r'\{\s*"frame"\s*:\s*\{\s*"name"\s*:\s*"APEX MAIN"')
_NAME = re.compile(rb'^( *\{ "frame": \{"name": )"(.*)"(?=, "type": "function")', re.MULTILINE)
_METRICS = {"time": TIME, "calls": CALLS, "min (inc)": SHORTEST, "max (inc)": LONGEST, "num threads": THREADS}
_TOTAL = "total time (inc)"
_CAPPED = "APEX caps a task's time in its JSON files at the length of the run; give apex_tasktree.csv instead"


class _Frame(msgspec.Struct):
    name: str
    rank: int | None = None


class _Node(msgspec.Struct):
    frame: _Frame
    metrics: dict[str, float | None]
    children: list[Any] = []


def sniff(source: Source) -> bool:
    start = json_start(source.head_text)
    return start is not None and _START.match(source.head_text, start) is not None


def read(sources: Iterable[Source]) -> Profile:
    nodes, capped = NestedNodes(), False
    file_of: dict[int, str] = {}
    for source in sources:
        with naming_file(source.path):
            root = _root(source.utf8())
            in_name = re.search(r"\.(\d{1,9})\.json", source.path.name)
            rank = root.frame.rank if root.frame.rank is not None else int(in_name[1]) if in_name else 0
            if file_of.setdefault(rank, source.path.name) != source.path.name:
                raise InvalidDataError(f"it holds the same rank as {file_of[rank]}")
            capped |= _add_rank(nodes, root, Thread(rank, ()))
    return nodes.profile(Origin(warnings=(_CAPPED,) * capped))


def _root(text: bytes) -> _Node:
    try:
        document = parse_json(text)
    except InvalidDataError:  # APEX escapes nothing in a name
        document = parse_json(_NAME.sub(lambda name: name[1] + msgspec.json.encode(name[2].decode()), text))
    return convert(document, _Node)


def _add_rank(nodes: NestedNodes, root: _Node, thread: Thread) -> bool:
    """Returns whether the time of a task on several threads was capped."""
    capped, length = False, root.metrics.get(_TOTAL)
    for node, row in nodes.walk(
        [root],
        lambda node: nodes.frames.add(node.frame.name),
        lambda node: convert(node.children, list[_Node]),
    ):
        threads = 1 if node is root else node.metrics.get("num threads")
        if threads == 0:
            continue
        capped |= (threads or 1) > 1 and length is not None and node.metrics.get(_TOTAL) == length
        for key, metric in _METRICS.items():
            if (value := node.metrics.get(key)) is not None:
                nodes.measure(row, thread, metric, value)
    return capped
