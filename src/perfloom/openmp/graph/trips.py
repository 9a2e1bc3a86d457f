"""How often each loop runs, for one set of sizes or for all rows of a table at once.

A loop whose variable bounds another is enumerated, which makes triangular nests exact. Where that would
take too many points, it is sampled at the middles of equal strata.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from perfloom._native.arrays import Floats
from perfloom.errors import InputError
from perfloom.openmp.frontend import Header, Kind, Node, Polynomial, Unknown, Use, Variable, polynomial
from perfloom.openmp.frontend.loops import bound_of, loop_header, step_of
from perfloom.openmp.frontend.symbolic import Atom
from perfloom.openmp.frontend.tree import LOOPS
from perfloom.openmp.graph.bindings import Bindings

ASSUMED_TRIPS = 10
MOST_ITERATIONS = 1e90
_POINTS_OF_ONE_ROW, _POINTS_OF_A_TABLE = 2**22, 2**18


@dataclass(frozen=True)
class Loop:
    node: Node
    header: Header | None  # with its bounds resolved; None if the trips are assumed
    ratio: int  # if not 0, the header's variable is multiplied or divided by this, and has no step
    trips: Floats  # for each row, the mean over all entries


@dataclass(frozen=True)
class _Points:
    """Values of the enclosing loops' variables, each standing for `weight` entries of a loop."""

    row: Any
    weight: Floats
    values: dict[Atom, Floats]


def count_trips(nest: Node, bindings: Bindings, rows: int = 1) -> dict[Node, Loop]:
    """For the loops around the nest, and those in it, in pre-order."""
    around = [it for it in nest.ancestors() if it.kind in LOOPS][::-1]
    loops = [*around, *(it for it in nest.walk() if it.kind in LOOPS)]
    outer = {loop: [it for it in loop.ancestors() if it.kind in LOOPS] for loop in loops}
    headers: dict[Node, tuple[Header | None, int]] = {}
    for loop in loops:
        headers[loop] = _header(loop, [headers[it][0] for it in outer[loop]], bindings)
    enumerated = {
        above
        for loop in loops
        for above in outer[loop]
        if (own := headers[loop][0]) and (theirs := headers[above][0]) and theirs.variable in _atoms(own)
    }
    depth = max((sum(it in enumerated for it in outer[loop]) for loop in loops), default=0)
    budget = _POINTS_OF_ONE_ROW if rows == 1 else _POINTS_OF_A_TABLE / rows
    budget /= max(len(enumerated) / 4, 1) ** 2  # tiled code has hundreds of such loops
    strata = max(int(budget ** (1 / max(depth, 1))), 2 if depth > 3 else 6)
    top = _Points(np.arange(rows), np.ones(rows), {})
    inside: dict[Node, _Points] = {}
    result = {}
    for loop in loops:
        points = inside[outer[loop][0]] if outer[loop] else top
        header, ratio = headers[loop]
        start, step, trips = _range(loop, header, ratio, points, bindings)
        if not (points.weight * trips <= MOST_ITERATIONS).all():
            raise _too_large(loop, f"runs more than {MOST_ITERATIONS:g} times")
        entries, total = (np.bincount(points.row, it, rows) for it in (points.weight, points.weight * trips))
        result[loop] = Loop(loop, header, ratio, total / np.where(entries > 0, entries, 1))
        inside[loop] = _Points(points.row, points.weight * trips, points.values)
        if header and loop in enumerated:
            inside[loop] = _enumerate(points, header.variable, (start, step, trips), ratio, strata)
            if len(inside[loop].row) > max(_POINTS_OF_ONE_ROW, 256 * rows):
                raise _too_large(loop, "lies in too many loops whose bounds depend on each other")
    return result


def _too_large(loop: Node, cause: str) -> InputError:
    assert loop.function
    return InputError(f"{loop.function.path}:{loop.line}", f"this loop {cause}, so it is not counted")


def _atoms(header: Header) -> set[Atom]:
    return header.start.atoms | header.stop.atoms | header.step.atoms


def _range(
    loop: Node, header: Header | None, ratio: int, points: _Points, bindings: Bindings
) -> tuple[Floats, Floats, Floats]:
    def value_of(atom: Atom) -> Any:
        if atom in points.values:
            return points.values[atom]
        value = bindings.value(atom)
        return value[points.row] if value.ndim else value

    ones = np.ones(len(points.row))
    if header is None:
        return ones, ones, ones * _assumed_trips(loop, bindings, value_of)
    start, stop, step = (ones * it.evaluate(value_of) for it in (header.start, header.stop, header.step))
    if ratio:
        low, high = (stop + 1, start + 1) if header.counts_down else (start, stop)
        trips = np.log(np.maximum(high, 1) / np.maximum(low, 1)) / np.log(ratio)
        return (
            start,
            ones * (1 / ratio if header.counts_down else ratio),
            np.maximum(np.ceil(trips - 1e-9), 0),
        )
    trips = (stop - start) / np.where(step == 0, 1, step)
    # Between whole values of the outer variables, a unit step needs no rounding.
    return start, step, np.maximum(np.where(np.abs(step) == 1, trips, np.ceil(trips)), 0)


def _assumed_trips(loop: Node, bindings: Bindings, value_of: Any) -> Any:
    condition = loop.children[1 if loop.kind == Kind.DO else 0]
    if loop.kind == Kind.DO and polynomial(condition) == 0:
        return 1
    name = f"trips@{loop.line}"
    if bindings.is_known(name):
        return value_of(name)
    bindings.assumptions[name] = (
        f"the trips of the loop at line {loop.line} are unknown and taken as {ASSUMED_TRIPS}; "
        f"give --size {name}=N"
    )
    return ASSUMED_TRIPS


def _enumerate(
    points: _Points, variable: Variable, span: tuple[Any, Any, Any], ratio: int, strata: int
) -> _Points:
    start, step, trips = span
    counts = np.minimum(np.ceil(trips), strata).astype(np.int64)
    parent = np.repeat(np.arange(len(counts)), counts)
    width = trips[parent] / counts[parent]
    at = (np.arange(len(parent)) - (np.cumsum(counts) - counts)[parent] + 0.5) * width - 0.5
    own = start[parent] * step[parent] ** at if ratio else start[parent] + step[parent] * at
    values = {**{atom: it[parent] for atom, it in points.values.items()}, variable: own}
    return _Points(points.row[parent], points.weight[parent] * width, values)


def _header(loop: Node, outer: list[Header | None], bindings: Bindings) -> tuple[Header | None, int]:
    header, ratio = (found, 0) if (found := loop_header(loop)) else _loose_header(loop)
    if header is None or bindings.is_known(f"trips@{loop.line}"):
        return None, 0
    if found and any(
        it.use != Use.ADDRESS and it.is_within(loop.children[-1]) for it in found.variable.changes
    ):
        bindings.assumptions[f"trips@{loop.line}"] = (
            f"the loop at line {loop.line} also changes {found.variable} in its body, which is not counted; "
            f"give --size trips@{loop.line}=N"
        )
    start, stop, step = (bindings.resolve(it) for it in (header.start, header.stop, header.step))
    header = Header(header.variable, start, stop, step, header.comparison)
    counted = {it.variable for it in outer if it}
    unknown = [it for it in _atoms(header) if it not in counted and not bindings.is_known(it)]
    return (None, 0) if any(_varies(it, loop) for it in unknown) else (header, ratio)


def _varies(atom: Atom, loop: Node) -> bool:
    """Whether it is data, which differs between entries of the loop, and not a size."""
    outermost = [it for it in loop.ancestors() if it.kind in LOOPS][-1:]
    names = [it.variable for it in atom.node.walk()] if isinstance(atom, Unknown) else [atom]
    places = [
        place for it in names if isinstance(it, Variable) for place in (*it.changes, it.declaration) if place
    ]
    return any(place.is_within(top) for place in places for top in outermost)


def _loose_header(loop: Node) -> tuple[Header | None, int]:
    """Of a loop that counts, though not in OpenMP's form: a `while`, several variables, or a factor."""
    if loop.kind not in (Kind.FOR, Kind.WHILE):
        return None, 0
    conditions = [loop.children[1 if loop.kind == Kind.FOR else 0]]
    while conditions[0].operator == "&&":
        conditions[:1] = conditions[0].children
    for test, variable in ((it, side.variable) for it in conditions for side in it.children):
        if variable is None or variable.type.category != "integer" or not (bound := bound_of(test, variable)):
            continue
        before = [it for it in variable.changes if it.start < test.start]
        steps = [it.parent for it in variable.changes if it.start > test.start and it.is_within(loop)]
        is_set = before and before[-1].use == Use.WRITE and before[-1].parent
        first = is_set.children[1] if is_set else None if before else variable.initial
        start = polynomial(first, unknowns=True) if first else None
        if start is None or len(steps) != 1 or steps[0] is None:
            continue
        step, ratio = step_of(steps[0], variable), _ratio(steps[0])
        if step is not None or ratio:
            return Header(variable, start, bound[1], step or Polynomial.of(1), bound[0]), ratio
    return None, 0


def _ratio(increment: Node) -> int:
    is_spelled_out = increment.operator == "=" and increment.children[1].kind == Kind.BINARY
    change = increment.children[1] if is_spelled_out else increment
    operand = polynomial(change.children[-1])
    factor = (operand and operand.with_macro_values().constant) or 0
    operator = change.operator.removesuffix("=")
    ratio = 2 ** min(factor, 62) if operator in ("<<", ">>") else factor if operator in ("*", "/") else 0
    return int(ratio) if ratio > 1 else 0
