"""The slots that have been heard, and that the policy has not learnt from yet."""

import numpy as np

from lullwatch_models.occupancy import UNKNOWN, Cells, unknown_cells

OVERLAP_SLOTS = 3
"""A slot is judged by those before it, so each stretch starts with the end of the last."""


class UnreviewedSlots:
    def __init__(self, channels: int, first_slot: int = 0) -> None:
        self.first_slot = first_slot
        self._parts = [unknown_cells(OVERLAP_SLOTS, channels)]
        self._amendments: list[tuple[int, int, Cells]] = []

    def add(self, cells: Cells) -> None:
        self._parts.append(cells)

    def amend(self, channel: int, first_slot: int, cells: Cells) -> None:
        """Corrects one channel's slots among those added, as far as they have not been taken."""
        taken = max(self.first_slot - first_slot, 0)
        self._amendments.append((channel, first_slot + taken, cells[taken:]))

    def take(self, end_slot: int) -> Cells:
        """From `OVERLAP_SLOTS` before `first_slot` up to `end_slot`, which becomes the first."""
        cells = np.concatenate(self._parts)
        for channel, first_slot, known in self._amendments:
            kept = cells[OVERLAP_SLOTS + first_slot - self.first_slot :, channel][: len(known)]
            np.copyto(kept, known, where=known != UNKNOWN)
        self._amendments.clear()
        count, self.first_slot = end_slot - self.first_slot, end_slot
        self._parts = [cells[count:]]
        return cells[: OVERLAP_SLOTS + count]
