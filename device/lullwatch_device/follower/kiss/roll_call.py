"""Whether a packet went on the air, where its modem doesn't say but our receiver can hear it."""

import math
from collections import deque

import numpy as np

from lullwatch_device.follower.kiss.counts import Drop, FrameCounts
from lullwatch_device.follower.kiss.delay import CLOCK_ERROR_MS, LONGEST_START_MS
from lullwatch_models.occupancy import Flags

PATIENCE_MS = 1000.0
"""If the receiver has not reported on a packet by this long after it, it counts as sent."""


class RollCall:
    """A packet was missed only if the receiver heard all of its time, and heard nothing."""

    def __init__(self, counts: FrameCounts) -> None:
        self._counts = counts
        self._spans_ms: deque[tuple[float, float]] = deque()
        """Of the packets that are not counted yet."""
        self._silent_since_ms = self._heard_ms = -math.inf

    def __len__(self) -> int:
        return len(self._spans_ms)

    def call(self, written_ms: float, end_ms: float) -> None:
        self._spans_ms.append((written_ms, end_ms + LONGEST_START_MS))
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
        while self._spans_ms and now_ms > self._spans_ms[0][1] + PATIENCE_MS:
            self._spans_ms.popleft()
            self._counts.sent()

    def _count(self, silent_until_ms: float) -> bool:
        has_missed = False
        while self._spans_ms:
            first_ms, end_ms = self._spans_ms[0]
            if first_ms < self._silent_since_ms:
                self._counts.sent()
            elif end_ms <= silent_until_ms:
                self._counts.drop(Drop.FAILED)
                has_missed = True
            else:
                break
            self._spans_ms.popleft()
        return has_missed
