"""What all terminal views are made of. Users' text only ever enters them through `plain`."""

import sys

from rich.console import Console
from rich.table import Table
from rich.text import Text

from perfloom.names import labelled_name
from perfloom.report.text import printable

_WIDTH_OF_A_PIPE = 120


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # Rich would exit with status 1, which is kept for failed gates.
        raise BrokenPipeError


def console() -> Console:
    """Standard output. Rich leaves colour out for NO_COLOR, and for anything but a terminal."""
    width = None if sys.stdout.isatty() else _WIDTH_OF_A_PIPE
    return _Console(width=width, markup=False, emoji=False, highlight=False)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def one_line(text: str, style: str = "") -> Text:
    """Cut where the column ends."""
    return Text(printable(text), style, no_wrap=True, overflow="ellipsis")


def function_name(name: str, style: str = "", *, label: str | None = None) -> Text:
    return one_line(labelled_name(name, label), style)


def bar(share: float | None, width: int = 10) -> Text:
    filled = round(min(abs(share or 0), 1) * width)
    return Text.assemble(("█" * filled, "cyan"), ("·" * (width - filled), "dim"))


def table(*headings: str) -> Table:
    """A heading that starts with ">" is of numbers. One that starts with "*" takes the width that is left."""
    flexible = any(heading.startswith("*") for heading in headings)
    grid = Table(box=None, pad_edge=False, header_style="bold", expand=flexible)
    for heading in headings:
        grid.add_column(
            plain(heading[1:] if heading[:1] in (">", "*") else heading),
            justify="right" if heading.startswith(">") else "left",
            no_wrap=True,
            ratio=1 if heading.startswith("*") else None,
        )
    return grid


def facts(rows: list[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True, max_width=32)
    grid.add_column(overflow="fold")
    for label, value in rows:
        grid.add_row(plain(label), plain(value))
    return grid
