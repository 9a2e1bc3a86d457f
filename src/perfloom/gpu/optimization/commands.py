"""The user's build, check and timing commands, run in a scratch copy."""

import math
import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from perfloom import process
from perfloom.errors import UsageError
from perfloom.gpu.optimization.timing import LEAST_RUNS, Timing
from perfloom.gpu.optimization.verdicts import Rejection, Verdict
from perfloom.scratch import scratch_file

# An edit may take this many times as long as the original, and at least the seconds below.
_PATIENCE = 10
_LEAST_LIMITS_S = {"build": 300.0, "check": 30.0, "timing": 30.0}
_MOST_OUTPUT = 2**30
_COMPILER = re.compile(r"(.*/)?(\w*cc|\w*\+\+|\w*(cxx|fortran|f90)|nvc|clang|icp?x)(-\d+)?")


@dataclass(frozen=True, kw_only=True)
class Gate:
    """What an edit must pass. Each command is a line for `sh`, run at the top of a copy of the tree."""

    check: str  # must succeed, and print or write the same results as for the original
    time: str
    build: str | None = None
    compare: Sequence[str] = ()  # files of results that the check writes
    ignore: Sequence[str] = ()  # regular expressions for lines of the results that may differ
    rtol: float = 1e-6
    atol: float = 0.0
    time_pattern: str | None = None  # its group is a time that the program prints, else wall time counts
    repeats: int = 10  # timed runs of each program, in each of two series
    min_speedup: float = 1.02
    timeout: float | None = None  # seconds for each check and timed run

    def __post_init__(self) -> None:
        for pattern in (*self.ignore, *filter(None, [self.time_pattern])):
            try:
                re.compile(pattern)
            except (re.error, OverflowError, RecursionError) as error:
                raise UsageError(f"{pattern!r} is not a regular expression: {error}") from None
        outside = [name for name in self.compare if Path(name).is_absolute() or ".." in Path(name).parts]
        for holds, demand in (
            (self.check.strip() and self.time.strip(), "the check and timing commands must not be empty"),
            (self.repeats >= LEAST_RUNS, f"it takes at least {LEAST_RUNS} repeats to show a speed-up"),
            (1 <= self.min_speedup < math.inf, "the least speed-up is a factor of 1 or more"),
            (0 <= self.rtol < math.inf and 0 <= self.atol < math.inf, "a tolerance is 0 or more"),
            (
                self.timeout is None or 0 < self.timeout < math.inf,
                "the time limit must be more than 0 seconds",
            ),
            (not outside, "name each file to compare by its path from the top folder"),
            (
                not self.time_pattern or re.compile(self.time_pattern).groups == 1,
                r"the time pattern needs one group for the number, as in 'took (\S+) s'",
            ),
        ):
            if not holds:
                raise UsageError(demand)

    def require_apart(self, root: Path, editable: Collection[str]) -> None:
        """The commands must not lead back to the user's tree, nor be what is edited."""
        for step, command in (("build", self.build or ""), ("check", self.check), ("timing", self.time)):
            if re.search(rf"(?<![\w/.]){re.escape(str(root))}(?![\w.-])", command):
                raise UsageError(f"the {step} command names {root}, but runs in a copy: use relative paths")
            if step != "build" and (own := _scripts(command) & set(editable)):
                raise UsageError(f"{own.pop()} is part of the {step} command, so it may not be edited")
        if own := {os.path.normpath(name) for name in self.compare} & set(editable):
            raise UsageError(f"{own.pop()} is a result to compare, so it may not be edited")


def _scripts(command: str) -> set[str]:
    """The words of a command line, but for those that it gives to a compiler."""
    words: list[str] = []
    for part in re.split(r"[;&|\n]+", command):
        with suppress(ValueError):
            own = shlex.split(part)
            words += [] if any(map(_COMPILER.fullmatch, own)) else own
    return {os.path.normpath(word) for word in words}


class Runner:
    """Failures raise a `Rejection`. The first run of each command sets the time limit of later ones."""

    def __init__(self, gate: Gate, env: Mapping[str, str]) -> None:
        self._gate, self._env = gate, env
        self._limits = {step: gate.timeout for step in ("check", "timing") if gate.timeout}

    def build(self, folder: Path) -> None:
        if self._gate.build:
            self._run("build", self._gate.build, folder, "unbuildable")

    def results(self, folder: Path) -> dict[str, bytes]:
        for name in self._gate.compare:
            # What an earlier run wrote must not pass for this one's.
            if (path := folder / name).parent.resolve().is_relative_to(folder) and not path.is_dir():
                path.unlink(missing_ok=True)
            else:
                raise UsageError(f"{name} is not a file inside the tree, so it cannot be compared")
        printed = self._run("check", self._gate.check, folder, "failed", keep=True)[1]
        results = {"the output": printed.replace(os.fsencode(folder), b".")}
        for name in self._gate.compare:
            if not (folder / name).is_file():
                raise Rejection("wrong", f"the check command did not write {name}")
            if (folder / name).stat().st_size > _MOST_OUTPUT:
                raise Rejection("failed", f"the check command wrote more than a gigabyte to {name}")
            results[name] = (folder / name).read_bytes()
        return results

    def time(self, folder: Path) -> Timing:
        pattern = self._gate.time_pattern
        finished, printed = self._run("timing", self._gate.time, folder, "failed", keep=bool(pattern))
        if not pattern:
            return Timing(finished.seconds, finished.seconds)
        times = re.findall(pattern, f"{printed.decode(errors='replace')}\n{finished.output}", re.MULTILINE)
        with suppress(ValueError):
            if 0 < (total := sum(map(float, times))) < math.inf:
                return Timing(total, finished.seconds)
        raise Rejection("failed", f"the timing command printed no time above 0 that matches {pattern!r}")

    def _run(
        self, step: str, command: str, folder: Path, failure: Verdict, keep: bool = False
    ) -> tuple[process.Finished, bytes]:
        limit = self._limits.get(step)
        with scratch_file() as printed:
            finished = process.run(
                ["/bin/sh", "-c", command],
                cwd=folder,
                env={**self._env, "PWD": str(folder)},
                timeout=limit,
                stdout=printed if keep else None,
            )
            if finished.timed_out:
                raise Rejection("timed-out", f"the {step} command was stopped after {limit:.3g} s")
            if printed.seek(0, os.SEEK_END) > _MOST_OUTPUT:
                raise Rejection("failed", f"the {step} command printed more than a gigabyte")
            printed.seek(0)
            output = printed.read()
        if finished.status:
            said = (output[-2000:].decode(errors="replace") + finished.output).replace(f"{folder}/", "")
            how = f"exited with status {finished.status}" if finished.status > 0 else "was killed"
            raise Rejection(failure, f"the {step} command {how}{_gist(said)}", said)
        self._limits.setdefault(step, max(_PATIENCE * finished.seconds, _LEAST_LIMITS_S[step]))
        return finished, output


def _gist(output: str) -> str:
    """A compiler's first error says more than the last words of `make`."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = [line for line in lines if re.search(r"\berror\b", line, re.IGNORECASE)]
    return f": {(errors[0] if errors else lines[-1])[:200]}" if lines else ""
