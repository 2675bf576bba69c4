"""The NMEA-style lines on the serial link: values to bytes and back, with no I/O."""

import operator
import re
from functools import reduce
from typing import TypeAlias

import msgspec
from msgspec.structs import astuple, replace

from lullwatch_device.values.advice import (
    ORDER_NAMES,
    KeepOff,
    Mode,
    OnAir,
    Order,
    Pin,
    Result,
    Summary,
    TryKind,
)
from lullwatch_device.values.booking import (
    MAX_ID,
    BookingAnswer,
    BookingRequest,
    BookingStatus,
    Cancellation,
)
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
    go_ms: int | None = None
    go_for_ms: int | None = None
    go_risk_permille: int | None = None
    go_idle_percent: int | None = None
    other_risk_permille: int | None = None
    also: int | None = None


Sentence: TypeAlias = AdviceLine | Order | BookingRequest | Cancellation | BookingAnswer

_BOOKING_NAMES = {BookingRequest: "PLWB", Cancellation: "PLWX", BookingAnswer: "PLWK"}
_NAMES = {
    kind: name.encode()
    for kind, name in {AdviceLine: "PLWA", **ORDER_NAMES, **_BOOKING_NAMES}.items()
}
FIELDS_TO_STATUS = 10
_FIELDS_TO_KEEP_OFF = 12
_APPENDED_FIELDS = len(AdviceLine.__struct_fields__) - FIELDS_TO_STATUS
_TRY_KINDS = {kind.value: kind for kind in TryKind}


def encode(sentence: Sentence) -> bytes:
    is_advice, fields = isinstance(sentence, AdviceLine), astuple(sentence)
    line = write_line(_NAMES[type(sentence)], fields, FIELDS_TO_STATUS if is_advice else 1)
    if len(line) > MAX_LINE_BYTES and isinstance(sentence, AdviceLine):
        # It takes slots of seconds, or a keep-off.
        if sentence.go_ms is not None:
            return encode(AdviceLine(*fields[:_FIELDS_TO_KEEP_OFF]))
        if sentence.idle_ms:
            return encode(replace(sentence, idle_ms=None))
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
            appended = [
                int(field) if field.isdigit() else None for field in more[:_APPENDED_FIELDS]
            ]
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
        case b"PLWT", [ms, *more]:
            packet_ms = min(int(more[0]), MAX_ON_AIR_MS) if more and more[0].isdigit() else None
            return OnAir(min(_whole(ms), MAX_ON_AIR_MS), packet_ms)
        case b"PLWC", [channel, *_]:
            return Pin(_optional(channel))
        case b"PLWV", [channel, ms, *_]:
            return KeepOff(_whole(channel), min(_whole(ms), 2**32 - 1))
        case b"PLWR", [channel, "0" | "1" as delivered, *more]:
            kind = _TRY_KINDS.get(more[0]) if more else None
            return Result(_whole(channel), delivered == "1", kind)
        case b"PLWS", [in_time, missed, delay_ms, "0" | "1" as following, *_]:
            counts = [min(_whole(one), 2**32 - 1) for one in (in_time, missed, delay_ms)]
            return Summary(counts[0], counts[1], counts[2], following == "1")
    return _decode_booking(name, fields)


def _decode_booking(name: bytes, fields: list[str]) -> Sentence:
    if (id := _whole(fields[0])) > MAX_ID:
        raise ValueError(id)
    match name, [*fields[1:], *[""] * 6]:
        case b"PLWB", [opens, within, length, ppm, first, more, heard, *_]:
            needed = _whole(opens), _whole(within), _whole(length), _whole(ppm)
            return BookingRequest(id, *needed, _optional(first), _optional(more), _optional(heard))
        case b"PLWX", _:
            return Cancellation(id)
        case b"PLWK", [status, start, channel, risk, clock, hz, *_]:
            numbers = _optional(start), _optional(channel), _optional(risk), _optional(clock)
            return BookingAnswer(id, BookingStatus(status), *numbers, int(hz) if hz else None)
    raise ValueError(name)


def _whole(field: str) -> int:
    if not field.isdigit():
        raise ValueError(field)
    return int(field)


def _optional(field: str) -> int | None:
    return _whole(field) if field else None
