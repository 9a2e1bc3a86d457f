"""A function's instructions, in a form that is the same for every architecture."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

PLAIN, NOP, CALL, INDIRECT_CALL, BRANCH, JUMP, INDIRECT_JUMP, RETURN, TRAP = range(9)
FIRST_TERMINATOR = BRANCH


class UndecodableError(Exception):
    """A function's bytes are not instructions from start to end."""


@dataclass
class Listing:
    address: list[int] = field(default_factory=list)
    kind: list[int] = field(default_factory=list)
    text: list[str] = field(default_factory=list)  # without addresses, so that equal code has equal text
    target: dict[int, int] = field(default_factory=dict)  # by the address of a direct call or jump
    reference: dict[int, int] = field(default_factory=dict)  # the address that an instruction names
    cases: dict[int, list[int]] = field(default_factory=dict)  # by the address of a jump through a table
    pads: set[int] = field(default_factory=set)


class Search:
    """Look-ups in a whole function's listing, so that each of many jumps need not go through it all."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self._starting: dict[tuple[str, ...], list[int]] = {}

    def next_reference(self, address: int) -> int:
        """The lowest address above this one that the function names."""
        return self._references[bisect_right(self._references, address, hi=len(self._references) - 1)]

    def loaded(self, before: int, *loads: str) -> int:
        """The address that the nearest instruction with such a start names, or 0.

        Loads are hoisted out of loops, so if none comes before, it is the first further on.
        """
        listing = self.listing
        if loads not in self._starting:
            self._starting[loads] = [at for at, text in enumerate(listing.text) if text.startswith(loads)]
        if not (found := self._starting[loads]):
            return 0
        return listing.reference.get(listing.address[found[max(bisect_left(found, before) - 1, 0)]], 0)

    @cached_property
    def jumps_to(self) -> dict[tuple[str, int], int]:
        """The index of the first instruction with each text and direct target."""
        listing = self.listing
        rows = reversed(list(enumerate(zip(listing.text, listing.address, strict=True))))
        return {(text, listing.target[at]): index for index, (text, at) in rows if at in listing.target}

    @cached_property
    def _references(self) -> list[int]:
        return [*sorted(self.listing.reference.values()), 2**63]


class Decoder(Protocol):
    def decode(self, start: int, code: bytes, listing: Listing) -> None:
        """Appends instructions."""

    def cases(self, search: Search, jump: int, inside: set[int]) -> list[int]:
        """Where the indirect jump at that index leads, among the addresses inside the function."""

    @property
    def shaping(self) -> Sequence[tuple[str, str]]:
        """Patterns and replacements that take the choice of registers and stack slots out of a text."""

    def condition(self, text: str) -> tuple[str, bool]:
        """A conditional branch's kind of test, and whether it jumps on the second of the two outcomes."""


def conditions(tests: dict[str, tuple[str, str]]) -> dict[str, tuple[str, bool]]:
    """From the mnemonics that jump on each outcome of each test, what `Decoder.condition` answers."""
    return {
        mnemonic: (test, second)
        for test, outcomes in tests.items()
        for second, mnemonics in zip((False, True), outcomes, strict=True)
        for mnemonic in mnemonics.split()
    }
