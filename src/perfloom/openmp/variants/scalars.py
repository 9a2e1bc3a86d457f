"""The clause that each scalar needs, of those that a loop changes."""

from collections.abc import Collection, Sequence

from perfloom.openmp.frontend import Clause, Kind, Node, Unit, Use, Variable, loop_body, loop_header
from perfloom.openmp.variants.flow import flow, is_read_after
from perfloom.openmp.variants.obstacle import Obstacle
from perfloom.openmp.variants.reductions import reduction_operator
from perfloom.openmp.variants.region import changes_within, is_declared_within, is_named_at, is_reachable


def changed_scalars(loop: Node) -> list[Variable]:
    names = (it for it in loop.walk() if it.kind == Kind.NAME and it.use in (Use.WRITE, Use.UPDATE))
    variables = dict.fromkeys(it.variable for it in names if it.variable and it.type.category != "record")
    # A static variable of the body cannot be named in a clause, so it stays memory.
    return [it for it in variables if not (it.declaration and it.declaration.is_within(loop))]


def scalar_clauses(
    loops: Sequence[Node], unit: Unit, *, stated: Collection[str] = (), is_asserted: bool = False
) -> list[Clause]:
    """For the loops whose iterations are shared out. `stated` variables have a clause of the user's."""
    counters = {header.variable for it in loops if (header := loop_header(it))}
    groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for variable in (it for it in changed_scalars(loops[0]) if it.name not in stated):
        try:
            if variable not in counters:
                key = _clause(variable, loops, unit)
            elif _is_live(variable, loops[0], unit):
                key = ("lastprivate", ())
            else:
                continue
        except Obstacle:
            if not is_asserted:
                raise
            if not _counts(variable, loops[0]):  # it stays shared, as the user has it
                continue
            key = ("private", ())  # as it was under the user's `collapse`
        if not is_named_at(variable, loops[0]):
            raise Obstacle(f"{variable} needs a clause, and is of another namespace or class")
        groups.setdefault(key, []).append(variable.name)
    order = sorted(groups, key=lambda it: ("private", "lastprivate", "reduction").index(it[0]))
    return [Clause(*key, tuple(groups[key])) for key in order]


def _clause(variable: Variable, loops: Sequence[Node], unit: Unit) -> tuple[str, tuple[str, ...]]:
    top, name = loops[0], variable.name
    line = min(it.line for it in changes_within(variable, top))
    if any(it.variable is variable for loop in loops for part in loop.children[:3] for it in part.walk()):
        raise Obstacle(f"{name}, which bounds the loop, changes at line {line}")
    if variable.type.category == "other" or variable.storage == "member" or is_declared_within(variable, top):
        raise Obstacle(f"all iterations write {name} (line {line})")
    if any(it.pragmas and it.directive and it.directive.construct[0] in ("atomic", "critical")
           for use in changes_within(variable, top) for it in use.ancestors()):  # fmt: skip
        raise Obstacle(f"{name} is shared under a directive (line {line})")
    body = flow(variable, loop_body(loops[-1]))
    if body.is_exposed:
        if operator := reduction_operator(variable, top):
            return "reduction", (operator,)
        raise Obstacle(f"{name} carries a value from one iteration to the next (line {line})")
    if not _is_live(variable, top, unit):
        return "private", ()
    if body.always_sets:
        return "lastprivate", ()
    raise Obstacle(f"{name} may be read after the loop, and not every iteration sets it (line {line})")


def _counts(variable: Variable, nest: Node) -> bool:
    return any((header := loop_header(it)) and header.variable is variable for it in nest.walk())


def _is_live(variable: Variable, loop: Node, unit: Unit) -> bool:
    lambdas = (it for use in variable.uses for it in use.ancestors() if it.name == "lambda_expr")
    if not is_reachable(variable) and all(is_declared_within(variable, it) for it in lambdas):
        return is_read_after(variable, loop)
    # Old code has its counters at file scope, and sets them before each use.
    is_plain = not variable.type.reference and all(it.use != Use.ADDRESS for it in variable.uses)
    is_read = any(flow(variable, it.body).is_exposed for it in unit.functions)
    return not (_counts(variable, loop) and is_plain) or is_read or is_read_after(variable, loop)
