"""The view of `perfloom tree`."""

from collections.abc import Iterator

import polars as pl
from rich.text import Text

from perfloom.model.units import format_share, format_value, fraction
from perfloom.report.terminal.parts import function_name, plain
from perfloom.report.text import labels_in

_DEEPEST_DRAWN = 24


def tree_lines(nodes: pl.DataFrame, unit: str | None, total: float | None) -> Iterator[Text]:
    """Line by line, because a table would have to measure every row before it shows the first."""
    yield Text(f"{'Total':>10} {'Share':>6} {'Self':>10}  Call path", "bold")
    rows = nodes.select(
        "depth", "name", "exclusive", "inclusive", "hidden", pl.col("parent").is_last_distinct()
    )
    labels = labels_in(nodes)
    guides: list[str] = []
    for depth, name, exclusive, inclusive, hidden, is_last in rows.iter_rows():
        del guides[max(depth - 1, 0) :]
        indent = "".join(guides) if depth <= _DEEPEST_DRAWN else f"{f'[{depth}]':>{2 * _DEEPEST_DRAWN - 3}} "
        branch = "" if depth == 0 else "└ " if is_last else "├ "
        guides += ["  " if is_last else "│ "] * (depth > 0)
        share = fraction(inclusive, total)
        own_share = abs(exclusive / total) if total else 0
        with_callees, own = format_value(inclusive, unit), format_value(exclusive, unit)
        yield Text.assemble(
            plain(f"{with_callees:>10} {format_share(share):>6} {own:>10}  "),
            (indent + branch, "dim"),
            function_name(name, "bold cyan" if own_share >= 0.1 else "", label=labels.get(name)),
            (f"  +{hidden} more" if hidden else "", "dim"),
            no_wrap=True,
            overflow="ellipsis",
        )
