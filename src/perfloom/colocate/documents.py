"""Models, plans and records on disk: JSON that states its kind and version."""

import os
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from perfloom.errors import InputError
from perfloom.formats.source import Source
from perfloom.store import atomic_writer

T = TypeVar("T")


class _Stamp(msgspec.Struct):
    perfloom: str
    version: Annotated[int, msgspec.Meta(ge=1, le=2**31)]


def save_document(content: Any, path: str | os.PathLike[str], kind: str, version: int) -> None:
    document = {"perfloom": f"colocation {kind}", "version": version, **msgspec.to_builtins(content)}
    try:
        text = msgspec.json.encode(document)
    except UnicodeError as error:
        raise InputError(path, f"cannot hold a name that is not UTF-8: {error.args[1]!a}") from None
    with atomic_writer(path) as stream:
        stream.write(msgspec.json.format(text, indent=1) + b"\n")


def load_document(path: str | os.PathLike[str], shape: type[T], kind: str, version: int) -> T:
    text = Source(Path(path)).utf8()
    try:
        stamp = msgspec.json.decode(text, type=_Stamp)
    except (msgspec.DecodeError, RecursionError):
        stamp = None
    if stamp is None or stamp.perfloom != f"colocation {kind}":
        raise InputError(path, f"is no {kind} of `perfloom colocate`, or is cut short")
    if stamp.version != version:
        raise InputError(
            path,
            f"is a {kind} of version {stamp.version}, and this perfloom reads {version}; upgrade perfloom",
        )
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.DecodeError as error:
        raise InputError(path, f"is damaged: {error}") from None
