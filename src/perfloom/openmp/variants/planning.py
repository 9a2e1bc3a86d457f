"""From a file to the variants of its loops."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Literal

from perfloom import store
from perfloom.errors import InputError, UsageError
from perfloom.openmp.frontend import Flags, Kind, Node, Unit, loop_header, nests, select_nest
from perfloom.openmp.frontend.loops import in_scop
from perfloom.openmp.frontend.tree import LOOPS
from perfloom.openmp.sizes import parse_with_sizes
from perfloom.openmp.variants.aliases import Aliases
from perfloom.openmp.variants.editing import directive_edits, edited
from perfloom.openmp.variants.kinds import Recipe, VariantKind, kinds_named
from perfloom.openmp.variants.obstacle import Obstacle
from perfloom.openmp.variants.recipes import SafeLoop
from perfloom.openmp.variants.reductions import require_no_feedback


@dataclass(frozen=True)
class Variant:
    line: int  # of its loop
    kind: str
    teams: int | None  # None leaves the number to the runtime
    threads: int | None
    directives: tuple[str, ...]

    @property
    def name(self) -> str:
        counts = (f"_{label}{n}" for label, n in (("teams", self.teams), ("threads", self.threads)) if n)
        return self.kind + "".join(counts)


@dataclass(frozen=True)
class LoopVerdict:
    function: str
    line: int
    counter: str | None
    safe: bool
    basis: Literal["proven", "assumed", "asserted"] | None = None  # asserted: by the user's directive
    reason: str | None = None  # why it is left alone
    assumptions: tuple[str, ...] = ()
    data: Literal["host", "device"] = "host"
    variants: tuple[Variant, ...] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)  # why it has no variant of a kind


@dataclass(frozen=True)
class Planned:
    verdict: LoopVerdict
    loop: SafeLoop
    recipes: Mapping[str, Recipe]


class Variants:
    """The verdicts on a file's loops, and the file as each variant has it."""

    def __init__(self, unit: Unit, loops: Sequence[LoopVerdict], planned: Sequence[Planned]) -> None:
        self.path, self.loops = unit.path, tuple(loops)
        self._unit, self._planned = unit, tuple(planned)

    def source(self, variants: Iterable[Variant]) -> bytes:
        """The file with these variants, of which each loop may have one."""
        loops = {id(it): each.loop for each in self._planned for it in each.verdict.variants}
        chosen = {loops[id(it)]: it.directives for it in variants}
        edits = (
            it
            for loop, lines in chosen.items()
            for it in directive_edits(loop.node, loop.existing.pragmas, lines)
        )
        return edited(self._unit.source, edits)

    def write(self, folder: str | os.PathLike[str]) -> dict[str, Path]:
        """A file for each kind and count. A loop that cannot be collapsed has the plain form in it."""
        by_name = [{it.name: it for it in loop.variants} for loop in self.loops]
        names = dict.fromkeys(name for it in by_name for name in it)
        paths = {it: Path(folder, f"{self.path.stem}_{it}{self.path.suffix}") for it in names}
        for path in paths.values():
            store.refuse_overwriting(path, [self.path])
        with store.together():
            for name, path in paths.items():
                chosen = (it.get(name) or it.get(name.replace("_collapse", "")) for it in by_name)
                write_file(path, self.source(filter(None, chosen)))
        return paths


def write_file(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError.from_os_error(path.parent, error) from None
    with store.atomic_writer(path) as stream:
        stream.write(content)


@dataclass(frozen=True)
class Choices:
    """Which loops, and which of their variants."""

    function: str | None = None
    line: int | None = None
    kinds: Sequence[str] = ()  # all by default
    teams: Sequence[int] = ()
    threads: Sequence[int] = ()  # of the CPU variants
    team_threads: Sequence[int] = ()  # of each team, in the GPU variants
    lengths: Mapping[str, str] = field(default_factory=dict)  # of arrays, as C expressions
    strict: bool = False  # a loop whose proof needs an assumption is left alone

    def __post_init__(self) -> None:
        kinds_named(self.kinds)
        if any(not 0 < it < 2**31 for it in (*self.teams, *self.threads, *self.team_threads)):
            raise UsageError("a number of teams or threads must be at least 1, and fit an int")

    def counts(self, kind: VariantKind) -> list[tuple[int | None, int | None]]:
        teams, threads = (self.teams, self.team_threads) if kind.on_gpu else ((), self.threads)
        return list(dict.fromkeys(product(teams or (None,), threads or (None,))))


def find_variants(
    path: str | os.PathLike[str],
    choices: Choices | None = None,
    *,
    flags: Flags | None = None,
    sizes: Mapping[str, int] | None = None,
) -> Variants:
    """Tests the loop at a line, or the nests of a function. Where one is not safe, it looks inside."""
    unit = parse_with_sizes(Path(path), flags or Flags(), sizes or {})
    return Variants(unit, *plan(unit, choices or Choices()))


def plan(unit: Unit, choices: Choices) -> tuple[list[LoopVerdict], list[Planned]]:
    aliases, verdicts, planned = Aliases(unit), [], []
    starts = _starts(unit, choices)
    pending = starts[::-1]
    names = {it.name for top in pending if top.function for it in top.function.body.walk() if it.variable}
    if unknown := [it for it in choices.lengths if it not in names]:
        raise InputError(unit.path, f"--length names {unknown[0]}, which the function does not use")
    while pending:
        node = pending.pop()
        try:
            loop = SafeLoop(node, unit, aliases, choices.lengths, strict=choices.strict)
            if not loop.existing.asserted and node not in starts:
                require_no_feedback(node, loop.sharing(1))
        except Obstacle as obstacle:
            verdicts.append(LoopVerdict(*_place(node), safe=False, reason=str(obstacle)))
            pending += list(_loops_in(node))[::-1]
        else:
            planned.append(_planned(loop, choices))
            verdicts.append(planned[-1].verdict)
    return verdicts, planned


def _starts(unit: Unit, choices: Choices) -> list[Node]:
    nest = select_nest(unit, choices.function, choices.line)
    assert nest.function
    if nest.function.path != unit.path:
        raise InputError(
            unit.path, f"{nest.function.name} is defined in {nest.function.path}; name that file"
        )
    if choices.line:
        return [nest]
    directed = [it for it in nest.function.body.walk() if any(pragma.is_loop for pragma in it.pragmas)]
    outermost = nests(nest.function)
    shared = [
        it for it in directed if it.kind in LOOPS and not any(above in directed for above in it.ancestors())
    ]
    shared = [it for it in shared if it.directive and it.directive.construct != ("simd",)]
    return shared or [it for it in outermost if in_scop(it)] or outermost


def _loops_in(loop: Node) -> Iterator[Node]:
    for node in loop.walk():
        around = next((it for it in node.ancestors() if it.kind in LOOPS), None)
        if node.kind in LOOPS and around is loop and not (node.kind == Kind.DO and node.in_macro):
            yield node


def _place(loop: Node) -> tuple[str, int, str | None]:
    header = loop_header(loop)
    return loop.function.name if loop.function else "", loop.line, header.variable.name if header else None


def _planned(loop: SafeLoop, choices: Choices) -> Planned:
    recipes, left_out = {}, {}
    for kind in kinds_named(choices.kinds):
        try:
            recipes[kind.name] = loop.recipe(kind)
        except Obstacle as obstacle:
            left_out[kind.name] = str(obstacle)
    variants = (
        Variant(loop.node.line, name, *counts, recipe.directives(*counts))
        for name, recipe in recipes.items()
        for counts in choices.counts(recipe.kind)
    )
    verdict = LoopVerdict(
        *_place(loop.node),
        safe=True,
        basis="asserted" if loop.existing.asserted else "assumed" if loop.assumptions else "proven",
        assumptions=tuple(loop.assumptions),
        data=loop.data,
        variants=tuple(variants),
        left_out=left_out,
    )
    return Planned(verdict, loop, recipes)
