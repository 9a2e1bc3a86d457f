"""Reads a .prv file with the .pcf and .row files beside it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from perfloom._native.paraver import MESSAGE_TYPE, STATE_TYPE
from perfloom.formats.paraver import event_types as known
from perfloom.formats.paraver.calls import Calls
from perfloom.formats.paraver.communication import find_roots
from perfloom.formats.paraver.parts import PartLoader
from perfloom.formats.paraver.pcf import Pcf
from perfloom.formats.paraver.scan import Scan
from perfloom.formats.paraver.topology import Communicators, Topology, parse_row
from perfloom.formats.paraver.vocabulary import Role, Vocabulary, is_uncore, named_types
from perfloom.formats.source import Source
from perfloom.model.origin import Origin
from perfloom.model.trace import Trace
from perfloom.text import valid_text


def companion_path(trace: Path, suffix: str) -> Path:
    plain = Source(trace).plain_path
    return plain.with_name((plain.stem if plain.suffix.lower() == ".prv" else plain.name) + suffix)


def read_trace(source: Source) -> Trace:
    pcf_file, row_file = find_companion(source, ".pcf"), find_companion(source, ".row")
    pcf = Pcf.parse(pcf_file.text() if pcf_file else "")
    scan = Scan(source, named_types(pcf))
    row = parse_row(row_file.text() if row_file else "")
    topology = Topology(scan.header, scan.pages.keys(), _samplers(scan, pcf), row)
    communicators = Communicators(scan.communicator_lines, topology, pcf)
    types = {type_ for _, type_ in scan.types}
    warnings = [*scan.warnings()]
    if row_file and not row:
        warnings.append(valid_text(f"{row_file.path.name} has no LEVEL line, so it names no thread or host"))
    vocabulary = Vocabulary(pcf, types, scan.pairs)
    return Trace(
        frames=vocabulary.frames,
        locations=topology.locations.with_columns(complete=pl.lit(not scan.broken_off)),
        load=PartLoader(
            pages=scan.pages,
            tick=scan.header.tick,
            vocabulary=vocabulary,
            calls=Calls(vocabulary.frames),
            topology=topology,
            communicators=communicators,
            roots=find_roots(scan, topology, communicators),
            notes_collectives=known.COMMUNICATOR in types or known.REGIONS_ARE_COMPLETE in pcf.types,
            chopped=scan.chopped,
        ),
        counters=vocabulary.counters,
        communicators=communicators.definitions,
        origin=Origin(
            metadata=_metadata(scan, vocabulary),
            warnings=(*warnings, *_warnings(source, pcf_file, pcf, topology, vocabulary)),
        ),
    )


def find_companion(trace: Source, suffix: str) -> Source | None:
    if found := Source.find(companion_path(trace.path, suffix)):
        return found
    # The trace alone was renamed.
    beside = [Source(path) for path in trace.path.parent.iterdir() if path.is_file()]
    candidates = [source for source in beside if source.plain_path.suffix.lower() == suffix]
    rivals = [s for s in beside if s.plain_path.suffix == ".prv" and s.plain_path != trace.plain_path]
    return candidates[0] if len(candidates) == 1 and not rivals else None


def _samplers(scan: Scan, pcf: Pcf) -> set[int]:
    """The applications that read uncore counters and send nothing, or that run nothing at all."""
    types_of: dict[int, set[int]] = defaultdict(set)
    for application, type_ in scan.types:
        types_of[application].add(type_)
    applications = range(1, len(scan.header.applications) + 1)
    samplers = {
        application
        for application in applications
        if MESSAGE_TYPE not in (types := types_of[application])
        and (
            any(is_uncore(type_, pcf) for type_ in types)
            or types.isdisjoint([STATE_TYPE, *known.REGION_TYPES])
        )
    }
    return samplers - {1} if len(samplers) == len(applications) else samplers


def _metadata(scan: Scan, vocabulary: Vocabulary) -> dict[str, object]:
    instants = vocabulary.types[(vocabulary.role == Role.INSTANT) & (vocabulary.counter_of_type < 0)].tolist()
    numbers = {name: t for t in instants if (name := vocabulary.type_name(t)) != known.LABELS.get(t)}
    facts = {"date": scan.header.date, "chopped": scan.chopped, known.EVENT_TYPES_KEY: numbers}
    return {key: fact for key, fact in facts.items() if fact}


def _warnings(
    source: Source, pcf_file: Source | None, pcf: Pcf, topology: Topology, vocabulary: Vocabulary
) -> Iterator[str]:
    if not pcf.types and not pcf.states:
        cause = f"{pcf_file.path.name} names nothing" if pcf_file else None
        cause = valid_text(cause or f"{companion_path(source.path, '.pcf').name} is missing")
        yield (
            f"{cause}, so {len(vocabulary.types):,} event type(s), {len(vocabulary.counters):,} of them "
            f"counters, and {len(vocabulary.states):,} state(s) have Extrae's standard names or only numbers"
        )
    if topology.undeclared:
        yield f"{topology.undeclared:,} thread(s) that the header does not declare are left out"
