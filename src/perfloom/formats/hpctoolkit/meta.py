"""meta.db: the calling contexts, and the names of metrics and of kinds of location."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from perfloom import limits
from perfloom._native.arrays import Indexes, Ints
from perfloom.errors import InvalidDataError
from perfloom.formats.hpctoolkit.binary import DatabaseFile
from perfloom.formats.hpctoolkit.conventions import (
    UNKNOWN_FUNCTION,
    Frames,
    base_name,
    build_tree,
    function_kind,
    line_name,
)
from perfloom.model.arrays import indexes, look_up
from perfloom.model.frames import Kind
from perfloom.model.tree import CallTree

_GENERAL, _ID_NAMES, _METRICS, _CONTEXTS = range(4)
_FUNCTION, _LOOP = 0, 1
_EXECUTION_SCOPE = 2
_WORD = np.dtype("<i8")
_FIXED_WORDS = 4
_LONGEST_ID_NAME = 64  # each location's name repeats them


@dataclass(frozen=True)
class Contexts:
    """The call tree, and which node each of the database's context ids stands for."""

    tree: CallTree
    node_of_id: Indexes  # ends in -1
    whole_node_of_id: Indexes  # the same, but -1 for a context that is only a part of its node

    def nodes(self, ids: NDArray[Any]) -> Indexes:
        """-1 for the global context, and for the instructions that meta.db does not list."""
        return self.node_of_id.take(ids, mode="clip")

    def whole_nodes(self, ids: NDArray[Any]) -> Indexes:
        return self.whole_node_of_id.take(ids, mode="clip")


class Meta(NamedTuple):
    title: str | None
    id_names: list[str]
    metrics: dict[int, str]  # by the id of their inclusive values
    contexts: Contexts


def read_meta(file: DatabaseFile) -> Meta:
    names_at, count = file.fields("QB", file.section(_ID_NAMES))
    return Meta(
        title=file.text(*file.fields("Q", file.section(_GENERAL))),
        id_names=[
            (file.text(at) or "")[:_LONGEST_ID_NAME] for (at,) in file.records("Q", names_at, count, 8)
        ],
        metrics=_metrics(file),
        contexts=_contexts(file),
    )


def _metrics(file: DatabaseFile) -> dict[int, str]:
    metrics_at, count, stride, scope_stride = file.fields("QIBB", file.section(_METRICS))
    limits.check_count(count, limits.MOST_METRICS, "metrics")
    return {
        id_: file.text(name) or f"metric {id_}"
        for name, scopes_at, scopes in file.records("QQ8xH", metrics_at, count, stride)
        for scope, id_ in file.records("QH", scopes_at, scopes, scope_stride)
        if file.fields("8xB", scope) == (_EXECUTION_SCOPE,)
    }


def _contexts(file: DatabaseFile) -> Contexts:
    entries = list(file.records("qqI4xQ", *file.fields("QHB", file.section(_CONTEXTS))))
    if not entries:
        raise InvalidDataError("it holds no calling contexts; the run may have been too short for a sample")
    size, children, entry_id, name = zip(*entries, strict=True)
    words = file.array(_WORD, 0, len(file) // _WORD.itemsize)
    at, parent = _walk(words, np.array(children), np.array(size))

    frames = Frames(len(file))
    entry_frame = [frames.add(file.text(each) or "unknown entry", Kind.PLACEHOLDER) for each in name]
    frame = _Namer(file, frames).frames(_describe(words, at))
    tree, node, is_node = build_tree(
        np.r_[np.full(len(entries), -1), parent], np.r_[entry_frame, frame], frames.table()
    )

    # Ids are dense, but for the instructions that hpcprof leaves out.
    ids = np.r_[entry_id, words[at + 2] & 0xFFFFFFFF]
    if ids.min() < 1 or ids.max() > max(2**24, 16 * len(file)) or len(np.unique(ids)) < len(ids):
        raise InvalidDataError("is damaged: its contexts' ids are repeated or out of range")
    node_of_id, whole_node_of_id = np.full((2, ids.max() + 2), -1, np.int32)
    tree, marked = _mark_kernels(tree)
    node_of_id[ids] = marked[node]
    whole_node_of_id[ids[is_node]] = marked[node[is_node]]
    return Contexts(tree, node_of_id, whole_node_of_id)


def _walk(words: Ints, children: Ints, size: Ints) -> tuple[Ints, Ints]:
    """Each context's first word and parent row, the entry points being the first rows.

    Records vary in length, so all open lists of siblings advance together, one record a step.
    """
    at, end, parent = children // 8, children // 8 + size // 8, np.arange(len(size))
    found, parents, rows = [at[:0]], [at[:0]], len(size)
    while (open_ := at != end).any():
        at, end, parent = at[open_], end[open_], parent[open_]
        following = at + _FIXED_WORDS + (words.take(at + 2, mode="clip") >> 56 & 0xFF)
        if ((at <= 0) | (following > end) | (end > len(words))).any() or rows * _FIXED_WORDS > len(words):
            raise InvalidDataError("is damaged: its calling contexts form no tree")
        found.append(at)
        parents.append(parent)
        first = words[at + 1] // 8
        end = np.concatenate([end, first + words[at] // 8])
        parent = np.concatenate([parent, np.arange(rows, rows + len(at))])
        rows += len(at)
        at = np.concatenate([following, first])
    return np.concatenate(found), np.concatenate(parents)


def _describe(words: Ints, at: Ints) -> pl.DataFrame:
    """The arguments of `_Namer._frame` for each context. What a context lacks is 0."""
    header = words[at + 2]
    has_function, has_line, has_point = (header >> bit & 1 for bit in (32, 33, 34))
    function_at = at + _FIXED_WORDS
    line_at = function_at + has_function
    point_at = line_at + 2 * has_line

    def optional(word: Ints, present: Ints) -> Any:
        return (words.take(word, mode="clip") * present).view(np.uint64)

    return pl.DataFrame(
        {
            "function": optional(function_at, has_function),
            "lexical": header >> 48 & 0xFF,
            "called": header >> 40 & 0xFF != 0,
            "file": optional(line_at, has_line),
            "line": optional(line_at + 1, has_line) & 0xFFFFFFFF,
            "module": optional(point_at, has_point),
            "offset": optional(point_at + 1, has_point),
        }
    )


class _Namer:
    def __init__(self, file: DatabaseFile, frames: Frames) -> None:
        self._file, self._frames = file, frames
        self._path = cache(lambda at: file.text(*file.fields("8xQ", at)) if at else None)

    def frames(self, contexts: pl.DataFrame) -> Indexes:
        distinct = contexts.unique(maintain_order=True)
        named = distinct.with_columns(frame=indexes([self._frame(*row) for row in distinct.iter_rows()]))
        return contexts.join(named, contexts.columns, maintain_order="left")["frame"].to_numpy()

    def _frame(
        self, function: int, lexical: int, called: bool, file_at: int, line: int, module_at: int, offset: int
    ) -> int:
        name = None
        if function:
            name_at, module_at, offset, file_at, line = self._file.fields("QQQQI", function)
            name = self._file.text(name_at)
        file, module = self._path(file_at), self._path(module_at)
        address = f"{offset:#x} [{base_name(module)}]" if module else ""
        if called or lexical == _FUNCTION:
            # Without hpcstruct's results, a function is known only by an address in it.
            name = name or f"{UNKNOWN_FUNCTION} {address or line_name(file, line) * bool(line)}".strip()
            return self._frames.add(name, function_kind(name), file, line or None, module)
        kind = Kind.LOOP if lexical == _LOOP else Kind.LINE
        name = address if address and not line else line_name(file, line, kind)
        return self._frames.add(name, kind, file, line or None, module)


def _mark_kernels(tree: CallTree) -> tuple[CallTree, Indexes]:
    """A kernel is what "<gpu kernel>" calls. The placeholder stands for it only where it calls nothing."""
    launch = tree.matching(pl.col("kind") == Kind.KERNEL)
    launched = look_up(launch, tree.parent) == 1
    if not launched.any():
        return tree, np.arange(len(tree), dtype=np.int32)
    frames = tree.frames[tree.frame]
    kind = frames["kind"].scatter(np.flatnonzero(launched), Kind.KERNEL.value)
    kind = kind.scatter(tree.parent[launched], Kind.PLACEHOLDER.value)
    return CallTree.build(tree.parent, np.arange(len(tree)), frames.with_columns(kind))
