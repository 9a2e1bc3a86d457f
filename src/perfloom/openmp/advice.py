"""Ranks each loop's variants by predicted time, perhaps measures the best few, and makes the patch."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from perfloom import progress
from perfloom.errors import InputError
from perfloom.openmp.collect.bench import Bench, Measurement, Workshop, workshop
from perfloom.openmp.collect.collecting import require_sizes_act
from perfloom.openmp.collect.toolchain import Toolchain, load_warnings
from perfloom.openmp.estimates import Launch, estimate_nest
from perfloom.openmp.first_use import has_gpu, nearest_preset
from perfloom.openmp.frontend import Flags
from perfloom.openmp.graph.bindings import UNUSED
from perfloom.openmp.model import Model
from perfloom.openmp.model_file import load_model
from perfloom.openmp.sizes import parse_with_sizes
from perfloom.openmp.variants.editing import directive_edits, edited, unified_diff
from perfloom.openmp.variants.kinds import KINDS
from perfloom.openmp.variants.obstacle import Obstacle
from perfloom.openmp.variants.planning import Choices, LoopVerdict, Planned, Variant, plan, write_file
from perfloom.openmp.variants.rewriting import Rewritten

SERIAL = "serial"
_COSTS_OF_THREADS = ("cpu_fork", "cpu_thread_start", "cpu_reduction")


@dataclass(frozen=True)
class Candidate:
    variant: Variant  # of the kind "serial" for the loop as it is
    predicted_us: float  # for one entry of the loop
    low_us: float  # four of five measured times are meant to fall between these
    high_us: float
    measured: Measurement | None = None


@dataclass(frozen=True)
class LoopAdvice:
    verdict: LoopVerdict
    ranking: tuple[Candidate, ...] = ()  # what was timed comes first
    chosen: Variant | None = None


@dataclass(frozen=True)
class Advice:
    path: Path
    model: str
    sizes: Mapping[str, int]
    loops: tuple[LoopAdvice, ...]
    warnings: tuple[str, ...]
    before: bytes
    after: bytes

    @property
    def patch(self) -> bytes:
        return unified_diff(self.path, self.before, self.after)

    def apply(self) -> None:
        """Nothing else changes the user's file."""
        try:
            has_changed = self.path.read_bytes() != self.before
        except OSError as error:
            raise InputError.from_os_error(self.path, error) from None
        if has_changed:
            raise InputError(self.path, "has changed since it was read, so it is left as it is")
        if not (os.access(self.path, os.W_OK) and self.path.stat().st_mode & 0o222):
            raise InputError(self.path, "is read-only, so it is left as it is")
        if self.after != self.before:
            write_file(self.path, self.after)


def advise(
    path: str | os.PathLike[str],
    choices: Choices | None = None,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    sizes: Mapping[str, int] | None = None,
    data: Literal["host", "device"] | None = None,
    measure: int = 0,
    toolchain: Toolchain | None = None,
    flags: Flags | None = None,
) -> Advice:
    """Without `model`, the nearest preset serves. `data` says where the arrays start."""
    path, choices, toolchain = Path(path), choices or Choices(), toolchain or Toolchain()
    flags, sizes = flags or Flags(), sizes or {}
    unit = parse_with_sizes(path, flags, sizes)
    verdicts, loops = plan(unit, choices)
    if data == "host" and (resident := next((it for it in verdicts if it.data == "device"), None)):
        raise InputError(
            f"{path}:{resident.line}", "its directives keep the data on the device, not on the host"
        )
    asks_gpu = data == "device" or toolchain.offload or any(KINDS[it].on_gpu for it in choices.kinds)
    asks_gpu = bool(
        asks_gpu
        or choices.teams
        or choices.team_threads
        or any(it.loop.existing.is_offloaded for it in loops)
    )
    adviser = _Adviser(model, sizes, flags, asks_gpu=asks_gpu)
    advised = {id(it.verdict): adviser.rank(it, data or it.verdict.data) for it in loops}
    if measure and loops:
        adviser.warnings += load_warnings()
        with workshop(toolchain) as shop:
            for each in progress.track(loops, len(loops), "Measuring"):
                advised[id(each.verdict)] = adviser.decide(advised[id(each.verdict)], each, shop, measure)
    chosen = [
        (it.loop, best) for it in loops if (best := advised[id(it.verdict)].chosen) and best.kind != SERIAL
    ]
    edits = [
        it
        for loop, best in chosen
        for it in directive_edits(loop.node, loop.existing.pragmas, best.directives)
    ]
    return Advice(
        path,
        adviser.model.description,
        adviser.used,
        tuple(advised.get(id(it), LoopAdvice(it)) for it in verdicts),
        tuple(it for it in dict.fromkeys(adviser.warnings) if it not in map(UNUSED.format, adviser.used)),
        unit.source,
        edited(unit.source, edits),
    )


class _Adviser:
    def __init__(
        self,
        model: Model | str | os.PathLike[str] | None,
        sizes: Mapping[str, int],
        flags: Flags,
        *,
        asks_gpu: bool,
    ) -> None:
        self._sizes, self._flags = sizes, flags
        self.used: dict[str, int] = {}
        self.warnings: list[str] = []
        if model is None:
            with_gpu = asks_gpu or has_gpu()
            name, self.model = nearest_preset(with_gpu=with_gpu)
            self._no_gpu = None if with_gpu else "this machine has no GPU; name one that has with --model"
            self.warnings.append(
                f"times are from the preset {name}; `omp collect` and `omp train` model this machine"
            )
        else:
            self.model = load_model(model)
            self._no_gpu = None if asks_gpu or "gpu" in self.model.experience else "the model has seen no GPU"

    def rank(self, planned: Planned, data: Literal["host", "device"]) -> LoopAdvice:
        verdict = planned.verdict
        candidates: list[Candidate] = []
        left_out = {
            **verdict.left_out,
            **{it: why for it in planned.recipes if (why := self._excuse(it, data))},
        }
        for kind in (it for it in planned.recipes if it not in left_out):
            variants = [it for it in verdict.variants if it.kind == kind]
            launches = [Launch(kind, it.teams, it.threads, KINDS[kind].collapse) for it in variants]
            candidates += self._predict(planned, planned.recipes[kind].directives(), variants, launches)
        if candidates and data == "host" and not planned.loop.existing.asserted:
            serial = Variant(verdict.line, SERIAL, None, None, ())
            candidates += self._predict(planned, (), [serial], [Launch("cpu", threads=1)])
        ranking = tuple(sorted(candidates, key=lambda it: it.predicted_us))
        variants = [it for it in verdict.variants if it.kind not in left_out]
        verdict = replace(verdict, data=data, left_out=left_out, variants=tuple(variants))
        return LoopAdvice(verdict, ranking, ranking[0].variant if ranking else None)

    def _excuse(self, name: str, data: str) -> str | None:
        kind = KINDS[name]
        if kind.on_gpu and self._no_gpu:
            return self._no_gpu
        needs_device = kind.on_gpu and not kind.copies
        return None if needs_device == (data == "device") else f"the data is on the {data}"

    def _predict(
        self, planned: Planned, directives: Sequence[str], variants: list[Variant], launches: list[Launch]
    ) -> Iterator[Candidate]:
        unit, nest = Rewritten(planned.loop, directives).parse(self._flags, self._sizes)
        found = estimate_nest(unit, nest, launches, self.model, self._sizes)
        self.used |= found.sizes
        self.warnings += found.warnings
        for variant, row in zip(variants, found.rows, strict=True):
            saved = sum(row.terms_us.get(it, 0) for it in _COSTS_OF_THREADS) * (variant.kind == SERIAL)
            share = 1 - saved / sum(row.terms_us.values())
            yield Candidate(variant, row.time_us * share, row.low_us * share, row.high_us * share)

    def decide(self, advice: LoopAdvice, planned: Planned, shop: Workshop, count: int) -> LoopAdvice:
        """Goes down the ranking until `count` variants have a time. The serial loop has one in any case."""
        if not advice.ranking:
            return advice
        ranking = []
        try:
            require_sizes_act(planned, self._sizes)
            bench = Bench(shop, planned, self._flags, self._sizes)
            for each in advice.ranking:
                is_serial = each.variant.kind == SERIAL
                found = bench.serial() if is_serial else bench.measure(each.variant) if count else None
                count -= found is not None and found.time_us is not None and not is_serial
                ranking.append(replace(each, measured=found))
        except Obstacle as obstacle:
            place = f"{planned.loop.unit.path}:{advice.verdict.line}"
            raise InputError(place, f"cannot be measured: {obstacle}") from None
        ranking.sort(key=_standing)
        return replace(
            advice, ranking=tuple(ranking), chosen=None if _standing(ranking[0])[0] else ranking[0].variant
        )


def _standing(candidate: Candidate) -> tuple[int, float]:
    found = candidate.measured
    if found and found.time_us is not None:
        return 0, found.time_us
    return 2 if found and found.status in ("wrong", "failed") else 1, candidate.predicted_us
