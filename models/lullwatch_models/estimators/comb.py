# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""Predicts the coming slots from whatever repeats within the last three thousand."""

import cython
import numpy as np
from cython.cimports.libc.math import exp, fabsf

from lullwatch_models.belief import HISTORY_SLOTS, Belief
from lullwatch_models.estimators.transforms import Convolver, CosineTransform
from lullwatch_models.occupancy import Floats

MAX_LAG_SLOTS = 3072
AHEAD_SLOTS = 1024
MIN_LAG_SLOTS = 16
"""Shorter lags mostly say that a burst goes on, which the ages say better."""
MEMORY_SLOTS = 12_288
BAND_BINS = 32
NEARBY_BANDS = (0.125, 0.25, 0.25, 0.25, 0.125)
"""A spectral line is judged against this mean of the bands around it."""
LEAST_TAP = 0.07
"""Taps under this share of the largest are estimation noise."""

Index = cython.typedef(cython.Py_ssize_t)
Row = cython.typedef(cython.float[::1])
Value = cython.fused_type(cython.float, cython.uchar)
_LAGS = cython.declare(Index, MAX_LAG_SLOTS)
_AHEAD = cython.declare(Index, AHEAD_SLOTS)
_SIZE = cython.declare(Index, MAX_LAG_SLOTS + AHEAD_SLOTS)
_HISTORY = cython.declare(Index, HISTORY_SLOTS)
_BAND_BINS = cython.declare(Index, BAND_BINS)
_NEARBY = cython.declare(cython.float[5], NEARBY_BANDS)
_TAPER = cython.declare(
    Row, np.sqrt(np.cos(np.linspace(0, np.pi / 2, MAX_LAG_SLOTS, endpoint=False)), dtype="f4")
)
_NEGLIGIBLE = cython.declare(cython.float, 1e-20)  # Left to fade, it would turn denormal and slow.


@cython.final
@cython.cclass
class CombPredictor:
    """A comb filter for each channel, with a tooth at every lag where the traffic repeats.

    Teeth in proportion to the autocorrelation would let a channel's widest emitter drown the
    others. So the filter passes every clear spectral line at about equal gain: each emitter then
    comes out near its full height, and with sharp edges.
    """

    # For each channel, the autocorrelation averaged over the filter's teeth.
    strength = cython.declare(object, visibility="readonly")
    _busy: cython.float[:, ::1]  # The belief's two histories.
    _heard: cython.uchar[:, ::1]
    _latest: cython.longlong[:, ::1]
    _totals: cython.float[:, ::1]  # Of both histories, fading.
    _covariance: cython.float[:, ::1]
    _changed: cython.uchar[::1]  # Whether the covariance has done more than fade.
    _reach: cython.float[:, ::1]  # For each slot ahead, the weight of the taps that reach the past.
    _convolver: object  # It keeps each channel's taps, and then one spare signal.
    _cosine: object
    _wave: Row  # What those two work on.
    _taps: Row
    _spare: Row
    _bands: Row

    def __init__(self, belief: Belief) -> None:
        self._busy, self._heard, channels = belief.busy, belief.heard, len(belief.busy)
        self._latest = belief.latest
        self.strength = np.zeros(channels, np.float32)
        self._totals = np.zeros((channels, 2), np.float32)
        self._covariance = np.zeros((channels, _LAGS), np.float32)
        self._changed = np.zeros(channels, np.uint8)
        self._reach = np.zeros((channels, _AHEAD), np.float32)
        self._convolver, self._cosine = Convolver(_SIZE, channels + 1), CosineTransform(_LAGS)
        self._wave, self._taps = self._convolver.wave, self._cosine.values
        self._spare = np.zeros(_SIZE, np.float32)
        self._bands = np.zeros(_LAGS // BAND_BINS + len(NEARBY_BANDS) - 1, np.float32)

    def learn(self, end: cython.longlong, slots: Index, channels: slice) -> None:
        """Takes in the beliefs about the `slots` before `end`."""
        if not 0 <= slots <= _AHEAD:
            raise ValueError(f"it learns up to {AHEAD_SLOTS} slots at a time")
        wave: Row = self._wave
        heard: Row = self._spare
        keep: cython.float = exp(-slots / cython.cast(cython.double, MEMORY_SLOTS))
        channel: Index
        for channel in range(self._busy.shape[0])[channels]:
            self._changed[channel] = self._latest[channel, 0] >= end - _LAGS - slots
            _load(self._busy[channel], end, _LAGS + slots, wave)
            _load(self._heard[channel], end, _LAGS + slots, heard)
            self._totals[channel, 0] = keep * self._totals[channel, 0] + _sum(wave[_LAGS:])
            self._totals[channel, 1] = keep * self._totals[channel, 1] + _sum(heard[_LAGS:])
            if self._changed[channel]:  # Otherwise the wave is all zeros, as is its covariance.
                mean: cython.float = self._totals[channel, 0] / max(self._totals[channel, 1], 1)
                for slot in range(_SIZE):
                    wave[slot] -= mean * heard[slot]
                self._convolver.keep(self._busy.shape[0])
                _clear(wave[:_LAGS])
                self._convolver.convolve(self._busy.shape[0], 0, _LAGS, backwards=True)
            covariance: Row = self._covariance[channel]
            for lag in range(_LAGS):
                value = keep * covariance[lag] + wave[lag]
                covariance[lag] = value if fabsf(value) > _NEGLIGIBLE else 0

    def fade(self, slots: int) -> None:
        """Forgets as much as it would in so many unknown slots."""
        for sums in (np.asarray(self._totals), np.asarray(self._covariance)):
            sums *= exp(-slots / MEMORY_SLOTS)

    def forget(self, channel: int) -> None:
        for values in [self.strength, self._totals, self._covariance, self._reach]:
            np.asarray(values)[channel] = 0
        _clear(self._wave)
        self._convolver.keep(channel)

    def refit(self, channels: slice) -> None:
        """Brings the filters up to what has been learnt."""
        wave: Row = self._wave
        taps: Row = self._taps
        channel: Index
        for channel in range(self._busy.shape[0])[channels]:
            if not self._changed[channel]:
                continue
            covariance: Row = self._covariance[channel]
            scale: cython.float = 1 / (covariance[0] + 0.01)
            for lag in range(_LAGS):
                taps[lag] = scale * covariance[lag] * _TAPER[lag]
            self._cosine.run()
            self._level_lines(taps)
            self._cosine.run()
            _keep_teeth(taps)
            self.strength[channel] = min(max(scale * _dot(taps, covariance), -1), 1)

            reach: cython.float = _sum(taps[_AHEAD:])
            for lag in range(_AHEAD - 1, -1, -1):
                self._reach[channel, lag] = reach
                reach += taps[lag]
            for lag in range(_LAGS):
                wave[lag] = taps[lag]
            _clear(wave[_LAGS:])
            self._convolver.keep(channel)

    def predict(self, end: cython.longlong, channels: slice, curves: Floats) -> None:
        """Fills in `(channels, slots)` with a busy score for the slots after slot `end`."""
        out: cython.float[:, ::1] = curves
        chosen = range(self._busy.shape[0])[channels]
        if out.shape[0] != len(chosen) or out.shape[1] >= _AHEAD:
            raise ValueError("those are not the curves of these channels")
        wave: Row = self._wave
        ahead: Row = wave[_LAGS + 1 :]
        # This keeps a tooth or two from speaking for the whole comb.
        least_weight: cython.float = 0.1
        row: Index
        channel: Index
        for row, channel in enumerate(chosen):
            curve: Row = out[row]
            # Most channels of a real band are silent, and most are heard throughout.
            if self._latest[channel, 0] < end - _LAGS:
                _clear(curve)
                continue
            _load(self._busy[channel], end, _LAGS, wave)
            self._convolver.convolve(channel, _LAGS, _SIZE)
            for slot in range(curve.shape[0]):
                curve[slot] = max(ahead[slot], 0)
            weights: Row = self._reach[channel, 1:]
            if self._latest[channel, 1] >= end - _LAGS:
                _load(self._heard[channel], end, _LAGS, wave)
                self._convolver.convolve(channel, _LAGS, _SIZE)
                weights = ahead
            for slot in range(curve.shape[0]):
                curve[slot] = min(curve[slot] / (max(weights[slot], 0) + least_weight), 1)

    @cython.cfunc
    def _level_lines(self, power: Row) -> cython.void:
        """Turns a power spectrum into a gain: near 1 at each clear line, and near 0 between."""
        bands: Index = _LAGS // _BAND_BINS
        means: Row = self._bands  # With the two at each end mirrored beyond it.
        for k in range(_LAGS):
            power[k] = max(power[k], 0)
        _clear(means)
        for k in range(_BAND_BINS):
            for band in range(bands):
                means[band + 2] += power[band * _BAND_BINS + k]
        means[0], means[1] = means[3], means[2]
        means[bands + 2], means[bands + 3] = means[bands + 1], means[bands]
        overall: cython.float = _sum(power) / _LAGS
        for band in range(bands):
            nearby: cython.float = 0
            for k in range(5):
                nearby += _NEARBY[k] * means[band + k]
            hurdle: cython.float = 3 * nearby / _BAND_BINS + overall + 1e-4
            for k in range(band * _BAND_BINS, (band + 1) * _BAND_BINS):
                power[k] /= power[k] + hurdle


@cython.cfunc
def _load(ring: Value[::1], end: cython.longlong, slots: Index, out: Row) -> cython.void:
    """Copies the `slots` before `end` from a history, and pads them with zeros."""
    start: Index = (end - slots) & (_HISTORY - 1)
    fits: Index = min(slots, _HISTORY - start)
    for slot in range(fits):
        out[slot] = ring[start + slot]
    for slot in range(fits, slots):
        out[slot] = ring[slot - fits]
    _clear(out[slots:])


@cython.cfunc
def _keep_teeth(taps: Row) -> cython.void:
    """They then sum to 1, or to 0 on a channel where nothing happens."""
    _clear(taps[:MIN_LAG_SLOTS])
    least: cython.float = LEAST_TAP * _highest(taps)
    for lag in range(taps.shape[0]):
        taps[lag] = max(taps[lag] - least, 0)
    scale: cython.float = 1 / (_sum(taps) + 5e-5)
    for lag in range(taps.shape[0]):
        taps[lag] *= scale


@cython.cfunc
def _clear(values: Row) -> cython.void:
    for k in range(values.shape[0]):
        values[k] = 0


# The compiler may not reorder a sum into vectors, so these keep 32 lanes. Rows are multiples of 32.


@cython.cfunc
def _sum(values: Row) -> cython.float:
    lanes = cython.declare(cython.float[32], [0] * 32)
    for block in range(values.shape[0] // 32):
        for lane in range(32):
            lanes[lane] += values[32 * block + lane]
    for lane in range(1, 32):
        lanes[0] += lanes[lane]
    return lanes[0]


@cython.cfunc
def _dot(values: Row, weights: Row) -> cython.float:
    lanes = cython.declare(cython.float[32], [0] * 32)
    for block in range(values.shape[0] // 32):
        for lane in range(32):
            lanes[lane] += values[32 * block + lane] * weights[32 * block + lane]
    for lane in range(1, 32):
        lanes[0] += lanes[lane]
    return lanes[0]


@cython.cfunc
def _highest(values: Row) -> cython.float:
    lanes = cython.declare(cython.float[32], [0] * 32)
    for block in range(values.shape[0] // 32):
        for lane in range(32):
            lanes[lane] = max(lanes[lane], values[32 * block + lane])
    for lane in range(1, 32):
        lanes[0] = max(lanes[0], lanes[lane])
    return lanes[0]
