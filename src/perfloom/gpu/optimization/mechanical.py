"""Edits that need no model. They are guesses like any other, and pass the same gate."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from perfloom.gpu.optimization.outline import masked
from perfloom.model.finding import Finding

# In the whole text, from a start to an end: a description and the new text for each variant.
Proposer = Callable[[str, int, int], Iterator[tuple[str, str]]]

# These findings name a place but no cause, so every fix is worth a try.
_OPEN_RULES = ("any", "gpu-hot-kernel", "hot-path")
_FLOAT = re.compile(r"\bfloat[234]?\b")
# The group is a line that says `double`, and so stays. All else is a literal or a function.
_DOUBLE = re.compile(
    r"""^(.*\bdouble\b.*)
    | (?<![\w.]) (?: (?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)? | \d+[eE][-+]?\d+ ) (?![\w.'])
    | (?<![\w.>:]) (?: sqrt | rsqrt | cbrt | pow | exp2? | log(?:2|10)? | a?(?:sin|cos|tan)h? | atan2 | erf
      | fabs | fmin | fmax | floor | ceil ) (?=\s*+\()""",
    re.MULTILINE | re.VERBOSE,
)
# Repetitions are bounded, so that a bracket that is never closed costs little.
_SHARED_ARRAY = re.compile(
    r"(__shared__[^;\[]{0,400}+(?:\[[^\]]{1,200}+\]\s*+){1,8}\[)([^\]]{1,200}+)(?=\]\s*+;)"
)
_BOUNDS = re.compile(r"__launch_bounds__\s*+\(([^(),]++)(,[^()]++)?\)\s*")
_KERNEL = re.compile(r"__global__\b[^(){};]{0,400}?\bvoid\s++(?=(\w++)\s*+\()")
_LAUNCH = r"\s*+(?:<[^<>]*+>\s*+)?<<<(?:[^,();]|\([^()]{0,200}+\)){1,200}+,\s*+(\d{1,4})\s*+[,>]"
_USUAL_BLOCK = "256"
# The least and the most threads that a multiprocessor of a recent GPU holds.
_RESIDENT_THREADS = (1024, 2048)


class Fix(NamedTuple):
    rules: tuple[str, ...]
    propose: Proposer
    by_line: bool = False  # if the whole function's edit fails, that of the line at fault may not


def _substitute(pattern: re.Pattern[str], new: Callable[[re.Match[str]], str], text: str) -> str:
    """Comments and strings stay, unless a match that changes spans them."""
    pieces, done = [], 0
    for found in pattern.finditer(masked(text)):
        if (replacement := new(found)) != found[0]:
            pieces += [text[done : found.start()], replacement]
            done = found.end()
    return "".join([*pieces, text[done:]])


def float_literals(text: str, start: int, end: int) -> Iterator[tuple[str, str]]:
    def suffixed(found: re.Match[str]) -> str:
        return found[0] if found[1] else f"{found[0]}f"

    # Code that computes in double precision throughout would only lose digits.
    bare = masked(text)
    if _FLOAT.search(bare, start, end) or (_FLOAT.search(bare) and "double" not in bare[start:end]):
        code = _substitute(_DOUBLE, suffixed, text[start:end])
        yield "float literals and functions", text[:start] + code + text[end:]


def shared_padding(text: str, start: int, end: int) -> Iterator[tuple[str, str]]:
    def padded(found: re.Match[str]) -> str:
        width = found[2].strip()
        if re.fullmatch(r"\d*[13579]|.*\+\s*1", width):
            return found[0]
        return f"{found[1]}{width if re.fullmatch(r'[A-Za-z0-9_:*+ ]+', width) else f'({width})'} + 1"

    code = _substitute(_SHARED_ARRAY, padded, text[start:end])
    yield "pad the rows of shared arrays", text[:start] + code + text[end:]


def looser_bounds(text: str, start: int, end: int) -> Iterator[tuple[str, str]]:
    bounds = _BOUNDS.search(masked(text), start, end)
    if bounds is None:
        return
    before, after = text[: bounds.start()], text[bounds.end() :]
    if bounds[2]:
        yield "drop the blocks from the launch bounds", f"{before}__launch_bounds__({bounds[1]}) {after}"
    yield "drop the launch bounds", before + after


def tighter_bounds(text: str, start: int, end: int) -> Iterator[tuple[str, str]]:
    code = masked(text)
    if bounds := _BOUNDS.search(code, start, end):
        threads, (left, right) = bounds[1].strip(), bounds.span()
    elif kernel := _KERNEL.search(code, start, end):
        launches = re.findall(rf"\b{kernel[1]}{_LAUNCH}", code)
        threads, left, right = max(launches, key=int, default=_USUAL_BLOCK), kernel.end(), kernel.end()
    else:
        return
    for resident in _RESIDENT_THREADS:
        blocks = (
            resident // int(threads)
            if re.fullmatch(r"[1-9]\d{0,3}", threads)
            else f"{resident} / ({threads})"
        )
        new = f"__launch_bounds__({threads}, {blocks})"
        yield new, f"{text[:left]}{new} {text[right:]}"


FIXES = (
    Fix(("fp64-arithmetic", "division-or-fp64-conversion"), float_literals, by_line=True),
    Fix(("bank-conflicts", "uncoalesced-access-or-bank-conflicts"), shared_padding),
    Fix(("register-spills",), looser_bounds),
    Fix(("low-occupancy",), tighter_bounds),
)


def fixes_for(finding: Finding) -> list[Fix]:
    if finding.figures.get("limiter", "registers") != "registers":
        return []
    return [fix for fix in FIXES if finding.rule in (*fix.rules, *_OPEN_RULES)]
