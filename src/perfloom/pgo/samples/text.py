"""LLVM's text format of sample profiles."""

import re
from pathlib import Path

import polars as pl

from perfloom.errors import InputError, InvalidDataError
from perfloom.formats.source import Source
from perfloom.pgo.samples.profile import (
    CALL_SITE,
    CALLS,
    COUNTS,
    DEPTH,
    FRAMES,
    FUNCTION,
    LINE_MASK,
    PLACE,
    ROOT,
    SampleProfile,
    inlined,
)
from perfloom.store import atomic_writer

DEEPEST_INLINING = 1000
# Each record is held under the names of all the functions around it. Together they may be this much longer
# than the file.
MOST_REPETITION, ALWAYS_HELD = 200, 2**27

_LARGEST_SUM = 2**56  # leaves room to weigh counts by the sizes of instructions
_DISCRIMINATOR_MASK = 2**32 - 1
_NUMBER = r"[0-9]{1,20}"
_HEAD = re.compile(rf"([^\s0-9].*):({_NUMBER}):({_NUMBER})")
_SITE = re.compile(r"([0-9]{1,10})(?:\.([0-9]{1,10}))?: +(.+)")
_INLINED = re.compile(rf"([^0-9].*):({_NUMBER})")
# A name that is not mangled may hold colons and spaces.
_CALL = re.compile(rf" ([^ ].*?):({_NUMBER})(?= |$)")
_COUNT = re.compile(rf"({_NUMBER})((?: +[^ :].*:{_NUMBER})?)")
_RECORD = re.compile(r" +[0-9][0-9.]*: ")


def is_sample_profile(path: Path) -> bool:
    return _first_function(Source(path).head_text.split("\n")) is not None


def read_profile(path: Path) -> SampleProfile:
    """Records that repeat are added up, as LLVM does."""
    text = Source(path).text()
    lines = text.split("\n")
    parser, first = _Parser(max(ALWAYS_HELD, MOST_REPETITION * len(text))), _first_function(lines) or 0
    for number, line in enumerate(lines[first:], start=first + 1):
        try:
            parser.take(line.rstrip())
        except InvalidDataError as error:
            raise InputError(path, f"line {number}: {error}") from None
    if parser.sum >= _LARGEST_SUM:
        raise InputError(path, "has counts that are too large to be real")
    profile = parser.profile()
    if not profile.counts["count"].max():
        raise InputError(path, "has no samples")
    return profile


def write_profile(profile: SampleProfile, path: Path) -> None:
    """The heaviest function comes first, as in LLVM's own files."""
    heads = profile.frames.with_columns(*CALL_SITE, FUNCTION).select(
        "context",
        text=pl.when(DEPTH == 0)
        .then(pl.format("{}:{}:{}", "function", "total", "head"))
        .otherwise(pl.format("{}: {}:{}", _indented_site(DEPTH), "function", "total")),
    )
    calls = (
        profile.calls.sort("count", "callee", descending=[True, False])
        .group_by(PLACE)
        .agg(calls=pl.format(" {}:{}", "callee", "count").str.join())
    )
    bodies = profile.counts.join(calls, PLACE, "left").select(
        *PLACE,
        text=pl.format("{}: {}{}", _indented_site(DEPTH + 1), "count", pl.col("calls").fill_null("")),
    )
    lines = (
        pl.concat([heads, bodies], how="diagonal")
        .with_columns(ROOT)
        .join(profile.frames.select("total", root="context"), "root")
        .sort(-pl.col("total"), *PLACE)
    )
    with atomic_writer(path) as stream:
        stream.write("".join(lines["text"] + "\n").encode())


def _indented_site(depth: pl.Expr) -> pl.Expr:
    discriminator = pl.col("discriminator")
    after = pl.when(discriminator > 0).then(pl.format(".{}", discriminator)).otherwise(pl.lit(""))
    return pl.format("{}{}{}", pl.lit(" ").repeat_by(depth).list.join(""), "line", after)


def _first_function(lines: list[str]) -> int | None:
    """The index of the line that starts the profile, after any other output.

    A time of day looks like a function's line, so only those count that lead up to the first record.
    """
    first = None
    for index, line in enumerate(map(str.rstrip, lines)):
        if _HEAD.fullmatch(line) and not line.startswith("#"):
            first = index if first is None else first
        elif _RECORD.match(line):
            break
        elif line and not line.lstrip().startswith(("#", "!")):
            first = None
    return first


class _Parser:
    def __init__(self, room_for_names: int) -> None:
        self._room = room_for_names
        self._frames: list[tuple[str, int, int]] = []
        self._counts: list[tuple[str, int, int, int]] = []
        self._calls: list[tuple[str, int, int, str, int]] = []
        self._stack: list[str] = []

    def take(self, line: str) -> None:
        text = line.lstrip(" ")
        depth = len(line) - len(text)
        if not text or text.startswith("#"):
            return
        if not depth:
            self._function(text)
        elif depth > len(self._stack):
            raise InvalidDataError("is indented further than the line of its function allows")
        elif text.startswith("!CFGChecksum"):
            raise InvalidDataError(
                "the profile counts pseudo-probes, not lines; use clang's -mllvm -salvage-stale-profile"
            )
        elif not text.startswith("!"):
            del self._stack[depth:]
            self._record(text)

    @property
    def sum(self) -> int:
        counted = sum(row[3] for row in self._counts) + sum(row[4] for row in self._calls)
        return counted + sum(total + head for _, total, head in self._frames)

    def profile(self) -> SampleProfile:
        return SampleProfile.summed(
            pl.DataFrame(self._frames, FRAMES, orient="row"),
            pl.DataFrame(self._counts, COUNTS, orient="row"),
            pl.DataFrame(self._calls, CALLS, orient="row"),
        )

    def _function(self, text: str) -> None:
        if not (head := _HEAD.fullmatch(text)):
            raise InvalidDataError(f"expected FUNCTION:TOTAL:HEAD, found {text[:60]!r}")
        if text.startswith("["):
            raise InvalidDataError(
                "the profile is context-sensitive; convert it: "
                "llvm-profdata merge --sample --text --convert-sample-profile-layout=nest IN -o OUT"
            )
        self._stack = [head[1]]
        self._frames.append((head[1], int(head[2]), int(head[3])))

    def _record(self, text: str) -> None:
        site = _SITE.fullmatch(text)
        record = site and (_COUNT.fullmatch(site[3]) or _INLINED.fullmatch(site[3]))
        if not site or not record or int(site[1]) > LINE_MASK or int(site[2] or 0) > _DISCRIMINATOR_MASK:
            raise InvalidDataError(f"expected OFFSET: COUNT or OFFSET: FUNCTION:TOTAL, found {text[:60]!r}")
        place = self._stack[-1], int(site[1]), int(site[2] or 0)
        if record.re is _COUNT:
            calls = _CALL.findall(record[2])
            self._hold(1 + len(calls))
            self._counts.append((*place, int(record[1])))
            self._calls += [(*place, callee, int(count)) for callee, count in calls]
        elif not site[3].startswith("vtables "):
            if len(self._stack) > DEEPEST_INLINING:
                raise InvalidDataError(f"is inlined more than {DEEPEST_INLINING:,} deep, which is the limit")
            self._hold(1)
            self._stack.append(inlined(*place, record[1]))
            self._frames.append((self._stack[-1], int(record[2]), 0))

    def _hold(self, rows: int) -> None:
        self._room -= rows * len(self._stack[-1])
        if self._room < 0:
            raise InvalidDataError(
                f"the names around its records come to over {MOST_REPETITION} times the file's size, "
                "which is the limit"
            )
