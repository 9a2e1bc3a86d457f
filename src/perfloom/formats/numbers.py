"""Numbers in text, as tools and people write them in any locale."""

import polars as pl

from perfloom._native.arrays import Floats
from perfloom.errors import InvalidDataError

NUMBER_PATTERN = r"[-+]?(?:\d[\d.,'_]*|[.,]\d+)(?:[eE][-+]?\d+)?"

_SPACERS = "'\u2019_ \u00a0\u2009\u202f"
# By decimal mark, the other ways to group digits. India's groups have two digits, but for the last.
_GROUPS = {".": r"(?:,[0-9]{3})+|(?:,[0-9]{2})+,[0-9]{3}", ",": r"(?:\.[0-9]{3})+"}
_WORDS = "(?i)^[-+]?(?:nan|inf|infinity)$"
_FORMS = {
    mark: rf"^[-+]?(?:(?:[1-9][0-9]{{0,2}}(?:{groups}|(?:[{_SPACERS}][0-9]{{3}})+)|[0-9]+)(?:[{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$"
    for mark, groups in _GROUPS.items()
}


def parse_numbers(texts: pl.Series, line_numbers: pl.Series, mark: str | None = None) -> Floats:
    """Reads a column with one decimal mark. Unless that is given, a column that could have either is refused.

    A null becomes NaN. `line_numbers` serve the messages.
    """
    texts = texts.rename("")  # Polars takes some names for patterns
    plain = texts.cast(pl.Float64, strict=False)
    if mark == "," or plain.null_count() > texts.null_count():
        bare = texts.str.strip_chars().str.replace("\u2212", "-", literal=True)
        mark = mark or _likely_mark(bare, line_numbers)
        digits = bare.str.replace_all(f"[{_SPACERS}{'.,'.replace(mark, '')}]", "").str.replace(",", ".")
        is_sound = fits(bare, mark) | bare.str.contains(_WORDS)
        plain = digits.cast(pl.Float64, strict=False).set(~is_sound.fill_null(True), None)
    bad = plain.is_null() & texts.is_not_null()
    if bad.any():
        row = bad.arg_true()[0]
        raise InvalidDataError(f"line {line_numbers[row]}: {texts[row][:40]!r} is not a number")
    return plain.to_numpy()


def fits(texts: pl.Series, mark: str) -> pl.Series:
    """Which are numbers, if `mark` is the decimal one."""
    return texts.str.contains(_FORMS[mark])


def proven_marks(texts: pl.Series) -> set[str]:
    """0,125 and 1,5 and 1.000.000 prove the comma to be the decimal mark. 1,250 proves nothing."""
    with_point, with_comma = fits(texts, "."), fits(texts, ",")
    proofs = {".": with_point & ~with_comma, ",": with_comma & ~with_point}
    return {mark for mark, proof in proofs.items() if proof.any()}


def ambiguity(texts: pl.Series, line_numbers: pl.Series) -> InvalidDataError:
    """For a column whose first number with a point or a comma could be read in two ways."""
    row = texts.str.contains("[.,]").arg_true()[0]
    return InvalidDataError(
        f"line {line_numbers[row]}: {texts[row][:40]!r} may have a decimal mark or a thousands separator; "
        "write no thousands separators, and more or fewer than three decimals"
    )


def _likely_mark(texts: pl.Series, line_numbers: pl.Series) -> str:
    with_point, with_comma = fits(texts, "."), fits(texts, ",")
    if (with_point & with_comma | texts.str.contains(_WORDS)).all() and texts.str.contains("[.,]").any():
        raise ambiguity(texts, line_numbers)
    return "," if with_comma.sum() > with_point.sum() else "."
