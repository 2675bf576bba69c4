"""Replays a trace: occupancy that was recorded as CSV."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path

import numpy as np

from lullwatch_device.formats.rows.reader import RowReader, SlotRows
from lullwatch_device.formats.rows.text_file import TextFile
from lullwatch_device.formats.trace.grid import RowSlots
from lullwatch_device.formats.trace.header import MAX_SLOT_MS, read_header
from lullwatch_device.formats.trace.rows import read_rows
from lullwatch_device.values.stream import Block, unknown_blocks
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import BUSY, Band, Cells, Ints, unknown_cells

UNIX_TIME_FROM_S = 10**9  # A first row this late is timed from 1970.
MULTIPLE_TOLERANCE = 1e-4  # A slot length typed to five digits is taken as exact.


class TraceSource(RowReader):
    """A `slot_ms` longer than the trace's own merges its slots."""

    def __init__(self, path: Path, *, slot_ms: float | None = None) -> None:
        self.text = TextFile(path)
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            header = read_header(self.text)
            batches = read_rows(self.text, header)
            first = next(batches, None)
            if first is None:
                raise InputError(f"{path} has a header but no rows.", "Record it again.")
            grid = RowSlots(self.text, first, header.slot_ms)
            self._merged_slots = _slots_to_merge(path, grid.slot_ms, slot_ms)
            self._placed = chain(
                [(grid.place(first), first.cells)],
                ((grid.place(rows), rows.cells) for rows in batches),
            )
            on_failure.pop_all()
        self.band = Band(header.channels_hz, round(grid.slot_ms * self._merged_slots, 12))
        self.frame_slots = header.frame_slots and math.ceil(header.frame_slots / self._merged_slots)
        self.start_time = _start_time(header.start_time, float(first.times_s[0]))
        self.caveat = header.caveat
        self.evidence = header.evidence

    def blocks(self) -> Iterator[Block]:
        blocks = super().blocks()
        return _merged(blocks, self._merged_slots) if self._merged_slots > 1 else blocks

    def rows(self) -> Iterator[SlotRows]:
        return self._placed


def _start_time(stated: datetime | None, first_s: float) -> datetime | None:
    """The first rows may have been cut away since the trace was recorded."""
    if first_s >= UNIX_TIME_FROM_S:
        return stated or datetime.fromtimestamp(first_s, UTC)
    try:
        return stated and stated + timedelta(seconds=first_s)
    except OverflowError:
        return None


def _slots_to_merge(path: Path, own_ms: float, wanted_ms: float | None) -> int:
    if wanted_ms is None:
        return 1
    count = round(wanted_ms / own_ms) if 0 < wanted_ms <= MAX_SLOT_MS else 0
    if count < 1 or not math.isclose(count * own_ms, wanted_ms, rel_tol=MULTIPLE_TOLERANCE):
        raise InputError(
            f"{path} has slots of {own_ms:g} ms, which can't be merged into {wanted_ms:g} ms.",
            f"Leave the slot length out, or give a whole multiple, such as {2 * own_ms:g} ms.",
        )
    return count


def _merged(blocks: Iterator[Block], count: int) -> Iterator[Block]:
    """Merges every `count` slots into one. Fewer than that at the end are dropped."""
    carried: Cells | None = None  # The merged slot that the last block left unfinished.
    for block in blocks:
        first, end = block.first_slot // count, block.end_slot // count
        if block.is_long_gap:  # Only the merged slots at its two ends can hold anything else.
            merged = unknown_cells(1 + (end > first), block.cells.shape[1])
        else:
            starts = np.arange(first * count, block.end_slot, count) - block.first_slot
            merged = _worst(block.cells, np.maximum(starts, 0))
        if carried is not None:
            merged[:1] = _worst(np.stack([carried, merged[0]]), np.zeros(1, np.int64))
        carried = merged[-1] if block.end_slot % count else None
        whole = merged[: min(end - first, 1) if block.is_long_gap else end - first]
        if len(whole):
            yield Block(first, whole)
        yield from unknown_blocks(first + len(whole), end, block.cells.shape[1])


def _worst(cells: Cells, starts: Ints) -> Cells:
    """For the rows from each of `starts` on: busy before unknown, and unknown before idle."""
    merged: Cells = np.minimum.reduceat(cells, starts)  # UNKNOWN is less than IDLE.
    merged[np.maximum.reduceat(cells, starts) == BUSY] = BUSY
    return merged
