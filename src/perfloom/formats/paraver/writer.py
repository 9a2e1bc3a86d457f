"""Writes any trace as Paraver's three files. Records are sorted in slices of time, to bound memory."""

import gzip
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from perfloom import progress
from perfloom._native import paraver as native
from perfloom._native.arrays import Floats, Indexes, Ints
from perfloom.formats.paraver import event_types as known
from perfloom.formats.paraver.calls import Calls
from perfloom.formats.paraver.codebook import Codebook
from perfloom.formats.paraver.layout import Layout
from perfloom.formats.paraver.pairing import message_ends, pair
from perfloom.formats.paraver.reader import companion_path
from perfloom.formats.paraver.rows import EVENT, MESSAGE, STATE, RowMaker, make_rows, readings
from perfloom.formats.spill import Spill
from perfloom.model.definitions import Counter
from perfloom.model.locations import rank_column
from perfloom.model.part import Part
from perfloom.model.trace import Trace
from perfloom.store import atomic_writer, together

_ROW = np.dtype((np.void, 32))
_SLICE_ROWS, _STRIDE = 2**19, 2**8
_MINUTE = 60 * 10**9


class _Survey(NamedTuple):
    message_ends: tuple[pl.DataFrame, pl.DataFrame]
    largest: Floats
    has_fractions: Floats
    times: Ints  # one for every _STRIDE records


def write_trace(trace: Trace, path: str | os.PathLike[str]) -> None:
    first, last = trace.extent
    # Paraver shows a trace from time 0, so the reading of a clock that started long before is taken off.
    origin = first if first < 0 or first > max(_MINUTE, 100 * (last - first)) else 0
    calls, layout = Calls(trace.frames), Layout(trace)
    surveys = list(trace.map(partial(_survey, trace.counters, calls, rank_column(trace.locations))))
    fractional = np.max([each.has_fractions for each in surveys], axis=0) > 0
    book = Codebook(trace, np.max([each.largest for each in surveys], axis=0) * fractional)
    for id_, communicator in enumerate(trace.communicators, start=1):
        if communicator.name:
            book.declare(known.COMMUNICATOR).values[id_] = communicator.name

    step = _SLICE_ROWS // _STRIDE
    bounds = np.sort(np.concatenate([each.times for each in surveys]))[step::step]
    slices = Spill(_ROW)
    ends = [
        pl.concat(tables).sort("logical", maintain_order=True)
        for tables in zip(*(each.message_ends for each in surveys), strict=True)
    ]
    messages, *lone = pair(*ends)
    for rows in chain(
        _location_rows(trace, RowMaker(trace, book, calls)), _message_rows(book, ends, lone, messages)
    ):
        slice_ = np.searchsorted(bounds, rows[:, 0], "right")
        rows[:, 0] -= origin
        rows[rows[:, 1] & 3 == STATE, 2] -= origin
        slices.add(slice_, rows.view(_ROW)[:, 0])

    target, rest_of_messages = Path(path), _rest_of_lines(messages, layout.threads, origin)
    with three_files(target, book.pcf.text(), layout.row_file()) as write:
        write(layout.header(last - origin).encode())
        for key in progress.track(slices.keys(), len(slices.keys()), "Writing the trace"):
            rows = slices.read(key).view(np.int64).reshape(-1, 4)
            rows = rows.take(np.argsort(rows[:, 0], kind="stable"), axis=0)
            write(native.format(rows, layout.threads, rest_of_messages).data)
        write(b"\n")


@contextmanager
def three_files(target: Path, pcf: str, row: str) -> Iterator[Callable[[bytes | memoryview], object]]:
    """Gives the function that writes to the .prv. The files appear together or not at all."""
    with together(), ExitStack() as files:
        for suffix, text in ((".row", row), (".pcf", pcf)):
            companion = files.enter_context(atomic_writer(companion_path(target, suffix)))
            companion.write(text.encode())
            companion.flush()
        stream = files.enter_context(atomic_writer(target))
        write = stream.write
        if target.suffix == ".gz":
            write = files.enter_context(gzip.GzipFile("", "wb", 3, stream, mtime=0)).write
        yield write


def _survey(counters: tuple[Counter, ...], calls: Calls, ranks: Indexes, part: Part) -> _Survey:
    counter, value = part.samples.counter, np.abs(readings(counters, part.samples))
    value[~np.isfinite(value)] = 0
    largest = np.zeros(len(counters))
    np.maximum.at(largest, counter, value)
    fractions = np.bincount(counter[value != np.rint(value)], minlength=len(counters)).astype(np.float64)
    columns = (*part.spans[:2], part.samples.time, part.states.start, part.instants.time, part.sends.time)
    times = np.concatenate(columns)[::_STRIDE].copy()
    return _Survey(message_ends(calls, ranks, part), largest, fractions, times)


def _location_rows(trace: Trace, rows_of: RowMaker) -> Iterator[Ints]:
    """The second column becomes `location << 2 | kind`."""
    count = trace.locations.height
    for location in progress.track(range(count), count, "Sorting the trace"):
        rows = rows_of(trace.part(location))
        rows[:, 1] |= location << 2
        yield rows


def _message_rows(
    book: Codebook, ends: list[pl.DataFrame], lone: list[pl.DataFrame], messages: pl.DataFrame
) -> Iterator[Ints]:
    def events(table: pl.DataFrame, type_: int, value: pl.Series) -> Ints:
        if table.height:
            book.declare(type_)
        kind = table["location"].to_numpy() << 2 | EVENT
        return make_rows(table["logical"].to_numpy(), kind, type_, value.to_numpy())

    communicator = pl.col("communicator")
    for table, type_ in zip(ends, (known.SEND_COMMUNICATOR, known.RECEIVE_COMMUNICATOR), strict=True):
        changes = table.filter(communicator != communicator.shift(fill_value=-1).over("location"))
        yield events(changes, type_, changes["communicator"] + 1)
    for table, types in zip(lone, (known.LONE_SEND, known.LONE_RECEIVE), strict=True):
        fields = (table["peer"] + 1, table["tag"], table["bytes"], table["physical"] - table["logical"])
        yield from (events(table, type_, field) for type_, field in zip(types, fields, strict=True))
    kind = messages["location"].to_numpy() << 2 | MESSAGE
    yield make_rows(messages["logical"].to_numpy(), kind, np.arange(messages.height), 0)


def _rest_of_lines(messages: pl.DataFrame, threads: Ints, origin: int) -> Ints:
    """What follows a message's logical time of sending."""
    sent, posted, received = (
        messages[name].to_numpy() - origin for name in ("physical", "logical_right", "physical_right")
    )
    receiver = threads[messages["location_right"].to_numpy()]
    return np.ascontiguousarray(
        np.column_stack([sent, receiver, posted, received, messages["bytes"], messages["tag"]])
    )
