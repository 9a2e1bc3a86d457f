"""Logs of batch systems in the Standard Workload Format of the Parallel Workloads Archive."""

import re
from typing import NamedTuple

import polars as pl

from perfloom.errors import InvalidDataError, naming_file
from perfloom.formats.numbers import parse_numbers
from perfloom.formats.source import Source

MOST_LINES = 20_000_000

_FIELD_COUNT = 18
# By position. A field is -1 where the log does not have it.
_FIELDS = {
    "number": 0, "submit_s": 1, "run_s": 3, "procs": 4, "asked_procs": 7, "status": 10, "user": 11,
    "executable": 13,
}  # fmt: skip
_PARTS = [2.0, 3.0, 4.0]  # the statuses of the pieces in which a preempted job ran
_RECORD = re.compile(rf"(?m)^[ \t]*(?:-?[0-9.,]++[ \t]++){{{_FIELD_COUNT - 1}}}-?[0-9.,]++[ \t]*(?:;.*)?$")
_HEADER = re.compile(r"(?mi)^[ \t]*;[ \t]*(?:Version|Computer|MaxJobs|MaxNodes|MaxProcs):")


class Workload(NamedTuple):
    jobs: pl.DataFrame  # number, submit_s, run_s, procs, user, executable
    skipped: int  # jobs without a time, a size or an arrival
    nodes: int | None
    procs: int | None


def sniff(source: Source) -> bool:
    first = re.search(r"(?m)^[ \t]*+[^;\s].*", source.head_text)
    return bool(_HEADER.search(source.head_text) or (first and _RECORD.match(first[0])))


def read_workload(source: Source) -> Workload:
    text = source.text()
    with naming_file(source.path):
        records = _whole_jobs(_records(text))
    procs = pl.when(pl.col("procs") > 0).then("procs").otherwise("asked_procs")
    jobs = records.with_columns(procs).drop("asked_procs", "status")
    jobs = jobs.filter(
        pl.all_horizontal(pl.all().abs() < 2**53),
        pl.col("run_s") > 0,
        pl.col("procs") >= 1,
        pl.col("submit_s") >= 0,
    ).with_columns(pl.exclude("submit_s", "run_s").cast(pl.Int64))
    return Workload(jobs, len(records) - len(jobs), _size(text, "MaxNodes"), _size(text, "MaxProcs"))


def _records(text: str) -> pl.DataFrame:
    if text.count("\n") > MOST_LINES:
        raise InvalidDataError(f"has more than {MOST_LINES:,} lines, the limit for a log")
    # What a converter printed before the header is no job.
    header = _HEADER.search(text)
    start = header.start() if header and not _RECORD.search(text, 0, header.start()) else 0
    rows = pl.DataFrame({"text": pl.Series([text[start:]]).str.split("\n")[0]})
    rows = rows.with_row_index("line", text.count("\n", 0, start) + 1)
    rows = rows.with_columns(pl.col("text").str.replace(";.*", ""))
    rows = rows.with_columns(count=pl.col("text").str.count_matches(r"\S+")).filter(pl.col("count") > 0)
    for line, _, count in rows.filter(pl.col("count") != _FIELD_COUNT).head(1).iter_rows():
        raise InvalidDataError(f"line {line}: {count} fields, and SWF has {_FIELD_COUNT}")
    fields = rows["text"].str.extract_all(r"\S+").list
    return pl.DataFrame({name: parse_numbers(fields.get(it), rows["line"]) for name, it in _FIELDS.items()})


def _whole_jobs(records: pl.DataFrame) -> pl.DataFrame:
    """A preempted job has a line for each piece, and perhaps one for the whole."""
    is_piece = pl.col("status").is_in(_PARTS)
    if not records.select(is_piece.any()).item():
        return records
    first_of_pieces = (is_piece.all() & (pl.int_range(pl.len()) == 0)).over("number")
    whole = pl.when(is_piece).then(pl.col("run_s").clip(0).sum().over("number")).otherwise("run_s")
    return records.with_columns(run_s=whole).filter(~is_piece | first_of_pieces)


def _size(text: str, name: str) -> int | None:
    found = re.search(rf"(?mi)^[ \t]*;[ \t]*{name}:[ \t]*([1-9][0-9]{{0,17}})", text)
    return int(found[1]) if found else None
