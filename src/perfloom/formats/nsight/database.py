"""Read-only access to an SQLite export, whose tables and columns vary with its version and content.

Nothing that the file defines is run: no view, trigger, virtual table, constraint or computed column.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property

import polars as pl

from perfloom.errors import InputError, InvalidDataError
from perfloom.formats.source import Source, decode_name
from perfloom.formats.unpacking import on_disk

# Of a call, range or thread. One string may serve millions of rows, and is copied for each.
LONGEST_NAME = 1024
_ROWS_AT_ONCE = 2**16
_TYPES = {"INTEGER": pl.Int64, "REAL": pl.Float64, "TEXT": pl.String}
# SQLite takes about 7 steps for a table of the schema. Exports have under 300, each of a few kilobytes.
_SCHEMA_STEPS, _LONGEST_DEFINITION = 30_000, 2**17
_LONGEST_DEFAULT = 64
_PLAIN_TABLE = re.compile(r"CREATE\s+TABLE\b", re.IGNORECASE)
_DAMAGED = "the database is cut short or damaged"


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.text_factory = decode_name
        connection.set_progress_handler(lambda: 1, _SCHEMA_STEPS)
        longest = connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_DEFINITION)
        connection.executescript("PRAGMA trusted_schema = OFF; PRAGMA ignore_check_constraints = ON")
        listed = "SELECT name, CAST(sql AS TEXT) FROM sqlite_master WHERE type IN ('table', 'view')"
        self.tables: dict[str, str] = dict(connection.execute(listed).fetchall())  # with their definitions
        connection.set_progress_handler(None, 0)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, longest)
        self._checked: dict[str, set[str]] = {}

    def batches(
        self, table: str, columns: str, where: str = "1", *, distinct: bool = False
    ) -> Iterator[pl.DataFrame]:
        """`columns` are like "start end text:TEXT", integers by default. One that the table lacks is null."""
        if table not in self.tables:
            return
        present = self._columns(table)
        chosen = ", ".join(
            f'{_typed(name, kind) if name in present else "NULL"} AS "{name}"'
            for name, kind in _types(columns).items()
        )
        cursor = self._connection.execute(
            f"SELECT {'DISTINCT' * distinct} * FROM (SELECT {chosen} FROM {table} NOT INDEXED) WHERE {where}"
        )
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            try:
                batch = pl.DataFrame(rows, _schema(columns), orient="row")
            except pl.exceptions.ComputeError:
                raise InvalidDataError(f"its table {table} has something else in place of a number") from None
            yield batch

    def read(self, table: str, columns: str, where: str = "1", *, distinct: bool = False) -> pl.DataFrame:
        batches = self.batches(table, columns, where, distinct=distinct)
        return pl.concat([pl.DataFrame(schema=_schema(columns)), *batches])

    def text(self, column: str, longest: int = LONGEST_NAME) -> pl.Expr:
        """The strings that a column of ids stands for."""
        return self._look_up(column, self._strings["value"]).str.head(longest)

    def whole_text(self, column: str) -> pl.Expr:
        """The same at any length, as categories, which are never copied."""
        return self._look_up(column, self._categories)

    def _look_up(self, column: str, values: pl.Series) -> pl.Expr:
        ids = pl.lit(self._strings["id"])
        row = ids.search_sorted(pl.col(column)).clip(upper_bound=len(values) - 1)
        return pl.when(ids.gather(row) == pl.col(column)).then(pl.lit(values).gather(row))

    @cached_property
    def _strings(self) -> pl.DataFrame:
        """By id, and never empty."""
        strings = self.read("StringIds", "id value:TEXT").drop_nulls().sort("id").rechunk()
        return strings if strings.height else pl.DataFrame({"id": [0], "value": [None]}, strings.schema)

    @cached_property
    def _categories(self) -> pl.Series:
        return self._strings["value"].cast(pl.Categorical(pl.Categories.random()))

    def _columns(self, table: str) -> set[str]:
        """Only after making sure that the table gives no more than the file holds."""
        if table not in self._checked:
            if not _PLAIN_TABLE.match(self.tables[table] or ""):
                raise InvalidDataError(f"its {table} is a view or a virtual table, which is not read")
            columns = self._connection.execute(f"PRAGMA table_xinfo({table})").fetchall()
            if any(made or len(default or "") > _LONGEST_DEFAULT for *_, default, _, made in columns):
                raise InvalidDataError(f"its table {table} has a computed column, which is not read")
            # Pages that are linked in several places would repeat their rows without end.
            if self._connection.execute(f"PRAGMA quick_check({table})").fetchone() != ("ok",):
                raise InvalidDataError(f"{_DAMAGED} (in the table {table})")
            self._checked[table] = {column[1] for column in columns}
        return self._checked[table]


@contextmanager
def opened(source: Source) -> Iterator[Database]:
    """Takes no lock and leaves no journal, so it works on read-only and parallel file systems."""
    with on_disk(source) as path:
        uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        try:
            with closing(sqlite3.connect(uri, uri=True)) as connection:
                yield Database(connection)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            is_endless = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT
            cause = "it defines thousands of tables" if is_endless else " ".join(str(error).split())[:200]
            raise InputError(source.path, f"{_DAMAGED} ({cause})") from None
        except InvalidDataError as error:
            raise InputError(source.path, str(error)) from error


def _typed(column: str, kind: str) -> str:
    """A cast to a number would make 0 of any word."""
    return f'CAST("{column}" AS TEXT)' if kind == "TEXT" else f'"{column}"'


def _types(columns: str) -> dict[str, str]:
    return {name: kind or "INTEGER" for name, _, kind in (word.partition(":") for word in columns.split())}


def _schema(columns: str) -> pl.Schema:
    return pl.Schema({name: _TYPES[kind] for name, kind in _types(columns).items()})
