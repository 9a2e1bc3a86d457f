from perfloom._native.arrays import Floats

def parse(text: bytes, offset: int, most_columns: int, /) -> tuple[list[Floats], int]:
    """The columns of the array of rows at `offset`, and where it ends. A cell that is no number is NaN."""
