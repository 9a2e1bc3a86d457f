"""Caliper's time series, as an ensemble with one run for each snapshot."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from perfloom.errors import InputError, naming_file
from perfloom.formats.caliper.assembly import assemble
from perfloom.formats.caliper.stream import Collector
from perfloom.formats.caliper.syntax import Snapshot, Stream, parse_number
from perfloom.formats.detect import detect
from perfloom.formats.source import Source
from perfloom.model.ensemble import Ensemble
from perfloom.model.profile import Profile
from perfloom.model.validity import check_profile

_SNAPSHOT, _ITERATION, _LOOP = "timeseries.snapshot", "loop.start_iteration", "loop"
# Attributes that say which snapshot a record is of, and the metadata that each becomes.
_FACTS = {
    _SNAPSHOT: _SNAPSHOT,
    _ITERATION: _ITERATION,
    "block": _ITERATION,  # Spot merges snapshots into blocks, named by their first iteration
    "loop.iterations": "loop.iterations",
    "timeseries.starttime": "timeseries.starttime",
}


def read_series(path: str | os.PathLike[str]) -> Ensemble:
    """Reads a .cali file of the `timeseries` or `loop_monitor` service, or of `spot(timeseries)`.

    The runs are in order of time. As far as the file has them, their metadata hold `timeseries.snapshot`,
    `timeseries.starttime`, `loop`, `loop.start_iteration` and `loop.iterations`.
    """
    found = detect(Path(path))
    if found.format != "caliper":
        raise InputError(found.path, f"is in the format {found.format}; a time series needs a .cali file")
    with naming_file(found.path):
        stream = Stream(Source(found.path).text())
        collector = Collector(stream)
        runs = [run for group in _group(stream) if (run := _run(collector, *group, found.path))]
    if not runs:
        raise InputError(found.path, "holds no time series; record one with CALI_CONFIG='spot(timeseries)'")
    return Ensemble(runs)


def _group(stream: Stream) -> list[tuple[dict[str, Any], list[Snapshot]]]:
    """Each snapshot's facts and records. Records of no snapshot, as Spot's region profile, are left out."""
    described = [(_facts(stream, record), record) for record in stream.snapshots]
    key = _SNAPSHOT if any(_SNAPSHOT in facts for facts, _ in described) else _ITERATION
    loops: dict[str | None, dict[float, tuple[dict[str, Any], list[Snapshot]]]] = {}
    innermost_loop = cache(partial(_innermost_loop, stream))
    for facts, record in described:
        if key not in facts:
            continue
        # Snapshots are numbered through the whole run, but each loop counts its own iterations.
        loop = None if key == _SNAPSHOT else innermost_loop(record.references)
        known, records = loops.setdefault(loop, {}).setdefault(
            facts[key], ({_LOOP: loop} if loop else {}, [])
        )
        known |= facts | known
        records.append(record)
    return [groups[place] for groups in loops.values() for place in sorted(groups)]


def _facts(stream: Stream, record: Snapshot) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for id_, text in zip(record.attributes, record.data, strict=True):
        attribute = stream.attribute(int(id_))
        if attribute.name in _FACTS and attribute.numeric:
            number = parse_number(text, record.line)
            facts.setdefault(_FACTS[attribute.name], int(number) if number.is_integer() else number)
    return facts


def _innermost_loop(stream: Stream, references: tuple[str, ...]) -> str | None:
    nodes = (node for reference in references for node in stream.chain(int(reference)))
    return next((node.data for node in nodes if stream.attribute(node.attribute).name == _LOOP), None)


def _run(
    collector: Collector, facts: dict[str, Any], snapshots: Sequence[Snapshot], path: Path
) -> Profile | None:
    records = collector.collect(snapshots)
    # Every record repeats the snapshot's number of iterations, which therefore is no cost to add up.
    columns = [column for column in records.columns if column.attribute not in _FACTS]
    if not columns:
        return None
    profile = assemble(replace(records, columns=columns, metadata={**records.metadata, **facts}))
    check_profile(profile)
    return replace(profile, origin=replace(profile.origin, format="caliper", path=str(path)))
