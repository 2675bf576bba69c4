"""What is particular to each make of modem. Nothing else in the bridge knows one from another."""

import math
import re
import struct
from collections.abc import Mapping
from enum import Enum, auto
from typing import ClassVar, NamedTuple

from lullwatch_device.follower.kiss.air_time import AirTime, LoRa, meshcore_preamble
from lullwatch_device.follower.kiss.frames import KissType

_SMACK, _FLEXNET = 0x80, 0x20
"""Two dialects mark a packet that ends in a checksum with a bit of its port."""

BOOT_BANNER = re.compile(rb"rst:0x|rst cause:|entry 0x4")
"""What the ROM of an ESP32 or ESP8266 prints at a reset, before the firmware has started."""


class Purpose(Enum):
    """Of a KISS frame from the application."""

    PACKET = auto()  # For the radio whose channel the agent watches.
    OTHER_PACKET = auto()
    UNSENDABLE = auto()  # The modem would ignore it without a word.
    PARAMETER = auto()  # It is harmless to send it again.
    RADIO_SETTING = auto()  # It is sent again only to a modem that has lost it.
    RETURN = auto()
    OTHER = auto()


class ModemReport(Enum):
    """What a KISS frame from the modem says."""

    PACKET = auto()
    OTHER_PACKET = auto()
    ACK = auto()
    CLEAR = auto()
    BUSY = auto()
    SENT = auto()
    NOT_SENT = auto()
    REFUSED = auto()
    OTHER = auto()


class Query(NamedTuple):
    """A KISS frame of our own, and how the answer begins, which the application must not see."""

    kiss_frame: bytes
    answer: bytes


class LoRaTuning(NamedTuple):
    frequency_hz: int
    lora: LoRa


class PlainKiss:
    """A modem that keeps to the specification, such as Dire Wolf or a hardware TNC."""

    name = "a plain KISS modem"
    imposed: ClassVar[Mapping[KissType, int]] = {KissType.PERSISTENCE: 255, KissType.SLOT_TIME: 0}
    """Send as soon as there is no carrier. Full duplex would be as quick, but senses nothing."""
    keying: ClassVar[tuple[KissType, ...]] = (KissType.TX_DELAY, KissType.TX_TAIL)
    """The parameters that lengthen each transmission."""
    start_ms = 6.0
    """The longest from a packet's last byte until it is on the air. A TCXO takes 5 ms."""
    channel_check: ClassVar[Query | None] = None
    confirms = False
    """Whether it says when each packet has gone."""
    key_bytes = 1
    """How many of a radio setting's first bytes say which setting it is."""

    def __init__(self, port: int) -> None:
        self.port = port
        self._ours = {port << 4, port << 4 | _SMACK} | (set() if port else {_FLEXNET})

    @staticmethod
    def is_sign(kiss_frame: bytes) -> bool:
        """Whether only this make sends that."""
        return False

    def purpose(self, kiss_frame: bytes) -> Purpose:
        command = kiss_frame[0] & 0x0F
        if command in (KissType.DATA, KissType.ACKED_DATA):
            return Purpose.PACKET if kiss_frame[0] & 0xF0 in self._ours else Purpose.OTHER_PACKET
        if command <= KissType.FULL_DUPLEX and len(kiss_frame) == 2:
            return Purpose.PARAMETER
        return Purpose.RETURN if kiss_frame[0] == KissType.RETURN else Purpose.OTHER

    def report(self, kiss_frame: bytes) -> ModemReport:
        if kiss_frame[0] & 0x0F == KissType.DATA:
            return ModemReport.PACKET if kiss_frame[0] in self._ours else ModemReport.OTHER_PACKET
        return ModemReport.ACK if kiss_frame[0] & 0x0F == KissType.ACKED_DATA else ModemReport.OTHER

    def answer_to(self, setting: bytes) -> bytes | None:
        """How the answer to a radio setting begins, if it would confuse the application."""
        return None

    def read_back(self, setting: bytes) -> tuple[Query, bytes] | None:
        """How to ask whether a radio setting still holds, and the whole answer if it does."""
        return None

    def tuning(self, setting: bytes) -> LoRaTuning | None:
        return None

    def longest_deadline_ms(self, air_time: AirTime) -> float:
        """For the default deadline, so that this make's applications don't give up."""
        return math.inf


class MeshCore(PlainKiss):
    """By MeshCore's examples/kiss_modem. Its extensions are under SetHardware."""

    name = "MeshCore's KISS modem"
    # It waits out TXDELAY in silence, after its channel check, which is then stale.
    imposed = {**PlainKiss.imposed, KissType.TX_DELAY: 0}  # noqa: RUF012
    keying = ()
    channel_check = Query(b"\x06\x0e", b"\x06\x8e")
    confirms = True
    key_bytes = 2

    MOST_BYTES = 255
    PATIENCE_MS = 4700
    """openhop-core takes a packet for failed if its TxDone has not come within 5 s."""
    CARRIER_WAIT = 1.5
    """The modem waits for a clear channel for up to this many of its longest packets."""

    _REPORTS: ClassVar = {
        b"\x06\x8e\x00": ModemReport.CLEAR,
        b"\x06\x8e\x01": ModemReport.BUSY,
        b"\x06\xf8\x01": ModemReport.SENT,
        b"\x06\xf8\x00": ModemReport.NOT_SENT,
        b"\x06\xf1\x07": ModemReport.REFUSED,  # Or its queue to the host was full.
    }
    _SET_RADIO, _PONG, _RX_META = b"\x06\x09", b"\x06\x97", b"\x06\xf9"
    _SETTINGS: ClassVar = {
        (_SET_RADIO, 12): b"\x06\xf0",
        (b"\x06\x0a", 3): b"\x06\xf0",  # The power.
        (b"\x06\x19", 3): b"\x06\x9a",  # Whether to report each packet's level.
    }
    """By their first bytes and their length, with the answer to each."""

    @staticmethod
    def is_sign(kiss_frame: bytes) -> bool:
        """Asking isn't safe, since SetHardware reconfigures other modems."""
        is_level = len(kiss_frame) == 4 and kiss_frame.startswith(MeshCore._RX_META)
        return is_level or kiss_frame in MeshCore._REPORTS or kiss_frame == MeshCore._PONG

    def purpose(self, kiss_frame: bytes) -> Purpose:
        purpose = super().purpose(kiss_frame)
        if purpose in (Purpose.PACKET, Purpose.OTHER_PACKET):
            fits = kiss_frame[0] == KissType.DATA and 1 <= len(kiss_frame) - 1 <= self.MOST_BYTES
            return Purpose.PACKET if fits else Purpose.UNSENDABLE
        return Purpose.RADIO_SETTING if self.answer_to(kiss_frame) else purpose

    def report(self, kiss_frame: bytes) -> ModemReport:
        return self._REPORTS.get(kiss_frame) or super().report(kiss_frame)

    def answer_to(self, setting: bytes) -> bytes | None:
        return self._SETTINGS.get((setting[:2], len(setting)))

    def read_back(self, setting: bytes) -> tuple[Query, bytes] | None:
        if not setting.startswith(self._SET_RADIO):
            return None
        query = Query(b"\x06\x0b", b"\x06\x8b")
        return query, query.answer + setting[2:]

    def tuning(self, setting: bytes) -> LoRaTuning | None:
        if not setting.startswith(self._SET_RADIO):
            return None
        hz, width_hz, factor, rate = struct.unpack("<IIBB", setting[2:])
        lora = LoRa(factor, width_hz, rate, meshcore_preamble(factor))
        return LoRaTuning(hz, lora) if lora.is_valid else None

    def longest_deadline_ms(self, air_time: AirTime) -> float:
        return self.PATIENCE_MS - self.CARRIER_WAIT * air_time.ms(self.MOST_BYTES)


class RNode(PlainKiss):
    """By RNode's Framing.h. It has no ports, and KISS's parameters are its radio's settings."""

    name = "an RNode, whose own backoff can't be turned off"
    imposed = {}  # noqa: RUF012
    keying = ()
    start_ms = 400.0  # Up to 16 slots of 24 ms, at the least.

    DETECTED = b"\x08\x46"
    DETECT = b"\xc0\xc0\xfe\xc0\x08\x73\xc0\r\xc0"
    """As it goes on the cable. Command 8 restarts an esp32_loraprs modem, but that skips a frame
    which shares its FEND with the one before, so a frame that means nothing goes first. A TNC that
    is still at its command line takes a byte for typing, so that line is ended."""
    _SETTINGS = frozenset(b"\x01\x02\x03\x04\x05\x06\x0b\x0c")
    _NEWS = ((0x55, 2), (0x27, 3), (0x25, 12))
    """The types and lengths of what it says unasked: its start, its battery, its air time."""
    _QUESTIONS = (b"\xff", bytes(4))

    @staticmethod
    def is_sign(kiss_frame: bytes) -> bool:
        return kiss_frame == RNode.DETECTED or (kiss_frame[0], len(kiss_frame)) in RNode._NEWS

    def purpose(self, kiss_frame: bytes) -> Purpose:
        if kiss_frame[0] in self._SETTINGS and kiss_frame[1:] not in self._QUESTIONS:
            return Purpose.RADIO_SETTING
        return Purpose.PACKET if kiss_frame[0] == KissType.DATA else Purpose.OTHER

    def report(self, kiss_frame: bytes) -> ModemReport:
        return ModemReport.PACKET if kiss_frame[0] == KissType.DATA else ModemReport.OTHER


def make_that_sends(kiss_frame: bytes) -> type[PlainKiss] | None:
    return next((make for make in (MeshCore, RNode) if make.is_sign(kiss_frame)), None)
