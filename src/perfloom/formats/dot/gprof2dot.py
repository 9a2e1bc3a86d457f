"""gprof2dot's graphs, whose only figures are the rounded percentages in their labels."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from perfloom._native.arrays import Floats, Indexes
from perfloom.errors import InvalidDataError
from perfloom.formats.apportion import CALLS, apportion
from perfloom.formats.dot.syntax import Attributes, Graph
from perfloom.model.frames import FrameIndex, Kind
from perfloom.model.metric import Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile

PRUNED = "(pruned by gprof2dot)"

_TIME = Metric("time", "%")
_ROUNDING = 0.005
_FIGURE = re.compile(
    r"(?P<total>\d{1,30}\.\d+)%|\((?P<own>\d{1,30}\.\d+)%\)|(?P<calls>\d{1,30}) ?(?:×|Ã\x97|Ã—|x)"
    r"|\(?[\d.]+(?:e[-+]\d+)?\)?"
)
_PYTHON_NAME = re.compile(r"[^:]*:(\d{1,9}):(.+)")
_SIGNATURE = re.compile(r"[(<,]|::")


class _Label(NamedTuple):
    words: list[str]
    total: float
    own: float
    calls: float


def read_labels(graph: Graph) -> Profile:
    frames, labels = FrameIndex(), [_label(attributes) for attributes in graph.nodes.values()]
    for key, label in zip(graph.nodes, labels, strict=True):
        if not label.words or np.isnan([label.total, label.own]).all():
            raise InvalidDataError(f"the label of node {key[:60]!r} is not a name followed by percentages")
    frame = np.array(
        [_add(frames, *each) for each in zip(labels, graph.nodes.values(), strict=True)], np.int32
    )
    total, own, calls = np.array([label[1:] for label in labels]).T
    row = {key: number for number, key in enumerate(graph.nodes)}
    caller = np.array([row[edge[0]] for edge in graph.edges], np.int32)
    callee = np.array([row[edge[1]] for edge in graph.edges], np.int32)
    cost, _, edge_calls = np.array([_label(edge[2])[1:] for edge in graph.edges]).reshape(-1, 3).T
    if graph.edges and np.isnan(edge_calls).all():  # nothing counted calls, so those are samples
        calls = np.full_like(calls, np.nan)

    def excess(whole: Floats, end: Indexes) -> Floats:
        """What the edges at this end of a node leave unexplained, beyond rounding."""
        between = caller != callee
        rest = whole - np.bincount(end[between], cost[between], len(whole))
        return np.where(rest > _ROUNDING * (np.bincount(end, minlength=len(whole)) + 2), rest, 0)

    own = np.where(np.isnan(own), excess(total, caller), own)
    entered, hidden = excess(total, callee) > 0, excess(total - own, caller)
    missing, warnings = 100 - own.sum(), []
    if missing < -1 - _ROUNDING * len(own):
        warnings.append(
            f"its self times add up to {own.sum():.0f}%, so they are left out; "
            "gprof2dot prints 100% everywhere for a run that was too short to be sampled"
        )
        own, cost, missing = np.zeros_like(own), np.full_like(cost, np.nan), 0
    costs = pl.DataFrame({"function": frame, "entered": entered, "time": own, "calls": calls})
    edges = pl.DataFrame(
        {"caller": frame[caller], "callee": frame[callee], "time": cost, "calls": edge_calls}
    )
    if missing > _ROUNDING * len(own):
        rest = frames.add(PRUNED, Kind.PLACEHOLDER)
        costs.extend(pl.DataFrame([(rest, True, missing, None)], costs.schema, orient="row"))
        to_rest = [
            (source, rest, amount, None) for source, amount in zip(frame, hidden, strict=True) if amount
        ]
        edges.extend(pl.DataFrame(to_rest, edges.schema, orient="row"))
    metrics = [_TIME] if np.isnan(calls).all() else [_TIME, CALLS]
    origin = Origin(warnings=tuple(warnings))
    return apportion(frames.table(), metrics, costs.fill_nan(None), edges.fill_nan(None), origin)


def _label(attributes: Attributes) -> _Label:
    """The figures are the last lines. One that the label lacks is NaN."""
    lines = attributes.get("label", "").rstrip("\n").split("\n")
    figures = dict.fromkeys(("total", "own", "calls"), np.nan)
    while lines and (figure := _FIGURE.fullmatch(lines[-1])):
        if figure.lastgroup:
            # With --show-samples, the samples come before the calls and look the same.
            if np.isnan(figures[figure.lastgroup]):
                figures[figure.lastgroup] = float(figure[figure.lastgroup])
        elif len(lines) == 1:  # a name that is a number
            break
        lines.pop()
    return _Label(lines, **figures)


def _add(frames: FrameIndex, label: _Label, attributes: Attributes) -> int:
    """A process and a module may precede the name, and a long signature may be wrapped."""
    lines, file = label.words, attributes.get("tooltip")
    first = next((at for at, line in enumerate(lines) if _SIGNATURE.search(line)), len(lines) - 1)
    name, module = " ".join(lines[first:]), lines[first - 1] if first else None
    if file and (python := _PYTHON_NAME.fullmatch(name)):
        return frames.add(python[2], Kind.FUNCTION, None if file == "~" else file, int(python[1]) or None)
    return frames.add(name, Kind.FUNCTION, file, None, module)
