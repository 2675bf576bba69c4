"""What a modem should be set to: what the application has asked for, and what we impose."""

import logging
from dataclasses import replace

from lullwatch_device.follower.kiss.air_time import BitRate, LoRa
from lullwatch_device.follower.kiss.frames import KissType
from lullwatch_device.follower.kiss.makes import MeshCore, PlainKiss, Purpose, Query
from lullwatch_device.follower.kiss.settings import UNIT_MS, VOICE_KEYING, BridgeSettings

log = logging.getLogger(__name__)

SAME_CHANNEL_HZ = 10_000
_SPECIFIED = {KissType.TX_DELAY: 50, KissType.PERSISTENCE: 63, KissType.SLOT_TIME: 10}
"""The specification's defaults. KISS has no way to read a parameter back."""


class ModemSetup:
    """It outlasts the modem's restarts, which the application doesn't see."""

    def __init__(self, settings: BridgeSettings) -> None:
        self.make = (MeshCore if settings.is_meshcore else PlainKiss)(settings.tnc_port)
        self.air_time = settings.air_time
        self._settings = settings
        self._parameters: dict[int, int] = {}
        """The application's, by type byte."""
        self._radio: dict[bytes, bytes] = {}
        self._has_mentioned = False

    @property
    def radio_settings(self) -> list[bytes]:
        return list(self._radio.values())

    @property
    def read_backs(self) -> dict[Query, bytes]:
        return dict(filter(None, map(self.make.read_back, self._radio.values())))

    @property
    def keying_ms(self) -> int:
        """What the modem transmits before and after each packet."""
        unless_set = VOICE_KEYING if self._settings.has_voice_radio else {}
        return UNIT_MS * sum(
            self._parameters.get(self._type(one), unless_set.get(one, 0))
            for one in self.make.keying
        )

    @property
    def deadline_ms(self) -> float:
        return self._settings.deadline_within(self.make.longest_deadline_ms(self.air_time))

    def air_ms(self, packet: bytes) -> float:
        tag_bytes = 2 if packet[0] & 0x0F == KissType.ACKED_DATA else 0
        return self.keying_ms + self.air_time.ms(max(len(packet) - 1 - tag_bytes, 0))

    def become(self, make: type[PlainKiss]) -> None:
        """What we took for parameters may be this make's radio settings."""
        self.make, noted, self._parameters = make(0), self._parameters, {}
        for kiss_frame in map(bytes, noted.items()):
            if self.make.purpose(kiss_frame) is Purpose.PARAMETER:
                self.note_parameter(kiss_frame)
            elif self.make.purpose(kiss_frame) is Purpose.RADIO_SETTING:
                self.note_radio_setting(kiss_frame)

    def mention_keying(self) -> None:
        """Says once what is assumed, if a bit rate and a preamble may not be the whole air time."""
        is_set = not self.make.keying or self._type(KissType.TX_DELAY) in self._parameters
        if not (self._has_mentioned or is_set) and isinstance(self.air_time, BitRate):
            log.info(
                "The application has set no TXDELAY, so each packet is taken to be keyed for %d ms "
                "more than its bits. If that is wrong, have it set TXDELAY and TXTAIL.",
                self.keying_ms,
            )
        self._has_mentioned = True

    def note_parameter(self, kiss_frame: bytes) -> bool:
        """False if it would undo one of ours. It is then kept for `restoring`."""
        self._parameters[kiss_frame[0]] = kiss_frame[1]
        return kiss_frame[0] not in map(self._type, self.make.imposed)

    def note_radio_setting(self, kiss_frame: bytes) -> None:
        key = kiss_frame[: self.make.key_bytes]
        if self._radio.pop(key, None) != kiss_frame and (tuning := self.make.tuning(kiss_frame)):
            self._follow(*tuning)
        self._radio[key] = kiss_frame

    def imposing(self) -> list[bytes]:
        ours = {self._type(one): value for one, value in self.make.imposed.items()}
        return [bytes(pair) for pair in (self._parameters | ours).items()]

    def restoring(self) -> list[bytes]:
        types = {self._type(one): _SPECIFIED[one] for one in self.make.imposed}
        return [bytes([one, self._parameters.get(one, usual)]) for one, usual in types.items()]

    def _type(self, parameter: KissType) -> int:
        return self.make.port << 4 | parameter

    def _follow(self, frequency_hz: int, lora: LoRa) -> None:
        given, watched_hz = self._settings.air_time, self._settings.channel_hz
        if isinstance(given, LoRa) and given.spreading_factor == lora.spreading_factor:
            lora = replace(lora, preamble_symbols=given.preamble_symbols)
        self.air_time = lora
        if watched_hz and abs(frequency_hz - watched_hz) > SAME_CHANNEL_HZ:
            log.warning(
                "The application has tuned the modem to %.10g MHz, but its packets are timed for "
                "%.10g MHz. Correct the plan or `--kiss-channel`.",
                frequency_hz / 1e6,
                watched_hz / 1e6,
            )
