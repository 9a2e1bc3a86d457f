"""The tests that a query can put to a node. Each holds on any or all locations on its own, as in Hatchet."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from perfloom._native.arrays import Bools
from perfloom.errors import UsageError
from perfloom.model.columns import find_metric_column
from perfloom.model.conditions import Ranks, nodes_meeting
from perfloom.model.query.pattern import Predicate

if TYPE_CHECKING:
    from perfloom.model.profile import Profile

COMPARISONS = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_HATCHET_NAMES = {"node_id": "node", "type": "kind"}


def anything(profile: Profile, ranks: Ranks | None) -> Bools:
    return np.ones(len(profile.tree), bool)


def is_leaf(profile: Profile, ranks: Ranks | None) -> Bools:
    return profile.tree.is_leaf


def negation(predicate: Predicate) -> Predicate:
    return lambda profile, ranks: ~predicate(profile, ranks)


def any_of_all(alternatives: Sequence[Sequence[Predicate]]) -> Predicate:
    def test(profile: Profile, ranks: Ranks | None) -> Bools:
        passed = np.zeros(len(profile.tree), bool)
        for predicates in alternatives:
            passed |= np.logical_and.reduce([it(profile, ranks) for it in (anything, *predicates)])
        return passed

    return test


def expression(condition: pl.Expr) -> Predicate:
    return lambda profile, ranks: nodes_meeting(profile, condition, ranks)


def comparison(name: str, sign: str, number: float) -> Predicate:
    """An unknown value equals NaN and nothing else. A depth of -1 means a leaf."""
    compare = COMPARISONS[sign]
    if (name, compare, number) == ("depth", operator.eq, -1):
        return is_leaf
    if math.isnan(number):
        return numeric(
            name, lambda value: compare(value.is_null(), True) & (compare in (operator.eq, operator.ne))
        )
    return numeric(name, lambda value: compare(value, number).fill_null(compare is operator.ne))


def numeric(name: str, condition: Callable[[pl.Expr], pl.Expr]) -> Predicate:
    def test(profile: Profile, ranks: Ranks | None) -> Bools:
        if holds_text(profile, name):
            raise UsageError(f"{name!r} holds text, so it cannot be compared with a number")
        return nodes_meeting(profile, condition(pl.col(own_name(profile, name)).cast(pl.Float64)), ranks)

    return test


def is_none(name: str, wanted: bool) -> Predicate:
    return lambda profile, ranks: nodes_meeting(
        profile, pl.col(own_name(profile, name)).is_null() == wanted, ranks
    )


def textual(name: str, condition: Callable[[pl.Series], pl.Series]) -> Predicate:
    """It is put to each distinct frame, not to each node."""

    def test(profile: Profile, ranks: Ranks | None) -> Bools:
        if not holds_text(profile, name):
            raise UsageError(f"{name!r} holds numbers, so it cannot be compared with text")
        texts = profile.tree.frames[own_name(profile, name)].cast(pl.String)
        return condition(texts).fill_null(False).to_numpy()[profile.tree.frame]

    return test


def matches(name: str, pattern: str) -> Predicate:
    """With Python's regular expressions, because those of Polars cannot look ahead."""
    try:
        match = re.compile(pattern).match
    except (re.error, OverflowError, ValueError, RecursionError) as error:
        raise UsageError(f"the regular expression for {name!r} is malformed: {error}") from None
    return textual(
        name,
        lambda texts: pl.Series(
            np.array([text is not None and match(text) is not None for text in texts.to_list()], bool)
        ),
    )


def own_name(profile: Profile, name: str) -> str:
    return name if name in profile.tree.frames.columns else _HATCHET_NAMES.get(name, name)


def holds_text(profile: Profile, name: str) -> bool:
    """Also refuses a column that does not exist."""
    name = own_name(profile, name)
    find_metric_column(profile, name)
    return profile.tree.frames.schema.get(name) in (pl.String, pl.Categorical, pl.Enum)
