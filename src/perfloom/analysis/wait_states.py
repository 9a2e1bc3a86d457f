"""Where ranks wait for each other, and which work on which rank is to blame."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from perfloom.analysis.replay.causes import Causes, find_causes
from perfloom.analysis.replay.dependencies import KINDS
from perfloom.analysis.replay.graph import Graph, build_graph
from perfloom.analysis.replay.run import require_communication
from perfloom.analysis.replay.tables import largest_first, with_call_paths
from perfloom.model.trace import Trace

_KIND = pl.Enum(KINDS)


@dataclass(frozen=True, kw_only=True)
class Waits:
    """A `kind` is late_sender, late_receiver, collective or barrier. Times are summed over ranks.

    - `by_kind`: `kind`, `count` and `time_s`.
    - `by_rank`: `rank`, its time in each kind as `late_sender_s` and so on, and `caused_s`.
    - `causes`: `rank`, `name` and `call_path` of the work to blame, `time_s`, and the part of that,
      `indirect_s`, which ranks lost waiting for other ranks that it had held up.
    - `rows`: the same divided further, by where the waiting was: `kind`, `name`, `call_path`, `cause_rank`,
      `cause_name`, `cause_call_path`, `time_s` and `indirect_s`.
    - `instances`: each single wait, with `kind`, `rank`, `location`, `span`, `start_s`, `time_s`, the rank
      that it `waited_for`, and its largest cause as `cause_rank` and `cause_name`.
    """

    ranks: int
    run_time_s: float
    waiting_s: float
    by_kind: pl.DataFrame
    by_rank: pl.DataFrame
    causes: pl.DataFrame
    rows: pl.DataFrame
    instances: pl.DataFrame
    warnings: tuple[str, ...]


def waits(trace: Trace) -> Waits:
    """Finds all waits, and traces each through any chain of waits to the work that began it."""
    require_communication(trace)
    graph = build_graph(trace)
    found, tree = find_causes(graph), graph.calls.tree
    instances = _instances(graph, found)
    shares = found.shares.select(
        pl.lit(pl.Series(KINDS, dtype=_KIND)).gather(pl.col("kind")).alias("kind"),
        "node",
        "cause_rank",
        "cause_node",
        time_s=(pl.col("direct") + pl.col("indirect")) / 1e9,
        indirect_s=pl.col("indirect") / 1e9,
    )
    causes = shares.select("time_s", "indirect_s", rank="cause_rank", node="cause_node")
    rows = with_call_paths(largest_first(shares, "kind", "node", "cause_rank", "cause_node"), tree)
    kind, wait = graph.kind[found.call], graph.wait[found.call] / 1e9
    by_kind = {
        "kind": pl.Series(KINDS, dtype=_KIND),
        "count": np.bincount(kind, minlength=len(KINDS)),
        "time_s": np.bincount(kind, wait, len(KINDS)).astype(np.float64),
    }
    return Waits(
        ranks=len(graph.clocks.ranks),
        run_time_s=graph.run_time / 1e9,
        waiting_s=int(graph.wait.sum()) / 1e9,
        by_kind=pl.DataFrame(by_kind),
        by_rank=_by_rank(graph, found),
        causes=with_call_paths(largest_first(causes, "rank", "node"), tree),
        rows=with_call_paths(rows, tree, "cause_"),
        instances=instances,
        warnings=graph.warnings,
    )


def _by_rank(graph: Graph, found: Causes) -> pl.DataFrame:
    ranks, call = graph.clocks.ranks, found.call
    slot = (
        np.searchsorted(ranks, graph.calls.rank)[graph.calls.timeline[call]] * len(KINDS) + graph.kind[call]
    )
    waited = np.bincount(slot, graph.wait[call], len(ranks) * len(KINDS)).reshape(-1, len(KINDS)) / 1e9
    blamed = (found.shares["direct"] + found.shares["indirect"]).to_numpy()
    caused = np.bincount(np.searchsorted(ranks, found.shares["cause_rank"]), blamed, len(ranks)) / 1e9
    kinds = {f"{kind}_s": column for kind, column in zip(KINDS, waited.T, strict=True)}
    return pl.DataFrame({"rank": ranks, **kinds, "caused_s": caused})


def _instances(graph: Graph, found: Causes) -> pl.DataFrame:
    calls, call = graph.calls, found.call
    return pl.DataFrame(
        {
            "kind": pl.Series(KINDS, dtype=_KIND).gather(graph.kind[call]),
            "rank": calls.rank_of(call),
            "location": calls.location[calls.timeline[call]],
            "span": pl.Series(calls.span[call]).replace(-1, None),
            "start_s": (calls.start[call] - graph.origin) / 1e9,
            "time_s": graph.wait[call] / 1e9,
            "waited_for": calls.rank_of(graph.partner[call]),
            "cause_rank": found.rank,
            "cause_name": calls.tree.names.gather(found.node),
        }
    )
