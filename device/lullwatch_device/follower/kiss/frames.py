"""KISS framing, as Chepponis and Karn define it (1987), with no I/O.

A KISS frame is held unescaped: a type byte, with the port in its high half, and then the data.
"""

import re
from enum import IntEnum

FEND, FESC = b"\xc0", b"\xdb"
ESCAPED_FEND, ESCAPED_FESC = b"\xdb\xdc", b"\xdb\xdd"
MOST_BYTES = 4096
"""Unescaped. The specification asks for room for 1,024."""

_BAD_ESCAPE = re.compile(rb"\xdb(?![\xdc\xdd])")


class Command(IntEnum):
    DATA = 0x00
    TX_DELAY = 0x01
    PERSISTENCE = 0x02
    SLOT_TIME = 0x03
    TX_TAIL = 0x04
    SET_HARDWARE = 0x06
    ACKED_DATA = 0x0C  # G8BPQ's extension: the modem says when this packet has gone.
    RETURN = 0xFF


def is_packet(kiss_frame: bytes) -> bool:
    """Whether it goes on the air. The port doesn't matter, as checksum dialects use its bits."""
    return kiss_frame[0] & 0x0F in (Command.DATA, Command.ACKED_DATA)


def encode(kiss_frame: bytes) -> bytes:
    return FEND + kiss_frame.replace(FESC, ESCAPED_FESC).replace(FEND, ESCAPED_FEND) + FEND


class KissReader:
    """Finds the KISS frames in a stream of any bytes, and holds one at most."""

    def __init__(self) -> None:
        self._unfinished = b""
        self._is_skipping = False

    def feed(self, data: bytes) -> list[bytes | None]:
        """None stands for each that is malformed or too long."""
        *whole, self._unfinished = (self._unfinished + data).split(FEND)
        if self._is_skipping and whole:
            self._is_skipping, whole = False, whole[1:]
        found = [_decode(one) for one in whole if one]
        if len(self._unfinished) > 2 * MOST_BYTES and not self._is_skipping:
            self._is_skipping = True
            found.append(None)
        if self._is_skipping:
            self._unfinished = b""
        return found

    def restart(self) -> bool:
        """For a new stream. True if the old one ended within a KISS frame."""
        was_cut = bool(self._unfinished)
        self._unfinished, self._is_skipping = b"", False
        return was_cut


def _decode(escaped: bytes) -> bytes | None:
    kiss_frame = escaped.replace(ESCAPED_FEND, FEND).replace(ESCAPED_FESC, FESC)
    return None if len(kiss_frame) > MOST_BYTES or _BAD_ESCAPE.search(escaped) else kiss_frame
