"""For each finding: the mechanical fixes, then a model's edits, each put to the gate."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from perfloom.errors import InputError, UsageError
from perfloom.gpu.optimization import prompts
from perfloom.gpu.optimization.bench import Bench
from perfloom.gpu.optimization.commands import Gate
from perfloom.gpu.optimization.endpoint import Endpoint, Message
from perfloom.gpu.optimization.journal import Attempt, Journal
from perfloom.gpu.optimization.mechanical import Fix, fixes_for
from perfloom.gpu.optimization.replies import apply_reply
from perfloom.gpu.optimization.sources import SourceFile, Texts, read_sources, unified_diff
from perfloom.gpu.optimization.targets import (
    Target,
    every_function,
    find_targets,
    is_elsewhere,
    line_at_fault,
    whole_files,
)
from perfloom.gpu.optimization.verdicts import Rejection
from perfloom.model.finding import Finding
from perfloom.scratch import scratch_folder
from perfloom.text import valid_text


def hint(text: str) -> Finding:
    """A diagnosis in the user's own words."""
    return Finding(rule="hint", title=valid_text(text), where="", evidence="", advice="", gain=None)


_ANYTHING = replace(hint("Make the costliest loop or kernel faster."), rule="any")


@dataclass(frozen=True, kw_only=True)
class Optimization:
    patch: str | None  # None if no edit was kept
    log: str
    speedup: float | None  # of all kept edits together, over the original
    attempts: tuple[Attempt, ...]
    warnings: tuple[str, ...]


def optimize(
    files: Iterable[str | os.PathLike[str]],
    gate: Gate,
    output: str | os.PathLike[str],
    *,
    findings: Iterable[Finding | str] | None = None,
    endpoint: Endpoint | None = None,
    root: str | os.PathLike[str] = ".",
    top: int = 5,
    rounds: int = 3,
    resume: bool = False,
    env: Mapping[str, str] | None = None,
    on_attempt: Callable[[Attempt], None] | None = None,
) -> Optimization:
    """Tries to fix the first `top` findings in `files`, and writes the edits that pass `gate` as a patch.

    A string is a finding in the user's own words. Without findings, every mechanical fix is tried on every
    function. `root` is copied and never changed. What a model writes runs with the caller's rights.
    """
    tree = Path(root).resolve()
    if not tree.is_dir():
        raise InputError(root, "no such folder")
    if top < 0 or rounds < 1:
        raise UsageError("there must be at least one round, and 0 (all) or more findings")
    sources = read_sources(tree, files)
    gate.require_apart(tree, sources)
    chosen, warnings = _choose(findings, sources, endpoint, top)
    journal = Journal(output, sources, resume)
    key = endpoint.key if endpoint else None
    env = {
        name: value for name, value in (os.environ if env is None else env).items() if value.strip() != key
    }
    with scratch_folder() as scratch:
        bench = Bench(tree, scratch.resolve(), sources, gate, env)
        bench.prepare(journal.texts)
        journal.save()
        loop = _Loop(sources, bench, journal, endpoint, rounds, on_attempt)
        for finding in chosen:
            loop.work_on(finding)
        kept = [attempt.speedup for attempt in journal.attempts if attempt.verdict == "kept"]
        speedup = bench.against_original().speedup if len(kept) > 1 else next(iter(kept), None)
    return Optimization(
        patch=os.fspath(journal.patch) if kept else None,
        log=os.fspath(journal.path),
        speedup=speedup,
        attempts=journal.attempts,
        warnings=(*warnings, *bench.warnings),
    )


def _choose(
    findings: Iterable[Finding | str] | None,
    files: Mapping[str, SourceFile],
    model: Endpoint | None,
    top: int,
) -> tuple[list[Finding], list[str]]:
    if findings is None:
        return [_ANYTHING], []
    given = [hint(each) if isinstance(each, str) else each for each in findings]
    ours = list({_label(each): each for each in given if not is_elsewhere(each, files)}.values())
    usable = [each for each in ours if model or fixes_for(each)]
    left = (
        (sum(is_elsewhere(each, files) for each in given), "are outside the named files"),
        (len(ours) - len(usable), "need a model (see --endpoint)"),
    )
    notes = [f"{count} of {len(given)} findings {why}" for count, why in left if count]
    if not usable:
        raise UsageError(f"there is nothing to try: {', and '.join(notes) or 'the diagnosis has no finding'}")
    return usable[: top or None], notes


def _label(finding: Finding) -> str:
    if finding is _ANYTHING:
        return "any cause"
    return f"{finding.rule} at {finding.where}" if finding.where else finding.title


@dataclass
class _Loop:
    files: Mapping[str, SourceFile]
    bench: Bench
    journal: Journal
    endpoint: Endpoint | None
    rounds: int
    on_attempt: Callable[[Attempt], None] | None

    def work_on(self, finding: Finding) -> None:
        if self.journal.is_finished(label := _label(finding)) or self._is_overtaken(finding):
            return
        fixed = [self._try_fix(finding, fix) for fix in fixes_for(finding)]
        if self.endpoint and (finding is _ANYTHING or not any(fixed)):
            self._ask(finding, self.endpoint)
        if self.endpoint or any(fixed):
            self.journal.finish(label)

    def _is_overtaken(self, finding: Finding) -> bool:
        """Whether a kept fix of the same cause has already rewritten the line at fault."""
        removed = {
            line[1:].strip()
            for attempt in self.journal.attempts
            if attempt.verdict == "kept" and attempt.finding.startswith(f"{finding.rule} at ")
            for line in attempt.diff.split("\n")
            if line.startswith("-")
        }
        return line_at_fault(finding, self.files) in removed

    def _targets(self, finding: Finding) -> list[Target]:
        if finding is _ANYTHING:
            return every_function(self.files, self.bench.texts)
        found = replace(finding, where=finding.title) if finding.rule == "hint" else finding
        return find_targets(found, self.files, self.bench.texts)

    def _try_fix(self, finding: Finding, fix: Fix) -> bool:
        fixed = False
        # From the last to the first, so that a kept edit moves no target that is still to come.
        for target in reversed(self._targets(finding)):
            for edit, texts in self._proposals(fix, target):
                draft = Attempt(
                    finding=_label(finding), author="mechanical", edit=edit, verdict="kept", reason=""
                )
                if not self._was_tried(texts) and self._judge(draft, texts) is None:
                    fixed = True
                    break
        return fixed

    def _proposals(self, fix: Fix, target: Target) -> Iterator[tuple[str, Texts]]:
        texts, file = self.bench.texts, target.file
        extents = [(target.start, target.end), *filter(None, [target.line if fix.by_line else None])]
        for start, end in extents if self.files[file].is_c else ():
            for edit, text in fix.propose(texts[file], start, end):
                if text != texts[file]:
                    line = texts[file].count("\n", 0, start) + 1
                    yield f"{edit}, from {file}:{line}", {**texts, file: text}

    def _was_tried(self, texts: Texts) -> bool:
        return self._diff(texts) in (attempt.diff for attempt in self.journal.attempts)

    def _ask(self, finding: Finding, endpoint: Endpoint) -> None:
        texts = self.bench.texts
        targets = [] if finding is _ANYTHING else self._targets(finding)
        opening = prompts.opening(finding, targets, texts, whole_files(self.files, texts))
        messages: Sequence[Message] = opening
        for turn in range(1, self.rounds + 1):
            draft = Attempt(
                finding=_label(finding),
                author="model",
                edit=f"round {turn}",
                verdict="kept",
                reason="",
                prompt=messages[-1].content,
            )
            try:
                reply = endpoint.ask(messages)
            except Rejection as refusal:
                self._record(_rejected(draft, refusal))
                return
            rejection = self._judge_reply(replace(draft, reply=reply.text), reply.is_cut)
            if rejection is None:
                return
            messages = [*messages, Message("assistant", reply.text), prompts.feedback(rejection)]

    def _judge_reply(self, draft: Attempt, is_cut: bool) -> Rejection | None:
        try:
            if is_cut:
                raise Rejection("no-edit", "the reply ran into the limit on its length")
            texts = apply_reply(draft.reply, self.bench.texts)
        except Rejection as rejection:
            self._record(_rejected(draft, rejection))
            return rejection
        return self._judge(draft, texts)

    def _judge(self, draft: Attempt, texts: Texts) -> Rejection | None:
        draft = replace(draft, diff=self._diff(texts))
        try:
            times = self.bench.judge(texts)
        except Rejection as rejection:
            self._record(_rejected(draft, rejection))
            return rejection
        before, after = (tuple(side[:, 0].tolist()) for side in times)
        reason = f"it is {times.speedup:.2f} times as fast, with the same results"
        self._record(replace(draft, reason=reason, speedup=times.speedup, before_s=before, after_s=after))
        return None

    def _diff(self, texts: Texts) -> str:
        return unified_diff(self.files, self.bench.texts, texts).decode(errors="replace")

    def _record(self, attempt: Attempt) -> None:
        if self.endpoint:
            fields = ("reason", "diff", "details", "prompt", "reply")
            masked: dict[str, Any] = {name: self.endpoint.redact(getattr(attempt, name)) for name in fields}
            attempt = replace(attempt, **masked)
        self.journal.record(attempt, self.bench.texts)
        if self.on_attempt:
            self.on_attempt(attempt)


def _rejected(draft: Attempt, rejection: Rejection) -> Attempt:
    return replace(draft, verdict=rejection.verdict, reason=rejection.reason, details=rejection.details)
