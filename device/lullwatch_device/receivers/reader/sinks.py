"""What a reader does with each block: at a fixed tuning, and during one visit of a scan."""

import math
import time
from dataclasses import dataclass

from lullwatch_device.receivers.reader.outbox import Outbox


@dataclass
class WantedSegment:
    """Set by the thread that hears the parent."""

    segment: int | None = 0
    """None once the reader is to end."""


class FixedSink:
    def __init__(self, outbox: Outbox) -> None:
        self.outbox = outbox
        """A driver with nothing to add may post to it directly."""
        self._follows_on = True

    def take(self, block: memoryview) -> bool:
        if self._follows_on:
            self.outbox.post(block, time.monotonic())
        self._follows_on = True
        return not self.outbox.is_closed

    def note_loss(self) -> None:
        """Drops a whole block as well, so that the loss is too long for the clock to miss."""
        self._follows_on = False


class VisitTimer:
    """Finds when the blocks of one visit were on the air.

    Starting a stream takes an unknown time, so only the blocks themselves can tell. None arrives
    before its last sample was heard, so the promptest one dates them all.
    """

    def __init__(self, block_s: float, buffers: int) -> None:
        self._block_s = block_s
        self._max_late_s = (buffers - 1) * block_s  # Any later, and the buffers have run out.
        self.restart()

    def restart(self) -> None:
        self._end_s = self._arrived_s = math.inf
        self._is_timed = False

    def end_s(self, arrived_s: float, duration_s: float) -> float | None:
        """When the last sample of this block was on the air, or None if that isn't clear yet."""
        if arrived_s - (self._end_s + duration_s) > self._max_late_s:
            self.restart()
        # Late blocks come in a rush, so one that was waited for has caught up.
        self._is_timed |= arrived_s - self._arrived_s > self._block_s / 2
        self._arrived_s = arrived_s
        self._end_s = min(self._end_s + duration_s, arrived_s)
        return self._end_s if self._is_timed else None


@dataclass
class VisitSink:
    outbox: Outbox
    wanted: WantedSegment
    timer: VisitTimer
    segment: int
    settled_s: float
    """Samples from before this may be of the last tuning."""
    sample_rate_hz: int
    sample_bytes: int
    has_ended: bool = False

    def take(self, block: memoryview) -> bool:
        arrived_s, samples = time.monotonic(), len(block) // self.sample_bytes
        end_s = self.timer.end_s(arrived_s, samples / self.sample_rate_hz)
        wanted = self.wanted.segment
        if (
            end_s is not None
            and (settled := int((end_s - self.settled_s) * self.sample_rate_hz)) > 0
        ):
            self.has_ended = wanted != self.segment
            kept = block[max(samples - settled, 0) * self.sample_bytes :]
            self.outbox.post(kept, arrived_s, arrived_s - end_s, self.segment, self.has_ended)
        return wanted is not None and not self.has_ended

    def note_loss(self) -> None:
        self.timer.restart()
