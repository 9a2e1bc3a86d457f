"""Training and prediction, from tables and their sources."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import polars as pl

from perfloom._native.arrays import Floats
from perfloom.formats import sheets
from perfloom.openmp.cases import Cases
from perfloom.openmp.extraction import extract
from perfloom.openmp.fitting import fit_model
from perfloom.openmp.frontend import Flags
from perfloom.openmp.model import Model
from perfloom.openmp.model_file import load_model
from perfloom.openmp.table import TIME, read_table
from perfloom.text import valid_text

PathLike: TypeAlias = str | os.PathLike[str]

_HALF_A_TICK_US = 0.5  # stands for a time of 0


@dataclass(frozen=True)
class Measured:
    rows: pl.DataFrame
    cases: Cases
    times: Floats
    warnings: list[str]


def read_measured(table: PathLike, sources: PathLike, flags: Flags | None) -> Measured:
    read = read_table(table, timed=True)
    cases, warnings = extract(read, sources, flags)
    times = read.rows[TIME].to_numpy()
    return Measured(read.rows, cases, np.where(times > 0, times, _HALF_A_TICK_US), warnings)


@dataclass(frozen=True)
class Training:
    model: Model
    rows: int
    applications: int
    kernels: int
    error: float  # exp(median |log(predicted / measured)|) on those same rows
    warnings: list[str]


def train(
    table: PathLike,
    sources: PathLike,
    *,
    base: Model | PathLike | None = None,
    steps: int | None = None,
    seed: int = 0,
    flags: Flags | None = None,
) -> Training:
    """Fits a model to a table's times; with 0 `steps`, the analytic model alone.

    With `base`, a model or a preset, the table's few rows calibrate that instead.
    """
    base = None if base is None else load_model(base)
    data = read_measured(table, sources, flags)
    if base:
        model = base.calibrated(data.cases, data.times)
    else:
        name, apps = valid_text(Path(table).name), data.rows["app"].to_numpy()
        model = fit_model(
            data.cases, data.times, apps, description=f"trained on {name}", steps=steps, seed=seed
        )
    error = float(np.exp(np.median(np.abs(np.log(model.predict(data.cases).time_us / data.times)))))
    counts = data.rows["app"].n_unique(), len(np.unique(data.cases.kernel))
    return Training(model, len(data.rows), *counts, error, data.warnings)


@dataclass(frozen=True)
class Predictions:
    rows: pl.DataFrame  # the table's cells as text, then predicted_us, low_us and high_us
    warnings: list[str]

    def to_csv(self) -> str:
        return sheets.to_csv(self.rows)


def predict(
    table: PathLike,
    sources: PathLike,
    model: Model | PathLike,
    *,
    calibrate: PathLike | None = None,
    flags: Flags | None = None,
) -> Predictions:
    """Never reads the table's own times. `calibrate` is another table, with a few measured rows."""
    model, read = load_model(model), read_table(table, timed=False)
    if calibrate is not None:
        measured = read_measured(calibrate, sources, flags)
        model = model.calibrated(measured.cases, measured.times)
    cases, assumptions = extract(read, sources, flags)
    found = model.predict(cases)
    columns = {"predicted_us": found.time_us, "low_us": found.low_us, "high_us": found.high_us}
    added = pl.DataFrame(columns).select(pl.all().round_sig_figs(6))
    return Predictions(sheets.with_results(read.sheet.written, added), [*assumptions, *found.warnings])
