"""Writes a trace as JSON for Perfetto, a location at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from perfloom import progress
from perfloom._native.arrays import Ints
from perfloom.formats.chrome import dialects
from perfloom.formats.chrome.pieces import Arguments, Pieces, encoded, integer_arguments, microseconds, quoted
from perfloom.formats.tour import tour
from perfloom.model.locations import LocationKind
from perfloom.model.part import COLLECTIVE_OPERATIONS, Messages, Part
from perfloom.model.trace import Trace

_ROWS_AT_ONCE = 2**16
_CHANNEL = ["receiving", "peer", "communicator", "tag"]


def write_trace(trace: Trace, stream: BinaryIO) -> None:
    locations = _locations(trace)
    communicators = [(each.name, each.ranks.tolist()) for each in trace.communicators]
    header = dialects.Header(1, locations, communicators, [astuple(counter) for counter in trace.counters])
    names = ",\n".join(map(encoded, _names(locations)))
    stream.write(
        f'{{"displayTimeUnit":"ns","otherData":{encoded(_scalars(trace))},\n'
        f'"{dialects.OWN_HEADER}":{encoded(header)},\n"traceEvents":[\n{names}'.encode()
    )
    writer = _Writer(trace, stream)
    for index in progress.track(range(len(locations)), len(locations), "Writing the trace"):
        writer.write(trace.part(index), locations[index].rank)
    stream.write(b"\n]}\n")


def _locations(trace: Trace) -> list[dialects.Location]:
    return [
        dialects.Location(
            row["rank"],
            LocationKind(row["kind"]),
            row["name"],
            row["host"],
            row.get("device"),
            row.get("tid"),
            row["complete"],
        )
        for row in trace.locations.iter_rows(named=True)
    ]


def _scalars(trace: Trace) -> dict[str, Any]:
    return {key: value for key, value in trace.metadata.items() if isinstance(value, str | int | float)}


def _pid(rank: int | None) -> int:
    """Perfetto takes process 0 for the kernel's idle task."""
    return 1 if rank is None else rank + 2


def _names(locations: Sequence[dialects.Location]) -> Iterator[dict[str, Any]]:
    def event(what: str, rank: int | None, tid: int, **arguments: Any) -> dict[str, Any]:
        return {"ph": "M", "name": what, "pid": _pid(rank), "tid": tid, "args": arguments}

    named = set()
    for tid, location in enumerate(locations, start=1):
        rank = location.rank
        if rank not in named:
            named.add(rank)
            yield event(
                "process_name", rank, tid, name="Outside the ranks" if rank is None else f"Rank {rank}"
            )
            yield event("process_sort_index", rank, tid, sort_index=_pid(rank))
        yield event("thread_name", rank, tid, name=location.name or location.kind.value)


class _Writer:
    def __init__(self, trace: Trace, stream: BinaryIO) -> None:
        self._stream = stream
        frames = trace.frames.select("name", "kind").iter_rows()
        self._frames = pl.Series(
            [f'"name":{encoded(name)},"cat":{encoded(kind)}' for name, kind in frames], dtype=pl.String
        )
        self._counters = quoted([counter.name for counter in trace.counters])
        self._threads = trace.locations["thread"]
        self._thread = ""
        self._posted: dict[int, pl.DataFrame] = {}  # how many messages each channel of a rank has had

    def write(self, part: Part, rank: int | None) -> None:
        self._thread = f',\n{{"pid":{_pid(rank)},"tid":{part.location + 1},'
        labels = quoted(part.labels)
        self._spans(part, labels)
        self._messages(part, -1 if rank is None else rank)
        self._collectives(part)

        samples = pl.DataFrame(part.samples._asdict()).filter(pl.col("value").is_finite())
        # Perfetto keeps counters by process, and tells those of one name apart by their id.
        instance = f',"id":"{thread}"' if (thread := self._threads[part.location]) else ""
        name = pl.lit(self._counters).gather(pl.col("counter"))
        self._lines(
            samples, "C", "time", ['"name":', name, instance, ',"args":{"value":', pl.col("value"), "}"]
        )

        name = pl.lit(labels).gather(pl.col("name"))
        arguments = Arguments(part, part.attributes.instant, labels)
        instants = pl.DataFrame(part.instants._asdict()).with_row_index("owner")
        self._lines(instants, "i", "time", ['"s":"t","name":', name], arguments)

    def _spans(self, part: Part, labels: pl.Series) -> None:
        spans, attributes = part.spans, part.attributes
        arguments = Arguments(part, np.where(attributes.instant < 0, attributes.span, -1), labels)
        frame = pl.lit(self._frames).gather(pl.col("frame"))
        if (spans.end > spans.start).all():
            table = pl.DataFrame(
                {
                    "start": spans.start,
                    "duration": spans.end - spans.start,
                    "frame": part.paths.frame[spans.node],
                }
            )
            self._lines(
                table.with_row_index("owner"),
                "X",
                "start",
                ['"dur":', microseconds("duration"), ",", frame],
                arguments,
            )
            return
        # Times alone do not tell where a span without duration belongs. The order of begins and ends does.
        time, owner, begins = tour(spans)
        table = pl.DataFrame(
            {
                "time": time,
                "frame": part.paths.frame[spans.node[owner]],
                "lasts": (spans.end > spans.start)[owner],
                "owner": pl.Series(owner).set(pl.Series(~begins), None),
            }
        )
        # Perfetto sorts an end before a begin of the same time, but ignores metadata that it does not know.
        lasts, is_begin = pl.col("lasts"), pl.col("owner").is_not_null()
        phase = pl.lit(pl.Series(["M", "X", "E", "B"])).gather(2 * lasts + is_begin)
        rest = (
            pl.when(lasts)
            .then(frame)
            .when(is_begin)
            .then('"dur":0,' + frame)
            .otherwise(pl.lit(f'"name":"{dialects.END_OF_EMPTY_SPAN}","args":{{}}'))
        )
        self._lines(table, phase, "time", [rest], arguments)

    def _messages(self, part: Part, rank: int) -> None:
        """Both ends of a message get the same id: from its link, or else its place in its channel."""
        table = pl.concat(
            [_ends(part, part.sends, receiving=False), _ends(part, part.receives, receiving=True)]
        )
        if table.is_empty():
            return
        counts = table.group_by(_CHANNEL).agg(earlier=pl.len().cast(pl.Int64))
        earlier = self._posted.get(rank, counts.clear())
        self._posted = {rank: pl.concat([earlier, counts]).group_by(_CHANNEL).sum()}
        receiving, peer = pl.col("receiving"), pl.col("peer")
        table = table.join(earlier, _CHANNEL, "left", maintain_order="left").with_columns(
            place=pl.int_range(pl.len()).over(_CHANNEL) + pl.col("earlier").fill_null(0),
            sender=pl.when(receiving).then(peer).otherwise(rank),
            receiver=pl.when(receiving).then(rank).otherwise(peer),
        )
        place = _mixed(
            [table[name].to_numpy() for name in ("sender", "receiver", "communicator", "tag", "place")]
        )
        link = table["link"].to_numpy()
        # Perfetto points an arrow at the slice that starts later, which a waiting call is not.
        arrival = f'"s":"t","name":"message arrives","cat":"{dialects.ARRIVAL}"'
        self._lines(table.filter(receiving), "i", "anchor", [arrival])
        fields = ("after_ns", "peer", "communicator", "tag", "bytes", "span", "wait_span", "link")
        self._lines(
            table.with_columns(id=np.where(link >= 0, link, place)),
            pl.when(receiving).then(pl.lit("f")).otherwise(pl.lit("s")),
            "anchor",
            [
                f'"name":"message","cat":"{dialects.MESSAGE}","bp":"e","id":',
                pl.col("id"),
                *integer_arguments(fields),
            ],
        )

    def _collectives(self, part: Part) -> None:
        table = pl.DataFrame(part.collectives._asdict()).with_columns(
            duration_ns=pl.col("end") - pl.col("start"), bytes="sent"
        )
        name = pl.lit(quoted(COLLECTIVE_OPERATIONS)).gather(pl.col("operation").cast(pl.Int32))
        fields = ("duration_ns", "root", "communicator", "bytes", "received", "span", "wait_span")
        self._lines(
            table,
            "i",
            "start",
            [f'"s":"t","cat":"{dialects.COLLECTIVE}","name":', name, *integer_arguments(fields)],
        )

    def _lines(
        self,
        table: pl.DataFrame,
        phase: str | pl.Expr,
        time: str,
        rest: Pieces,
        arguments: Arguments | None = None,
    ) -> None:
        pieces = [self._thread, '"ph":"', phase, '","ts":', microseconds(time), ",", *rest]
        pieces += [pl.col("arguments").fill_null(""), "}"] if arguments else ["}"]
        line = pl.concat_str([pl.lit(piece) if isinstance(piece, str) else piece for piece in pieces])
        for rows in table.iter_slices(_ROWS_AT_ONCE):
            rows = arguments.joined_to(rows) if arguments else rows
            rows.select(line).write_csv(
                self._stream, include_header=False, quote_style="never", line_terminator=""
            )


def _ends(part: Part, messages: Messages, *, receiving: bool) -> pl.DataFrame:
    """An arrow binds to the span that is open at its time, so that time must lie before the call's end."""
    span = (
        np.where(messages.wait_span >= 0, messages.wait_span, messages.span) if receiving else messages.span
    )
    anchor, inside = messages.time.copy(), span >= 0
    start, end = part.spans.start[span[inside]], part.spans.end[span[inside]]
    anchor[inside] = np.clip(anchor[inside], start, np.maximum(start, end - 1))
    columns = {name: np.array(column, np.int64) for name, column in messages._asdict().items()}
    return pl.DataFrame(
        {
            **columns,
            "anchor": anchor,
            "after_ns": messages.time - anchor,
            "receiving": np.full(len(span), receiving),
        }
    )


def _mixed(columns: Sequence[Any]) -> Ints:
    """A hash of each row, in the 53 bits that any reader of JSON keeps."""
    state = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        state = (state + column.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ state >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
        state ^= state >> np.uint64(29)
    return (state >> np.uint64(11)).astype(np.int64)
