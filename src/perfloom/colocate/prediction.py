"""Predicted times for a table of pairs."""

import os
from dataclasses import dataclass

import numpy as np
import polars as pl

from perfloom.colocate.model import BASES, Model, places_of
from perfloom.colocate.model_file import load_model
from perfloom.colocate.tables import UNTIMED_PAIRS, pair_columns
from perfloom.colocate.training import Table, jobs_table, with_solo_times
from perfloom.formats.sheets import open_sheet, with_results


@dataclass(frozen=True)
class Predictions:
    rows: pl.DataFrame  # job, partner, solo_s, predicted_s, low_s, high_s, slowdown, basis
    given: pl.DataFrame  # the table of pairs as it came
    warnings: list[str]

    def table(self) -> pl.DataFrame:
        """The given table with the predictions after its columns."""
        added = self.rows.drop("job", "partner", "solo_s")
        return with_results(self.given, added.with_columns(pl.col(pl.Float64).round_sig_figs(6)))


def predict(jobs: Table | None, pairs: Table, model: Model | str | os.PathLike[str]) -> Predictions:
    """The time of each row's `job` beside its `partner`, with an 80% interval. `corun_s` is never read.

    `basis` is "measured" for a pair that the training had. Otherwise it is what is known of the less known of
    the two jobs: other "pairs", other jobs of its "application", its "counters", or "nothing".
    """
    model, table = load_model(model), jobs_table(jobs)
    if isinstance(pairs, pl.DataFrame):
        given, rows = pairs, pairs.select("job", "partner", pl.col("^solo_s$"))
    else:
        with open_sheet(pairs, UNTIMED_PAIRS) as sheet:
            given, rows = sheet.written, pair_columns(sheet, timed=False).drop("corun_s")
    rows = with_solo_times(rows, model.facts([], table))
    rows = rows.hstack(predicted_slowdowns(model, rows, table))
    solo = pl.col("solo_s")
    times = {
        "predicted_s": solo * pl.col("slowdown"),
        "low_s": solo * pl.col("low"),
        "high_s": solo * pl.col("high"),
    }
    rows = rows.with_columns(**times).select("job", "partner", "solo_s", *times, "slowdown", "basis")
    return Predictions(rows, given, _warnings(model, table, rows))


def predicted_slowdowns(model: Model, pairs: pl.DataFrame, jobs: pl.DataFrame | None) -> pl.DataFrame:
    """Slowdown, low, high and basis for each row."""
    names = pl.concat([pairs["job"], pairs["partner"]]).unique(maintain_order=True).to_list()
    job, partner = (places_of(pairs[it].to_list(), names) for it in ("job", "partner"))
    traits = model.traits(names, jobs)
    ratio, margin = model.estimate(names, traits, (job, partner))
    basis = pl.Series(BASES).gather(np.minimum(traits.basis[job], traits.basis[partner]))
    measured = pairs.select("job", "partner").join(
        model.measured, ["job", "partner"], "left", maintain_order="left"
    )
    basis = basis.set(measured["slowdown"].is_not_null(), "measured")
    return pl.DataFrame({"slowdown": ratio, "low": ratio / margin, "high": ratio * margin, "basis": basis})


def _warnings(model: Model, jobs: pl.DataFrame | None, rows: pl.DataFrame) -> list[str]:
    warnings = []
    guessed = (rows["basis"] == "nothing").sum()
    if guessed:
        warnings.append(
            f"{guessed:,} pair(s) have a job without co-runs or counters, and get a typical slowdown"
        )
    lacking = [] if jobs is None else [name for name in model.counters if name not in jobs.columns]
    if lacking and rows["basis"].is_in(BASES[:2]).any():
        warnings.append(f"the table of jobs lacks counters that the model uses: {', '.join(lacking)}")
    return warnings
