"""The typed columns of a table, with messages that name the file and the line."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import polars as pl

from perfloom.errors import InvalidDataError, naming_file
from perfloom.formats.numbers import ambiguity, fits, parse_numbers, proven_marks
from perfloom.formats.sheets.layout import Form, layout_of
from perfloom.formats.sheets.writing import without_apostrophe
from perfloom.formats.source import Source

LARGEST_TABLE = 64 * 2**20

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\u2013", "\u2014"]
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Sheet:
    """Columns go by the names of `Form.names_of`. An absent one is all null."""

    def __init__(self, content: str, form: Form) -> None:
        self.content, self.form = content, form
        self.start, self.separator, self.written, self.lines = layout_of(content, form)
        self.names = form.names_of(self.written.columns)
        self._columns = dict(zip(self.names, self.written, strict=True))

    def text(self, name: str, *, needed: bool = False) -> pl.Series:
        if name not in self._columns:
            return pl.repeat(None, len(self.lines), dtype=pl.String, eager=True).alias(name)
        column = without_apostrophe(self._columns[name].str.strip_chars()).alias(name)
        is_blank = column == ""
        if needed:
            self.refuse(is_blank, f"{name} is blank")
        return column.set(is_blank, None)

    def holds_numbers(self, name: str) -> bool:
        """In most of its cells. So remarks and dates are passed over, but a slip among numbers is not."""
        digits = self._digits(name)
        return bool(2 * (fits(digits, ".") | fits(digits, ",")).sum() > digits.count())

    def numbers(self, name: str, *, whole: bool = False) -> pl.Series:
        """Null where a cell is blank or says that it has no value. 12% is 0.12."""
        if name not in self._columns:
            return self.text(name).cast(pl.Float64)
        digits = self._digits(name)
        try:
            if not (mark := self._mark(digits, whole)):
                parse_numbers(digits, self.lines, ".")  # what is no number at all is the graver fault
                raise ambiguity(digits, self.lines)
            column = pl.Series(name, parse_numbers(digits, self.lines, mark), nan_to_null=True)
        except InvalidDataError as error:
            raise InvalidDataError(f"column {name}, {error}") from None
        column = (column / 100).zip_with(self._columns[name].str.contains("%", literal=True), column)
        self.refuse(column.is_finite() & (column.abs() > 1e30), f"{name} is above 1e30")
        self.refuse((column != 0) & (column.abs() < 1e-30), f"{name} is below 1e-30, and not 0")
        if whole:
            self.refuse(column % 1 != 0, f"{name} must be a whole number")
        return column

    def amounts(self, name: str, *, or_zero: bool = False, whole: bool = False) -> pl.Series:
        column = self.numbers(name, whole=whole)
        if column.count():
            bad = ((column < 0) if or_zero else (column <= 0)) | column.is_infinite()
            self.refuse(bad, f"{name} must be finite and {'not negative' if or_zero else 'above 0'}")
        return column

    def counts(self, name: str, *, or_zero: bool = False) -> pl.Series:
        column = self.amounts(name, or_zero=or_zero, whole=True)
        self.refuse(column > 2**31, f"{name} must be at most 2^31")
        return column.cast(pl.Int64)

    def refuse(self, bad: pl.Series, cause: str) -> None:
        if bad.any():
            raise InvalidDataError(f"line {self.lines[bad.arg_true()[0]]}: {cause}")

    def mark_for(self, name: str) -> str:
        """The decimal mark for a new cell of the column, which changes the meaning of no other cell."""
        marks = proven_marks(self._digits(name)) or self._marks
        if len(marks) == 1:
            return min(marks)
        return "," if self.separator == ";" and not self._all_digits.str.contains("[.]").any() else "."

    def _digits(self, name: str) -> pl.Series:
        texts = self.text(name)
        texts = texts.set(texts.str.to_lowercase().is_in(_MISSING).fill_null(False), None)
        return texts.str.replace(r"([0-9])\s?%$", "${1}").str.replace("\u2212", "-", literal=True)

    @cached_property
    def _all_digits(self) -> pl.Series:
        columns = [it for name, it in self._columns.items() if name not in self.form.texts]
        return pl.concat([pl.Series(dtype=pl.String), *columns]).str.strip_chars(" '%\u00a0")

    @cached_property
    def _marks(self) -> set[str]:
        return proven_marks(self._all_digits)

    def _mark(self, digits: pl.Series, whole: bool) -> str | None:
        """The column's decimal mark. Where all its numbers are like 1.250, the other columns must tell."""
        if own := proven_marks(digits):
            return max(".,", key=lambda it: fits(digits, it).sum()) if len(own) > 1 else min(own)
        has_point, has_comma = (digits.str.contains(it, literal=True) for it in ".,")
        if has_comma.any():
            return min(self._marks) if len(self._marks) == 1 else None
        if not has_point.any() or self._marks == {"."}:
            return "."
        if self.separator == ",":
            return "." if "." in self._marks or not (self._marks or whole) else None
        if self._marks:
            return "," if self._marks == {","} else None
        # Three decimals in every cell are a format, but 980 beside 1.250 may be a thousand and more.
        return "." if has_point.all() and not whole else None


@contextmanager
def open_sheet(path: str | os.PathLike[str], form: Form) -> Iterator[Sheet]:
    """An `InvalidDataError` in the block gets the file's name."""
    source = Source(Path(path))
    with naming_file(path):
        if source.head.startswith(_WORKBOOKS):
            raise InvalidDataError("is a workbook or an archive; save the sheet as CSV")
        if not source.head:
            raise InvalidDataError("is empty")
        if not source.head_is_all:
            with source.open() as stream:
                if len(stream.read(LARGEST_TABLE + 1)) > LARGEST_TABLE:
                    raise InvalidDataError(f"has more than {LARGEST_TABLE >> 20} MiB, the limit for a table")
        yield Sheet(source.text(), form)
