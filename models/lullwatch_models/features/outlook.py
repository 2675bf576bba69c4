"""Reads a curve of predicted busy scores as it bears on each frame."""

import numpy as np

from lullwatch_models.horizon import Horizon, slots_until
from lullwatch_models.occupancy import Floats, Ints
from lullwatch_models.ring import Ring
from lullwatch_models.scales import log_time

HISTORY_SLOTS = 2048
PEAK_BINS = 14
START_BINS = 4
CONTEXT_BINS = PEAK_BINS * START_BINS
WAIT_BINS = 24

INPUTS = ("peak", "start", "wait")


class Outlook:
    def __init__(self, channels: int, horizon: Horizon) -> None:
        self._horizon = horizon
        self._inputs = Ring((len(INPUTS), channels), HISTORY_SLOTS, np.float32)

    def plan(self, curve: Floats, now: int, slots: int, channels: slice) -> None:
        """Prepares for the `slots` values after `now`. `curve` starts at slot `now`."""
        curve = curve[:, 1 + self._horizon.lead_slots :]
        peak = _sliding_max(curve[:, 1 : slots + self._horizon.frame_slots - 1], slots)
        # A predicted burst stands well over the curve's own level, and near its highest points.
        level = 0.35 * curve.max(axis=1, keepdims=True) + 0.65 * curve.mean(axis=1, keepdims=True)
        wait = log_time(slots_until(curve > np.maximum(level, 0.05))[:, :slots])
        inputs = np.array([np.sqrt(peak), np.sqrt(curve[:, :slots]), np.minimum(wait, 1)])
        self._inputs.write(now + 1, inputs, channels)

    def at(self, nows: Ints, channels: slice) -> tuple[Ints, Floats]:
        """Two contexts, the frame's scores and the wait for a burst, and the `INPUTS`."""
        inputs = self._inputs.at(nows, channels)
        bins = (inputs * _BIN_SCALES).astype(np.int64)
        bins[1] += START_BINS * bins[0]
        return bins[1:], inputs


_BIN_SCALES = np.array([PEAK_BINS, START_BINS, WAIT_BINS], dtype=np.float32)[:, None, None] - 0.01


def _sliding_max(values: Floats, outputs: int) -> Floats:
    """The maximum of each window along the last axis, in log2(window) passes."""
    covered = 1
    while values.shape[1] > outputs:
        step = min(covered, values.shape[1] - outputs)
        values = np.maximum(values[:, step:], values[:, :-step])
        covered += step
    return values
