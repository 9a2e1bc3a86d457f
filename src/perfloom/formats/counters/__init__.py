"""The totals of hardware counters, from `perf stat`, LIKWID, or any profile or trace that has counters."""

import os
from dataclasses import replace
from pathlib import Path

from perfloom.errors import InputError, InvalidDataError, UsageError
from perfloom.formats.counters import likwid, perf_stat
from perfloom.formats.counters.runs import Run, combined
from perfloom.formats.detect import detect
from perfloom.formats.reading import read_found
from perfloom.formats.source import Source
from perfloom.model.counters import Counters
from perfloom.model.origin import Origin

_READERS = {"perf-stat": perf_stat.read_runs, "likwid": likwid.read_runs}


def read_counters(path: str | os.PathLike[str], run: int | str | None = None) -> Counters:
    """Reads what `perf stat` or `likwid-perfctr` printed, amid any other output, or a profile or trace.

    Several runs or LIKWID regions in one file are added up. `run` picks one instead, by its place in
    `metadata["runs"]` or by its name there.
    """
    path = Path(path)
    try:
        try:
            found = detect(path)
        except InputError as error:
            if not os.path.isfile(path):  # noqa: PTH113  (Path raises if the name is too long)
                raise
            if (counters := _printed(path, run)) is None:
                raise InputError(path, f"has no output of perf stat or LIKWID, and {error.cause}") from None
            return counters
        # A loose format may claim a program's own output.
        counters = _printed(path, run) if found.format in ("folded", "perf") and path.is_file() else None
        return counters or Counters.of(read_found(found))
    except (InvalidDataError, UsageError) as error:
        raise InputError(path, str(error)) from None


def _printed(path: Path, choice: int | str | None) -> Counters | None:
    text = Source(path).text().replace("\u00a0", " ")  # as a web page has it
    for format, read_runs in _READERS.items():
        if runs := read_runs(text):
            chosen = _chosen(runs, choice)
            run = combined(chosen)
            if not run.totals:
                raise InvalidDataError(f"nothing was counted ({', '.join(run.uncounted)})")
            warnings = [f"{len(chosen)} runs or regions are added up; `run` picks one"] * (len(chosen) > 1)
            warnings += [f"not counted: {', '.join(run.uncounted)}"] * bool(run.uncounted)
            origin = Origin({"runs": [it.name for it in runs]}, (*warnings, *run.warnings), format)
            return Counters(run.totals, run.elapsed, run.cpus, replace(origin, path=str(path)))
    if perf_stat.HEADER in text:
        raise InvalidDataError(
            "has no counts below perf stat's heading; it is cut short, or has --metric-only"
        )
    return None


def _chosen(runs: list[Run], choice: int | str | None) -> list[Run]:
    if choice is None:
        return runs
    found = [it for place, it in enumerate(runs) if choice in (place, place - len(runs), it.name)]
    if not found:
        raise UsageError(f"has no run {choice!r} among its {len(runs)}")
    return found
