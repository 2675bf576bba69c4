"""The bridge's pure core: it queues an application's KISS frames, and lets the follower time them.

Times are milliseconds on any clock. Use a bridge from one thread at a time.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lullwatch_device.follower import steps
from lullwatch_device.follower.binding import QUEUE, Follower
from lullwatch_device.follower.kiss import meshcore
from lullwatch_device.follower.kiss.frames import KissReader, encode, is_packet
from lullwatch_device.follower.kiss.modem import Modem
from lullwatch_device.follower.kiss.settings import BridgeSettings
from lullwatch_device.follower.kiss.tally import Drop, Tally
from lullwatch_device.values.advice import OnAir, Order, Pin
from lullwatch_device.wire.sentences import AdviceLine, SentenceReader
from lullwatch_models.errors import InputError

MOST_WAITING = 256
LONGEST_SLEEP_MS = 1000
JITTER_MS = 3
"""The next line of advice may come this much later, before its frame, than recent ones did."""


@dataclass(frozen=True)
class Outputs:
    """The two that take bytes give False if they could not."""

    to_agent: Callable[[Order], None]
    to_modem: Callable[[bytes], bool]
    to_application: Callable[[bytes], bool]


class _Waiting(NamedTuple):
    kiss_frame: bytes
    deadline_ms: float


class Bridge:
    """Call `run` after any other call, and at the time that it gives."""

    def __init__(self, settings: BridgeSettings, outputs: Outputs, now_ms: float) -> None:
        self.tally = Tally()
        self._settings, self._outputs = settings, outputs
        self._modem = Modem(settings, self)
        self._follower = Follower(
            steps.Settings(
                packet_ms=math.ceil(settings.packet_ms),
                seed=settings.seed,
                channel=settings.channel,
                duty_permille=settings.duty_permille,
            ),
            int(now_ms),
        )
        self._from_application, self._from_modem = KissReader(), KissReader()
        self._sentences = SentenceReader()
        self._queue: deque[_Waiting] = deque()
        """The follower holds the lengths of those at its head, up to the first command."""
        self._is_head_counted = False
        self._advised_until_ms = -math.inf
        self._notice_ms = math.inf
        """How long before its frame a line of advice has lately come, at the least."""

    @property
    def is_empty(self) -> bool:
        return not self._queue

    def advise(self, lines: Sequence[tuple[bytes, float]]) -> None:
        """Takes the agent's lines, with the time at which each came."""
        for line, came_ms in lines:
            self._follower.feed(line, round(came_ms))
        match self._sentences.feed(lines[-1][0]) if lines else None:
            case [AdviceLine(start_ms=int(start_ms), frame_ms=int(frame_ms))]:
                self._advised_until_ms = lines[-1][1] + start_ms + frame_ms
                self._notice_ms = min(start_ms, self._notice_ms + 1)
            case [AdviceLine()]:
                self._advised_until_ms = -math.inf

    def from_application(self, data: bytes, now_ms: float) -> None:
        for kiss_frame in self._from_application.feed(data):
            if kiss_frame is None:
                self.tally.drop(Drop.MALFORMED)
            elif len(self._queue) == MOST_WAITING:
                self.tally.drop(Drop.QUEUE_FULL)
            else:
                self._queue.append(_Waiting(kiss_frame, now_ms + self._settings.deadline_ms))

    def application_left(self) -> None:
        self.tally.drop(Drop.MALFORMED, self._from_application.restart())

    def from_modem(self, data: bytes, now_ms: float) -> None:
        for kiss_frame in self._from_modem.feed(data):
            if kiss_frame is None:
                self.tally.drop(Drop.MALFORMED)
            elif self._modem.take(kiss_frame, now_ms):
                if self._outputs.to_application(encode(kiss_frame)):
                    self.tally.counts["received"] += is_packet(kiss_frame)
                else:
                    self.tally.drop(Drop.UNREAD, is_packet(kiss_frame))

    def modem_changed(self, is_plugged: bool, now_ms: float) -> None:
        if is_plugged:
            self._modem.plugged(now_ms)
        else:
            self.tally.drop(Drop.MALFORMED, self._from_modem.restart())
            self._modem.unplugged(now_ms)

    def close(self, now_ms: float) -> None:
        self.tally.drop(Drop.STOPPED, len(self._queue) - self._is_head_counted)
        self.tally.report(math.inf)
        self._modem.restore(now_ms)

    def run(self, now_ms: float) -> float:
        """Does what is due, and gives the time at which more may be."""
        self._modem.tend(now_ms)
        wake_ms = None
        while wake_ms is None:
            ready_ms = self._modem.ready_ms
            wake_ms = ready_ms if now_ms < ready_ms else self._step(now_ms)
        self.tally.report(now_ms)
        return min(wake_ms, self._modem.due_ms, now_ms + LONGEST_SLEEP_MS)

    def _step(self, now_ms: float) -> float | None:
        """None if another step may follow at once."""
        if self._queue and not is_packet(self._queue[0].kiss_frame):
            self._modem.command(self._queue.popleft().kiss_frame, now_ms)
            return None
        if not self._offer(now_ms):
            return None
        if self._queue:
            self._set_modem(self._queue[0], now_ms)
        match self._follower.next(int(now_ms)):
            case steps.Idle(ms):
                return int(now_ms) + ms
            case steps.Tell(line):
                # The modem tells the time on air itself, as that may grow.
                for order in self._sentences.feed(line):
                    if isinstance(order, Pin):
                        self._outputs.to_agent(order)
            case steps.Check():
                self._modem.check(now_ms)
            case steps.Send():
                self._modem.send(self._queue[0].kiss_frame, now_ms)
            case steps.Done():
                self._queue.popleft()
                self._is_head_counted = False
        return None

    def _offer(self, now_ms: float) -> bool:
        """Gives the follower the packets that it has room for. False if one had to be dropped."""
        while (place := self._follower.queued) < min(len(self._queue), QUEUE):
            packet, deadline_ms = self._queue[place]
            if not is_packet(packet):
                break
            if not self._is_taken(packet, deadline_ms - now_ms, now_ms):
                del self._queue[place]
                self.tally.drop(Drop.UNSENDABLE)
                return False
        return True

    def _is_taken(self, packet: bytes, left_ms: float, now_ms: float) -> bool:
        if self._modem.is_meshcore and not meshcore.can_send(packet):
            return False
        # The follower keeps a typical packet's time in hand for a retry, and we make none.
        patience_ms = int(left_ms + self._settings.packet_ms)
        length_ms = math.ceil(self._modem.air_ms(packet))
        try:
            return self._follower.offer(length_ms, patience_ms, int(now_ms))
        except InputError:
            return False

    def _set_modem(self, head: _Waiting, now_ms: float) -> None:
        # A packet must leave early by its time on the cable, but not before its advice has come.
        wire_ms = self._modem.wire_ms(encode(head.kiss_frame))
        turnaround_ms = min(wire_ms, self._notice_ms - JITTER_MS)
        can_wait = now_ms < min(self._advised_until_ms, head.deadline_ms)
        self._follower.set_modem(int(turnaround_ms), not (self._modem.is_meshcore and can_wait))

    # As the modem's `Owner`

    def write(self, data: bytes) -> bool:
        return self._outputs.to_modem(data)

    def on_air(self, duration_ms: float) -> None:
        self._outputs.to_agent(OnAir(duration_ms))

    def checked(self, clear: bool, now_ms: float) -> None:
        self._follower.checked(clear, int(now_ms))

    def sent(self, has_gone: bool, now_ms: float) -> None:
        self._follower.sent(steps.Outcome.UNCONFIRMED, int(now_ms))
        self._is_head_counted = True
        if has_gone:
            self.tally.counts["sent"] += 1
        else:
            self.tally.drop(Drop.FAILED)
