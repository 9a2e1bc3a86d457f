"""A message is known by its sender and the number of the event that created it.

A log does not say where its messages go, so each sender learns that from the logs of the others.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from perfloom import parallel
from perfloom._native.arrays import Indexes, Ints
from perfloom.formats.projections.log import EVENT, PROCESSOR, SIZE, Log, Record
from perfloom.formats.spill import Spill
from perfloom.model.arrays import indexes
from perfloom.model.part import Messages

_DELIVERY = np.dtype([(name, np.int32) for name in ("sender", "event", "size", "receiver", "row")])


class Routes:
    def __init__(self, logs: Mapping[int, Path], processors: int) -> None:
        self._processors = processors
        self._by_sender = Spill(_DELIVERY)
        self._size_of_first: dict[int, int] = {}

        def follow(processor: int) -> tuple[NDArray[Any], Ints]:
            log = Log(logs[processor], counters=0)
            rows = _creations(log)
            return self._deliveries(log, processor), log.field(SIZE, rows[log.field(EVENT, rows) == 0])

        followed = parallel.map_ordered(follow, list(logs), "Following the messages")
        for processor, (delivered, sizes) in zip(logs, followed, strict=True):
            self._by_sender.add(delivered["sender"], delivered)
            self._size_of_first[processor] = int(sizes.max(initial=0))

    def receives(self, log: Log, span_of_row: Indexes, processor: int) -> Messages:
        """A message counts as received when its entry method starts."""
        delivered = self._genuine(self._deliveries(log, processor))
        return _messages(log, span_of_row, delivered["row"], delivered["sender"], self._links(delivered))

    def sends(self, log: Log, span_of_row: Indexes, processor: int) -> Messages:
        """One for each processor that processes the message, or one with no peer if none does."""
        rows, delivered = _creations(log), self._genuine(self._by_sender.read(processor))
        created = pl.DataFrame({"row": rows, "event": log.field(EVENT, rows)})
        # An event creates one message. Were its number repeated, each delivery would count many times.
        created = created.with_columns(pl.when(pl.col("event").is_first_distinct()).then("event"))
        processed = pl.DataFrame(
            {
                "event": delivered["event"].astype(np.int64),
                "peer": delivered["receiver"].copy(),
                "link": self._links(delivered),
            }
        )
        table = created.join(processed, "event", "left", maintain_order="left_right").fill_null(-1)
        return _messages(log, span_of_row, *(table[name].to_numpy() for name in ("row", "peer", "link")))

    def _deliveries(self, log: Log, processor: int) -> NDArray[Any]:
        """The rows that first process each message. A broadcast to an array runs once for every element.

        A thread that resumes has no message, and so no size, and its other fields hold anything.
        """
        rows = log.rows(Record.BEGIN_PROCESSING)
        sender, event, size = (log.field(field, rows) for field in (PROCESSOR, EVENT, SIZE))
        plausible = (sender >= 0) & (sender < self._processors) & (event >= 0) & (size > 0)
        sent = np.flatnonzero(plausible & (np.maximum(event, size) < 2**31))
        message = sender << 32 | np.where(event == 0, size | 1 << 31, event)
        first = sent[pl.Series(message[sent]).is_first_distinct().to_numpy()]
        columns = (sender[first], event[first], size[first], np.full(len(first), processor), rows[first])
        return np.rec.fromarrays(columns, _DELIVERY).view(np.ndarray)

    def _genuine(self, delivered: NDArray[Any]) -> NDArray[Any]:
        """A message that was made without being traced also claims to come from event 0."""
        rows = np.flatnonzero(delivered["event"] == 0)
        expected = [self._size_of_first.get(sender, 0) for sender in delivered["sender"][rows].tolist()]
        return np.delete(delivered, rows[delivered["size"][rows] != expected])

    def _links(self, delivered: NDArray[Any]) -> Ints:
        link = delivered["event"].astype(np.int64) * self._processors + delivered["sender"]
        return np.asarray((link * self._processors + delivered["receiver"]) & 2**63 - 1)


def _creations(log: Log) -> Ints:
    rows = log.rows(Record.CREATION, Record.CREATION_BCAST, Record.CREATION_MULTICAST)
    return np.asarray(rows[log.field(SIZE, rows) > 0])


def _messages(log: Log, span_of_row: Indexes, rows: Ints, peer: Indexes, link: Ints) -> Messages:
    span, communicator, tag = (
        span_of_row[rows],
        np.full(len(rows), -1, np.int32),
        np.zeros(len(rows), np.int32),
    )
    return Messages(log.time[rows], span, span, indexes(peer), communicator, tag, log.field(SIZE, rows), link)
