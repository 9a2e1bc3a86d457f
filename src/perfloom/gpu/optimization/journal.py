"""The patch and the log of attempts, both saved after every attempt."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec

from perfloom.errors import InputError, InvalidDataError
from perfloom.formats.json_text import convert, parse_json
from perfloom.formats.source import Source
from perfloom.gpu.optimization.sources import SourceFile, Texts, unified_diff
from perfloom.gpu.optimization.verdicts import Verdict
from perfloom.store import atomic_writer, together

_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Attempt:
    finding: str
    author: str  # "mechanical" or "model"
    edit: str  # the mechanical fix, or the model's round
    verdict: Verdict
    reason: str
    speedup: float | None = None  # over the program with the edits that were kept before
    before_s: tuple[float, ...] = ()
    after_s: tuple[float, ...] = ()
    diff: str = ""
    details: str = ""  # what a failing command printed
    prompt: str = ""
    reply: str = ""


@dataclass
class _Log:
    version: Annotated[int, msgspec.Meta(ge=1)]
    originals: dict[str, str]  # the SHA-256 of each named file
    edited: dict[str, str] = field(default_factory=dict)  # the text of those with edits that were kept
    finished: list[str] = field(default_factory=list)  # findings
    attempts: list[Attempt] = field(default_factory=list)


class Journal:
    def __init__(self, patch: str | os.PathLike[str], files: Mapping[str, SourceFile], resume: bool) -> None:
        self.patch, self.path = Path(patch), Path(f"{os.fspath(patch)}.log.json")
        self._files, self._original = files, {name: file.text for name, file in files.items()}
        self._log = _Log(_VERSION, {name: file.digest for name, file in files.items()})
        if not self.patch.parent.is_dir():
            raise InputError(self.patch, "cannot be written: no such folder")
        if resume and self.path.exists():
            self._log = self._load()
        elif self.patch.exists() or (self.path.exists() and self._load(same_files=False).edited):
            found = self.patch if self.patch.exists() else self.path
            advice = "pass --resume to go on from it, or " * self.path.exists()
            raise InputError(found, f"exists already; {advice}name another output")

    @property
    def attempts(self) -> tuple[Attempt, ...]:
        return tuple(self._log.attempts)

    @property
    def texts(self) -> Texts:
        return {**self._original, **self._log.edited}

    def is_finished(self, finding: str) -> bool:
        return finding in self._log.finished

    def finish(self, finding: str) -> None:
        self._log.finished.append(finding)
        self.save()

    def record(self, attempt: Attempt, texts: Texts) -> None:
        self._log.attempts.append(attempt)
        self._log.edited = {name: text for name, text in texts.items() if text != self._original[name]}
        self.save()

    def save(self) -> None:
        with together():
            with atomic_writer(self.path) as stream:
                stream.write(msgspec.json.format(msgspec.json.encode(self._log)) + b"\n")
            if self._log.edited:
                with atomic_writer(self.patch) as stream:
                    stream.write(unified_diff(self._files, self._original, self.texts))

    def _load(self, same_files: bool = True) -> _Log:
        try:
            document = parse_json(Source(self.path).utf8(), dict[str, object])
            if isinstance(version := document.get("version"), int) and version > _VERSION:
                raise InputError(self.path, f"has version {version}, which needs a newer perfloom")
            log = convert(document, _Log)
        except InvalidDataError as error:
            raise InputError(self.path, f"is not a log of attempts ({error})") from None
        speedups = [attempt.speedup for attempt in log.attempts if attempt.verdict == "kept"]
        if None in speedups or (log.edited and not speedups):
            raise InputError(self.path, "is not a log of attempts (its edits and its verdicts do not agree)")
        changed = {name for name, _ in log.originals.items() ^ self._log.originals.items()}
        if same_files and (changed := changed | (log.edited.keys() - self._files.keys())):
            raise InputError(self.path, f"is of other sources ({min(changed)} differs); name another output")
        return log
