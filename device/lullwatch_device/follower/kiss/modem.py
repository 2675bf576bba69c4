"""The conversation with a modem, as a state machine with no I/O or clock.

    ABSENT -> BOOTING -> IDENTIFYING -> READY <-> CHECKING
                 ^                      READY <-> SENDING
                 +-- it is plugged in or restarts, or a channel check goes unanswered

Each phase but ABSENT and READY ends by an answer, or at `_until_ms`.
"""

import logging
import math
import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from lullwatch_device.follower.kiss.delay import DelayMeter, Delays, Written
from lullwatch_device.follower.kiss.frames import Piece, encode
from lullwatch_device.follower.kiss.makes import (
    BOOT_BANNER,
    MeshCore,
    ModemReport,
    PlainKiss,
    Purpose,
    Query,
    RNode,
    make_that_sends,
)
from lullwatch_device.follower.kiss.modem_setup import ModemSetup
from lullwatch_device.follower.kiss.settings import BridgeSettings
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.wire.advice_lines import wire_s

log = logging.getLogger(__name__)

BOOT_MS = 2200.0
"""Many boards restart when their port is opened, and are deaf for two seconds."""
ANSWER_MS = 250.0
REFRESH_MS, SOONEST_REFRESH_MS = 20_000.0, 5000.0
"""A modem can restart without a sign, so it is set up again. Some write their flash for that."""
OVERDUE_STEP_MS = 20.0
LATE_MS = 100.0
"""More than a port's own delays, and less than the backoff of a modem that has lost its set-up."""
GIVE_UP_MS, GIVE_UP_PACKETS = 2000.0, 6
"""MeshCore waits up to 1.5 of its longest packets for a clear channel, and 1.5 more to send."""
UNFLUSHED_MS = 15_000.0
"""Longer than TCP is given to find that its peer has gone."""

_WORDS = re.compile(rb"[A-Za-z]")


class Phase(Enum):
    ABSENT = auto()
    BOOTING = auto()
    IDENTIFYING = auto()
    READY = auto()
    CHECKING = auto()
    SENDING = auto()


class Ending(Enum):
    SENT = auto()
    FAILED = auto()  # It may have gone.
    REFUSED = auto()  # It has not.


class ModemOwner(Protocol):
    def write(self, data: bytes) -> None: ...

    def is_flushed(self) -> bool:
        """Whether the modem has had all that was written."""

    def on_air(self, duration_ms: float) -> None: ...

    def checked(self, clear: bool, now_ms: float) -> None: ...

    def ended(self, ending: Ending, now_ms: float) -> None: ...


@dataclass
class _Flight:
    """The packet that the modem was last given."""

    head: bytes
    """Its type and, in ACKMODE, its tag."""
    written: Written
    end_ms: float
    was_held: bool = False
    """The modem heard a carrier, so this packet says nothing of its delay."""
    may_be_refused: bool = False


class Modem:
    """Each `check` and `send` is answered once, through the owner."""

    def __init__(self, settings: BridgeSettings, owner: ModemOwner) -> None:
        self.setup = ModemSetup(settings)
        self.meter = DelayMeter(settings.has_uart)
        self.phase = Phase.ABSENT
        self.wire_free_ms = -math.inf
        self.check_ms = 0.0
        """How long a channel check has lately taken, at the least."""
        self._baud, self._owner = settings.baud, owner
        self._faults = FaultLog(log)
        self._entered_ms, self._until_ms = -math.inf, math.inf
        self._awaited: list[tuple[bytes, float]] = []
        """How each answer to a query of ours will begin, and when it is too late."""
        self._flight: _Flight | None = None
        self._is_imposed = self._is_in_use = False
        self._set_up_ms = self._stale_ms = self._restarted_ms = -math.inf

    @property
    def is_listening(self) -> bool:
        return self.phase in (Phase.READY, Phase.CHECKING, Phase.SENDING)

    @property
    def ready_ms(self) -> float:
        """From when it can take a check or a packet."""
        is_ready = self.phase is Phase.READY
        return max(self.wire_free_ms, self._restarted_ms) if is_ready else math.inf

    @property
    def due_ms(self) -> float:
        """When `tend` next has something to do."""
        if self.phase is Phase.READY and self._is_in_use:
            return max(self._stale_ms, self._restarted_ms)
        return self._until_ms

    def delays(self, packet: bytes) -> Delays:
        return self.meter.delays(self._wire_ms(encode(packet)), self.setup.make.start_ms)

    def plugged(self, now_ms: float) -> None:
        self._enter(Phase.BOOTING, now_ms, now_ms)

    def restarted(self, now_ms: float) -> None:
        if self.phase is not Phase.ABSENT:
            self._leave_for(Phase.BOOTING, now_ms, now_ms)

    def unplugged(self, now_ms: float) -> None:
        self._leave_for(Phase.ABSENT, now_ms, math.inf)
        self._awaited.clear()
        self._is_imposed = False

    def tend(self, now_ms: float) -> None:
        if now_ms < self.due_ms:
            return
        match self.phase, self._flight:
            case Phase.BOOTING, _:
                self._boot(now_ms)
            case Phase.IDENTIFYING, _:
                self._greet(now_ms)
            case Phase.READY, _:
                self._impose(now_ms)
            case Phase.CHECKING, _:
                self._warn_of_silence(now_ms)
                self._leave_for(Phase.BOOTING, now_ms, now_ms)
            case Phase.SENDING, _Flight() as flight:
                self._await_end(flight, now_ms)

    # What goes to the modem

    def pass_on(self, piece: Piece, purpose: Purpose, now_ms: float) -> None:
        """Takes anything from the application but a packet that is to be timed."""
        timing = self.setup.air_time, self.setup.keying_ms
        if purpose is Purpose.PARAMETER and not self.setup.note_parameter(piece.kiss_frame):
            return
        if purpose is Purpose.RADIO_SETTING:
            self.setup.note_radio_setting(piece.kiss_frame)
            self._is_in_use |= bool(self.setup.read_backs)
        elif purpose is Purpose.RETURN:
            self._restore(now_ms)
        elif not piece.kiss_frame and _WORDS.search(piece.raw):
            # A TNC's command line, perhaps the one that restarts it in KISS mode.
            self._is_in_use, self._stale_ms = False, now_ms
            self._restarted_ms = now_ms + BOOT_MS
        if timing != (self.setup.air_time, self.setup.keying_ms):
            self.meter.forget()
        self._write(encode(piece.kiss_frame) if piece.kiss_frame else piece.raw, now_ms)

    def prepare(self, now_ms: float) -> None:
        """A packet is waiting."""
        self._is_in_use = True
        self.setup.mention_keying()
        self.tend(now_ms)

    def check(self, now_ms: float) -> None:
        # A modem that has restarted must not send on the frequency that it was built with.
        for query in filter(None, (*self.setup.read_backs, self.setup.make.channel_check)):
            self._ask(query, now_ms)
        self._enter(Phase.CHECKING, now_ms, self.wire_free_ms + ANSWER_MS)

    def send(self, packet: bytes, now_ms: float) -> None:
        data, air_ms = encode(packet), self.setup.air_ms(packet)
        written = Written(max(self.wire_free_ms, now_ms), self._wire_ms(data), air_ms)
        end_ms = written.at_ms + self.delays(packet).end_ms + air_ms
        self._flight = _Flight(packet[:3], written, end_ms)
        self._enter(Phase.SENDING, now_ms, end_ms)
        self._owner.on_air(end_ms - now_ms)
        self._write(data, now_ms)
        if not self.setup.make.confirms:
            self.meter.listen_for(written)

    def close(self, now_ms: float) -> None:
        if self.phase is Phase.SENDING and self._owner.is_flushed():
            self._end(Ending.SENT, now_ms)  # It needs us no longer.
        self._restore(now_ms)

    def _restore(self, now_ms: float) -> None:
        """Gives the modem its backoff back."""
        if self._is_imposed:
            self._write(b"".join(map(encode, self.setup.restoring())), now_ms)
        self._is_imposed = self._is_in_use = False
        self._stale_ms = now_ms

    # What comes from the modem

    def take(self, piece: Piece, now_ms: float) -> ModemReport | None:
        """None if it is for us, and not for the application."""
        if not (kiss_frame := piece.kiss_frame):
            if BOOT_BANNER.search(piece.raw):
                self.restarted(now_ms)
            elif _WORDS.search(piece.raw):  # Perhaps the banner of a restart.
                self._stale_ms = min(self._stale_ms, self._set_up_ms + SOONEST_REFRESH_MS)
            return ModemReport.OTHER
        is_ours = self._was_awaited(kiss_frame, now_ms)
        self._recognise(kiss_frame, now_ms)
        report = self.setup.make.report(kiss_frame)
        if is_ours and self._shows_restart(kiss_frame):
            self._set_up_anew(now_ms)
        if self.phase is Phase.CHECKING and report in (ModemReport.CLEAR, ModemReport.BUSY):
            self.check_ms = min(now_ms - self._entered_ms, self.check_ms + 1)
            self._enter(Phase.READY, now_ms, math.inf)
            self._owner.checked(report is ModemReport.CLEAR, now_ms)
        elif report is ModemReport.ACK and self._flight and kiss_frame[:3] == self._flight.head:
            self._measure(self._flight, now_ms)
        elif self.phase is Phase.SENDING and self._flight:
            is_ours |= self._follow(self._flight, report, now_ms)
        return None if is_ours else report

    def _was_awaited(self, kiss_frame: bytes, now_ms: float) -> bool:
        self._awaited = [one for one in self._awaited if now_ms <= one[1]]
        found = next((one for one in self._awaited if kiss_frame.startswith(one[0])), None)
        if found:
            self._awaited.remove(found)
        return bool(found)

    def _recognise(self, kiss_frame: bytes, now_ms: float) -> None:
        if not (make := make_that_sends(kiss_frame)):
            return
        is_new = type(self.setup.make) is not make
        if is_new:
            log.info("The modem is %s.", make.name)
            self.setup.become(make)
            self.meter.forget()
        if not self.is_listening:
            self._greet(now_ms)
        elif is_new:
            self._set_up_anew(now_ms)

    def _shows_restart(self, kiss_frame: bytes) -> bool:
        return any(
            kiss_frame.startswith(query.answer) and kiss_frame != right
            for query, right in self.setup.read_backs.items()
        )

    def _follow(self, flight: _Flight, report: ModemReport, now_ms: float) -> bool:
        """Takes what the modem says while it has a packet. True if that is for us alone."""
        written = flight.written
        if report is ModemReport.PACKET:
            # It was receiving, so its carrier sense has held our packet back until now.
            if not flight.was_held and now_ms + written.air_ms > self._until_ms:
                self._prolong(written.air_ms, now_ms)
            flight.was_held = True
        elif report is ModemReport.REFUSED and now_ms <= written.at_ms + written.wire_ms + LATE_MS:
            flight.may_be_refused = True
            return True
        elif report in (ModemReport.SENT, ModemReport.NOT_SENT):
            # The same word means "busy with an earlier packet" and "my queue to you was full". Only
            # the time of the next end tells whose it is.
            soonest_ms, latest_ms = written.at_ms + 0.9 * written.air_ms, flight.end_ms + LATE_MS
            if flight.may_be_refused and not soonest_ms <= now_ms <= latest_ms:
                self._end(Ending.REFUSED, now_ms)
                return True
            if now_ms > latest_ms:  # It may have restarted, and gone back to its backoff.
                self._stale_ms = now_ms
            if report is ModemReport.SENT:
                self._measure(flight, now_ms)
            self._end(Ending.SENT if report is ModemReport.SENT else Ending.FAILED, now_ms)
        return False

    def _measure(self, flight: _Flight, now_ms: float) -> None:
        if not flight.was_held:
            self.meter.note_end(flight.written, now_ms - self.check_ms / 2)

    # The phases

    def _enter(self, phase: Phase, now_ms: float, until_ms: float) -> None:
        self.phase, self._entered_ms, self._until_ms = phase, now_ms, until_ms

    def _leave_for(self, phase: Phase, now_ms: float, until_ms: float) -> None:
        """Gives up a check or a packet."""
        left = self.phase
        self._enter(phase, now_ms, until_ms)
        if left is Phase.CHECKING:
            self._owner.checked(False, now_ms)
        elif left is Phase.SENDING:
            self._owner.ended(Ending.FAILED, now_ms)

    def _boot(self, now_ms: float) -> None:
        booted_ms = self._entered_ms + BOOT_MS
        if now_ms < booted_ms:
            if query := self.setup.make.channel_check:  # An answer ends the wait.
                self._ask(query, now_ms)
            self._until_ms = min(now_ms + ANSWER_MS, booted_ms)
        elif type(self.setup.make) is not PlainKiss:
            self._greet(now_ms)
        else:
            # KISS's slot time is an RNode's power, so nothing is set until we know.
            self._write(RNode.DETECT, now_ms)
            self._await(RNode.DETECTED, now_ms)
            self._enter(Phase.IDENTIFYING, now_ms, self.wire_free_ms + ANSWER_MS)

    def _greet(self, now_ms: float) -> None:
        self._enter(Phase.READY, now_ms, math.inf)
        self._set_up_anew(now_ms)

    def _set_up_anew(self, now_ms: float) -> None:
        for setting in self.setup.radio_settings:
            if answer := self.setup.make.answer_to(setting):
                self._ask(Query(setting, answer), now_ms)
            else:
                self._write(encode(setting), now_ms)
        self._impose(now_ms, reads_back=False)

    def _impose(self, now_ms: float, reads_back: bool = True) -> None:
        self._write(b"".join(map(encode, self.setup.imposing())), now_ms)
        for query in self.setup.read_backs if reads_back else ():
            self._ask(query, now_ms)
        self._is_imposed, self._is_in_use = True, bool(self.setup.read_backs)
        self._set_up_ms, self._stale_ms = now_ms, now_ms + REFRESH_MS

    def _await_end(self, flight: _Flight, now_ms: float) -> None:
        overdue_ms = now_ms - flight.end_ms
        longest_ms = self.setup.air_time.ms(MeshCore.MOST_BYTES)
        if self.setup.make.confirms and overdue_ms < GIVE_UP_MS + GIVE_UP_PACKETS * longest_ms:
            self._prolong(OVERDUE_STEP_MS, now_ms)
        elif self.setup.make.confirms:
            self._warn_of_silence(now_ms)
            self._leave_for(Phase.BOOTING, now_ms, now_ms)
        elif self._owner.is_flushed():
            self._end(Ending.SENT, now_ms)
        elif overdue_ms < UNFLUSHED_MS:
            self._until_ms = now_ms + OVERDUE_STEP_MS
        else:
            self._end(Ending.FAILED, now_ms)

    def _prolong(self, duration_ms: float, now_ms: float) -> None:
        self._until_ms = now_ms + duration_ms
        self._owner.on_air(duration_ms)

    def _end(self, ending: Ending, now_ms: float) -> None:
        self._enter(Phase.READY, now_ms, math.inf)
        self._owner.ended(ending, now_ms)

    def _ask(self, query: Query, now_ms: float) -> None:
        self._write(encode(query.kiss_frame), now_ms)
        self._await(query.answer, now_ms)

    def _await(self, answer: bytes, now_ms: float) -> None:
        self._awaited = [one for one in self._awaited if now_ms <= one[1]]
        self._awaited.append((answer, self.wire_free_ms + ANSWER_MS))

    def _write(self, data: bytes, now_ms: float) -> None:
        if data:
            self.wire_free_ms = max(self.wire_free_ms, now_ms) + self._wire_ms(data)
            self._owner.write(data)

    def _wire_ms(self, data: bytes) -> float:
        return 1000 * wire_s(len(data), self._baud)

    def _warn_of_silence(self, now_ms: float) -> None:
        fix = "Check its power, its firmware and `--kiss-baud`, or drop `--kiss-meshcore`."
        self._faults.warn("The modem doesn't answer as MeshCore's does.", fix, now_ms / 1000)
