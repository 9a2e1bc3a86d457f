"""The share of samples that two profiles have in common, for profiles of every format."""

import polars as pl


def overlap(first: pl.DataFrame, second: pl.DataFrame) -> float:
    """Each has a `count`, and other columns that say of what."""
    key = [name for name in first.columns if name != "count"]
    a, b = (
        table.group_by(key).agg(share=pl.col("count").sum() / table["count"].sum())
        for table in (first, second)
    )
    smaller = a.join(b, key).select(pl.min_horizontal("share", "share_right")).to_series()
    # Sorted, so that the sum is the same in every run.
    return min(float(smaller.sort().sum()), 1.0)
