"""Where a table is in a text: its header, its separator and its rows."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import polars as pl

from perfloom.errors import InvalidDataError

MOST_LINES = 2_000_000
MOST_COLUMNS = 2000
# The header is looked for in so many lines and characters.
HEADER_LINES, _HEADER_CHARACTERS = 10_000, 2**20

_SEPARATORS = ",;\t|"
# A title may hold a column's name too, so a better header is looked for in so many further lines.
_RIVAL_LINES = 20
_RULES = " \t\u00a0-+=:|`"  # a row of nothing else is blank, or a rule or a fence of Markdown
_TOTAL = re.compile(r"(?:(?:Grand )?[Tt]otals?|TOTALS?|Sum|SUM|Average|AVERAGE):?")


@dataclass(frozen=True)
class Form:
    """What a kind of table holds. It may have further columns."""

    kind: str
    needed: tuple[str, ...]
    texts: tuple[str, ...]  # columns that are not read as numbers
    numbers: tuple[str, ...]

    def names_of(self, headings: list[str]) -> list[str]:
        """`Solo (s)` and `SoloS` are `solo_s`. Any other heading is in lower case, with `_` between words."""
        plain = list(map(plain_heading, headings))
        absent = {_letters(it): it for it in (*self.texts, *self.numbers) if it not in plain}
        return [absent.get(_letters(it), it) for it in plain]


class Layout(NamedTuple):
    start: int  # the offset of the header
    separator: str
    cells: pl.DataFrame  # every cell as text, under its heading as the file has it
    lines: pl.Series  # of each row in the file


def layout_of(text: str, form: Form) -> Layout:
    if text.count("\n") > MOST_LINES:
        raise InvalidDataError(f"has more than {MOST_LINES:,} lines, the limit for a table")
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise InvalidDataError(f"is no {form.kind}: line {line} has a NUL character")
    start, separator = _find_header(text, form)
    records = records_of(text, start, separator)
    line, headings = next(records)
    places = _named_places(line, headings, form)
    columns: list[list[str]] = [[] for _ in places]
    lines, lead, width = [], headings[: places[0] + 1], places[-1] + 1
    for line, cells in records:
        if not "".join(cells).strip(_RULES) or cells[0].startswith("#"):
            continue
        cells[0] = cells[0].removeprefix("\ufeff")  # as where two files were joined
        # The header again, perhaps from before a column was added.
        if cells[: places[0] + 1] == lead and all(
            a in ("", b) for a, b in zip(cells, headings, strict=False)
        ):
            continue
        # A remark may stand under a blank heading, but digits there are the end of a number such as 1,5.
        is_torn = separator == "," and len(cells) > width and cells[width].isdigit()
        if len(cells) < width or is_torn or "".join(cells[len(headings) :]).strip():
            raise InvalidDataError(f"line {line}: {len(cells)} cells under {width} columns")
        for column, place in zip(columns, places, strict=True):
            column.append(cells[place])
        lines.append(line)
    if lines and _is_total(form, [headings[at] for at in places], [it[-1].strip() for it in columns]):
        lines, columns = lines[:-1], [it[:-1] for it in columns]
    named = [pl.Series(headings[at], column, pl.String) for at, column in zip(places, columns, strict=True)]
    return Layout(start, separator, pl.DataFrame(named), pl.Series(lines, dtype=pl.Int64))


def records_of(text: str, start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each record from the offset `start` on, with the line where it begins."""
    reader = csv.reader(io.StringIO(text[start:]), delimiter=separator, skipinitialspace=True, strict=True)
    line = first = text.count("\n", 0, start) + 1
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        cause = (
            f"a cell has over {csv.field_size_limit():,} characters, or its quotation mark is not closed"
            if "limit" in str(error)
            else "a cell starts with a quotation mark, and does not end with one"
        )
        raise InvalidDataError(f"line {line}: {cause}") from None


def _is_total(form: Form, headings: list[str], cells: list[str]) -> bool:
    """A program may be called Sum, but then its row has other names too."""
    filled = [(name, cell) for name, cell in zip(form.names_of(headings), cells, strict=True) if cell]
    has_names = any(name in form.texts and re.search(r"[^\W\d]", cell) for name, cell in filled[1:])
    return bool(filled and not has_names and _TOTAL.fullmatch(filled[0][1]))


def plain_heading(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).replace("\u00b5", "u").replace("\u03bc", "u")


def _find_header(text: str, form: Form) -> tuple[int, str]:
    """The line and the separator that give the most known columns. A remark comes second to any other."""
    needed, known = set(map(_letters, form.needed)), set(map(_letters, (*form.texts, *form.numbers)))
    best, found, names, rivals = (0, False, 0, 0), (0, ","), set(), _RIVAL_LINES
    for line in islice(re.finditer(".+", text[:_HEADER_CHARACTERS]), HEADER_LINES):
        for separator in [it for it in _SEPARATORS if it in line[0]] or ",":
            own = set(map(_letters, line[0].lower().split(separator)))
            score = (len(own & needed), not line[0].startswith("#"), len(own & known), len(own))
            if score > best:
                best, found, names = score, (line.start(), separator), own
        if names >= needed and (rivals := rivals - 1) < 0:
            break
    if not best[0]:
        raise InvalidDataError(
            f"is no {form.kind}: no line has the column names {', '.join(form.needed)}, "
            "between commas, semicolons, tabs or bars"
        )
    return found


def _named_places(line: int, headings: list[str], form: Form) -> list[int]:
    if len(headings) > MOST_COLUMNS + headings.count(""):
        raise InvalidDataError(f"line {line}: more than {MOST_COLUMNS:,} columns, the limit for a table")
    places: dict[str, int] = {}
    for place, name in enumerate(form.names_of(headings)):
        # Polars takes such a name for a pattern.
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            raise InvalidDataError(f"line {line}: a column cannot be named {name[:40]!r}")
        if name and places.setdefault(name, place) != place:
            raise InvalidDataError(f"line {line}: two columns have the name {name[:40]!r}")
    if missing := [name for name in form.needed if name not in places]:
        raise InvalidDataError(f"is no {form.kind}: line {line} lacks the column {', '.join(missing)}")
    return list(places.values())
