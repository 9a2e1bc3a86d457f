"""Changes to a table that keep its title, other columns, remarks, separator and decimal mark."""

import csv
import io
from collections.abc import Mapping
from functools import cache

from perfloom.formats.sheets.columns import Sheet
from perfloom.formats.sheets.layout import records_of
from perfloom.formats.sheets.writing import with_apostrophe


class Draft:
    """Rows are told apart by the columns `keys`."""

    def __init__(self, sheet: Sheet, keys: tuple[str, ...]) -> None:
        self._title, self._separator, self._keys = sheet.content[: sheet.start], sheet.separator, keys
        self._mark_for = cache(sheet.mark_for)
        (_, self._header), *records = records_of(sheet.content, sheet.start, sheet.separator)
        self._places = {name: place for place, name in enumerate(sheet.form.names_of(self._header))}
        # A line of totals, say, must stay the last.
        last = max(sheet.lines, default=0)
        self._rows = [cells for line, cells in records if line <= last]
        self._footer = [cells for line, cells in records if line > last]
        by_line, names = dict(records), zip(*map(sheet.text, keys), strict=True)
        self._firsts: dict[tuple[object, ...], list[str]] = {}
        for key, line in zip(names, sheet.lines, strict=True):
            self._firsts.setdefault(key, by_line[line])

    def add(self, values: Mapping[str, object]) -> None:
        row: list[str] = []
        self._rows.append(row)
        self._firsts.setdefault(self._key(values), row)
        self._fill(row, values)

    def set(self, values: Mapping[str, object]) -> None:
        """Changes the first row that has the same keys, or adds one. None changes no cell."""
        if (row := self._firsts.get(self._key(values))) is None:
            self.add(values)
        else:
            self._fill(row, values)

    def encode(self) -> bytes:
        out = io.StringIO()
        writer = csv.writer(out, delimiter=self._separator, lineterminator="\n")
        writer.writerow(self._header)
        for row in (*self._rows, *self._footer):
            is_remark = not row or row[0].startswith("#")
            writer.writerow(row + [""] * (0 if is_remark else len(self._header) - len(row)))
        text = self._title + out.getvalue()
        # Without its mark, a spreadsheet would misread UTF-8.
        return text.encode("utf-8" if text.isascii() else "utf-8-sig", "replace")

    def _key(self, values: Mapping[str, object]) -> tuple[object, ...]:
        return tuple(values[name] for name in self._keys)

    def _fill(self, row: list[str], values: Mapping[str, object]) -> None:
        for name, value in values.items():
            if value is None:
                continue
            if (place := self._places.setdefault(name, len(self._header))) == len(self._header):
                self._header.append(name)
            row += [""] * (place + 1 - len(row))
            if isinstance(value, float):
                # Never three decimals, which could pass for a group of thousands.
                text = f"{value:.4f}" if abs(value) >= 0.1 else f"{value:.5e}"
                row[place] = text.replace(".", self._mark_for(name))
            else:
                row[place] = with_apostrophe(str(value))
