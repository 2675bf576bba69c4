"""The distribution of the energy that white noise leaves in a group of bins and steps."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from lullwatch_device.sensing.grid import Grid

EXACT_BINS = 48  # Bins further apart than this are uncorrelated, so cumulants grow linearly.
LARGE_SHAPE = 1000  # From here on, the cube root of a gamma variable is as good as normal.


@dataclass(frozen=True)
class NoiseLaw:
    """Energy over its mean, as `shift + scale × Gamma(shape)` with the same three moments."""

    shape: float
    scale: float
    shift: float

    @classmethod
    def of(cls, grid: Grid, bins: int, steps: int = 1) -> "NoiseLaw":
        # Only neighbouring windows overlap, so each further step adds what the second one did.
        one, two = _traces(grid, bins, 1), _traces(grid, bins, 2)
        first, second, third = (one + (steps - 1) * (two - one)).tolist()
        shape, scale = second**3 / third**2, third / second / first
        return cls(shape, scale, 1 - shape * scale)

    @property
    def variance(self) -> float:
        return self.shape * self.scale**2

    def exceeded_with(self, probability: float) -> float:
        """The energy that noise exceeds with this probability."""
        return self.shift + self.scale * _gamma_quantile(self.shape, 1 - probability)

    def mean_below(self, energy: float) -> float:
        """The mean of the noise that stays under this energy."""
        x = (energy - self.shift) / self.scale
        kept = _gamma_cdf(self.shape + 1, x) / _gamma_cdf(self.shape, x)
        return self.shift + self.scale * self.shape * kept


def _traces(grid: Grid, bins: int, steps: int) -> NDArray[np.float64]:
    """The sums of the eigenvalues of the bins' covariance, of their squares and of their cubes."""
    if bins > EXACT_BINS:
        edge, before = _traces(grid, EXACT_BINS, steps), _traces(grid, EXACT_BINS - 1, steps)
        return edge + (bins - EXACT_BINS) * (edge - before)
    window = grid.window().astype(np.float64)
    overlap = np.zeros_like(window)
    overlap[-grid.ramp_samples :] = window[-grid.ramp_samples :] * window[: grid.ramp_samples]
    lags = np.subtract.outer(np.arange(bins), np.arange(bins))
    within, across = np.fft.fft([window**2, overlap])[:, lags] / np.sum(window**2)
    covariance = within if steps == 1 else np.block([[within, across], [across.conj().T, within]])
    square = covariance @ covariance
    return np.real([np.trace(covariance), np.trace(square), np.sum(square * covariance.T)])


def _gamma_cdf(shape: float, x: float) -> float:
    """The power series of Abramowitz and Stegun 6.5.29."""
    terms = np.arange(1, max(x - shape, 0) + 10 * math.sqrt(x) + 40)
    log_first = shape * math.log(x) - x - math.lgamma(shape + 1)
    return math.exp(log_first) + float(
        np.exp(log_first + np.cumsum(np.log(x / (shape + terms)))).sum()
    )


def _gamma_quantile(shape: float, probability: float) -> float:
    # Wilson and Hilferty's approximation, Abramowitz and Stegun 26.4.17.
    spread = 1 / (9 * shape)
    guess = shape * (1 - spread + NormalDist().inv_cdf(probability) * math.sqrt(spread)) ** 3
    if shape > LARGE_SHAPE:
        return guess
    low, high = guess / 2, guess * 2
    while high - low > 1e-7 * guess:
        middle = (low + high) / 2
        low, high = (middle, high) if _gamma_cdf(shape, middle) < probability else (low, middle)
    return (low + high) / 2
