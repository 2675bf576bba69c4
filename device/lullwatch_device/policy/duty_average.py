"""The forecast that knows nothing of the moment. It is cheap, so every channel always has one."""

import numpy as np

from lullwatch_device.policy.unreviewed import OVERLAP_SLOTS
from lullwatch_models.baselines import steady_forecast
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Band, Cells, Floats

MEMORY_SLOTS = 8192
"""Counted in heard slots, so that a channel that is seldom visited keeps what little it has."""
PRIOR = np.array([15.0, 30.0, 1.0, 100.0])[:, None]
"""Like the counts. A channel that was hardly heard is half busy, and often hit."""


class DutyAverage:
    def __init__(self, band: Band, frame_slots: int) -> None:
        channels = len(band.channels_hz)
        self._frame_slots, self._errors = frame_slots, band.errors
        # Busy slots, heard slots, onsets, and heard slots at which an onset could have come.
        self._counts = np.zeros((4, channels))
        self._prior = np.tile(PRIOR, channels)
        self.heard_share: Floats = np.zeros(channels)
        """Of the recent slots."""
        self.forecast: Floats = np.empty((3, channels), np.float32)
        """A `Forecast`, which is kept up to date in place."""
        self._estimate()

    def busy_shares(self) -> list[float | None]:
        """None for a channel that has not been heard lately."""
        shares = self._real()[0] / np.maximum(self._counts[1], 1)
        is_heard = self.heard_share * MEMORY_SLOTS >= 1
        return [min(one, 1) if is_heard[n] else None for n, one in enumerate(shares.tolist())]

    def review(self, cells: Cells) -> None:
        """Takes a stretch from `UnreviewedSlots`. An onset follows `OVERLAP_SLOTS` idle ones,
        since a missed slot inside a burst is not a gap.
        """
        idle, count = cells == IDLE, len(cells) - OVERLAP_SLOTS
        flags = np.empty((4, count, cells.shape[1]), np.bool_)
        np.equal(cells[OVERLAP_SLOTS:], BUSY, out=flags[0])
        np.not_equal(cells[OVERLAP_SLOTS:], UNKNOWN, out=flags[1])
        flags[2:] = flags[:2]
        for back in range(OVERLAP_SLOTS):
            flags[2:] &= idle[back : back + count]
        counts = flags.view(np.uint8).sum(axis=1, dtype=np.uint16)
        keep = np.exp(counts[1] / -MEMORY_SLOTS)
        self._counts = keep * self._counts + counts
        self._prior[:2] *= keep
        self.skip(count)
        self.heard_share += counts[1] / MEMORY_SLOTS
        self._estimate()

    def skip(self, slots: int) -> None:
        self.heard_share *= np.exp(-slots / MEMORY_SLOTS)

    def _real(self) -> Floats:
        """The busy slots and the onsets. Misreads are taken out of these, and never the prior."""
        false_alarm, miss = self._errors.false_alarm_rate, self._errors.miss_rate
        real: Floats = np.maximum(self._counts[::2] - false_alarm * self._counts[1::2], 0)
        real[0] /= 1 - miss - false_alarm
        return real

    def _estimate(self) -> None:
        rates = (self._real() + self._prior[::2]) / (self._counts[1::2] + self._prior[1::2] + 1e-9)
        duty, hazard = np.minimum(rates, 1)
        risk = 1 - (1 - hazard) ** (self._frame_slots - 1)
        self.forecast[:] = steady_forecast(risk, 1 - duty, self._frame_slots).stacked()
