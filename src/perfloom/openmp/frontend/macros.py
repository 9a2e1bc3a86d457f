"""Macro expansion for pragmas, whose text libclang does not expand."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from perfloom.errors import InvalidDataError

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\d[\w.]*|\w+|##|->|::|<<|>>|&&|\|\||[<>=!]=|\S')
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,32}|[0-9]{1,40})[uUlL]*")
# Of one directive: the tokens that its macros may produce in all, and the characters of one token.
MOST_TOKENS = 100_000
_TOO_LONG = f"the macros of a pragma expand to more than {MOST_TOKENS:,} tokens, which is the limit"


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def joined(words: Iterable[str]) -> str:
    """With a space only where two tokens would otherwise run together."""
    return re.sub(r'("(?:\\.|[^"\\])*")|(?<!\w) | (?!\w)', lambda found: found[1] or "", " ".join(words))


def integer(word: str) -> int | None:
    if not (found := _INTEGER.fullmatch(word)):
        return None
    return int(found[1], 8 if re.fullmatch(r"0[0-7]+", found[1]) else 16 if "x" in found[1].lower() else 10)


def split_list(words: Sequence[str], separator: str = ",") -> list[list[str]]:
    """Splits at the separators that are outside all brackets."""
    parts: list[list[str]] = [[]]
    depth = 0
    for word in words:
        depth += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
        if word == separator and not depth:
            parts.append([])
        else:
            parts[-1].append(word)
    return parts


def closing(words: Sequence[str], opening: int) -> int:
    """Where the bracket at `opening` closes, or the end if it does not."""
    depth = 0
    for at in range(opening, len(words)):
        depth += (words[at] in ("(", "[")) - (words[at] in (")", "]"))
        if not depth:
            return at
    return len(words)


@dataclass(frozen=True)
class Definition:
    parameters: tuple[str, ...] | None
    body: tuple[str, ...]

    @property
    def value(self) -> int | None:
        """The integer, if it is no more than that."""
        bare = [word for word in self.body if word not in ("(", ")")]
        return integer(bare[0]) if len(bare) == 1 and self.parameters is None else None

    def applied(self, arguments: list[list[str]]) -> list[str]:
        names = self.parameters or ()
        values = dict(zip(names, arguments, strict=False))
        if names[-1:] == ("...",):
            values["__VA_ARGS__"] = [word for it in arguments[len(names) - 1 :] for word in (",", *it)][1:]
        result: list[str] = []
        for before, word in zip(("", *self.body), self.body, strict=False):
            value = values.get(word, [word])
            if before == "#" and word in values:
                result[-1] = '"' + joined(value).replace("\\", "\\\\").replace('"', '\\"') + '"'
            elif before == "##":
                result[-2:] = ["".join([*result[-2:-1], *value[:1]]), *value[1:]]
            else:
                result += value or [""]  # an empty argument may yet be pasted to
            if len(result) > MOST_TOKENS or len(result[-1]) > MOST_TOKENS:
                raise InvalidDataError(_TOO_LONG)
        return [word for word in result if word]


@dataclass(frozen=True)
class Macros:
    """The macros of the command line and of the user's files, each as it was last defined."""

    definitions: Mapping[str, Definition]
    tested: frozenset[str] = frozenset()  # the names whose value an #if or #elif uses

    def value(self, name: str) -> int | None:
        return self.definitions[name].value if name in self.definitions else None

    def reached_from(self, names: Iterable[str]) -> set[str]:
        """These names, and all words that their expansion may pass through."""
        found, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += self.definitions[name].body if name in self.definitions else ()
        return found

    def leading_to(self, word: str) -> set[str]:
        """The macros whose expansion may pass through `word`."""
        users = defaultdict(list)
        for name, definition in self.definitions.items():
            for each in definition.body:
                users[each].append(name)
        found, pending = set[str](), [word]
        while pending:
            new = set(users.pop(pending.pop(), ())) - found
            found |= new
            pending += new
        return found

    def expand(self, words: Sequence[str]) -> list[str]:
        """Macros that stand for one integer are kept, since they may be sizes."""
        result = list(words)
        hidden: list[Collection[str]] = [()] * len(result)
        at = made = 0
        while at < len(result):
            name, end = result[at], at + 1
            definition = None if name in hidden[at] else self.definitions.get(name)
            takes_arguments = definition is not None and definition.parameters is not None
            if takes_arguments and result[end : end + 1] == ["("]:
                end = closing(result, end) + 1
            elif takes_arguments:
                definition = None
            if definition is None or definition.value is not None:
                at += 1
                continue
            body = definition.applied(split_list(result[at + 2 : end - 1]))
            if (made := made + len(body) + len(hidden[at]) + 1) > MOST_TOKENS:
                raise InvalidDataError(_TOO_LONG)
            # A macro does not expand within itself, but does within its own arguments.
            own = () if name in result[at + 1 : end] else (name,)
            result[at:end], hidden[at:end] = body, [{*hidden[at], *own}] * len(body)
        return result
