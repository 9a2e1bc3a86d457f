"""The metadata of an ensemble's runs, as one table."""

import json
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from perfloom.errors import UsageError
from perfloom.model.profile import Profile
from perfloom.text import valid_text

OWN_COLUMNS = ("run", "path", "format", "ranks")


def build(runs: Sequence[Profile]) -> pl.DataFrame:
    # Runs that are summed over ranks share their table of locations.
    ranks = {key: run.ranks for key, run in {id(run.locations): run for run in runs}.items()}
    columns = [
        pl.Series("run", np.arange(len(runs), dtype=np.int32)),
        _texts("path", [run.path for run in runs]),
        _texts("format", [run.format for run in runs]),
        pl.Series("ranks", [ranks[id(run.locations)] for run in runs], pl.Int64),
    ]
    facts: dict[str, list[Any]] = {}
    for row, run in enumerate(runs):
        for name, value in run.metadata.items():
            if name not in facts:
                facts[name] = [None] * len(runs)
            facts[name][row] = value
    taken = {*OWN_COLUMNS, *facts}
    for name, values in facts.items():
        columns.append(_typed(free_name(name, taken, "metadata") if name in OWN_COLUMNS else name, values))
    return pl.DataFrame(columns)


def free_name(name: str, taken: Container[str], note: str) -> str:
    while name in taken:
        name += f" ({note})"
    return name


def new_column(table: pl.DataFrame, name: str, fact: Any) -> list[Any]:
    """A value for each run, from an expression, a list of them or a single one."""
    if name in OWN_COLUMNS:
        raise UsageError(f"the column {name!r} comes from the runs themselves; choose another name")
    if isinstance(fact, pl.Expr):
        with explaining_errors(table):
            return table.with_columns(fact.alias("run"))["run"].to_list()
    if isinstance(fact, str | Mapping) or not isinstance(fact, Iterable):
        return [_builtin(fact)] * table.height
    values = [_builtin(value) for value in fact]
    if len(values) != table.height:
        raise UsageError(f"{name!r} has {len(values)} values, but there are {table.height} runs")
    return values


def unknown_column(table: pl.DataFrame, name: str) -> UsageError:
    return UsageError(f"the runs have no metadata {name!r}; they have: {', '.join(map(repr, table.columns))}")


@contextmanager
def explaining_errors(table: pl.DataFrame) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        if isinstance(error, pl.exceptions.ColumnNotFoundError):
            quoted = re.search(r'"(.*?)"', cause)
            raise unknown_column(table, quoted[1] if quoted else cause) from None
        raise UsageError(f"the expression does not fit the metadata: {cause}") from None


def _builtin(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _typed(name: str, values: list[Any]) -> pl.Series:
    """Numbers and truth values keep their type if all runs agree on it. All else becomes text."""
    values = [_builtin(value) for value in values]
    types = set(map(type, values)) - {type(None)}
    if types == {bool}:
        return pl.Series(name, values, pl.Boolean)
    if types and types <= {int, float}:
        widest = max((abs(value) for value in values if type(value) is int), default=0)
        if widest < (2**53 if float in types else 2**63):
            return pl.Series(name, values, pl.Float64 if float in types else pl.Int64, strict=False)
    return _texts(
        name, [it if it is None or type(it) is str else json.dumps(it, default=str) for it in values]
    )


def _texts(name: str, values: Sequence[str | None]) -> pl.Series:
    return pl.Series(name, [text and valid_text(text) for text in values], pl.String)
