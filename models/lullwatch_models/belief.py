"""What was probably on the air, given how often the sensor misreads."""

from dataclasses import dataclass

import numpy as np

from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Cells, Floats, SensingErrors
from lullwatch_models.ring import Ring

HISTORY_SLOTS = 4096
MEMORY_SLOTS = 65_536
"""Misreads are rare, so it takes a long count to tell them from real one-slot bursts."""

_AROUND = np.array([IDLE, BUSY], dtype=np.int8)[:, None, None]


class Belief:
    """Doubts a slot that differs from both its neighbours, as far as misreads explain such slots.

    At a false-alarm rate of 0.001, noise alone hits 0.9% of frames: most of a 1% budget.
    """

    def __init__(self, channels: int, errors: SensingErrors) -> None:
        self._error_rates = np.array([errors.false_alarm_rate, errors.miss_rate])[:, None]
        self._lone = np.zeros((2, channels))
        self._expected = np.zeros((2, channels))
        self._history = Ring((2, channels), HISTORY_SLOTS, np.float32)

    def learn(self, cells: Cells, first: int, channels: slice) -> None:
        """Judges the slots from `first`. `cells` holds one more slot on either side of them."""
        slot = cells[:, 1:-1]
        beliefs = np.array([slot == BUSY, slot != UNKNOWN], dtype=np.float32)
        if self._error_rates.any():
            self._doubt(beliefs[0], cells, channels)
        self._history.write(first, beliefs, channels)

    def _doubt(self, busy: Floats, cells: Cells, channels: slice) -> None:
        before, slot, after = cells[:, :-2], cells[:, 1:-1], cells[:, 2:]
        flanked = (before == _AROUND) & (after == _AROUND) & (slot != UNKNOWN)
        lone = flanked & (slot != _AROUND)

        keep = np.exp(-slot.shape[1] / MEMORY_SLOTS)
        seen, expected = self._lone[:, channels], self._expected[:, channels]
        seen[:] = keep * seen + lone.sum(axis=2, dtype=np.int32)
        expected[:] = keep * expected + self._error_rates * flanked.sum(axis=2, dtype=np.int32)
        # Only an excess of over two standard deviations is taken for real.
        real = np.maximum(seen - expected - 2 * np.sqrt(expected), 0) / np.maximum(seen, 1e-9)
        real = real.astype(np.float32)[:, :, None]
        np.copyto(busy, real[0], where=lone[0])
        np.copyto(busy, 1 - real[1], where=lone[1])

    def span(self, first: int, end: int, channels: slice) -> Floats:
        """`(2, channels, slots)`: the chance that a slot was busy, and 1 if it was heard."""
        return self._history.span(first, end, channels)


@dataclass(frozen=True)
class FrameBeliefs:
    """Chances, each shaped `(channels, frames)`."""

    start_heard: Floats
    starts_busy: Floats
    scorable: Floats
    """The frame began idle, and was heard whole."""
    hit: Floats
    """Some slot after the first was busy."""


def frame_beliefs(past: Floats, frame_slots: int, stride: int) -> FrameBeliefs:
    """About the frames that begin at every `stride` slots of a `Belief.span`, and end inside it."""
    starts = np.s_[:, :, : past.shape[2] - frame_slots + 1 : stride]
    starts_busy, start_heard = past[starts]
    sums = past.cumsum(axis=2)
    busy, heard = sums[:, :, frame_slots - 1 :: stride] - sums[starts]
    scorable = (start_heard - starts_busy) * (heard == frame_slots - 1)
    return FrameBeliefs(start_heard, starts_busy, scorable, np.minimum(busy, 1))
