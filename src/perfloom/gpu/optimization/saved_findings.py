"""Findings as `--json` prints them."""

import os
from pathlib import Path

import msgspec

from perfloom.errors import InputError, InvalidDataError
from perfloom.formats.json_text import convert, parse_json
from perfloom.formats.source import Source
from perfloom.model.finding import Finding


class _Place(msgspec.Struct):
    file: str | None = None
    line: int | None = None


class _Figures(_Place):
    inlined_at: tuple[_Place, ...] = ()


class _Document(msgspec.Struct):
    findings: list[Finding]


def read_findings(path: str | os.PathLike[str]) -> list[Finding]:
    try:
        findings: list[Finding] = parse_json(Source(Path(path)).utf8(), _Document).findings
        for finding in findings:
            convert(finding.figures, _Figures)
    except InvalidDataError as error:
        raise InputError(
            path, f"is not what `report --json` or `gpu diagnose --json` prints ({error})"
        ) from None
    return findings
