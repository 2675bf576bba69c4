"""Turns the rows of an event log into events, in order of time."""

import heapq
from array import array
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lullwatch_device.formats.events.clock import ClockPair, EventClock, find_clocks
from lullwatch_device.formats.events.rows import EventRow, open_events, read_rows
from lullwatch_device.formats.rows.fields import number, one_line, quoted
from lullwatch_device.formats.rows.text_file import TextFile
from lullwatch_models.errors import InputError

MAX_ROWS_AT_ONCE = 20_000  # Within a few seconds. A radio can't carry as many packets.
MAX_SENDER_CHARS = 80
MIN_HZ = 2e6  # With no tuning to add it to, rtl_433 logs 0, or an offset of up to half its rate.
MAX_HZ = 1e11
LENGTHS_S = (0.001, 10.0)  # A `duration` outside these is a sensor's reading, and no time on air.


class LogEvent(NamedTuple):
    time_s: float
    rows_before: int
    """It keeps rows that have the same time in order."""
    line: int
    sender: str | None
    """None for a row that shows only that the receiver was running, or where it went."""
    span_hz: tuple[float, float] | None
    """The two tones of FSK, or twice the one of ASK or of a new tuning. None if there is none."""
    length_s: float | None
    resolution_s: float


def read_events(text: TextFile, clock: EventClock) -> Iterator[LogEvent]:
    """Time counts from the first packet in the file."""
    waiting: list[LogEvent] = []
    reorder_s = clock.pair.reorder_s
    for count, (line, row) in enumerate(read_rows(text)):
        if not row.model and not (waiting and row.time):
            text.skip(line, "")
            continue
        try:
            time_s, sender = clock.seconds(row.time), _sender(row) if row.model else None
            event = LogEvent(
                time_s, count, line, sender, _span_hz(row), _length_s(row), clock.resolution_s
            )
        except InputError as error:
            if row.model:
                raise text.error(line, error.problem, error.fix) from None
            text.skip(line, "")
            continue
        while waiting and waiting[0].time_s < time_s - reorder_s:
            yield heapq.heappop(waiting)
        heapq.heappush(waiting, event)
        if len(waiting) > MAX_ROWS_AT_ONCE:
            raise text.error(
                line,
                f"the log passes the limit of {MAX_ROWS_AT_ONCE:,} rows in {reorder_s:.0f} s.",
                "Check its times. For rtl_433 reading a file, use `-M time:rel`.",
            )
    yield from sorted(waiting)


def read_clocks(path: Path) -> ClockPair:
    """Reads the whole log. Rows that are wrong are left for `read_events` to name."""
    clock, times_s = EventClock(), array("d")
    with closing(open_events(path, is_preview=True)) as text:
        for _, row in read_rows(text):
            with suppress(InputError):
                if row.model or (times_s and row.time):
                    times_s.append(clock.read(row.time)[0])
    return find_clocks(path, np.array(times_s))


def _sender(row: EventRow) -> str:
    name = str(row.model)
    if row.id is not None:
        name += f" id {row.id}"
    if row.channel is not None:
        name += f" channel {row.channel}"
    return one_line(name[:MAX_SENDER_CHARS])


def _span_hz(row: EventRow) -> tuple[float, float] | None:
    if not row.model:
        center_hz = number(str(row.center_frequency))
        return (float(center_hz),) * 2 if center_hz and MIN_HZ < center_hz < MAX_HZ else None
    fields = (mhz for mhz in (row.freq, row.freq1, row.freq2) if mhz is not None)
    tones_hz = [hz for mhz in fields if (hz := _hertz(str(mhz))) > MIN_HZ]
    return (min(tones_hz), max(tones_hz)) if tones_hz else None


@lru_cache(maxsize=256)
def _hertz(field: str) -> float:
    digits = field.removesuffix("MHz").strip()
    mhz = number("0" if digits.lower() in ("", "nan", "-nan") else digits)
    if mhz is None or abs(mhz) * 1_000_000 > MAX_HZ:
        raise InputError(f"{quoted(field)} is not a frequency in MHz.", "Write it like 433.92.")
    return float(mhz * 1_000_000)


def _length_s(row: EventRow) -> float | None:
    microseconds = None if row.duration is None else number(str(row.duration))
    length_s = float(microseconds or 0) / 1e6
    return length_s if LENGTHS_S[0] <= length_s <= LENGTHS_S[1] else None
