"""The agent's tick: a block and the orders that have come go in, and advice and a snapshot out."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeAlias

import numpy as np

from lullwatch_device.policy.advisor import Advisor
from lullwatch_device.receivers.scanning.schedule import Schedule
from lullwatch_device.values.advice import Advice, Mode, Order, Outgoing
from lullwatch_device.values.snapshot import Snapshot
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import HEARTBEAT_S, Block
from lullwatch_device.wire.sentences import SEQ_MODULUS

MAX_SILENCE_S = 0.5
"""With no advice for this long, say why, so that trouble differs from a dead agent."""
SNAPSHOT_S = 1.0
"""Between two snapshots, unless the status changes or somebody asks."""
REMEMBERED_DELAYS = 2048
MOST_ASKERS = 16


class Output(Protocol):
    def send(self, batch: Sequence[Outgoing]) -> None: ...


Listener: TypeAlias = Callable[[Block], None]


class Agent:
    """It waits for nothing. Other threads may give it orders and jobs, and read `snapshot`."""

    def __init__(self, advisor: Advisor, schedule: Schedule | None = None) -> None:
        """A scanning source follows `schedule`, which this steers."""
        self.advisor = advisor
        self.outputs: list[Output] = []
        self.listeners: list[Listener] = []
        """Each is shown every block, as the advisor saw it, after its advice has gone out."""
        self.raw_listeners: list[Listener] = []
        """Likewise, but with our own transmissions still in it."""
        self.delays_s: deque[float] = deque(maxlen=REMEMBERED_DELAYS)
        """From the end of the last slot that advice used to the last byte of its line."""
        self.delay_count = 0
        self.has_advised = False
        self.keep_clear: Callable[[list[Advice]], list[Advice]] = lambda advice: advice
        """Forbids the frames that are booked."""
        self.line_s: float | None = 0.0
        """What a line adds to the latency. None if a port measures that for itself."""
        self._schedule = schedule
        self._slot_s = advisor.band.slot_ms / 1000
        self._jobs: deque[Callable[[], None]] = deque()
        self._askers: deque[threading.Event] = deque(maxlen=MOST_ASKERS)
        self._thread = threading.current_thread()
        self._origin_s: float | None = None
        self._end_slot = 0
        self._seq = 0
        self.latest = Advice(0, Status.WARMUP)
        self._frames: Counter[tuple[Mode, Status]] = Counter()
        self._late_frames = self._late_lines = 0  # Apart, since two threads count them.
        self._floor_dbfs = self._no_floor = np.full(len(advisor.band.channels_hz), np.nan)
        self._last_sent_s = self._snapshot_due_s = time.monotonic()
        self.snapshot = self._snapshot()

    def run(self, blocks: Iterable[Block]) -> None:
        self._thread = threading.current_thread()
        for block in blocks:
            while self._jobs:
                self._jobs.popleft()()
            self._origin_s, self._end_slot = block.origin_s, block.end_slot
            advice = self.keep_clear(self.advisor.advise(block))
            now_s = time.monotonic()
            self._send(block, advice, now_s)
            if self._schedule:
                self._schedule.follow(advice)
            if block.floor_dbfs is not None:
                self._floor_dbfs = block.floor_dbfs
            elif block.fault:  # A receiver that is gone has no floor.
                self._floor_dbfs = self._no_floor
            has_changed = self.latest.status != self.snapshot.latest.status
            if has_changed or self._askers or now_s >= self._snapshot_due_s:
                self._snapshot_due_s, self.snapshot = now_s + SNAPSHOT_S, self._snapshot()
                while self._askers:
                    self._askers.popleft().set()
            for listener in self.listeners:
                listener(self.advisor.heard)
            for listener in self.raw_listeners:
                listener(block)

    def call(self, job: Callable[[], None]) -> None:
        """From another thread: runs `job` in the agent's, between two blocks, and waits."""
        done = threading.Event()

        def run() -> None:
            job()
            self.snapshot = self._snapshot()
            done.set()

        self._jobs.append(run)
        done.wait()

    def fresh_snapshot(self) -> Snapshot:
        """Waits for the next tick, and so is not for the I/O loop. A stuck core gives its last."""
        if threading.current_thread() is self._thread:
            return self._snapshot()
        taken = threading.Event()
        self._askers.append(taken)
        taken.wait(2 * HEARTBEAT_S)
        return self.snapshot

    def keep_off_for_fleet(self, channel: int, duration_ms: float) -> None:
        """From any thread, and from now."""
        until_slot = self._slot_on_air() + duration_ms / 1000 / self._slot_s
        self._jobs.append(lambda: self.advisor.keep_off_for_fleet(channel, until_slot))

    def obey(self, order: Order) -> None:
        """Takes an order that arrived just now, from any thread."""
        self.advisor.obey(order, self._slot_on_air())

    def note_sent(self, outgoing: Outgoing, end_s: float | None) -> None:
        """From any thread: when this advice's line will end, or None if it was too late."""
        if end_s is None:
            self._late_lines += 1
        if outgoing.heard_s and outgoing.advice.status == Status.OK:
            self._note_delay((end_s or time.monotonic()) - outgoing.heard_s)

    def _note_delay(self, delay_s: float) -> None:
        self.delays_s.append(max(delay_s, 0))  # A paced source can run ahead of its own clock.
        self.delay_count += 1

    def _snapshot(self) -> Snapshot:
        advisor, link = self.advisor, self.advisor.link
        calibration, budget = advisor.calibration, advisor.policy.budget
        return Snapshot(
            band=advisor.band,
            horizon=advisor.horizon,
            latest=self.latest,
            frames=dict(self._frames),
            late_frames=self._late_frames + self._late_lines,
            delays_s=self.delays_s.copy(),
            floor_dbfs=self._floor_dbfs,
            busy_shares=calibration.duty.busy_shares(),
            skill=calibration.skill,
            fallback_channels=int(np.count_nonzero(calibration.fallbacks())),
            tr_limit=budget.limit,
            tr_hit_share=budget.hit_share,
            collision_budget=advisor.rules.collision_budget,
            orders=dict(link.orders),
            on_air_s=link.on_air_s,
            delivered=link.delivered,
            collisions=link.collisions,
            link=link.counts(),
            # With no advice the radio follows none, which says nothing of the gain.
            following=link.following if self.latest.status is Status.OK else None,
        )

    def _slot_on_air(self) -> float:
        origin_s = self._origin_s
        return self._end_slot if origin_s is None else (time.monotonic() - origin_s) / self._slot_s

    def _send(self, block: Block, advice: Sequence[Advice], now_s: float) -> None:
        batch = self._in_time(advice, block.origin_s, now_s)
        overdue = advice and now_s - self._last_sent_s > MAX_SILENCE_S
        if not batch and (block.fault or overdue):
            horizon = self.advisor.horizon
            due = horizon.due(block.end_slot, block.end_slot + horizon.frame_slots)
            notice = Advice(int(due[0]) + horizon.lead_slots, block.fault or Status.LATE)
            batch.append(Outgoing(self._seq % SEQ_MODULUS, notice, start_s=now_s))
            self._seq += 1
        if batch:
            self._last_sent_s, self.has_advised = now_s, True
            for output in self.outputs:
                output.send(batch)
            for outgoing in batch:
                self.latest = one = outgoing.advice
                self._frames[one.mode, one.status] += 1

    def _in_time(
        self, advice: Sequence[Advice], origin_s: float | None, now_s: float
    ) -> list[Outgoing]:
        """Numbers all of it, and gives that whose frame has not begun."""
        numbered = enumerate(advice, self._seq)
        self._seq += len(advice)
        if origin_s is None:
            return [Outgoing(seq % SEQ_MODULUS, one) for seq, one in numbered]
        batch, lead_s = [], self.advisor.horizon.lead_slots * self._slot_s
        for seq, one in numbered:
            start_s = origin_s + one.slot * self._slot_s
            if is_late := start_s <= now_s:
                self._late_frames += 1
            else:
                batch.append(Outgoing(seq % SEQ_MODULUS, one, start_s, start_s - lead_s))
            if (is_late or self.line_s is not None) and one.status == Status.OK:
                self._note_delay(now_s - start_s + lead_s + (self.line_s or 0))
        return batch
