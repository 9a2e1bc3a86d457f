"""A Gaussian process over a model's residuals on a few measured rows."""

from dataclasses import dataclass

import numpy as np

from perfloom._native.arrays import Floats
from perfloom.openmp.cases import Cases
from perfloom.openmp.cost.terms import TERMS

MOST_ROWS = 2000
_DEVIATIONS = 1.2816  # hold 80% of a normal distribution
_KERNEL, _VARIANT, _ON_GPU, _SHAPE, _SHARES = 0, 1, 2, slice(3, 6), slice(6, None)
WIDTH = _SHARES.start + len(TERMS)  # of a point
_DEGREES, _REWEIGHTINGS = 3, 4


@dataclass(frozen=True)
class Spreads:
    """Standard deviations of the parts of a residual, as logarithms."""

    prices: float = 0.5  # each price, for all kernels
    own_prices: float = 0.5  # each price, for one kernel
    series: float = 0.3  # one variant of one kernel
    curve: float = 0.25  # and its course over the sizes
    device_curve: float = 0.2  # the same for all of a kernel's variants on one device
    noise: float = 0.12
    reach: float = 1.5  # the distance in log size over which a course changes


def points_of(cases: Cases, costs: Floats) -> Floats:
    work = cases.work
    shape = np.log1p([work.parallel, work.inner / np.maximum(work.parallel, 1), cases.threads])
    return np.column_stack(
        [cases.kernel, cases.variant, cases.on_gpu, *shape, costs / costs.sum(axis=1)[:, None]]
    )


@dataclass(frozen=True)
class Calibration:
    points: Floats
    residuals: Floats
    spreads: Spreads = Spreads()

    def correct(self, points: Floats) -> tuple[Floats, Floats]:
        """What to add to the logarithm of each prediction, and half the width of its interval."""
        own = self._covariance(self.points, self.points)
        noise = np.full(len(own), self.spreads.noise**2)
        # Student's t for the noise, so that one disturbed run does not bend its neighbours.
        for _ in range(_REWEIGHTINGS):
            inverse = np.linalg.inv(own + np.diag(noise))
            left_over = noise * (inverse @ self.residuals)
            doubt = noise - noise**2 * np.diag(inverse)
            noise = (_DEGREES * self.spreads.noise**2 + left_over**2 + doubt) / (_DEGREES + 1)
        inverse = np.linalg.inv(own + np.diag(noise))
        means, variances = [], []
        for part in np.array_split(points, 1 + len(points) // MOST_ROWS):
            across = self._covariance(part, self.points)
            means.append(across @ (inverse @ self.residuals))
            variances.append(self._variance(part) - ((across @ inverse) * across).sum(axis=1))
        return np.concatenate(means), _DEVIATIONS * np.sqrt(np.concatenate(variances) + noise.mean())

    def _covariance(self, a: Floats, b: Floats) -> Floats:
        spreads = self.spreads
        kernel, variant, device = (a[:, None, at] == b[:, at] for at in (_KERNEL, _VARIANT, _ON_GPU))
        distance = np.sqrt(((a[:, None, _SHAPE] - b[:, _SHAPE]) ** 2).sum(axis=2)) * (3**0.5 / spreads.reach)
        near = (1 + distance) * np.exp(-distance)
        of_kernel = (
            variant * (spreads.series**2 + spreads.curve**2 * near) + device * spreads.device_curve**2 * near
        )
        prices = (a[:, _SHARES] @ b[:, _SHARES].T) * (spreads.prices**2 + kernel * spreads.own_prices**2)
        return np.asarray(prices + kernel * of_kernel)

    def _variance(self, points: Floats) -> Floats:
        spreads = self.spreads
        prices = (points[:, _SHARES] ** 2).sum(axis=1) * (spreads.prices**2 + spreads.own_prices**2)
        return np.asarray(prices + spreads.series**2 + spreads.curve**2 + spreads.device_curve**2)
