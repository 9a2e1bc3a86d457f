"""The format of Valgrind's callgrind and cachegrind, which Xdebug, yappi and others also write."""

import re

import polars as pl

from perfloom import limits
from perfloom.errors import InvalidDataError
from perfloom.formats.apportion import CALLS, apportion
from perfloom.formats.callgrind import lines
from perfloom.formats.callgrind.headers import check_whole, compare_totals, metadata, parts_of
from perfloom.formats.source import Source
from perfloom.model.metric import Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile
from perfloom.model.units import COUNT

_START = re.compile(
    r"^(?:# callgrind format|(?:version|creator|pid|cmd|part|thread|desc|positions|events?):)", re.MULTILINE
)
_EVENTS = re.compile(r"^events:[ \t]*\S", re.MULTILINE)
_BODY = re.compile(r"^(?:# callgrind format|creator: callgrind|(?:f[lni]|ob)=)", re.MULTILINE)
_FRAME = ["name", "file", "module"]
_UNKNOWN = ["???", "", "~"]

_key = pl.col("key")


def sniff(source: Source) -> bool:
    text = source.head_text
    return "events:" in text and _EVENTS.search(text) is not None and _BODY.search(text) is not None


def read(source: Source) -> Profile:
    text = source.text()
    start = found.start() if (found := _START.search(text)) else 0
    headers, specifications, cost_lines = lines.split(text[start:], text.count("\n", 0, start) + 1)
    size = len(text)
    del text
    check_whole(headers)
    parts = parts_of(headers)
    names, specifications = lines.number_names(specifications)
    frames, states = _functions(lines.states(specifications))
    frames = _named(frames, names, size)

    # The cost line after `calls=` is the inclusive cost of those calls. Any other is the function's own.
    cost_lines = cost_lines.join_asof(
        states.select("number", "function", "callee", "calls", at="number"), on="number"
    )
    lines.refuse(cost_lines.filter(pl.col("function").is_null()), "has a cost before any function")
    cost_lines = cost_lines.with_columns(
        pl.when(pl.col("at").is_first_distinct()).then(pl.col("callee", "calls"))
    ).join_asof(parts.table, on="number")
    unanswered = states.filter(_key == "calls").join(cost_lines, left_on="number", right_on="at", how="anti")
    lines.refuse(unanswered, "has a call without a cost; the file may be cut short")
    lines.refuse(cost_lines.filter(pl.col("layout").is_null()), "has a cost before the 'events:' line")
    if cost_lines.is_empty():
        raise InvalidDataError("it holds no measurements")

    numbered = {name: f"event {at}" for at, name in enumerate(parts.events)}
    pieces = []
    for (layout,), part in cost_lines.partition_by("layout", as_dict=True).items():
        positions, events = parts.layouts[layout]
        pieces.append(lines.costs(part, positions, [numbered[name] for name in events]))
    rows = pl.concat(pieces, how="diagonal")
    values = [
        (pl.col(column) if column in rows.columns else pl.lit(0.0)).alias(name)
        for name, column in numbered.items()
    ]
    own = rows.filter(pl.col("callee").is_null()).with_columns(calls=0.0)
    edges = rows.filter(pl.col("callee").is_not_null())
    edges = edges.select("location", "callee", "calls", *values, caller="function")
    costs = pl.concat(
        [
            own.select("location", "function", "calls", *values),
            edges.select("location", "calls", function="callee"),
        ],
        how="diagonal",
    )
    costs = costs.group_by("location", "function", maintain_order=True).sum().with_columns(entered=True)
    metrics = [Metric(name, COUNT) for name in parts.events] + [CALLS] * bool(edges["calls"].sum())
    warnings = compare_totals(headers, parts.events[0], float(costs[parts.events[0]].sum()))
    return apportion(frames, metrics, costs, edges, Origin(metadata(headers), warnings), parts.locations)


def _functions(states: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The frames, and the states with `function`, `callee` and `calls`."""
    lines.refuse(states.filter(pl.col("name").is_null()), "has a call before any function")
    calls = states.filter(_key == "calls")
    lines.refuse(calls.filter(pl.col("called_name").is_null()), "has a call without a callee")
    defined = states.select(_FRAME).unique(maintain_order=True)
    called = calls.select(pl.col(f"called_{column}").alias(column) for column in _FRAME)

    # Writers differ on when a call must name the callee's file, so a name that is not ambiguous is enough.
    callee = pl.Series([None] * called.height, dtype=pl.UInt32)
    frames = pl.concat([defined, called]).unique(maintain_order=True).with_row_index()
    known = frames.head(defined.height)
    for table, keys in ((known, _FRAME), (known, ["name", "module"]), (known, ["name"]), (frames, _FRAME)):
        matches = called.join(table.unique(keys, keep="none"), on=keys, how="left", maintain_order="left")
        callee = callee.fill_null(matches["index"])

    counts = lines.numbers(calls["text"].str.extract(r"^\S*", 0), calls)
    states = states.join(known.rename({"index": "function"}), on=_FRAME, how="left", maintain_order="left")
    targets = calls.select("number", callee=callee, calls=counts)
    states = states.join(targets, on="number", how="left", maintain_order="left")
    return frames, states


def _named(frames: pl.DataFrame, names: pl.Series, file_size: int) -> pl.DataFrame:
    """From places in `names` to text. An alias lets any number of functions share one long name."""
    sizes = names.str.len_bytes().cast(pl.Int64)
    limits.check_expansion(file_size, sum(int(sizes.gather(frames[column]).sum()) for column in _FRAME))
    known = names.replace(_UNKNOWN, [None] * len(_UNKNOWN))
    return pl.DataFrame(
        {column: (names if column == "name" else known).gather(frames[column]) for column in _FRAME}
    )
