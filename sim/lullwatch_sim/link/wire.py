"""The agent at the far end of a serial line, in simulated time, with a dongle's delays."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from lullwatch_device.config.timing import PROCESSING_MS, TRANSIT_MS, Timing, tick_ms
from lullwatch_device.policy.advisor import Advisor
from lullwatch_device.values.advice import Order, Outgoing
from lullwatch_device.values.stream import Block
from lullwatch_device.wire.advice_lines import MOMENT_BYTES, TYPICAL_LINE_BYTES, AdviceLines, wire_s
from lullwatch_device.wire.sentences import SEQ_MODULUS, SentenceReader
from lullwatch_models.horizon import Horizon
from lullwatch_sim.link.air import Air

MOST_BLOCK_SLOTS = 2048
LONG_LINE_BYTES = TYPICAL_LINE_BYTES + MOMENT_BYTES


def dongle_horizon(timing: Timing, slot_ms: float, baud: int) -> Horizon:
    """The frame and lead of an agent on a dongle, unless the plan gives a lead of its own.

    That need only leave time for the line.
    """
    wired = replace(timing, line_ms=1000 * wire_s(TYPICAL_LINE_BYTES, baud))
    delay_s = (wired.tick_ms(slot_ms) + TRANSIT_MS) / 1000
    return wired.horizon(slot_ms, delay_s if timing.plan.lead_slots is None else 0.0)


class WiredAgent:
    def __init__(
        self, advisor: Advisor, air: Air, baud: int, phase: float, delay_ms: float = 0.0
    ) -> None:
        """`phase`, from 0 to 1, places the dongle's blocks of samples among the slots. Each line of
        advice arrives `delay_ms` later than the agent thinks.
        """
        recording = air.recording
        self._advisor, self._air, self._recording = advisor, air, recording
        self._baud, self._delay_ms = baud, delay_ms
        self._lines = AdviceLines(recording.band, advisor.horizon, baud)
        self._reader = SentenceReader()
        self._slot_ms = recording.band.slot_ms
        lead_ms = advisor.horizon.lead_slots * self._slot_ms
        self._tick_ms = tick_ms(lead_ms, self._wire_ms(TYPICAL_LINE_BYTES))
        self._phase = phase
        self._heard = 0
        self._next_due = advisor.horizon.due_range(0, advisor.horizon.frame_slots)[0]
        self._next_ready_ms = self._ready_ms(self._next_due)
        self._on_the_wire: deque[tuple[bytes, float]] = deque()
        self._wire_free_ms = -math.inf

    def tell(self, line: bytes, time_ms: float) -> None:
        """The radio starts to send a line."""
        for order in self._reader.feed(line):
            if isinstance(order, Order):
                self._advisor.obey(order, (time_ms + self._wire_ms(len(line))) / self._slot_ms)

    def lines_by(self, time_ms: float) -> Iterator[tuple[bytes, float]]:
        """The new lines that have reached the radio by this time, and when each ended."""
        end, slots = self._heard, len(self._recording.cells)
        while self._next_ready_ms <= time_ms and self._next_due <= slots:
            end = self._next_due
            self._next_due += self._advisor.horizon.frame_slots
            self._next_ready_ms = self._ready_ms(self._next_due)
        while self._heard < end:
            self._listen(min(end, self._heard + MOST_BLOCK_SLOTS))
        while self._on_the_wire and self._on_the_wire[0][1] <= time_ms:
            yield self._on_the_wire.popleft()

    def _wire_ms(self, size: int) -> float:
        return 1000 * wire_s(size, self._baud)

    def _ready_ms(self, heard_slots: int) -> float:
        """When the advice that these slots settle can leave the agent."""
        heard_ms, block_ms = heard_slots * self._slot_ms, self._tick_ms
        read_ms = block_ms * (math.ceil(heard_ms / block_ms - self._phase) + self._phase)
        # A lead too short for a dongle stands for a receiver that is quick enough for it.
        start_ms = heard_ms + self._advisor.horizon.lead_slots * self._slot_ms
        in_time_ms = start_ms - self._wire_ms(LONG_LINE_BYTES)
        return max(min(read_ms + TRANSIT_MS + PROCESSING_MS, in_time_ms), heard_ms)

    def _listen(self, end: int) -> None:
        rows, lead = slice(self._heard, end), self._advisor.horizon.lead_slots
        block = Block(self._heard, self._air.cells(rows), self._recording.status[rows])
        self._heard = end
        for advice in self._advisor.advise(block):
            seq = advice.slot // self._advisor.horizon.frame_slots % SEQ_MODULUS
            leaves_ms = max(self._ready_ms(advice.slot - lead), self._wire_free_ms)
            outgoing = Outgoing(seq, advice, advice.slot * self._slot_ms / 1000)
            if line := self._lines.line(outgoing, leaves_ms / 1000):
                self._wire_free_ms = leaves_ms + self._wire_ms(len(line))
                self._on_the_wire.append((line, self._wire_free_ms + self._delay_ms))
