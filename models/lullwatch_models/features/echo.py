"""Predicts the coming slots from the echoes of the last three thousand."""

import numpy as np
from numpy.typing import NDArray

from lullwatch_models.occupancy import Floats

MAX_LAG_SLOTS = 3072
AHEAD_SLOTS = 1024
MIN_LAG_SLOTS = 16
"""Shorter lags mostly say that a burst goes on, which the ages say better."""
MEMORY_SLOTS = 12_288
SMOOTHING_BINS = 128
"""Spectral lines are judged against the mean of about this many bins around them."""
LEAST_TAP = 0.07
"""Taps under this share of the largest are estimation noise."""

_SIZE = MAX_LAG_SLOTS + AHEAD_SLOTS
_TAPER = np.sqrt(np.cos(np.linspace(0, np.pi / 2, MAX_LAG_SLOTS, endpoint=False)), dtype="f4")
_TAPER[0] = 0.5  # Lag 0 belongs to both halves of the autocorrelation.


# With its default `norm`, numpy would transform float32 in double precision.
def _spectrum(values: Floats, size: int = _SIZE) -> NDArray[np.complex64]:
    return np.fft.rfft(values, size, norm="ortho").astype(np.complex64, copy=False)


def _waveform(spectrum: NDArray[np.complex64] | Floats) -> Floats:
    return np.fft.irfft(spectrum, norm="ortho").astype(np.float32, copy=False)


class Echo:
    """A comb filter for each channel, with a tooth at every lag where the traffic repeats.

    Teeth in proportion to the autocorrelation would let a channel's widest emitter drown the
    others. So the filter passes every clear spectral line at about equal gain: each emitter then
    comes out near its full height, and with sharp edges.
    """

    def __init__(self, channels: int) -> None:
        self._covariance = np.zeros((channels, MAX_LAG_SLOTS), dtype=np.float32)
        self._totals = np.zeros((2, channels, 1), dtype=np.float32)
        self._filter = np.zeros((channels, _SIZE // 2 + 1), dtype=np.complex64)
        # For each slot ahead, the weight of the teeth that reach back into the past.
        self._reach = np.zeros((channels, AHEAD_SLOTS), dtype=np.float32)
        self.strength = np.zeros(channels, dtype=np.float32)
        """The autocorrelation, averaged over the filter's teeth."""

    def learn(self, past: Floats, channels: slice) -> None:
        """`past` is a `Belief.span` of `MAX_LAG_SLOTS` old slots and then the new ones."""
        new_slots = past.shape[2] - MAX_LAG_SLOTS
        keep = float(np.exp(-new_slots / MEMORY_SLOTS))
        totals, covariance = self._totals[:, channels], self._covariance[channels]
        totals[:] = keep * totals + past[:, :, MAX_LAG_SLOTS:].sum(axis=2, keepdims=True)
        covariance *= keep
        if not len(rows := np.flatnonzero(past[0].max(axis=1))):
            return  # Silence teaches the filter nothing.

        mean = totals[0, rows] / np.maximum(totals[1, rows], 1)
        centred = (past[0, rows] - past[1, rows] * mean)[:, ::-1]
        products = _waveform(_spectrum(centred) * _spectrum(centred[:, :new_slots]).conj())
        covariance[rows] += products[:, :MAX_LAG_SLOTS]

        correlation = covariance[rows] / (covariance[rows, :1] + 1e-4)
        taps = _comb(correlation)
        self._filter[channels][rows] = _spectrum(taps)
        reach = taps.sum(axis=1, keepdims=True) - taps[:, :AHEAD_SLOTS].cumsum(axis=1)
        self._reach[channels][rows] = np.maximum(reach, 0)
        self.strength[channels][rows] = (taps * correlation).sum(axis=1)

    def predict(self, past: Floats, channels: slice) -> Floats:
        """A busy score for the `AHEAD_SLOTS` after `past`, which spans `MAX_LAG_SLOTS`."""
        busy, heard = np.zeros_like(self._reach[channels]), self._reach[channels].copy()
        # Most channels of a real band are silent, and most are heard throughout.
        for echoes, values, needed in (
            (busy, past[0], past[0].max(axis=1) > 0),
            (heard, past[1], past[1].min(axis=1) == 0),
        ):
            if needed.any():
                echoes[needed] = self._echoes(values[needed], self._filter[channels][needed])
        # The added tenth keeps a tooth or two from speaking for the whole comb.
        score: Floats = np.minimum(busy / (heard + 0.1), 1)
        return score

    @staticmethod
    def _echoes(past: Floats, filters: NDArray[np.complex64]) -> Floats:
        echoes = _waveform(_spectrum(past) * filters)[:, MAX_LAG_SLOTS:]
        return np.asarray(np.maximum(echoes * float(np.sqrt(_SIZE)), 0))


def _comb(correlation: Floats) -> Floats:
    """Taps that sum to 1, or to 0 on a channel where nothing happens."""
    power = np.maximum(_spectrum(correlation * _TAPER, 2 * MAX_LAG_SLOTS).real, 0)
    half = SMOOTHING_BINS // 2
    mirrored = np.concatenate([power[:, half:0:-1], power, power[:, : -half - 1 : -1]], axis=1)
    sums = mirrored.cumsum(axis=1)
    nearby = np.maximum(sums[:, SMOOTHING_BINS:] - sums[:, :-SMOOTHING_BINS], 0) / SMOOTHING_BINS
    gain = power / (power + 3 * nearby + power.mean(axis=1, keepdims=True) + 1e-6)

    taps = _waveform(gain)[:, :MAX_LAG_SLOTS]
    taps[:, :MIN_LAG_SLOTS] = 0
    taps = np.maximum(taps - LEAST_TAP * taps.max(axis=1, keepdims=True), 0)
    comb: Floats = taps / (taps.sum(axis=1, keepdims=True) + 1e-6)
    return comb
