"""The jobs that wait to be planned."""

import os
from collections import Counter
from dataclasses import dataclass, replace

import polars as pl

from perfloom.colocate.commands import command_words
from perfloom.colocate.tables import JOB_COLUMNS, JOBS, job_columns
from perfloom.errors import InputError
from perfloom.formats.sheets import open_sheet


@dataclass(frozen=True, kw_only=True)
class QueuedJob:
    """One run of a job. Its sizes and times are those of a run alone."""

    id: str  # unique in the queue
    job: str  # the name by which the tables and the model know it
    solo_s: float | None = None  # None: the model's, or else the time limit
    nodes: int = 1
    procs: int | None = None
    memory_gb: float | None = None  # on each node
    submit_s: float = 0.0  # when it may start at the earliest, counted from the start of the plan
    time_limit_s: float | None = None
    command: tuple[str, ...] = ()  # a program and its arguments, for no shell to interpret
    script: str | None = None  # a batch script's absolute path; `command` then holds its arguments
    directory: str | None = None  # absolute; None: wherever it is submitted from


def read_queue(
    path: str | os.PathLike[str], jobs: pl.DataFrame | None = None, *, cores_per_node: int | None = None
) -> list[QueuedJob]:
    """A CSV table with a row for each run, in order of submission, and the fields of `QueuedJob` as columns.

    Only `job` is needed, so a table of jobs is a queue too. Blank cells are filled from `jobs`. Without an
    `id`, runs are called `job`, `job#2` and so on. Without `nodes`, a job takes one, or with
    `cores_per_node` as many as its `procs` need.
    """
    with open_sheet(path, replace(JOBS, kind="queue")) as sheet:
        table = job_columns(sheet, path).with_columns(
            sheet.text("id"), sheet.amounts("submit_s", or_zero=True)
        )
        table = table.with_columns(id=pl.Series(_ids(table), dtype=pl.String))
        sheet.refuse(~table["id"].is_first_distinct(), "this id is used before")
    if table.is_empty():
        raise InputError(path, "has no jobs")
    return queue_of(table, jobs, cores_per_node)


def queue_of(table: pl.DataFrame, jobs: pl.DataFrame | None, cores_per_node: int | None) -> list[QueuedJob]:
    facts = {} if jobs is None else {row["job"]: row for row in jobs.select(*JOB_COLUMNS).to_dicts()}
    queue = []
    for row in table.iter_rows(named=True):
        merged = {**facts.get(row["job"], {}), **{name: it for name, it in row.items() if it is not None}}
        if row.get("command") or row.get("script"):
            merged |= {"command": row.get("command"), "script": row.get("script")}
        if not merged.get("nodes") and merged.get("procs") and cores_per_node:
            merged["nodes"] = -(-merged["procs"] // cores_per_node)
        merged |= {"application": None, "command": command_words(merged.get("command"))}
        queue.append(QueuedJob(**{name: it for name, it in merged.items() if it is not None}))
    return queue


def _ids(table: pl.DataFrame) -> list[str]:
    runs: Counter[str] = Counter()
    ids = []
    for given, job in table.select("id", "job").iter_rows():
        runs[job] += 1
        ids.append(given or (job if runs[job] == 1 else f"{job}#{runs[job]}"))
    return ids
