"""Frames: the distinct pieces of code that the nodes of a call tree stand for."""

from collections.abc import Sequence
from enum import StrEnum

import polars as pl


class Kind(StrEnum):
    FUNCTION = "function"  # also an inlined function or an annotated region
    LOOP = "loop"
    LINE = "line"
    KERNEL = "kernel"  # runs on a GPU
    COPY = "copy"  # a GPU's copy or fill of memory
    API = "api"  # a call to a GPU's runtime or driver
    ANNOTATION = "annotation"  # a range that only labels other work, such as NVTX
    IDLE = "idle"
    PLACEHOLDER = "placeholder"  # cost that has no code to its name


# Their cost belongs to the function around them.
PARTS_OF_FUNCTIONS = (Kind.LOOP.value, Kind.LINE.value)

OUTSIDE_ANY_REGION = "(outside any region)"

FRAME_SCHEMA = pl.Schema(
    {"name": pl.String, "kind": pl.String, "file": pl.String, "line": pl.Int64, "module": pl.String}
)


def frame_table(frames: pl.DataFrame | Sequence[str]) -> pl.DataFrame:
    """Completes a list of names, or a table with a `name` column. Further columns are kept."""
    table = (
        frames if isinstance(frames, pl.DataFrame) else pl.DataFrame({"name": frames}, {"name": pl.String})
    )
    if table.schema == FRAME_SCHEMA:
        return table
    standard = [
        (pl.col(name) if name in table.columns else pl.lit(Kind.FUNCTION.value if name == "kind" else None))
        .cast(dtype)
        .alias(name)
        for name, dtype in FRAME_SCHEMA.items()
    ]
    return table.select(*standard, pl.exclude(FRAME_SCHEMA.names()))


def with_placeholders(frames: pl.DataFrame, *names: str) -> pl.DataFrame:
    """The frames, followed by a placeholder for each name."""
    added = frame_table(pl.DataFrame({"name": names, "kind": Kind.PLACEHOLDER.value}))
    return pl.concat([frames, added], how="diagonal")


class FrameIndex:
    """Numbers frames as a reader meets them."""

    def __init__(self) -> None:
        self._ids: dict[tuple[str, str, str | None, int | None, str | None], int] = {}

    def add(
        self,
        name: str,
        kind: Kind = Kind.FUNCTION,
        file: str | None = None,
        line: int | None = None,
        module: str | None = None,
    ) -> int:
        return self._ids.setdefault((name, kind.value, file, line, module), len(self._ids))

    def table(self) -> pl.DataFrame:
        columns = list(zip(*self._ids, strict=True)) or [()] * len(FRAME_SCHEMA)
        return pl.DataFrame(
            [
                pl.Series(name, values, dtype)
                for (name, dtype), values in zip(FRAME_SCHEMA.items(), columns, strict=True)
            ]
        )
