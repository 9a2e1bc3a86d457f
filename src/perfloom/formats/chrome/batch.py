"""The events of one piece of a file, as columns."""

from collections.abc import Callable, Container
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from perfloom._native.arrays import Bools, Indexes, Ints
from perfloom.formats.tracks.store import ragged_rows
from perfloom.model.arrays import indexes
from perfloom.model.part import ValueType

if TYPE_CHECKING:
    from perfloom._native.chrome import _Columns

NO_TIME = np.iinfo(np.int64).min


class Batch:
    """Names, categories, pids, tids, ids, keys and text values are rows of `strings`."""

    def __init__(self, columns: "_Columns") -> None:
        events, (self.key, self.type, self.value), self.strings = columns
        self.phase, self.name, self.category, self.pid, self.tid, self.id = events[:6]
        self.time, self.duration, self.counts = events[6:]

    def text(self, string: int) -> str:
        return self.strings[string].decode(errors="replace")

    def has_phase(self, letters: str) -> Bools:
        table = np.zeros(256, bool)
        table[list(letters.encode())] = True
        return table[self.phase]

    def among(self, column: Indexes, texts: Container[str]) -> Bools:
        return self.translate(lambda text: text in texts, column).astype(bool)

    def translate(self, function: Callable[..., int], *columns: NDArray[Any]) -> Ints:
        """Applies a function once to the texts of each distinct row of some columns of strings."""
        if len(columns) == 1:
            table = np.zeros(len(self.strings), np.int64)
            table[columns[0]] = 1
            used = np.flatnonzero(table)
            table[used] = [function(self.text(string)) for string in used.tolist()]
            return table.take(columns[0])
        row = columns[0]
        for column in columns[1:]:
            _, first, row = np.unique(
                row.astype(np.int64) << 32 | column, return_index=True, return_inverse=True
            )
        distinct = zip(*(map(self.text, column[first].tolist()) for column in columns), strict=True)
        return np.array([function(*texts) for texts in distinct], np.int64).take(row)

    def rewrite(self, column: Indexes, rows: Ints, function: Callable[..., str], *sources: Indexes) -> None:
        """Gives some events the text that a function makes of their texts in `sources`."""

        def new_string(*texts: str) -> int:
            self.strings.append(function(*texts).encode())
            return len(self.strings) - 1

        column[rows] = self.translate(new_string, *(source[rows] for source in sources))

    def argument_rows(self, rows: Ints) -> Ints:
        return ragged_rows(self.counts, rows)

    def integers(self, key: str, rows: Ints, default: Any) -> Ints:
        """One argument of some events."""
        column = np.empty(len(self.phase), np.int64)
        column[rows] = default
        given = self.among(self.key, (key,)) & (self.type == ValueType.INTEGER)
        column[self.owner[given]] = self.value[given]
        return column[rows]

    @cached_property
    def owner(self) -> Indexes:
        """The event of each argument."""
        return indexes(np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts))
