"""Places a scanning receiver's blocks in time, from when each read began.

Nothing is queued between two of its reads, so no block is ever held to see whether it was late.
"""

import math

from lullwatch_device.sources.sample_clock import Arrival, Placed

MAX_SEAM_S = 0.002  # The moments between reads add up to this, and then become a gap.
SLOW_RETUNE_S = 0.1  # A retune may overrun by this much before it is worth a word.


class ReadClock:
    """A `Clock`."""

    slip_s = held_s = 0.0

    def __init__(self, rate_hz: int, retune_s: float) -> None:
        self.origin_s = math.inf
        self.pause_s = retune_s + SLOW_RETUNE_S
        self._rate_hz = rate_hz
        self._next_sample = 0
        self._follows_on = False

    def place(self, arrival: Arrival) -> list[Placed]:
        began_s = arrival.at_s - arrival.samples / self._rate_hz
        # Reads can't overlap, so one that seems to has shown that the crystal runs fast.
        self.origin_s = min(self.origin_s, began_s - self._next_sample / self._rate_hz)
        first = max(round((began_s - self.origin_s) * self._rate_hz), self._next_sample)
        if self._follows_on and first - self._next_sample < MAX_SEAM_S * self._rate_hz:
            first = self._next_sample
        self._next_sample = first + arrival.samples
        self._follows_on = not (arrival.stay and arrival.stay.ends)
        return [Placed(first, arrival.data, arrival.stay)]

    def restart(self) -> None:
        self._follows_on = False
