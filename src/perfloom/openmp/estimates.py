"""Predicted times of one nest's variants, without a table."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from perfloom.errors import UsageError
from perfloom.openmp.cases import Cases, cases_of
from perfloom.openmp.cost.terms import TERMS
from perfloom.openmp.frontend import Flags, Node, Unit, select_nest
from perfloom.openmp.graph.bindings import Bindings
from perfloom.openmp.model import Model
from perfloom.openmp.model_file import load_model
from perfloom.openmp.sizes import parse_with_sizes


@dataclass(frozen=True)
class Launch:
    """How a nest is run. What is None comes from its directive, or else is the machine's usual choice."""

    variant: str  # cpu, gpu (the data is on the device) or gpu_mem (it is copied), or one with _collapse
    teams: int | None = None
    threads: int | None = None
    collapse: int | None = None
    # By default what the `map` clauses move, or without them all that the nest reads and writes.
    bytes_to: int | None = None
    bytes_from: int | None = None


@dataclass(frozen=True)
class Estimate:
    """For one run of the nest, in a program whose threads and device have started."""

    variant: str
    teams: int
    threads: int
    time_us: float
    low_us: float  # four of five measured times are meant to fall between these
    high_us: float
    terms_us: dict[str, float]  # the analytic model's share of it, largest first


@dataclass(frozen=True)
class Estimates:
    rows: list[Estimate]
    sizes: dict[str, int]  # all that mattered, given or not
    warnings: list[str]  # assumptions, and sizes far outside the training range


def estimate(
    path: str | os.PathLike[str],
    launches: Sequence[Launch | str],
    model: Model | str | os.PathLike[str],
    *,
    sizes: Mapping[str, int] | None = None,
    function: str | None = None,
    line: int | None = None,
    flags: Flags | None = None,
    text: str | bytes | None = None,
) -> Estimates:
    """The times of a nest in a file, or in `text`. `model` may be a file or the name of a preset."""
    unit = parse_with_sizes(Path(path), flags or Flags(), sizes or {}, text)
    return estimate_nest(unit, select_nest(unit, function, line), launches, model, sizes or {})


def estimate_nest(
    unit: Unit,
    nest: Node,
    launches: Sequence[Launch | str],
    model: Model | str | os.PathLike[str],
    sizes: Mapping[str, int],
) -> Estimates:
    """The nest may lie within other loops, and needs no directive. A variant's safety is not checked."""
    model = load_model(model)
    chosen = [Launch(it) if isinstance(it, str) else it for it in launches]
    if not chosen or not all(it.variant.startswith(("cpu", "gpu")) for it in chosen):
        raise UsageError("name at least one variant, and start each with cpu or gpu")
    bindings = Bindings(unit, sizes)
    given = [{name: value for name, value in vars(it).items() if value is not None} for it in chosen]
    parts = [cases_of(unit, nest, it["variant"], bindings, 1, it) for it in given]
    cases = model.machine.launched(Cases.concatenate(parts))
    found, costs = model.predict(cases), model.machine.costs(cases).tolist()
    rows = [
        Estimate(
            launch.variant,
            int(cases.teams[at]) if cases.on_gpu[at] else 1,
            int(cases.threads[at]),
            float(found.time_us[at]),
            float(found.low_us[at]),
            float(found.high_us[at]),
            {name: cost for cost, name in sorted(zip(costs[at], TERMS, strict=True), reverse=True) if cost},
        )
        for at, launch in enumerate(chosen)
    ]
    return Estimates(rows, bindings.sizes, [*bindings.warnings, *found.warnings])
