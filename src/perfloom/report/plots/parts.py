"""What all figures are made of. Users' text only ever enters them through `text` and `Names`."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import plotly.graph_objects as go

from perfloom.analysis.gpu_labels import kernel_labels
from perfloom.model.profile import Profile
from perfloom.model.trace import Trace
from perfloom.model.units import COUNT
from perfloom.names import labelled_name
from perfloom.report.plots.palette import INK, QUIET
from perfloom.report.text import cut, cut_middle, printable

# Plotly reads tags and entities, formulas between dollar signs, and fields after a percent sign.
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "&#36;", "%": "&#37;"})
_LONGEST_TEXT, _LONGEST_SHORT = 160, 48
_MARGINS = 170
_NOTE_WIDTH, _NOTE_HEIGHT = 90, 17


def text(given: str) -> str:
    return printable(cut(given, _LONGEST_TEXT)).translate(_ESCAPES)


class Names:
    """The functions of some runs as a figure names them, kernels with their NVTX labels."""

    def __init__(self, *runs: Profile | Trace) -> None:
        self._labels = {name: label for run in runs for name, label in kernel_labels(run).iter_rows()}

    def short(self, name: str) -> str:
        return text(cut_middle(labelled_name(name, self._labels.get(name)), _LONGEST_SHORT))

    def hover(self, name: str, *lines: str) -> str:
        """The short name, the recorded one if that differs, and the lines."""
        return hover(*dict.fromkeys([labelled_name(name, self._labels.get(name)), name]), *lines)


def hover(*lines: str) -> str:
    return "<br>".join(text(line) for line in lines if line)


def quantity(name: str, unit: str | None) -> str:
    return text(name if unit == COUNT else f"{name} ({unit or 'unit unknown'})")


def rows_axis(labels: Sequence[str]) -> dict[str, Any]:
    """Rows from the top, by position: as categories, two rows with one label would merge."""
    ticks = {"tickvals": list(range(len(labels))), "ticktext": list(labels)}
    return {**ticks, "range": [len(labels) - 0.5, -0.5], "showgrid": False, "zeroline": False}


def rank_axis(title: str, ranks: int) -> dict[str, Any]:
    """Without ticks between two ranks."""
    return {"title": title, "dtick": 1 if ranks <= 16 else None, "showgrid": False, "zeroline": False}


def height_for(rows: int, row_height: int = 24) -> int:
    return _MARGINS + min(max(rows * row_height, 160), 900)


def figure(title: str, traces: Iterable[Any], notes: Iterable[str] = (), **layout: Any) -> go.Figure:
    """`notes` stand under the title, and say what was left out."""
    lines = textwrap.wrap("; ".join(note for note in notes if note), _NOTE_WIDTH)
    subtitle = {"text": "<br>".join(map(text, lines)), "font": {"color": QUIET}}
    more = _NOTE_HEIGHT * len(lines[1:])
    height = layout.pop("height", 420) + more
    made = go.Figure(list(traces))
    made.update_layout(
        template="plotly_white",
        title={"text": title, "subtitle": subtitle, "x": 0.01, "y": 1 - 30 / height},
        font={"family": "system-ui, sans-serif", "color": INK},
        margin={"t": 80 + more, "r": 20, "b": 50, "l": 20},
        height=height,
    )
    made.update_layout(**layout)
    return made
