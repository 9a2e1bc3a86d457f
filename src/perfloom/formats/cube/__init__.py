"""Cube 4 profiles, as Score-P and Scalasca write them: anchor.xml, and an index and data for each metric."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from perfloom import limits
from perfloom.errors import InputError, InvalidDataError
from perfloom.formats.cube.anchor import Anchor, Record
from perfloom.formats.cube.archive import ANCHOR, anchor_text, is_archive, read_members
from perfloom.formats.cube.metrics import Axes, metric_values
from perfloom.formats.cube.rows import read_rows, value_type
from perfloom.formats.source import Source
from perfloom.model.metric import Cells, Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile

_ROOT = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<cube version=")


class _Members:
    """Finds a member by its name, and holds all compressed rows together to the limit on unpacking."""

    def __init__(self, find: Callable[[str], memoryview | None], packed: int) -> None:
        self.find, self._packed, self._unpacked = find, packed, 0

    def count_unpacked(self, size: int) -> None:
        self._unpacked += size
        limits.check_expansion(self._packed, self._unpacked)


def sniff(source: Source) -> bool:
    return is_archive(source.head) or _ROOT.match(source.head_text) is not None


def read(source: Source) -> Profile:
    packed = source.path.stat().st_size
    if is_archive(source.head):
        members = read_members(source.content())
        try:
            anchor = Anchor(anchor_text(members[ANCHOR], packed))
        except InvalidDataError as error:
            raise InputError(source.path, f"{ANCHOR}: {error}") from error
        return _assemble(anchor, _Members(members.get, packed))

    def beside(name: str) -> memoryview | None:
        found = Source.find(source.path.with_name(name))
        return memoryview(found.content()) if found else None

    packed += sum(each.stat().st_size for each in source.path.parent.glob("*.data*") if each.is_file())
    return _assemble(Anchor(source.utf8()), _Members(beside, packed))


def _assemble(anchor: Anchor, members: _Members) -> Profile:
    tree, node = anchor.tree()
    locations, location = anchor.locations()
    axes = Axes(np.asarray(anchor.parent), np.asarray(anchor.id), node, location)
    records = [each for each in anchor.records("metric") if each.text("viztype") != "GHOST"]
    limits.check_count(len(records), limits.MOST_METRICS, "metrics")
    if len({record.number("id") for record in records}) < len(records):
        raise InvalidDataError("two of its metrics have the same id")
    if not any(members.find(f"{record.number('id')}.index") for record in records):
        raise InvalidDataError("it holds no values: there is no .index file beside the anchor")

    values: dict[str, tuple[Metric, Cells]] = {}
    left_out = []
    for record in sorted(records, key=lambda record: record.text("uniq_name") != "time"):
        try:
            found = _read_metric(record, members, axes)
        except InvalidDataError as error:
            raise InvalidDataError(f"metric {record.text('uniq_name')!r}: {error}") from None
        left_out += [] if found else [record.text("uniq_name")]
        for metric, cells in found:
            name = f"{metric.name} #{record.text('id')}" if metric.name in values else metric.name
            values[name] = replace(metric, name=name), cells
        limits.check_count(len(values), limits.MOST_METRICS, "metrics")

    remarks = {
        "are formulas and are left out": left_out,
        "are negative in places": [name for name, (metric, _) in values.items() if metric.signed],
    }
    warnings = tuple(
        f"{len(names)} metric(s) {remark}: {', '.join(names[:5])}{', ...' * (len(names) > 5)}"
        for remark, names in remarks.items()
        if names
    )
    # tau2cube makes a root of each timer of a flat profile, with its inclusive cost.
    if anchor.metadata.get("CUBE_CT_AGGR") == "MAX" and (tree.parent < 0).sum() > 1:
        warnings += ("its roots overlap, so self costs and totals are too large; give TAU's own files",)
    origin = Origin(metadata=anchor.metadata, warnings=warnings)
    return Profile(tree=tree, locations=locations, values=dict(values.values()), origin=origin)


def _read_metric(record: Record, members: _Members, axes: Axes) -> list[tuple[Metric, Cells]]:
    dtype = value_type(record.text("dtype").upper())
    if dtype is None or "DERIVED" in record.text("type"):
        return []
    index, data = (members.find(f"{record.number('id')}.{suffix}") for suffix in ("index", "data"))
    if index is None and data is None:  # it is zero everywhere
        rows = np.zeros(0, np.int64), np.zeros((0, len(axes.location)), dtype)
    elif index is None or data is None:
        raise InvalidDataError(f"its {'index' if index is None else 'data'} is missing")
    else:
        rows = read_rows(index, data, dtype, (len(axes.parent), len(axes.location)), members.count_unpacked)
    return list(metric_values(record, *rows, axes))
