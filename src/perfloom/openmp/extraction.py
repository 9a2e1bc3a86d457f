"""From a table and its sources to cases. Each file is parsed once, whatever the number of sizes."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from perfloom import parallel
from perfloom.errors import InputError
from perfloom.openmp.cases import Cases, cases_of
from perfloom.openmp.cost.startup import Program
from perfloom.openmp.frontend import Flags, Unit, parse, select_nest
from perfloom.openmp.graph.bindings import Bindings, size_hint
from perfloom.openmp.sizes import parse_with_sizes, read_sizes
from perfloom.openmp.table import Table

_Sizes = tuple[tuple[str, int], ...]
_GROUP = ("source_file", "function", "variant", "collapse", "line", "names")


def extract(
    table: Table, sources: str | os.PathLike[str], flags: Flags | None = None
) -> tuple[Cases, list[str]]:
    """The cases in the table's order, and the assumptions that were made."""
    if not Path(sources).is_dir():
        raise InputError(sources, "is no folder")
    extractor = _Extractor(Path(sources), flags or Flags())
    sizes = {text: read_sizes(text) for text in table.rows["sizes"].unique()}
    names = pl.col("sizes").replace_strict({text: " ".join(sorted(it)) for text, it in sizes.items()})
    groups = table.rows.with_row_index("row").with_columns(names=names).partition_by(*_GROUP)
    tasks = [(group, pl.DataFrame([sizes[it] or {"": 0} for it in group["sizes"]])) for group in groups]
    # libclang releases the GIL, so the files are parsed ahead in threads.
    firsts = {
        extractor.path(group): tuple(values.row(0, named=True).items()) for group, values in tasks[::-1]
    }
    parsed = parallel.map_ordered(lambda it: extractor.parse(*it), list(firsts.items())[::-1], "Parsing")
    extractor.units = {unit.path: (firsts[unit.path], unit) for unit in parsed}
    parts = [part for task in tasks for part in extractor.parts(*task)]
    order = np.argsort(np.concatenate([rows["row"].to_numpy() for rows, _ in parts]))
    return Cases.concatenate([cases for _, cases in parts]).take(order), list(extractor.assumptions)


class _Extractor:
    def __init__(self, folder: Path, flags: Flags) -> None:
        self._folder, self._flags = folder, flags
        self.units: dict[Path, tuple[_Sizes, Unit]] = {}
        self.assumptions: dict[str, None] = {}
        self._program = cache(lambda folder: Program(folder, cache(self._sibling)))

    def path(self, group: pl.DataFrame) -> Path:
        return self._folder / str(group["source_file"][0])

    def parse(self, path: Path, sizes: _Sizes) -> Unit:
        known_sizes, known = self.units.get(path, (None, None))
        return known if known and known_sizes == sizes else parse_with_sizes(path, self._flags, dict(sizes))

    def _sibling(self, path: Path) -> Unit:
        """Only the order of its calls and directives is needed, so it need not compile here."""
        return self.units[path][1] if path in self.units else parse(path, self._flags, strict=False)

    def parts(self, group: pl.DataFrame, sizes: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, Cases]]:
        """One for the group, unless a size acts on the source before clang's tree can keep it as a symbol."""
        unit = self._unit(group, sizes[0])
        cases, used = self._cases(unit, group, sizes)
        varying = [it.name for it in sizes if it.n_unique() > 1]
        tested = unit.macros.reached_from(unit.macros.tested)
        hidden = [name for name in varying if name in tested]
        if unused := [name for name in varying if name not in used]:  # perhaps folded into a sizeof
            other = [
                int(np.argmax((sizes.select(unused).to_numpy() != sizes.select(unused).row(0)).sum(axis=1)))
            ]
            probe, _ = self._cases(self._unit(group, sizes[other]), group[other], sizes[other])
            hidden += (
                [] if np.allclose(probe.weights.sum(), cases.weights[other].sum(), rtol=0.02) else unused
            )
        if not hidden:
            yield group, cases
            return
        for part in sizes.with_row_index("@").partition_by(*dict.fromkeys(hidden)):
            rows, own = group[part["@"]], part.drop("@")
            yield rows, self._cases(self._unit(group, own[0]), rows, own)[0]

    def _unit(self, group: pl.DataFrame, sizes: pl.DataFrame) -> Unit:
        return self.parse(self.path(group), tuple(sizes.row(0, named=True).items()))

    def _cases(self, unit: Unit, group: pl.DataFrame, sizes: pl.DataFrame) -> tuple[Cases, set[str]]:
        first = group.row(0, named=True)
        line, collapse = (int(first[name]) if first[name] >= 1 else None for name in ("line", "collapse"))
        nest = select_nest(unit, first["function"], line)
        bindings = Bindings(unit, {it.name: it.to_numpy() for it in sizes})
        given = {name: group[name].to_numpy() for name in ("teams", "threads", "bytes_to", "bytes_from")}
        cases = cases_of(unit, nest, first["variant"], bindings, len(group), {**given, "collapse": collapse})
        is_first = self._program(unit.path.parent).starts_runtime(unit, nest, on_device=bool(cases.on_gpu[0]))
        directed = (
            [it for it in nest.function.body.walk() if it.directive and it.directive.is_loop]
            if nest.function
            else []
        )
        if line is None and not all(it.is_within(nest) for it in directed):
            self.assumptions[
                f"{first['source_file']}: {first['function']} has several parallel loops, and that at line "
                f"{nest.line} is taken; a column `line` chooses another"
            ] = None
        for name, assumption in bindings.assumptions.items():
            advice = assumption.replace(size_hint(name), f"add {name}=N to the sizes")
            self.assumptions[f"{first['source_file']}: {advice}"] = None
        stated = group["starts_runtime"].fill_nan(float(is_first)).to_numpy() > 0
        return replace(cases, starts_runtime=stated), set(bindings.used)
