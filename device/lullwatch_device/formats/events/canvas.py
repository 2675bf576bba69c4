"""Makes rows out of spans of slots that are known to be idle or busy. The rest is unknown."""

import heapq
from collections.abc import Iterator

import numpy as np

from lullwatch_device.formats.rows.reader import BLOCK_SLOTS, SlotRows
from lullwatch_device.values.stream import LONG_GAP_SLOTS
from lullwatch_models.occupancy import BUSY, IDLE, Cells, unknown_cells


class Canvas:
    """Spans may come out of order, but none may start before what has been taken."""

    def __init__(self, channels: int) -> None:
        self._channels = channels
        self._next_slot = 0
        self._spans: list[tuple[int, int, int, list[int]]] = []

    def paint(self, first_slot: int, end_slot: int, columns: list[int], cell: int) -> None:
        """Where spans overlap, busy wins."""
        if end_slot > first_slot and columns:
            heapq.heappush(self._spans, (first_slot, end_slot, cell, columns))

    def take(self, end_slot: int, *, is_last: bool = False) -> Iterator[SlotRows]:
        """Up to `end_slot`, or less if that leaves a short block and more is to come."""
        while end_slot - self._next_slot >= (1 if is_last else BLOCK_SLOTS):
            start = self._next_slot
            known_from = min(self._spans[0][0], end_slot) if self._spans else end_slot
            if known_from - start >= LONG_GAP_SLOTS:
                self._next_slot = known_from
            else:
                self._next_slot = min(start + BLOCK_SLOTS, end_slot)
                yield np.arange(start, self._next_slot), self._cells(start, self._next_slot)

    def _cells(self, start: int, end: int) -> Cells:
        cells = unknown_cells(end - start, self._channels)
        busy = np.zeros(cells.shape, np.bool_)
        while self._spans and self._spans[0][0] < end:
            first, last, cell, columns = heapq.heappop(self._spans)
            which = columns if len(columns) < self._channels else slice(None)
            if cell == BUSY:
                busy[first - start : last - start, which] = True
            else:
                cells[first - start : last - start, which] = IDLE
            self.paint(end, last, columns, cell)
        cells[busy] = BUSY
        return cells
