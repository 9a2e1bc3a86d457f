"""Copies a Paraver trace line by line, with the readings of further counters put in between."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from perfloom._native import paraver as native
from perfloom._native.arrays import Floats, Ints, UInt8s
from perfloom.formats.paraver import event_types as known
from perfloom.formats.paraver.codebook import PRESET_TYPES, declare_counter
from perfloom.formats.paraver.layout import Layout
from perfloom.formats.paraver.lines import Lines
from perfloom.formats.paraver.parts import PartLoader
from perfloom.formats.paraver.pcf import EventType, Pcf
from perfloom.formats.paraver.reader import find_companion
from perfloom.formats.paraver.rows import EVENT, make_rows, whole_numbers
from perfloom.formats.paraver.topology import pack_thread, unpack_thread
from perfloom.formats.paraver.vocabulary import declared_counters
from perfloom.formats.paraver.writer import three_files
from perfloom.formats.source import Source
from perfloom.model.definitions import Counter
from perfloom.model.trace import Trace

_LINES_AT_ONCE = 2**15
_FIRST_RECORDS_BYTES = 2**21
_FIRST_FREE_TYPE = known.NATIVE_COUNTERS + 1000
_PLACE = re.compile(rb"^[12]:([1-9]\d{0,8}):(\d{1,4}):(\d{1,7}):(\d{1,7}):", re.MULTILINE)


class Readings(NamedTuple):
    """One location's, in order of time. `values` has a column for each counter, and NaN for no reading."""

    time: Ints
    values: Floats


def can_amend(trace: Trace) -> bool:
    """Whether the trace is still what its file says."""
    return isinstance(trace.load, PartLoader) and trace.path is not None


def amend(
    trace: Trace, counters: Sequence[Counter], added: Sequence[Readings], like: Sequence[Trace], target: Path
) -> None:
    """The counters keep the numbers and labels that they have in the traces `like`, where these are free."""
    loader = trace.load
    assert isinstance(loader, PartLoader)
    source, pcf_text = Source(Path(str(trace.path))), _text_beside(trace, ".pcf")
    pcf = Pcf.parse(pcf_text)
    taken = {*pcf.types, *loader.vocabulary.types.tolist()}
    declarations: list[str] = []
    models = [Pcf.parse(_text_beside(run, ".pcf")) for run in like if can_amend(run)]
    types, factors = [], []
    for column, counter in enumerate(counters):
        type_, declared = _type_of(counter, _largest_fraction(added, column), models, taken)
        taken.add(type_)
        declarations += declared.lines(type_)
        types.append(type_)
        factors.append(10.0**declared.precision)

    threads = _places(source, loader.topology.threads)
    new = _lines(added, np.array(types), np.array(factors), threads, loader.tick)
    old = _whole_lines(source, complete=bool(trace.locations["complete"].all()))
    row = _text_beside(trace, ".row") or Layout(trace).row_file()
    with three_files(target, "\n".join([pcf_text or pcf.text(), *declarations, ""]), row) as write:
        for text in _interleaved(old, new):
            write(text.data)


def _text_beside(trace: Trace, suffix: str) -> str:
    found = find_companion(Source(Path(str(trace.path))), suffix)
    return found.text() if found else ""


def _largest_fraction(added: Sequence[Readings], column: int) -> float:
    values = np.abs(np.concatenate([each.values[:, column] for each in added]))
    values = values[np.isfinite(values)]
    return float(values.max()) if (values != np.rint(values)).any() else 0


def _type_of(counter: Counter, fraction: float, models: list[Pcf], taken: set[int]) -> tuple[int, EventType]:
    declared, wanted = declare_counter(counter, fraction), PRESET_TYPES.get(counter.name)
    for pcf in reversed(models):
        if type_ := declared_counters(pcf).get(counter.name):
            declared, wanted = replace(declared, label=pcf.types[type_].label), type_
    if wanted is None or wanted in taken:
        wanted = next(type_ for type_ in count(_FIRST_FREE_TYPE) if type_ not in taken)
    return wanted, declared


def _places(source: Source, threads: Sequence[int]) -> Ints:
    """Each thread's CPU, application, task and thread. The CPU is 0 unless the first records name it."""
    start = b""
    for piece in Lines(source):
        start += piece[:_FIRST_RECORDS_BYTES]
        if len(start) >= _FIRST_RECORDS_BYTES:
            break
    cpus = {
        pack_thread(int(application), int(task), int(thread)): int(cpu)
        for cpu, application, task, thread in dict.fromkeys(_PLACE.findall(start))
    }
    return np.array([(cpus.get(key, 0), *unpack_thread(key)) for key in threads], np.int64)


def _lines(
    added: Sequence[Readings], types: Ints, factors: Floats, threads: Ints, tick: int
) -> Iterator[UInt8s]:
    time = np.concatenate([each.time for each in added])
    location = np.repeat(np.arange(len(added)), [len(each.time) for each in added])
    values, order = np.concatenate([each.values for each in added]), np.argsort(time, kind="stable")
    for first in range(0, len(order), _LINES_AT_ONCE):
        lines = order[first : first + _LINES_AT_ONCE]
        line, column = np.nonzero(np.isfinite(values[lines]))
        line = lines[line]
        value = whole_numbers(values[line, column], factors[column])
        rows = make_rows(time[line] // tick, location[line] << 2 | EVENT, types[column], value)
        # These lines start with their line feed.
        yield np.roll(native.format(rows, threads, np.empty((0, 1), np.int64)), -1)


def _whole_lines(source: Source, *, complete: bool) -> Iterator[UInt8s]:
    """The broken last line of a file that is cut short is left out, as it was when the file was read."""
    lines = Lines(source)
    yield from (np.frombuffer(piece, np.uint8) for piece in lines)
    if lines.unfinished and complete:
        yield np.frombuffer(lines.unfinished + b"\n", np.uint8)


def _interleaved(old: Iterator[UInt8s], new: Iterator[UInt8s]) -> Iterator[UInt8s]:
    waiting = next(new, None)
    for text in old:
        while text.size and waiting is not None:
            merged, used, inserted = native.interleave(text, waiting)
            yield merged[: used + inserted]
            text, waiting = text[used:], waiting[inserted:] if inserted < waiting.size else next(new, None)
        yield text
    if waiting is not None:
        yield waiting
        yield from new
