"""What the three forms of a report share: from launches and their metrics to `Kernels`."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from perfloom.errors import InvalidDataError
from perfloom.formats.ncu.measures import needed, with_measures
from perfloom.formats.ncu.remarks import quoted_values
from perfloom.formats.ncu.values import decimal_mark, is_time, numbers, unit_factor
from perfloom.formats.ncu.vocabulary import DEVICE_NAME, metric_name
from perfloom.model.kernels import Kernels
from perfloom.model.origin import Origin

# Sizes are as printed, such as "(256, 1, 1)".
LAUNCHES = pl.Schema(
    {
        "launch": pl.Int64,
        **dict.fromkeys(("name", "label", "process", "count", "grid", "block", "capability"), pl.String),
    }
)
PRINTED = pl.Schema({"launch": pl.Int64, "label": pl.String, "unit": pl.String, "text": pl.String})
REMARKS = pl.Schema({"launch": pl.Int64, "text": pl.String})


def from_printed(
    launches: pl.DataFrame, printed: pl.DataFrame, remarks: pl.DataFrame, warnings: tuple[str, ...] = ()
) -> Kernels:
    printed = printed.with_columns(pl.col("unit").fill_null("")).drop_nulls()
    kinds = printed.select("label", "unit").unique()
    kinds = kinds.with_columns(
        metric=pl.Series([metric_name(*kind) for kind in kinds.iter_rows()], dtype=pl.String),
        factor=pl.Series([unit_factor(unit) for unit in kinds["unit"]], dtype=pl.Float64, strict=False),
    )
    rows = printed.join(
        kinds.filter(pl.col("metric").is_in(needed())), ["label", "unit"], maintain_order="left"
    )
    for unit in rows.filter(pl.col("metric").str.starts_with("gpu__time_duration"))["unit"].unique():
        if not is_time(unit):
            raise InvalidDataError(f"a duration has the unknown unit {unit[:20]!r}")
    value = numbers(rows["text"], decimal_mark(rows["text"]), rows["label"])
    values = rows.select("launch", "metric", value=value * pl.col("factor"))
    launches = launches.with_columns(
        _counts(launches["count"]),
        pl.col("capability").str.replace(",", ".").cast(pl.Float64, strict=False),
        _product("grid"),
        _product("block"),
    )
    devices = printed.filter(label=DEVICE_NAME)["text"]
    facts = {"device": devices[0]} if len(devices) else {}
    return assemble(launches, pl.concat([values, quoted_values(remarks)]), facts, warnings)


def assemble(
    launches: pl.DataFrame,
    values: pl.DataFrame,
    facts: Mapping[str, Any],
    warnings: tuple[str, ...] = (),
    lines: pl.DataFrame | None = None,
) -> Kernels:
    """`values` has `launch`, `metric` and `value` in base units. Of several values, the first counts."""
    wide = values.drop_nulls().pivot("metric", index="launch", values="value", aggregate_function="first")
    table = launches.join(wide, "launch", "left", maintain_order="left")
    capabilities = table["capability"].drop_nulls()
    facts = {
        "vendor": "NVIDIA",
        **facts,
        **({"compute capability": f"{capabilities[0]:.1f}"} if len(capabilities) else {}),
    }
    table = with_measures(table).with_columns(pl.col("process").rank("dense"))
    return Kernels.of(table, Origin(facts, warnings), lines)


def _counts(texts: pl.Series) -> pl.Series:
    digits = texts.fill_null("1").str.replace_all(r"[.,'\s]([0-9]{3})", "${1}")
    if not (fits := digits.str.contains("^[0-9]{1,12}$")).all():
        raise InvalidDataError(f"{texts.filter(~fits)[0][:40]!r} is not a number of invocations")
    return digits.cast(pl.Int64)


def _product(column: str) -> pl.Expr:
    sizes = pl.col(column).str.extract_all("[0-9]{1,10}")
    x, y, z = (sizes.list.get(axis, null_on_oob=True).cast(pl.Float64) for axis in range(3))
    return x * y.fill_null(1) * z.fill_null(1)
