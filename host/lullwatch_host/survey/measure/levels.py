"""Each channel's noise floor, and how strong its signals are."""

from dataclasses import dataclass

import numpy as np

from lullwatch_device.formats.sweep.reader import SweepLog
from lullwatch_device.values.stream import Block
from lullwatch_host.survey.measure.raster import Raster
from lullwatch_models.occupancy import BUSY, UNKNOWN, Floats

LOWEST_DB, HIGHEST_DB, STEP_DB = -200.0, 200.0, 0.2  # Float files and logs have any scale.


@dataclass(frozen=True)
class ChannelLevel:
    floor_db: float | None = None
    """The median over time."""
    signal_db: float | None = None
    """The median of the busy slots."""
    peak_db: float | None = None


class Levels:
    """From blocks that were made of samples."""

    unit = "dBFS"

    def __init__(self, channels: int) -> None:
        self.floors = Raster(channels)
        self._signals = np.zeros((channels, round((HIGHEST_DB - LOWEST_DB) / STEP_DB) + 1), int)

    def add(self, block: Block) -> None:
        if block.floor_dbfs is not None and block.levels_dbfs is not None:
            floors_db = np.where(block.cells != UNKNOWN, block.floor_dbfs, np.nan)
            self._count(block, floors_db, block.levels_dbfs)

    def of(self, channel: int) -> ChannelLevel:
        floors_db = self.floors.means(channel)
        floors_db = floors_db[np.isfinite(floors_db)]
        floor_db = round(float(np.median(floors_db)), 1) if len(floors_db) else None
        below = np.cumsum(self._signals[channel])
        if not below[-1]:
            return ChannelLevel(floor_db)
        steps = np.searchsorted(below, [below[-1] / 2, below[-1]])
        return ChannelLevel(floor_db, *(LOWEST_DB + STEP_DB * steps).round(1).tolist())

    def _count(self, block: Block, floors_db: Floats, levels_db: Floats) -> None:
        self.floors.add(np.arange(block.first_slot, block.end_slot), floors_db)
        rows, channels = np.nonzero((block.cells == BUSY) & np.isfinite(levels_db))
        steps = (levels_db[rows, channels].clip(LOWEST_DB, HIGHEST_DB) - LOWEST_DB) / STEP_DB
        np.add.at(self._signals, (channels, np.rint(steps).astype(int)), 1)


class SweepLevels(Levels):
    """A channel's floor is the mean under its bins, and its signal is its strongest bin."""

    unit = "dB"

    def __init__(self, log: SweepLog) -> None:
        super().__init__(len(log.channels))
        self._decider = log.decider
        first, end = log.decider.bin_ranges
        places = first[:, None] + np.arange(max((end - first).max(), 1))
        self._bins = np.where(places < end[:, None], places, -1)
        self._sweep: tuple[int, Floats] | None = None
        log.taps.append(self._hear)

    def add(self, block: Block) -> None:
        if self._sweep is None or self._sweep[0] != block.first_slot:
            return
        floors_db, levels_db = (
            np.append(one, np.nan)[self._bins] for one in (self._decider.floor_db, self._sweep[1])
        )
        known = np.isfinite(floors_db) & (block.cells.T != UNKNOWN)
        with np.errstate(invalid="ignore"):
            means_db = floors_db.sum(axis=1, where=known) / known.sum(axis=1)
        self._count(block, means_db[None], np.fmax.reduce(levels_db, axis=1)[None])

    def _hear(self, slot: int, levels_db: Floats) -> None:
        """Comes just before the sweep's block."""
        self._sweep = slot, levels_db
