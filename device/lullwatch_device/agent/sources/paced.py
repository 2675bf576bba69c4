"""Shapes a stream of blocks in time: ends it, or plays it against the clock."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from lullwatch_device.values.stream import Block
from lullwatch_models.horizon import Horizon

MAX_PIECE_MS = 100.0


def part(block: Block, first_slot: int, end_slot: int) -> Block:
    rows = slice(first_slot - block.first_slot, end_slot - block.first_slot)

    def is_due(slot: int) -> bool:
        return first_slot < min(max(slot, block.first_slot + 1), block.end_slot) <= end_slot

    return replace(
        block,
        chirps=block.chirps and tuple(one for one in block.chirps if is_due(one.end_slot)),
        corrections=tuple(one for one in block.corrections if is_due(one.known_slot)),
        first_slot=first_slot,
        cells=block.cells[rows],
        status=None if block.status is None else block.status[rows],
        truth=None if block.truth is None else block.truth[rows],
        levels_dbfs=None if block.levels_dbfs is None else block.levels_dbfs[rows],
    )


def ended(blocks: Iterable[Block], slot_ms: float, duration_s: float) -> Iterator[Block]:
    """The first `duration_s`. A live source that has gone silent is ended by the clock."""
    end_slot, started_s = round(duration_s * 1000 / slot_ms), time.monotonic()
    for block in blocks:
        if block.end_slot >= end_slot:
            yield part(block, block.first_slot, end_slot)
            return
        yield block
        if block.fault and time.monotonic() - (block.origin_s or started_s) > duration_s:
            return


def paced(
    blocks: Iterable[Block], slot_ms: float, horizon: Horizon, head_start_s: float
) -> Iterator[Block]:
    """Delivers the slots in real time, in pieces that end where advice falls due.

    Slots come `head_start_s` before their nominal time, so that any lead can be met.
    """
    started_s: float | None = None
    most_slots = max(int(MAX_PIECE_MS / slot_ms), 1)
    for block in blocks:
        started_s = started_s or time.monotonic() - block.first_slot * slot_ms / 1000
        first = block.first_slot
        while first < block.end_slot:
            due = int(horizon.due(first, first + horizon.frame_slots)[0])
            end = min(due, first + most_slots, block.end_slot)
            time.sleep(max(started_s + end * slot_ms / 1000 - time.monotonic(), 0))
            yield replace(part(block, first, end), origin_s=started_s + head_start_s)
            first = end
