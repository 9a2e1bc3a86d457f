"""`match` and `inspect` for BOLT's profiles."""

from pathlib import Path

import numpy as np
import polars as pl

from perfloom.errors import InputError
from perfloom.pgo import belonging, summaries
from perfloom.pgo.binary.program import Program
from perfloom.pgo.bolt import fdata
from perfloom.pgo.bolt.fdata import Records
from perfloom.pgo.bolt.placement import Placement
from perfloom.pgo.bolt.reading import read_records
from perfloom.pgo.carrying import Carried
from perfloom.pgo.overlap import overlap
from perfloom.pgo.recording import new_records
from perfloom.pgo.results import Inspection, Matching
from perfloom.store import atomic_writer


def match(old_binary: Path, profile: Path, new_binary: Path, output: Path) -> Matching:
    old, new = _program(old_binary), _program(new_binary)
    carried, warnings = _carry(profile, read_records(profile, old), old, new)
    records = new_records(carried)
    if not len(records.count):
        raise InputError(new_binary, f"has none of the functions that ran in {old_binary}")
    matching = summaries.matching(carried, warnings)
    with atomic_writer(output) as stream:
        stream.write(fdata.encode(records))
    return matching


def inspect(
    profile: Path, new_binary: Path | None, old_binary: Path | None, against: Path | None
) -> Inspection:
    old, new = (_program(path) if path else None for path in (old_binary, new_binary))
    records = read_records(profile, old or new)
    matching = summaries.matching(*_carry(profile, records, old, new)) if old and new else None
    staleness = summaries.staleness(Placement(records, new)) if new else None
    return Inspection(staleness, matching, _overlap(records, against, old or new) if against else None)


def _program(path: Path) -> Program:
    program = Program(path)
    if program.elf.section(".note.bolt_info"):
        raise InputError(path, "was written by BOLT; give the binary that BOLT was run on")
    return program


def _carry(profile: Path, records: Records, old: Program, new: Program) -> tuple[Carried, list[str]]:
    belonging.check_machines(old, new)
    placement = Placement(records, old)
    warnings = list(records.warnings)
    if placement.is_stale.any():
        stale = placement.label[placement.is_stale]
        heaviest = np.bincount(stale, records.count[placement.is_stale] + 1).argmax()
        share, functions = placement.stale_share, len(np.unique(stale))
        misfit = belonging.misfit(profile, old.path, share, functions, records.labels[heaviest], "code")
        warnings.append(f"{misfit}, and are left out")
    return Carried(placement, new), warnings


def _overlap(records: Records, against: Path, program: Program | None) -> float:
    other = read_records(against, program)
    if other.is_sampled != records.is_sampled:
        raise InputError(against, "cannot be compared: only one of the profiles has branch records")
    return overlap(_keyed(records, program), _keyed(other, program))


def _keyed(records: Records, program: Program | None) -> pl.DataFrame:
    """Given the binary, a function's several names and a block's several offsets count as one."""
    labels, offset, target = records.labels, records.source_offset, records.target
    if program:
        table, placement = program.functions, Placement(records, program)
        labels = [
            table.label[table.by_label[label]] if label in table.by_label else label for label in labels
        ]
        graph = placement.graph
        into_block = np.append(graph.address - graph.address[graph.first[graph.block]], 0)[placement.source]
        offset = offset - into_block * ~placement.is_stale
        # BOLT's YAML does not name the callees in other libraries.
        target = np.where(np.append(table.is_stub, False)[placement.target_part], -1, target)
    names = pl.Series([*labels, ""], dtype=pl.String)
    return pl.DataFrame(
        {
            "source": names.gather(records.source),
            "from": offset,
            "target": names.gather(target),
            "to": records.target_offset,
            "count": records.count,
        }
    )
