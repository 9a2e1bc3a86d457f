"""Two copies of the program: the best so far, and one for the edit on trial."""

import random
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from perfloom.errors import InputError, UsageError
from perfloom.gpu.optimization.commands import Gate, Runner
from perfloom.gpu.optimization.outputs import Tolerance
from perfloom.gpu.optimization.sources import SourceFile, Texts, require_in_bounds
from perfloom.gpu.optimization.timing import Comparison, Timing, interleave, require_faster
from perfloom.gpu.optimization.tree_copy import TreeCopy
from perfloom.gpu.optimization.verdicts import Rejection

# No language takes this.
_NONSENSE = b"\n#error perfloom breaks this copy on purpose\n)( @ }{\n"


class Bench:
    def __init__(
        self, root: Path, scratch: Path, files: Mapping[str, SourceFile], gate: Gate, env: Mapping[str, str]
    ) -> None:
        self.original: Texts = {name: file.text for name, file in files.items()}
        self.texts: Texts = self.original
        self.warnings: list[str] = []
        self._files, self._gate, self._runner = files, gate, Runner(gate, env)
        self._best, self._trial = (TreeCopy(root, scratch / name, files) for name in "ab")
        ignored = (*gate.ignore, *filter(None, [gate.time_pattern]))
        self._tolerance = Tolerance(gate.rtol, gate.atol, tuple(map(re.compile, ignored)))
        self._chance = random.Random()
        self._expected: dict[str, bytes] = {}
        self._products: set[str] = set()

    def prepare(self, kept: Texts) -> None:
        """Records the original's results, makes sure that the commands can judge, and goes on from `kept`."""
        with _must_pass("before any edit"):
            self._expected, again = (self._set_up(copy) for copy in (self._best, self._trial))
            self._runner.time(self._best.folder)
        if difference := self._tolerance.difference(self._expected, again):
            raise UsageError(f"two checks of the original differ: {difference}; see --ignore and --rtol")
        if not any(self._tolerance.lines(each) for each in self._expected.values()):
            self.warnings.append("the check prints no results, so only its exit status is judged")
        self._products = self._best.changed() | self._trial.changed()
        for name in self._files:
            self._require_used(name)
        self._products |= self._trial.changed()
        if kept != self.original:
            with _must_pass("with the edits that were kept"):
                self._build_and_check(kept)
            self._adopt(kept)

    def judge(self, texts: Texts) -> Comparison:
        """Makes these the best texts, or raises a `Rejection`."""
        require_in_bounds(self._files, self.texts, texts)
        try:
            self._build_and_check(texts)
            before, after = self._time_best, partial(self._runner.time, self._trial.folder)
            times = require_faster(before, after, self._gate.repeats, self._gate.min_speedup, self._chance)
            self._check()  # a race, or state left by a run, may only show now
        except Rejection:
            if self._trial.changed() - self._products:
                self._trial.renew()
            raise
        self._adopt(texts)
        return times

    def against_original(self) -> Comparison:
        with _must_pass("in the last comparison"):
            self._build_and_check(self.original)
            original = partial(self._runner.time, self._trial.folder)
            return interleave(original, self._time_best, self._gate.repeats, self._chance)

    def _set_up(self, copy: TreeCopy) -> dict[str, bytes]:
        copy.renew()
        self._runner.build(copy.folder)
        return self._runner.results(copy.folder)

    def _require_used(self, name: str) -> None:
        """Otherwise an edit would pass the check without ever having been compiled."""
        self._trial.write(self.original)
        self._trial.overwrite(name, self._files[name].raw + _NONSENSE)
        try:
            self._runner.build(self._trial.folder)
            self._runner.results(self._trial.folder)
        except Rejection:
            return
        raise InputError(name, "the build and the check still pass when it is broken, so they do not use it")

    def _build_and_check(self, texts: Texts) -> None:
        self._trial.write(texts)
        self._runner.build(self._trial.folder)
        self._check()

    def _check(self) -> None:
        results = self._runner.results(self._trial.folder)
        if touched := self._trial.changed() - self._products:
            raise Rejection("out-of-bounds", f"building or running it changed {min(touched)}")
        if difference := self._tolerance.difference(self._expected, results):
            raise Rejection("wrong", difference)

    def _time_best(self) -> Timing:
        with _must_pass("without the edit"):
            return self._runner.time(self._best.folder)

    def _adopt(self, texts: Texts) -> None:
        self._best, self._trial, self.texts = self._trial, self._best, texts


@contextmanager
def _must_pass(when: str) -> Iterator[None]:
    try:
        yield
    except Rejection as rejection:
        raise UsageError(f"{when}, {rejection.reason}") from None
