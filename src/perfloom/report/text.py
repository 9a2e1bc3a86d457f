"""Users' text and a few phrases, as every form of the report shows them."""

import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

from perfloom.model.units import format_count, format_seconds, format_share
from perfloom.text import valid_text

if TYPE_CHECKING:
    import polars as pl

# Kernels' NVTX labels, by the kernels' names.
Labels: TypeAlias = Mapping[str, str]

# Control characters, and the marks that reorder the text around them.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_GPU_UNITS = {"dram": "DRAM", "l2": "L2", "l1": "L1", "fp64": "FP64", "special": "SFU"}


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), valid_text(text))


def cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def cut_middle(name: str, longest: int) -> str:
    """Kernels differ at the end of their names, in a lambda's number or a label."""
    end = longest // 2
    return name if len(name) <= longest else f"{name[: longest - end - 1]}…{name[-end:]}"


def format_shown(most: int, count: int, noun: str) -> str:
    """As in "10 of 25 kernels". 0 shows all."""
    return f"{most:,} of " * (0 < most < count) + format_count(count, noun)


def format_matched(share: float | None) -> str:
    """Rounds down, so that 100% means all."""
    return "-" if share is None else "100%" if share == 1 else f"{math.floor(share * 1000 + 1e-9) / 10:.1f}%"


def format_gain(gain: float | None, unknown: str = "?") -> str:
    return unknown if gain is None else "<0.1%" if 0 < gain < 0.0005 else format_share(gain)


def format_load(unit: str, load: float | None) -> str:
    """As in "DRAM 74%"."""
    return f"{_GPU_UNITS.get(unit, unit)} {format_share(load)}"


def format_microseconds(time: float | None) -> str:
    return format_seconds(time and time / 1e6)


def labels_in(rows: "pl.DataFrame") -> Labels:
    """From a table of functions, which has a column `label` only if it has labelled kernels."""
    return dict(rows.select("name", "label").drop_nulls().iter_rows()) if "label" in rows.columns else {}
