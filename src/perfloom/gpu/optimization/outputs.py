"""Whether two runs gave the same results: numbers within a tolerance, and all else exactly."""

import io
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

_NUMBER = re.compile(
    r"((?<![\w.])[-+]?(?:nan|inf(?:inity)?)\b|[-+]?(?<![\w.])(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?)",
    re.I | re.A,
)
_NPY = b"\x93NUMPY"
_QUOTED = 120


@dataclass(frozen=True)
class Tolerance:
    relative: float
    absolute: float
    ignored: tuple[re.Pattern[str], ...] = ()  # lines that are no results, such as times

    def difference(self, expected: Mapping[str, bytes], found: Mapping[str, bytes]) -> str | None:
        """Where the outputs first differ, in words."""
        for name, old in expected.items():
            if old != (new := found[name]) and (difference := self._between(old, new)):
                return f"{name} {difference}"
        return None

    def lines(self, output: bytes) -> list[str]:
        lines = output.decode(errors="backslashreplace").splitlines()
        return [line for line in lines if not any(pattern.search(line) for pattern in self.ignored)]

    def _between(self, old: bytes, new: bytes) -> str | None:
        if old.startswith(_NPY) and new.startswith(_NPY):
            return self._between_arrays(old, new)
        if b"\0" in old:
            return "differs, and binary files other than .npy must be equal"
        for before, after in zip_longest(self.lines(old), self.lines(new)):
            if before != after and (before is None or after is None or not self._same_line(before, after)):
                return f"has {_quoted(after)} in place of {_quoted(before)}"
        return None

    def _same_line(self, before: str, after: str) -> bool:
        old, new = _NUMBER.split(before), _NUMBER.split(after)
        if [words.split() for words in old[::2]] != [words.split() for words in new[::2]]:
            return False
        pairs = [pair for pair in zip(old[1::2], new[1::2], strict=True) if pair[0] != pair[1]]
        # Counts and checksums are right or wrong.
        whole = [pair for pair in pairs if all(each.lstrip("+-").isdecimal() for each in pair)]
        if any(a.strip("+-0") or b.strip("+-0") for a, b in whole):
            return False
        values = np.array([[float(each.lower().replace("d", "e")) for each in pair] for pair in pairs])
        return bool(self._close(*values.reshape(-1, 2).T).all())

    def _between_arrays(self, old: bytes, new: bytes) -> str | None:
        before, after = _array(old), _array(new)
        if before is None or after is None:
            return "differs, and cannot be read as an array"
        if (before.shape, before.dtype) != (after.shape, after.dtype):
            return f"is {after.dtype}{list(after.shape)} in place of {before.dtype}{list(before.shape)}"
        same = self._close(before, after) if before.dtype.kind in "fc" else before == after
        if same.all():
            return None
        at = np.unravel_index(np.argmin(same), same.shape)
        return f"has {after[at]} in place of {before[at]} at {list(map(int, at))}"

    def _close(self, expected: ArrayLike, found: ArrayLike) -> NDArray[np.bool_]:
        with np.errstate(all="ignore"):
            return np.isclose(found, expected, self.relative, self.absolute, equal_nan=True)


def _array(content: bytes) -> NDArray[Any] | None:
    """`np.load` would first allocate whatever the header declares."""
    stream = io.BytesIO(content)
    try:
        with warnings.catch_warnings(action="ignore"):  # of odd headers, which it parses as Python
            is_first = npy.read_magic(stream) == (1, 0)
            header = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(stream)
        shape, is_fortran, dtype = header
        values = np.frombuffer(content, dtype, offset=stream.tell())
        return values.reshape(shape, order="F" if is_fortran else "C")
    except (ValueError, TypeError, IndexError, OverflowError, SyntaxError, TokenError, RecursionError):
        return None


def _quoted(line: str | None) -> str:
    return "nothing" if line is None else repr(line.strip()[:_QUOTED])
