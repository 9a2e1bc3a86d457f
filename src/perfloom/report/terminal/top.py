"""The view of `perfloom top`."""

from rich.console import Group, RenderableType

from perfloom.analysis import Top
from perfloom.model.units import format_share, format_value, fraction
from perfloom.report.terminal.parts import bar, function_name, plain, table
from perfloom.report.text import format_shown


def top_view(top: Top) -> RenderableType:
    total = "" if top.total is None else f", {format_value(top.total, top.unit)} over all locations"
    shown = format_shown(top.rows.height, top.functions, "function")
    return Group(plain(f"{top.metric}{total}; {shown}", "dim"), function_table(top, top.rows.height))


def function_table(top: Top, count: int) -> RenderableType:
    grid = table(">Self", ">Share", "", ">Total", "*Function")
    for row in top.rows.head(count).iter_rows(named=True):
        exclusive, inclusive = row["exclusive"], row["inclusive"]
        share = fraction(exclusive, top.total)
        grid.add_row(
            plain(format_value(exclusive, top.unit)),
            format_share(share),
            bar(share),
            plain(format_value(inclusive, top.unit)),
            function_name(row["name"], label=row.get("label")),
        )
    return grid
