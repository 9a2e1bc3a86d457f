"""The calls that a program is known to make, and how many of them a tool finds."""

import csv
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import msgspec
import polars as pl

from perfloom.compare.common_form import CommonForm, edges_among
from perfloom.errors import InputError, UsageError, naming_file
from perfloom.formats.detect import detect
from perfloom.formats.dot import syntax
from perfloom.formats.reading import read_found
from perfloom.formats.sheets import Form, open_sheet
from perfloom.formats.source import Source
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace, as_profile
from perfloom.model.units import fraction
from perfloom.names import canonical_name

Edge: TypeAlias = tuple[str, str]
Reference: TypeAlias = Profile | Trace | str | os.PathLike[str] | Iterable[Edge]

_ENDS = ["caller", "callee"]
_TABLE = Form("table of calls", needed=(*_ENDS,), texts=(*_ENDS,), numbers=())
_LARGEST_LIST = 2**28
_NO_EDGES = "has no call from one named function to another"


@dataclass(frozen=True)
class EdgeScore:
    precision: float | None  # None if the tool has no edge between the reference's functions
    recall: float
    missing: tuple[Edge, ...]
    spurious: tuple[Edge, ...]
    unjudged: int  # edges to or from functions that the reference does not have


def score(form: CommonForm, reference: pl.DataFrame) -> EdgeScore:
    judged = edges_among(form.edges, pl.concat([reference["caller"], reference["callee"]]).unique())
    missing = reference.join(judged, on=_ENDS, how="anti", maintain_order="left")
    spurious = judged.join(reference, on=_ENDS, how="anti", maintain_order="left")
    found = reference.height - missing.height
    return EdgeScore(
        precision=fraction(found, judged.height),
        recall=found / reference.height,
        missing=tuple(missing.rows()),
        spurious=tuple(spurious.rows()),
        unjudged=form.edges.height - judged.height,
    )


def reference_edges(reference: Reference) -> pl.DataFrame:
    """`caller` and `callee`, under their canonical names."""
    if isinstance(reference, str | os.PathLike):
        edges = _edges(_read(Path(reference)))
        if edges.is_empty():
            raise InputError(reference, _NO_EDGES)
    elif (edges := _edges(reference)).is_empty():
        raise UsageError(f"the reference {_NO_EDGES}")
    return edges


def _edges(reference: Profile | Trace | Iterable[Edge]) -> pl.DataFrame:
    if isinstance(reference, Profile | Trace):
        profile = as_profile(reference)
        return CommonForm.of(profile, profile.additive_metric(None, "a reference"), {}).edges
    pairs = ((canonical_name(caller), canonical_name(callee)) for caller, callee in reference)
    rows = [pair for pair in dict.fromkeys(pairs) if pair[0] != pair[1]]
    return pl.DataFrame(rows, dict.fromkeys(_ENDS, pl.String), orient="row")


def _read(path: Path) -> Profile | Trace | list[Edge]:
    try:
        found = detect(path)
    except InputError:
        if not (path.is_file() and os.access(path, os.R_OK) and path.stat().st_size < _LARGEST_LIST):
            raise
        return _pairs(path, Source(path).text())
    return read_found(found)


def _pairs(path: Path, text: str) -> list[Edge]:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text, type=list[Edge])
    if syntax.START.search(text):
        return _drawn(path, text)
    lines = list(enumerate(map(str.strip, text.split("\n")), start=1))
    if any(_is_header(line) and line[0] != "#" for _, line in lines):
        return _tabulated(path)
    rows = [(number, _fields(line)) for number, line in lines if line.strip(",;") and line[0] != "#"]
    for number, fields in rows:
        if len(fields) < 2 or not all(fields[:2]) or any(fields[2:]):
            cause = f"line {number} is not of the form 'CALLER -> CALLEE'"
            raise InputError(path, f"is neither a profile of a known format nor a list of calls: {cause}")
    has_heading = bool(rows) and [end.lower() for end in rows[0][1]] == _ENDS
    return [(ends[0], ends[1]) for _, ends in rows[has_heading:]]


def _is_header(line: str) -> bool:
    return {cell.strip(" \"'") for cell in re.split("[,;\t|]", line.lower())} >= set(_ENDS)


def _tabulated(path: Path) -> list[Edge]:
    with open_sheet(path, _TABLE) as sheet:
        return list(zip(*(sheet.text(end, needed=True) for end in _ENDS), strict=True))


def _drawn(path: Path, text: str) -> list[Edge]:
    """A graph for Graphviz. A node's name is the first line of its label, which LLVM puts in braces."""
    with naming_file(path):
        graph = syntax.parse(text)
    labels = {key: node.get("label", "").partition("\n")[0].strip("{}") for key, node in graph.nodes.items()}
    return [(labels.get(caller) or caller, labels.get(callee) or callee) for caller, callee, _ in graph.edges]


def _fields(line: str) -> list[str]:
    """A separator may also stand in a name, as in `operator->` or a signature, so the firmest one decides."""
    if " -> " in line or line.count("->") > line.count("operator->"):
        return [end.strip(' ";') for end in line.split(" -> " if " -> " in line else "->")]
    with suppress(csv.Error):
        for separator in "\t,; ":
            fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if len(fields) > 1 and "\0" not in line:
                return [field.strip() for field in fields]
    return [line]
