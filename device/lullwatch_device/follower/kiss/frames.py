"""KISS framing, as Chepponis and Karn define it (1987), with no I/O.

A KISS frame is held unescaped: a type byte, with the port in its high half, and then the data.
"""

import re
from enum import Enum, IntEnum, auto
from typing import NamedTuple

FEND, FESC = b"\xc0", b"\xdb"
ESCAPED_FEND, ESCAPED_FESC = b"\xdb\xdc", b"\xdb\xdd"
MOST_BYTES = 4096
"""Unescaped. The specification asks for room for 1,024."""

_BAD_ESCAPE = re.compile(rb"\xdb(?![\xdc\xdd])")
_TYPED = frozenset(b"\a\t\n\r\x11\x13\x18\x1b" + bytes(range(0x21, 0x7F)))
"""What a command line's text may begin with. A space would pass for a FlexNet packet."""


class KissType(IntEnum):
    DATA = 0x00
    TX_DELAY = 0x01
    PERSISTENCE = 0x02
    SLOT_TIME = 0x03
    TX_TAIL = 0x04
    FULL_DUPLEX = 0x05
    SET_HARDWARE = 0x06
    ACKED_DATA = (
        0x0C  # G8BPQ's ACKMODE: two bytes of tag, which the modem returns once it has sent.
    )
    RETURN = 0xFF


def encode(kiss_frame: bytes) -> bytes:
    return FEND + kiss_frame.replace(FESC, ESCAPED_FESC).replace(FEND, ESCAPED_FEND) + FEND


class Piece(NamedTuple):
    """Of a stream: a KISS frame, or text between two."""

    raw: bytes
    kiss_frame: bytes = b""
    """Empty for text."""


class _Place(Enum):
    OUTSIDE = auto()  # At the start, or after the frame that ends KISS mode.
    TEXT = auto()
    AFTER_FRAME = auto()  # The FEND that closed one frame may open the next.
    FRAME = auto()
    OVERLONG = auto()


class KissReader:
    """Splits any bytes into pieces. It holds back one KISS frame at most, and no text."""

    def __init__(self) -> None:
        self._place = _Place.OUTSIDE
        self._unfinished = b""

    @property
    def is_within_frame(self) -> bool:
        return bool(self._unfinished.strip(FEND))

    def feed(self, data: bytes, has_seam: bool = False) -> list[Piece | None]:
        """None stands for each KISS frame that is malformed, too long or cut short.

        `has_seam` says that one writer left and another began, somewhere in `data`. A frame whose
        only end is the next one's beginning was then cut short.
        """
        pieces: list[Piece | None] = []
        first, *runs = data.split(FEND)
        self._take(first, pieces)
        for run in runs:
            if has_seam and run and run[0] not in _TYPED and self.is_within_frame:
                pieces += self.restart()
            self._take_fend(pieces)
            self._take(run, pieces)
        return pieces

    def restart(self, keeps_noise: bool = False) -> list[Piece | None]:
        """For a stream that has ended. Gives what was held back: None for half a KISS frame.

        With `keeps_noise`, only half a packet counts as that. A stray FEND may precede a banner.
        """
        held, self._unfinished, self._place = self._unfinished, b"", _Place.OUTSIDE
        body = held.lstrip(FEND)
        if body and not (keeps_noise and (body[0] & 0x0F or body[0] == ord(" "))):
            return [None]
        return [Piece(held)] if held else []

    def _take(self, run: bytes, pieces: list[Piece | None]) -> None:
        if not run:
            return
        if self._place is _Place.OUTSIDE:
            self._place = _Place.FRAME if run[0] == KissType.DATA else _Place.TEXT
        elif self._place is _Place.AFTER_FRAME:
            self._place = _Place.TEXT if run[0] in _TYPED else _Place.FRAME
        elif self._unfinished == FEND and run[0] in b"\r\x1b":  # No KISS frame has these types.
            run, self._unfinished, self._place = FEND + run, b"", _Place.TEXT

        if self._place is _Place.TEXT:
            pieces.append(Piece(run))
        elif self._place is _Place.FRAME:
            self._unfinished += run
            if len(self._unfinished) > 2 * MOST_BYTES + 1:
                self._unfinished, self._place = b"", _Place.OVERLONG
                pieces.append(None)

    def _take_fend(self, pieces: list[Piece | None]) -> None:
        if self._place is _Place.OVERLONG:
            self._place = _Place.AFTER_FRAME
        elif self._place is _Place.FRAME:
            piece = _decode(self._unfinished + FEND)
            is_last = piece is not None and piece.kiss_frame == bytes([KissType.RETURN])
            self._unfinished, self._place = b"", _Place.OUTSIDE if is_last else _Place.AFTER_FRAME
            pieces.append(piece)
        else:
            self._unfinished, self._place = FEND, _Place.FRAME


def _decode(raw: bytes) -> Piece | None:
    escaped = raw.strip(FEND)
    kiss_frame = escaped.replace(ESCAPED_FEND, FEND).replace(ESCAPED_FESC, FESC)
    is_malformed = len(kiss_frame) > MOST_BYTES or _BAD_ESCAPE.search(escaped)
    return None if is_malformed else Piece(raw, kiss_frame)
