"""The text that Linux's `perf script` prints."""

import re
from typing import Any

import numpy as np
import polars as pl

from perfloom import limits
from perfloom.errors import InvalidDataError
from perfloom.formats.perf_script.samples import Samples, whole_samples
from perfloom.formats.perf_script.syntax import Anchor, anchor_of
from perfloom.formats.source import Source
from perfloom.model.locations import location_table
from perfloom.model.metric import Cells, Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile
from perfloom.model.tree import CallTree
from perfloom.model.units import COUNT, SECONDS
from perfloom.names import MPI_LIBRARY_PATTERN

_SAMPLES = Metric("samples", COUNT)
# These events' periods are nanoseconds.
_CLOCKS = ("cpu-clock", "task-clock")
_MODIFIERS = re.compile(r"(?::[ukhIGHpPSDWeb]+|(?<=clock)/.*)$")
_FACT = re.compile(r"^# (\w++(?: ++\w++)*+) *+: ++(.*\S)", re.MULTILINE)
_HEADER_START = "# ========\n# captured on"


def sniff(source: Source) -> bool:
    text = source.head_text
    return "\0" not in text and (text.startswith(_HEADER_START) or anchor_of(text.split("\n")) is not None)


def read(source: Source) -> Profile:
    samples = None
    for piece in whole_samples(source.blocks()):
        if samples is None:
            # The header of a large machine can be longer than the head.
            anchor = anchor_of(piece[: 2**22].decode(errors="replace").split("\n"))
            samples = Samples(Anchor.TIME if anchor is None else anchor)
        samples.add(piece)
    if samples is None or not samples.costs:
        raise InvalidDataError("it holds no samples")

    tree, node = CallTree.build(
        np.concatenate(samples.parents), np.concatenate(samples.keys), samples.frames.table()
    )
    metadata: dict[str, Any] = dict(reversed(_FACT.findall(source.head_text)))
    metadata.pop("event", None)
    costs = pl.concat(samples.costs).with_columns(pl.col("pid", "tid").cast(pl.Int64, strict=False))
    locations = _locations(costs, metadata.get("hostname"))
    places = locations.select("pid", "tid").with_row_index("location")
    costs = costs.join(places, on=["pid", "tid"], how="left", nulls_equal=True, maintain_order="left")
    costs = costs.with_columns(node=node[costs["row"].to_numpy()])

    limits.check_count(costs["event"].n_unique(), limits.MOST_METRICS, "events")
    by_event = {event: rows for (event,), rows in costs.partition_by("event", as_dict=True).items()}
    metadata["samples by event"] = {
        event: int(rows["samples"].sum()) for event, rows in by_event.items() if event
    }
    warnings = (*_warnings(samples), *_hidden_ranks(tree, locations))
    origin = Origin({key: value for key, value in metadata.items() if value}, warnings)
    return Profile(tree=tree, locations=locations, values=_values(by_event), origin=origin)


def _values(by_event: dict[str, pl.DataFrame]) -> dict[Metric, Cells]:
    """A metric for each event, clocks first. `samples` counts those of the first."""

    def cells(rows: pl.DataFrame, value: pl.Series, divisor: float = 1) -> Cells:
        summed = Cells.build(rows["node"].to_numpy(), rows["location"].to_numpy(), value.to_numpy())
        return summed._replace(value=summed.value / divisor)

    values = {}
    events = sorted(by_event, key=lambda event: _MODIFIERS.sub("", event) not in _CLOCKS)
    for event in events:
        rows, plain = by_event[event], _MODIFIERS.sub("", event)
        aliases = (plain,) if plain != event else ()
        name = {"": "period", _SAMPLES.name: "samples (event)"}.get(event, event)
        if rows["period"].has_nulls():
            if event:
                values[Metric(name, COUNT, aliases=aliases)] = cells(rows, rows["samples"])
        elif plain in _CLOCKS:
            values[Metric(name, SECONDS, aliases=(*aliases, "time"))] = cells(rows, rows["period"], 1e9)
        else:
            values[Metric(name, COUNT if event else None, aliases=aliases)] = cells(rows, rows["period"])
    values[_SAMPLES] = cells(by_event[events[0]], by_event[events[0]]["samples"])
    return values


def _locations(costs: pl.DataFrame, host: str | None) -> pl.DataFrame:
    """A location for each thread. The processes of the command with the most samples are the ranks."""
    pid, tid, samples = pl.col("pid"), pl.col("tid"), pl.col("samples")
    # A thread may be renamed, as by exec, and keeps the name under which it ran most.
    named = costs.group_by("pid", "tid", "command", maintain_order=True).agg(samples.sum())
    threads = (
        named.group_by("pid", "tid")
        .agg(pl.col("command").get(samples.arg_max()), samples.sum())
        .with_columns(idle=(tid == 0).fill_null(False))
        .sort("idle", "pid", tid != pid, "tid")
        .with_columns(program=pl.col("command").first().over("idle", "pid"))
    )
    busiest = (
        threads.group_by("idle", "program")
        .agg(samples.sum())
        .sort("idle", "samples", "program", descending=[False, True, False])
    )
    ranked = (pl.col("program") == pl.lit(busiest["program"][0])) & (pl.col("idle") == busiest["idle"][0])
    table = threads.sort(~ranked, maintain_order=True).select(
        "pid",
        "tid",
        rank=pl.when(ranked).then(pid.rle_id()),
        thread=pl.int_range(pl.len()).over("idle", "pid"),
        name=pl.col("command").replace("", None),
        host=pl.lit(host, pl.String),
    )
    return location_table(**table.to_dict())


def _hidden_ranks(tree: CallTree, locations: pl.DataFrame) -> list[str]:
    if locations.height == 1 or locations["pid"].count():
        return []
    has_mpi = tree.frames["module"].str.contains(MPI_LIBRARY_PATTERN).any()
    return ["it has no process ids, so all threads count as one rank's; use 'perf script -F +pid'"] * has_mpi


def _warnings(samples: Samples) -> tuple[str, ...]:
    warnings = []
    if len(strays := np.concatenate(samples.strays)):
        warnings.append(
            f"{len(strays)} line(s) that belong to no sample were skipped, the first being line {strays[0]}"
        )
    if samples.ends_within_sample:
        warnings.append("the last sample is not closed; the file may be cut short")
    return tuple(warnings)
