"""Applies what a model answers: blocks of search and replacement, a unified diff, or whole new functions."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

from perfloom.gpu.optimization.outline import Item, functions, items
from perfloom.gpu.optimization.sources import Texts, split_lines
from perfloom.gpu.optimization.verdicts import Rejection

T = TypeVar("T")

_THOUGHTS = re.compile(r"\A.*</think>", re.DOTALL)
MOST_CHANGES = 500
_MOST_OVERLOADS = 100
_MARKER = re.compile(
    r"^[ \t]*+(?:(?P<search><{5,9} ?SEARCH).*|(?P<divider>={5,9})[ \t]*+|>{5,9} ?REPLACE.*)\n", re.MULTILINE
)
_INCOMPLETE = "a SEARCH/REPLACE block is not complete"
_FENCED = re.compile(r"^[ \t]*```[^\n]*\n(.*?)^[ \t]*```", re.DOTALL | re.MULTILINE)
# A path alone on the last line, but for a fence and Markdown's ornaments.
_PATH = re.compile(
    r"^[#*` \t]*(?:File:[*` \t]*)?([^\s*`]*\w\.\w+|\S*/\w+|Makefile)[*`: \t]*\n\s*(?:```.*\n)?\Z", re.M
)
_HUNK = re.compile(r"^\+\+\+ (?:b/)?([^\t\n]+)|^@@.*\n((?:(?!--- )[-+ \\].*\n|\n)+)", re.MULTILINE)


class _Change(NamedTuple):
    path: str | None
    old: str
    new: str


def apply_reply(reply: str, texts: Texts) -> dict[str, str]:
    reply = _THOUGHTS.sub("", reply.replace("\r\n", "\n")) + "\n"
    edited = dict(texts)
    if changes := _few(_blocks(reply)) or _few(_hunks(reply)):
        for change in changes:
            _replace(change, edited)
        return edited
    rewritten = [
        _rewrite(block[1], _candidates(_path_before(reply, block.start()), edited), edited)
        for block in _few(_FENCED.finditer(reply))
        if functions(block[1])
    ]
    if not any(rewritten):
        raise Rejection("no-edit", "the reply has no SEARCH/REPLACE block, and no new version of a function")
    return edited


def _few(changes: Iterator[T]) -> list[T]:
    """Each costs a pass over the sources."""
    if len(taken := list(islice(changes, MOST_CHANGES + 1))) > MOST_CHANGES:
        raise Rejection("no-edit", f"the reply has more than {MOST_CHANGES} blocks")
    return taken


def _path_before(reply: str, at: int) -> str | None:
    found = _PATH.search(reply, max(at - 400, 0), at)
    return found[1] if found else None


def _blocks(reply: str) -> Iterator[_Change]:
    search = divider = None
    for marker in _MARKER.finditer(reply):
        if marker["search"]:
            if search:
                raise Rejection("no-edit", _INCOMPLETE)
            search = marker
        elif marker["divider"]:
            divider = divider or (search and marker)
        elif search and divider:
            old, new = reply[search.end() : divider.start()], reply[divider.end() : marker.start()]
            yield _Change(_path_before(reply, search.start()), old, new)
            search = divider = None
    if search:
        raise Rejection("no-edit", _INCOMPLETE)


def _hunks(reply: str) -> Iterator[_Change]:
    """Models miscount lines, so a hunk is placed by its text alone."""
    path = None
    for found in _HUNK.finditer(reply):
        if found[1]:
            path = found[1].strip()
            continue
        lines = [line or " " for line in found[2].rstrip("\n").split("\n")]
        old, new = ("".join(f"{line[1:]}\n" for line in lines if line[0] in signs) for signs in (" -", " +"))
        yield _Change(path, old, new)


def _candidates(path: str | None, texts: Texts) -> list[str]:
    """A model's path only ever chooses among the named files. It is never opened."""
    if path is None:
        return list(texts)
    path = path.removeprefix("./")
    if names := [path] if path in texts else [name for name in texts if name.endswith(f"/{path}")]:
        return names
    raise Rejection("out-of-bounds", f"{path} may not be edited, only {', '.join(texts)}")


def _replace(change: _Change, texts: dict[str, str]) -> None:
    names = _candidates(change.path, texts)
    if not change.old.strip():
        raise Rejection("no-edit", "a SEARCH part is empty")
    first = split_lines(change.old.strip())[0].strip()[:200]
    if len(_squeezed(change.old)) > max(len(texts[name]) for name in names):
        raise Rejection("no-edit", f"the text to replace is longer than the source: {first}")
    # Exact whole lines come first. Then any spacing will do, and a part of a line.
    loose = r"\s++".join(map(re.escape, change.old.split()))
    for pattern, new in (
        (f"^{re.escape(change.old)}", change.new),
        (rf"^[ \t]*+{loose}[ \t\r]*(?:\n|\Z)", change.new),
        (rf"(?<!\w){loose}(?!\w)", change.new.strip()),
    ):
        places = [
            (name, found) for name in names for found in re.finditer(pattern, texts[name], re.MULTILINE)
        ]
        if len(places) == 1:
            [(name, found)] = places
            texts[name] = texts[name][: found.start()] + new + texts[name][found.end() :]
            return
        if places:
            break
    where = f"is in {len(places)} places" if places else "is not in the source"
    raise Rejection("no-edit", f"the text to replace {where}: {first}")


def _rewrite(code: str, names: list[str], texts: dict[str, str]) -> bool:
    """Puts each function in the place of its namesake, and new helpers before the first of them."""
    defined, known = defaultdict(list), set()
    for name in names:
        for item in items(texts[name]):
            defined[item.name].append((name, item))
            known.add(_squeezed(texts[name][item.start : item.end]))
    additions, changes = [], {}
    for item in items(code):
        new = code[item.start : item.end]
        if item.name and item.name in defined:
            changes[_namesake(new, defined[item.name], texts)] = new
        elif _squeezed(new) not in known:
            additions.append(f"{new}\n\n")
    if not changes:
        return False
    file = next(iter(changes))[0]
    first = min((place for place in changes if place[0] == file), key=lambda place: place[1].start)
    changes[first] = "".join(additions) + changes[first]
    for name in names:
        pieces, done = [], 0
        for old in sorted((old for own, old in changes if own == name), key=lambda old: old.start):
            pieces += [texts[name][done : old.start], changes[name, old]]
            done = old.end
        texts[name] = "".join([*pieces, texts[name][done:]])
    return True


def _namesake(new: str, places: list[tuple[str, Item]], texts: Texts) -> tuple[str, Item]:
    """Overloads are told apart by their heads."""

    def head(code: str) -> str:
        return _squeezed(code.partition("{")[0])

    function = places[0][1].name
    if 1 < len(places) <= _MOST_OVERLOADS:
        places = [(name, old) for name, old in places if head(texts[name][old.start : old.end]) == head(new)]
    if len(places) != 1:
        raise Rejection("no-edit", f"several functions are named {function}, so use SEARCH/REPLACE")
    return places[0]


def _squeezed(code: str) -> str:
    return "".join(code.split())
