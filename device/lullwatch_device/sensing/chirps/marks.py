"""Lays packets on the energy detector's cells: at once as far as is known, and later in full."""

import math

import numpy as np

from lullwatch_device.values.chirps import MAX_LATE_MS, Correction
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Cells


class Marks:
    """A packet is taken to go on until it is known to have ended. Only idle cells change."""

    def __init__(self, channels: int, slot_ms: float) -> None:
        self._late_slots = math.ceil(MAX_LATE_MS / slot_ms)
        # For the latest slots: the cells with what is confirmed, and as they have been given out.
        self._recent = np.full((2, 4 * self._late_slots, channels), UNKNOWN, np.int8)
        self._rows = self._late_slots
        self._going_on: dict[int, dict[object, int]] = {}
        """By channel and packet, the slot up to which it is confirmed."""
        self.end_slot = 0

    def add(self, cells: Cells) -> None:
        """Takes the next slots, and marks in them the packets that go on."""
        self.end_slot += len(cells)
        late, kept = self._late_slots, cells[-self._late_slots :]
        if self._rows + len(kept) > self._recent.shape[1]:
            self._recent[:, :late] = self._recent[:, self._rows - late : self._rows]
            self._rows = late
        rows = slice(self._rows, self._rows + len(kept))
        self._rows = rows.stop
        self._recent[:, rows] = kept
        if self._going_on and cells.flags.writeable:  # A long gap is not, and has nothing idle.
            for channel in self._going_on:
                _mark(cells[:, channel])
            self._recent[1, rows] = kept

    def confirm(
        self, channel: int, packet: object, first_slot: int, end_slot: int, goes_on: bool
    ) -> Correction | None:
        """Takes a stretch found during the next slot, and returns what it changes before that."""
        packets = self._going_on.setdefault(channel, {})
        packets[packet] = end_slot
        if not goes_on:
            del packets[packet]
        if not packets:
            del self._going_on[channel]

        oldest = self.end_slot - self._late_slots
        sure, given = self._recent[:, self._rows - self._late_slots : self._rows, channel]
        _mark(sure[max(first_slot - oldest, 0) : max(end_slot - oldest, 0)])
        right = sure.copy()
        _mark(right[max(min(packets.values(), default=self.end_slot) - oldest, 0) :])
        wrong = np.flatnonzero(right != given)
        if not len(wrong):
            return None
        given[:] = right
        first = int(wrong[0])
        return Correction(self.end_slot + 1, channel, oldest + first, right[first : wrong[-1] + 1])

    def first_heard(self, channel: int, first_slot: int) -> int:
        """The first slot from there on that is not unknown, as those of a warm-up are."""
        back = min(max(self.end_slot - first_slot, 0), self._late_slots)
        heard = np.append(self._recent[0, self._rows - back : self._rows, channel] != UNKNOWN, True)
        return first_slot if heard[0] else self.end_slot - back + int(heard.argmax())


def _mark(cells: Cells) -> None:
    cells[cells == IDLE] = BUSY
