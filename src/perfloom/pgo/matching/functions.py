"""Pairing functions: by name, by name without a compiler's suffixes, by content, and by their neighbours."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

import numpy as np

from perfloom._native.arrays import Ints
from perfloom.names import canonical_name
from perfloom.pgo.binary import listing as kinds
from perfloom.pgo.binary.graph import Graph
from perfloom.pgo.binary.program import Program
from perfloom.pgo.binary.symbols import Functions
from perfloom.pgo.columns import Matrix, ints
from perfloom.pgo.matching.features import Texts
from perfloom.pgo.matching.similarity import dots, first_of_each, nearest
from perfloom.pgo.matching.tokens import Tokens, hashed, view_of

LEVELS = ("name", "name without suffixes", "content", "call-graph neighbours")
NAME, PLAIN_NAME, CONTENT, NEIGHBOURS = LEVELS

_SUFFIX = re.compile(r"isra|constprop|part|clone|lto_priv|localalias|llvm|__uniq|specialized|\d+")
_NUMBERED = re.compile(r"\.\d+$|\$_\d")
_END_OF_LAMBDA = re.compile(r"\wE\d*_")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_CANDIDATES = 8
_LEAST_SCORE, _SURE_SCORE = 0.45, 0.7
_SAME_CONTENT = 0.9
_LEAST_VARIANT = 0.7


def stem(name: str) -> str:
    pieces = name.split(".")
    while len(pieces) > 1 and _SUFFIX.fullmatch(pieces[-1]):
        pieces.pop()
    return ".".join(pieces)


def _is_numbered(name: str) -> bool:
    return bool(_NUMBERED.search(name) or _END_OF_LAMBDA.search(name.partition("Ul")[2]))


class FunctionPairs:
    """`twin` gives a new function's old one, and `heir` an old function's new one."""

    def __init__(self, old: Program, new: Program, executed: set[int]) -> None:
        self.old, self.new = old, new
        self.twin: dict[int, int] = {}
        self.heir: dict[int, int] = {}
        self.doubtful: set[int] = set()  # old functions whose heirs are not much like them
        self.level: dict[int, str] = {}  # by the old function
        self._by_key(NAME, lambda table, f: [(key, table.file[f]) for key in _names(table, f)], in_order=True)
        self._by_key(NAME, _names)
        self._by_key(PLAIN_NAME, lambda table, f: [(key, table.file[f]) for key in _stems(table, f)])
        self._by_key(PLAIN_NAME, _stems)
        if executed - self.heir.keys():
            self._by_likeness(executed)
        self._by_key(NAME, lambda table, f: [*table.names[f]])

    def variants(self, olds: set[int]) -> dict[int, int]:
        """The unpaired new functions that are much like one of these old ones, and which."""
        news = self._unpaired()[1] if olds else []
        view = view_of(_content(self.old, olds), _content(self.new, news))
        rows, columns = _nearest(view.new, view.old)
        alike = dots(view.new, view.old, rows, columns)
        best = first_of_each(rows, alike)
        best = best[alike[best] >= _LEAST_VARIANT]
        return dict(zip(rows[best].tolist(), columns[best].tolist(), strict=True))

    def _pair(self, old: int, new: int, level: str) -> None:
        if old not in self.heir and new not in self.twin:
            self.heir[old], self.twin[new] = new, old
            self.level[old] = (
                NAME if self.old.functions.names[old] == self.new.functions.names[new] else level
            )

    def _unpaired(self) -> tuple[list[int], list[int]]:
        return (
            [function for function in sorted(self.old.functions.parts) if function not in self.heir],
            [function for function in sorted(self.new.functions.parts) if function not in self.twin],
        )

    def _by_key(
        self, level: str, keys: Callable[[Functions, int], list[Hashable]], *, in_order: bool = False
    ) -> None:
        holders: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (program, functions) in enumerate(zip((self.old, self.new), self._unpaired(), strict=True)):
            for function in functions:
                for key in keys(program.functions, function):
                    holders[key][side].append(function)
        for olds, news in holders.values():
            if len(olds) == len(news) and (in_order or len(olds) == 1):
                for old, new in zip(olds, news, strict=True):
                    self._pair(old, new, level)

    def _by_likeness(self, executed: set[int]) -> None:
        olds, news = self._unpaired()
        olds, news = [f for f in olds if self.old.listing(f)], [f for f in news if self.new.listing(f)]
        names = [
            {function: canonical_name(program.functions.names[function][0]) for function in functions}
            for program, functions in ((self.old, olds), (self.new, news))
        ]
        content = view_of(_content(self.old, olds), _content(self.new, news))
        words = view_of(_words(self.old, names[0]), _words(self.new, names[1]))
        # The first round's pairs are neighbours in the second.
        for _ in range(2):
            known = executed & self.heir.keys()
            around = view_of(
                _neighbours(self.old, olds, known, {old: old for old in self.heir}),
                _neighbours(self.new, news, {self.heir[old] for old in known}, self.twin),
            )
            views = (content, words, around)
            rows, columns = np.unique(np.concatenate([_nearest(*view) for view in views], axis=1), axis=1)
            alike, worded, placed = (dots(*view, rows, columns) for view in views)
            pairs = list(zip(rows.tolist(), columns.tolist(), strict=True))
            same_name = ints(names[0][old] == names[1][new] for old, new in pairs)
            score = 0.5 * alike + 0.25 * worded + 0.25 * placed + 0.25 * same_name
            for pair in np.argsort(-score, kind="stable")[: (score >= _LEAST_SCORE).sum()]:
                by_content = alike[pair] >= min(_SAME_CONTENT, placed[pair])
                old, new = pairs[pair]
                if old not in self.heir and new not in self.twin and score[pair] < _SURE_SCORE:
                    self.doubtful.add(old)
                self._pair(old, new, PLAIN_NAME if same_name[pair] else CONTENT if by_content else NEIGHBOURS)


def _names(table: Functions, function: int) -> list[Hashable]:
    """Numbers shift when a clone, a lambda or an OpenMP region is added, so a numbered name is not enough."""
    size = table.end[function] - table.start[function]
    return [(name, size) if _is_numbered(name) else name for name in table.names[function]]


def _stems(table: Functions, function: int) -> list[Hashable]:
    plain = stem(table.names[function][0])
    return [] if _is_numbered(plain) else [plain]


def _nearest(left: Matrix, right: Matrix) -> tuple[Ints, Ints]:
    groups = np.zeros(left.shape[0], np.int64), np.zeros(right.shape[0], np.int64)
    return nearest(left, groups[0], right, groups[1], _CANDIDATES)


def _content(program: Program, functions: Iterable[int]) -> Tokens:
    graph, tokens = Graph(program, functions), Tokens(len(program.functions))
    texts, kept = Texts(graph), graph.kind != kinds.NOP
    tokens.add("shape", 1.0, graph.owner[graph.part[kept]], texts.shape[graph.text[kept]])
    tokens.add("form", 0.7, graph.owner[graph.part[kept]], texts.form[graph.text[kept]])
    return tokens


def _words(program: Program, names: dict[int, str]) -> Tokens:
    tokens = Tokens(len(program.functions))
    rows = [(function, word.lower()) for function, name in names.items() for word in _WORDS.findall(name)]
    tokens.add("word", 1.0, ints(function for function, _ in rows), hashed([word for _, word in rows]))
    return tokens


def _neighbours(
    program: Program, functions: list[int], callers: set[int], identity: dict[int, int]
) -> Tokens:
    """Each function's callees and callers, as far as they are paired."""
    tokens, wanted = Tokens(len(program.functions)), set(functions)
    for kind, rows in {
        "callee": [(function, callee) for function in functions for callee in program.callees(function)],
        "caller": [
            (callee, caller) for caller in callers for callee in program.callees(caller).keys() & wanted
        ],
    }.items():
        paired = [(function, identity[other]) for function, other in rows if other in identity]
        tokens.add(kind, 1.0, *np.array(paired, np.int64).reshape(-1, 2).T)
    return tokens
