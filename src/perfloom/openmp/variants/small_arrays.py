"""Arrays small enough for each thread to have a copy: sums, such as a histogram, and scratch space."""

from perfloom.openmp.frontend import Clause, Kind, Node, Polynomial, Variable, loop_body
from perfloom.openmp.variants.bounds import highest, is_conditional, lowest, section_of
from perfloom.openmp.variants.reductions import compound_operator
from perfloom.openmp.variants.references import Reference, Subscript, references
from perfloom.openmp.variants.region import Region, is_named_at

_MOST_BYTES = 2**16  # the copies go on the threads' stacks


def array_clauses(loop: Node) -> dict[Variable, Clause]:
    """The clause that would give each thread its own, for the arrays that allow one."""
    region = Region(loop)
    groups: dict[Variable, list[Reference]] = {}
    for each in references(region):
        if each.base and each.steps:
            groups.setdefault(each.base, []).append(each)
    clauses = {}
    for base, found in groups.items():
        is_plain = all(len(it.steps) == 1 and it.type.category in ("integer", "floating") for it in found)
        # Each use of the name is one of these references, so no pointer to the array is taken.
        uses = [it for it in base.uses if it.is_within(loop)]
        is_direct = {it.parent for it in uses} == {it.node for it in found} and base.storage != "member"
        is_nameable = is_named_at(base, loop) and not (base.declaration and base.declaration.is_within(loop))
        if (
            is_plain
            and is_direct
            and is_nameable
            and (clause := _sum(found, region) or _scratch(found, loop))
        ):
            clauses[base] = clause
    return clauses


def _constant(value: Polynomial | None) -> int | None:
    return None if value is None else value.with_macro_values().constant


def _sum(found: list[Reference], region: Region) -> Clause | None:
    operators = {compound_operator(it.node) for it in found}
    section = section_of(found, region) if len(operators) == 1 and None not in operators else None
    length = _constant(section.length) if section and section.start == 0 else None
    if section is None or not length or length * (found[0].type.size or 8) > _MOST_BYTES:
        return None
    return Clause("reduction", (str(*operators),), (f"{found[0].base}[0:{section.length}]",))


def _scratch(found: list[Reference], loop: Node) -> Clause | None:
    """Nothing outside the loop uses it, and each iteration sets every element that it then reads."""
    base, body = found[0].base, loop_body(loop)
    assert base
    is_small = base.type.category == "array" and (base.type.size or _MOST_BYTES + 1) <= _MOST_BYTES
    is_own = base.storage == "local" and all(it.is_within(body) for it in base.uses)
    if not (is_small and is_own) or any(it.kind in (Kind.CONTINUE, Kind.BREAK) for it in body.walk()):
        return None
    region = Region(loop)
    covered: set[int] = set()
    for statement in body.children if body.kind == Kind.BLOCK else [body]:
        own = [it for it in found if it.node.is_within(statement)]
        spans = {it: _span(it, region) for it in own}
        if any(it.reads and not covered.issuperset(spans[it] or range(base.type.length or 0)) for it in own):
            return None
        covered.update(at for it in own if _sets_all(it, region) for at in spans[it] or ())
    return Clause("private", items=(base.name,))


def _span(each: Reference, region: Region) -> range | None:
    value = each.subscripts[0].value
    low, high = (_constant(it(value, each.node, region)) if value else None for it in (lowest, highest))
    return None if low is None or high is None else range(low, high + 1)


def _sets_all(each: Reference, region: Region) -> bool:
    (step,), inner = each.steps, region.loops(each.node)[:-1]
    if not each.writes or is_conditional(each, region) or not isinstance(step, Subscript):
        return False
    header = region.header(inner[0]) if len(inner) == 1 else None
    if header is None:
        return not inner and _constant(step.value) is not None
    is_counted = header.step in (1, -1) and None not in (_constant(header.start), _constant(header.stop))
    return is_counted and step.value == Polynomial.of(header.variable)
