"""The tables of a comparison of tools, as text that the terminal and the page both show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from perfloom.compare.overheads import Overhead, Overheads
from perfloom.compare.tool_comparison import Tool, ToolComparison
from perfloom.model.units import BYTES, format_seconds, format_share, format_value

_MOST_EDGES_LISTED = 20


class TextTable(NamedTuple):
    """A heading that starts with ">" is of numbers. One that starts with "*" is of text that may wrap."""

    title: str
    headings: Sequence[str]
    rows: list[list[str]]
    note: str = ""


def tool_tables(comparison: ToolComparison, longest_path: int | None = None) -> list[TextTable]:
    """Files go by number after the first table. A call path of more names than `longest_path` is cut."""
    tools = comparison.tools
    measured = isinstance(comparison, Overheads)
    labels = {
        tool.name: tool.name if measured else f"{at} {tool.format or ''}".strip()
        for at, tool in enumerate(tools, 1)
    }
    tables = [
        *(_costs(comparison) if isinstance(comparison, Overheads) else [_inputs(tools, labels)]),
        *_contents(tools, labels),
        *_paths(tools, labels, longest_path),
        *_agreement(comparison, labels),
        _reference(tools, labels),
    ]
    return [table for table in tables if table.rows]


def _inputs(tools: Sequence[Tool], labels: dict[str, str]) -> TextTable:
    return TextTable("Inputs", ["Tool", "*Path"], [[labels[tool.name], tool.name] for tool in tools])


def _costs(measured: Overheads) -> Iterator[TextTable]:
    yield TextTable(
        "Overhead",
        [
            "Run",
            ">Time",
            ">Overhead",
            f">{measured.confidence:.0%} interval",
            ">Peak memory",
            ">Raw data",
            ">Conversion",
        ],
        [
            [
                run.name,
                format_seconds(run.time_s),
                _change(run.overhead),
                _interval(run),
                format_value(run.peak_bytes, BYTES),
                format_value(run.raw_bytes, BYTES),
                format_seconds(run.convert_s),
            ]
            for run in measured.overhead
        ],
        f"Rounds: {measured.repeats}. Where an interval holds 0, the overhead may be noise.",
    )
    yield TextTable("Failed", ["Run", "*Cause"], [[each.name, each.cause] for each in measured.failures])


def _contents(tools: Sequence[Tool], labels: dict[str, str]) -> Iterator[TextTable]:
    yield TextTable(
        "Data",
        ["Tool", "Metric", ">Total", ">Size", ">Nodes", ">Depth", ">Functions", ">Unnamed"],
        [
            [
                labels[tool.name],
                tool.metric,
                format_value(tool.total, tool.unit),
                format_value(tool.size_bytes, BYTES),
                *(f"{count:,}" for count in (tool.nodes, tool.max_depth, tool.functions)),
                format_share(tool.unnamed_share),
            ]
            for tool in tools
        ],
    )
    yield TextTable(
        "Richness",
        ["Tool", ">Files", ">Lines", ">Modules", ">MPI calls", ">Ranks", "Counts", "Paths"],
        [
            [
                labels[tool.name],
                *(f"{count:,}" for count in (tool.source_files, tool.source_lines, tool.modules)),
                *(f"{count:,}" for count in (len(tool.mpi_calls), tool.ranks)),
                "yes" if tool.counts_calls else "no",
                "estimated" if tool.estimated else "measured",
            ]
            for tool in tools
        ],
    )


def _paths(tools: Sequence[Tool], labels: dict[str, str], longest: int | None) -> Iterator[TextTable]:
    hot = [[labels[tool.name], _path(tool.hot_path, longest)] for tool in tools]
    yield TextTable("Hot paths", ["Tool", "*Call path"], hot)
    slowest = [
        ["" if place else labels[tool.name], format_share(node.share), _path(node.call_path, longest)]
        for tool in tools
        for place, node in enumerate(tool.slowest)
    ]
    yield TextTable("Slowest nodes", ["Tool", ">Self", "*Call path"], slowest)


def _path(names: Sequence[str], longest: int | None) -> str:
    if longest and len(names) > longest:
        end = longest // 2
        names = [*names[:end], f"({len(names) - 2 * end} more)", *names[-end:]]
    return " > ".join(names) or "-"


def _agreement(comparison: ToolComparison, labels: dict[str, str]) -> Iterator[TextTable]:
    pairs = comparison.agreement
    yield TextTable(
        "Agreement on costs",
        ["A", "B", ">Common", ">Matched", ">Ranking", ">Self", ">Folded"],
        [
            [
                labels[pair.a],
                labels[pair.b],
                f"{len(pair.common):,}",
                f"{format_share(pair.matched_a)}, {format_share(pair.matched_b)}",
                "-" if pair.ranking is None else f"{pair.ranking:.2f}",
                *map(format_share, (pair.cost_overlap, pair.folded_overlap)),
            ]
            for pair in pairs
        ],
        "Common: functions that both have. Matched: the cost of A, and of B, that they explain. Ranking: "
        "Spearman's correlation. Self: overlap of the shares of cost. Folded: the same, once what only one "
        "tool sees is charged to its caller.",
    )
    yield TextTable(
        "Agreement on calls",
        ["A", "B", ">Edges", ">Hot path", ">Slowest", ">Their paths"],
        [
            [
                labels[pair.a],
                labels[pair.b],
                *map(format_share, (pair.edges, pair.hot_path, pair.slowest, pair.slowest_paths)),
            ]
            for pair in pairs
        ],
        "The share that both have: of the calls between common functions, of the names on the hot paths, of "
        "the slowest functions, and of the names on their paths.",
    )


def _reference(tools: Sequence[Tool], labels: dict[str, str]) -> TextTable:
    return TextTable(
        "Edges against the reference",
        ["Tool", ">Precision", ">Recall", "*Missing", "*Spurious"],
        [
            [
                labels[tool.name],
                *map(format_share, (score.precision, score.recall)),
                *map(_listed, (score.missing, score.spurious)),
            ]
            for tool in tools
            if (score := tool.reference)
        ],
    )


def _listed(edges: Sequence[tuple[str, str]]) -> str:
    more = f" and {len(edges) - _MOST_EDGES_LISTED:,} more" * (len(edges) > _MOST_EDGES_LISTED)
    return ", ".join(" > ".join(edge) for edge in edges[:_MOST_EDGES_LISTED]) + more or "-"


def _change(value: float | None) -> str:
    return "-" if value is None else f"{value:+,.0%}" if abs(value) >= 0.0995 else f"{value:+.1%}"


def _interval(run: Overhead) -> str:
    return "-" if run.overhead_low is None else f"{_change(run.overhead_low)} to {_change(run.overhead_high)}"
