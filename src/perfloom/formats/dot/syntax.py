"""The nodes, edges and attributes of a graph in Graphviz's DOT language."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeAlias

from perfloom import limits
from perfloom.errors import InvalidDataError

Attributes: TypeAlias = dict[str, str]

START = re.compile(
    r'^[ \t]*(?:strict\s+)?digraph\b(?:\s*(?:"[^"\n]*"|\w+))?\s*\{', re.MULTILINE | re.IGNORECASE
)

_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_TOKEN = re.compile(
    rf"(?:\s|//[^\n]*|#[^\n]*|/\*.*?(?:\*/|\Z))*+"
    rf"(?:(?P<quoted>{_QUOTED}(?:\s*\+\s*{_QUOTED})*)|(?P<mark>->|[][{{}}=;,:])|(?P<word>-?[\w.\x80-\U0010ffff]+)|(?P<bad>.|\Z))",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-f]{4}|.)", re.DOTALL)
_ESCAPED = {"n": "\n", "l": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\n": "", '"': '"', "\\": "\\"}
# Graphviz refuses 16 kB of text without a break.
_LONGEST_RUN = 2000


@dataclass
class Graph:
    attributes: Attributes = field(default_factory=dict)
    nodes: dict[str, Attributes] = field(default_factory=dict)
    edges: list[tuple[str, str, Attributes]] = field(default_factory=list)


def quote(text: str) -> str:
    runs = (text[at : at + _LONGEST_RUN] for at in range(0, len(text), _LONGEST_RUN))
    return '"' + "\\\n".join(json.dumps(run, ensure_ascii=False)[1:-1] for run in runs) + '"'


def _unescape(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if escape[1].startswith("u00") else _ESCAPED.get(escape[1], escape[0])


def _tokens(text: str, start: int) -> Iterator[tuple[str, str]]:
    """Each one's kind and text. The kind of a mark is the mark."""
    for token in _TOKEN.finditer(text, start):
        if quoted := token["quoted"]:
            pieces = re.findall(_QUOTED, quoted, re.DOTALL) if "+" in quoted else [quoted]
            yield "quoted", _ESCAPE.sub(_unescape, "".join(piece[1:-1] for piece in pieces))
        elif token["bad"] in ("", '"'):
            raise InvalidDataError("the graph is not closed; the file may be cut short")
        elif token["bad"]:
            line = text.count("\n", 0, token.end()) + 1
            raise InvalidDataError(f"line {line}: {token['bad']!r} is not expected here")
        else:
            yield token["mark"] or "word", token["word"]


class _Parser:
    def __init__(self, tokens: Iterator[tuple[str, str]]) -> None:
        self._tokens = tokens
        self.edge_text = 0  # every edge of a chain has all its attributes
        self.kind, self.text = next(tokens)

    def accept(self, kind: str) -> bool:
        found = self.kind == kind
        if found:
            self.kind, self.text = next(self._tokens)
        return found

    def name(self) -> str:
        text = self.text
        if not (self.accept("word") or self.accept("quoted")):
            raise InvalidDataError(f"a name was expected in the graph, not {self.kind!r}")
        return text

    def node(self) -> str:
        name = self.name()
        while self.accept(":"):  # a port
            self.name()
        return name

    def attributes(self) -> Attributes:
        found = {}
        while self.accept("["):
            while not self.accept("]"):
                key = self.name()
                found[key] = self.name() if self.accept("=") else "true"
                _ = self.accept(",") or self.accept(";")
        return found

    def statement(self, graph: Graph) -> None:
        keyword = self.text.lower() if self.kind == "word" else None
        names = [self.node()]
        while self.accept("->"):
            names.append(self.node())
        if self.accept("="):
            graph.attributes[names[0]] = self.name()
        elif keyword == "subgraph":
            if self.kind != "{":
                self.name()
        elif keyword in ("graph", "node", "edge"):
            (graph.attributes if keyword == "graph" else {}).update(self.attributes())
        elif len(names) == 1:
            graph.nodes.setdefault(names[0], {}).update(self.attributes())
        else:
            attributes = self.attributes()
            graph.edges += [(caller, callee, attributes) for caller, callee in pairwise(names)]
            self.edge_text += (len(names) - 1) * sum(map(len, attributes.values()))


def parse(text: str) -> Graph:
    """Subgraphs are flattened, and defaults for nodes and edges are ignored."""
    start = START.search(text)
    parser, graph, depth = _Parser(_tokens(text, start.end() if start else 0)), Graph(), 0
    while depth or parser.kind != "}":
        if parser.accept("{"):
            depth += 1
        elif parser.accept("}"):
            depth -= 1
        elif not parser.accept(";"):
            parser.statement(graph)
    limits.check_expansion(len(text), parser.edge_text)
    return graph
