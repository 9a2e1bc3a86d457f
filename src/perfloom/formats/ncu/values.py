"""Nsight Compute's numbers, in any locale and with units that are scaled for each value."""

import polars as pl

from perfloom.errors import InvalidDataError

_PREFIXES = {"": 1, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_FACTORS: dict[str, float] = {
    **{prefix + unit: size for prefix, size in _PREFIXES.items() for unit in ("byte", "hz", "Hz", "B")},
    **{f"{prefix}i{unit}": 1024**power for power, prefix in enumerate("KMGT", 1) for unit in ("byte", "B")},
    **{
        prefix + unit: size
        for prefix, size in {"": 1, "m": 1e-3, "u": 1e-6, "µ": 1e-6, "n": 1e-9}.items()
        for unit in ("s", "second")
    },
    "%": 0.01,
}
_LARGEST = 1e30  # so that no product or ratio of a few values overflows
_ABSENT = r"(?i)^(?:\(!\) *)?(?:n/?a|nan|-?inf|no data|<null>|-)?$"


def unit_factor(unit: str) -> float:
    """To seconds, bytes, hertz and shares of 1."""
    above, _, below = unit.strip().partition("/")
    return _FACTORS.get(above, 1) / _FACTORS.get(below, 1)


def is_time(unit: str) -> bool:
    return unit.strip() in _FACTORS and unit.strip().endswith(("s", "second"))


def decimal_mark(texts: pl.Series) -> str | None:
    """Only a separator of thousands is always followed by three digits.

    A comma decides, because a raw page in such a locale still writes some values with a point.
    """
    return next((mark for mark in ",." if texts.str.contains(rf"\d[{mark}](?:\d\d?|\d{{4,}})$").any()), None)


def numbers(texts: pl.Series, mark: str | None, metrics: pl.Series) -> pl.Series:
    """Null where the profiler had no value. `metrics` serve the message."""
    # A metric with instances may list them after its value.
    text = pl.col("text").str.replace(r" +[({].*$", "").str.replace_all(r"[\s'\u2019\u202f]", "")
    whole, last, digits, exponent = (
        pl.col("parts").struct.field(name) for name in ("whole", "last", "digits", "exponent")
    )
    grouped = (digits.str.len_bytes() == 3) & (last != (mark or "")) & (whole != "0") & exponent.is_null()
    pattern = (
        r"^(?<whole>[-+]?\d+(?:[.,]\d{2,3})*?)(?:(?<last>[.,])(?<digits>\d+))?(?<exponent>[eE][-+]?\d+)?$"
    )
    spelled = pl.concat_str(
        whole.str.replace_all("[.,]", ""),
        pl.when(~grouped).then(pl.lit(".")),
        digits,
        exponent,
        ignore_nulls=True,
    )
    parts = texts.to_frame("text").select(parts=text.str.extract_groups(pattern))
    values = parts.select(spelled.cast(pl.Float64, strict=False)).to_series()
    if (bad := values.is_null() & ~texts.str.strip_chars().str.contains(_ABSENT)).any():
        row = bad.arg_true()[0]
        raise InvalidDataError(f"the value {texts[row][:40]!r} of {metrics[row]} is not a number")
    if (odd := (values != 0) & ~values.abs().is_between(1 / _LARGEST, _LARGEST)).any():
        row = odd.arg_true()[0]
        raise InvalidDataError(f"the value {texts[row][:40]!r} of {metrics[row]} is out of range")
    return values
