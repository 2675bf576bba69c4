"""SMP (mcumgr) messages as lines on a serial port, among other text. No I/O.

A packet is base64 of a 16-bit length, the message and a CRC-16, cut into marked lines.
"""

import binascii
import re
from base64 import b64decode, b64encode

MAX_MESSAGE_BYTES = 2048
MAX_LINE_BYTES = 256
"""Twice the standard's, as some clients can be set to send more."""
LINE_CHARS = 60
"""Half the most allowed, so that a line fits in the gap between two lines of advice."""

_FIRST, _MORE = b"\x06\x09", b"\x04\x14"
_LINE = re.compile(rb"(\x06\x09|\x04\x14)([A-Za-z0-9+/=]{1,%d})\r?\n" % (MAX_LINE_BYTES - 4))
_MAX_PACKET_CHARS = (MAX_MESSAGE_BYTES + 4 + 2) // 3 * 4


def packet_lines(message: bytes) -> list[bytes]:
    checked = message + binascii.crc_hqx(message, 0).to_bytes(2)
    text = b64encode(len(checked).to_bytes(2) + checked)
    return [
        (_MORE if start else _FIRST) + text[start : start + LINE_CHARS] + b"\n"
        for start in range(0, len(text), LINE_CHARS)
    ]


class PacketReader:
    """Finds the whole, undamaged messages in a stream of any bytes, in bounded memory."""

    def __init__(self) -> None:
        self._unfinished_line = b""
        self._packet: bytes | None = None

    @property
    def held_bytes(self) -> int:
        return len(self._unfinished_line) + len(self._packet or b"")

    def feed(self, data: bytes) -> list[bytes]:
        text, end, messages = self._unfinished_line + data, 0, []
        for match in _LINE.finditer(text):
            end = match.end()
            if match[1] == _FIRST:
                self._packet = b""
            if self._packet is not None and (message := self._extend(self._packet + match[2])):
                messages.append(message)
        self._unfinished_line = text[max(end, len(text) - MAX_LINE_BYTES) :]
        return messages

    def _extend(self, packet: bytes) -> bytes | None:
        self._packet = None
        try:
            raw = b64decode(packet[: len(packet) // 4 * 4], validate=True)
        except binascii.Error:
            return None
        length, checked = int.from_bytes(raw[:2]), raw[2:]
        if len(checked) < length and len(packet) < _MAX_PACKET_CHARS:
            self._packet = packet
        # The CRC of a message together with its own CRC is zero.
        whole = len(checked) == length and binascii.crc_hqx(checked, 0) == 0
        return checked[:-2] if whole else None
