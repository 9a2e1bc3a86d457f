"""The view of `perfloom diff`."""

from rich.console import Group, RenderableType

from perfloom.compare.difference import Difference
from perfloom.report.changes import Line, listing, side_facts, verdict
from perfloom.report.terminal.parts import facts, one_line, plain, table

_STYLES = {"slower": "red", "appeared": "red", "faster": "blue", "vanished": "blue"}
_WIDE = 110


def diff_view(difference: Difference, count: int, *, paths: bool, width: int) -> RenderableType:
    sides = (("A", difference.a, difference.matched_a), ("B", difference.b, difference.matched_b))
    parts: list[RenderableType] = [
        facts([(label, f"{side.name}: {side_facts(side, matched)}") for label, side, matched in sides]),
        plain(verdict(difference), "bold"),
        "",
    ]
    lines, rest = listing(difference, count, paths=paths)
    if lines:
        parts.append(_changes(lines, "*Function, and its callers" if paths else "*Function", width))
    return Group(*parts, *([plain(rest, "dim")] if rest else []))


def _changes(lines: list[Line], heading: str, width: int) -> RenderableType:
    """In a narrow terminal, the values before and after give their room to the names."""
    columns = {"status": "", "change": ">Change", "margin": "", "relative": ">"}
    if width >= _WIDE:
        columns |= {"before": ">Self in A", "after": ">Self in B"}
    columns["with_callees"] = ">With callees"
    if not any(line.margin for line in lines):
        del columns["margin"]
    grid = table(*columns.values(), heading)
    for line in lines:
        styles = {"status": _STYLES[line.status], "change": _STYLES[line.status], "margin": "dim"}
        name = one_line(f"{line.name} ").append(plain(line.note, "dim"))
        grid.add_row(*(plain(getattr(line, field), styles.get(field, "")) for field in columns), name)
    return grid
