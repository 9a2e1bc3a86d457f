"""The lines of `perf script`, whose fields are optional and have no labels."""

import re
from collections.abc import Iterable
from enum import IntEnum
from itertools import islice, pairwise
from typing import NamedTuple, TypeAlias

import polars as pl

from perfloom.formats.stacks import UNKNOWN

# A line with all digits turned into zeros has the same fields, and there are few such shapes.
TO_SHAPE = bytes.maketrans(b"123456789", b"000000000")

Field: TypeAlias = tuple[int, int]  # start and end
_ABSENT: Field = (0, 0)

_TIME = re.compile(r"(?<!\S)\d+\.\d{3,}:(?!\S)")
_EVENT = re.compile(r"(?<!\S)([A-Za-z_]\S*):(?!\S)")
_PERIOD_AND_EVENT = re.compile(r"(?:\s+(\d+))?\s+([^\s:]\S*):(?!\S)")
_LAST_NUMBER = re.compile(r"(?:^|(?<=\S) )( *)(\d+) *$")
# Here and in a frame, a name grows word by word and blanks are never given back, which keeps matching linear.
_WORDS = r"(?:\s*+\S++)*?"
_TASK = re.compile(
    rf"\s*+(?P<command>{_WORDS})\s*+(?:(?<!\S)(?:(?P<pid>-?\d++)/)?(?P<tid>-?\d++))?(?:\s*+(?<!\S)\[-?\d++\])?"
    r"(?:(?<=[\d\]])\s++[KUHGgMESp]{1,3})?(?:\s*+\d{4}-\d\d-\d\d [\d:.]++)?\s*+"
)
# perf pads an address to 16 columns and a period to 10, which tells them from each other and from ids.
_ADDRESS = "(?:{})(?!\\S)".format("|".join(f" {{{pad}}}[0-9a-f]{{{16 - pad}}}" for pad in range(16)))
_PADDED_ADDRESS = re.compile(rf"(?:^|(?<= )) (?={_ADDRESS})")
_LAST_ADDRESS = re.compile(rf"(?:.*\S)? *?( ){_ADDRESS}")
_CHAIN_START = re.compile(rf"\t{_ADDRESS}")
_PERIOD_WIDTH = 10
_FRAME = re.compile(
    rf"\s*+[0-9a-f]{{1,16}}+(?:\s++(?P<symbol>{_WORDS}))??"
    r"(?:\s++\((?:(?P<path>[/\[][^()]*+(?:\([^()]*+\)[^()]*+)*+)\)(?:\s.*)?|(?P<word>[^\s()]*+)\)))?\s*+"
)
_SYMBOL = re.compile(r" ([0-9a-f]{3,16}) [^\s\d]")
_PRECISE_TIME = re.compile(r"\.\d{6}(?:\d{3})?:")
_LINES_SNIFFED = 500
_OFFSET = re.compile(r"\+0x[0-9a-f]+$")
# Registers, a branch stack or an instruction. They follow the symbol, and only a module would mark its end.
_DETAILS = r" (?:ABI:\d|ilen: |insn: |\S*/[MP-]N?/[X-]/[A-]/\d)"
# After a call chain they fill the blank line, and so do a physical address and the sizes of pages.
_AFTER_CHAIN = re.compile(rf"{_DETAILS}|(?:{_ADDRESS}|(?= ))(?: (?:\d++[BKMG]|N/A)){{0,2}}$")


class Anchor(IntEnum):
    """What the first line of each sample is sure to have, by which it is told from other lines."""

    TIME = 0
    EVENT = 1
    NOTHING = 2


class Line(IntEnum):
    HEADER = 0
    FRAME = 1
    BLANK = 2
    IGNORED = 3  # a comment, a source line, registers, an instruction or a record that is no sample
    STRAY = 4


class Header(NamedTuple):
    command: Field = _ABSENT
    pid: Field = _ABSENT
    tid: Field = _ABSENT
    period: Field = _ABSENT
    event: Field = _ABSENT
    frame: Field = _ABSENT


def anchor_of(lines: Iterable[str]) -> Anchor | None:
    """From the start of a file. None if it does not look like perf's."""
    kept = (line[:1000] for line in lines if not line.startswith("#") and "PERF_RECORD_" not in line)
    start = list(islice(kept, _LINES_SNIFFED))
    # Tables pad their numbers too, so addresses count only if many lines have one, and some are no decimals.
    addresses = [word for line in start if (word := _address_of_symbol(line))]
    addressed = 3 * len(addresses) > len(start) and not "".join(addresses).isdigit()
    pairs = [
        (line, following)
        for line, following in pairwise([*start, ""])
        if not line.startswith("\t")
        and (addressed or _PRECISE_TIME.search(line) or _is_indented_frame(following))
    ]
    for anchor in Anchor:
        if any(_starts_sample(*pair, anchor, addressed=addressed) for pair in pairs):
            return anchor
    return None


def _address_of_symbol(line: str) -> str | None:
    at = _first_address(line) if _SYMBOL.search(line) else None
    return found[1] if at is not None and (found := _SYMBOL.search(line, at)) else None


def _starts_sample(line: str, following: str, anchor: Anchor, *, addressed: bool) -> bool:
    if anchor == Anchor.NOTHING and _CHAIN_START.match(following):
        return True
    if (header := parse_header(line, anchor)) is None:
        return False
    if _is_indented_frame(following) and parse_header(following, anchor) is None:
        return anchor != Anchor.NOTHING
    complete = anchor == Anchor.TIME and _ABSENT not in (header.event, header.tid)
    return complete or (addressed and header.frame != _ABSENT)


def _is_indented_frame(line: str) -> bool:
    frame = _FRAME.fullmatch(line)
    return frame is not None and (frame["path"] is not None or _CHAIN_START.match(line) is not None)


def classify(line: str, anchor: Anchor) -> tuple[Line, Header]:
    """For a line that does not start with a tab, as a frame of a call chain does."""
    if not line.strip():
        return Line.BLANK, Header()
    if line.startswith(("#", "|", " ABI:", " ilen:", " insn:")) or "PERF_RECORD_" in line:
        return Line.IGNORED, Header()
    if header := parse_header(line, anchor):
        return Line.HEADER, header
    if _AFTER_CHAIN.match(line):
        return Line.IGNORED, Header()
    frame = _FRAME.fullmatch(line)
    if frame and (frame["path"] or line.startswith("   ")) and anchor != Anchor.NOTHING:
        return Line.FRAME, Header()
    return Line.IGNORED if line.startswith("  ") or anchor == Anchor.NOTHING else Line.STRAY, Header()


def parse_header(line: str, anchor: Anchor) -> Header | None:
    event = _ABSENT
    if anchor == Anchor.TIME:
        if not (time := _TIME.search(line)):
            return None
        task_end = time.start()
        if named := _PERIOD_AND_EVENT.match(line, time.end()):
            period, event, rest = named.span(1) if named[1] else _ABSENT, named.span(2), named.end()
        else:
            rest = time.end()
            period = _period(line, rest + 1, _first_address(line, rest) or len(line))
    else:
        if anchor == Anchor.EVENT:
            named = _EVENT.search(line)
            if not named or _first_address(line[: named.start()]) is not None:
                return None
            event, task_end, rest = named.span(1), named.start(), named.end()
        else:
            rest = task_end = len(line) if (address := _first_address(line)) is None else address
        period = _period(line, 0, task_end)
        task_end = period[0] if period != _ABSENT else task_end
    task = _TASK.fullmatch(line, 0, task_end)
    assert task is not None
    command, pid, tid = (task.span(name) if task[name] else _ABSENT for name in ("command", "pid", "tid"))
    header = Header(command, pid, tid, period, event, _frame(line, rest))
    has_fields = anchor == Anchor.TIME or not tid == period == header.frame == _ABSENT
    return header if has_fields or (anchor == Anchor.EVENT and not line[rest:].strip()) else None


def _first_address(line: str, start: int = 0) -> int | None:
    return found.start() if (found := _PADDED_ADDRESS.search(line, start)) else None


def _frame(line: str, start: int) -> Field:
    """The address of the data, if it is printed, comes before that of the instruction."""
    if last := _LAST_ADDRESS.match(line, start):
        return last.start(1), len(line)
    unpadded = _FRAME.fullmatch(line, start)
    return (start, len(line)) if unpadded and unpadded["path"] else _ABSENT


def _period(line: str, start: int, end: int) -> Field:
    number = _LAST_NUMBER.search(line[start:end])
    if number and len(number[1]) + len(number[2]) >= _PERIOD_WIDTH:
        return start + number.start(2), start + number.end(2)
    return _ABSENT


def without_addresses(frames: pl.Series) -> pl.Series:
    """Makes all the lines of one function equal, so that it is parsed once."""
    return (
        frames.str.replace(rf"^\t[0-9a-f]{{16}}\t.*|{_DETAILS}.*", "")  # the former is a line of brstackinsn
        .str.replace(r"^\s*[0-9a-f]{1,16}\s", "0 ")
        .str.replace(r"\+0x[0-9a-f]+(?: |$)", " ")
    )


def parse_frame(line: str) -> tuple[str | None, str | None] | None:
    """The symbol and its module, each None if it is unknown. Takes a line without addresses."""
    frame = _FRAME.fullmatch(line)
    if frame is None:
        return None
    symbol, module = frame["symbol"], _OFFSET.sub("", frame["path"] or frame["word"] or "")
    return (
        None if symbol in (UNKNOWN, "") else symbol,
        None if module in (UNKNOWN, "unknown", "inlined", "") else module,
    )
