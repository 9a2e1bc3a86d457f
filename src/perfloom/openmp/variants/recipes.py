"""The verdict on one loop, and the clauses of each kind of variant that it allows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Literal

from perfloom.openmp.frontend import Clause, Header, Kind, Node, Unit, Variable, perfect_nest
from perfloom.openmp.variants.aliases import Aliases
from perfloom.openmp.variants.dependence import require_independent
from perfloom.openmp.variants.existing import SHARING, existing, inner_directives
from perfloom.openmp.variants.form import collapsible, require_canonical
from perfloom.openmp.variants.kinds import Recipe, VariantKind
from perfloom.openmp.variants.maps import map_clauses
from perfloom.openmp.variants.obstacle import Obstacle
from perfloom.openmp.variants.region import Region, is_declared_within
from perfloom.openmp.variants.scalars import changed_scalars, scalar_clauses
from perfloom.openmp.variants.small_arrays import array_clauses


class SafeLoop:
    """Making one raises `Obstacle` unless the loop's iterations are independent, or the user says so."""

    def __init__(
        self, node: Node, unit: Unit, aliases: Aliases, lengths: Mapping[str, str], *, strict: bool
    ) -> None:
        self.node, self.unit = node, unit
        self._aliases, self.lengths, self._strict = aliases, lengths, strict
        self.existing = existing(node, unit)
        self.assumptions: list[str] = []
        self._copied: dict[Variable, Clause] = {}
        self.sharing = cache(self._sharing)
        self.sharing(1)

    @property
    def data(self) -> Literal["host", "device"]:
        """Where the loop finds its arrays today."""
        fields = (it for it in self.node.walk() if it.kind == Kind.MEMBER and it.type.category == "pointer")
        holders = {it.name for field in fields for it in field.walk()} & self._names("record")
        unmapped = (self._names("pointer") | holders) - self.existing.variables("map", *SHARING)
        is_resident = unmapped or self.existing.resident & (self._names("pointer", "array") | holders)
        return "device" if self.existing.is_offloaded and is_resident else "host"

    def _names(self, *categories: str) -> set[str]:
        used = (it.variable for it in self.node.walk() if it.variable and it.type.category in categories)
        return {it.name for it in used if not is_declared_within(it, self.node)}

    def recipe(self, kind: VariantKind) -> Recipe:
        if self.data == "device" and (kind.copies or not kind.on_gpu):
            raise Obstacle("the data is on the device")
        clauses = self.sharing(kind.collapse)
        recipe = self._offloaded(kind, clauses) if kind.on_gpu else Recipe(kind, clauses)
        return replace(recipe, is_simd=self.existing.is_simd)

    def _sharing(self, depth: int) -> tuple[Clause, ...]:
        loops = [self.node, collapsible(self.node)] if depth > 1 else [self.node]
        is_asserted = depth <= self.existing.asserted
        try:
            header = require_canonical(loops[-1])
            if not is_asserted:
                self._require_no_directives()
                self._prove(loops[-1], header)
        except Obstacle as obstacle:
            raise Obstacle(
                f"in the loop at line {loops[-1].line}, {obstacle}" if depth > 1 else str(obstacle)
            ) from None
        stated = self.existing.variables(*SHARING) | self.existing.per_thread
        if depth != max(self.existing.asserted, 1) and self.existing.variables("linear"):
            raise Obstacle("its `linear` clause holds only for the loops that its directive shares out")
        found_clauses = scalar_clauses(loops, self.unit, stated=stated, is_asserted=is_asserted)
        for last in (it for it in found_clauses if it.name == "lastprivate"):
            if not all((require_canonical(it).trips.with_macro_values().constant or 0) > 0 for it in loops):
                self._assume(
                    [f"it runs at least once, or else {', '.join(last.items)} is not needed after it"]
                )
        return (*self.existing.clauses, *found_clauses, *self._copied.values())

    def _prove(self, loop: Node, header: Header) -> None:
        scalar_clauses([loop], self.unit)
        own = [*changed_scalars(loop), header.variable]
        try:
            found = require_independent(loop, header, own, self._copied, self._aliases)
        except Obstacle:
            # Copies cost time, so they are the second choice.
            if loop is not self.node or not (copied := array_clauses(loop)):
                raise
            found, self._copied = require_independent(loop, header, own, copied, self._aliases), copied
        self._assume(found)

    def _require_no_directives(self) -> None:
        if inner := [
            it for it in inner_directives(self.node) if it.construct not in (("simd",), ("atomic",))
        ]:
            raise Obstacle(f"it holds the directive `{' '.join(inner[0].construct)}` (line {inner[0].line})")

    def _assume(self, assumptions: list[str]) -> None:
        if assumptions and self._strict:
            raise Obstacle(f"it is safe only if {' and '.join(assumptions)}")
        self.assumptions += [it for it in assumptions if it not in self.assumptions]

    def _offloaded(self, kind: VariantKind, clauses: tuple[Clause, ...]) -> Recipe:
        own, memory = self.existing, self._names("pointer", "array", "record")
        self._require_no_directives()
        if host_only := [it.name for it in clauses if it.name in ("linear", "copyin")]:
            raise Obstacle(f"a device has no `{host_only[0]}`")
        if any(it.name == "lastprivate" and it.modifiers for it in clauses):
            raise Obstacle("clang allows no `lastprivate(conditional: ...)` on teams")
        if own.per_thread:
            raise Obstacle(f"{min(own.per_thread)} is local to each of the host's threads")
        if summed := [it for it, clause in self._copied.items() if clause.name == "reduction"]:
            raise Obstacle(f"each of a GPU's threads would need a copy of {summed[0]}")
        if both := sorted(own.variables("firstprivate") & own.variables("lastprivate")):
            raise Obstacle(f"{both[0]} is both firstprivate and lastprivate, which teams do not allow")
        if not own.is_offloaded and (stale := sorted(own.resident & memory)):
            raise Obstacle(
                f"the loop works on the host's {stale[0]}, while the device holds a copy of its own"
            )
        shared = {name: it.name for it in clauses if it.name in SHARING for name in it.variables}
        results = [name for name, it in shared.items() if it in ("reduction", "lastprivate")]
        results = [it for it in results if it not in own.variables("map") | memory]
        # A region that the user offloads has the maps that it needs.
        maps = [it for it in clauses if it.name == "map"]
        if not own.is_offloaded:
            counters = {
                require_canonical(it).variable.name for it in perfect_nest(self.node)[: kind.collapse]
            }
            # A pointer that is private still leads to shared memory.
            settled = {*shared.keys() - self._names("pointer"), *counters, *own.variables("reduction")}
            maps = map_clauses(Region(self.node), self._aliases, self.lengths, settled)
        maps += [Clause("map", ("tofrom",), tuple(results))]
        mapped = {name for it in maps for name in it.variables}
        for variable in (it.variable for it in self.node.walk() if it.variable and it.name in mapped):
            if variable.is_register and variable.type.category != "pointer":
                raise Obstacle(f"{variable} is declared `register`, so it cannot be mapped")
        # Scalars stay with the loop's own directive, wherever the arrays are moved.
        moved = memory if self.data == "host" else set()
        kept, arrays = (tuple(_restricted(maps, moved, within=it)) for it in (False, True))
        return Recipe(kind, (*(it for it in clauses if it.name != "map"), *kept), arrays)


def _restricted(maps: list[Clause], names: set[str], *, within: bool) -> Iterator[Clause]:
    for clause in maps:
        named = zip(clause.items, clause.variables, strict=False)
        if items := tuple(item for item, name in named if (name in names) == within):
            yield replace(clause, items=items)
