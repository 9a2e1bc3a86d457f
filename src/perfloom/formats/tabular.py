"""CSV and Parquet: one flat table, for spreadsheets and data frames. They are not read back."""

import io
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal

import polars as pl

from perfloom.errors import InputError, UsageError
from perfloom.model import trace_tables
from perfloom.model.ensemble import Ensemble
from perfloom.model.profile import Profile
from perfloom.model.run_table import free_name
from perfloom.model.trace import Trace
from perfloom.scratch import Nameless, scratch_folder

_PIECE_ROWS = 100_000
# A spreadsheet takes a cell that starts so for a formula.
FORMULA = r"^([\t\r]|\s*[=+\-@])"


def write_csv(data: Profile | Trace | Ensemble, stream: BinaryIO, metric: str | None = None) -> list[str]:
    defused = 0
    for piece, table in enumerate(_tables(data, metric)):
        header = [pl.DataFrame([table.columns], orient="row")] if piece == 0 else []
        for rows in (*header, *table.iter_slices(_PIECE_ROWS)):
            texts = [_as_text(it) for it in rows if not (it.dtype.is_numeric() or it.dtype == pl.Boolean)]
            formulas = [(text, count) for text in texts if (count := text.str.contains(FORMULA).sum())]
            defused += sum(int(count) for _, count in formulas)
            safe = rows.with_columns(texts).with_columns(
                it.str.replace(FORMULA, "'${1}") for it, _ in formulas
            )
            stream.write(safe.write_csv(include_header=False).encode())
    return [f"{defused:,} cell(s) would pass for formulas, and start with an apostrophe"] * (defused > 0)


def write_parquet(data: Profile | Trace | Ensemble, stream: BinaryIO, metric: str | None = None) -> None:
    if not isinstance(data, Trace):
        (table,) = _tables(data, metric)
        stream.write(parquet_bytes(table))
        return
    with closing(Nameless.in_tmpdir()) as whole:
        # The pieces wait on disk, because a trace's may not fit into memory together.
        with scratch_folder() as scratch:
            pieces: list[Path] = []
            for table in _tables(data, metric):
                pieces.append(scratch / str(len(pieces)))
                pieces[-1].write_bytes(parquet_bytes(table, "lz4"))
            try:
                pl.scan_parquet(pieces, glob=False).sink_parquet(whole.stream)
            except (OSError, pl.exceptions.ComputeError) as error:
                cause = f"the table cannot be assembled ({str(error).splitlines()[0]})"
                raise InputError(scratch.parent, f"{cause}; set TMPDIR to a folder with room") from error
            whole.stream.flush()
        whole.copy_to(stream)  # outside that block, since from here on a full disk is the output's


def parquet_bytes(table: pl.DataFrame, compression: Literal["lz4", "zstd"] = "zstd") -> memoryview:
    """Where Polars writes the file itself, a full disk gives an error that does not tell its cause."""
    content = io.BytesIO()
    table.write_parquet(content, compression=compression)
    return content.getbuffer()


def _tables(data: Profile | Trace | Ensemble, metric: str | None) -> Iterator[pl.DataFrame]:
    """The table, in pieces."""
    if isinstance(data, Ensemble):
        yield _runs(data, metric)
    elif isinstance(data, Profile):
        yield (data if metric is None else data.select_metrics(metric)).table(by_location=True)
    elif metric is not None:
        raise UsageError("a trace is written as its spans, so no metric can be chosen")
    else:
        yield from _spans(data)


def _spans(trace: Trace) -> Iterator[pl.DataFrame]:
    held: list[pl.DataFrame] = []
    rows = 0
    nodes = [trace.nodes(location) for location in range(trace.locations.height)]
    describe = partial(trace_tables.describe, "spans", trace.frames, (), nodes)
    for location, table in enumerate(trace.map(describe)):
        held.append(table)
        rows += table.height
        if rows >= _PIECE_ROWS or location == trace.locations.height - 1:
            yield trace_tables.with_ranks(pl.concat(held, rechunk=True), trace.locations)
            held, rows = [], 0


def _runs(ensemble: Ensemble, metric: str | None) -> pl.DataFrame:
    values = ensemble.table(*([] if metric is None else [metric]), metadata=["path", "ranks"])
    parent = ensemble.tree.table()["parent"].gather(values["node"])
    table = values.insert_column(4, parent.alias(free_name("parent", values.columns, "node")))
    # Facts that all runs share would only repeat in every row.
    facts = [it for it in ensemble.metadata.drop("run", "path", "ranks") if it.n_unique() > 1]
    return table.with_columns(
        fact.gather(table["run"]).alias(free_name(fact.name, table.columns, "metadata")) for fact in facts
    )


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return pl.Series(column.name, [None if it is None else str(it) for it in column.to_list()], pl.String)
    return column.cast(pl.String)
