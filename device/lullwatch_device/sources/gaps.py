"""The blocks that stand for time in which nothing was heard."""

from collections.abc import Iterator

from lullwatch_device.sources.base import Block
from lullwatch_models.occupancy import unknown_cells

GAP_BLOCK_SLOTS = 4096  # Bounds a block's size however long the gap.


def unknown_blocks(first_slot: int, end_slot: int, channels: int) -> Iterator[Block]:
    for slot in range(first_slot, end_slot, GAP_BLOCK_SLOTS):
        yield Block(slot, unknown_cells(min(GAP_BLOCK_SLOTS, end_slot - slot), channels))
