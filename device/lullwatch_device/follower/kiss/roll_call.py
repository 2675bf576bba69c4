"""Whether a packet went on the air, where its modem doesn't say but our receiver can hear it."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lullwatch_device.follower.kiss.delay import CLOCK_ERROR_MS, LONGEST_START_MS
from lullwatch_models.occupancy import Flags

PATIENCE_MS = 1000.0
"""If the receiver has not reported on a packet by this long after it, it counts as sent."""


class _Called(NamedTuple):
    first_ms: float
    end_ms: float
    answer: Callable[[bool], None]


class RollCall:
    """A packet was missed only if the receiver heard all of its time, and heard nothing."""

    def __init__(self) -> None:
        self._called: deque[_Called] = deque()
        self._silent_since_ms = self._heard_ms = -math.inf

    def __len__(self) -> int:
        return len(self._called)

    def call(self, written_ms: float, end_ms: float, answer: Callable[[bool], None]) -> None:
        """`answer` is told once whether the packet went."""
        self._called.append(_Called(written_ms, end_ms + LONGEST_START_MS, answer))
        self._count(self._heard_ms)

    def hear(self, is_silent: Flags, first_ms: float, slot_ms: float) -> bool:
        """Takes the channel's next slots. True if they show that a packet was missed."""
        if first_ms > self._heard_ms + CLOCK_ERROR_MS:
            self._silent_since_ms = first_ms
        has_missed = False
        for sound in np.flatnonzero(~is_silent).tolist():
            has_missed |= self._count(first_ms + slot_ms * sound)
            self._silent_since_ms = first_ms + slot_ms * (sound + 1)
        self._heard_ms = first_ms + slot_ms * len(is_silent)
        return self._count(self._heard_ms) or has_missed

    def give_up(self, now_ms: float) -> None:
        while self._called and now_ms > self._called[0].end_ms + PATIENCE_MS:
            self._called.popleft().answer(True)

    def _count(self, silent_until_ms: float) -> bool:
        has_missed = False
        while self._called:
            has_sound = self._called[0].first_ms < self._silent_since_ms
            if not has_sound and silent_until_ms < self._called[0].end_ms:
                break
            self._called.popleft().answer(has_sound)
            has_missed |= not has_sound
        return has_missed
