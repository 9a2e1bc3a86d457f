"""What `ncu` prints by default, and its raw page, amid whatever the program printed."""

import re
from itertools import pairwise

import polars as pl

from perfloom.errors import InvalidDataError
from perfloom.formats.ncu.vocabulary import DEVICE_NAME, metric_name
from perfloom.formats.source import Source
from perfloom.model.kernels import Kernels
from perfloom.model.units import format_count

_SIZES = r"\(\d+, \d+, \d+\)"
_SERIES = r"(?:, Series ID \d+)?(?:, Combination \d+)?"  # of a profile series
_LAUNCH_END = re.compile(
    rf"(?: (?P<grid>{_SIZES})x(?P<block>{_SIZES})|, \d{{4}}-\S+ [\d:]+)?"
    rf"(?:, Context \d+(?: \([^()]*\))?, Stream \d+)?{_SERIES}(?:, Device \d+)?"
    rf"(?:, CC (?P<capability>\d+[.,]\d+))?{_SERIES}(?:, Invocations (?P<count>[\d.,]+))?$"
)
_MAY_BE_LAUNCH = re.compile(
    rf", (?:Stream \d+|Invocations [\d.,]+){_SERIES}(?:, Device \d+)?(?:, CC \d+[.,]\d+)?{_SERIES}$"
)
# Up to 2022, a summary has the sizes as products.
_OLD_SUMMARY = re.compile(
    r", Block Size (\d+), Grid Size (\d+)(?:, Device \d+)?, (?:([\d.,]+) invocations|Invocations ([\d.,]+))$"
)
_WITHOUT_NAME = re.compile(rf"{_SIZES}x{_SIZES},")
_FIRST_LAUNCH = re.compile(r", (?:(?:Stream|Invocations) \d|\d+ invocations)")
_TABLE = re.compile(r"\n *+(?:Section: |Metric Name |-{20})")
_PROFILER = re.compile(r"^==(?:PROF|WARNING|ERROR)== ", re.MULTILINE)
_FAILED = re.compile(r"^==(?:WARNING|ERROR)== .*(?:No kernels were profiled|ERR_NVGPU)", re.MULTILINE)
_PROCESS = re.compile(r"\[\d+\] .*@[^\s@]++$")
_REMARK = re.compile(r"(?:OPT|WRN|INF|ERR) {2,}")
_RANGE = re.compile(r"<\d+,(.*)>$")
# The widest label, unit and value have one space between them, and some locales put one into a number.
_ROW = re.compile(
    r"(?P<label>\S++(?: \S++)*?)\s++"
    r"(?:(?P<unit>%|(?:[KMGT]i?(?=byte|hz|B))?(?:[a-z]+|Hz|B)(?:/[A-Za-z]+)*)\s+)?"
    r"(?P<value>[-+]?\d[\d\s.,'\u2019eE+-]*(?:[({].*)?)"
)
_LONGEST_ROW = 400
_LONGEST_END = 200
_LOOKED_THROUGH = 2**26


def profiled_text(source: Source) -> str:
    """The start of the file, or much more where the profiler's progress may come before its results."""
    if source.head_is_all or "==" not in source.head_text or not _PROFILER.search(source.head_text):
        return source.head_text
    return next(source.blocks(_LOOKED_THROUGH)).decode(errors="replace")


def sniff(source: Source) -> bool:
    text = profiled_text(source)
    if (launch := _FIRST_LAUNCH.search(text)) and _TABLE.search(text, launch.end()):
        return True
    return "==" in text and _FAILED.search(text) is not None


def read(source: Source) -> Kernels:
    from perfloom.formats.ncu.assembly import LAUNCHES, PRINTED, REMARKS, from_printed

    text, page = source.text(), _Page()
    lines = text.split("\n")
    # A last line without its end may have lost digits.
    cut = page.read(lines[:-1]) and bool(lines[-1].strip(" -`"))
    if not page.launches:
        notice = re.search(r"^==(?:ERROR|WARNING)== (.{1,200})", text, re.MULTILINE)
        raise InvalidDataError(
            "it holds no kernels" + (f"; Nsight Compute said: {notice[1]}" if notice else "")
        )
    warnings = ["it is cut short, so later kernels may be missing"] * cut
    if page.unnamed:
        warnings.append(f"left out: {format_count(page.unnamed, 'kernel run')} without a line that names it")
    return from_printed(
        pl.DataFrame(page.launches, LAUNCHES),
        pl.DataFrame(page.values, PRINTED, orient="row"),
        pl.DataFrame([(at, " ".join(parts)) for at, parts in page.remarks], REMARKS, orient="row"),
        tuple(warnings),
    )


def _is_known_row(text: str) -> bool:
    row = _ROW.fullmatch(text[:_LONGEST_ROW])
    return row is not None and "__" in metric_name(row["label"], "")


class _Page:
    def __init__(self) -> None:
        self.launches: list[dict[str, str | int | None]] = []
        self.values: list[tuple[int, str, str, str]] = []
        self.remarks: list[tuple[int, list[str]]] = []
        self.unnamed = 0  # launches
        self._first_section = ""
        self._is_named = False
        self._process = ""
        self._columns = 0  # of values, in the table that is open
        self._in_remark = False
        self._below_title = False  # of a section, with no blank line since

    def read(self, lines: list[str]) -> bool:
        """Says whether they end within a table or a remark."""
        for before, line in pairwise(["", *lines]):
            text = line.strip()
            if text.startswith("Section:"):
                self._section(text, follows_text=bool(before.strip(" -")))
            elif not text or text.startswith(("Table Name", "==")):
                self._in_remark, self._columns, self._below_title = False, 0, False
            elif old := _OLD_SUMMARY.search(text, max(len(text) - _LONGEST_END, 1)):
                self._launch(text[: old.start()] + old.expand(r" (\2, 1, 1)x(\1, 1, 1), Invocations \3\4"))
            elif _MAY_BE_LAUNCH.search(text[-_LONGEST_END:]):
                # The line may have been broken after the name.
                self._launch(f"{before.strip()} {text}" if _WITHOUT_NAME.match(text) else text)
            elif _PROCESS.match(text):
                self._process = text
            elif self._is_named:
                self._content(text)
        return bool(self._columns or self._in_remark)

    def _section(self, title: str, *, follows_text: bool) -> None:
        """A launch's own line comes directly before its first section. Others follow a blank line."""
        if follows_text and (title == self._first_section or not self._is_named):
            self.unnamed, self._is_named = self.unnamed + 1, False
        self._first_section = self._first_section or title
        self._in_remark, self._columns, self._below_title = False, 0, True

    def _launch(self, text: str) -> None:
        if text.startswith(" "):  # its first section counts it as unnamed
            self._is_named = False
            return
        end = _LAUNCH_END.search(text, max(len(text) - _LONGEST_END, 1))
        assert end
        parts = {key: end[key] for key in ("grid", "block", "capability", "count")}
        self.launches.append(
            {"launch": len(self.launches), "name": text[: end.start()], "process": self._process, **parts}
        )
        self._first_section, self._is_named = "", True
        self._in_remark, self._columns = False, 0

    def _content(self, text: str) -> None:
        launch = len(self.launches) - 1
        if text.startswith("----- "):  # between two remarks
            self._in_remark = False
        elif text.startswith("------"):
            self._in_remark, self._columns = False, self._columns or 1
        elif text.startswith("Metric Name"):
            self._columns = 3 if text.endswith("Average") else 1
        elif remark := _REMARK.match(text):
            self._in_remark, self._columns = True, 0
            self.remarks.append((launch, [text[remark.end() :]]))
        elif self._in_remark:
            self.remarks[-1][1].append(text)
        elif self._columns or (self._below_title and _is_known_row(text)):  # grep may have taken the rules
            self._value(launch, text)
        elif inside := _RANGE.match(text):
            self.launches[-1]["label"] = inside[1]
        elif self.values and self.values[-1][0] == launch:  # a remark may have no tag
            self._in_remark = True
            self.remarks.append((launch, [text]))

    def _value(self, launch: int, text: str) -> None:
        if text.startswith(DEVICE_NAME):
            self.values.append((launch, DEVICE_NAME, "", text.removeprefix(DEVICE_NAME).strip()))
        elif self.values and self.values[-1][:2] == (launch, DEVICE_NAME) and "__" not in text:
            # The name goes on in the next line if it is wider than its column.
            name = f"{self.values[-1][3]} {text}"[:_LONGEST_ROW]
            self.values[-1] = (launch, DEVICE_NAME, "", name)
        elif row := _ROW.fullmatch(text[:_LONGEST_ROW]):
            # Only a plain space parts a summary's columns. Others may be within a number.
            is_summary = self._columns > 1 or self.launches[-1]["count"]
            value = row["value"].rpartition(" ")[2] if is_summary else row["value"]
            self.values.append((launch, row["label"], row["unit"] or "", value))
