"""Whether a loop has the form that OpenMP asks for."""

import re

from perfloom.openmp.frontend import Header, Kind, Node, Use, loop_body, loop_header, perfect_nest
from perfloom.openmp.frontend.tree import LOOPS
from perfloom.openmp.variants.obstacle import Obstacle, quote
from perfloom.openmp.variants.region import changes_within, counting


def require_canonical(loop: Node) -> Header:
    header = loop_header(loop)
    if header is None:
        raise Obstacle("it is not a `for` that counts an integer up or down to a bound")
    if changes := changes_within(header.variable, loop_body(loop)):
        raise Obstacle(f"its counter {header.variable.name} may change at line {changes[0].line}")
    init, condition, increment, _ = loop.children
    bounds = [
        init.children[-1].children[-1] if init.kind == Kind.DECLARATIONS else init.children[1],
        condition,
    ]
    bounds += increment.children[1:]
    has_effects = any(it.use in (Use.WRITE, Use.UPDATE) for part in bounds for it in part.walk())
    is_integer = all(it.type.category == "integer" for it in (*condition.children, *increment.children))
    restarts = any(it.variable is header.variable for it in bounds[0].walk())
    if counting(loop) is None or has_effects or restarts or not is_integer or header.variable.type.reference:
        raise Obstacle("its bounds and step are not plain integers that OpenMP can divide up")
    _require_plain_spelling(loop, header)
    _require_single_exit(loop)
    if (
        loop.in_macro
        and loop.parent
        and sum(it.start == loop.start for it in (loop.parent, *loop.parent.children)) > 1
    ):
        raise Obstacle("it is inside a macro, where no directive can go")
    return header


def _require_plain_spelling(loop: Node, header: Header) -> None:
    """Compilers match the header with OpenMP's grammar, and not by its meaning."""
    init, condition, increment, _ = loop.children
    name = header.variable.name
    is_declared = init.kind == Kind.DECLARATIONS
    if is_declared and not init.in_macro and re.search(rf"\b{re.escape(name)}\s*[({{]", init.text):
        raise Obstacle(f"OpenMP needs its counter to be set as `{name} = ...`")
    if any(it.in_parentheses for it in (init, init.children[0], condition, increment)):
        raise Obstacle("OpenMP allows no parentheses around its counter or a whole part of its header")
    operands = increment.children[-1].children
    if increment.operator == "=" and not any(it.variable is header.variable for it in operands):
        raise Obstacle(f"OpenMP needs its step to be written as `{name} += ...`")


def _require_single_exit(loop: Node) -> None:
    for node in loop.walk():
        target = next((it for it in node.ancestors() if it.kind in (*LOOPS, Kind.SWITCH)), None)
        if node.kind in (Kind.RETURN, Kind.GOTO, Kind.LABEL) or (node.kind == Kind.BREAK and target is loop):
            raise Obstacle(f"{quote(node)} may jump out of it or into it")


def collapsible(loop: Node) -> Node:
    """The loop inside this one, if the two can be made one."""
    nest = perfect_nest(loop)
    if len(nest) < 2:
        raise Obstacle("its body is not a single loop")
    outer, inner = require_canonical(loop), nest[1]
    if any(it.variable is outer.variable for part in inner.children[:3] for it in part.walk()):
        raise Obstacle(f"the bounds of the loop at line {inner.line} depend on {outer.variable.name}")
    if inner.pragmas:
        raise Obstacle(f"the loop at line {inner.line} has a pragma of its own")
    return inner
