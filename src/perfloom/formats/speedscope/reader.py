"""Reads sampled and evented profiles, each as a thread."""

import re
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from perfloom import limits
from perfloom._native import spans as nesting
from perfloom._native.arrays import Floats, Indexes
from perfloom.errors import InvalidDataError
from perfloom.formats.json_text import json_start, parse_json
from perfloom.formats.source import Source
from perfloom.formats.speedscope.document import Document, Evented, Sampled
from perfloom.model.arrays import indexes, within
from perfloom.model.frames import OUTSIDE_ANY_REGION, Kind
from perfloom.model.locations import location_table, single_location
from perfloom.model.metric import Cells, Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile
from perfloom.model.tree import CallTree
from perfloom.model.units import BYTES, SECONDS, base_unit

# The schema's address may come after megabytes of frames or samples.
_SIGNS = re.compile(
    r'"\$schema"\s*:\s*"https:\\?/\\?/www\.speedscope\.app|"shared"\s*:\s*\{\s*"frames"\s*:\s*\['
    r'|"profiles"\s*:\s*\[\s*\{[^\[]{0,2000}?(?:"type"\s*:\s*"(?:sampled|evented)"|"endValue"\s*:)'
)
_OUR_TITLE = re.compile(r"rank (\d{1,9}) thread (\d{1,9})(?:: (.*))?", re.DOTALL)
_SUMMARY_TITLE = re.compile(r"sum of ([1-9]\d{0,8}) ranks")
_PROCESS = re.compile(r"Process (\d+) ")
_METRIC_NAMES = {SECONDS: "time", BYTES: "bytes"}


class _Paths(NamedTuple):
    """One thread's call paths, and the costs at some of them."""

    parent: Indexes
    frame: Indexes
    row: Indexes
    cost: Floats


def sniff(source: Source) -> bool:
    return json_start(source.head_text) is not None and _SIGNS.search(source.head_text) is not None


def read(source: Source) -> Profile:
    document: Document = parse_json(source.utf8(), Document)
    known = len(document.shared.frames)
    if not document.profiles:
        raise InvalidDataError("it holds no profiles")
    limits.check_count(len({thread.unit for thread in document.profiles}), limits.MOST_METRICS, "units")
    threads = []
    for number, thread in enumerate(document.profiles, 1):
        try:
            threads.append(
                _sampled(thread, known) if isinstance(thread, Sampled) else _evented(thread, known)
            )
        except OverflowError:
            raise InvalidDataError(f"profile {number}: a frame is not defined") from None
        except InvalidDataError as error:
            raise InvalidDataError(f"profile {number}: {error}") from None
    offsets = np.cumsum([0, *(len(each.parent) for each in threads)])[:-1]
    parents = [
        np.where(each.parent < 0, -1, each.parent + at) for each, at in zip(threads, offsets, strict=True)
    ]
    tree, node = CallTree.build(
        np.concatenate(parents), np.concatenate([each.frame for each in threads]), _frames(document)
    )

    pieces: dict[Metric, list[tuple[Indexes, Indexes, Floats]]] = {}
    for location, (thread, paths, offset) in enumerate(zip(document.profiles, threads, offsets, strict=True)):
        unit, factor = base_unit(None if thread.unit == "none" else thread.unit)
        with np.errstate(over="ignore"):
            piece = node[paths.row + offset], np.full(len(paths.row), location, np.int32), paths.cost * factor
        pieces.setdefault(_metric(document, unit), []).append(piece)
    values = {
        metric: _joined(pieces[metric]) for metric in sorted(pieces, key=lambda each: each.unit != SECONDS)
    }
    facts = {"name": document.name, "exporter": document.exporter}
    return Profile(
        tree=tree,
        locations=_locations([thread.name or "" for thread in document.profiles]),
        values=values,
        origin=Origin({key: value for key, value in facts.items() if value}),
    )


def _joined(pieces: list[tuple[Indexes, Indexes, Floats]]) -> Cells:
    node, location, value = map(np.concatenate, zip(*pieces, strict=True))
    cells = Cells.build(node, location, value)
    return cells.where(cells.value != 0)


def _frames(document: Document) -> pl.DataFrame:
    """With one more at the end, for samples that have no stack."""
    rows = [
        (frame.name, frame.file or None, frame.line if 0 < (frame.line or 0) < 2**63 else None)
        for frame in document.shared.frames
    ]
    schema = pl.Schema({"name": pl.String, "file": pl.String, "line": pl.Int64})
    outside = pl.col("name") == OUTSIDE_ANY_REGION
    return pl.DataFrame([*rows, (OUTSIDE_ANY_REGION, None, None)], schema, orient="row").with_columns(
        kind=pl.when(outside).then(pl.lit(Kind.PLACEHOLDER)).otherwise(pl.lit(Kind.FUNCTION))
    )


def _sampled(thread: Sampled, known: int) -> _Paths:
    if len(thread.samples) != len(thread.weights):
        raise InvalidDataError(f"it has {len(thread.samples)} samples but {len(thread.weights)} weights")
    lengths = np.fromiter(map(len, thread.samples), np.int64, len(thread.samples))
    frame = np.fromiter(chain.from_iterable(thread.samples), np.int32, lengths.sum())
    if not within(frame, 0, known):
        raise InvalidDataError("a frame is not defined")
    frame = np.insert(frame, np.cumsum(lengths)[lengths == 0], known)
    lengths = np.maximum(lengths, 1)
    ends = np.cumsum(lengths)
    parent = np.arange(-1, len(frame) - 1, dtype=np.int32)
    parent[ends - lengths] = -1
    return _Paths(parent, frame, indexes(ends - 1), np.array(thread.weights, np.float64))


def _evented(thread: Evented, known: int) -> _Paths:
    """The time between two events is the own cost of the frame that is open then."""
    frame = np.array([event.frame for event in thread.events], np.int32)
    opens = np.array([event.type == "O" for event in thread.events], bool)
    with np.errstate(over="ignore"):
        gaps = np.diff([event.at for event in thread.events])
    if not within(frame, 0, known):
        raise InvalidDataError("a frame is not defined")
    if (gaps < 0).any():
        raise InvalidDataError(f"event {int((gaps < 0).argmax()) + 2} is earlier than the one before it")
    (spans, (parent, key), repairs), span = nesting.nest_events(np.arange(len(frame)), frame, opens)
    if any(repairs):
        raise InvalidDataError("its frames do not close in the reverse of the order in which they open")
    _, _, span_parent, span_node = spans
    current = np.where(opens, span, span_parent[span])[:-1]
    return _Paths(parent, indexes(key), span_node[current[current >= 0]], gaps[current >= 0])


def _metric(document: Document, unit: str | None) -> Metric:
    if document.measure:
        return Metric(document.measure.name, document.measure.unit)
    return Metric(_METRIC_NAMES.get(unit, unit), unit) if unit else Metric("samples", aliases=("time",))


def _locations(titles: list[str]) -> pl.DataFrame:
    if len(titles) == 1 and (summary := _SUMMARY_TITLE.fullmatch(titles[0])):
        return single_location(int(summary[1]))
    ours = [_OUR_TITLE.fullmatch(title) for title in titles]
    if any(ours):
        return location_table(
            [int(found[1]) if found else None for found in ours],
            thread=[int(found[2]) if found else 0 for found in ours],
            name=[found[3] if found else title for found, title in zip(ours, titles, strict=True)],
        )
    # py-spy names the process in the title when it follows several.
    processes = [found[1] if (found := _PROCESS.match(title)) else "" for title in titles]
    rank_of = {process: rank for rank, process in enumerate(dict.fromkeys(processes))}
    table = pl.DataFrame({"rank": [rank_of[process] for process in processes]})
    thread = table.select(pl.int_range(pl.len()).over("rank")).to_series()
    return location_table(
        table["rank"].to_list(), thread=thread.to_list(), name=[each or None for each in titles]
    )
