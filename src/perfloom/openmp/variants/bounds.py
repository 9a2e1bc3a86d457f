"""The range of a subscript over all iterations of a region, as expressions that hold before it starts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

from perfloom.openmp.frontend import Kind, Node, Operation, Polynomial, Unknown, Variable, polynomial
from perfloom.openmp.frontend.symbolic import operate
from perfloom.openmp.variants.references import Reference, Subscript
from perfloom.openmp.variants.region import Region, guards, is_named_at

_ZERO = Polynomial()
_MOST_CANDIDATES, _MOST_TIGHTENINGS = 16, 4


def is_never_negative(value: Polynomial) -> bool:
    """Given that no size is negative."""
    return all(it > 0 and all(not isinstance(atom, Operation) for atom, _ in product)
               for product, it in value.terms.items())  # fmt: skip


def extreme(values: list[Polynomial], which: str) -> Polynomial:
    """The "min" or the "max", without those that are plainly not it."""
    sign = 1 if which == "max" else -1
    distinct = list(dict.fromkeys(values))
    kept = [
        it
        for it in distinct
        if not any(is_never_negative((by - it) * sign) for by in distinct if by is not it)
    ]
    return reduce(lambda a, b: operate(which, a, b), kept)


def highest(value: Polynomial, at: Node, region: Region) -> Polynomial | None:
    """None if it cannot be told."""
    plain = _without_operations(value, at, region)
    facts, candidates = region.facts(at), [] if plain is None else [plain]
    for loop in region.loops(at):
        if header := region.header(loop):
            found = (it for each in candidates for it in _without(each, header.variable, loop, at, region))
            candidates = list(dict.fromkeys(found))[:_MOST_CANDIDATES]
    candidates = [it for it in candidates if not any(map(region.varies, it.atoms))]
    if not candidates:
        return None
    bound = extreme(candidates, "min")
    # An inner loop that is empty in the last iteration leaves the bound too high.
    for _ in range(_MOST_TIGHTENINGS if facts.is_feasible() else 0):
        if not facts.implies(bound - 1 - value):
            break
        bound -= 1
    return bound


def lowest(value: Polynomial, at: Node, region: Region) -> Polynomial | None:
    found = highest(-value, at, region)
    return None if found is None else -found


def _without_operations(value: Polynomial, at: Node, region: Region) -> Polynomial | None:
    """An upper bound in which no counter is under a division, a remainder, a minimum or a maximum."""
    atoms = {atom for product in value.terms for atom, _ in product if isinstance(atom, Operation)}
    for atom in (it for it in atoms if any(map(region.varies, Polynomial.of(it).atoms))):
        factor = value.coefficient(atom)
        rest = value - Polynomial.of(atom) * factor if factor else value
        is_linear = not any(it == atom for product in rest.terms for it, _ in product)
        if factor is None or not is_linear or not (is_never_negative(factor) or is_never_negative(-factor)):
            return None
        if (bound := _bound_of(atom, at, region, is_upper=is_never_negative(factor))) is None:
            return None
        value = rest + bound * factor
    return value


def _bound_of(atom: Operation, at: Node, region: Region, *, is_upper: bool) -> Polynomial | None:
    left, right = ((highest if is_upper else lowest)(it, at, region) for it in (atom.left, atom.right))
    if left is None or right is None:
        return None
    if atom.operator in ("min", "max"):
        return extreme([left, right], atom.operator)
    is_divisor = right == atom.right and is_never_negative(right)
    if is_divisor and atom.operator in ("/", ">>"):
        return operate(atom.operator, left, right)
    if is_divisor and atom.operator == "%" and region.facts(at).implies(atom.left):
        may_stay_below = [] if region.facts(at).implies(left - right + 1) else [left]
        return extreme([*may_stay_below, right - 1], "min") if is_upper else _ZERO
    return None


def _without(value: Polynomial, counter: Variable, loop: Node, at: Node, region: Region) -> list[Polynomial]:
    """Upper bounds of the value that are free of the counter."""
    factor = value.coefficient(counter)
    if factor == 0:
        return [value]
    if factor is None or not (is_never_negative(factor) or is_never_negative(-factor)):
        return []
    sign = 1 if is_never_negative(factor) else -1
    inner = set(region.counters(at)) - set(region.counters(loop)) - {counter}
    facts = [it for it in region.facts(at).at_least_zero if it.coefficient(counter) == -sign]
    limits = [Polynomial.of(counter) + it * sign for it in facts if it.atoms.isdisjoint(inner)]
    header = region.header(loop)
    if header and header.step not in (1, -1) and header.counts_down == (sign < 0):
        last = header.start + (header.trips - 1) * header.step
        if not any(map(region.varies, last.atoms)):
            limits = [last, *(it for it in limits if it != header.stop - sign)]
    return [value.substitute({counter: it}) for it in limits]


@dataclass(frozen=True)
class Section:
    start: Polynomial
    length: Polynomial


def declared_length(variable: Variable, level: int = 0) -> Polynomial | None:
    """None too if the variables in it may have changed since."""
    extent = variable.extents[level] if level < len(variable.extents) else None
    length = polynomial(extent) if extent else None
    if extent is None or length is None:
        return None
    changes = (it for atom in length.atoms if isinstance(atom, Variable) for it in atom.changes)
    return (
        None if any(it.function is extent.function and it.start > extent.start for it in changes) else length
    )


def touched(found: Sequence[Reference], region: Region, level: int = 0) -> Section | None:
    """The range of one subscript. It starts at 0 unless it may be negative."""
    lows, highs = [], []
    for each in found:
        value = each.subscripts[level].value if level < len(each.subscripts) else None
        high = value and highest(value, each.node, region)
        if value is None or high is None:
            return None
        is_natural = region.facts(each.node).implies(value)
        low = _ZERO if is_natural else lowest(value, each.node, region)
        if low is None:
            return None
        lows.append(_ZERO if is_never_negative(low) else low)
        highs.append(high + 1)
    start = extreme(lows, "min")
    length = extreme(highs, "max") - start
    return Section(start, length if is_never_negative(length) else operate("max", length, _ZERO))


def section_of(found: Sequence[Reference], region: Region, level: int = 0) -> Section | None:
    """What is touched, or what is declared if that is not sure."""
    base = found[0].base
    section = touched(found, region, level)
    is_direct = all(isinstance(step, Subscript) for it in found for step in it.steps[: level + 1])
    declared = declared_length(base, level) if base and is_direct else None
    is_sure = section and not any(is_conditional(it, region) for it in found)
    whole = None if declared is None else Section(_ZERO, declared)
    written = (_in_c(it, region.top) for it in ((section, whole) if is_sure else (whole, section)) if it)
    return next(filter(None, written), None)


def _in_c(section: Section, loop: Node) -> Section | None:
    """As it must be spelled before the loop. None if a name means something else there."""
    spelled = {}
    for atom in section.start.atoms | section.length.atoms:
        if isinstance(atom, Variable) and not is_named_at(atom, loop):
            return None
        if isinstance(atom, Unknown) and not any(it.in_macro for it in atom.node.walk()):
            text = re.sub(r"(?<!\w) | (?!\w)", "", " ".join(atom.node.text.split()))
            is_open = atom.node.kind in (Kind.BINARY, Kind.CONDITIONAL) and not atom.node.in_parentheses
            spelled[atom] = Polynomial.of(Unknown(f"({text})" if is_open else text, atom.node))
    return Section(section.start.substitute(spelled), section.length.substitute(spelled))


def is_conditional(each: Reference, region: Region) -> bool:
    path = [it for it in (each.node, *each.node.ancestors()) if it.is_within(region.top)]
    is_guarded = any(any(guards(node)) or parent.kind == Kind.SWITCH for node, parent in pairwise(path))
    return each.is_in_call or is_guarded or any(region.header(it) is None for it in region.loops(each.node))
