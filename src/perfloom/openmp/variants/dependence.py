"""Whether two iterations of a loop may touch the same memory, with one of them writing."""

from collections.abc import Collection, Iterator
from functools import cache
from itertools import combinations_with_replacement

from perfloom.openmp.frontend import Header, Macro, Node, Polynomial, Variable, polynomial
from perfloom.openmp.frontend.symbolic import Atom
from perfloom.openmp.variants.aliases import Aliases, Overlap
from perfloom.openmp.variants.bounds import highest, lowest
from perfloom.openmp.variants.constraints import System
from perfloom.openmp.variants.obstacle import Obstacle, quote
from perfloom.openmp.variants.references import Reference, Subscript, follows_pointer, references
from perfloom.openmp.variants.region import Region, is_reachable


def require_independent(
    loop: Node, header: Header, own: Collection[Variable], copied: Collection[Variable], aliases: Aliases
) -> list[str]:
    """Returns what the proof assumes. Each thread has a copy of the `own` scalars and the `copied` arrays."""
    test = _Test(loop, header, aliases)
    distinct: dict[object, Reference] = {}
    for each in references(test.region):
        if each.base in own and each.is_in_call and each.origin.function is not loop.function:
            raise Obstacle(f"{quote(each.node)} uses {each.base}, which the loop changes")
        if each.steps or each.base is None or is_reachable(each.base) or each.base not in own:
            where = test.region.facts(each.node) if each.steps else None
            distinct.setdefault((each.base or each.origin, each.steps, each.writes, where), each)
    for a, b in combinations_with_replacement(sorted(distinct.values(), key=lambda it: not it.writes), 2):
        if a.base is b.base and a.base in copied and a.steps:
            continue
        if a.writes and not (a.base in own and a.base is b.base and not (a.is_in_call or b.is_in_call)):
            test.compare(a, b)
    return list(test.assumptions())


def overlap(a: Reference, b: Reference, aliases: Aliases) -> Overlap:
    restricted = any(it.base and it.base.type.restrict and it.steps for it in (a, b))
    one, other = ((it.origin, it.is_in_call and it.origin.type.category == "pointer") for it in (a, b))
    return aliases.overlap(one, other, restricted=restricted)


class _Test:
    def __init__(self, loop: Node, header: Header, aliases: Aliases) -> None:
        self.region = Region(loop)
        self._header, self._aliases = header, aliases
        self._apart: dict[str, dict[str, None]] = {}
        self._rows: dict[str, None] = {}
        self._macros: set[Macro] = set()
        # Unrolled code has thousands of pairs, which differ only in constant subscripts.
        self._require_rows = cache(self._check_rows)
        self._is_carried = cache(self._may_carry)

    def assumptions(self) -> Iterator[str]:
        for written, others in self._apart.items():
            yield f"{written} does not overlap {', '.join(others)}"
        yield from (f"the rows of {name} do not overlap" for name in self._rows)
        yield from sorted(f"{it.name} is {it.value}" for it in self._macros)

    def compare(self, write: Reference, other: Reference) -> None:
        if write.base is None:
            raise Obstacle(f"the place that {quote(write.node)} writes cannot be told")
        if write.base is not other.base:
            self._require_apart(write, other)
            return
        pairs: list[tuple[Subscript, Subscript]] = []
        for at, (a, b) in enumerate(zip(write.steps, other.steps, strict=False)):
            if isinstance(a, Subscript) and isinstance(b, Subscript):
                pairs.append((a, b))
            elif a != b:  # two fields, which are apart unless they are pointers
                if follows_pointer(write.steps[at:]) or follows_pointer(other.steps[at:]):
                    self._require_apart(write, other)
                return
        if follows_pointer(other.steps[len(write.steps) :]):
            raise Obstacle(f"{quote(write.node)} changes where {quote(other.node)} is")
        if not follows_pointer(write.steps[len(other.steps) :]):
            self._compare_subscripts(write, other, pairs)

    def _require_apart(self, write: Reference, other: Reference) -> None:
        if not any(
            it.base is None or it.base.type.reference or follows_pointer(it.steps) for it in (write, other)
        ):
            return
        if any(it.base and not it.steps and not is_reachable(it.base) for it in (write, other)):
            return
        found = overlap(write, other, self._aliases)
        if found == Overlap.SHOWN:
            raise Obstacle(f"{quote(write.node)} and {quote(other.node)} may be the same memory")
        kinds = {(it.type.category, it.type.size) for it in (write, other)}
        may_alias = len(kinds) == 1 or any(size == 1 or category == "record" for category, size in kinds)
        if found == Overlap.NOT_SHOWN and may_alias:
            name, other_name = _name(write), _name(other)
            if name not in self._apart.get(other_name, ()):
                self._apart.setdefault(name, {})[other_name] = None

    def _compare_subscripts(
        self, write: Reference, other: Reference, pairs: list[tuple[Subscript, Subscript]]
    ) -> None:
        for each in (write, other):
            self._require_rows(each)
        known = [(a.value, b.value) for a, b in pairs if a.value is not None and b.value is not None]
        if any(a != b and None not in (a.constant, b.constant) for a, b in known):
            return
        system = self._meeting(
            write.node, other.node, [it for it in known if it[0].constant is None or it[1].constant is None]
        )
        macros = {it for it in system.atoms if isinstance(it, Macro)}
        if not self._is_carried(system):
            return
        if macros and not self._is_carried(system.substitute({it: Polynomial.of(it.value) for it in macros})):
            self._macros |= macros
            return
        if len(known) < len(pairs):
            vague = write if any(it.value is None for it in write.subscripts) else other
            if vague.is_in_call:
                raise Obstacle(f"two iterations may meet in what {quote(vague.node)} reads and writes")
            raise Obstacle(
                f"the subscript in {quote(vague.node)} depends on data, so two iterations may meet there"
            )
        if write is other:
            raise Obstacle(f"several iterations may write {quote(write.node)}")
        verb = "writes" if other.writes else "reads"
        raise Obstacle(
            f"one iteration may write {quote(write.node)} where another {verb} {quote(other.node)}"
        )

    def _meeting(self, first: Node, second: Node, subscripts: list[tuple[Polynomial, Polynomial]]) -> System:
        """The second access has counters of its own."""
        theirs = self.region.facts(second)
        atoms = {self._header.variable, *theirs.atoms, *(it for _, b in subscripts for it in b.atoms)}
        renamed: dict[Atom, Polynomial] = {
            it: Polynomial.of(("other", it)) for it in atoms if self.region.varies(it)
        }
        theirs = theirs.substitute(renamed)
        same_place = (a - b.substitute(renamed) for a, b in subscripts)
        return self.region.facts(first).given(*theirs.at_least_zero, zero=(*theirs.zero, *same_place))

    def _may_carry(self, system: System) -> bool:
        header = self._header
        gap = Polynomial.of(header.variable) - Polynomial.of(("other", header.variable))
        stride = -header.step if header.counts_down else header.step
        # The step stays a symbol only while the rest of the system has it as one.
        stride = stride if stride.atoms <= system.atoms else Polynomial.of(1)
        counters = [it for it in system.atoms if isinstance(it, tuple) or self.region.varies(it)]
        return any(system.given(it - 1, it - stride).is_feasible_by_cases(counters) for it in (gap, -gap))

    def _check_rows(self, reference: Reference) -> None:
        """Subscripts are compared one by one, which is right only if the rows are apart."""
        assert reference.base
        subscripts = reference.subscripts
        for at, subscript in enumerate(subscripts[1:], start=1):
            if not subscript.through_pointer:
                is_direct = reference.steps[: at + 1] == tuple(subscripts[: at + 1])
                extent = reference.base.extents[at] if is_direct else None
                if subscript.value is not None and self._leaves(subscript.value, extent, reference.node):
                    raise Obstacle(f"{quote(reference.node)} runs out of its row, into another")
            elif any(it.value != 0 for it in subscripts[:at]) and "std::" not in reference.base.type.spelling:
                if not subscript.is_spelled or self._aliases.repeats_rows(reference.origin):
                    raise Obstacle(f"the pointers that {quote(reference.node)} follows may be equal")
                self._rows[_name(reference)] = None

    def _leaves(self, value: Polynomial, extent: Node | None, at: Node) -> bool:
        """Only where the source shows it. C leaves it undefined, but it works."""
        low, high = lowest(value, at, self.region), highest(value, at, self.region)
        length = polynomial(extent) if extent else None
        margins = [low, length - high - 1 if length is not None and high is not None else None]
        return any((it.with_macro_values().constant or 0) < 0 for it in margins if it is not None)


def _name(reference: Reference) -> str:
    if reference.base is None:
        return " ".join(reference.origin.text.split())
    pointers = [
        at for at, it in enumerate(reference.steps) if isinstance(it, Subscript) and it.through_pointer
    ]
    fields = [it for it in reference.steps[: max(pointers, default=0)] if isinstance(it, str)]
    return ".".join([reference.base.name, *fields])
