"""The text of BOLT's YAML, and the fields that it holds."""

import re
from typing import Annotated, Any

import msgspec
import yaml

from perfloom.errors import InputError, InvalidDataError
from perfloom.formats.source import Source

# BOLT's own files have 7 levels, or 9 with pseudo-probes.
DEEPEST_NESTING = 32

_VERSION = re.compile(r"^[ \t]*[\"']?profile-version[\"']? *:", re.MULTILINE)
_START = re.compile(rb"^(?:(?P<marker>--- *$)|[\"']?(?:header|functions)[\"']? *:)", re.MULTILINE)
_END = re.compile(rb"^\.\.\. *$", re.MULTILINE)
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_Number = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


class Call(msgspec.Struct):
    off: Annotated[str, msgspec.Meta(pattern=r"^(?:0[xX][0-9a-fA-F]{1,8}|0|[1-9][0-9]{0,9})$")]
    fid: _Number
    cnt: _Count
    mis: _Count = 0
    disc: _Number = 0  # which of the callee's entries, if not its start


class Successor(msgspec.Struct):
    bid: _Number
    cnt: _Count
    mis: _Count = 0


class Block(msgspec.Struct):
    bid: _Number
    insns: _Number
    events: _Count = 0
    calls: list[Call] = []
    succ: list[Successor] = []


class Function(msgspec.Struct):
    name: str
    fid: _Number
    exec: _Count
    nblocks: _Number
    blocks: list[Block] = []


class Header(msgspec.Struct, rename="kebab"):
    profile_version: int
    profile_flags: list[str]
    profile_events: str = ""
    binary_build_id: str = ""
    dfs_order: bool = True


class Document(msgspec.Struct):
    header: Header
    functions: list[Function]


def sniff(source: Source) -> bool:
    return bool(_VERSION.search(source.head_text))


def parse(source: Source) -> tuple[Document, list[str]]:
    """The document, and warnings."""
    text, warnings = _without_other_output(source.utf8())
    try:
        document = msgspec.convert(_tree(text), Document, strict=False)
        _check(document)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else ""
        raise InputError(source.path, f"the YAML is damaged{where}") from None
    except (msgspec.ValidationError, InvalidDataError) as error:
        raise InputError(source.path, f"is not a profile in BOLT's YAML: {error}") from None
    return document, warnings


def _without_other_output(text: bytes) -> tuple[bytes, list[str]]:
    """merge-fdata prints the profile between its messages. Lines keep their numbers."""
    start = _START.search(text)
    if not start:
        return text, []
    text = b"\n" * text.count(b"\n", 0, start.start()) + text[start.start() :]
    if not (end := _END.search(text)):
        return text, ["lacks the line '...' with which BOLT ends it, so it may be cut short"] * bool(
            start["marker"]
        )
    return text if _START.search(text, end.end()) else text[: end.end()], []


def _tree(text: bytes) -> Any:
    """Every value stays a string, so a function may be called `null` or `on`.

    The library's own loaders recurse on the C stack, and they follow aliases, with which a small file can
    stand for one of any size.
    """
    documents: list[Any] = []
    enclosing: list[list[Any]] = []
    items = documents
    for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        kind = type(event)
        if kind is yaml.AliasEvent or getattr(event, "tag", None):
            raise _refusal(event, "has an alias or a tag, which BOLT does not write")
        if kind is yaml.ScalarEvent:
            items.append(event.value)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(enclosing) == DEEPEST_NESTING:
                raise _refusal(event, f"is nested more than {DEEPEST_NESTING} deep, which is the limit")
            enclosing.append(items)
            items = []
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            value = items if kind is yaml.SequenceEndEvent else _mapping(items, event)
            items = enclosing.pop()
            items.append(value)
        elif kind is yaml.DocumentStartEvent and documents:
            raise _refusal(event, "starts a second profile; join profiles with merge-fdata")
    return documents[0] if documents else None


def _mapping(items: list[Any], end: Any) -> dict[str, Any]:
    mapping = {key: value for key, value in zip(items[::2], items[1::2], strict=True) if type(key) is str}
    if 2 * len(mapping) != len(items):
        raise _refusal(end, "ends an entry with a key that is repeated, or is no word")
    return mapping


def _refusal(event: Any, cause: str) -> InvalidDataError:
    return InvalidDataError(f"line {event.start_mark.line + 1} {cause}")


def _check(document: Document) -> None:
    if document.header.profile_version != 1:
        raise InvalidDataError(f"it has version {document.header.profile_version}; only 1 can be read")
    for function in document.functions:
        if len({block.bid for block in function.blocks}) < len(function.blocks):
            raise InvalidDataError(f"{function.name[:200]!r} has a block twice")
