# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return, type-arg"
"""Raises the risk at once when a new signal keeps hitting frames that were called safe.

The estimators and the calibration take about a second to learn it, which is many packets.
"""

from collections import deque

import cython

from lullwatch_device.policy.safeguard import Safeguard
from lullwatch_models.occupancy import Band, Floats

BURSTS = cython.declare(cython.int, 3)
COLLISIONS = 0.25
MOST_FRAMES = 50.0
"""So many bursts, among safe frames for which the budget allows so many collisions, are no luck."""
BURST_FRAMES = cython.declare(cython.int, 4)
"""Busy frames in a row count as one burst, up to this many."""
BUSY_MEMORY_FRAMES = cython.declare(cython.double, 6)
MOST_RISK = 0.45
"""It knows nothing of the moment, so it alone never causes WAIT."""
LAPSE_FRAMES = cython.declare(cython.int, 100)
"""With no frame called safe for this long, the forecast has learnt the signal."""


@cython.final
@cython.cclass
class Alarm:
    _budget: cython.double
    _window_frames: cython.double
    _least_busy_slots: cython.int
    _coming: deque  # The safe frames' slots and channels.
    _frames: cython.longlong
    _busy_run: cython.longlong
    _frames_left: cython.int
    _channel: cython.int
    _busy_share: cython.double
    _burst_frames: deque

    def __init__(self, band: Band, collision_budget: float) -> None:
        self._budget = collision_budget
        self._window_frames = min(COLLISIONS / max(collision_budget, 1e-9), MOST_FRAMES)
        self._least_busy_slots = 2 if band.errors.false_alarm_rate else 1
        self._coming, self._burst_frames = deque(), deque(maxlen=BURSTS)

    def watch(self, slot: int, channel: int, risk: float, starts_idle: float) -> None:
        """Takes the advised channel's forecast, as it was before `added_to`.

        A frame is called safe if the chance of any busy slot in it is within the budget.
        """
        if 1 - starts_idle * (1 - risk) <= self._budget:
            self._coming.append((slot, channel))

    def settle(self, slot: int, safeguard: Safeguard) -> None:
        """The frame at `slot` is the last whole one that `safeguard` has taken."""
        self._frames_left = max(self._frames_left - 1, 0)
        while self._coming and self._coming[0][0] <= slot:
            channel = self._coming.popleft()[1]
            busy: cython.int = safeguard.busy_in_last_frame(channel) >= self._least_busy_slots
            self._frames += 1
            self._busy_share += (busy - self._busy_share) / BUSY_MEMORY_FRAMES
            self._busy_run = self._busy_run + 1 if busy else 0
            bursts = self._burst_frames
            if self._busy_run % BURST_FRAMES == 1:
                bursts.append(self._frames)
                self._channel = channel
            is_on: cython.int = (
                len(bursts) == BURSTS and self._frames - bursts[0] < self._window_frames
            )
            self._frames_left = LAPSE_FRAMES * is_on

    def added_to(self, forecast: Floats) -> Floats:
        """Takes a `(3, channels)`. While the alarm is on, it gives another, in which the channel's
        risk is at least the recent share of safe frames that were hit.
        """
        if not self._frames_left:
            return forecast
        raised, least = forecast.copy(), max(self._busy_share, BURSTS / self._window_frames)
        raised[0, self._channel] = max(forecast[0, self._channel], min(least, MOST_RISK))
        return raised
