"""What the user's own directives say about a loop, and about where its data is."""

from dataclasses import dataclass

from perfloom.openmp.frontend import Clause, Kind, Node, Pragma, Unit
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


@dataclass(frozen=True)
class Existing:
    pragmas: tuple[Pragma, ...]  # those that a variant replaces
    clauses: tuple[Clause, ...]  # of theirs, those that it keeps
    asserted: int  # how many loops deep they say that the iterations are independent
    is_offloaded: bool
    resident: frozenset[str]  # the variables that a data region has put on the device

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
    _require_replaceable(loop, own, unit)
    words = {word for it in own for word in it.construct}
    is_asserted = bool(words & _SHARING_OUT)
    depth = max((it.number("collapse", unit.macros) or 1 for it in own), default=1)
    clauses = dict.fromkeys(it for pragma in own for it in pragma.clauses if it.name in _KEPT)
    return Existing(tuple(own), tuple(clauses), depth * is_asserted, "target" in words, _resident(loop, unit))


def _is_region(pragma: Pragma) -> bool:
    return not pragma.stands_alone and "data" not in pragma.construct and bool(_REGIONS & {*pragma.construct})


def _require_replaceable(loop: Node, own: list[Pragma], unit: Unit) -> None:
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
    private = {
        name for it in unit.pragmas for clause in it.named("threadprivate") for name in clause.variables
    }
    used = [it.name for it in loop.walk() if it.variable and it.name in private]
    if used and not own:
        raise Obstacle(f"{used[0]} is threadprivate")


def inner_directives(loop: Node) -> list[Pragma]:
    assert loop.function
    return [it for it in loop.function.pragmas if it.is_openmp and loop.start < it.start < loop.end]


def _resident(loop: Node, unit: Unit) -> frozenset[str]:
    assert loop.function
    names = {name for it in unit.pragmas if it.construct[:2] == ("declare", "target") for name in _named(it)}
    for pragma in (it for it in loop.function.pragmas if it.start < loop.start):
        if pragma.construct == ("target", "enter", "data"):
            names |= _named(pragma)
        elif pragma.construct == ("target", "exit", "data"):
            names -= _named(pragma)
    around = (
        it for node in (loop, *loop.ancestors()) for it in node.pragmas if it.construct == ("target", "data")
    )
    return frozenset(names.union(*map(_named, around)))


def _named(pragma: Pragma) -> set[str]:
    return {
        name for it in pragma.clauses if it.name in ("map", "to", "enter", "target") for name in it.variables
    }
