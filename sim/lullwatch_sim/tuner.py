"""A simulated receiver that hears one segment at a time, and takes a while to retune."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lullwatch_device.agent.sources.paced import part
from lullwatch_device.receivers.scanning.schedule import Schedule
from lullwatch_device.values.stream import Block, IqSource, Samples, Source, Visit
from lullwatch_models.occupancy import unknown_cells


def scan(blocks: Iterable[Block], schedule: Schedule) -> Iterator[Block]:
    """What one tuner hears of `blocks`. Each piece ends where the schedule decides."""
    settled_slot = 0
    for block in blocks:
        end = block.first_slot
        while end < block.end_slot:
            segment, start, first = schedule.segment, end, max(end, settled_slot)
            end = min(first + schedule.slots_left, block.end_slot)
            piece = part(block, start, end)
            heard = np.s_[first - start :, schedule.segments[segment].columns]
            cells = unknown_cells(*piece.cells.shape)
            cells[heard] = piece.cells[heard]
            yield replace(piece, cells=cells)
            if first < end:
                schedule.heard(segment, first, end)
            if schedule.segment != segment:
                settled_slot = end + schedule.pace.retune_slots


class ScannedSim:
    """A `Source`: the occupancy of `whole`, as far as one tuner hears it."""

    def __init__(self, whole: Source, schedule: Schedule) -> None:
        self._whole = whole
        self._schedule = schedule
        self.band, self.duration_s = whole.band, whole.duration_s
        self.close = whole.close

    def blocks(self) -> Iterator[Block]:
        return scan(self._whole.blocks(), self._schedule)


class SimulatedTuner:
    """A `Tuner` over one stream for each segment, all cut alike.

    For `retune_ms` after a move, it delivers the old segment's samples under the new one's name.
    """

    delay_s = duration_s = None

    def __init__(self, streams: Sequence[IqSource], retune_ms: float) -> None:
        self.capture = streams[0].capture
        self._streams = streams
        self._retune_samples = round(retune_ms / 1000 * self.capture.sample_rate_hz)
        self._wanted = 0

    def tune_to(self, segment: int) -> None:
        self._wanted = segment

    def samples(self) -> Iterator[Samples]:
        segment = left = settled_sample = 0
        for runs in zip(*(stream.samples() for stream in self._streams), strict=False):
            first, wanted = runs[segment].first_sample, self._wanted
            stale = max(settled_sample - first, 0)
            iq = np.concatenate([runs[left].iq[:stale], runs[segment].iq[stale:]])
            yield Samples(first, iq, visit=Visit(segment, ends=wanted != segment))
            if wanted != segment:
                segment, left = wanted, segment
                settled_sample = first + len(iq) + self._retune_samples

    def close(self) -> None:
        for stream in self._streams:
            stream.close()
