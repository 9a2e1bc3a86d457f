"""MPI calls, messages and collectives, which exports have had since Nsight Systems 2022."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from perfloom.errors import InvalidDataError
from perfloom.formats.nsight.activities import THREAD
from perfloom.formats.nsight.database import Database
from perfloom.formats.nsight.timeline import Capture, of_kind
from perfloom.formats.tracks.store import TRANSFER, Direction, TrackStore
from perfloom.limits import MOST_LOCATIONS, check_count
from perfloom.model.definitions import Communicator
from perfloom.model.frames import Kind
from perfloom.model.part import COLLECTIVE_OPERATIONS

_TABLES = ("P2P", "COLLECTIVES", "START_WAIT", "OTHER")
_COLUMNS = "start end globalTid textId commHandle tag remoteRank rootRank size recvSize requestHandle"
_GROUP = ["groupRoot", "groupRootUid", "members"]
_LONGEST_CALL = 64
_MOST_MEMBERS = 4 * MOST_LOCATIONS  # of all communicators together


class MpiRecords(NamedTuple):
    transfers: pl.DataFrame
    communicators: pl.DataFrame  # a row for each member that this export recorded


def add_mpi_calls(database: Database, capture: Capture) -> MpiRecords:
    """Must come first, because messages refer to their calls by the order of adding."""
    tables = [
        database.read(f"MPI_{name}_EVENTS", _COLUMNS).with_columns(table=pl.lit(name)) for name in _TABLES
    ]
    rows = pl.concat(tables).with_columns(
        **THREAD,
        name=database.text("textId", _LONGEST_CALL).fill_null("MPI"),
        end=pl.coalesce("end", "start"),
    )
    # A call has a row for each request that it completes, and MPI_Sendrecv has one for each direction.
    call = ["process", "thread", "start", "name"]
    calls = rows.group_by(call, maintain_order=True).agg(pl.col("end").max())
    capture.add("thread", calls.with_columns(kind=of_kind(Kind.FUNCTION)))
    calls = calls.with_columns(
        span=pl.int_range(pl.len()).over("process", "thread"), track=capture.tracks_of("thread", calls)
    )
    rows = rows.with_columns(at_once=pl.col("end") == pl.col("start")).drop("end").join(calls, call)
    columns = "rank timestamp commHandle localRank size groupRoot groupRootUid"
    communicators = database.read("MPI_COMMUNICATORS", columns).rename({"size": "members"})
    return MpiRecords(_transfers(rows.sort("start")), communicators)


def _transfers(rows: pl.DataFrame) -> pl.DataFrame:
    name, request = pl.col("name").str.to_lowercase(), ["process", "requestHandle"]
    receives = name.str.contains("recv") & ~(name.str.contains("sendrecv") & pl.col("at_once"))
    operation = name.str.extract(r"mpi_i?(\w+?)(?:_init)?(?:_c)?$")
    codes = {each: code for code, each in enumerate(COLLECTIVE_OPERATIONS)}
    is_collective = pl.col("table") == "COLLECTIVES"
    posts = rows.filter(is_collective | ((pl.col("table") == "P2P") & name.str.contains("send|recv"))).select(
        *request,
        "start",
        "end",
        "track",
        "span",
        "commHandle",
        persistent=name.str.contains("_init"),
        direction=pl.when(is_collective).then(int(Direction.COLLECTIVE)).otherwise(receives.cast(pl.Int32)),
        local=pl.coalesce("remoteRank", "rootRank"),
        tag=pl.when(is_collective)
        .then(operation.replace_strict(codes, default=codes["other"]))
        .otherwise("tag"),
        bytes=pl.col("size").fill_null(0),
        received=pl.col("recvSize").fill_null(0),
    )
    # A persistent request posts a message each time that it is started.
    starts = rows.filter(name.str.contains("^p?mpi_start")).select(*request, "start", "end", "track", "span")
    started = starts.join_asof(
        posts.filter("persistent").drop("end", "track", "span"),
        on="start",
        by=request,
        check_sortedness=False,
    )
    posts = pl.concat(
        [posts.filter(~pl.col("persistent")), started.drop_nulls("direction")], how="diagonal"
    ).sort("start")

    waits = rows.filter(
        name.str.contains("^p?mpi_(?:wait|test)"), pl.col("requestHandle").is_not_null()
    ).select(*request, wait_start="start", wait_end="end", wait_track="track", wait_span="span")
    posts = posts.join_asof(
        waits, left_on="start", right_on="wait_start", by=request, strategy="forward", check_sortedness=False
    )
    # Once a handle is posted again, its request has been completed by a call that was not recorded.
    waited = (pl.col("wait_start") < pl.col("start").shift(-1).over(request)).fill_null(True)
    waited &= pl.col("wait_track") == pl.col("track")
    return posts.with_columns(
        wait_span=pl.when(pl.col("requestHandle").is_null()).then("span").when(waited).then("wait_span"),
        end=pl.when(waited).then("wait_end").otherwise("end"),
    ).filter((pl.col("direction") != Direction.SEND) | (pl.col("local") >= 0))


def add_transfers(
    store: TrackStore, records: Sequence[MpiRecords], ranks: Sequence[Mapping[int, int]]
) -> tuple[list[Communicator], list[str]]:
    """Peers are ranks of a communicator, whose other members may be in other files. Also gives warnings."""
    rank_of = [pl.col("process").replace_strict(each, default=None, return_dtype=pl.Int64) for each in ranks]
    transfers = pl.concat(
        each.transfers.with_columns(rank=rank) for each, rank in zip(records, rank_of, strict=True)
    ).sort("start")
    members = pl.concat(each.communicators for each in records).drop_nulls(
        ["rank", "timestamp", "localRank", "members"]
    )
    warnings = []
    if members.is_empty() and transfers.height:
        members = _assumed_world(transfers)
        warnings.append("communicators were not recorded, so each rank's first is taken for MPI_COMM_WORLD")
    members, communicators = _communicators(members)

    # A handle may be used again after its communicator is freed.
    transfers = transfers.join_asof(
        members.select("rank", "commHandle", "timestamp", "communicator").sort("timestamp"),
        left_on="start",
        right_on="timestamp",
        by=["rank", "commHandle"],
        check_sortedness=False,
    )
    communicator, local = (transfers[name].fill_null(-1).to_numpy() for name in ("communicator", "local"))
    sizes = np.array([*(len(each.ranks) for each in communicators), 0])
    known = (local >= 0) & (local < sizes[communicator])
    all_ranks = np.concatenate([*(each.ranks for each in communicators), np.array([-1], np.int32)])
    peer = all_ranks[np.where(known, (np.cumsum(sizes) - sizes)[communicator] + local, -1)]

    table = np.empty(transfers.height, TRANSFER)
    for field in ("start", "end", "bytes", "received", "span", "wait_span", "tag", "direction"):
        table[field] = transfers[field].fill_null(-1).to_numpy()
    table["communicator"], table["peer"], table["link"] = communicator, peer, -1
    receives = table["direction"] == Direction.RECEIVE
    table["start"][receives] = table["end"][receives]
    store.spills.transfers.add(transfers["track"].to_numpy(), table)
    if lost := int(((table["direction"] == Direction.SEND) & (peer < 0)).sum()):
        warnings.append(f"{lost:,} message(s) go to a rank that is not recorded in their communicator")
    return communicators, warnings


def _assumed_world(transfers: pl.DataFrame) -> pl.DataFrame:
    size = transfers.select(pl.max_horizontal("rank", "local").max()).item() + 1
    check_count(size, MOST_LOCATIONS, "ranks")
    return (
        transfers.unique("rank", keep="first")
        .select("rank", "commHandle", timestamp="start", localRank="rank", members=pl.lit(size))
        .with_columns(groupRoot=pl.lit(None, pl.Int64), groupRootUid=pl.lit(None, pl.Int64))
    )


def _communicators(members: pl.DataFrame) -> tuple[pl.DataFrame, list[Communicator]]:
    """Each is known by its root, and by its number among that root's. The predefined ones have no root."""
    groups = members.group_by(_GROUP).agg("localRank", "rank").sort(_GROUP, descending=[False, False, True])
    for size in groups["members"]:
        check_count(size, MOST_LOCATIONS, "ranks in a communicator")
    check_count(int(groups["members"].sum()), _MOST_MEMBERS, "members of communicators")
    communicators: list[Communicator] = []
    for root, _, size, local, rank in groups.iter_rows():
        if root is None and not communicators:
            communicators.append(Communicator("MPI_COMM_WORLD", np.arange(size, dtype=np.int32)))
        elif root is None and size == 1:
            communicators.append(Communicator("MPI_COMM_SELF", np.empty(0, np.int32)))
        else:
            if not (0 <= min(local) <= max(local) < size and 0 <= min(rank) <= max(rank) < MOST_LOCATIONS):
                raise InvalidDataError("a communicator has a member that does not fit in it")
            ranks = np.full(size, -1, np.int32)
            ranks[local] = rank
            communicators.append(Communicator(f"communicator {len(communicators)}", ranks))
    numbered = groups.select(*_GROUP, communicator=pl.int_range(pl.len()))
    return members.join(numbered, _GROUP, nulls_equal=True), communicators
