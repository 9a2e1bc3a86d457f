"""What is known about how jobs slow each other down, and predictions from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from perfloom._native.arrays import Bools, Floats, Ints
from perfloom.colocate import factors
from perfloom.colocate.features import Scale, scaled
from perfloom.errors import UsageError

# What is known of a job, from least to most.
BASES = ("nothing", "counters", "application", "pairs")
# Half an 80% interval, in standard deviations of a normal distribution and in scales of the noise's t.
_NORMAL_80, _NOISE_80 = 1.2816, 1.3968
_LARGEST_LOG = 300


@dataclass(frozen=True, eq=False)
class Slowdowns:
    """`ratio[a, b]` is the time of `names[a]` beside `names[b]` over its time alone.

    It is NaN where nothing is known, and infinite for jobs that cannot run together.
    """

    names: tuple[str, ...]
    ratio: Floats
    high: Floats  # the upper end of an 80% interval


class Traits(NamedTuple):
    """Axes: draw, job, trait."""

    expected: Floats
    drawn: Floats  # differs from `expected` for jobs without co-runs
    basis: Ints  # of each job, as an index into `BASES`
    uncounted: Bools  # by job and counter


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Made by `train`. Methods take a table of `jobs` to learn of jobs that the training did not list."""

    jobs: pl.DataFrame  # job, application, solo_s and the counters
    measured: pl.DataFrame  # job, partner and slowdown
    fitted: tuple[str, ...]  # the jobs of `draws`
    applications: tuple[str, ...]  # those of `draws`
    scales: tuple[Scale, ...]
    centre: float  # of the logarithms of slowdowns
    unit: float
    draws: factors.Draws

    def __repr__(self) -> str:
        return f"<Model of {len(self.measured)} pairs of {len(self.fitted)} jobs>"

    @property
    def counters(self) -> list[str]:
        return [scale.name for scale in self.scales]

    @property
    def spread(self) -> bool:
        """Whether jobs took more nodes when they shared, as nothing else makes most of them faster."""
        return bool((self.measured["slowdown"] < 0.98).sum() > len(self.measured) / 2)

    def facts(self, names: Sequence[str], jobs: pl.DataFrame | None = None) -> pl.DataFrame:
        """The rows of `names`, and after them all others. `jobs` goes before what the training had."""
        tables = [pl.DataFrame({"job": names}, {"job": pl.String}), *[jobs] * (jobs is not None), self.jobs]
        known = pl.concat([it for it in tables if it is not None], how="diagonal_relaxed").select(
            self.jobs.columns
        )
        # An application that only repeats the job's name was not stated.
        stated = pl.when(pl.col("application") != pl.col("job")).then("application")
        rows = (
            known.with_columns(stated).group_by("job", maintain_order=True).agg(pl.all().drop_nulls().first())
        )
        return rows.with_columns(pl.col("application").fill_null(pl.col("job")))

    def traits(self, names: Sequence[str], jobs: pl.DataFrame | None = None) -> Traits:
        """`names` are distinct."""
        facts, draws = self.facts(names, jobs), self.draws
        counters = scaled(facts, self.scales)[: len(names)]
        own = places_of(names, self.fitted)
        group = places_of(facts["application"][: len(names)].to_list(), self.applications)
        expected = np.c_[np.ones(len(names)), np.nan_to_num(counters)] @ draws.weights
        expected[:, group >= 0] += draws.applications[:, group[group >= 0]]
        expected[:, own >= 0] = draws.jobs[:, own[own >= 0]]
        basis = np.select([own >= 0, group >= 0, ~np.isnan(counters).all(axis=1)], [3, 2, 1])
        traits = Traits(expected, expected.copy(), basis, np.isnan(counters))
        for place in np.flatnonzero(own < 0).tolist():
            # Seeded by name, so that a job's prediction does not depend on what else is asked.
            random, axes = np.random.default_rng([*names[place].encode()]), self.doubt(traits, place)
            traits.drawn[:, place] += (axes @ random.normal(size=(len(axes), axes.shape[2], 1)))[..., 0]
        return traits

    def doubt(self, traits: Traits, place: int) -> Floats:
        """For each draw, a square root of the covariance of the traits of a job without co-runs."""
        draws = self.draws
        if BASES[traits.basis[place]] == "application":
            return draws.job_spread
        uncounted = draws.weights[:, 1:][:, traits.uncounted[place]].transpose(0, 2, 1)
        return np.concatenate([draws.job_spread, draws.application_spread, uncounted], axis=2)

    def estimate(
        self, names: Sequence[str], traits: Traits, pairs: tuple[Ints, Ints] | None = None
    ) -> tuple[Floats, Floats]:
        """Slowdowns, and the factors to their intervals' ends: of `pairs` of places in `names`, or of all."""

        def combined(draw: Floats) -> Floats:
            if pairs is None:
                return factors.combine_all(draw)
            return factors.combine(draw[pairs[0]], draw[pairs[1]], np.equal(*pairs).astype(float))

        given = slowdown_matrix(self.measured, names)[pairs or ...]
        mean, variance = np.zeros((2, *given.shape))
        for expected in traits.expected:
            mean += combined(expected)
        mean /= len(traits.expected)
        for drawn in traits.drawn:
            variance += np.square(combined(drawn) - mean)
        variance = np.where(np.isnan(given), variance / len(traits.drawn), 0)
        margin = np.hypot(_NORMAL_80 * np.sqrt(variance), _NOISE_80 * self.draws.noise.mean())
        logs, margin = self.centre + self.unit * mean, self.unit * margin
        if not (np.abs(logs) + margin < _LARGEST_LOG).all():
            raise UsageError("the model is damaged, as it predicts no finite slowdown; train it again")
        return np.where(np.isnan(given), np.exp(logs), given), np.exp(margin)

    def slowdowns(self, names: Sequence[str], jobs: pl.DataFrame | None = None) -> Slowdowns:
        """Of every two of `names`. A pair that was measured has its measured value."""
        names = list(dict.fromkeys(names))
        traits = self.traits(names, jobs)
        ratio, margin = self.estimate(names, traits)
        ratio[(traits.basis[:, None] == 0) | (traits.basis == 0)] = np.nan
        return Slowdowns(tuple(names), ratio, ratio * margin)


def slowdown_matrix(measured: pl.DataFrame, names: Sequence[str]) -> Floats:
    """NaN where a pair was not measured."""
    job, partner = (places_of(measured[it].to_list(), names) for it in ("job", "partner"))
    wanted, matrix = (job >= 0) & (partner >= 0), np.full((len(names), len(names)), np.nan)
    matrix[job[wanted], partner[wanted]] = measured["slowdown"].to_numpy()[wanted]
    matrix[np.isinf(matrix.T)] = np.inf
    return matrix


def places_of(names: Sequence[str], among: Sequence[str]) -> Ints:
    """-1 for a name that is absent."""
    index = {name: place for place, name in enumerate(among)}
    return np.array([index.get(name, -1) for name in names], np.int64)
