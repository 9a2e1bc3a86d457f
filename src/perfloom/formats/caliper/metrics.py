"""What Caliper's columns mean.

An attribute's name records how it was computed, as in `max#inclusive#sum#time.duration`. In json-split only
its title may be left, such as "Max time/rank".
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from perfloom._native.arrays import Floats, Indexes
from perfloom.errors import InvalidDataError
from perfloom.model import units
from perfloom.model.metric import Aggregation, Cells, Metric
from perfloom.model.tree import CallTree

TIME = "time"

# Numbers that say which record it is, not what was measured.
_NOT_METRICS = re.compile(
    r"mpi\.(rank|world\.size|msg\.(src|dst|tag)|coll\.(type|root)|comm)$|.*thread\.id$|.*(aggregate|o_a_v)\.slot$"
    r"|Node order$|time\.(offset|timestamp)|timeseries\.(snapshot|starttime)$|loop\.start_iteration$|block$"
    r"|(iteration|event\.\w+|source\.line)#|cali\.|.*\.(starttime|endtime|timestamp)$|cupti\.activity\.(start|end)$"
)
# "scount" is the number of samples times their period.
_HOST_TIMES = re.compile(
    r"time\.duration|(cupti|rocm)\.host\.duration|report\.t|scount|(total )?time", re.IGNORECASE
)
_INCLUSIVE = re.compile(r"(^|#)(inclusive|i(scale|min|max|ratio|percent_total))#|\.inclusive\.|\((inc|I)\)")
_EXCLUSIVE_TITLE = re.compile(r" ?\((exc|E)\)")
_SPOT_TITLE = re.compile(r"(Min|Max|Avg) (?P<of>.*)/rank.*|Total time", re.DOTALL)
_STATISTICS: dict[str, Aggregation] = {
    "min": "min",
    "imin": "min",
    "max": "max",
    "imax": "max",
    "avg": "mean",
}
_ADDITIVE_STEPS = frozenset({"sum", "inclusive", "scale", "iscale", "scount", "count"})
_RESCALING_STEPS = frozenset(
    {"scale", "iscale", "scount", "ratio", "iratio", "percent_total", "ipercent_total", "variance"}
)
# Printing six decimals loses this much of a value.
_ROUNDING = 1e-6
_LARGEST_VALUE = 1e200  # so that sums stay finite


@dataclass(frozen=True)
class Column:
    """One value a record, NaN where the record has none."""

    attribute: str
    values: Floats
    alias: str | None = None
    unit: str | None = None


@dataclass(frozen=True)
class _Meaning:
    column: Column
    quantity: str  # what was measured, the same for all columns that were computed from it
    aggregation: Aggregation
    inclusive: bool
    over_ranks: bool  # a statistic of the ranks' totals, not of single visits


@lru_cache(1024)
def is_metric(attribute: str) -> bool:
    return not _NOT_METRICS.match(attribute)


def metric_values(
    columns: Sequence[Column], tree: CallTree, node: Indexes, location: Indexes, ranks: int
) -> tuple[dict[Metric, Cells], list[str]]:
    """The metrics, time first, and warnings. `ranks` is how many a record sums up."""
    meanings = [_finite(_Meaning(column, *_interpret(column.attribute))) for column in columns]
    warnings: list[str] = []
    times = [meaning for meaning in meanings if meaning.quantity == TIME]
    mean = next((time for time in times if time.aggregation == "mean" and time.over_ranks), None)
    if mean and not any(time.aggregation == "sum" for time in times):
        total = Column(TIME, mean.column.values * ranks, unit=_unit(mean.column))
        meanings.append(replace(mean, column=total, aggregation="sum", over_ranks=False))
        warnings += [f"the file has no total time, so it is taken as the mean times {ranks} ranks"] * (
            ranks > 1
        )

    meanings.sort(key=lambda it: (it.quantity != TIME, it.aggregation != "sum", it.inclusive))
    # Statistics are aggregated by sorting, which is done once here and not for each of them.
    order: Any = slice(None)
    if any(meaning.aggregation != "sum" for meaning in meanings):
        order = np.lexsort((location, node))
        node, location = node[order], location[order]
    values: dict[Metric, Cells] = {}
    totals: dict[str, Metric] = {}
    taken: set[str] = set()
    for meaning in meanings:
        if meaning.aggregation == "sum" and meaning.inclusive and meaning.quantity in totals:
            continue  # it follows from the exclusive values
        metric, factor = _metric(meaning, totals, taken)
        taken.add(metric.name)
        amounts = meaning.column.values if factor == 1 else meaning.column.values * factor
        cells = Cells.build(node, location, amounts[order], metric.aggregation)
        if metric.additive and meaning.inclusive:
            cells, excess = _exclusive(cells, tree, _ROUNDING * factor)
            warnings += [
                f"{metric.name!r}: {excess} region(s) have less than their children, and get no own cost"
            ] * (excess > 0)
        if metric.additive:
            metric = replace(metric, signed=meaning.quantity != TIME and bool(cells.value.min(initial=0) < 0))
            totals.setdefault(meaning.quantity, metric)
        values[metric] = cells
    return values, warnings


def _finite(meaning: _Meaning) -> _Meaning:
    """A ratio to zero, or the minimum of nothing, is no value."""
    column = meaning.column
    if not (
        np.fmax.reduce(column.values) > _LARGEST_VALUE or np.fmin.reduce(column.values) < -_LARGEST_VALUE
    ):
        return meaning
    if meaning.aggregation == "sum":
        raise InvalidDataError(f"a value of {column.attribute!r} is not finite")
    values = np.where(np.abs(column.values) > _LARGEST_VALUE, np.nan, column.values)
    return replace(meaning, column=replace(column, values=values))


@lru_cache(1024)
def _interpret(attribute: str) -> tuple[str, Aggregation, bool, bool]:
    """The fields of its meaning. The runs of an ensemble all have the same attributes."""
    *steps, base = attribute.split("#")
    inclusive = bool(_INCLUSIVE.search(attribute))
    base = re.sub(r"\.inclusive(?=\.)|\.ns$| ?\((inc|I|exc|E)\)", "", base)
    if not steps and (title := _SPOT_TITLE.fullmatch(base)):
        inclusive = not _EXCLUSIVE_TITLE.search(attribute)
        if title["of"]:
            steps, base = [title[1].lower(), "sum"], title["of"]

    others = [step for step in steps if step not in _ADDITIVE_STEPS]
    aggregation: Aggregation = "sum"
    if others or re.search(r"[/%]|\((min|max|avg)\)|variance", base, re.IGNORECASE):
        word = others[0] if others else "".join(re.findall(r"\((min|max|avg)\)", base)[:1])
        aggregation = _STATISTICS.get(word, "mean")
    if "highwatermark" in base or "hwm" in base.lower():
        aggregation = "max"
    plain = set(others) <= _STATISTICS.keys()
    quantity = TIME if plain and _HOST_TIMES.fullmatch(base) else base
    over_ranks = len(others) == 1 and len(steps) > 1 and steps[0] in _STATISTICS
    return quantity, aggregation, inclusive, over_ranks


def _metric(meaning: _Meaning, totals: dict[str, Metric], taken: set[str]) -> tuple[Metric, float]:
    column, additive = meaning.column, meaning.aggregation == "sum"
    names = [TIME] * (additive and meaning.quantity == TIME) + [
        (column.alias or "").strip(),
        column.attribute,
    ]
    free = [name for name in dict.fromkeys(names) if name and name not in taken] or [
        f"{column.attribute} {len(taken)}"
    ]
    total = totals.get(meaning.quantity)
    unit, factor = units.base_unit(_unit(column))
    return Metric(
        name=free[0],
        unit=unit,
        aggregation=meaning.aggregation,
        scope="inclusive" if meaning.inclusive and not additive else "exclusive",
        statistic_of=total.name if total and meaning.over_ranks and total.unit == unit else None,
        aliases=tuple(free[1:]),
    ), factor


def _unit(column: Column) -> str | None:
    *steps, base = column.attribute.split("#")
    if column.unit or _RESCALING_STEPS.intersection(steps):
        return column.unit
    if base == "count" or base.endswith(".count"):
        return units.COUNT
    return "ns" if base.endswith(".ns") and "/" not in base else None


def _exclusive(inclusive: Cells, tree: CallTree, rounding: float) -> tuple[Cells, int]:
    """Also counts the regions that fall short of their children by more than rounding explains."""
    exclusive = inclusive.to_exclusive(tree)
    given = inclusive.by_node(len(tree))
    implied = tree.subtree_sums(exclusive.by_node(len(tree)))
    slack = rounding * tree.subtree_sums(np.bincount(inclusive.node, minlength=len(tree)).astype(np.float64))
    return exclusive, int(((given > 0) & (implied > given * 1.001 + slack)).sum())
