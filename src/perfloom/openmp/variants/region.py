"""The integers of a loop or a function's body, in terms of its counters and of what holds still."""

import re
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from itertools import pairwise

from perfloom.openmp.frontend import (
    Header,
    Kind,
    Macro,
    Node,
    Operation,
    Polynomial,
    Unknown,
    Use,
    Variable,
    loop_header,
    polynomial,
)
from perfloom.openmp.frontend.symbolic import Atom
from perfloom.openmp.frontend.tree import LOOPS
from perfloom.openmp.variants.constraints import System

_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_JUMPS = (Kind.CONTINUE, Kind.BREAK, Kind.RETURN)
_MOST_DEFINITIONS, _REMEMBERED = 12, 1024


def changes_within(variable: Variable, node: Node) -> list[Node]:
    return _changes(node).get(variable, [])


@lru_cache(maxsize=_REMEMBERED)
def _changes(top: Node) -> dict[Variable, list[Node]]:
    found: dict[Variable, list[Node]] = {}
    for node in top.walk():
        if node.kind == Kind.NAME and node.variable and node.use in (Use.WRITE, Use.UPDATE, Use.ADDRESS):
            found.setdefault(node.variable, []).append(node)
    return found


def is_declared_within(variable: Variable, node: Node) -> bool:
    declaration = variable.declaration
    return variable.storage == "local" and declaration is not None and declaration.is_within(node)


@lru_cache(maxsize=_REMEMBERED)
def is_reachable(variable: Variable) -> bool:
    """Whether a pointer or another function may get at it."""
    is_own = variable.storage in ("local", "parameter") and not variable.type.reference
    return not is_own or any(it.use == Use.ADDRESS for it in variable.uses)


def is_named_at(variable: Variable, loop: Node) -> bool:
    """Whether its bare name means it in a directive on the loop."""
    assert loop.function
    if variable.storage == "global":
        qualified = re.compile(rf"::\s*{re.escape(variable.name)}\b")
        uses = [it for it in variable.uses if it.function is loop.function] or variable.uses
        if uses and all(qualified.search(it.text) for it in uses):
            return False
    earlier = (it for node in (loop, *loop.ancestors()) if node.parent for it in _before(node)[::-1])
    declared = (each.variable for it in earlier if it.kind == Kind.DECLARATIONS for each in it.children)
    namesakes = (it for it in (*declared, *loop.function.parameters) if it and it.name == variable.name)
    return next(namesakes, variable) is variable


def counting(loop: Node) -> Header | None:
    """The header of a loop whose counter nothing else changes, and that steps towards its bound."""
    header = loop_header(loop)
    if header is None or any(changes_within(header.variable, it) for it in loop.children[1::2]):
        return None
    step = header.step.with_macro_values().constant
    return header if step is None or (step < 0) == header.counts_down else None


class Region:
    def __init__(self, top: Node) -> None:
        self.top = top
        self.header = cache(counting)
        self.varies = cache(self._varies)
        self.facts = cache(self._facts)

    def _varies(self, atom: Atom) -> bool:
        if isinstance(atom, Unknown):
            variables = [it.variable for it in atom.node.walk() if it.variable]
            return any(self.varies(it) or it in self._stored_into for it in variables)
        if isinstance(atom, Variable):
            is_written = atom.type.category not in ("array", "record") and changes_within(atom, self.top)
            return bool(is_written) or is_declared_within(atom, self.top)
        return isinstance(atom, Node) and atom.is_within(self.top)  # a loop stands for the number of its turn

    @cached_property
    def _stored_into(self) -> set[Variable | None]:
        """The arrays whose elements the region writes."""
        places = (
            it for it in self.top.walk() if it.kind == Kind.SUBSCRIPT and it.use in (Use.WRITE, Use.UPDATE)
        )
        return {it.children[0].variable for it in places}

    def loops(self, node: Node) -> list[Node]:
        """Those of the region whose body the node is in, innermost first."""
        pairs = pairwise((node, *node.ancestors()))
        return [
            it for child, it in pairs if it.kind in LOOPS and it.is_within(self.top) and _repeats(child, it)
        ]

    def counters(self, node: Node) -> list[Variable]:
        return [header.variable for it in self.loops(node) if (header := self.header(it))]

    def value(self, value: Polynomial | None, at: Node, depth: int = 0) -> Polynomial | None:
        """With each variable that the region sets replaced by its value at the node. None if that is data."""
        if value is None or depth > _MOST_DEFINITIONS:
            return None
        counters, known = self.counters(at), {}
        for atom in (it for it in value.atoms if self.varies(it) and it not in counters):
            source = self._definition(atom, at) if isinstance(atom, Variable) else None
            found = self.value(polynomial(source, unknowns=True), source, depth + 1) if source else None
            if found is None:
                return None
            known[atom] = found
        return value.substitute(known) if known else value

    def _definition(self, variable: Variable, at: Node) -> Node | None:
        """The expression that was last assigned to the variable, if that is the same on every path."""
        if (variable.type.size or 0) < 4 or variable.type.reference:
            return None
        if is_declared_within(variable, self.top) and not variable.changes:
            return variable.initial
        if any(it.use == Use.ADDRESS for it in variable.uses):
            return None
        for node, parent in pairwise((at, *at.ancestors())):
            if node is self.top or parent.kind == Kind.SWITCH:
                break
            if parent.kind != Kind.BLOCK:
                branches = parent.children[:1] if parent.kind == Kind.IF else [parent]
                if any(changes_within(variable, it) for it in branches):
                    break
            elif earlier := [it for it in _before(node) if changes_within(variable, it)]:
                last, is_switch = earlier[-1], any(it.kind == Kind.CASE for it in parent.children)
                is_plain = last.operator == "=" and changes_within(variable, last) == last.children[:1]
                return last.children[1] if is_plain and not is_switch else None
        return None

    def _facts(self, node: Node) -> System:
        """What the loops and conditions around the node say, those outside the region too."""
        system = System()
        for child, parent in reversed(list(pairwise((node, *node.ancestors())))):
            if parent.kind == Kind.FOR and _repeats(child, parent):
                system = self._with_loop(system, parent)
            for condition, holds in guards(child):
                for operator, difference in _comparisons(condition, holds):
                    if (known := self._known(difference, condition, parent)) is not None:
                        system = _with_comparison(system, operator, known)
        return system

    def _known(self, value: Polynomial, at: Node, scope: Node) -> Polynomial | None:
        if scope.is_within(self.top):
            return self.value(value, at)
        is_steady = (
            isinstance(it, Macro)
            or (isinstance(it, Variable) and not (is_reachable(it) or changes_within(it, scope)))
            for it in value.atoms
        )
        return value if all(is_steady) else None

    def _with_loop(self, system: System, loop: Node) -> System:
        header = self.header(loop)
        if header is None or (not loop.is_within(self.top) and is_reachable(header.variable)):
            return system
        counter, sign = Polynomial.of(header.variable), -1 if header.counts_down else 1
        start, stop, step = (
            self._known(it, loop.children[1], loop) for it in (header.start, header.stop, header.step)
        )
        if start is not None:
            system = system.given(*_split((counter - start) * sign))
        if stop is not None:
            system = system.given(*_split((stop - counter) * sign - 1))
        if start is not None and step is not None and step != sign:
            system = system.given(step * sign - 1, zero=[start + step * Polynomial.of(loop) - counter])
        return system


def _repeats(child: Node, loop: Node) -> bool:
    return child is loop.children[0 if loop.kind == Kind.DO else -1]


def _before(node: Node) -> list[Node]:
    assert node.parent
    return node.parent.children[: node.parent.children.index(node)]


def guards(node: Node) -> Iterator[tuple[Node, bool]]:
    """The conditions that decide whether its parent gets to the node, and their values if it does."""
    parent = node.parent
    if parent is None or node is parent.children[0]:
        return
    if parent.kind in (Kind.IF, Kind.CONDITIONAL):
        yield parent.children[0], node is parent.children[1]
    elif parent.kind == Kind.BINARY and parent.operator in ("&&", "||"):
        yield parent.children[0], parent.operator == "&&"
    elif parent.kind == Kind.BLOCK and not any(it.kind in (Kind.CASE, Kind.LABEL) for it in parent.children):
        for earlier in (it for it in _before(node) if it.kind == Kind.IF):
            then = earlier.children[1]
            if (then.children[-1] if then.kind == Kind.BLOCK and then.children else then).kind in _JUMPS:
                yield earlier.children[0], False


def _comparisons(condition: Node, holds: bool) -> Iterator[tuple[str, Polynomial]]:
    """Each says that a polynomial is >=, == or != 0."""
    pending = [(condition, holds)]
    while pending:
        node, holds = pending.pop()
        if node.operator == "!":
            pending.append((node.children[0], not holds))
        elif node.operator == ("&&" if holds else "||"):
            pending += [(it, holds) for it in reversed(node.children)]
        elif node.kind == Kind.NAME and (value := polynomial(node)) is not None:
            yield "!=" if holds else "==", value
        elif node.kind == Kind.BINARY and node.operator in _NEGATED:
            yield from _comparison(node.operator if holds else _NEGATED[node.operator], *node.children)


def _comparison(operator: str, *sides: Node) -> Iterator[tuple[str, Polynomial]]:
    larger, smaller = sides[::-1] if "<" in operator else sides
    is_integer = all(it.type.category == "integer" for it in sides)
    # Without a sign, a difference that is below zero compares as a large number.
    may_wrap = any(it.type.unsigned for it in sides) and any(it.operator == "-" for it in larger.walk())
    high, low = (polynomial(it, unknowns=True) for it in (larger, smaller))
    if is_integer and not may_wrap and high is not None and low is not None:
        yield operator if operator in ("==", "!=") else ">=", high - low - int(operator in ("<", ">"))


def _with_comparison(system: System, operator: str, difference: Polynomial) -> System:
    if operator == "!=":
        return system.given(*(it - 1 for it in (difference, -difference) if system.implies(it)))
    return system.given(*_split(difference), *([-difference] if operator == "==" else []))


def _split(at_least_zero: Polynomial) -> list[Polynomial]:
    """What is below a minimum is below both of its operands."""
    for product, factor in at_least_zero.terms.items():
        atom, power = next(iter(product)) if len(product) == 1 else (None, 0)
        if isinstance(atom, Operation) and power == 1 and atom.operator == ("min" if factor > 0 else "max"):
            rest = at_least_zero - Polynomial.of(atom) * factor
            return [rest + it * factor for it in (atom.left, atom.right)]
    return [at_least_zero]
