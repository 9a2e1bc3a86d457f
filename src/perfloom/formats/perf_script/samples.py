"""Turns pieces of `perf script` output into call paths and their costs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from perfloom import limits
from perfloom._native import tree as scans
from perfloom._native.arrays import Indexes, Ints
from perfloom.errors import InvalidDataError
from perfloom.formats.perf_script.syntax import (
    TO_SHAPE,
    Anchor,
    Header,
    Line,
    classify,
    parse_frame,
    without_addresses,
)
from perfloom.formats.stacks import add_unknown, parents_of_leaf_first
from perfloom.model.arrays import indexes
from perfloom.model.frames import FrameIndex, Kind

NO_FRAME = "(no call chain)"

_BEFORE_LAST_HEADER = re.compile(rb"(?s:.*)\n(?=[^\s|].*\n\t)")


def whole_samples(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Cuts the text anew, between samples."""
    held = b""
    for block in blocks:
        text = held + block
        cut = text.rfind(b"\n\n")
        if cut >= 0:
            cut += 2
        elif b"\n\t" not in text:  # without call chains, every line is a sample
            cut = text.rfind(b"\n") + 1
        elif before := _BEFORE_LAST_HEADER.match(text):  # registers or an instruction fill the blank line
            cut = before.end()
        if cut > 0:
            yield text[:cut]
        held = text[max(cut, 0) :]
        if len(held) > limits.LONGEST_RECORD:
            raise InvalidDataError(
                f"a sample is longer than {limits.LONGEST_RECORD >> 20} MiB, which is the limit"
            )
    if held:
        yield held


def _distinct(texts: pl.Series) -> tuple[pl.Series, Indexes]:
    """The distinct texts, and which of them each is."""
    distinct = texts.unique(maintain_order=True)
    return distinct, indexes(texts.cast(pl.Enum(distinct)).to_physical().to_numpy())


@dataclass
class Samples:
    """`costs` has `row` (of `parents`), `command`, `pid`, `tid`, `event`, `period` and `samples`."""

    anchor: Anchor
    frames: FrameIndex = field(default_factory=FrameIndex)
    parents: list[Indexes] = field(default_factory=list)
    keys: list[Indexes] = field(default_factory=list)
    costs: list[pl.DataFrame] = field(default_factory=list)
    strays: list[Ints] = field(default_factory=list)  # line numbers
    ends_within_sample: bool = False
    _lines_read: int = 0
    _meaning: dict[str, tuple[Line, Header]] = field(default_factory=dict)  # by shape
    _frame_of: dict[str, int] = field(default_factory=dict)

    def add(self, piece: bytes) -> None:
        lines = pl.Series([piece.decode().removesuffix("\n")]).str.split("\n").explode()
        kind, headers = self._classify(lines)
        frame = np.full(len(lines), -1, np.int32)
        chained = kind == Line.FRAME
        frame[chained] = self._frames(lines.filter(chained))
        kind[chained & (frame < 0)] = Line.STRAY

        # A chain that follows a blank line has a header with no fields, or a damaged one.
        at = np.flatnonzero(kind <= Line.BLANK)
        headless = at[(kind[at] == Line.FRAME) & (np.append(Line.BLANK, kind[at[:-1]]) == Line.BLANK)]
        starts = kind == Line.HEADER
        if self.anchor == Anchor.NOTHING:
            starts[headless] = True
        elif len(late := headless[(np.cumsum(starts)[headless] > 0) | bool(self.costs)]):
            raise InvalidDataError(
                f"line {self._lines_read + late[0] + 1} is a frame that belongs to no sample"
            )
        sample = np.cumsum(starts) - 1
        kind[(kind == Line.FRAME) & (sample < 0)] = Line.STRAY
        self.strays.append(self._lines_read + 1 + np.flatnonzero(kind == Line.STRAY))
        self._lines_read += len(lines)
        self.ends_within_sample = kind[-1] == Line.FRAME or not piece.endswith(b"\n")
        if starts.any():
            numbered = headers.with_columns(sample=sample[kind == Line.HEADER])
            every = pl.DataFrame({"sample": np.arange(sample[-1] + 1)})
            if headers.height < every.height:
                numbered = every.join(numbered, on="sample", how="left", maintain_order="left").fill_null("")
            self._count(numbered, sample[kind == Line.FRAME], frame[kind == Line.FRAME])

    def _classify(self, lines: pl.Series) -> tuple[Indexes, pl.DataFrame]:
        """Each line's kind, and the fields of the headers."""
        kind = np.full(len(lines), Line.FRAME, np.int32)
        unindented = ~lines.str.starts_with("\t").to_numpy()
        others = lines.filter(unindented)
        joined = others.str.join("\n").item().encode().translate(TO_SHAPE).decode()
        shapes, shape = _distinct(pl.Series([joined]).str.split("\n").explode())
        self._meaning.update(
            (each, classify(each, self.anchor)) for each in shapes if each not in self._meaning
        )
        kinds, layouts = zip(*(self._meaning[each] for each in shapes), strict=True)
        shape = shape[: len(others)]
        kind[unindented] = np.array(kinds)[shape]
        is_header = kind[unindented] == Line.HEADER
        headers, fields = others.filter(is_header), np.array(layouts, np.int32).transpose(1, 2, 0)
        layout = shape[is_header]
        columns = [
            pl.lit(headers).str.slice(pl.Series(start[layout]), pl.Series((end - start)[layout])).alias(name)
            for name, (start, end) in zip(Header._fields, fields, strict=True)
        ]
        return kind, pl.select(columns)

    def _frames(self, lines: pl.Series) -> Indexes:
        """-1 for a line that is no frame."""
        places, place = _distinct(lines)
        symbols, symbol = _distinct(without_addresses(places))
        texts = symbols.to_list()
        self._frame_of.update((each, self._add_frame(each)) for each in texts if each not in self._frame_of)
        return np.array([self._frame_of[each] for each in texts], np.int32)[symbol[place]]

    def _add_frame(self, line: str) -> int:
        if (parsed := parse_frame(line)) is None:
            return -1
        symbol, module = parsed
        return self.frames.add(symbol, module=module) if symbol else add_unknown(self.frames, module)

    def _count(self, headers: pl.DataFrame, sample: Ints, frame: Indexes) -> None:
        lengths = np.bincount(sample, minlength=headers.height)
        if (bare := lengths == 0).any():
            own = self._frames(headers["frame"].filter(bare))
            own[own < 0] = self.frames.add(NO_FRAME, Kind.PLACEHOLDER)
            frame = np.insert(frame, np.cumsum(lengths)[bare], own)
        parent, leaf = parents_of_leaf_first(np.maximum(lengths, 1))
        parents, keys, node = scans.intern(indexes(parent), frame)
        offset = sum(map(len, self.keys))
        self.parents.append(indexes(np.where(parents < 0, -1, parents + offset)))
        self.keys.append(keys)
        period = pl.col("period").cast(pl.Float64, strict=False)
        self.costs.append(
            headers.with_columns(period, row=node[leaf] + offset)
            .group_by("row", "command", "pid", "tid", "event", maintain_order=True)
            .agg(pl.when(pl.col("period").count() > 0).then(pl.col("period").sum()), samples=pl.len())
        )
