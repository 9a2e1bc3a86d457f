"""The details page, the raw page and the summary of `ncu --csv`, amid whatever the program printed."""

import csv
import re
from collections.abc import Iterator

import polars as pl

from perfloom.errors import InvalidDataError
from perfloom.formats.ncu.text_page import profiled_text
from perfloom.formats.ncu.vocabulary import DEVICE_NAME
from perfloom.formats.source import Source
from perfloom.formats.tool_csv import read_cells
from perfloom.limits import check_count
from perfloom.model.kernels import Kernels

_HEADER = re.compile(
    rb"(?=.*\b(?:process id|metric name|gpu__time_duration)\b)"
    rb'(?:.*[,;\t|])?[ "]*kernel name[ "]*([,;\t|]).*',
    re.IGNORECASE,
)
_NAME_HEADINGS = re.compile(rb"ernel [Nn]ame|ERNEL NAME")
_NOTICE = re.compile(rb"^(?:==[A-Z]+==|#)[^\n]*\n?", re.MULTILINE)
_QUOTED_ROW = re.compile(rb'^"[^"]', re.MULTILINE)
MOST_RUNS = 10_000
_COLUMNS = {
    "name": "kernel name",
    "count": "invocations",
    "grid": "grid size",
    "block": "block size",
    "capability": "cc",
}
# The last of '"domain:range:payload type:payload:colour type:colour:message type:message"'.
_INNERMOST_RANGE = r'"[^":]*:([^"]*?):(?:none:none|\w+:[-\d][^":]*):(?:none:none|A?RGB:\w+):[^"]*"\s*$'


def sniff(source: Source) -> bool:
    return any(_headers(profiled_text(source).encode()))


def read(source: Source) -> Kernels:
    from perfloom.formats.ncu.assembly import from_printed

    parts = [_read_table(table, first) for first, table in _tables(source.utf8())]
    if not parts:
        raise InvalidDataError("it holds no kernels")
    launches, printed, remarks = (pl.concat(tables) for tables in zip(*parts, strict=True))
    return from_printed(launches, printed, remarks)


def _headers(content: bytes) -> Iterator[re.Match[bytes]]:
    end = 0
    while found := _NAME_HEADINGS.search(content, end):
        start, end = content.rfind(b"\n", 0, found.start()) + 1, content.find(b"\n", found.end())
        end = len(content) if end < 0 else end
        if header := _HEADER.match(content, start, end):
            yield header


def _tables(content: bytes) -> Iterator[tuple[int, pl.DataFrame]]:
    """Each run that was appended to the file has a header of its own. Gives each one's offset too."""
    headers = list(_headers(content))
    check_count(len(headers), MOST_RUNS, "runs")
    for header, end in zip(headers, [*(it.start() for it in headers), len(content)][1:], strict=True):
        separator, headings = header[1].decode(), _headings(header)
        if rows := _own_rows(content[header.end() + 1 : end], is_quoted=header[0].startswith(b'"')):
            cells = read_cells(rows, separator, len(headings), cut_long_rows=True)
            # Of two columns with one name the first counts.
            named = dict(zip(reversed(headings), reversed(cells.get_columns()), strict=True))
            yield header.start(), pl.DataFrame(dict(reversed(named.items())))


def _headings(header: re.Match[bytes]) -> list[str]:
    """In lower case, as the names of metrics are."""
    try:
        (cells,) = csv.reader([header[0].decode()], delimiter=header[1].decode(), skipinitialspace=True)
    except csv.Error as error:
        raise InvalidDataError(f"its header is damaged ({error})") from None
    return [cell.strip().lower() or f"column {at}" for at, cell in enumerate(cells)]


def _own_rows(text: bytes, *, is_quoted: bool) -> bytes:
    if not is_quoted or not _QUOTED_ROW.search(text):  # as a spreadsheet saves it
        return _NOTICE.sub(b"", text).strip(b"\n")
    text = text.strip(b"\n")
    # What the program prints may have quotes that would swallow rows.
    if text.count(b"\n") > text.count(b'\n"') or not text.startswith(b'"'):
        text = b"\n".join(line for line in text.split(b"\n") if line.startswith(b'"'))
    if text.rpartition(b"\n")[2].count(b'"') % 2:
        raise InvalidDataError("it is cut short within a row")
    return text


def _read_table(table: pl.DataFrame, first: int) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    from perfloom.formats.ncu.assembly import LAUNCHES, PRINTED, REMARKS

    def column(name: str | None) -> pl.Expr:
        if name not in table.columns:
            return pl.lit(None, pl.String)
        return pl.nth(table.get_column_index(name)).str.strip_chars().replace("", None)

    if "kernel name" not in table.columns:
        raise InvalidDataError("it has no column 'Kernel Name'")
    name, is_raw = column("kernel name"), "metric name" not in table.columns
    # Between its rows the details page may have tables of other things, such as NUMA nodes.
    is_own = is_raw | pl.coalesce(column("metric name"), column("rule description")).is_not_null()
    key = [column("id"), name] if "id" in table.columns else map(column, ("process id", *_COLUMNS.values()))
    launch = pl.struct(it.alias(str(at)) for at, it in enumerate(key)).rle_id().cast(pl.Int64) + first
    rows = table.filter(name.is_not_null() & is_own).with_columns(launch=launch)
    ranges = [column(it).str.extract(_INNERMOST_RANGE) for it in table.columns if "_range:" in it]
    launches = rows.unique("launch", keep="first", maintain_order=True).select(
        "launch",
        label=pl.coalesce(*ranges, column(None)),
        process=pl.concat_str(column("host name"), column("process id"), separator=" ", ignore_nulls=True),
        **{ours: column(theirs) for ours, theirs in _COLUMNS.items()},
    )
    if is_raw:
        printed = _raw_values(rows, table.head(1).filter(name.is_null()))
    else:
        text = pl.coalesce(column("metric value"), column("average"))
        printed = rows.select("launch", label="metric name", unit=column("metric unit"), text=text)
    remarks = rows.select("launch", text=column("rule description")).drop_nulls()
    return launches.select(LAUNCHES.names()), printed.cast(PRINTED), remarks.cast(REMARKS)


def _raw_values(rows: pl.DataFrame, units: pl.DataFrame) -> pl.DataFrame:
    from perfloom.formats.ncu.measures import needed

    if rows.height and units.is_empty():
        raise InvalidDataError("the raw page lacks its second row, which has the units")
    if rows.height and rows[-1, -2] is None and rows[0, -2] is not None:
        raise InvalidDataError("it is cut short within a row")
    metrics = [it for it in units.columns if it in needed() or it == DEVICE_NAME] or ["kernel name"]
    unit_of = units.select(metrics).unpivot(variable_name="label", value_name="unit")
    values = rows.unpivot(metrics, index="launch", variable_name="label", value_name="text")
    return values.join(unit_of, "label", maintain_order="left").select("launch", "label", "unit", "text")
