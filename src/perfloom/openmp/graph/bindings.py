"""Numbers for the symbols in loop bounds: given sizes, what the source says, or a stated assumption."""

import shlex
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from perfloom.openmp.frontend import Kind, Macro, Node, Polynomial, Unit, Use, Variable, polynomial
from perfloom.openmp.frontend.symbolic import Atom

UNUSED = "the size {} bounds no loop here"
ASSUMED_SIZE = 1000
_MOST_STEPS = 12


def size_hint(name: str) -> str:
    """Quoted, since a shell would take `grid->n` for a redirection."""
    return f"give --size {shlex.quote(f'{name}=N')}"


class Bindings:
    """A size is a number, or an array with one for each row of a table."""

    def __init__(self, unit: Unit, sizes: Mapping[str, Any]) -> None:
        self._unit, self._sizes = unit, sizes
        self._in_source = cache(self._only_value)
        self.used: dict[str, Any] = {}  # each size that mattered, given or not
        self.assumptions: dict[str, str] = {}  # by the name of what is unknown
        self.loops: dict[Node, Any] = {}  # a nest's trips, which all its variants share

    @property
    def sizes(self) -> dict[str, int]:
        """Those that mattered, where each is one number."""
        return {name: int(value) for name, value in sorted(self.used.items())}

    @property
    def warnings(self) -> list[str]:
        unused = [UNUSED.format(name) for name in self._sizes if name not in self.used]
        return [*self.assumptions.values(), *unused]

    def resolve(self, value: Polynomial) -> Polynomial:
        """With each variable that is not given replaced by the only value that the source gives it."""
        for _ in range(_MOST_STEPS):
            variables = (it for it in value.atoms if isinstance(it, Variable) and it.name not in self._sizes)
            known = {it: found for it in variables if (found := self._in_source(it)) is not None}
            if not known:
                break
            value = value.substitute(known)
        return value

    def is_known(self, atom: Atom) -> bool:
        return isinstance(atom, Macro) or str(atom) in self._sizes

    def value(self, atom: Atom) -> Any:
        name = str(atom)
        if name in self._sizes:
            value = self._sizes[name]
        elif isinstance(atom, Macro):
            value = atom.value
        else:
            value = ASSUMED_SIZE
            self.assumptions[name] = f"{name} is unknown and taken as {value}; {size_hint(name)}"
        self.used[name] = value
        return np.asarray(value, np.float64)

    def rough_value(self, atom: Atom) -> Any:
        """For a stride, which needs only to be told from a small one. No assumption is worth reporting."""
        if str(atom) in self._sizes:
            return self.value(atom)
        return atom.value if isinstance(atom, Macro) else ASSUMED_SIZE

    def _only_value(self, variable: Variable) -> Polynomial | None:
        if variable.type.category != "integer":
            return None
        changes = variable.changes
        if variable.storage == "parameter":
            sources = [] if changes else self._arguments(variable)
        elif all(it.use == Use.WRITE for it in changes):
            assigned = [it.parent.children[1] for it in changes if it.parent]
            sources = [*filter(None, [variable.initial]), *assigned]
        else:
            return None
        values = {polynomial(it) for it in sources}
        value = values.pop() if len(values) == 1 else None
        return None if value is None or variable in value.atoms else value

    def _arguments(self, parameter: Variable) -> list[Node]:
        owner = next((it for it in self._unit.functions if parameter in it.parameters), None)
        if owner is None:
            return []
        from_end = owner.parameters.index(parameter) - len(owner.parameters)
        nodes = (it for function in self._unit.functions for it in function.body.walk())
        calls = (it for it in nodes if it.kind == Kind.CALL and it.callee is owner)
        return [it.children[from_end] for it in calls if len(it.children) >= len(owner.parameters)]
