"""The NMEA-style lines on the serial link: values to bytes and back, with no I/O."""

import operator
import re
from functools import reduce
from typing import TypeAlias

import msgspec
from msgspec.structs import astuple, replace

from lullwatch_device.values.advice import ORDER_NAMES, KeepOff, Mode, OnAir, Order, Pin, Result
from lullwatch_device.wire.nmea import write_line

MAX_LINE_BYTES = 82
SEQ_MODULUS = 65_536
MAX_ON_AIR_MS = 60_000
"""Longer than any packet. A radio that is still sending then says so again."""

_SENTENCE = re.compile(rb"\$(PLW[A-Z]),([0-9A-Z_,.\-]{0,71})\*([0-9A-Fa-f]{2})[\r\n]")


class AdviceLine(msgspec.Struct, frozen=True, gc=False):
    """`$PLWA`, field by field."""

    seq: int
    channel: int | None
    hz: int | None
    mode: Mode
    start_ms: int | None
    frame_ms: int | None
    risk_permille: int | None
    idle_ms: int | None
    best: int | None
    status: str
    idle_percent: int | None = None
    keep_off_s: int | None = None


Sentence: TypeAlias = AdviceLine | Order

_NAMES = {kind: name.encode() for kind, name in {AdviceLine: "PLWA", **ORDER_NAMES}.items()}
_FIELDS_TO_STATUS = 10


def encode(sentence: Sentence) -> bytes:
    line = write_line(_NAMES[type(sentence)], astuple(sentence), _FIELDS_TO_STATUS)
    if len(line) > MAX_LINE_BYTES and isinstance(sentence, AdviceLine) and sentence.idle_ms:
        return encode(replace(sentence, idle_ms=None))  # It takes slots of many seconds.
    return line


def _checksum(body: bytes) -> int:
    return reduce(operator.xor, body, 0)


class SentenceReader:
    """Finds the good sentences in a stream of any bytes, and holds one line's worth at most."""

    def __init__(self) -> None:
        self.unfinished = b""

    def feed(self, data: bytes) -> list[Sentence]:
        text, end, sentences = self.unfinished + data, 0, []
        for match in _SENTENCE.finditer(text):
            end = match.end()
            if _checksum(match[0][1:-4]) == int(match[3], 16):
                try:
                    sentences.append(_decode(match[1], match[2].decode().split(",")))
                except ValueError:
                    continue
        self.unfinished = text[max(end, len(text) - MAX_LINE_BYTES) :]
        return sentences


def _decode(name: bytes, fields: list[str]) -> Sentence:
    """Fields past the known ones are for later versions, and are ignored."""
    match name, fields:
        case b"PLWA", [seq, channel, hz, mode, start, frame, risk, idle, best, status, *more]:
            appended = [int(field) if field.isdigit() else None for field in more[:2]]
            return AdviceLine(
                _whole(seq),
                _optional(channel),
                int(hz) if hz else None,
                Mode(mode),
                _optional(start),
                _optional(frame),
                _optional(risk),
                _optional(idle),
                _optional(best),
                status,
                *appended,
            )
        case b"PLWT", [ms, *_]:
            return OnAir(min(_whole(ms), MAX_ON_AIR_MS))
        case b"PLWC", [channel, *_]:
            return Pin(_optional(channel))
        case b"PLWV", [channel, ms, *_]:
            return KeepOff(_whole(channel), min(_whole(ms), 2**32 - 1))
        case b"PLWR", [channel, "0" | "1" as delivered, *_]:
            return Result(_whole(channel), delivered == "1")
    raise ValueError(name)


def _whole(field: str) -> int:
    if not field.isdigit():
        raise ValueError(field)
    return int(field)


def _optional(field: str) -> int | None:
    return _whole(field) if field else None
