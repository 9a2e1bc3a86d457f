"""The table that `collect` fills, and the sources that its rows name."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

import polars as pl

from perfloom.errors import InputError
from perfloom.formats.sheets import Draft, Sheet
from perfloom.formats.source import Source
from perfloom.openmp.table import TIME, TIMED, read_table
from perfloom.openmp.variants.planning import write_file

Row: TypeAlias = Mapping[str, str]

_KEY = ("source_file", "variant", "teams", "threads", "sizes")
COLUMNS = (
    "app", "source_file", "function", "variant", "collapse", "teams", "threads", "sizes", "bytes_to",
    "bytes_from", "runtime_us", "line", "starts_runtime", "compiler",
)  # fmt: skip


class Runs:
    def __init__(self, path: Path, sources: Path) -> None:
        if Source(path).plain_path != path:
            raise InputError(path, "rows cannot be added to a compressed table")
        self._path, self._sources = path, sources
        self._keys: set[tuple[str, ...]] = set()
        self._compilers: dict[str, str] = {}  # by source file
        exists = path.is_dir() or (path.exists() and path.stat().st_size)
        sheet = read_table(path, timed=True).sheet if exists else Sheet(",".join(COLUMNS), TIMED)
        if missing := [name for name in COLUMNS if name not in sheet.names]:
            raise InputError(path, f"is no table that `omp collect` wrote: it lacks {missing[0]}")
        self._draft = Draft(sheet, _KEY)
        for row in pl.DataFrame([*map(sheet.text, (*_KEY, "compiler"))]).fill_null("").iter_rows(named=True):
            self._note(row)

    def __len__(self) -> int:
        return len(self._keys)

    def has(self, row: Row, source: bytes) -> bool:
        """Times of another source or compiler would spoil the table, so they are refused."""
        compiler = self._compilers.get(row["source_file"])
        kept = self._sources / row["source_file"]
        if compiler and kept.is_file() and kept.read_bytes() != source:
            raise InputError(
                self._path, f"has times of an earlier {row['source_file']}; collect into a new table"
            )
        if compiler and compiler != row["compiler"]:
            raise InputError(self._path, f"was collected with `{compiler}`; collect into a new table")
        return kept.is_file() and _key(row) in self._keys

    def add(self, rows: Iterable[tuple[Row, bytes]]) -> None:
        """The table on disk is whole after each call."""
        for row, source in rows:
            kept = self._sources / row["source_file"]
            if not kept.is_file() or kept.read_bytes() != source:
                write_file(kept, source)
            self._note(row)
            self._draft.set({**{name: it or None for name, it in row.items()}, TIME: float(row[TIME])})
        write_file(self._path, self._draft.encode())

    def _note(self, row: Row) -> None:
        self._keys.add(_key(row))
        self._compilers.setdefault(row["source_file"], row["compiler"])


def _key(row: Row) -> tuple[str, ...]:
    return tuple(row[it] for it in _KEY)
