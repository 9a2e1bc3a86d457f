"""The large CSV tables that profilers write. `sheets` reads the small ones that people keep."""

import polars as pl

from perfloom.errors import InvalidDataError

# A cell that a row lacks takes memory like any other, but no byte of the file.
_MOST_CELLS_A_BYTE, _FREE_CELLS = 4, 2**20


def read_cells(rows: bytes, separator: str, width: int, *, cut_long_rows: bool = False) -> pl.DataFrame:
    """As text, in `width` columns that are named by their places. Short and blank rows end in nulls."""
    if rows.count(b"\n") * width > _MOST_CELLS_A_BYTE * len(rows) + _FREE_CELLS:
        raise InvalidDataError("most of its rows have far fewer cells than its header")
    try:
        return pl.read_csv(
            rows,
            has_header=False,
            separator=separator,
            schema=dict.fromkeys(map(str, range(width)), pl.String),
            raise_if_empty=False,
            missing_columns="insert",
            truncate_ragged_lines=cut_long_rows,
        )
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0][:120]
        raise InvalidDataError(f"its table is cut short or damaged ({cause})") from None


def without_grouping(whole_numbers: pl.Series) -> pl.Series:
    """They have no decimal mark, so any mark before three digits groups them."""
    if whole_numbers.str.contains(r"^-?(?:[1-9]\d{0,2}(?:[.,]\d{3})+|\d{1,3})$").all():
        return whole_numbers.str.replace_all("[.,]", "")
    return whole_numbers
