"""One line of `perf stat`, in its plain, `-x` or `-j` form and in any locale."""

import re
from typing import NamedTuple


class Line(NamedTuple):
    event: str
    value: float | None  # in seconds or bytes where it has such a unit; None if it was not counted
    running: float  # the share of the time in which it was counted, in percent
    time: float | None  # the end of the interval
    place: str  # a CPU, core, socket or thread
    scope: str  # a cgroup, or one of the units whose counts `--no-merge` keeps apart
    cpus_utilized: str  # as printed, since its digits tell how exact it is


_FACTORS = {"msec": 1e-3, "us": 1e-6, "ns": 1e-9, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "MB": 1e6}
_UNITS = "|".join([*_FACTORS, "Joules|m?Watts|[KG]B|[Bb]ytes|'?C|rpm|[AJVW]"])
_CLOCK = re.compile(r"(?:task|cpu)-clock\b")
_UNCOUNTED = r"<not (?:supported|counted)>"
_DECIMAL = r"\d+(?:[.,]\d+)?"
_TIME = r"\d+\.\d{9}"
_GROUP = r"[SN]\d+(?:-[A-Z]+-?\d+)*"  # of CPUs. Their number follows, except for a `percore` event.
_PLAIN = re.compile(
    rf"\s*+(?:(?P<time>{_TIME})\s++)?"
    # A thread's name may have spaces, and then at most 15 characters.
    rf"(?:(?P<group>{_GROUP})\s++(?:\d+\s++)?|(?P<place>CPU\d+|(?:\S+|\S.{{0,14}})-\d+)\s++)?"
    rf"(?P<count>{_UNCOUNTED}|\d+(?:[.,'\u2019 \u2009\u202f]\d+)*)\s++"
    rf"(?:(?P<unit>{_UNITS})\s++)?(?P<event>[A-Za-z_]\S*)(?P<scope>[^#(]*)(?P<rest>.*)"
)
_RUNNING = re.compile(rf"[(\[] *({_DECIMAL})%[)\]]\s*$")
_UTILIZED = re.compile(r"(?<!\d)(\d+[.,]\d+)\W+CPUs")
_JSON_FIELD = re.compile(r'"([\w-]+)"\s*:\s*(?:"([^"]*)"|(\d+(?:[.,]\d+)?))')
_JSON_PLACES = ("cpu", "core", "cache", "cluster", "die", "socket", "node", "thread")


def _separated(separator: str) -> re.Pattern[str]:
    """Under a comma locale, `-x,` prints commas both between and within numbers, so no split will do."""
    s = re.escape(separator)
    return re.compile(
        rf"\s*+(?:(?P<time>{_TIME}){s}|summary{s})?"
        rf"(?:(?P<group>{_GROUP}){s}(?:\d+{s})?|(?P<place>CPU\d+|[^{s}]+-\d+){s})?"
        rf"(?P<count>{_UNCOUNTED}|{_DECIMAL}){s}(?P<unit>[A-Za-z']*){s}"
        rf"(?P<event>\w+/[^/]*/\w*|[A-Za-z_].*?){s}(?:(?P<scope>[^{s}\d][^{s}]*|){s})?(?:{_DECIMAL}%{s})?"
        rf"\d+{s}(?P<running>\d+[.,]\d\d|\d+\.\d|\d{{1,3}})(?:{s}(?P<rest>.*)|$)"
    )


_SEPARATED = {separator: _separated(separator) for separator in ",;\t|: "}


def plain_line(text: str) -> Line | None:
    if not (found := _PLAIN.fullmatch(text)):
        return None
    running = _RUNNING.search(text)
    # Old versions put the share of the time in square brackets.
    scope = found["scope"][: max(running.start() - found.start("scope"), 0)] if running else found["scope"]
    return _line(found, _ungrouped(found["count"]), running[1] if running else "100", scope.strip())


def separated_line(text: str) -> Line | None:
    # As a spreadsheet may save it.
    text = re.sub(r"(?<=[,;]) +", "", text.replace('"', "")).rstrip("\n ")
    for separator, pattern in _SEPARATED.items():
        if text.count(separator) >= 4 and (found := pattern.fullmatch(text)):
            return _line(found, found["count"], found["running"], found["scope"] or "")
    return None


def json_line(text: str) -> Line | None:
    """Not by a JSON parser, because perf writes numbers with the locale's decimal comma."""
    if '"counter-value"' not in text or not text.lstrip().startswith("{"):
        return None
    fields = {name: quoted or number for name, quoted, number in _JSON_FIELD.findall(text)}
    if not fields.get("event") or "counter-value" not in fields:
        return None
    place = next((name + fields[name] for name in _JSON_PLACES if name in fields), "")
    utilized = fields.get("metric-value", "") if fields.get("metric-unit", "").startswith("CPUs") else ""
    event, _, part = fields["event"].partition(" [")
    return Line(
        event,
        _value(event, re.sub(r"[.,]0+$", "", fields["counter-value"]), fields.get("unit", "")),
        number_of(fields.get("pcnt-running", "100")) or 0,
        number_of(fields.get("interval")),
        place.replace("cpu", "CPU"),
        part + fields.get("cgroup", ""),
        utilized,
    )


def number_of(text: str | None) -> float | None:
    return float(text.replace(",", ".")) if text and re.fullmatch(_DECIMAL, text) else None


def _line(found: re.Match[str], count: str, running: str, scope: str) -> Line:
    utilized = _UTILIZED.search(found["rest"] or "")
    event, _, part = found["event"].partition(" [")
    return Line(
        event,
        _value(event, count, found["unit"]),
        number_of(running) or 0,
        number_of(found["time"]),
        found["group"] or found["place"] or "",
        part + scope,
        utilized[1] if utilized else "",
    )


def _value(event: str, count: str, unit: str | None) -> float | None:
    if not unit and _CLOCK.match(event):
        # Old versions print milliseconds without a unit, and some new ones whole nanoseconds.
        unit = "ns" if count.isdecimal() else "msec"
    number = number_of(count)
    return number and number * _FACTORS.get(unit or "", 1)


def _ungrouped(text: str) -> str:
    """perf prints 0, 2 or 6 decimals, and no locale ends a number with a group of 2 or 6 digits."""
    fraction = re.search(r"[.,](?:\d\d?|\d{5,})$", text)
    return re.sub(r"\D", "", text[: fraction.start()]) + fraction[0] if fraction else re.sub(r"\D", "", text)
