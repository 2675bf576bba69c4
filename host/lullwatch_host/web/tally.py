"""Counts each channel's duty and noise, and the faults, minute by minute. No I/O and no clock."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np

from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from lullwatch_host.web.messages import NO_WORD, PER_NOISE_DB, PER_SHARE, Minute
from lullwatch_models.occupancy import Floats

RECENT_S = 60.0


class Tally:
    def __init__(self, channels: int, slot_ms: float, now_s: float) -> None:
        self._slot_s = slot_ms / 1000
        self._channels = channels
        self._recent: deque[tuple[float, Floats]] = deque()
        self._recent_counts = np.zeros((2, channels))
        self._number = 0
        self._floor_dbfs: Floats | None = None
        self._begin(now_s)

    def add(self, blocks: Sequence[Block], now_s: float) -> None:
        cells = np.concatenate([block.cells for block in blocks])
        # Busy is 1 and unknown is -1, so two sums give both counts.
        difference, total = (np.einsum("sc->c", one, dtype=np.int32) for one in (cells, cells & 1))
        busy = (total + difference) / 2
        counts = np.array([busy, len(cells) - total + busy])
        self._counts += counts

        self._recent.append((now_s, counts))
        self._recent_counts += counts
        while self._recent[0][0] <= now_s - RECENT_S:
            self._recent_counts -= self._recent.popleft()[1]

        for block in blocks:
            if block.floor_dbfs is not self._floor_dbfs and block.floor_dbfs is not None:
                self._floor_dbfs = block.floor_dbfs
                self._floors_dbfs.append(block.floor_dbfs)

    def add_fault(self, status: Status, length_s: float) -> None:
        self._faults_s[status.name] += length_s

    def recent_duties(self) -> Floats:
        """The busy share of the slots heard in the last `RECENT_S`, or NaN if none was."""
        return _ratio(*self._recent_counts)

    def minute(self, now_s: float) -> Minute:
        """The minute so far."""
        (busy, heard), length_s = self._counts, max(now_s - self._start_s, 1e-6)
        # A mean of powers, in which a jammer shows however briefly it was on.
        powers = 10 ** (np.reshape(self._floors_dbfs, (-1, self._channels)) / 10)
        noise = _ratio(np.nansum(powers, axis=0), np.isfinite(powers).sum(axis=0))
        return Minute(
            self._number,
            self._start_s,
            length_s,
            duty=_words(PER_SHARE * _ratio(busy, heard)),
            heard=_words(PER_SHARE * np.minimum(heard * self._slot_s / length_s, 1).round(2)),
            noise=_words(PER_NOISE_DB * 10 * np.log10(np.maximum(noise, 1e-30))),
            faults_s={name: round(length_s, 2) for name, length_s in self._faults_s.items()},
        )

    def end_minute(self, now_s: float) -> None:
        self._number += 1
        self._begin(now_s)

    def _begin(self, now_s: float) -> None:
        self._start_s = now_s
        self._counts = np.zeros((2, self._channels))  # Slots that were busy, and heard.
        self._floor_dbfs = None
        self._floors_dbfs: list[Floats] = []
        self._faults_s = defaultdict[str, float](float)


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def _words(steps: Floats) -> bytes:
    return np.where(np.isnan(steps), NO_WORD, steps.round()).astype("<i2").tobytes()
