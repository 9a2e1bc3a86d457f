"""The words of the string dialect, and errors that point at one."""

import re
from typing import NamedTuple

from perfloom.errors import UsageError
from perfloom.text import valid_text

_TOKEN = re.compile(
    r"""(?P<text>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
    |(?P<number>[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<word>[^\W\d]\w*)
    |(?P<sign>->|=~|<=|>=|<>|!=|==|\S)""",
    re.VERBOSE | re.DOTALL,
)
_CONTEXT = 30


class Token(NamedTuple):
    kind: str
    source: str
    start: int

    @property
    def text(self) -> str:
        """A string's contents. Other backslashes stay, because regular expressions need them."""
        return re.sub(r"""\\(["'\\])""", r"\1", self.source[1:-1])


class Tokens:
    def __init__(self, query: str) -> None:
        query = valid_text(query)
        self._query, self._place = query, 0
        self._tokens = [Token(it.lastgroup or "", it[0], it.start()) for it in _TOKEN.finditer(query)]
        self._tokens.append(Token("end", "", len(query.rstrip())))

    @property
    def next(self) -> Token:
        return self._tokens[self._place]

    def skip(self, *sources: str) -> str | None:
        """Passes the next token if it is one of these, and gives it."""
        return self.take(self.next.kind, "").source if self.next.source in sources else None

    def expect(self, *sources: str) -> str:
        if found := self.skip(*sources):
            return found
        raise self.unexpected(" or ".join(source if source.isalpha() else repr(source) for source in sources))

    def take(self, kind: str, description: str) -> Token:
        token = self.next
        if token.kind != kind:
            raise self.unexpected(description)
        self._place += kind != "end"
        return token

    def unexpected(self, wanted: str) -> UsageError:
        is_open = self.next.source in ("'", '"')
        return self.error("this string is never closed" if is_open else f"expected {wanted}", self.next)

    def error(self, cause: str, token: Token) -> UsageError:
        before, after = self._query[: token.start], self._query[token.start :]
        line = f"line {before.count(chr(10)) + 1}, " if "\n" in self._query.strip() else ""
        column = token.start - before.rfind("\n")
        excerpt = " ".join(f"{before[-_CONTEXT:]} <HERE> {after[:_CONTEXT]}".split())
        return UsageError(f"at {line}column {column} of the query, {cause}: {excerpt}")
