"""The `map` clauses of a region."""

from collections.abc import Collection, Mapping
from itertools import combinations

from perfloom.openmp.frontend import Clause, Kind, Polynomial, Variable
from perfloom.openmp.variants.aliases import Aliases, Overlap
from perfloom.openmp.variants.bounds import Section, declared_length, is_conditional, section_of
from perfloom.openmp.variants.dependence import overlap
from perfloom.openmp.variants.obstacle import Obstacle, quote
from perfloom.openmp.variants.references import (
    Reference,
    follows_pointer,
    is_size_query,
    references,
)
from perfloom.openmp.variants.region import Region, is_named_at, is_reachable

_ZERO = Polynomial()
_TESTS = ("!", "&&", "||", "==", "!=")


def map_clauses(
    region: Region, aliases: Aliases, lengths: Mapping[str, str], settled: Collection[str]
) -> list[Clause]:
    """For all but the `settled` variables. `lengths` are the user's, as C expressions."""
    if query := next(filter(is_size_query, region.top.walk()), None):
        raise Obstacle(f"{quote(query)} is of a container, which cannot be mapped")
    groups: dict[Variable, list[Reference]] = {}
    for each in references(region):
        _require_mappable(each, region, settled)
        assert each.base
        is_memory = each.steps or each.type.category == "record" or each.writes
        if is_memory and each.base.name not in settled and each.origin.function is region.top.function:
            groups.setdefault(each.base, []).append(each)
    for a, b in combinations((it[0] for it in groups.values()), 2):
        if overlap(a, b, aliases) == Overlap.SHOWN:
            raise Obstacle(f"{a.base} and {b.base} may overlap, so they cannot be mapped apart")
    items: dict[str, list[str]] = {"to": [], "from": [], "tofrom": []}
    for base, found in groups.items():
        direction, item = _mapping(base, found, region, lengths)
        items[direction].append(item)
    return [Clause("map", (direction,), tuple(them)) for direction, them in items.items() if them]


def _require_mappable(each: Reference, region: Region, settled: Collection[str]) -> None:
    base = each.base
    if base is None:
        raise Obstacle(f"the place of {quote(each.node)} cannot be told")
    if each.writes and each.steps and each.type.category == "pointer":
        raise Obstacle(f"{quote(each.node)} would get an address on the device, which the host cannot follow")
    if base.name in settled:
        return
    if base.storage == "member" or "std::" in base.type.spelling:
        raise Obstacle(
            f"{base} is {'a member' if base.storage == 'member' else 'a container'}, not a plain array"
        )
    if follows_pointer(each.steps[1:]):
        raise Obstacle(f"{quote(each.node)} follows a pointer that is stored in {base}, which a map does not")
    if base.type.category == "other" and each.subscripts:
        raise Obstacle(f"the type of {base} depends on a template, so it may not be a plain array")
    fields = (it for it in each.node.walk() if it.kind == Kind.MEMBER and it.type.category == "array")
    if open_ended := next((it for it in fields if not it.type.length), None):
        raise Obstacle(f"{quote(open_ended)} reaches beyond its structure, which a map does not")
    is_hidden = each.origin.function is not region.top.function
    if is_hidden and is_reachable(base) and not (base.type.const and not each.steps):
        raise Obstacle(f"{quote(each.node)} uses the global {base}, which the device does not have")
    if base.declaration and base.declaration.is_within(region.top):
        raise Obstacle(f"{base} is static within the loop")


def _mapping(
    base: Variable, found: list[Reference], region: Region, lengths: Mapping[str, str]
) -> tuple[str, str]:
    if not is_named_at(base, region.top):
        raise Obstacle(f"{base} needs a map, and is of another namespace or class")
    direction = "tofrom" if any(it.writes for it in found) else "to"
    if base.type.category not in ("pointer", "array"):
        return direction, base.name
    users = (it.parent for it in base.uses if it.parent and it.is_within(region.top))
    if any(it.kind in (Kind.IF, Kind.CONDITIONAL) or it.operator in _TESTS for it in users):
        raise Obstacle(f"the loop tests {base}, which cannot be mapped if it is null")
    if base.name in lengths:
        return direction, f"{base}[0:{lengths[base.name]}]"
    section = section_of(found, region)
    if section is None and base.type.category == "array" and base.extents[0]:
        return direction, base.name
    if section is None:
        raise Obstacle(f"the length of {base} is unknown; give --length {base}=EXPRESSION")
    if _is_overwritten(base, found, section, region):
        direction = "from"
    return direction, f"{base}[{section.start}:{section.length}]"


def _is_overwritten(base: Variable, found: list[Reference], section: Section, region: Region) -> bool:
    """Whether a plain assignment sets every element before anything reads it, so that none need be sent."""
    write = found[0]
    statement = write.node.parent
    has_jumps = any(it.kind in (Kind.CONTINUE, Kind.BREAK) for it in region.top.walk())
    if write.reads or has_jumps or is_conditional(write, region) or not (statement and statement.parent):
        return False
    is_later = (it.node.start >= statement.end and it.node.is_within(statement.parent) for it in found[1:])
    if (
        not all(is_later)
        or any(it.steps != write.steps for it in found)
        or write.steps != tuple(write.subscripts)
    ):
        return False
    offset, size = _ZERO, Polynomial.of(1)
    for level in reversed(range(len(base.extents))):
        value = write.subscripts[level].value if level < len(write.steps) else None
        length = declared_length(base, level) if level else section.length
        if value is None or length is None:
            return False
        offset, size = offset + value * size, size * length
    return section.start == 0 and _counts_through(offset, size, write, region)


def _counts_through(offset: Polynomial, size: Polynomial, write: Reference, region: Region) -> bool:
    """Whether the counters are the digits of the offset, and take it through all of `range(size)`."""
    headers = [it for loop in region.loops(write.node) if (it := region.header(loop))]
    stride = Polynomial.of(1)
    while headers:
        digit = next((it for it in headers if offset.coefficient(it.variable) == stride), None)
        if digit is None or digit.start != 0 or digit.step != 1 or any(map(region.varies, digit.stop.atoms)):
            return False
        headers.remove(digit)
        offset, stride = offset - Polynomial.of(digit.variable) * stride, stride * digit.stop
    return offset == 0 and stride == size
