"""JSON on standard output, and messages on standard error."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TextIO

from perfloom.text import valid_text

if TYPE_CHECKING:
    import polars as pl


def print_json(document: Any) -> None:
    """Takes dataclasses and Polars frames too. NaN and infinities become null."""
    import msgspec

    try:
        content = msgspec.json.encode(document, enc_hook=_as_builtin)
    except UnicodeEncodeError:  # a file's name need not be UTF-8, but JSON must be
        content = msgspec.json.encode(_with_valid_text(msgspec.to_builtins(document, enc_hook=_as_builtin)))
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(content) + b"\n")


def with_short_names(table: "pl.DataFrame") -> list[dict[str, Any]]:
    from perfloom.names import labelled_name

    return [
        {**row, "short_name": labelled_name(row["name"], row.get("label"))}
        for row in table.iter_rows(named=True)
    ]


def complain(message: str) -> None:
    line = "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in message)
    try:
        print(f"perfloom: {line}", file=sys.stderr, flush=True)
    except OSError:  # a full or closed log changes neither the result nor the exit status
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Python flushes the standard streams once more at exit, which must not fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(path: str | os.PathLike[str] | None, warnings: Iterable[str]) -> None:
    for warning in warnings:
        complain(f"warning: {path}: {warning}")


def _with_valid_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {_with_valid_text(key): _with_valid_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_with_valid_text, value)]
    return valid_text(value) if isinstance(value, str) else value


def _as_builtin(value: Any) -> Any:
    if hasattr(value, "to_dicts"):
        return value.to_dicts()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise NotImplementedError(type(value))
