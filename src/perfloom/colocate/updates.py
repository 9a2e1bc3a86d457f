"""Adds measurements to the tables on disk."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import polars as pl

from perfloom.colocate.tables import PAIR_COLUMNS, PAIRS, read_pairs
from perfloom.errors import InputError
from perfloom.formats.sheets import Draft, Form, Sheet, open_sheet
from perfloom.formats.source import Source
from perfloom.store import atomic_writer


class Corun(NamedTuple):
    job: str
    partner: str
    solo_s: float | None
    corun_s: float


@contextmanager
def editing(path: Path, form: Form, columns: Iterable[str]) -> Iterator[Draft]:
    """Writes the table, whole or not at all, if the block has changed it. A new one starts with `columns`."""
    keys = tuple(name for name in form.needed if name in form.texts)
    with _locked(path.absolute().parent):
        if _has_content(path):
            with open_sheet(path, form) as sheet:
                draft = Draft(sheet, keys)
            before = draft.encode()
        else:
            draft, before = Draft(Sheet(",".join(columns), form), keys), None
        yield draft
        if (content := draft.encode()) != before:
            with atomic_writer(path) as stream:
                stream.write(content)


def check_pairs(path: str | os.PathLike[str]) -> pl.DataFrame:
    """The table's rows, and none if it is yet to be made. Raises if it could not be added to."""
    path = Path(path)
    if not os.access(path.absolute().parent, os.W_OK):
        raise InputError(path, "cannot be written: its folder is missing or read-only")
    if Source(path).plain_path != path:
        raise InputError(path, "rows cannot be added to a compressed table; unpack it")
    return read_pairs(path) if _has_content(path) else pl.DataFrame(schema=PAIR_COLUMNS)


def add_pairs(path: str | os.PathLike[str], rows: Iterable[Corun]) -> int:
    """Passes over rows that the table has already, to a tenth of a millisecond. Returns how many were new."""
    table = check_pairs(path).select("job", "partner", "corun_s").drop_nulls()
    known = {(job, partner, round(corun, 4)) for job, partner, corun in table.iter_rows()}
    new = [row for row in rows if (row.job, row.partner, round(row.corun_s, 4)) not in known]
    if new:
        with editing(Path(path), PAIRS, PAIR_COLUMNS) as draft:
            for row in new:
                draft.add(row._replace(corun_s=round(row.corun_s, 4))._asdict())
    return len(new)


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some parallel file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
