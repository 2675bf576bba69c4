"""Holds blocks back until no correction can reach them, so that packets have their true times."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from lullwatch_device.values.chirps import MAX_LATE_MS, Correction
from lullwatch_device.values.stream import Block


class Hindsight:
    """For what is recorded or surveyed, never for advice. With no chirp detector, nothing waits."""

    def __init__(self, slot_ms: float) -> None:
        self.held: deque[Block] = deque()
        self._slot_ms, self._late_slots = slot_ms, 0

    def hear(self, block: Block) -> Iterator[Block]:
        """Gives the blocks that are now final."""
        held = self.held
        if block.chirps is not None:
            self._late_slots = math.ceil(MAX_LATE_MS / self._slot_ms) + 1
        held.append(replace(block, corrections=()) if block.corrections else block)
        for correction in block.corrections:
            _correct(held, correction)
        # When the samples stop, what is held is as good as it will get.
        while held and (block.fault or held[0].end_slot <= block.end_slot - self._late_slots):
            yield held.popleft()


def with_hindsight(blocks: Iterable[Block], slot_ms: float) -> Iterator[Block]:
    hindsight, source = Hindsight(slot_ms), iter(blocks)
    while True:
        try:
            block = next(source)
        except BaseException as ending:  # Ctrl-C or a fault must not lose the last second.
            yield from hindsight.held
            if isinstance(ending, StopIteration):
                return
            raise
        yield from hindsight.hear(block)


def _correct(held: deque[Block], correction: Correction) -> None:
    end_slot = correction.first_slot + len(correction.cells)
    for place, block in enumerate(list(held)):
        overlaps = correction.first_slot < block.end_slot and block.first_slot < end_slot
        if overlaps and not block.is_long_gap:
            held[place] = replace(block, cells=block.cells.copy())  # Others may hold it too.
            correction.apply(held[place].cells, block.first_slot)
