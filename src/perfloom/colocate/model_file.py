"""Models on disk."""

import os
import zlib
from dataclasses import astuple, dataclass

import numpy as np
import polars as pl

from perfloom.colocate.documents import load_document, save_document
from perfloom.colocate.factors import TRAITS, Draws
from perfloom.colocate.features import Scale
from perfloom.colocate.model import Model
from perfloom.errors import InputError

_VERSION = 1
_FARTHEST = 1e6  # of values that are measured in standard deviations


@dataclass(frozen=True)
class _Stored:
    jobs: list[tuple[str, str, float | None, list[float | None]]]  # name, application, solo_s, counters
    measured: list[tuple[str, str, float | None]]  # None for jobs that cannot run together
    fitted: tuple[str, ...]
    applications: tuple[str, ...]
    scales: tuple[Scale, ...]
    centre: float
    unit: float
    draws: list[bytes]  # little-endian float32, in the order of `Draws`
    checksum: int


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    draws = [array.astype("<f4").tobytes() for array in astuple(model.draws)]
    stored = _Stored(
        [(job, application, solo, counters) for job, application, solo, *counters in model.jobs.iter_rows()],
        model.measured.rows(),
        model.fitted,
        model.applications,
        model.scales,
        model.centre,
        model.unit,
        draws,
        zlib.crc32(b"".join(draws)),
    )
    save_document(stored, path, "model", _VERSION)


def load_model(model: Model | str | os.PathLike[str]) -> Model:
    """A file that `save_model` wrote. A model comes back as it is."""
    if isinstance(model, Model):
        return model
    stored = load_document(model, _Stored, "model", _VERSION)
    try:
        return _model_of(stored)
    except (ValueError, pl.exceptions.PolarsError):
        raise InputError(model, "is damaged; train it again") from None


def _model_of(stored: _Stored) -> Model:
    if stored.checksum != zlib.crc32(b"".join(stored.draws)) or not _is_plausible(stored):
        raise ValueError
    heights = (len(stored.fitted), len(stored.applications), len(stored.scales) + 1, TRAITS, TRAITS)
    *arrays, noise = (np.frombuffer(it, "<f4").astype(float) for it in stored.draws)
    shaped = [it.reshape(len(noise), height, TRAITS) for it, height in zip(arrays, heights, strict=True)]
    if not len(noise) or not all((np.abs(it) < _FARTHEST).all() for it in (*arrays, noise)):
        raise ValueError
    numbers = dict.fromkeys(["solo_s", *(scale.name for scale in stored.scales)], pl.Float64)
    jobs = pl.DataFrame(
        [(*row[:3], *row[3]) for row in stored.jobs],
        {"job": pl.String, "application": pl.String, **numbers},
        orient="row",
    )
    measured = pl.DataFrame(
        stored.measured, {"job": pl.String, "partner": pl.String, "slowdown": pl.Float64}, orient="row"
    ).with_columns(pl.col("slowdown").fill_null(np.inf))
    if measured.select("job", "partner").is_duplicated().any() or jobs["job"].is_duplicated().any():
        raise ValueError
    draws = Draws(*[*shaped, noise])
    return Model(
        jobs, measured, stored.fitted, stored.applications, stored.scales, stored.centre, stored.unit, draws
    )


def _is_plausible(stored: _Stored) -> bool:
    """The checksum covers the draws alone."""
    names = ["job", "application", "solo_s", *(scale.name for scale in stored.scales)]
    positives = [
        *(solo for _, _, solo, _ in stored.jobs),
        *(slowdown for _, _, slowdown in stored.measured),
        *(it for scale in stored.scales for it in (scale.knee, scale.unit)),
    ]
    others = [*(it for *_, counters in stored.jobs for it in counters), *(it.centre for it in stored.scales)]
    return (
        len(set(names)) == len(names)
        and all(len(counters) == len(stored.scales) for *_, counters in stored.jobs)
        and all(it is None or 1e-100 < it < 1e100 for it in positives)
        and all(abs(it or 0) < 1e100 for it in others)
        and all(-_FARTHEST < scale.low < scale.high < _FARTHEST for scale in stored.scales)
        # Both are of the logarithms of slowdowns.
        and 0 < stored.unit < 10
        and abs(stored.centre) < 10
    )
