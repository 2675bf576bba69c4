"""What our own transmissions hide from the agent. They clip its receiver on every channel."""

import math
from dataclasses import replace

import numpy as np

from lullwatch_device.values.stream import Block
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Cells, Flags

GUARD_MS = 5.0
"""On either side of our own transmission: the line's time, and the error in the sample clock."""


def guarded(slot: float, duration_ms: float, slot_ms: float) -> tuple[int, int]:
    """The first and the end of the slots hidden by a transmission that begins at time `slot`."""
    first, end = slot - GUARD_MS / slot_ms, slot + (duration_ms + GUARD_MS) / slot_ms
    return math.floor(first + 1e-6), math.ceil(end - 1e-6)


def implied_cells(slots: int, delivered: bool) -> Cells:
    """`(slots,)`: our best guess at the channel under an exchange, given how it went."""
    cells = np.full(slots, IDLE, dtype=np.int8)
    if not delivered:
        middle = slots // 2
        cells[max(middle - 1, 0) : middle + 2] = BUSY  # A lone slot would pass for a false alarm.
    return cells


def without(block: Block, ours: Flags) -> Block:
    """The block with the slots in `ours` made unknown, and blamed on nothing."""
    cells = block.cells.copy()
    cells[ours] = UNKNOWN
    status = None if block.status is None else block.status * ~ours
    return replace(block, cells=cells, status=status)
