"""The two tables of measurements: jobs as they run alone, and pairs of jobs that shared nodes."""

import math
import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import polars as pl

from perfloom.colocate.commands import command_words
from perfloom.errors import InvalidDataError
from perfloom.formats.counters import read_counters
from perfloom.formats.sheets import Form, Sheet, open_sheet, to_csv
from perfloom.store import atomic_writer

JOB_COLUMNS = {
    "job": pl.String,
    "application": pl.String,
    "procs": pl.Int64,
    "solo_s": pl.Float64,
    "nodes": pl.Int64,
    "memory_gb": pl.Float64,
    "time_limit_s": pl.Float64,
    "command": pl.String,
    "script": pl.String,
    "directory": pl.String,
}
PAIR_COLUMNS = {"job": pl.String, "partner": pl.String, "solo_s": pl.Float64, "corun_s": pl.Float64}
JOBS = Form(
    "table of jobs",
    needed=("job",),
    texts=("job", "application", "command", "script", "directory", "counters", "id", "partner"),
    numbers=("procs", "solo_s", "nodes", "memory_gb", "time_limit_s", "submit_s", "corun_s"),
)
PAIRS = Form("table of pairs", ("job", "partner", "corun_s"), JOBS.texts, ("solo_s", "corun_s"))
UNTIMED_PAIRS = replace(PAIRS, needed=("job", "partner"), texts=(*PAIRS.texts, "corun_s"))
_NO_COUNTERS = {*JOBS.texts, *JOBS.numbers}


def read_jobs(path: str | os.PathLike[str]) -> pl.DataFrame:
    """A row a job: all of `JOB_COLUMNS`, null where the file has no value, and then its counters.

    Only `job` is needed. `application` groups the sizes of one program, and defaults to the job's name.
    `nodes`, `memory_gb` (a node), `time_limit_s` and `solo_s` are those of a run alone. `command` is text
    for `command_words`. `script` and `directory` come back absolute.

    Every other column of numbers is a counter, under its plain heading. It should be a rate or a ratio,
    which does not depend on the run's length. A column `counters` may also name a file for `read_counters`,
    whose `features` then become columns.
    """
    with open_sheet(path, JOBS) as sheet:
        table = job_columns(sheet, path).hstack(_counters(sheet))
        table = _with_counter_files(table, _paths(sheet.text("counters"), path))
        repeated = ~table["job"].is_first_distinct()
        if repeated.any():
            is_new = table.select(pl.struct(pl.all()).is_first_distinct()).to_series()
            sheet.refuse(repeated & is_new, "this job is listed before, with other values")
        return table.filter(~repeated).with_columns(pl.col("application").fill_null(pl.col("job")))


def job_columns(sheet: Sheet, path: str | os.PathLike[str]) -> pl.DataFrame:
    return pl.DataFrame(
        [
            sheet.text("job", needed=True),
            sheet.text("application"),
            sheet.counts("procs"),
            sheet.amounts("solo_s"),
            sheet.counts("nodes"),
            sheet.amounts("memory_gb", or_zero=True),
            sheet.amounts("time_limit_s"),
            _commands(sheet),
            _paths(sheet.text("script"), path),
            _paths(sheet.text("directory"), path),
        ]
    )


def _commands(sheet: Sheet) -> pl.Series:
    column = sheet.text("command")
    for command in column.unique(maintain_order=True):
        try:
            command_words(command)
        except InvalidDataError as error:
            sheet.refuse(column == command, str(error))
    return column


def _paths(names: pl.Series, table: str | os.PathLike[str]) -> pl.Series:
    """Absolute. A relative path starts from the table's folder."""
    folder = Path(table).absolute().parent
    paths = [it and str(folder / os.path.expanduser(it)) for it in names]  # noqa: PTH111
    try:
        "".join(filter(None, paths)).encode()
    except UnicodeError:
        raise InvalidDataError(f"has the column {names.name}, so its folder's name must be UTF-8") from None
    return pl.Series(names.name, paths, pl.String)


def counter_names(jobs: pl.DataFrame) -> list[str]:
    return [name for name, kind in jobs.schema.items() if name not in _NO_COUNTERS and kind.is_numeric()]


def _counters(sheet: Sheet) -> list[pl.Series]:
    counters = [sheet.numbers(it) for it in sheet.names if it not in _NO_COUNTERS and sheet.holds_numbers(it)]
    for counter in counters:
        sheet.refuse(counter.is_infinite(), f"{counter.name} is infinite")
    return counters


def _with_counter_files(table: pl.DataFrame, paths: pl.Series) -> pl.DataFrame:
    features_of = cache(lambda path: read_counters(path).features() if path else {})
    found, given = [*map(features_of, paths)], set(table.columns)
    names = dict.fromkeys(name for features in found for name in features)
    columns = (pl.Series(name, [it.get(name) for it in found], pl.Float64) for name in names)
    return table.with_columns(table[it.name].fill_null(it) if it.name in given else it for it in columns)


def read_pairs(path: str | os.PathLike[str], *, timed: bool = True) -> pl.DataFrame:
    """A row for each time that `job` took `corun_s` beside `partner`, against `solo_s` alone.

    It has `PAIR_COLUMNS`. A co-run gives two rows, one for each side. A pair may be listed several times,
    and the model takes the median. A null `solo_s` is that of the table of jobs, and a null `corun_s` is
    not measured. `corun_s` is infinite, or 0 in the file, if the two cannot run together.
    Without `timed`, that column is not looked at.
    """
    with open_sheet(path, PAIRS if timed else UNTIMED_PAIRS) as sheet:
        return pair_columns(sheet, timed=timed)


def pair_columns(sheet: Sheet, *, timed: bool) -> pl.DataFrame:
    names = [sheet.text(name, needed=True) for name in ("job", "partner")]
    pairs = pl.DataFrame([*names, sheet.amounts("solo_s")])
    if not timed:
        return pairs.with_columns(corun_s=pl.lit(None, pl.Float64))
    corun = sheet.numbers("corun_s")
    sheet.refuse(corun < 0, "corun_s is negative")
    return pairs.with_columns(corun.replace(0, math.inf))


def write_table(table: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Writes a table of jobs or of pairs, whole or not at all, so that it reads back the same."""
    with atomic_writer(path) as stream:
        stream.write(to_csv(table).encode())
