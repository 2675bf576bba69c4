"""The bridge: a cable between an application and its modem, which only delays packets.

It has no I/O and no clock. Times are milliseconds on any clock. Use it from one thread at a time.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from lullwatch_device.follower import steps
from lullwatch_device.follower.binding import QUEUE, Follower
from lullwatch_device.follower.kiss.counts import Drop, FrameCounts
from lullwatch_device.follower.kiss.frames import KissReader, Piece
from lullwatch_device.follower.kiss.makes import ModemReport, Purpose
from lullwatch_device.follower.kiss.modem import Ending, Modem, Phase
from lullwatch_device.follower.kiss.roll_call import RollCall
from lullwatch_device.follower.kiss.settings import BridgeSettings
from lullwatch_device.values.advice import OnAir, Order, Summary
from lullwatch_device.wire.sentences import AdviceLine, SentenceReader
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import BUSY, IDLE, Cells

MOST_WAITING = 256
MOST_TRIES = 4
"""For a packet that the modem refuses."""
LONGEST_SLEEP_MS = 1000
JITTER_MS = 3
"""The next line of advice may come this much later, before its frame, than recent ones did."""
CABLE_AHEAD_MS = 100
"""No more than this is written ahead of the cable, so that a flood is dropped here, and counted."""
CHECK_SHARE = 0.25
TRIM_MS = 2
"""Off each end of a start that is in doubt. The agent adds margins, and asking for all of both
would pass over a gap that just holds the packet."""
CUT_SHORT_MS = 1000
"""A modem that falls silent for this long within a KISS frame has restarted."""


@dataclass(frozen=True)
class BridgeOutputs:
    to_agent: Callable[[Order], object]
    to_modem: Callable[[bytes], object]
    is_flushed: Callable[[], bool]
    """Whether the modem has had all that was written."""
    to_application: Callable[[bytes, bool], object]
    """With whether it is a packet, which is then to be counted as received or unread."""
    may_spend: Callable[[int], bool] = lambda length_ms: True
    """Whether so much more time on the air would be remembered over a restart."""
    spend: Callable[[int], object] = lambda length_ms: None


class _Waiting(NamedTuple):
    piece: Piece
    came_ms: float


class Bridge:
    """Call `run` after any other call, and at the time that it gives."""

    def __init__(
        self, settings: BridgeSettings, outputs: BridgeOutputs, counts: FrameCounts, now_ms: float
    ) -> None:
        self._settings, self._outputs, self._counts = settings, outputs, counts
        self._modem = Modem(settings, self)
        self._roll_call = RollCall()
        self._written_ms = -math.inf
        self.follower = Follower(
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
        self._inbox: deque[_Waiting] = deque()
        """What the application wrote while the modem was deaf, or behind the end of KISS mode."""
        self._packets: deque[_Waiting] = deque()
        self._offered_ms: list[int] = []
        """The lengths that the follower has of the first of those."""
        self._could_wait = False
        self._exchange_ms: int | None = None
        """From the follower's moment to the first packet's end: the gap for the agent to find."""
        self._tries = 0
        self._unflushed = 0
        """Packets for other ports that the modem may not have yet."""
        self._is_at_rest = True
        """The follower has not begun an exchange, and has said that the last is done."""
        self._cut_short_ms = math.inf
        self._advised_until_ms = -math.inf
        self._notice_ms = math.inf
        """How long before its frame a line of advice has lately come, at the least."""

    @property
    def waiting(self) -> int:
        """How many KISS frames and runs of text have been accepted, and not yet accounted for."""
        return len(self._inbox) + len(self._packets) + self._unflushed

    @property
    def wants_slots(self) -> bool:
        """Whether to call `hear`. Any thread may ask."""
        modem = self._modem
        return modem.meter.is_listening or modem.phase is Phase.SENDING or bool(self._roll_call)

    def hear(self, cells: Cells, first_ms: float, slot_ms: float, now_ms: float) -> None:
        """Takes the channel's next slots from a receiver, with our own packets still in them."""
        self._modem.meter.hear(cells == BUSY, first_ms, slot_ms)
        if self._roll_call.hear(cells == IDLE, first_ms, slot_ms):
            self._modem.meter.forget()  # In case it is the receiver that no longer hears us.
            self._modem.restarted(now_ms)

    def advise(self, lines: Sequence[tuple[bytes, float]]) -> None:
        """Takes the agent's lines, with the time at which each came."""
        for line, came_ms in lines:
            self.follower.feed(line, round(came_ms))
        match self._sentences.feed(lines[-1][0]) if lines else None:
            case [AdviceLine(start_ms=int(start_ms), frame_ms=int(frame_ms))]:
                self._advised_until_ms = lines[-1][1] + start_ms + frame_ms
                self._notice_ms = min(start_ms, self._notice_ms + 1)
            case [AdviceLine()]:
                self._advised_until_ms = -math.inf

    def from_application(self, data: bytes, now_ms: float, has_seam: bool = False) -> None:
        """`has_seam` says that one application left and another began, somewhere in `data`."""
        self._accept(self._from_application.feed(data, has_seam), now_ms)

    def application_left(self, now_ms: float) -> None:
        self._accept(self._from_application.restart(), now_ms)

    def from_modem(self, data: bytes, now_ms: float) -> None:
        self._cut_short_ms = now_ms + CUT_SHORT_MS
        self._deliver(self._from_modem.feed(data), now_ms)

    def modem_changed(self, is_plugged: bool, now_ms: float) -> None:
        if is_plugged:
            self._modem.plugged(now_ms)
        else:
            self._deliver(self._from_modem.restart(keeps_noise=True), now_ms)
            self._counts.drop(Drop.FAILED, self._unflushed)
            self._unflushed = 0
            self._modem.unplugged(now_ms)

    def close(self, now_ms: float) -> None:
        self.application_left(now_ms)
        self._count_flushed()
        self._modem.close(now_ms)
        self._roll_call.give_up(math.inf)
        self._counts.drop(Drop.STOPPED, self.waiting)
        self._inbox.clear()
        self._packets.clear()
        self._unflushed = 0

    def run(self, now_ms: float) -> float:
        """Does what is due, and gives the time at which more may be."""
        if now_ms >= self._cut_short_ms and self._from_modem.is_within_frame:
            self._deliver(self._from_modem.restart(keeps_noise=True), now_ms)
        wake_ms = None
        while wake_ms is None:
            self._modem.tend(now_ms)
            self._sort(now_ms)
            wake_ms = self._step(now_ms)
        self._count_flushed()
        self._roll_call.give_up(now_ms)
        if self._unflushed or (self._inbox and self._modem.is_listening):
            wake_ms = min(wake_ms, now_ms + CABLE_AHEAD_MS / 2)
        self._counts.report(now_ms)
        return min(wake_ms, self._modem.due_ms, now_ms + LONGEST_SLEEP_MS)

    # All but our own packets passes at once

    def _accept(self, pieces: list[Piece | None], now_ms: float) -> None:
        for piece in pieces:
            if piece is None:
                self._counts.drop(Drop.MALFORMED)
                continue
            # A queue that the duty limit has filled must not keep a command out.
            queued = len(self._packets) if self._purpose(piece) is Purpose.PACKET else 0
            if len(self._inbox) + queued >= MOST_WAITING:
                self._counts.drop(Drop.QUEUE_FULL)
            else:
                self._inbox.append(_Waiting(piece, now_ms))
                self._sort(now_ms)

    def _purpose(self, piece: Piece) -> Purpose:
        make = self._modem.setup.make
        return make.purpose(piece.kiss_frame) if piece.kiss_frame else Purpose.OTHER

    def _sort(self, now_ms: float) -> None:
        modem = self._modem
        while self._inbox and modem.is_listening:
            match purpose := self._purpose(piece := self._inbox[0].piece):
                case Purpose.PACKET:
                    self._packets.append(self._inbox[0])
                case Purpose.UNSENDABLE:
                    self._counts.drop(Drop.UNSENDABLE)
                case Purpose.RETURN if self._packets:
                    return  # They would go to the command line.
                case _ if modem.wire_free_ms > now_ms + CABLE_AHEAD_MS:
                    return
                case _:
                    self._unflushed += purpose is Purpose.OTHER_PACKET
                    modem.pass_on(piece, purpose, now_ms)
            self._inbox.popleft()

    def _count_flushed(self) -> None:
        if self._unflushed and self._outputs.is_flushed():
            self._counts.sent(self._unflushed)
            self._unflushed = 0

    def _deliver(self, pieces: list[Piece | None], now_ms: float) -> None:
        for piece in pieces:
            if piece is None:
                self._counts.drop(Drop.MALFORMED)
            elif report := self._modem.take(piece, now_ms):
                is_packet = report in (ModemReport.PACKET, ModemReport.OTHER_PACKET)
                self._outputs.to_application(piece.raw, is_packet)

    # The follower times our packets

    def _step(self, now_ms: float) -> float | None:
        """None if another step may follow at once."""
        if self._is_at_rest and self._packets:
            self._modem.prepare(now_ms)
            if now_ms < self._modem.ready_ms:
                return self._modem.ready_ms
            if not self._offer(now_ms):
                return None
            if not self._outputs.may_spend(self._offered_ms[0]):
                return now_ms + JITTER_MS
        match self.follower.next(int(now_ms)):
            case steps.Idle(ms):
                self._is_at_rest = self._modem.phase not in (Phase.CHECKING, Phase.SENDING)
                return min(int(now_ms) + ms, self._last_chance_ms(now_ms))
            case steps.Tell(line):
                # The time on air may grow, and a packet that is offered afresh was not missed.
                for order in self._sentences.feed(line):
                    if isinstance(order, Order) and not isinstance(order, OnAir | Summary):
                        self._outputs.to_agent(order)
            case steps.Check():
                self._is_at_rest = False
                self._modem.check(now_ms)
            case steps.Send(length_ms):
                self._is_at_rest = False
                self._outputs.spend(length_ms)
                self._written_ms = now_ms
                self._modem.send(self._packets[0].piece.kiss_frame, now_ms)
            case steps.Done():
                self._is_at_rest = True
                del self._offered_ms[0]
        return None

    def _span_ms(self, packet: _Waiting) -> tuple[int, int]:
        """How long after the follower's step the packet may begin, and for how long it may last."""
        start_ms, end_ms = self._modem.delays(packet.piece.kiss_frame)
        check_ms, trim_ms = self._modem.check_ms, min(TRIM_MS, (end_ms - start_ms) / 10)
        start_ms, end_ms = start_ms + trim_ms, end_ms - trim_ms
        # A packet must leave early by its delay, but not before its advice has come.
        turnaround_ms = min(start_ms + check_ms, self._notice_ms - JITTER_MS)
        turnaround_ms = round(min(max(turnaround_ms, 0), steps.LONGEST_TURNAROUND_MS))
        over_ms = check_ms + end_ms + self._modem.setup.air_ms(packet.piece.kiss_frame)
        return turnaround_ms, max(round(over_ms) - turnaround_ms, 1)

    def _last_chance_ms(self, now_ms: float) -> float:
        """When the first packet must be handed over, to meet its deadline. Infinite once past."""
        if not self._packets:
            return math.inf
        head = self._packets[0]
        last_ms = head.came_ms + self._modem.setup.deadline_ms - sum(self._span_ms(head))
        return last_ms if now_ms < last_ms else math.inf

    def _offer(self, now_ms: float) -> bool:
        """Keeps the follower's queue as ours is. False if it had to drop a packet."""
        turnaround_ms, length_ms = self._span_ms(self._packets[0])
        can_wait = now_ms < self._advised_until_ms and self._last_chance_ms(now_ms) < math.inf
        # Offering afresh also ends a backoff, which could outlast the deadline.
        is_changed = self._offered_ms and abs(self._offered_ms[0] - length_ms) > JITTER_MS
        if is_changed or can_wait != self._could_wait:
            while self.follower.drop():
                del self._offered_ms[0]
        self._could_wait = can_wait
        # A check must fall in the gap too. If that takes too much of it, the modem's own will do.
        is_quick = turnaround_ms <= length_ms * CHECK_SHARE
        we_check = can_wait and is_quick and self._modem.setup.make.channel_check is not None
        self._exchange_ms = length_ms + turnaround_ms * we_check
        self.follower.set_modem(turnaround_ms, not we_check)
        while (place := len(self._offered_ms)) < min(len(self._packets), QUEUE):
            packet = self._packets[place]
            length_ms = self._span_ms(packet)[1]
            left_ms = packet.came_ms + self._modem.setup.deadline_ms - now_ms
            try:
                self.follower.offer(length_ms, int(left_ms), int(now_ms))
                self._offered_ms.append(length_ms)
            except InputError:
                del self._packets[place]
                self._counts.drop(Drop.UNSENDABLE)
                return False
        return True

    # As the modem's owner

    def write(self, data: bytes) -> None:
        self._outputs.to_modem(data)

    def is_flushed(self) -> bool:
        return self._outputs.is_flushed()

    def on_air(self, duration_ms: float) -> None:
        self._outputs.to_agent(OnAir(duration_ms, self._exchange_ms))

    def checked(self, clear: bool, now_ms: float) -> None:
        self._is_at_rest = not clear
        self.follower.checked(clear, int(now_ms))

    def ended(self, ending: Ending, now_ms: float) -> None:
        self.follower.sent(steps.Outcome.UNCONFIRMED, int(now_ms))
        self._tries += 1
        if ending is Ending.REFUSED and self._tries < MOST_TRIES:
            return
        self._tries = 0
        count = partial(self._count, now_ms - self._packets.popleft().came_ms, now_ms)
        if ending is Ending.SENT and self._modem.meter.is_audible:
            self._roll_call.call(self._written_ms, now_ms, count)
        else:
            count(ending is Ending.SENT)

    def _count(self, delay_ms: float, end_ms: float, has_gone: bool) -> None:
        if has_gone:
            self._counts.sent()
        else:
            self._counts.drop(Drop.FAILED)
        # One that was held until its last chance ends at its deadline, give or take a wake-up.
        deadline_ms = self._modem.setup.deadline_ms or math.inf
        is_in_time = has_gone and delay_ms <= deadline_ms + TRIM_MS + JITTER_MS
        is_advised = end_ms < self._advised_until_ms
        summary = Summary(int(is_in_time), int(not is_in_time), round(delay_ms), is_advised)
        self._outputs.to_agent(summary)
