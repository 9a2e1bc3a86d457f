"""Reading either of BOLT's formats."""

from pathlib import Path

from perfloom.errors import InputError
from perfloom.formats.source import Source
from perfloom.pgo.binary.program import Program
from perfloom.pgo.bolt import fdata, yaml_document, yaml_profile
from perfloom.pgo.bolt.fdata import Records
from perfloom.pgo.other_profiles import why_unusable


def check_format(path: Path) -> None:
    source = Source(path)
    if not (fdata.sniff(source) or yaml_document.sniff(source)):
        raise InputError(path, why_unusable(source))


def read_records(path: Path, program: Program | None) -> Records:
    check_format(path)
    source = Source(path)
    if fdata.sniff(source):
        records = fdata.read(source)
    elif program is None:
        raise InputError(path, "is BOLT's YAML, which can only be read beside its binary: give --old-binary")
    else:
        records = yaml_profile.read(source, program)
    if not records.count.any():
        raise InputError(path, "has no counts")
    if max(records.count.sum(dtype=float), records.mispredicted.sum(dtype=float)) >= fdata.LARGEST_SUM:
        raise InputError(path, fdata.TOO_LARGE)
    return records
