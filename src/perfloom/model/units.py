"""Units of metrics, and numbers written the way people read them."""

import math
from collections.abc import Iterable

SECONDS = "s"
BYTES = "B"
COUNT = "count"

_SPELLINGS: dict[tuple[str, float], str] = {
    (SECONDS, 1): "s sec secs second seconds",
    (SECONDS, 1e-3): "ms msec msecs millisecond milliseconds",
    (SECONDS, 1e-6): "us µs μs usec usecs microsecond microseconds",
    (SECONDS, 1e-9): "ns nsec nsecs nanosecond nanoseconds",
    (SECONDS, 60): "min minute minutes",
    (BYTES, 1): "b byte bytes",
    (BYTES, 1e3): "kb",
    (BYTES, 1e6): "mb",
    (BYTES, 1e9): "gb",
    (BYTES, 2**10): "kib",
    (BYTES, 2**20): "mib",
    (BYTES, 2**30): "gib",
    (COUNT, 1): "# count counts occ",
}
_BASE_UNITS = {word: base for base, words in _SPELLINGS.items() for word in words.split()}

_STEPS = {
    SECONDS: ((1, " s"), (1e-3, " ms"), (1e-6, " µs"), (1e-9, " ns")),
    BYTES: ((1e12, " TB"), (1e9, " GB"), (1e6, " MB"), (1e3, " kB"), (1, " B")),
}
_PLAIN_STEPS = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1, ""))


def base_unit(stated: str | None) -> tuple[str | None, float]:
    """The unit to store values in, and the factor that converts to it. An unstated unit stays unknown."""
    text = (stated or "").strip()
    return _BASE_UNITS.get(text.lower(), (text or None, 1))


def format_value(value: float | None, unit: str | None) -> str:
    if value is None or not math.isfinite(value):
        return "-"
    steps = _STEPS.get(unit or "", _PLAIN_STEPS)
    rounded = abs(float(f"{value:.3g}"))
    size, suffix = next((step for step in steps if rounded >= step[0]), steps[-1])
    if value == 0:
        size, suffix = next(step for step in steps if step[0] == 1)
    scaled = value / size
    digits = f"{scaled:,.0f}" if abs(scaled) >= 100 else f"{scaled:.3g}"
    return digits + suffix + ("" if unit in (None, COUNT, *_STEPS) else f" {unit}")


def format_seconds(value: float | None) -> str:
    return format_value(value, SECONDS)


def fraction(part: float, whole: float | None) -> float | None:
    return part / whole if whole else None


def format_share(share: float | None) -> str:
    if share is None or not math.isfinite(share):
        return "-"
    return f"{share:.0%}" if abs(share) >= 0.0995 else f"{share:.1%}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_ranks(ranks: Iterable[int], most_ranges: int = 8) -> str:
    """For example "rank 3" or "ranks 0-2, 7"."""
    ordered = sorted(set(ranks))
    runs: list[list[int]] = []
    for rank in ordered:
        if runs and rank == runs[-1][1] + 1:
            runs[-1][1] = rank
        else:
            runs.append([rank, rank])
    listed = ", ".join(
        str(first) if first == last else f"{first}-{last}" for first, last in runs[:most_ranges]
    )
    left_out = sum(last - first + 1 for first, last in runs[most_ranges:])
    return f"rank{'' if len(ordered) == 1 else 's'} {listed}" + (f" and {left_out} more" if left_out else "")
