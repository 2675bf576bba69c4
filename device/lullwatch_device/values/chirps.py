"""What the chirp detector reports beside its cells. It knows of a packet only some symbols late."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lullwatch_models.occupancy import UNKNOWN, Cells, Floats

SPREADING_FACTORS = range(7, 13)
MAX_LATE_MS = 1000.0
"""No correction reaches further back than this."""


@dataclass(frozen=True)
class Chirps:
    """A stretch of a LoRa packet, at its true time. Those of one channel never overlap."""

    channel: int
    first_slot: int
    end_slot: int
    spreading_factor: int
    width_hz: int
    snr_db: float
    """Over the noise in its width, as a LoRa radio would report it."""

    def moved(self, columns: Sequence[int], slots: int = 0) -> "Chirps":
        """In a wider band, whose `columns` are the present channels, and so many slots later."""
        first, end = self.first_slot + slots, self.end_slot + slots
        return replace(self, channel=columns[self.channel], first_slot=first, end_slot=end)


@dataclass(frozen=True)
class Correction:
    """What some of a channel's past cells should have been."""

    known_slot: int
    """It was known once every slot before this had been heard. The cells end there or sooner."""
    channel: int
    first_slot: int
    cells: Cells
    """`(slots,)`. Those that are unknown change nothing."""

    def moved(self, columns: Sequence[int], slots: int = 0) -> "Correction":
        known, first = self.known_slot + slots, self.first_slot + slots
        return Correction(known, columns[self.channel], first, self.cells)

    def apply(self, cells: Cells, first_slot: int) -> None:
        """To those of `cells`, `(slots, channels)` from `first_slot`, that were heard."""
        offset = self.first_slot - first_slot
        right = self.cells[max(-offset, 0) : max(len(cells) - offset, 0)]
        wrong = cells[max(offset, 0) :, self.channel][: len(right)]
        np.copyto(wrong, right, where=(wrong != UNKNOWN) & (right != UNKNOWN))


@dataclass(frozen=True)
class ChirpShare:
    spreading_factor: int
    width_hz: int
    slots: int
    snr_db: float
    """The mean over those slots."""


class ChirpTally:
    """How long each channel has carried each kind of chirp, and at what level."""

    def __init__(self, channels: int) -> None:
        self._sums: list[dict[tuple[int, int], Floats]] = [{} for _ in range(channels)]

    def add(self, stretches: Iterable[Chirps]) -> None:
        for one in stretches:
            slots, kind = one.end_slot - one.first_slot, (one.spreading_factor, one.width_hz)
            sums = self._sums[one.channel].setdefault(kind, np.zeros(2))
            sums += slots, slots * one.snr_db

    def of(self, channel: int) -> list[ChirpShare]:
        """By rising spreading factor."""
        return [
            ChirpShare(*kind, int(slots), round(float(weighted_db / slots), 1))
            for kind, (slots, weighted_db) in sorted(self._sums[channel].items())
        ]
