"""What MeshCore's KISS modem adds under SetHardware, by its docs/kiss_modem_protocol.md."""

from enum import Enum

from lullwatch_device.follower.kiss.frames import Command

MOST_PACKET_BYTES = 255
IS_CHANNEL_BUSY = bytes([Command.SET_HARDWARE, 0x0E])

_RX_META = bytes([Command.SET_HARDWARE, 0xF9])


class Event(Enum):
    CLEAR = b"\x06\x8e\x00"
    BUSY = b"\x06\x8e\x01"
    SENT = b"\x06\xf8\x01"
    NOT_SENT = b"\x06\xf8\x00"
    REFUSED = b"\x06\xf1\x07"  # It holds one packet, and the last has not gone yet.


EVENTS = {event.value: event for event in Event}


def is_sign(kiss_frame: bytes) -> bool:
    """Whether this came from MeshCore. Asking isn't safe: SetHardware reconfigures other modems."""
    return kiss_frame in EVENTS or (len(kiss_frame) == 4 and kiss_frame.startswith(_RX_META))


def can_send(kiss_frame: bytes) -> bool:
    """The modem ignores any other packet without a word."""
    return kiss_frame[0] == Command.DATA and 1 <= len(kiss_frame) - 1 <= MOST_PACKET_BYTES
