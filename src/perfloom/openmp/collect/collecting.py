"""Times the variants of kernels over sizes, into a table that `train` reads."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from perfloom import progress
from perfloom.errors import InputError
from perfloom.openmp.collect.bench import Bench, Workshop, workshop
from perfloom.openmp.collect.runs import Row, Runs
from perfloom.openmp.collect.toolchain import Toolchain, load_warnings, usable_cpus
from perfloom.openmp.frontend import Flags
from perfloom.openmp.sizes import parse_with_sizes
from perfloom.openmp.variants.kinds import KINDS
from perfloom.openmp.variants.obstacle import Obstacle
from perfloom.openmp.variants.planning import Choices, Planned, Variant, plan
from perfloom.openmp.variants.rewriting import Rewritten
from perfloom.text import valid_text


@dataclass(frozen=True)
class Kernel:
    path: str | os.PathLike[str]
    sizes: Sequence[Mapping[str, int]] = ({},)
    function: str | None = None


@dataclass(frozen=True)
class Unmeasured:
    path: str
    line: int
    variant: str | None  # None for all of the loop's
    sizes: Mapping[str, int]
    status: str  # left_alone, or as a `Measurement` has it
    cause: str


@dataclass
class Collection:
    table: str
    sources: str
    rows: int = 0
    measured: int = 0
    resumed: int = 0  # the rows that the table had already
    header_folders: list[str] = field(default_factory=list)  # which the copies in `sources` need as -I
    warnings: list[str] = field(default_factory=load_warnings)
    unmeasured: list[Unmeasured] = field(default_factory=list)


def collect_times(
    kernels: Sequence[Kernel],
    table: str | os.PathLike[str],
    choices: Choices | None = None,
    toolchain: Toolchain | None = None,
    *,
    sources: str | os.PathLike[str] | None = None,
    flags: Flags | None = None,
) -> Collection:
    """Adds the rows that the table lacks. Each variant's source goes into `sources`, by default beside it."""
    table = Path(table)
    folder = Path(sources) if sources else table.with_name(f"{table.name.partition('.')[0]}_sources")
    apps = Counter(_app(Path(it.path)) for it in kernels)
    if twice := next((it for it in kernels if apps[_app(Path(it.path))] > 1), None):
        raise InputError(twice.path, "has the name of another kernel's file")
    result, runs = Collection(str(table), str(folder)), Runs(table, folder)
    # The smallest sizes of all kernels come first, so that a table that is cut short has them all.
    steps = sorted(
        ((at, kernel) for kernel in kernels for at in range(len(kernel.sizes))), key=lambda it: it[0]
    )
    with workshop(toolchain or Toolchain()) as shop:
        collector = _Collector(shop, runs, result, flags or Flags())
        for at, kernel in progress.track(steps, len(steps), "Measuring"):
            own = choices or Choices()
            collector.visit(
                Path(kernel.path), kernel.sizes[at], replace(own, function=kernel.function or own.function)
            )
    result.rows = len(runs)
    return result


def _app(path: Path) -> str:
    return re.sub(r"^\W+", "", valid_text(path.stem)) or "kernel"


class _Collector:
    def __init__(self, shop: Workshop, runs: Runs, result: Collection, flags: Flags) -> None:
        self._shop, self._runs, self._result, self._flags = shop, runs, result, flags

    def visit(self, path: Path, sizes: Mapping[str, int], choices: Choices) -> None:
        unit = parse_with_sizes(path, self._flags, sizes)
        verdicts, loops = plan(unit, choices)
        if (
            re.search(rb'#\s*include\s*"', unit.source)
            and str(path.parent) not in self._result.header_folders
        ):
            self._result.header_folders.append(str(path.parent))
        if not any(it.verdict.variants for it in loops):
            self._result.unmeasured += (
                Unmeasured(
                    str(path),
                    it.line,
                    None,
                    sizes,
                    "left_alone",
                    it.reason or next(iter(it.left_out.values())),
                )
                for it in verdicts
            )
        for planned in loops:
            try:
                require_sizes_act(planned, sizes)
                if done := list(self._measure(planned, sizes)):
                    self._runs.add(done)
            except Obstacle as obstacle:
                self._result.unmeasured.append(
                    Unmeasured(str(path), planned.verdict.line, None, sizes, "failed", str(obstacle))
                )

    def _measure(self, planned: Planned, sizes: Mapping[str, int]) -> Iterator[tuple[Row, bytes]]:
        bench, unit = None, planned.loop.unit
        for variant in planned.verdict.variants:
            rewritten = Rewritten(planned.loop, planned.recipes[variant.kind].directives())
            row = self._row(planned, variant, rewritten, sizes)
            if self._runs.has(row, rewritten.source):
                self._result.resumed += 1
                continue
            if KINDS[variant.kind].on_gpu and (cause := self._shop.missing_device(unit.language)):
                self._result.unmeasured.append(
                    Unmeasured(str(unit.path), variant.line, variant.name, sizes, "no_gpu", cause)
                )
                continue
            bench = bench or Bench(self._shop, planned, self._flags, sizes)
            found = bench.measure(variant)
            if found.time_us is None:
                self._result.unmeasured.append(
                    Unmeasured(
                        str(unit.path), variant.line, variant.name, sizes, found.status, found.cause or ""
                    )
                )
                continue
            self._result.measured += 1
            moved = rewritten.mapped_bytes(self._flags, sizes) if KINDS[variant.kind].copies else (0, 0)
            counted = dict(zip(("bytes_to", "bytes_from"), map(str, moved or ("", "")), strict=True))
            yield {**row, **counted, "runtime_us": f"{found.time_us:.6g}"}, rewritten.source

    def _row(self, planned: Planned, variant: Variant, rewritten: Rewritten, sizes: Mapping[str, int]) -> Row:
        unit, kind = planned.loop.unit, KINDS[variant.kind]
        app = _app(unit.path)
        return {
            "app": app,
            "source_file": f"{app}/{app}_{variant.line}_{kind.name}{unit.path.suffix}",
            "function": planned.verdict.function,
            "variant": kind.name,
            "collapse": str(kind.collapse),
            "teams": str(variant.teams or "") if kind.on_gpu else "1",
            "threads": str(variant.threads or ("" if kind.on_gpu else usable_cpus())),
            "sizes": ";".join(f"{name}={it}" for name, it in sizes.items()),
            "line": str(rewritten.line),
            "starts_runtime": "0",
            "compiler": shlex.join(self._shop.toolchain.command(unit.language, on_gpu=kind.on_gpu)),
        }


def require_sizes_act(planned: Planned, sizes: Mapping[str, int]) -> None:
    """A time must not be recorded under a size that the program does not take."""
    unit, function = planned.loop.unit, planned.loop.node.function
    assert function
    is_driven = not any(it.name == "main" for it in unit.functions)
    for name, value in sizes.items():
        if name in unit.macros.definitions and unit.macros.value(name) not in (
            value,
            None if value < 0 else value,
        ):
            raise Obstacle(f"the source defines {name} itself; put that under #ifndef {name}")
        is_parameter = is_driven and any(it.name == name for it in function.parameters)
        if name not in unit.macros.definitions and not is_parameter:
            raise Obstacle(f"{name} is no macro, so it cannot be set in a program with a main of its own")
