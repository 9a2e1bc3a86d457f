"""Reads `profile.proto`."""

import re
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from perfloom import limits
from perfloom._native.arrays import Floats, Indexes, Ints
from perfloom.errors import InvalidDataError
from perfloom.formats.pprof import wire
from perfloom.formats.pprof.labels import MOST_LABELS, locations_of, selections
from perfloom.formats.pprof.wire import Messages, Top
from perfloom.formats.source import Source, decode_name
from perfloom.formats.stacks import add_unknown, parents_of_leaf_first
from perfloom.model.arrays import within
from perfloom.model.frames import OUTSIDE_ANY_REGION, FrameIndex, Kind
from perfloom.model.metric import Cells, Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile
from perfloom.model.tree import CallTree
from perfloom.model.units import BYTES, SECONDS, base_unit

_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
# The tag of a field of the top message, and its value or length.
_FIELD = re.compile(
    rb"(?:([\x0a\x12\x1a\x22\x2a\x32\x5a\x6a])|[\x38\x40\x48\x50\x60\x68\x70\x78])(%b)" % _VARINT
)
_VALUE_TYPE = re.compile(rb"\x08%b(?:\x10%b)?" % (_VARINT, _VARINT))
_CLOCK_SNAPSHOT = re.compile(rb"\x0a%b\x32%b(?:\x10%b)?\x0a%b\x08" % ((_VARINT,) * 4))
_FIELDS_SNIFFED = 100
_SCALED_UNIT = re.compile(r"1e(-?[12]?\d?\d|-300)(?: |$)(.*)", re.DOTALL)
# pprof counts bytes in powers of 1,024.
_OWN_UNITS = {
    **dict.fromkeys(("hour", "hr"), (SECONDS, 3600)),
    **{
        spelling: (BYTES, 1024**power)
        for power, prefix in enumerate(("kilo", "mega", "giga", "tera", "peta"), 1)
        for spelling in (f"{prefix}byte", f"{prefix[0]}byte", f"{prefix[0]}b")
    },
}
# What a frame of a stack counts for, toward the limit on unpacking.
_FRAME_SIZE = 16


def is_perfetto(head: bytes) -> bool:
    """Its traces are Protocol Buffers too, and open with a snapshot of clocks where pprof has a type."""
    return _CLOCK_SNAPSHOT.match(head) is not None


def sniff(source: Source) -> bool:
    """The format has no signature, so this looks for a run of valid fields."""
    head, at, typed = source.head, 0, False
    if is_perfetto(head):
        return False
    for _ in range(_FIELDS_SNIFFED):
        if not (field := _FIELD.match(head, at)):
            return typed and at >= len(head) - 10
        at = field.end()
        if field[1]:
            size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(field[2]))
            start, at = at, min(at + size, len(head))
            typed |= field[1] in b"\x0a\x5a" and _VALUE_TYPE.fullmatch(head, start, at) is not None
    return typed or b"\x08" in head[:at] or b"\x12" in head[:at] or head.startswith(b"\x32\x00")


class _Strings:
    def __init__(self, top: Messages) -> None:
        self._table = pl.Series([decode_name(raw) for raw in top.nested(Top.STRING)], dtype=pl.String)
        self._file_size = len(top.data)
        if self._table.is_empty() or self._table[0]:
            raise InvalidDataError("its table of strings is missing; the file is cut short or damaged")

    def at(self, index: Ints) -> pl.Series:
        if not within(index, 0, len(self._table)):
            raise InvalidDataError("a string is missing; the file is cut short or damaged")
        texts = self._table.gather(index)
        limits.check_expansion(self._file_size, int(texts.str.len_bytes().to_numpy().sum(dtype=np.int64)))
        return texts

    def of(self, messages: Messages, field: int) -> pl.Series:
        return self.at(messages.single(field))


def read(source: Source) -> Profile:
    top = Messages.whole(source.content())
    strings, samples = _Strings(top), top.nested(Top.SAMPLE)
    if not len(samples):
        raise InvalidDataError("it holds no samples")
    tree, node = _tree(top, samples, strings)
    columns = _values(top, samples, strings)
    labels = _labels(samples, strings)
    locations, location = locations_of(labels, len(samples))

    warnings = []
    default, weights = next(iter(columns.items()))
    selected = selections(labels, weights)
    for label, chosen in islice(selected, MOST_LABELS):
        columns[Metric(f"{default.name}[{label}]", default.unit, signed=default.signed)] = weights * chosen
    if next(selected, None):
        warnings.append(f"only the {MOST_LABELS} costliest labels have a metric of their own")
    if (tree.frames["kind"] == Kind.PLACEHOLDER).all():
        warnings.append("it has no symbols; add them with 'pprof -proto PROGRAM FILE'")
    values = {
        metric: Cells.build(node[value != 0], location[value != 0], value[value != 0])
        for metric, value in columns.items()
    }
    origin = Origin(_metadata(top, strings), tuple(warnings))
    return Profile(tree=tree, locations=locations, values=values, origin=origin)


def _rows_of(ids: Ints, wanted: Ints, what: str) -> Ints:
    """Where each wanted id is among `ids`."""
    if np.array_equal(ids, np.arange(1, len(ids) + 1)) and within(wanted, 1, len(ids) + 1):
        return wanted - 1
    order = np.argsort(ids)
    place = np.searchsorted(ids[order], wanted)
    if not within(place, 0, len(ids)) or (ids[order[place]] != wanted).any():
        raise InvalidDataError(f"a {what} is used but not defined; the file is cut short or damaged")
    return order[place]


def _tree(top: Messages, samples: Messages, strings: _Strings) -> tuple[CallTree, Indexes]:
    """Also gives each sample's node."""
    frames, places = FrameIndex(), top.nested(Top.LOCATION)
    inlined, counts = _frames_of_places(top, places, strings, frames)
    sample, wanted = samples.repeated(wire.SAMPLE_LOCATION)
    place = _rows_of(places.single(wire.ID), wanted, "location")
    lengths = np.bincount(sample, counts[place], len(samples)).astype(np.int64)
    # An address may stand for any number of inlined functions.
    limits.check_expansion(len(top.data), _FRAME_SIZE * int(lengths.sum()))
    limits.check_count(int(lengths.sum()), 2**31 - 1, "frames in its stacks")
    stacks = inlined[wire.spread((np.cumsum(counts) - counts)[place], counts[place])]
    outside = frames.add(OUTSIDE_ANY_REGION, Kind.PLACEHOLDER)
    stacks = np.insert(stacks, np.cumsum(lengths)[lengths == 0], outside)
    parent, leaf = parents_of_leaf_first(np.maximum(lengths, 1))
    tree, node = CallTree.build(parent, stacks, frames.table())
    return tree, node[leaf]


def _frames_of_places(
    top: Messages, places: Messages, strings: _Strings, frames: FrameIndex
) -> tuple[Indexes, Ints]:
    """The frames at each address, innermost first and laid end to end, and how many each address has."""
    mappings, functions = top.nested(Top.MAPPING), top.nested(Top.FUNCTION)
    module_of = dict(
        zip(mappings.single(wire.ID).tolist(), strings.of(mappings, wire.MAPPING_FILE), strict=True)
    )
    modules = [module_of.get(mapping) or None for mapping in places.single(wire.LOCATION_MAPPING).tolist()]
    described = list(
        zip(
            strings.of(functions, wire.FUNCTION_NAME),
            strings.of(functions, wire.FUNCTION_SYSTEM_NAME),
            strings.of(functions, wire.FUNCTION_FILE),
            functions.single(wire.FUNCTION_LINE).tolist(),
            strict=True,
        )
    )
    lines = places.nested(wire.LOCATION_LINE)
    wanted = lines.single(wire.LINE_FUNCTION)
    rows = _rows_of(functions.single(wire.ID), wanted[wanted != 0], "function")
    found: list[list[int]] = [[] for _ in modules]
    text_size = sum(len(module or "") for module in modules)
    limits.check_expansion(len(top.data), text_size)
    for place, row in zip(lines.owner[wanted != 0].tolist(), rows.tolist(), strict=True):
        name, system_name, file, line = described[row]
        text_size += len(name or system_name) + len(file) + len(modules[place] or "")
        if name := name or system_name:
            known = line if line > 0 else None
            found[place].append(frames.add(name, Kind.FUNCTION, file or None, known, modules[place]))
    limits.check_expansion(len(top.data), text_size)
    found = [each or [add_unknown(frames, module)] for each, module in zip(found, modules, strict=True)]
    flat = np.array([frame for each in found for frame in each], np.int32)
    return flat, np.array([len(each) for each in found], np.int64)


def _values(top: Messages, samples: Messages, strings: _Strings) -> dict[Metric, Floats]:
    """By sample, with the default type first. That is the last unless the file names one."""
    types = top.nested(Top.SAMPLE_TYPE)
    limits.check_count(len(types), limits.MOST_METRICS, "sample types")
    names, units = (strings.of(types, field).to_list() for field in (wire.TYPE_NAME, wire.TYPE_UNIT))
    sample, value = samples.repeated(wire.SAMPLE_VALUE)
    if not names or (np.bincount(sample, minlength=len(samples)) != len(names)).any():
        raise InvalidDataError(f"a sample does not have one value for each of the {len(names)} sample types")
    stated = strings.of(top, Top.DEFAULT_TYPE)[0]
    default = names.index(stated) if stated and stated in names else len(names) - 1
    columns: dict[Metric, Floats] = {}
    taken = set()
    for index in sorted(range(len(names)), key=lambda each: each != default):
        unit, column = _in_base_unit(units[index], value[index :: len(names)].astype(np.float64))
        name = names[index] or "samples"
        name = f"{name} {index + 1}" if name in taken else name
        taken.add(name)
        aliases = ("time",) if unit == SECONDS and name != "time" else ()
        columns[Metric(name, unit, signed=bool((column < 0).any()), aliases=aliases)] = column
    return columns


def _in_base_unit(stated: str, values: Floats) -> tuple[str | None, Floats]:
    if scaled := _SCALED_UNIT.fullmatch(stated):
        stated, values = scaled[2], values / 10.0 ** -int(scaled[1])
    unit, factor = _OWN_UNITS.get(stated.lower().removesuffix("s")) or base_unit(stated)
    # Dividing by a power of ten rounds rightly, and multiplying by its inverse does not.
    return unit, values / round(1 / factor) if factor < 1 else values * factor


def _labels(samples: Messages, strings: _Strings) -> pl.DataFrame:
    labels = samples.nested(wire.SAMPLE_LABEL)
    text = labels.single(wire.LABEL_TEXT)
    numbers = pl.Series(labels.single(wire.LABEL_NUMBER)).cast(pl.String)
    return pl.DataFrame(
        {
            "sample": labels.owner,
            "key": strings.of(labels, wire.LABEL_KEY),
            "value": numbers.zip_with(pl.Series(text == 0), strings.at(text)),
            "numeric": text == 0,
        }
    )


def _metadata(top: Messages, strings: _Strings) -> dict[str, Any]:
    period = top.nested(Top.PERIOD_TYPE)
    facts = {
        "program": next(iter(strings.of(top.nested(Top.MAPPING), wire.MAPPING_FILE)), None),
        "start_unix_s": int(top.single(Top.TIME)[0]) / 1e9,
        "duration_s": int(top.single(Top.DURATION)[0]) / 1e9,
        "period": int(top.single(Top.PERIOD)[0]),
        "period_type": "".join(strings.of(period, wire.TYPE_NAME)),
        "period_unit": "".join(strings.of(period, wire.TYPE_UNIT)),
        "comments": strings.at(top.repeated(Top.COMMENT)[1]).to_list(),
    }
    return {key: value for key, value in facts.items() if value}
