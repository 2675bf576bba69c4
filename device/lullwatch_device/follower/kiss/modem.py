"""The conversation with a modem, with no I/O or clock: set it up, check the channel, send."""

import logging
import math
from dataclasses import dataclass
from typing import Protocol

from lullwatch_device.follower.kiss import meshcore
from lullwatch_device.follower.kiss.frames import encode, is_packet
from lullwatch_device.follower.kiss.meshcore import Event
from lullwatch_device.follower.kiss.parameters import Parameters
from lullwatch_device.follower.kiss.settings import BridgeSettings
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.wire.advice_lines import wire_s

log = logging.getLogger(__name__)

BOOT_MS = 2000.0
"""Many boards restart when their port is opened, and are deaf for up to this long."""
ANSWER_MS = 100.0
OVERDUE_STEP_MS = 20.0
"""While MeshCore's word that a packet has gone is overdue, we blank this much more at a time."""
CONFIRM_MS, CONFIRM_PACKETS = 2000.0, 15
"""MeshCore waits up to 1.5 of its longest packets for a clear channel, and 1.5 more to send."""


class Owner(Protocol):
    def write(self, data: bytes) -> bool:
        """To the modem. False if that failed."""

    def on_air(self, duration_ms: float) -> None: ...

    def checked(self, clear: bool, now_ms: float) -> None: ...

    def sent(self, has_gone: bool, now_ms: float) -> None: ...


@dataclass
class _Transmission:
    air_ms: float
    end_ms: float
    give_up_ms: float
    is_late: bool = False
    is_refused: bool = False


class Modem:
    """Each `check` and `send` is answered once, through the owner. It starts unplugged."""

    def __init__(self, settings: BridgeSettings, owner: Owner) -> None:
        self.is_meshcore = False
        self._settings, self._owner = settings, owner
        self._parameters = Parameters()
        self._faults = FaultLog(log)
        self._was_unplugged = False
        self._booted_ms = self._greet_ms = math.inf
        self._wire_free_ms = -math.inf
        self._is_asked = False
        self._answer_due_ms = math.inf
        self._transmission: _Transmission | None = None
        if settings.is_meshcore:
            self._become_meshcore()

    @property
    def ready_ms(self) -> float:
        """From when it may be given something."""
        return max(self._booted_ms, self._wire_free_ms)

    @property
    def due_ms(self) -> float:
        """When `tend` next has something to do."""
        end_ms = self._transmission.end_ms if self._transmission else math.inf
        return min(end_ms, self._answer_due_ms, self._greet_ms)

    def air_ms(self, packet: bytes) -> float:
        keying_ms = 0 if self.is_meshcore else self._parameters.keying_ms
        return keying_ms + self._settings.air_time.ms(len(packet) - 1)

    def wire_ms(self, data: bytes) -> float:
        return 1000 * wire_s(len(data), self._settings.baud)

    def plugged(self, now_ms: float) -> None:
        # The first time, a plain modem that is running could not say so, and must not be held up.
        must_wait = self._was_unplugged or self.is_meshcore
        self._booted_ms = now_ms + BOOT_MS if must_wait else now_ms
        self._greet_ms = now_ms + BOOT_MS
        self._impose(now_ms)
        if self.is_meshcore:
            self._ask(now_ms)

    def unplugged(self, now_ms: float) -> None:
        self._was_unplugged = True
        self._booted_ms = self._greet_ms = math.inf
        self._end_check(False, now_ms)
        self._end_transmission(False, now_ms)

    def restore(self, now_ms: float) -> None:
        self._write(self._parameters.restore(), now_ms)

    def command(self, kiss_frame: bytes, now_ms: float) -> None:
        self._write(self._parameters.filter(kiss_frame), now_ms)

    def check(self, now_ms: float) -> None:
        self._ask(now_ms)
        self._answer_due_ms = self._wire_free_ms + ANSWER_MS

    def send(self, packet: bytes, now_ms: float) -> None:
        if not self._parameters.are_imposed:
            self._impose(now_ms)
        data, air_ms = encode(packet), self.air_ms(packet)
        end_ms = max(self._wire_free_ms, now_ms) + self.wire_ms(data) + air_ms
        patience_ms = CONFIRM_MS + CONFIRM_PACKETS * max(air_ms, self._settings.packet_ms)
        self._transmission = _Transmission(air_ms, end_ms, end_ms + patience_ms)
        self._owner.on_air(end_ms - now_ms)
        if not self._write(data, now_ms):
            self._end_transmission(False, now_ms)

    def take(self, kiss_frame: bytes, now_ms: float) -> bool:
        """Notes a KISS frame from the modem. False if it answers us, and not the application."""
        if meshcore.is_sign(kiss_frame) and not self.is_meshcore:
            log.info("The modem is MeshCore's. Add `--kiss-meshcore` to say so from the start.")
            self._become_meshcore()
            self._impose(now_ms)
        if self._booted_ms > now_ms and (is_packet(kiss_frame) or meshcore.is_sign(kiss_frame)):
            self._booted_ms = self._greet_ms = now_ms

        match meshcore.EVENTS.get(kiss_frame), self._transmission:
            case Event.CLEAR | Event.BUSY as event, _ if self._is_asked:
                self._end_check(event is Event.CLEAR, now_ms)
                return False
            case Event.SENT | Event.NOT_SENT as event, _Transmission() as sending:
                if sending.is_late:  # It may have restarted, and gone back to its backoff.
                    self._impose(now_ms)
                self._end_transmission(event is Event.SENT and not sending.is_refused, now_ms)
            case Event.REFUSED, _Transmission() as sending:
                sending.is_refused = True
            case None, _Transmission(is_late=False) as sending if is_packet(kiss_frame):
                # It was receiving, so its carrier sense has held our packet back until now.
                self._prolong(sending, max(sending.air_ms, sending.end_ms - now_ms), now_ms)
        return True

    def tend(self, now_ms: float) -> None:
        if now_ms >= self._greet_ms:
            self._greet_ms = math.inf
            if self._parameters.are_imposed:
                self._impose(now_ms)
        if now_ms >= self._answer_due_ms:
            self._warn_of_silence(now_ms)
            self._end_check(True, now_ms)  # It still senses the carrier itself.
        if (sending := self._transmission) and now_ms >= sending.end_ms:
            if not self.is_meshcore:
                self._end_transmission(True, now_ms)
            elif now_ms < sending.give_up_ms:
                self._prolong(sending, OVERDUE_STEP_MS, now_ms)
            else:
                self._warn_of_silence(now_ms)
                self._end_transmission(False, now_ms)

    def _become_meshcore(self) -> None:
        self.is_meshcore = True
        self._parameters.skip_tx_delay()

    def _impose(self, now_ms: float) -> None:
        self._write(self._parameters.impose(), now_ms)

    def _ask(self, now_ms: float) -> None:
        self._is_asked = True
        self._write(encode(meshcore.IS_CHANNEL_BUSY), now_ms)

    def _write(self, data: bytes, now_ms: float) -> bool:
        self._wire_free_ms = max(self._wire_free_ms, now_ms) + self.wire_ms(data)
        return not data or self._owner.write(data)

    def _prolong(self, sending: _Transmission, duration_ms: float, now_ms: float) -> None:
        sending.end_ms, sending.is_late = now_ms + duration_ms, True
        self._owner.on_air(duration_ms)

    def _end_check(self, clear: bool, now_ms: float) -> None:
        was_checking = self._answer_due_ms < math.inf
        self._is_asked, self._answer_due_ms = False, math.inf
        if was_checking:
            self._owner.checked(clear, now_ms)

    def _end_transmission(self, has_gone: bool, now_ms: float) -> None:
        if self._transmission:
            self._transmission = None
            self._owner.sent(has_gone, now_ms)

    def _warn_of_silence(self, now_ms: float) -> None:
        fix = "Check its firmware and `--kiss-baud`, or drop `--kiss-meshcore`."
        self._faults.warn("The modem doesn't answer as MeshCore's does.", fix, now_ms / 1000)
