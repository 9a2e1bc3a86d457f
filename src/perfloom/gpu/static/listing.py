"""The listing that `nvdisasm -c -gi` prints, as a table of instructions."""

import numpy as np
import polars as pl

# The compiler's own routines, such as the slow path of a division, have no lines.
_ROUTINE = r"__internal_|__cuda_sm\d"
_INSTRUCTION = r"^/\*[0-9a-f]+\*/\s+(?<guard>@\S+\s+)?(?<opcode>[A-Z][\w.]*)(?<operands>.*)"


def instructions(listing: str) -> pl.DataFrame:
    """In order: `kernel`, `opcode`, `operands`, `loops` around it, and `frames`.

    `kernel` is the symbol of a kernel, or of a function that was compiled apart. `frames` has a line
    "FILE:LINE" for each level of inlining, the innermost first, and is empty without line information.
    """
    text = pl.col("text")
    is_frame = text.str.starts_with("//## File")
    frame = text.str.replace(r'^//## File "(.*?)", line (\d+).*', "${1}:${2}")
    lines = (
        pl.DataFrame({"text": listing.split("\n")})
        .select(text.str.strip_chars())
        .with_row_index("row")
        .with_columns(
            kernel=text.str.extract(r"^\.section\s+\.text\.([^,]+),").forward_fill(),
            symbol=text.str.extract(r"^\.type\s+(\S+),@function").forward_fill(),
            label=text.str.extract(r"^(\.L\w+):"),
            chain=(is_frame & ~is_frame.shift(fill_value=False)).cum_sum(),
        )
    )
    chains = lines.filter(is_frame).group_by("kernel", "chain").agg(frames=frame.str.join("\n"))
    code = (
        lines.filter(text.str.starts_with("/*"), ~pl.col("symbol").str.contains(_ROUTINE))
        .with_columns(text.str.extract_groups(_INSTRUCTION).struct.unnest())
        .drop_nulls(["kernel", "opcode"])
        .join(chains, on=["kernel", "chain"], how="left", maintain_order="left")
    )
    return code.select(
        "kernel", "opcode", "operands", pl.col("frames").fill_null(""), loops=_loop_depths(code, lines)
    )


def _loop_depths(code: pl.DataFrame, lines: pl.DataFrame) -> pl.Series:
    """A loop ends in a conditional branch backwards. Rare paths, moved to the end, return without a test."""
    operands = pl.col("operands")
    is_conditional = pl.col("guard").is_not_null() | operands.str.contains(r"\bU?P\d")
    labels = (
        lines.select("kernel", "label", start="row").drop_nulls().unique(["kernel", "label"], keep="first")
    )
    loops = (
        code.filter(pl.col("opcode").str.starts_with("BRA"), is_conditional)
        .select("kernel", end="row", label=operands.str.extract(r"`\((\.L\w+)\)"))
        .join(labels, on=["kernel", "label"])
        .filter(pl.col("start") < pl.col("end"))
        .group_by("start")
        .agg(pl.col("end").max())
    )
    rows = code["row"].to_numpy()
    begun, ended = (np.searchsorted(np.sort(loops[side].to_numpy()), rows) for side in ("start", "end"))
    return pl.Series(begun - ended, dtype=pl.Int64)
