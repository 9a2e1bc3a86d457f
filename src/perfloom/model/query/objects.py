"""The object dialect: a list of quantifiers, dictionaries of conditions, and pairs of the two."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import polars as pl

from perfloom._native.arrays import Bools
from perfloom.errors import UsageError
from perfloom.model.conditions import Ranks
from perfloom.model.query import predicates
from perfloom.model.query.functions import of_rows
from perfloom.model.query.pattern import Pattern, Predicate, Step, steps

if TYPE_CHECKING:
    from perfloom.model.profile import Profile

_COMPARISON = re.compile(r"\s*(<=|>=|==|!=|<>|<|>)\s*([-+]?)\s*(?:np\.)?(\S+)\s*")


def parse_objects(items: list[Any]) -> Pattern:
    pattern: list[Step] = []
    for place, item in enumerate(items, 1):
        if isinstance(item, tuple | list) and len(item) == 2:
            quantifier, condition = item
        else:
            quantifier, condition = (item, None) if isinstance(item, str | int) else (".", item)
        try:
            pattern += steps(quantifier, as_predicate(condition))
        except UsageError as error:
            raise UsageError(f"item {place} of the query: {error}") from None
    return tuple(pattern)


def as_predicate(condition: Any) -> Predicate:
    if condition is None:
        return predicates.anything
    if isinstance(condition, pl.Expr):
        return predicates.expression(condition)
    if isinstance(condition, Mapping):
        return predicates.any_of_all([[it for item in condition.items() for it in _conditions(*item)]])
    if callable(condition):
        return of_rows(condition)
    raise UsageError(f"a condition is a dictionary, a Polars expression or a function, not {condition!r}")


def _conditions(key: Any, wanted: Any) -> list[Predicate]:
    name = key[0] if isinstance(key, tuple) and len(key) == 1 else key
    if not isinstance(name, str):
        raise UsageError(f"a column's name is a string, not {key!r}")
    values = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    if strays := [value for value in values if not isinstance(value, str | Real)]:
        raise UsageError(f"a condition on {name!r} is a string or a number, not {strays[0]!r}")
    return [
        partial(_test_string, name, value)
        if isinstance(value, str)
        else predicates.comparison(name, "==", _as_float(value))
        for value in values
    ]


def _as_float(value: Real) -> float:
    try:
        return float(value)
    except OverflowError:
        raise UsageError("a number is too large") from None


def _test_string(name: str, text: str, profile: Profile, ranks: Ranks | None) -> Bools:
    """The column's type decides whether the string is a regular expression or a comparison."""
    if predicates.holds_text(profile, name):
        return predicates.matches(name, text + r"\Z")(profile, ranks)
    found = _COMPARISON.fullmatch(text)
    try:
        number = float(found[2] + found[3] if found else "")
    except ValueError:
        number = None
    if found is None or number is None:
        raise UsageError(
            f'{name!r} holds numbers, so it needs a number or a comparison like "> 1.5", not {text!r}'
        )
    return predicates.comparison(name, found[1], number)(profile, ranks)
