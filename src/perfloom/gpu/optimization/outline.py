"""The functions of a C, C++ or CUDA source, found without its headers or its compiler's flags."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

# What is never closed reaches to the end, so that nothing is scanned twice.
_NOT_CODE = re.compile(
    r"""//(?:\\\n|[^\n])*+ | /\*.*?(?:\*/|\Z) | \bR"(\w{0,16})\(.*?(?:\)\1"|\Z)
    | "(?:\\.|[^"\\\n])*+"? | (?<!\d)'(?:\\[^\n][^'\n]{0,9}|[^'\\\n]{0,4})'""",
    re.DOTALL | re.VERBOSE,
)
_DIRECTIVE = r"^[ \t]*+#(?:\\\n|[^\n])*+"
_MARK = re.compile(rf"{_DIRECTIVE}|[{{}};]", re.MULTILINE)
_SCOPE = re.compile(r"\b(?:namespace|struct|class)\b|\bextern\s*+$")
_CALL_OR_BRACKET = re.compile(r"\b(operator\s*+(?:\(\)|[^\s(\w]++)|\w++)\s*+\(|[()]")
_QUALIFIER = re.compile(r"__\w+__|__declspec|alignas|decltype|requires")


class Item(NamedTuple):
    """A function's definition, or with no name a declaration or a directive."""

    name: str | None
    start: int
    end: int


@lru_cache(maxsize=8)  # each function of a file asks for the whole
def masked(text: str) -> str:
    """With comments and strings blanked out, and everything else in its place."""
    return _NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)


def functions(text: str) -> list[Item]:
    return [item for item in items(text) if item.name]


def items(text: str) -> Iterator[Item]:
    """What stands outside any function, in namespaces and classes too."""
    code, begun, closed, depth, name = masked(text), 0, 0, 0, None

    def item(name: str | None, end: int) -> Item:
        return Item(name, end - len(code[begun:end].lstrip()), end)

    for mark in _MARK.finditer(code):
        sign = mark[0].lstrip()[0]
        if depth:
            depth += {"{": 1, "}": -1}.get(sign, 0)
            closed = mark.end()
            if depth or not name:
                continue
            yield item(name, mark.end())
        elif sign == "{" and not _opens_scope(head := code[max(begun, closed) : mark.start()]):
            depth, name = 1, _function_name(head)
            continue
        elif sign in "#;":
            yield item(None, mark.end())
        begun = mark.end()


def _opens_scope(head: str) -> bool:
    return _SCOPE.search(head, max(map(head.rfind, "()=")) + 1) is not None


def _function_name(head: str) -> str | None:
    """None for the head of an initialiser or an enumeration."""
    if head.rstrip().endswith("="):
        return None
    depth = 0
    for found in _CALL_OR_BRACKET.finditer(head):
        if found[1] and not depth and not _QUALIFIER.fullmatch(found[1]):
            return "".join(found[1].split())
        depth += -1 if found[0] == ")" else 1
    return None
