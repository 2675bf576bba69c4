"""The one reader of timed rows. A format says what its rows hold, and this makes the blocks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias

import numpy as np

from lullwatch_device.config.channels import Channels
from lullwatch_device.formats.rows.text_file import TextFile
from lullwatch_device.values.stream import LONG_GAP_SLOTS, Block, Evidence, unknown_blocks
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import Band, Cells, Ints, unknown_cells

BLOCK_SLOTS = 4096  # Bounds a block's size however many rows are missing.
MAX_JUMP_SLOTS = 10_000_000  # Hours of outage pass; a mistyped time does not become days of work.
CORRECT_THE_TIME = "Correct it, or split the file there."

SlotRows: TypeAlias = tuple[Ints, Cells]
"""Rising slots, `(rows,)`, and their cells, `(rows, channels)`. There is at least one row."""


class RowReader(ABC):
    """A `Source`. Slots that have no row are unknown."""

    text: TextFile
    band: Band
    channels: Channels | None = None
    """None if the file does not say how wide they are."""
    duration_s: float | None = None
    start_time: datetime | None = None
    frame_slots: int | None = None
    caveat: str | None = None
    evidence = Evidence.LOSS

    @abstractmethod
    def rows(self) -> Iterator[SlotRows]: ...

    def blocks(self) -> Iterator[Block]:
        next_slot = 0
        for slots, cells in self.rows():
            end_slot = int(slots[-1]) + 1
            if end_slot - next_slot == len(slots):
                yield Block(next_slot, cells)
            else:
                yield from _with_gaps(next_slot, slots, cells)
            next_slot = end_slot

    def close(self) -> None:
        self.text.close()


def runs_backwards(path: Path) -> InputError:
    return InputError(f"The times in {path} run backwards.", "Sort it with the oldest first.")


def _with_gaps(start: int, slots: Ints, cells: Cells) -> Iterator[Block]:
    after_gaps = np.flatnonzero(np.diff(slots) > LONG_GAP_SLOTS) + 1
    for first, last in pairwise([0, *after_gaps.tolist(), len(slots)]):
        # A row that comes by itself, as a sweep does, keeps a block to itself.
        if slots[first] - start >= LONG_GAP_SLOTS or len(slots) == 1:
            yield from unknown_blocks(start, int(slots[first]), cells.shape[1])
            start = int(slots[first])
        while start <= slots[last - 1]:
            end = min(start + BLOCK_SLOTS, int(slots[last - 1]) + 1)
            inside = slice(*np.searchsorted(slots, [start, end]))
            run = unknown_cells(end - start, cells.shape[1])
            run[slots[inside] - start] = cells[inside]
            yield Block(start, run)
            start = end
