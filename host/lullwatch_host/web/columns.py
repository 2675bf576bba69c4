"""Boils slots and advice down to the columns of the waterfall. No I/O."""

import math
from collections.abc import Sequence

import numpy as np

from lullwatch_device.history.figures import ratio
from lullwatch_device.values.advice import Advice
from lullwatch_device.values.stream import Block
from lullwatch_host.web.messages import (
    NO_BYTE,
    PER_CHANCE,
    PER_DB,
    PER_DOUBLING,
    ForecastColumns,
    HeardColumns,
)
from lullwatch_models.occupancy import BUSY, Floats

SHORTEST_COLUMN_MS = 5.0
"""A column is a frame, or as many frames as make up this."""
SAFE_CHANCE = 0.05
"""A frame is safe if its chance of a hit was forecast to be no more than this."""
SAFE_COLUMNS = 1000


def column_slots(slot_ms: float, frame_slots: int) -> int:
    return frame_slots * math.ceil(SHORTEST_COLUMN_MS / (slot_ms * frame_slots))


class WaterfallColumns:
    """A column starts at a multiple of `slots`, as frames do."""

    def __init__(self, channels: int, slots: int) -> None:
        self._slots = slots
        self._channels = channels
        self._unfinished: list[Block] = []
        self.forget()

    def forget(self) -> None:
        """Starts the safe shares afresh."""
        self._hits = np.empty((0, self._channels), np.uint8)

    def hear(self, blocks: Sequence[Block]) -> HeardColumns:
        """The columns that these blocks complete. There must be a block, but it may be empty."""
        if self._unfinished and self._unfinished[0].end_slot == blocks[0].first_slot:
            blocks = [*self._unfinished, *blocks]
        first_slot = blocks[0].first_slot
        cells, levels = np.concatenate([block.cells for block in blocks]), self._levels(blocks)
        start = min(-first_slot % self._slots, len(cells))
        end = len(cells) - (len(cells) - start) % self._slots
        rest = None if levels is None else levels[end:]
        self._unfinished = [Block(first_slot + end, cells[end:], levels_dbfs=rest)]

        shape = -1, self._slots, self._channels
        whole = cells[start:end].reshape(shape)
        # An unknown cell is -1, which is `NO_BYTE` when read without its sign.
        states = np.where(whole.max(axis=1) == BUSY, np.int8(BUSY), whole.min(axis=1))
        peaks = None if levels is None else np.fmax.reduce(levels[start:end].reshape(shape), axis=1)
        packed = None if peaks is None else _bytes(-PER_DB * peaks)
        return HeardColumns((first_slot + start) // self._slots, states.tobytes(), packed)

    def foresee(self, advice: Sequence[Advice], shortlist: Sequence[int]) -> ForecastColumns:
        """Only the `shortlist` is judged safe or not: a duty average calls no single frame safe."""
        shown = [one for one in advice if one.slot % self._slots == 0]
        forecasts = np.full((len(shown), 3, self._channels), np.nan, np.float32)
        for row, one in enumerate(shown):
            if one.forecast is not None:
                forecasts[row] = one.forecast
        risk, starts_idle, idle_slots = forecasts.swapaxes(0, 1)
        hit = _bytes(PER_CHANCE * (1 - starts_idle * (1 - risk)))
        rows = np.frombuffer(hit, np.uint8).reshape(-1, self._channels)
        rows = np.where(np.isin(np.arange(self._channels), shortlist), rows, np.uint8(NO_BYTE))
        self._hits = np.concatenate([self._hits, rows])[-SAFE_COLUMNS:]
        return ForecastColumns(
            [one.slot // self._slots for one in shown],
            [one.mode for one in shown],
            [one.channel for one in shown],
            hit=hit,
            idle=_bytes(PER_DOUBLING * np.log2(1 + idle_slots)),
        )

    def safe_shares(self) -> Floats:
        """Of the last `SAFE_COLUMNS` that were foreseen. NaN for a channel with no forecast."""
        safe, known = self._hits <= PER_CHANCE * SAFE_CHANCE, self._hits != NO_BYTE
        return ratio(safe.sum(axis=0), known.sum(axis=0))

    def _levels(self, blocks: Sequence[Block]) -> Floats | None:
        if all(block.levels_dbfs is None for block in blocks):
            return None
        return np.concatenate(
            [
                np.full(one.cells.shape, np.nan, np.float32)
                if one.levels_dbfs is None
                else one.levels_dbfs
                for one in blocks
            ]
        )


def _bytes(steps: Floats) -> bytes:
    # `minimum` and `maximum` keep a NaN, and `fmin` then replaces it.
    known = np.minimum(np.maximum(steps + 0.5, 0), NO_BYTE - 1)
    return np.asarray(np.fmin(known, NO_BYTE), np.uint8).tobytes()
