# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""Reads curves of predicted busy scores as they bear on each frame."""

import cython
import numpy as np
from cython.cimports.libc.math import sqrtf
from numpy.typing import NDArray

from lullwatch_models.horizon import MAX_IDLE_SLOTS, Horizon
from lullwatch_models.occupancy import Floats
from lullwatch_models.scales import log_time

AHEAD_SLOTS = 256
"""Each curve serves the frames that fall due in this many slots."""
CURVE_SLOTS = 1023
HISTORY_SLOTS = 4096
PEAK_BINS = 14
START_BINS = 4
WAIT_BINS = 24

CONTEXT_BINS = (PEAK_BINS * START_BINS, WAIT_BINS)
"""A curve gives two contexts: the frame's peak and start together, and the wait."""
INPUTS = ("peak", "start", "wait")
"""The highest score in the frame, the score of its first slot, and the wait for a burst."""

Index = cython.typedef(cython.Py_ssize_t)
_AHEAD = cython.declare(Index, AHEAD_SLOTS)
_WRAP = cython.declare(Index, HISTORY_SLOTS - 1)
_MAX_WAIT = cython.declare(Index, MAX_IDLE_SLOTS)
_START_BINS = cython.declare(cython.int, START_BINS)
_PEAK_SCALE = cython.declare(cython.float, PEAK_BINS - 0.01)
_START_SCALE = cython.declare(cython.float, START_BINS - 0.01)
_WAIT_SCALE = cython.declare(cython.float, WAIT_BINS - 0.01)
_WAIT_INPUT = cython.declare(cython.float[::1], log_time(np.arange(MAX_IDLE_SLOTS + 1)))


@cython.final
@cython.cclass
class CurveReader:
    """For one kind of curve, on every channel."""

    _contexts: cython.short[:, :, :]
    _inputs: cython.float[:, :, :]
    _frame_slots: Index
    _lead_slots: Index
    _coming: cython.float[:, :, ::1]  # `(channels, now % AHEAD_SLOTS, INPUTS)`
    _history: cython.uchar[:, :, ::1]  # `(channels, now % HISTORY_SLOTS, contexts)`
    _scores: cython.float[::1]  # The curve in hand, from the first frame on, and then zeros.
    _peaks: cython.float[::1]
    _kept: cython.uchar[:, :, ::1]  # `(channels, 2, slots)`: the last two `_scores`, in 255ths.
    _kept_from: cython.longlong[:, ::1]  # The `now` of the first frame that each serves.

    def __init__(self, horizon: Horizon, contexts: NDArray[np.int16], inputs: Floats) -> None:
        frames, channels, _ = inputs.shape
        shapes = (frames, channels, len(CONTEXT_BINS)), (frames, channels, len(INPUTS))
        if (contexts.shape, inputs.shape) != shapes:
            raise ValueError(f"the contexts and inputs must be shaped {shapes}")
        room = CURVE_SLOTS - AHEAD_SLOTS - horizon.frame_slots
        if horizon.frame_slots < 2 or not 0 <= horizon.lead_slots <= room:
            raise ValueError(f"a curve doesn't cover {horizon}")
        self._contexts, self._inputs = contexts, inputs
        self._frame_slots, self._lead_slots = horizon.frame_slots, horizon.lead_slots
        self._coming = np.zeros((channels, AHEAD_SLOTS, len(INPUTS)), np.float32)
        self._history = np.zeros((channels, HISTORY_SLOTS, len(CONTEXT_BINS)), np.uint8)
        self._scores, self._peaks = np.zeros((2, CURVE_SLOTS + 1), np.float32)
        self._kept = np.zeros((channels, 2, CURVE_SLOTS + 1), np.uint8)
        self._kept_from = np.zeros((channels, 2), np.longlong)

    def take(self, curves: Floats, now: cython.longlong, first_channel: Index) -> None:
        """`curves` is `(channels, CURVE_SLOTS)`, from slot `now`, and lies between 0 and 1."""
        given: cython.const[cython.float][:, ::1] = curves
        fits = 0 <= first_channel <= self._coming.shape[0] - given.shape[0]
        if not fits or given.shape[1] != CURVE_SLOTS:
            raise ValueError("those are not the curves of these channels")
        skipped: Index = 1 + self._lead_slots
        slots: Index = given.shape[1] - skipped
        for row in range(given.shape[0]):
            for slot in range(slots):
                self._scores[slot] = given[row, skipped + slot]
            self._keep(first_channel + row, now + 1)
            self._find_peaks()
            self._store(first_channel + row, (now + 1) & _WRAP, self._burst_level(slots), slots)

    @cython.cfunc
    def _keep(self, channel: Index, first_now: cython.longlong) -> cython.void:
        older: Index = self._kept_from[channel, 0] > self._kept_from[channel, 1]
        self._kept_from[channel, older] = first_now
        kept: cython.uchar[::1] = self._kept[channel, older]
        scores: cython.float[::1] = self._scores
        for slot in range(kept.shape[0]):
            kept[slot] = cython.cast(
                cython.uchar, cython.cast(cython.int, 255 * scores[slot] + 0.5)
            )

    def copy(self, channel: Index, now: cython.longlong, curves: Floats, row: Index) -> None:
        """Fills in one row with the scores from the start of a frame that lately fell due."""
        out: cython.float[:, ::1] = curves
        if not (0 <= channel < self._kept.shape[0] and 0 <= row < out.shape[0]):
            raise IndexError(channel, row)
        which: Index = self._kept_from[channel, 1] > self._kept_from[channel, 0]
        which ^= now < self._kept_from[channel, which]
        first: Index = min(max(now - self._kept_from[channel, which], 0), _AHEAD)
        for slot in range(min(out.shape[1], self._kept.shape[2] - first)):
            out[row, slot] = self._kept[channel, which, first + slot] / 255.0

    @cython.cfunc
    def _find_peaks(self) -> cython.void:
        """The highest score after each frame's first slot, in log2(frame) passes."""
        window: Index = self._frame_slots - 1
        for slot in range(_AHEAD + window - 1):
            self._peaks[slot] = self._scores[slot + 1]
        covered: Index = 1
        while covered < window:
            step: Index = min(covered, window - covered)
            covered += step
            for slot in range(_AHEAD + window - covered):
                self._peaks[slot] = max(self._peaks[slot], self._peaks[slot + step])

    @cython.cfunc
    def _burst_level(self, slots: Index) -> cython.float:
        """A predicted burst stands well over the curve's own mean, and near its highest points."""
        # In 32 lanes, since the compiler may not reorder a single sum into vectors.
        sums = cython.declare(cython.float[32], [0] * 32)
        highs = cython.declare(cython.float[32], [0] * 32)
        for block in range(self._scores.shape[0] // 32):
            for lane in range(32):
                sums[lane] += self._scores[32 * block + lane]
                highs[lane] = max(highs[lane], self._scores[32 * block + lane])
        total: cython.float = 0
        highest: cython.float = 0
        for lane in range(32):
            total, highest = total + sums[lane], max(highest, highs[lane])
        return max(0.35 * highest + 0.65 * total / slots, 0.05)

    @cython.cfunc
    def _store(
        self, channel: Index, first_now: Index, level: cython.float, slots: Index
    ) -> cython.void:
        coming: cython.float[:, ::1] = self._coming[channel]
        history: cython.uchar[:, ::1] = self._history[channel]
        scores: cython.float[::1] = self._scores
        peaks: cython.float[::1] = self._peaks
        burst: Index = _AHEAD
        while burst < slots and scores[burst] <= level:
            burst += 1
        if burst == slots:
            burst += _MAX_WAIT
        for frame in range(_AHEAD - 1, -1, -1):
            if scores[frame] > level:
                burst = frame
            peak, start = sqrtf(peaks[frame]), sqrtf(scores[frame])
            wait = _WAIT_INPUT[min(burst - frame, _MAX_WAIT)]
            now: Index = (first_now + frame) & _WRAP
            row: Index = now & (_AHEAD - 1)
            coming[row, 0], coming[row, 1], coming[row, 2] = peak, start, wait
            peak_bin = cython.cast(cython.int, peak * _PEAK_SCALE)
            history[now, 0] = _START_BINS * peak_bin + cython.cast(cython.int, start * _START_SCALE)
            history[now, 1] = cython.cast(cython.int, wait * _WAIT_SCALE)

    def forget(self, channel: int) -> None:
        for values in map(np.asarray, [self._coming, self._history, self._kept]):
            values[channel] = 0

    def read(self, first_now: cython.longlong, step: Index, frames: Index) -> None:
        """Fills in the contexts and `INPUTS` of some frames that have fallen due."""
        if frames > self._inputs.shape[0]:
            raise ValueError("there is no room for so many frames")
        for frame in range(frames):
            now: Index = (first_now + frame * step) & _WRAP
            for channel in range(self._inputs.shape[1]):
                for k in range(3):
                    self._inputs[frame, channel, k] = self._coming[channel, now & (_AHEAD - 1), k]
                for k in range(2):
                    self._contexts[frame, channel, k] = self._history[channel, now, k]

    def recall(self, nows: range, first_channel: Index, contexts: NDArray[np.int16]) -> None:
        """Fills in `(nows, channels, contexts)` as they stood in the past."""
        out: cython.short[:, :, :] = contexts
        fits = 0 <= first_channel <= self._history.shape[0] - out.shape[1]
        if not fits or out.shape[2] != len(CONTEXT_BINS):
            raise ValueError("those are not the contexts of these channels")
        first_now: cython.longlong = nows.start
        step: Index = nows.step
        for column in range(out.shape[1]):
            for row in range(out.shape[0]):
                now: Index = (first_now + row * step) & _WRAP
                out[row, column, 0] = self._history[first_channel + column, now, 0]
                out[row, column, 1] = self._history[first_channel + column, now, 1]
