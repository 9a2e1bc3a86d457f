"""Pragmas. With OpenMP on, libclang hides the statements under a directive, so we read them from tokens."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from perfloom.openmp.frontend.macros import Macros, closing, integer, joined, split_list, tokens

_CONSTRUCT_WORDS = frozenset(
    tokens("""target teams distribute parallel for simd loop data enter exit update sections section single
    master masked critical atomic barrier flush ordered task taskloop taskwait taskyield taskgroup declare
    begin end threadprivate scan scope tile unroll cancel cancellation point requires depobj""")
)
_LOOP_WORDS = frozenset({"for", "distribute", "simd", "loop", "taskloop"})
_ALONE = re.compile(
    r"barrier|flush|task(wait|yield)|target (enter|exit|update)|declare|begin|end|threadprivate|scan|cancel"
    r"|requires|depobj|error|nothing|interop|allocate|assumes|groupprivate"
)


@dataclass(frozen=True)
class Clause:
    """`map(always, to: a[0:n], b)` has the modifiers `always` and `to`, and the items `a[0:n]` and `b`."""

    name: str
    modifiers: tuple[str, ...] = ()
    items: tuple[str, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        """The first name of each item."""
        return tuple(found[0] for item in self.items if (found := re.search(r"[^\W\d]\w*", item)))


@dataclass(frozen=True)
class Pragma:
    """Its range of bytes is from `#` to the last token, or around `_Pragma(...)` or its macro."""

    text: str  # after `#pragma`, on one line, without comments, and with macros expanded but for integers
    start: int
    end: int
    line: int
    construct: tuple[str, ...] = ()  # ("parallel", "for"); empty unless it is OpenMP's
    clauses: tuple[Clause, ...] = ()  # the list of `critical(x)` or `threadprivate(x)` is one, of that name

    @property
    def is_openmp(self) -> bool:
        return bool(self.construct)

    @property
    def is_loop(self) -> bool:
        """It shares the iterations of the loop below it among threads, teams, tasks or lanes."""
        return not self.stands_alone and not _LOOP_WORDS.isdisjoint(self.construct)

    @property
    def stands_alone(self) -> bool:
        """It is not about the statement after it."""
        if self.construct == ("ordered",):
            return bool(self.named("depend") or self.named("doacross"))
        return bool(_ALONE.match(" ".join(self.construct))) or self.text == "endscop"

    def named(self, name: str) -> list[Clause]:
        return [clause for clause in self.clauses if clause.name == name]

    def number(self, name: str, macros: Macros) -> int | None:
        """The value of a clause such as `collapse(2)`, if it is a number or a macro for one."""
        item = next((clause.items[-1] for clause in self.named(name) if clause.items), "").strip("()")
        return integer(item) or macros.value(item)


def read_pragma(words: Sequence[str], macros: Macros, start: int, end: int, line: int) -> Pragma:
    if not words or words[0] != "omp":
        return Pragma(joined(words), start, end, line)
    words = macros.expand(words[1:])
    # OpenMP 6.0 also spells `target enter data` and its like as one word.
    at = int(words[:1] in (["begin"], ["end"]))
    words[at : at + 1] = [part for word in words[at : at + 1] for part in word.split("_") if part]
    construct: list[str] = []
    for word in words:
        is_clause = (word == "ordered" and construct) or construct[-1:] in (["atomic"], ["ordered"])
        if is_clause or (construct and word not in _CONSTRUCT_WORDS):
            break
        construct.append(word)
    at = len(construct) - (words[len(construct) :][:1] == ["("])
    clauses, texts = [], ["omp", *words[:at]]
    while at < len(words):
        stop = closing(words, at + 1) + 1 if words[at + 1 : at + 2] == ["("] else at + 1
        if words[at] != ",":
            clauses.append(_clause(words[at], words[at + 2 : stop - 1] if stop > at + 1 else []))
            texts.append(joined(words[at:stop]))
        at = stop
    return Pragma(" ".join(texts), start, end, line, tuple(construct), tuple(clauses))


def _clause(name: str, words: list[str]) -> Clause:
    parts = [words] if "?" in words and name != "map" else split_list(words, ":")
    if len(parts) > 1 and name in ("linear", "aligned"):  # their modifier comes last
        parts.reverse()
    modifiers, items = (
        tuple(joined(item) for item in split_list(part) if item)
        for part in (parts[0] if len(parts) > 1 else [], parts[-1])
    )
    return Clause(name, modifiers, items)


def operator_pragmas(words: Sequence[str], macros: Macros) -> Iterator[list[str]]:
    """The words of each `_Pragma("...")` that a macro call expands to."""
    expanded = macros.expand(words)
    for word, text in zip(expanded, expanded[2:], strict=False):
        if word == "_Pragma" and text.startswith('"'):
            yield tokens(re.sub(r'\\(["\\])', r"\1", text[1:-1]))
