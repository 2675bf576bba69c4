"""Holds blocks back until no correction can reach them, so that packets have their true times."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from lullwatch_device.values.chirps import MAX_LATE_MS, Correction
from lullwatch_device.values.stream import Block
from lullwatch_models.occupancy import UNKNOWN


def with_hindsight(blocks: Iterable[Block], slot_ms: float) -> Iterator[Block]:
    """For what is recorded or surveyed, never for advice. With no chirp detector, nothing waits."""
    late_slots = 0
    held: deque[Block] = deque()
    for block in blocks:
        if block.chirps is not None:
            late_slots = math.ceil(MAX_LATE_MS / slot_ms)
        held.append(replace(block, corrections=()) if block.corrections else block)
        for correction in block.corrections:
            _correct(held, correction)
        # When the samples stop, what is held is as good as it will get.
        while held and (block.fault or held[0].end_slot <= block.end_slot - late_slots):
            yield held.popleft()
    yield from held


def _correct(held: deque[Block], correction: Correction) -> None:
    start = correction.first_slot
    for place, block in enumerate(list(held)):
        first, end = (
            max(start, block.first_slot),
            min(start + len(correction.cells), block.end_slot),
        )
        if first < end and not block.is_long_gap:
            cells = block.cells.copy()  # Others may hold the block too.
            wrong = cells[first - block.first_slot : end - block.first_slot, correction.channel]
            known = wrong != UNKNOWN
            wrong[known] = correction.cells[first - start : end - start][known]
            held[place] = replace(block, cells=cells)
