"""A whole source held in memory, so that several forecasters can be run over it."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from lullwatch_device.values.chirps import Correction
from lullwatch_device.values.stream import LONG_GAP_SLOTS, Block, unknown_blocks
from lullwatch_models.errors import InputError
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band, Cells, Ints, unknown_cells

MAX_CELLS = 60_000_000
"""An hour of 16 channels at 1 ms."""


@dataclass(frozen=True)
class Recording:
    band: Band
    cells: Cells
    status: NDArray[np.uint8]
    truth: Cells | None
    cuts: tuple[tuple[int, int], ...] = ()
    """For each long gap whose middle is not held: the row that follows it, and its slots."""
    corrections: tuple[Correction, ...] = ()
    """What the chirp detector found out late. `cells` are as they were known at the time."""
    corrected: Cells | None = None

    @property
    def labels(self) -> Cells:
        """What forecasts are scored against."""
        return next(one for one in (self.truth, self.corrected, self.cells) if one is not None)

    @property
    def duration_s(self) -> float:
        return (len(self.cells) + sum(slots for _, slots in self.cuts)) * self.band.slot_ms / 1000

    def source_slots(self, rows: Ints) -> Ints:
        cut_rows, cut_slots = np.array([(0, 0), *self.cuts], dtype=np.int64).T
        slots: Ints = rows + cut_slots.cumsum()[np.searchsorted(cut_rows, rows, side="right") - 1]
        return slots

    def blocks(self, slots: int) -> Iterator[Block]:
        """Numbered as in the source. What was cut comes back as a long gap."""
        row = skipped = given = 0
        for end, cut in (*self.cuts, (len(self.cells), 0)):
            for first in range(row, end, slots):
                rows = slice(first, min(first + slots, end))
                block = Block(first + skipped, self.cells[rows], self.status[rows])
                due = bisect_right(self.corrections, block.end_slot, key=attrgetter("known_slot"))
                block.corrections, given = self.corrections[given:due], due
                yield block
            yield from unknown_blocks(end + skipped, end + skipped + cut, self.cells.shape[1])
            row, skipped = end, skipped + cut


def hold(band: Band, blocks: Iterable[Block], cut_for: Horizon | None = None) -> Recording:
    """With `cut_for`, only the ends of a long gap are held: all that such frames can reach."""
    channels, rows = len(band.channels_hz), 0
    cells, status, truth = [unknown_cells(0, channels)], [np.zeros(0, dtype=np.uint8)], []
    cuts: list[tuple[int, int]] = []
    late: list[tuple[Correction, int]] = []
    for block in blocks:
        count = len(block.cells)
        late += ((one, block.first_slot - rows) for one in block.corrections)
        if cut_for and block.is_long_gap:
            edge = cut_for.lead_slots + cut_for.frame_slots
            cut = (count - 2 * edge) // cut_for.frame_slots * cut_for.frame_slots
            if cut >= LONG_GAP_SLOTS:
                cuts.append((rows + edge, cut))
                count -= cut
        rows += count
        if rows * channels > MAX_CELLS:
            most_s = int(MAX_CELLS / channels * band.slot_ms / 1000)
            raise InputError(
                f"The source is over the limit of {MAX_CELLS:,} slots × channels.",
                f"Take its first part with `--duration {most_s}`.",
            )
        cells.append(block.cells[:count])
        status.append(np.zeros(count, np.uint8) if block.status is None else block.status[:count])
        if block.truth is not None:
            truth.append(block.truth)
    known_truth = np.concatenate(truth).astype(np.int8) if truth else None
    heard, corrections = np.concatenate(cells), tuple(one for one, _ in late)
    corrected = heard.copy() if late else heard
    for one, slots_cut in late:
        one.apply(corrected, slots_cut)
    held = Recording(band, heard, np.concatenate(status), known_truth, tuple(cuts))
    return replace(held, corrections=corrections, corrected=corrected) if late else held
