"""Holds blocks back until no correction can reach them, so that packets have their true times."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from lullwatch_device.values.chirps import MAX_LATE_MS, Correction
from lullwatch_device.values.stream import Block


def with_hindsight(blocks: Iterable[Block], slot_ms: float) -> Iterator[Block]:
    """For what is recorded or surveyed, never for advice. With no chirp detector, nothing waits."""
    late_slots = 0
    held: deque[Block] = deque()
    source = iter(blocks)
    while True:
        try:
            block = next(source)
        except BaseException as ending:  # Ctrl-C or a fault must not lose the last second.
            yield from held
            if isinstance(ending, StopIteration):
                return
            raise
        if block.chirps is not None:
            late_slots = math.ceil(MAX_LATE_MS / slot_ms) + 1
        held.append(replace(block, corrections=()) if block.corrections else block)
        for correction in block.corrections:
            _correct(held, correction)
        # When the samples stop, what is held is as good as it will get.
        while held and (block.fault or held[0].end_slot <= block.end_slot - late_slots):
            yield held.popleft()


def _correct(held: deque[Block], correction: Correction) -> None:
    end_slot = correction.first_slot + len(correction.cells)
    for place, block in enumerate(list(held)):
        overlaps = correction.first_slot < block.end_slot and block.first_slot < end_slot
        if overlaps and not block.is_long_gap:
            held[place] = replace(block, cells=block.cells.copy())  # Others may hold it too.
            correction.apply(held[place].cells, block.first_slot)
