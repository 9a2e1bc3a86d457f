"""The text that gprof prints, in GNU's layout or BSD's."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from perfloom.errors import InvalidDataError
from perfloom.formats.apportion import CALLS, apportion
from perfloom.formats.source import Source
from perfloom.model.metric import Metric
from perfloom.model.origin import Origin
from perfloom.model.profile import Profile
from perfloom.model.units import SECONDS, base_unit, format_value

_NUMBER = r"\d++[.,]\d++"
# A name grows word by word and blanks are never given back, which keeps matching linear.
_NAME = r"(?P<name>\S++(?:\s++\S++)*?)"
# gprof translates its headings. The second form of each is told by what no language changes.
_GRAPH_HEADER = re.compile(
    r"^ *+index\s++(?:(?P<no_unit>%\s++)|% ?time\s++)self\s++(?:children|descend[ae]nts)\s++called.*"
    rf"|^[^\s%][^\n%]{{0,40}}+%.*+(?=\n(?: .*+\n)*+\[\d++\](?: ++{_NUMBER}){{3}} .*\[\d++\]$)",
    re.MULTILINE,
)
_FLAT_HEADER = re.compile(
    r"^ *+(?:(?:%\s++)?cumulative\s++self\b.*\n(?:.*\n)??(?>.*?\bcalls\b).*\bname\b.*"
    r"|% .*\n.{0,20} seconds ++seconds .*)",
    re.MULTILINE,
)
_DIMENSION = re.compile(r"^Each sample counts as \S+ (.+)\.", re.MULTILINE)

# Functions that are not listed have their index in parentheses.
_INDEX = r"[\[(](?P<index>\d+)[\])]"
_CYCLE = re.compile(r"(?<=\S)\s++<(?:[^\W\d]++(?: [^\W\d]++)? \d++|\d++\. \w++)>$")
# The first index is cut to six columns.
_PRIMARY = re.compile(
    rf"\[(?P<cut>\d{{1,9}})\]?\s*+{_NUMBER}\s++(?P<own>{_NUMBER})\s++{_NUMBER}"
    rf"\s++(?:(?P<calls>\d++)?(?:\+(?P<recursive>\d++))?\s++)?{_NAME}\s++\[(?P<index>(?P=cut)\d*+)\]"
)
_ARC = re.compile(
    rf"(?:(?P<own>{_NUMBER})\s++(?P<below>{_NUMBER})\s++)?(?P<calls>\d++)(?:[/+]\d++)?\s++{_NAME}"
    rf"\s++(?:{_INDEX}|\[not printed\])"
)
_FLAT_ROW = re.compile(
    rf"{_NUMBER}\s+{_NUMBER}\s+(?P<own>{_NUMBER})\s+(?:(?P<calls>\d+)\s+{_NUMBER}\s+{_NUMBER}\s+)?(?P<name>\S.*)"
)
_BSD_INDEX = re.compile(rf"(?<=\S)\s++{_INDEX}$")
_RULE = re.compile("-{20,}")
_WHOLE_CYCLE = re.compile(r"<[^<>\d]*+\d[^<>]*+>")
_COST_SCHEMA = {"function": pl.Int32, "entered": pl.Boolean, "time": pl.Float64, "calls": pl.Float64}
_EDGE_SCHEMA = {"caller": pl.Int32, "callee": pl.Int32, "time": pl.Float64, "calls": pl.Float64}


class _Function(NamedTuple):
    name: str
    own: float
    calls: float
    entered: bool = True
    callers: tuple[re.Match[str], ...] = ()
    callees: tuple[re.Match[str], ...] = ()


def sniff(source: Source) -> bool:
    text = source.head_text
    return any(header.search(text) for header in (_FLAT_HEADER, _GRAPH_HEADER))


def read(source: Source) -> Profile:
    text, reports = _first_report(source.text())
    flat_header, graph_header = _FLAT_HEADER.search(text), _GRAPH_HEADER.search(text)
    flat = list(_flat_rows(text, flat_header.end())) if flat_header else []
    graph = dict(_entries(text, graph_header.end())) if graph_header else {}
    _check_whole(graph, ends_the_file=text.rstrip("\n ").endswith("--"))
    unit, factor = _unit(text, flat_header, graph_header)
    if not flat and not graph:
        raise InvalidDataError("it lists no functions; compile and link the program with -pg")

    listed = {function.name for function in graph.values()}
    functions, only_flat = list(graph.values()), [row for row in flat if row.name not in listed]
    sampled = any(function.own for function in functions + flat)
    remarks = {
        f"it holds {reports} reports, and only the first is read; give each a file of its own": reports > 1,
        "it has no call graph, so every function is a root": not graph,
        "gprof took no samples, so it has only calls; the run was short or in shared libraries": not sampled,
    }
    warnings = [remark for remark, applies in remarks.items() if applies]
    if not any(function.own for function in functions):  # as with gprof -l, which times lines and not callers
        functions += only_flat
    elif left_out := [row for row in only_flat if row.own]:
        amount = format_value(factor * sum(row.own for row in left_out), unit)
        names = ", ".join(row.name[:40] for row in left_out[:3]) + ", ..." * (len(left_out) > 3)
        warnings.append(f"{amount} of the flat profile is not in the call graph and is left out: {names}")

    # Static functions may share a name, so each has a row of its own.
    frames = pl.DataFrame({"name": [function.name for function in functions]}, {"name": pl.String})
    row = {index: number for number, index in enumerate(graph)}
    costs = [(number, each.entered, factor * each.own, each.calls) for number, each in enumerate(functions)]
    edges = [
        (number, row[arc["index"]], factor * _total(arc) if arc["own"] else None, float(arc["calls"]))
        for number, function in enumerate(functions)
        for arc in function.callees
        if arc["index"] in row
    ]
    return apportion(
        frames,
        (Metric("time", unit), CALLS),
        pl.DataFrame(costs, _COST_SCHEMA, orient="row"),
        pl.DataFrame(edges, _EDGE_SCHEMA, orient="row"),
        Origin(warnings=tuple(warnings)),
    )


def _first_report(text: str) -> tuple[str, int]:
    """Also counts the reports, which `gprof >> FILE` piles up. Each has at most one table of a kind."""
    starts = [[found.start() for found in header.finditer(text)] for header in (_FLAT_HEADER, _GRAPH_HEADER)]
    end = min((each[1] for each in starts if len(each) > 1), default=len(text))
    return text[:end], max(map(len, starts))


def _check_whole(graph: dict[str, _Function], *, ends_the_file: bool) -> None:
    """What was called has an entry. A caller may have none, so that counts only if the file ends abruptly."""
    for function in graph.values():
        for arc in function.callees + (function.callers if ends_the_file else ()):
            called = float(arc["calls"]) > 0  # gprof -c adds the calls that were never made
            if called and arc["index"] and arc[0].endswith("]") and arc["index"] not in graph:
                raise InvalidDataError(
                    f"the call graph has no entry for {arc['name'][:60]!r}; the file may be cut short"
                )


def _unit(text: str, flat: re.Match[str] | None, graph: re.Match[str] | None) -> tuple[str | None, float]:
    """Ports for embedded processors count cycles, under other headings."""
    if stated := _DIMENSION.search(text):
        return base_unit(stated[1])
    return (SECONDS if (graph and not graph["no_unit"]) or (flat and "seconds" in flat[0]) else None), 1


def _number(text: str | None) -> float:
    return float((text or "0").replace(",", "."))


def _total(arc: re.Match[str]) -> float:
    return _number(arc["own"]) + _number(arc["below"])


def _lines(text: str, start: int) -> Iterator[tuple[int, str]]:
    lines = enumerate(map(str.strip, text[start:].split("\n")), text.count("\n", 0, start) + 1)
    return ((number, line) for number, line in lines if line)


def _flat_rows(text: str, start: int) -> Iterator[_Function]:
    for number, line in _lines(text, start):
        if row := _FLAT_ROW.fullmatch(line):
            name = _CYCLE.sub("", _BSD_INDEX.sub("", row["name"]))
            yield _Function(name, _number(row["own"]), _number(row["calls"]))
        elif line[0].isdigit():
            raise InvalidDataError(
                f"line {number} is not a row of the flat profile; the file may be cut short"
            )
        elif not line.startswith("("):  # the end, and no further heading
            return


def _entries(text: str, start: int) -> Iterator[tuple[str, _Function]]:
    """Each index and its entry, which lists callers, the function and callees, and ends in a rule."""
    callers: list[re.Match[str]] = []
    callees: list[re.Match[str]] = []
    primary, entered, started = None, False, False
    for number, line in _lines(text, start):
        if _RULE.fullmatch(line):
            if primary and not _WHOLE_CYCLE.fullmatch(primary["name"]):
                calls = _number(primary["calls"]) + _number(primary["recursive"])
                name, own = _CYCLE.sub("", primary["name"]), _number(primary["own"])
                yield primary["index"], _Function(name, own, calls, entered, (*callers,), (*callees,))
            primary, callers, callees, entered = None, [], [], False
        elif line.startswith("<") and line.endswith(">"):  # <spontaneous>
            entered = True
        elif arc := _ARC.fullmatch(line):
            (callees if primary else callers).append(arc)
        elif not primary and (primary := _PRIMARY.fullmatch(line)):
            started = True
        elif primary or (started and re.match(r"\[?\d", line)):
            raise InvalidDataError(
                f"line {number} is not a line of the call graph; the file may be cut short"
            )
        elif started:
            return
    if primary:
        raise InvalidDataError("the call graph's last entry is not closed; the file may be cut short")
