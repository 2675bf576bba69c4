"""Follows the common level of the noise: smoothly through drift, in one move through a step."""

from collections import deque
from statistics import median

SMOOTHING = 0.5  # Of each new estimate. Less would lag behind a ramp.
MIN_JUMP = 1.12  # 0.5 dB. Smaller changes are drift.
JUMP_SIGMAS = 5  # Where estimates are noisy, a jump must also stand clear of their noise.
FALL_UPDATES = 2  # A floor that is too high hides signals, so a fall is believed soon.
RISE_UPDATES = 3  # A rise may be a burst across the whole band, which must read busy.
LARGE_RISE = 10.0  # 10 dB. With the gain fixed, this is a signal until proven otherwise.
LARGE_RISE_UPDATES = 64  # About two seconds, which outlasts any packet.


class Level:
    def __init__(self, value: float, relative_error: float) -> None:
        self.value = value
        self._jump = max(MIN_JUMP, 1 + JUMP_SIGMAS * relative_error)
        self._above: deque[float] = deque(maxlen=LARGE_RISE_UPDATES)
        self._below: list[float] = []

    def update(self, estimate: float) -> None:
        if estimate > self.value * self._jump:
            self._below.clear()
            self._above.append(estimate)
            latest = list(self._above)[-RISE_UPDATES:]
            large = max(latest) > self.value * LARGE_RISE
            if len(self._above) >= (LARGE_RISE_UPDATES if large else RISE_UPDATES):
                self._move_to(median(latest))
        elif estimate < self.value / self._jump:
            self._above.clear()
            self._below.append(estimate)
            if len(self._below) >= FALL_UPDATES:
                self._move_to(estimate)
        else:
            self._move_to(self.value + SMOOTHING * (estimate - self.value))

    def _move_to(self, value: float) -> None:
        self.value = value
        self._above.clear()
        self._below.clear()
