"""What the user's own directives say about a loop, and about where its data is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from perfloom.openmp.frontend import Clause, Function, Kind, Node, Pragma, Unit
from perfloom.openmp.variants.obstacle import Obstacle

SHARING = ("private", "firstprivate", "lastprivate", "reduction", "linear")
_KEPT = (
    *SHARING,
    "schedule",
    "map",
    "is_device_ptr",
    "device",
    "proc_bind",
    "copyin",
    "simdlen",
    "safelen",
    "aligned",
)
_REPLACED = ("collapse", "num_threads", "num_teams", "thread_limit", "default", "shared", "dist_schedule")
_SHARING_OUT = {"for", "distribute", "taskloop", "loop"}
_REGIONS = {"parallel", "teams", "target", "task", "taskloop", "simd", "for", "distribute", "loop"}
_MOST_CALLERS = 200
_ASKS_THREAD = ("omp_get_thread_num", "omp_get_team_num")


@dataclass(frozen=True)
class Existing:
    pragmas: tuple[Pragma, ...]  # those that a variant replaces
    clauses: tuple[Clause, ...]  # of theirs, those that it keeps
    asserted: int  # how many loops deep they say that the iterations are independent
    is_offloaded: bool
    resident: frozenset[str]  # the variables that a data region has put on the device
    per_thread: frozenset[str]  # the threadprivate and thread-local variables that it uses

    @property
    def is_simd(self) -> bool:
        return any("simd" in it.construct for it in self.pragmas)

    def variables(self, *clauses: str) -> set[str]:
        return {name for it in self.clauses if it.name in clauses for name in it.variables}


def existing(loop: Node, unit: Unit) -> Existing:
    wrappers = [loop]
    while (parent := wrappers[-1].parent) and parent.kind == Kind.BLOCK and len(parent.children) == 1:
        wrappers.append(parent)
    own = [it for node in wrappers[::-1] for it in node.pragmas if _is_region(it)]
    around = (it for node in loop.ancestors() for it in node.pragmas if _is_region(it) and it not in own)
    if outer := next(around, None):
        raise Obstacle(f"it is inside the `{' '.join(outer.construct)}` region of line {outer.line}")
    _require_replaceable(loop, own)
    words = {word for it in own for word in it.construct}
    is_asserted = bool(words & _SHARING_OUT)
    depth = max((it.number("collapse", unit.macros) or 1 for it in own), default=1)
    per_thread = _per_thread(loop, unit)
    if per_thread and not is_asserted:
        raise Obstacle(f"{min(per_thread)} is local to each thread")
    clauses = tuple(dict.fromkeys(_kept(own)))
    return Existing(
        tuple(own), clauses, depth * is_asserted, "target" in words, _resident(loop, unit), per_thread
    )


def _kept(own: list[Pragma]) -> Iterator[Clause]:
    """One directive may say only once how a variable is shared, so the innermost decides."""
    for at, pragma in enumerate(own):
        inner = (it for each in own[at + 1 :] for it in each.clauses if it.name in SHARING)
        decided = {name for it in inner for name in it.variables}
        for clause in (it for it in pragma.clauses if it.name in _KEPT):
            if clause.name not in SHARING:
                yield clause
            elif items := tuple(
                it for it, name in zip(clause.items, clause.variables, strict=False) if name not in decided
            ):
                yield replace(clause, items=items)


def _reached(loop: Node) -> Iterator[Node]:
    """Its nodes, and those of the functions that it calls."""
    pending, seen = [loop], set()
    while pending:
        for node in pending.pop().walk():
            yield node
            if node.callee and node.callee not in seen:
                seen.add(node.callee)
                pending.append(node.callee.body)


def _per_thread(loop: Node, unit: Unit) -> frozenset[str]:
    named = {name for it in unit.pragmas for clause in it.named("threadprivate") for name in clause.variables}
    lasting = (
        it.variable for it in _reached(loop) if it.variable and it.variable.storage in ("global", "static")
    )
    return frozenset(it.name for it in lasting if it.thread_local or it.name in named)


def _is_region(pragma: Pragma) -> bool:
    return not pragma.stands_alone and "data" not in pragma.construct and bool(_REGIONS & {*pragma.construct})


def _require_replaceable(loop: Node, own: list[Pragma]) -> None:
    words = {word for it in own for word in it.construct}
    if words - {"simd"} and not words & {"parallel", "teams", "target"}:
        raise Obstacle(f"its directive (line {own[0].line}) belongs to a region that starts elsewhere")
    if words & {"parallel", "teams"} and not words & _SHARING_OUT:
        raise Obstacle(f"under its directive (line {own[0].line}), each thread runs all of it")
    for pragma in own:
        ignored = ("nowait",) * ("target" not in pragma.construct)
        if strange := [it.name for it in pragma.clauses if it.name not in (*_KEPT, *_REPLACED, *ignored)]:
            raise Obstacle(
                f"its directive (line {pragma.line}) has the clause `{strange[0]}`, which no variant keeps"
            )
        if copied := [it for clause in pragma.named("default") for it in clause.items if it in SHARING]:
            raise Obstacle(
                f"its directive (line {pragma.line}) has `default({copied[0]})`, which no variant keeps"
            )
        if pragma.start >= loop.start:
            raise Obstacle("its directive comes out of the same macro as the loop")
    if other := next(
        (it for it in loop.pragmas if not it.is_openmp and it.text not in ("scop", "endscop")), None
    ):
        raise Obstacle(f"no directive can be combined with `#pragma {other.text}` (line {other.line})")
    if call := next((it for it in _reached(loop) if it.kind == Kind.CALL and it.name in _ASKS_THREAD), None):
        raise Obstacle(f"it calls {call.name} (line {call.line}), so it may need the threads that it has now")
    assert loop.function
    if re.search(
        rb"\bconst(expr|eval)\b", loop.function.source[loop.function.start : loop.function.body.start]
    ):
        raise Obstacle("its function is constexpr, where no directive can go")


def inner_directives(loop: Node) -> list[Pragma]:
    assert loop.function
    return [it for it in loop.function.pragmas if it.is_openmp and loop.start < it.start < loop.end]


def _resident(loop: Node, unit: Unit) -> frozenset[str]:
    names = {name for it in unit.pragmas if it.construct[:2] == ("declare", "target") for name in _named(it)}
    if any("data" in it.construct for it in unit.pragmas):
        names |= _mapped_at(loop, unit, {})
    return frozenset(names)


def _mapped_at(place: Node, unit: Unit, on_entry: dict[Function, set[str]]) -> set[str]:
    """By the data directives of its function, or of one that leads to it."""
    function = place.function
    assert function
    if function not in on_entry and len(on_entry) < _MOST_CALLERS:
        on_entry[function] = set()
        for call in (it for each in unit.functions for it in each.body.walk() if it.callee is function):
            theirs = _mapped_at(call, unit, on_entry)
            for parameter, argument in zip(function.parameters[::-1], call.children[::-1], strict=False):
                if next((it.name for it in argument.walk() if it.variable), None) in theirs:
                    on_entry[function].add(parameter.name)
            used = (it.variable for it in _reached(function.body) if it.variable and it.name in theirs)
            on_entry[function] |= {it.name for it in used if it.storage in ("global", "member")}
    names = set(on_entry.get(function, ()))
    for pragma in (it for it in function.pragmas if it.start < place.start):
        if pragma.construct == ("target", "enter", "data"):
            names |= _named(pragma)
        elif pragma.construct == ("target", "exit", "data"):
            names -= _named(pragma)
    around = (
        it
        for node in (place, *place.ancestors())
        for it in node.pragmas
        if it.construct == ("target", "data")
    )
    return names.union(*map(_named, around))


def _named(pragma: Pragma) -> set[str]:
    return {
        name for it in pragma.clauses if it.name in ("map", "to", "enter", "target") for name in it.variables
    }
