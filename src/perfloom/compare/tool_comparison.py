"""What each of several profilers recorded, and how far they agree."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple, TypeAlias

import polars as pl

from perfloom.compare.agreement import Agreement, agreement
from perfloom.compare.capture import size_on_disk
from perfloom.compare.common_form import CommonForm, labelled_kernels
from perfloom.compare.reference import EdgeScore, Reference, reference_edges, score
from perfloom.errors import InputError, UsageError
from perfloom.formats.detect import detect_all
from perfloom.formats.reading import read_found
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace, as_profile
from perfloom.model.units import format_share
from perfloom.names import MPI_PATTERN

Input: TypeAlias = Profile | Trace | str | os.PathLike[str]

_UNRELATED_BELOW = 0.5
# The parts of a trace that lie beside the file that names it.
_SIDE_FILES = {"otf2": ("", ".def"), "paraver": (".pcf", ".row")}


@dataclass(frozen=True)
class SlowNode:
    name: str
    call_path: tuple[str, ...]
    share: float


@dataclass(frozen=True)
class Tool:
    """`nodes` and `max_depth` are of the tree as it was read. Names and paths are canonical."""

    name: str
    path: str | None
    format: str | None
    size_bytes: int | None
    metric: str
    unit: str | None
    total: float
    nodes: int
    max_depth: int  # a root has depth 0
    functions: int
    unnamed_share: float
    source_files: int
    source_lines: int
    modules: int
    mpi_calls: tuple[str, ...]
    ranks: int
    counts_calls: bool
    estimated: bool
    hot_path: tuple[str, ...]
    slowest: tuple[SlowNode, ...]
    reference: EdgeScore | None


@dataclass(frozen=True)
class ToolComparison:
    tools: tuple[Tool, ...]
    agreement: tuple[Agreement, ...]  # its `a` and `b` are names of tools
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<ToolComparison of {', '.join(tool.name for tool in self.tools)}>"


class _Read(NamedTuple):
    data: Profile | Trace
    profile: Profile


class Examined(NamedTuple):
    tool: Tool
    form: CommonForm
    warnings: tuple[str, ...]


def tools(
    inputs: Iterable[Input] | Mapping[str, Input],
    *,
    metric: str | None = None,
    reference: Reference | None = None,
    slowest: int = 5,
) -> ToolComparison:
    """Compares profiles or traces of one program. They are named by their paths, or by a mapping's keys.

    Those that lack `metric` keep their default. `reference` is a profile, a file or list of caller and callee
    pairs, or a path to either.
    """
    check_slowest(slowest)
    edges = None if reference is None else reference_edges(reference)
    read = _named_inputs(inputs)
    profiles = {name: each.profile for name, each in read.items()}
    if metric is not None and not any(_has(profile, metric) for profile in profiles.values()):
        next(iter(profiles.values())).metric(metric)
    labelled = labelled_kernels(each.data for each in read.values())
    examined = [
        examine(name, each, metric, edges, slowest, _size(each), labelled) for name, each in profiles.items()
    ]
    return compared([examined], slowest)


def check_slowest(slowest: int) -> None:
    if slowest < 1:
        raise UsageError(f"the number of slowest nodes must be at least 1, not {slowest}")


def examine(
    name: str,
    profile: Profile,
    metric: str | None,
    edges: pl.DataFrame | None,
    slowest: int,
    size_bytes: int | None,
    labelled: Mapping[str, str],
) -> Examined:
    warnings = list(profile.warnings)
    if metric is not None and not _has(profile, metric):
        warnings.append(f"it has no metric {metric!r}, so {profile.default_metric.name!r} is used")
        metric = None
    try:
        found = profile.additive_metric(metric, "a comparison")
        form = CommonForm.of(profile, found, labelled)
    except UsageError as error:
        raise InputError(name, str(error)) from error
    if not form.share.any():
        warnings.append(f"all of {found.name!r} is zero; the run may be too short for this tool")
    frames = profile.tree.frames
    tool = Tool(
        name=name,
        path=profile.path,
        format=profile.format,
        size_bytes=size_bytes,
        metric=found.name,
        unit=found.unit,
        total=profile.total(found),
        nodes=len(profile.tree),
        max_depth=int(profile.tree.depth.max(initial=0)),
        functions=len(form.functions),
        unnamed_share=min(float(form.share[~form.is_named].sum()), 1.0),
        source_files=frames["file"].drop_nulls().n_unique(),
        source_lines=frames.filter(pl.col("line") > 0).n_unique(["file", "line"]),
        modules=frames["module"].drop_nulls().n_unique(),
        mpi_calls=tuple(form.functions.filter(form.functions.str.contains(MPI_PATTERN)).sort()),
        ranks=profile.ranks,
        counts_calls=_has(profile, "calls") or _has(profile, "visits"),
        estimated=profile.estimated,
        hot_path=form.hot_path,
        slowest=tuple(
            SlowNode(form.tree.names[node], form.path(node), float(form.share[node]))
            for node in form.slowest(slowest)
        ),
        reference=None if edges is None else score(form, edges.select(pl.all().replace(dict(labelled)))),
    )
    return Examined(tool, form, tuple(f"{name}: {warning}" for warning in warnings))


def compared(groups: Iterable[Sequence[Examined]], slowest: int) -> ToolComparison:
    """Tools are paired only within their group."""
    examined: list[Examined] = []
    pairs: list[Agreement] = []
    for group in groups:
        examined += group
        for a, b in combinations(group, 2):
            pairs.append(agreement((a.tool.name, b.tool.name), a.form, b.form, slowest))
    warnings = [warning for each in examined for warning in each.warnings]
    kinds = {each.tool.unit or f"{each.tool.metric} of unknown unit" for each in examined}
    if len(kinds) > 1:
        warnings.append(f"the units differ ({', '.join(sorted(kinds))}), so costs are compared as shares")
    return ToolComparison(
        tuple(each.tool for each in examined), tuple(pairs), (*warnings, *_unrelated(pairs))
    )


def _unrelated(pairs: Sequence[Agreement]) -> list[str]:
    """One warning, about the worst pair."""
    measured = [pair for pair in pairs if pair.cost_overlap is not None]
    poor = [pair for pair in measured if min(pair.matched_a, pair.matched_b) < _UNRELATED_BELOW]
    if not poor:
        return []
    worst = min(poor, key=lambda pair: pair.matched_a + pair.matched_b)
    shares = f"{format_share(worst.matched_a)} of {worst.a} and {format_share(worst.matched_b)} of {worst.b}"
    more = f" (under half in {len(poor)} of the {len(pairs)} pairs)" * (len(poor) > 1)
    return [f"only {shares} match{more}; they may be of unrelated programs, or record different things"]


def _has(profile: Profile, metric: str) -> bool:
    return any(metric in (each.name, *each.aliases) for each in profile.metrics)


def _size(profile: Profile) -> int | None:
    if profile.path is None or not (path := Path(profile.path)).exists():
        return None
    suffixes = _SIDE_FILES.get(profile.format or "", ()) if path.is_file() else ()
    return sum(map(size_on_disk, {path, *(path.with_suffix(suffix) for suffix in suffixes)}))


def _named_inputs(inputs: Iterable[Input] | Mapping[str, Input]) -> dict[str, _Read]:
    if isinstance(inputs, Profile | Trace | str | os.PathLike):
        inputs = [inputs]
    given = inputs.items() if isinstance(inputs, Mapping) else [(None, each) for each in inputs]
    named: dict[str, _Read] = {}
    seen: Counter[str] = Counter()
    for key, each in given:
        found = _read(each)
        for read in found:
            name = (key if len(found) == 1 else None) or read.profile.path or f"profile {len(named) + 1}"
            seen[name] += 1
            named[f"{name} ({seen[name]})" if seen[name] > 1 else name] = read
    if not named:
        raise UsageError("a comparison needs at least one profile")
    return named


def _read(given: Input) -> list[_Read]:
    """A folder with one measurement keeps the path by which it was given."""
    if isinstance(given, Profile | Trace):
        return [_Read(given, as_profile(given))]
    read = []
    for found in detect_all(Path(given)):
        if isinstance(found, InputError):
            raise found
        read.append(_Read(data := read_found(found), as_profile(data)))
    if len(read) > 1:
        return read
    data, profile = read[0]
    return [_Read(data, replace(profile, origin=replace(profile.origin, path=os.fspath(given))))]
