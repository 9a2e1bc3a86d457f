"""The memory that a region reads and writes, through its local pointers and the functions that it calls."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

from perfloom.openmp.frontend import (
    Function,
    Kind,
    Node,
    Polynomial,
    Type,
    Unknown,
    Use,
    Variable,
    polynomial,
)
from perfloom.openmp.frontend.tree import PLACES
from perfloom.openmp.variants.obstacle import Obstacle, quote
from perfloom.openmp.variants.region import Region, is_declared_within

_PURE = re.compile(
    r"(__builtin_)?((a?(sin|cos|tan)h?|atan2|exp(2|10|m1)?|log(2|10|1p|b)?|pow|sqrt|cbrt|hypot|erfc?|tgamma"
    r"|ceil|floor|trunc|l{0,2}round|l{0,2}rint|nearbyint|fmod|remainder|copysign|fdim|fmax|fmin|fma|fabs|ldexp"
    r"|c(abs|real|imag|onj|exp|sqrt))[fl]?|l{0,2}abs|min|max|clamp|is(nan|inf|inf_sign|finite)|signbit|expect"
    r"|(popcount|clz|ctz)l{0,2}|inff?|huge_valf?)"
)
_HARMLESS = ("sizeof", "cxx_null_ptr_literal_expr", "gnu_null_expr", "imaginary_literal")
_CONTIGUOUS = re.compile(r"(const )?(std::)?(vector|array|span|valarray)<")
_DEEPEST_CALL = 12


@dataclass(frozen=True)
class Subscript:
    value: Polynomial | None  # None if it depends on data
    through_pointer: bool
    is_spelled: bool = True  # not that of `*p` or `p->x`


Step: TypeAlias = Subscript | str  # or a field's name
_Place: TypeAlias = tuple[Variable | None, tuple[Step, ...]]


@dataclass(frozen=True)
class Reference:
    node: Node  # the place, or the call that gets at it
    origin: Node  # the place, or the argument that leads to it
    base: Variable | None  # None if the address is computed
    steps: tuple[Step, ...]
    type: Type
    reads: bool
    writes: bool

    @property
    def is_in_call(self) -> bool:
        return self.node.kind == Kind.CALL

    @property
    def subscripts(self) -> list[Subscript]:
        return [it for it in self.steps if isinstance(it, Subscript)]


def follows_pointer(steps: tuple[Step, ...]) -> bool:
    return any(isinstance(it, Subscript) and it.through_pointer for it in steps)


def is_size_query(node: Node) -> bool:
    is_method = node.kind == Kind.CALL and node.name == "size" and len(node.children) == 1
    return is_method and "std::" in node.children[0].type.spelling


def references(region: Region, callers: tuple[Function, ...] = ()) -> list[Reference]:
    """Without what the region declares. An effect that cannot be told raises `Obstacle`."""
    found: list[Reference] = []
    for node in region.top.walk():
        _require_plain(node)
        if node.kind == Kind.CALL:
            found += _in_call(node, region, callers)
        elif node.kind in PLACES and node.use != Use.PART and not _only_takes_address(node):
            writes = node.use in (Use.WRITE, Use.UPDATE)
            found.append(
                Reference(node, node, *_follow(node, (), region), node.type, node.use != Use.WRITE, writes)
            )
    return [it for it in found if not (it.base and is_declared_within(it.base, region.top))]


def _require_plain(node: Node) -> None:
    is_change = node.kind == Kind.ASSIGN or node.operator in ("++", "--")
    is_strange = node.kind == Kind.FOR_EACH or (node.kind == Kind.OTHER and node.name not in _HARMLESS)
    if node.kind in (Kind.SUBSCRIPT, Kind.DEREFERENCE) and (inner := node.children[0]).kind == Kind.NAME:
        # In a template, this may be any class's operator.
        is_strange = inner.type.category == "other" and not _CONTIGUOUS.match(inner.type.spelling)
    if is_strange or (is_change and node.children[0].kind not in PLACES):
        raise Obstacle(f"the effects of {quote(node)} are unknown")
    if node.kind in PLACES and (node.type.volatile or (node.variable and node.variable.thread_local)):
        raise Obstacle(f"{quote(node)} is {'volatile' if node.type.volatile else 'local to each thread'}")


def _only_takes_address(place: Node) -> bool:
    parent = place.parent
    if parent is None or place.type.category == "array" or is_size_query(parent):
        return True
    is_bound = parent.kind == Kind.DECLARE and parent.type.reference
    return place.use == Use.ADDRESS and (is_bound or parent.operator == "&")


def _follow(node: Node, steps: tuple[Step, ...], region: Region) -> _Place:
    """Down to the variable. `steps` lead on from the node, with a subscript first if it is a pointer."""
    seen = set()
    while node.kind != Kind.NAME or _is_alias(node, steps, region):
        if node in seen or (inward := _inward(node, steps, region)) is None:
            return None, ()
        seen.add(node)
        node, steps = inward
    assert node.variable
    is_moving = node.type.category == "pointer" and steps and region.varies(node.variable)
    holds_pointers = is_declared_within(node.variable, region.top) and follows_pointer(steps)
    return (None, ()) if is_moving or holds_pointers else (node.variable, steps)


def _is_alias(name: Node, steps: tuple[Step, ...], region: Region) -> bool:
    variable = name.variable
    if variable is None or variable.initial is None or not is_declared_within(variable, region.top):
        return False
    return variable.type.reference or (
        variable.type.category == "pointer" and bool(steps) and not variable.changes
    )


def _inward(node: Node, steps: tuple[Step, ...], region: Region) -> tuple[Node, tuple[Step, ...]] | None:
    if node.kind == Kind.NAME and node.variable and node.variable.initial:
        return _entered(node.variable.initial, steps)
    if node.kind == Kind.MEMBER:
        # What shares its storage is taken for the whole of its record.
        if node.shares_storage and follows_pointer(steps):
            return None
        steps = () if node.shares_storage else (node.name, *steps)
        arrow = (Subscript(Polynomial(), True, False),) * (node.operator == "->")
        return _entered(node.children[0], (*arrow, *steps))
    if node.kind in (Kind.SUBSCRIPT, Kind.DEREFERENCE):
        index = node.children[1] if node.kind == Kind.SUBSCRIPT else None
        value = region.value(polynomial(index, unknowns=True), node) if index else Polynomial()
        return _entered(node.children[0], (Subscript(value, True, index is not None), *steps))
    return _through_arithmetic(node, steps, region) if steps and isinstance(steps[0], Subscript) else None


def _through_arithmetic(
    node: Node, steps: tuple[Step, ...], region: Region
) -> tuple[Node, tuple[Step, ...]] | None:
    first, *rest = steps
    assert isinstance(first, Subscript)
    if node.kind == Kind.BINARY and node.operator in ("+", "-"):
        pointer, offset = sorted(node.children, key=lambda it: it.type.category == "integer")
        added = region.value(polynomial(offset, unknowns=True), node)
        total = _sum(first.value, added and added * (1 if node.operator == "+" else -1))
        return _entered(pointer, (Subscript(total, True), *rest))
    if node.kind == Kind.UNARY and node.operator == "&":
        target = node.children[0]
        if first.value == 0:
            return target, tuple(rest)
        if target.kind == Kind.SUBSCRIPT:
            index = region.value(polynomial(target.children[1], unknowns=True), node)
            return _entered(target.children[0], (Subscript(_sum(first.value, index), True), *rest))
    return None


def _sum(a: Polynomial | None, b: Polynomial | None) -> Polynomial | None:
    return None if a is None or b is None else a + b


def _entered(node: Node, steps: tuple[Step, ...]) -> tuple[Node, tuple[Step, ...]]:
    if steps and isinstance(first := steps[0], Subscript):
        return node, (replace(first, through_pointer=node.type.category != "array"), *steps[1:])
    return node, steps


def _in_call(call: Node, region: Region, callers: tuple[Function, ...]) -> Iterator[Reference]:
    callee = call.callee
    if callee is None:
        takes_numbers = all(it.type.category in ("integer", "floating", "other") for it in call.children)
        if not is_size_query(call) and not (_PURE.fullmatch(call.name) and takes_numbers):
            called = f"{call.name} (line {call.line})" if call.name else quote(call)
            raise Obstacle(f"it calls {called}, whose effects are unknown")
        return
    has_jumps = any(it.kind == Kind.GOTO for it in callee.body.walk())
    is_plain = len(call.children) == len(callee.parameters) and not (callee.pragmas or has_jumps)
    if callee in callers or len(callers) > _DEEPEST_CALL or not is_plain:
        raise Obstacle(f"it calls {call.name} (line {call.line}), whose effects cannot be followed")
    inner = Region(callee.body)
    arguments = dict(zip(callee.parameters, call.children, strict=True))
    numbers = {
        it: polynomial(node, unknowns=True) for it, node in arguments.items() if it.type.category == "integer"
    }
    for each in references(inner, (*callers, callee)):
        if each.base is None or each.base.storage == "member":
            raise Obstacle(
                f"it calls {call.name} (line {call.line}), where {quote(each.node)} cannot be followed"
            )
        steps = tuple(_passed(it, numbers, inner, region, call) for it in each.steps)
        if (argument := arguments.get(each.base)) is None:
            yield replace(each, node=call, steps=steps)
        elif each.base.type.reference and argument.kind not in PLACES and not follows_pointer(steps):
            continue  # a temporary
        elif each.base.type.reference or follows_pointer(steps):
            base, steps = _follow(*_entered(argument, steps), region)
            yield replace(each, node=call, origin=argument, base=base, steps=steps)


def _passed(
    step: Step, numbers: dict[Variable, Polynomial | None], inner: Region, outer: Region, call: Node
) -> Step:
    """A subscript of the callee, in the caller's terms."""
    if isinstance(step, str) or step.value is None:
        return step
    known = {it: value for it, value in numbers.items() if value is not None and (it.type.size or 0) >= 4}
    is_local = (
        inner.varies(it) or isinstance(it, Unknown) or it in numbers for it in step.value.atoms - set(known)
    )
    value = None if any(is_local) else outer.value(step.value.substitute(known), call)
    return replace(step, value=None if any(inner.varies(it) for it in step.value.atoms) else value)
