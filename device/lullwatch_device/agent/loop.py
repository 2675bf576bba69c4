"""The agent's loop: where the pure advisor meets the clock, the radio's orders and the outputs."""

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from queue import SimpleQueue
from typing import Protocol, TypeAlias

from lullwatch_device.agent.latency import Latency
from lullwatch_device.policy.advisor import Advisor
from lullwatch_device.receivers.scanning.schedule import Schedule
from lullwatch_device.values.advice import Advice, Order, Outgoing
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from lullwatch_device.wire.sentences import SEQ_MODULUS

MAX_SILENCE_S = 0.5
"""With no advice for this long, say why, so that trouble differs from a dead agent."""


class Output(Protocol):
    def send(self, batch: Sequence[Outgoing]) -> None: ...


Listener: TypeAlias = Callable[[Block], None]


class Agent:
    def __init__(self, advisor: Advisor, schedule: Schedule | None = None) -> None:
        """A scanning source follows `schedule`, which this steers."""
        self.advisor = advisor
        self.outputs: list[Output] = []
        self.listeners: list[Listener] = []
        """Each is shown every block, as the advisor saw it, after its advice has gone out."""
        self.latency = Latency()
        self.late_frames = 0
        self.has_advised = False
        self.line_s: float | None = 0.0
        """What a line adds to the latency. None if a port measures that for itself."""
        self._schedule = schedule
        self._slot_s = advisor.band.slot_ms / 1000
        self._jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._origin_s: float | None = None
        self._end_slot = 0
        self._seq = 0
        self._last_sent_s = time.monotonic()

    def run(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            while not self._jobs.empty():
                self._jobs.get()()
            self._origin_s, self._end_slot = block.origin_s, block.end_slot
            advice = self.advisor.advise(block)
            self._send(block, advice)
            if self._schedule:
                self._schedule.follow(advice)
            for listener in self.listeners:
                listener(self.advisor.heard)

    def call(self, job: Callable[[], None]) -> None:
        """From another thread: runs `job` in the agent's, between two blocks, and waits."""
        done = threading.Event()
        self._jobs.put(job)
        self._jobs.put(done.set)
        done.wait()

    def obey(self, order: Order) -> None:
        """Takes an order that arrived just now, from any thread."""
        self.advisor.obey(order, self._slot_on_air())

    def note_sent(self, outgoing: Outgoing, end_s: float | None) -> None:
        """From a port's thread: when this advice's line will end, or None if it was too late."""
        if end_s is None:
            self.late_frames += 1
        if outgoing.heard_s and outgoing.advice.status == Status.OK:
            self.latency.note((end_s or time.monotonic()) - outgoing.heard_s)

    def _slot_on_air(self) -> float:
        origin_s = self._origin_s
        return self._end_slot if origin_s is None else (time.monotonic() - origin_s) / self._slot_s

    def _send(self, block: Block, advice: Sequence[Advice]) -> None:
        now_s = time.monotonic()
        batch = []
        for one in advice:
            outgoing = self._numbered(one, block.origin_s)
            if self._in_time(outgoing, now_s):
                batch.append(outgoing)

        overdue = advice and now_s - self._last_sent_s > MAX_SILENCE_S
        if not batch and (block.fault or overdue):
            horizon = self.advisor.horizon
            due = horizon.due(block.end_slot, block.end_slot + horizon.frame_slots)
            notice = Advice(int(due[0]) + horizon.lead_slots, block.fault or Status.LATE)
            batch.append(Outgoing(self._numbered(notice, None).seq, notice, start_s=now_s))
        if batch:
            self._last_sent_s, self.has_advised = now_s, True
            for output in self.outputs:
                output.send(batch)

    def _numbered(self, advice: Advice, origin_s: float | None) -> Outgoing:
        seq, self._seq = self._seq, (self._seq + 1) % SEQ_MODULUS
        if origin_s is None:
            return Outgoing(seq, advice)
        start_s = origin_s + advice.slot * self._slot_s
        return Outgoing(
            seq, advice, start_s, start_s - self.advisor.horizon.lead_slots * self._slot_s
        )

    def _in_time(self, outgoing: Outgoing, now_s: float) -> bool:
        if outgoing.start_s is None or outgoing.heard_s is None:
            return True
        late = outgoing.start_s <= now_s
        self.late_frames += late
        if outgoing.advice.status == Status.OK and (late or self.line_s is not None):
            self.latency.note(now_s - outgoing.heard_s + (self.line_s or 0))
        return not late
