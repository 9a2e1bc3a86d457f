"""Turns one location's rows into a part of the trace."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from perfloom._native import spans as nesting
from perfloom._native.arrays import Indexes
from perfloom.model.arrays import indexes, look_up
from perfloom.model.part import (
    Attributes,
    Instants,
    Messages,
    Part,
    Samples,
    ValueType,
    unknown,
    unpack_nested,
)


@dataclass(frozen=True)
class RowLoader:
    tables: Sequence[pl.DataFrame]
    counters: int

    def __call__(self, location: int) -> Part:
        events = self.tables[location]
        time, enters = events["time"].to_numpy(), events["enters"].to_numpy()
        nested, span = nesting.nest_events(
            time, events["frame"].cast(pl.Int32).fill_null(-1).to_numpy(), enters
        )
        spans, paths, problems = unpack_nested(nested)

        values = np.array([events[f"counter {at}"].to_numpy() for at in range(self.counters)]).reshape(
            -1, len(time)
        )
        row, counter = np.nonzero(~np.isnan(values.T))
        before = np.where(enters, look_up(spans.parent, span), span)

        events = events.with_columns(span=span)
        is_send, is_receive = _is_message("MpiI?[Ss]end", "receiver"), _is_message("MpiI?[Rr]ecv", "sender")
        others = events.filter(~is_send & ~is_receive).with_columns(
            row=pl.col("instant").cum_sum().cast(pl.Int32) - 1
        )
        instants, described = others.filter("instant"), others.drop_nulls("attributes")
        labels = pl.concat([pl.Series(["attributes"]), instants["name"], described["attributes"]])
        distinct = labels.unique(maintain_order=True)
        label = indexes(labels.cast(pl.Enum(distinct)).to_physical().to_numpy())
        of_instant = described["instant"].to_numpy()
        return Part(
            location=location,
            spans=spans,
            paths=paths,
            sends=_messages(events.filter(is_send), "receiver"),
            receives=_messages(events.filter(is_receive), "sender"),
            samples=Samples(time[row], before[row], indexes(counter), values[counter, row]),
            instants=Instants(
                instants["time"].to_numpy(), instants["span"].to_numpy(), label[1 : 1 + len(instants)]
            ),
            attributes=Attributes(
                indexes(np.where(of_instant, -1, described["span"])),
                indexes(np.where(of_instant, described["row"], -1)),
                np.zeros(len(described), np.int32),
                np.full(len(described), ValueType.LABEL, np.uint8),
                label[1 + len(instants) :].astype(np.int64),
            ),
            labels=distinct.to_list(),
            problems=problems,
        )


def _attribute(name: str, digits: int = 9) -> pl.Expr:
    """From a dictionary as Python or JSON prints it."""
    return (
        pl.col("attributes")
        .str.extract(rf"""['"]{name}['"]: *(?:np\.\w+\()?([0-9]{{1,{digits}}})\b""")
        .cast(pl.Int64)
    )


def _is_message(name: str, peer: str) -> pl.Expr:
    named = pl.col("instant") & pl.col("name").str.contains(f"^{name}$")
    return named & pl.col("attributes").str.contains(peer).fill_null(False)


def _messages(events: pl.DataFrame, peer: str) -> Messages:
    """The row of a message that does not block lies in the call that posts a send, or completes a receive."""
    fields = events.select(
        peer=_attribute(peer).fill_null(-1),
        tag=_attribute("msg_tag").fill_null(0),
        size=_attribute("msg_length", 18).fill_null(0),
    )
    here: Indexes = events["span"].to_numpy()
    other = indexes(np.where(events["name"].str.starts_with("MpiI"), -1, here))
    span, wait_span = (here, other) if peer == "receiver" else (other, here)
    rank, tag, size = (column.to_numpy() for column in fields)
    no_communicator = np.full(len(here), -1, np.int32)
    time = events["time"].to_numpy()
    return Messages(
        time, span, wait_span, indexes(rank), no_communicator, indexes(tag), size, unknown(len(here))
    )
