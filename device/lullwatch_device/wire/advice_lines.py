# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return, type-arg"
"""Turns the agent's advice into `$PLWA` lines that are true when their last byte arrives."""

import math

import cython
from cython.cimports.libc.math import llrint
from msgspec.structs import replace

from lullwatch_device.values.advice import Advice, Mode, Moment, Outgoing
from lullwatch_device.values.status import Status
from lullwatch_device.wire.nmea import write_line
from lullwatch_device.wire.sentences import (
    FIELDS_TO_STATUS,
    MAX_LINE_BYTES,
    SEQ_MODULUS,
    AdviceLine,
    encode,
)
from lullwatch_models.errors import InputError
from lullwatch_models.horizon import MAX_IDLE_SLOTS, Horizon
from lullwatch_models.occupancy import Band

DEFAULT_BAUD = 115_200
BITS_PER_BYTE = 10
"""8N1: a start bit, eight data bits and a stop bit."""
TYPICAL_LINE_BYTES = 56
MAX_LINK_SHARE = 0.6
"""For the fields up to the status. The rest is for those after it, management and catching up."""
MOMENT_BYTES = 22
"""What the fields after the status may add. A link with no room for them gets no moments."""
MAX_KEEP_OFF_S = 9999
_STATUS_WORDS = {status: status.name for status in Status}


def wire_s(size: int, baud: int) -> float:
    return size * BITS_PER_BYTE / baud


def _whole_seconds(keep_off_ms: float) -> int:
    return min(math.ceil(keep_off_ms / 1000), MAX_KEEP_OFF_S)


@cython.cfunc
def _whole(value: float | None, scale: cython.double = 1) -> int | None:
    return None if value is None else llrint(scale * value)


@cython.cfunc
def _moment_fields(moment: Moment, channel: int) -> tuple:
    also: object = 0
    for other in moment.also:
        also |= 1 << other % 16 if other // 16 == channel // 16 else 0
    risk, starts_idle = _whole(moment.risk, 1000), _whole(moment.starts_idle, 100)
    other_risk = _whole(moment.other_risk, 1000)
    return moment.at_ms, moment.for_ms, risk, starts_idle, other_risk, also or None


@cython.cclass
class AdviceLines:
    baud = cython.declare(object, visibility="readonly")
    _band: Band
    _frame_ms: cython.double
    _lead_ms: cython.double
    _whole_frame_ms: int
    _byte_ms: cython.double
    _last_size: cython.int
    _has_moments: cython.bint

    def __init__(self, band: Band, horizon: Horizon, baud: int) -> None:
        self.baud = baud
        self._band = band
        self._frame_ms = band.slot_ms * horizon.frame_slots
        self._lead_ms = band.slot_ms * horizon.lead_slots
        self._whole_frame_ms = max(int(self._frame_ms + 1e-6), 1)
        self._byte_ms = 1000 * wire_s(1, baud)
        self._last_size = TYPICAL_LINE_BYTES
        self._has_moments = (self._longest_size() + MOMENT_BYTES) * self._byte_ms < self._frame_ms

    def line(self, outgoing: Outgoing, now_s: float) -> bytes | None:
        """The line to start sending at `now_s`. None if its frame would begin before it ends."""
        if outgoing.advice.status:
            return self._encode(outgoing, None)
        start_s = outgoing.start_s
        ahead_ms: cython.double = self._lead_ms if start_s is None else 1000 * (start_s - now_s)
        # The field depends on the line's own length, which is nearly always the last one's.
        guess_ms = llrint(ahead_ms - self._last_size * self._byte_ms)
        draft = self._encode(outgoing, guess_ms if guess_ms > 0 else 0)
        self._last_size = len(draft)
        start_ms = ahead_ms - self._last_size * self._byte_ms
        if start_ms < 0 and start_s is not None:
            if outgoing.advice.moment is None:
                return None
            shorter = replace(outgoing.advice, moment=None)
            return self.line(replace(outgoing, advice=shorter), now_s)
        if llrint(start_ms) == guess_ms:
            return draft
        return self._encode(outgoing, max(llrint(start_ms), 0))

    def _longest_size(self) -> int:
        """Of a line that ends with the status."""
        last, hz = len(self._band.channels_hz) - 1, self._band.channels_hz
        widest = hz.index(max(hz, key=lambda value: len(str(value))))
        idle_ms = MAX_IDLE_SLOTS * self._band.slot_ms
        advice = Advice(0, Status.OK, Mode.WAIT, widest, last, 1.0, idle_ms)
        size = len(self._encode(Outgoing(SEQ_MODULUS - 1, advice), round(self._lead_ms)))
        return size + len(str(last)) - len(str(widest))

    def check_capacity(self) -> None:
        line_ms = self._longest_size() * self._byte_ms
        if line_ms > MAX_LINK_SHARE * self._frame_ms:
            slots = math.ceil(line_ms / MAX_LINK_SHARE / self._band.slot_ms)
            raise InputError(
                f"A line every {self._frame_ms:g} ms would fill {line_ms / self._frame_ms:.0%} of "
                f"a link at {self.baud} baud, and the limit is {MAX_LINK_SHARE:.0%}.",
                f"Raise `--baud`, or use `--frame-slots {slots}` or more.",
            )

    @cython.cfunc
    def _encode(self, outgoing: Outgoing, start_ms: int | None) -> bytes:
        advice = outgoing.advice
        moment = advice.moment if self._has_moments else None
        fields: tuple = (
            outgoing.seq,
            advice.channel,
            None if advice.channel is None else self._band.channels_hz[advice.channel],
            advice.mode,
            start_ms,
            None if start_ms is None else self._whole_frame_ms,
            _whole(advice.risk, 1000),
            _whole(advice.idle_ms),
            advice.best,
            _STATUS_WORDS[advice.status],
            _whole(advice.starts_idle, 100),
            _whole_seconds(advice.keep_off_ms) if advice.keep_off_ms else None,
            *(_moment_fields(moment, advice.channel or 0) if moment is not None else ()),
        )
        line = write_line(b"PLWA", fields, FIELDS_TO_STATUS)  # As `encode`, in half the time.
        return line if len(line) <= MAX_LINE_BYTES else encode(AdviceLine(*fields))
