"""Counts each channel's duty, peak and noise over a minute. No I/O and no clock."""

import math
from collections import deque

import numpy as np

from lullwatch_device.history.figures import ChannelFigures, mean_dbfs, ratio
from lullwatch_device.values.stream import Block
from lullwatch_models.occupancy import Band, Cells, Floats

PEAK_S = 1.0
RECENT_S = 60.0
FILLED_DUTY = 0.1
"""A few bursts more than usual add less than this."""
MOST_WAITING_CELLS = 2**18
"""Counting more at once could hold up the next block."""


class MinuteTally:
    """Blocks only pile up until `count`, since many cost hardly more to count than one."""

    def __init__(self, band: Band) -> None:
        self._channels = channels = len(band.channels_hz)
        self._slot_s = band.slot_ms / 1000
        self._peak_slots = max(round(PEAK_S / self._slot_s), 1)
        self._waiting: list[Cells] = []
        self._counted_slot = self._end_slot = 0
        self._floor_dbfs: Floats | None = None
        self._second = np.zeros((2, channels))  # Counts are of slots busy, and heard.
        self._recent = deque([self._second], maxlen=1 + max(round(RECENT_S / self._second_s), 1))
        self.restart()

    @property
    def _second_s(self) -> float:
        return self._peak_slots * self._slot_s

    def restart(self) -> None:
        """Begins the next minute."""
        self._counts = np.zeros((2, self._channels))
        self._peak = np.zeros(self._channels)
        self._floors_dbfs = [] if self._floor_dbfs is None else [self._floor_dbfs]

    def add(self, block: Block) -> None:
        if block.is_long_gap:
            self._count()
            self._recent.clear()
            self._begin_second()
            self._counted_slot = self._end_slot = block.end_slot
            self._floor_dbfs = None
            return
        if block.floor_dbfs is not self._floor_dbfs:
            self._floor_dbfs = block.floor_dbfs
            if block.floor_dbfs is not None:
                self._floors_dbfs.append(block.floor_dbfs)
        if block.end_slot > block.first_slot:
            self._waiting.append(block.cells)
            self._end_slot = block.end_slot
            if (self._end_slot - self._counted_slot) * self._channels > MOST_WAITING_CELLS:
                self._count()

    def figures(self, length_s: float) -> ChannelFigures:
        """Of the minute so far, which has lasted `length_s`."""
        self._count()
        busy, heard = self._counts
        duty = ratio(busy, heard)
        floors_dbfs = np.reshape(self._floors_dbfs, (-1, self._channels))
        noise_dbfs = mean_dbfs(floors_dbfs, np.ones(1))
        return ChannelFigures(
            duty=duty,
            busiest_minute=duty,
            peak=np.maximum(self._peak, duty),
            heard=np.minimum(heard * self._slot_s / length_s, 1),
            noise_dbfs=noise_dbfs,
            noisiest_minute_dbfs=noise_dbfs,
        )

    def recent_counts(self) -> Floats:
        """`(2, channels)`: the slots of the last `RECENT_S` that were busy, and that were heard."""
        self._count()
        return np.asarray(np.sum(self._recent, axis=0))

    def has_filled(self, channel: int, last_s: float) -> bool:
        """Whether a channel has been far busier in the `last_s` than before, in `RECENT_S`."""
        self._count()
        counts, last = np.array(self._recent)[:, :, channel], math.ceil(last_s / self._second_s)
        before, since = (ratio(*some.sum(axis=0)) for some in (counts[:-last], counts[-last:]))
        return bool(since > 2 * before + FILLED_DUTY)

    def _count(self) -> None:
        if not self._waiting:
            return
        cells, self._waiting = np.concatenate(self._waiting), []
        self._counted_slot = self._end_slot - len(cells)
        while len(cells):
            room = self._peak_slots - self._counted_slot % self._peak_slots
            some, cells = cells[:room], cells[room:]
            self._counted_slot += len(some)
            counts = _busy_and_heard(some)
            self._counts += counts
            self._second += counts
            if len(some) == room:
                busy, heard = self._second  # If only a sliver was heard, it can't show a peak.
                np.fmax(self._peak, busy / np.maximum(heard, self._peak_slots / 2), out=self._peak)
                self._begin_second()

    def _begin_second(self) -> None:
        self._second = np.zeros_like(self._second)
        self._recent.append(self._second)


def _busy_and_heard(cells: Cells) -> Floats:
    # Busy is 1 and unknown is -1, so two sums give both counts.
    difference, total = (np.einsum("sc->c", one, dtype=np.int32) for one in (cells, cells & 1))
    busy = (total + difference) // 2
    return np.array([busy, len(cells) - total + busy])
