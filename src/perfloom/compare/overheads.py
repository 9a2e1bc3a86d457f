"""What profilers cost: a program runs bare and under each of them, in turns."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from perfloom import stats
from perfloom.compare.common_form import labelled_kernels
from perfloom.compare.launching import Job
from perfloom.compare.recipes import Setup, load_recipes, setups_of
from perfloom.compare.reference import Reference, reference_edges
from perfloom.compare.rounds import Rounds, Trial
from perfloom.compare.tool_comparison import ToolComparison, check_slowest, compared, examine
from perfloom.errors import InputError, UsageError
from perfloom.model.units import format_count
from perfloom.process import ProgramError, Word
from perfloom.scratch import scratch_folder

BARE = "bare"
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Overhead:
    """One way to run. For the bare program, `tool` and the figures about a tool are None."""

    name: str
    tool: str | None
    mode: str | None
    interval_ms: float | None
    ranks: int | None
    time_s: float  # the geometric mean of `runs_s`
    runs_s: tuple[float, ...]
    overhead: float | None  # 0.1 for 10% slower
    overhead_low: float | None
    overhead_high: float | None
    peak_bytes: int
    raw_bytes: int | None  # what the tool itself wrote
    convert_s: float | None  # from that to the file that is read; None if they are the same


@dataclass(frozen=True)
class Failure:
    name: str
    cause: str


@dataclass(frozen=True, repr=False)
class Overheads(ToolComparison):
    overhead: tuple[Overhead, ...]
    failures: tuple[Failure, ...]
    repeats: int
    confidence: float


def overhead(
    command: Sequence[Word],
    tools: Sequence[str],
    *,
    repeats: int = 5,
    intervals_ms: Sequence[float] = (),
    ranks: Sequence[int] = (),
    launcher: str | None = None,
    builds: Mapping[str, Word] | None = None,
    recipes: str | os.PathLike[str] | None = None,
    keep: str | os.PathLike[str] | None = None,
    stdin: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    metric: str | None = None,
    reference: Reference | None = None,
    slowest: int = 5,
) -> Overheads:
    """Measures each tool in each of its modes, at each interval and number of ranks, and compares them.

    `builds` gives the program to run in place of the command's for a tool that needs its own build. `keep` is
    a folder for the recordings, and `stdin` a file that each run reads. What fails is in `failures`, and
    keeps the results of its earlier rounds.
    """
    if repeats < 1:
        raise UsageError(f"the number of repeats must be at least 1, not {repeats}")
    check_slowest(slowest)
    edges = None if reference is None else reference_edges(reference)
    setups, programs = _setups(
        [tools] if isinstance(tools, str) else tools, intervals_ms, builds or {}, recipes
    )
    counts: list[int | None] = [*dict.fromkeys(ranks)] or [None]
    jobs = [Job.plan(command, launcher, count, env, timeout) for count in counts]
    groups = [
        _trials(job, setups, programs, count if len(jobs) > 1 else None)
        for job, count in zip(jobs, counts, strict=True)
    ]
    folder = None if keep is None else _made(Path(keep))
    # Ranks on other machines do not share this one's temporary folder.
    with scratch_folder(folder or (Path() if jobs[0].launcher else None)) as scratch:
        Rounds(scratch / "data", folder, None if stdin is None else Path(stdin)).run(groups, repeats)

    trials = [trial for group in groups for trial in group]
    failures = tuple(Failure(trial.name, trial.failure) for trial in trials if trial.failure)
    if not any(trial.setup and trial.runs for trial in trials):
        raise ProgramError("; ".join(dict.fromkeys(failure.cause for failure in failures)))
    labelled = labelled_kernels(trial.profile for trial in trials if trial.profile)
    examined = [
        [
            examine(
                each.name,
                each.profile,
                metric or each.setup.recipe.metric,
                edges,
                slowest,
                each.size_bytes,
                labelled,
            )
            for each in group
            if each.setup and each.profile
        ]
        for group in groups
    ]
    comparison = compared(examined, slowest)
    notes = [f"{each.name}: {note}" for each in trials if each.runs for note in each.warnings]
    return Overheads(
        tools=comparison.tools if folder else tuple(replace(each, path=None) for each in comparison.tools),
        agreement=comparison.agreement,
        warnings=(*notes, *comparison.warnings),
        overhead=tuple(_summary(each, group[0]) for group in groups for each in group if each.runs),
        failures=failures,
        repeats=repeats,
        confidence=CONFIDENCE,
    )


def _setups(
    tools: Sequence[str],
    intervals_ms: Sequence[float],
    builds: Mapping[str, Word],
    recipes: str | os.PathLike[str] | None,
) -> tuple[dict[str, Setup], dict[str, Word]]:
    """The setups by name, and the builds by the setups' keys."""
    cookbook = load_recipes(recipes)
    chosen = {setup.key: setup for name in tools for setup in setups_of(name, cookbook)}
    if not chosen:
        raise UsageError("name at least one tool")
    if intervals_ms and not any(setup.interval_ms for setup in chosen.values()):
        raise UsageError("none of these tools has a sampling interval to set")
    programs: dict[str, Word] = {}
    for name in sorted(builds, key=lambda name: ":" in name):
        keys = [setup.key for setup in setups_of(name, cookbook) if setup.key in chosen]
        if not keys:
            raise UsageError(f"there is a build for {name}, which is not among the tools")
        programs |= dict.fromkeys(keys, builds[name])
    setups: dict[str, Setup] = {}
    for setup in chosen.values():
        name = setup.key if len(cookbook[setup.tool]) > 1 else setup.tool
        if setup.interval_ms and intervals_ms:
            setups |= {f"{name} {interval:g} ms": setup.at(interval) for interval in intervals_ms}
        else:
            setups[name] = setup
    return setups, programs


def _trials(
    job: Job, setups: Mapping[str, Setup], programs: Mapping[str, Word], ranks: int | None
) -> list[Trial]:
    """The bare program comes first. The names have the `ranks`, if given."""
    suffix = f", {format_count(ranks, 'rank')}" if ranks else ""
    trials = [Trial(BARE + suffix, None, job)]
    for name, setup in setups.items():
        trials.append(Trial(name + suffix, setup, job.with_program(programs.get(setup.key, job.command[0]))))
        if setup.recipe.own_build and setup.key not in programs:
            trials[-1].warnings.append(
                "the bare run has the same instrumented build, so the overhead is too low; "
                f"give a plain build as the command, and this one with --build {setup.tool}=PROGRAM"
            )
    return trials


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError.from_os_error(folder, error) from None
    return folder


def _summary(trial: Trial, bare: Trial) -> Overhead:
    """Each run is set against the bare run of its round, so that a drift in the machine's speed cancels."""
    setup, seconds = trial.setup, np.array([run.seconds for run in trial.runs])
    mean = low = high = None
    if setup and bare.runs:
        pairs = zip(trial.runs, bare.runs, strict=False)
        ratios = stats.Moments.of(np.log([[run.seconds / base.seconds] for run, base in pairs]))
        half = stats.margin(np.sqrt(ratios.variance / ratios.size), ratios.size - 1, CONFIDENCE)
        bounds = np.expm1([ratios.mean, ratios.mean - half, ratios.mean + half]).ravel()
        mean, low, high = (None if np.isnan(each) else float(each) for each in bounds)
    return Overhead(
        name=trial.name,
        tool=setup.tool if setup else None,
        mode=setup.mode if setup else None,
        interval_ms=setup.interval_ms if setup else None,
        ranks=trial.job.ranks,
        time_s=float(np.exp(np.log(seconds).mean())),
        runs_s=tuple(seconds.tolist()),
        overhead=mean,
        overhead_low=low,
        overhead_high=high,
        peak_bytes=max(run.peak_bytes for run in trial.runs),
        raw_bytes=trial.raw_bytes,
        convert_s=trial.convert_s,
    )
