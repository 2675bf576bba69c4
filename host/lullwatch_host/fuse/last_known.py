"""What one sensor last knew of each channel. Its going blind or silent does not unsay it."""

import math

import numpy as np

from lullwatch_device.values.status import SIGNAL_STATUSES, Status
from lullwatch_models.occupancy import Floats

HOLD_S = 60.0
"""It counts in full for this long, which outlasts a restart, and then fades over as long again."""

_SIGNAL_STATUSES = {status.name: status for status in SIGNAL_STATUSES}
_ALL_BUSY = np.array([[1.0], [0.0], [0.0]])


class LastKnown:
    def __init__(self, channels: int) -> None:
        self.forecast = np.full((3, channels), np.nan, dtype=np.float32)
        """The risk, the chance of starting idle, and the idle time in ms."""
        self.known_s = np.full(channels, -math.inf)
        self.signal = (-math.inf, Status.OK)
        """When a signal last blinded the sensor, and the status that said so."""

    def update(self, status: str, values: Floats, now_s: float) -> None:
        """`values` is `(5, channels)`: a message's `Summary.columns`, with NaN for unknown."""
        if status in _SIGNAL_STATUSES:
            self.signal = now_s, _SIGNAL_STATUSES[status]
            self.forecast[:], self.known_s[:] = _ALL_BUSY, now_s
        elif status == Status.OK.name:
            risk, starts_idle, idle_ms, busy, hit = values
            seen = ~np.isnan(risk + starts_idle + idle_ms)
            # An average is slow to show an emitter that has just come on, so what was heard counts.
            worse = [np.fmax(risk, hit), np.fmin(starts_idle, 1 - busy), idle_ms]
            np.copyto(self.forecast, worse, where=seen)
            self.known_s[seen] = now_s


def faded(sensors: list[LastKnown], now_s: float) -> Floats:
    """`(3, sensors, channels)`: their forecasts as far as they still count, or else NaN."""
    risk, starts_idle, idle_ms = np.array([one.forecast for one in sensors]).swapaxes(0, 1)
    weight = np.minimum(2 - (now_s - np.array([one.known_s for one in sensors])) / HOLD_S, 1)
    weight[weight <= 0] = np.nan
    return np.array([risk * weight, 1 - (1 - starts_idle) * weight, idle_ms / weight])
