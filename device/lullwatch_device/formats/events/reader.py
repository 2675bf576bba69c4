"""Occupancy from an event log: a slot is busy if rtl_433 decoded a packet in it."""

import math
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

import numpy as np

from lullwatch_device.config.channels import Channels
from lullwatch_device.formats.events.canvas import Canvas
from lullwatch_device.formats.events.clock import REORDER_S, EventClock
from lullwatch_device.formats.events.coverage import Coverage, read_coverage
from lullwatch_device.formats.events.events import LogEvent, read_events
from lullwatch_device.formats.events.rows import open_events
from lullwatch_device.formats.events.tunings import HeardBand, ReceiverTrack
from lullwatch_device.formats.rows.reader import RowReader, SlotRows
from lullwatch_device.values.stream import Evidence
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import BUSY, IDLE, MAX_CHANNELS, Band

PACKET_S = 0.05
"""Where a log gives no length. It is a typical packet, and about the jitter of rtl_433's times."""
SLOTS_MS = (50.0, 20.0, 10.0, 5.0)  # The first of these that is at most half a packet.
REPEAT_S = 0.5  # A sender heard again this soon is repeating itself, and never left the air.
MIN_SLOT_MS = 1.0
USUAL_CENTER_HZ = 433_920_000  # rtl_433's defaults.
USUAL_WIDTH_HZ = 250_000
SIDEBAND_HZ = 5000  # How far a packet reaches past its tones.

CAVEAT = (
    "An event log holds only the packets that rtl_433 decoded. Undecoded traffic is missing, "
    "so the band may be busier than it seems."
)
NO_LENGTHS = (
    " This log does not show how long packets last. Each fills {:g} ms here, so any duty or loss "
    "is a guess, and may be ten times off. To measure them, record IQ."
)
HOPS = " The receiver hopped, so each frequency counts as heard only while it was tuned there."
AT_ONCE = " Its {} bands are read as heard at once, as by several receivers: no hops show in it."
UNPLACED = " {:,} packet(s) have no frequency, and count on every channel."
TWO_CLOCKS = " It has two clocks, {:,.0f} s apart. Its times are by that of its first row."
DISORDERED = " Its rows are up to {:,.0f} s out of order, as from two clocks, and were sorted."
NO_FREQUENCIES = (
    " This log has no frequencies, so every packet is placed at {:g} MHz; `--center` changes "
    "that, and rtl_433's `-M level` logs them."
)

SenderTap: TypeAlias = Callable[[int, int, str], None]
"""Sees the first slot, the channel and the sender of each transmission, before its block."""


class EventLog(RowReader):
    """`channels` may be a count, which splits each band evenly.

    `slot_ms` is raised to the log's resolution. `center_hz` is for a log with no frequencies.
    """

    channels: Channels

    def __init__(
        self,
        path: Path,
        channels: Channels | int | None = None,
        *,
        slot_ms: float | None = None,
        center_hz: int | None = None,
        duration_s: float | None = None,
    ) -> None:
        self._coverage = coverage = read_coverage(path, duration_s)
        center_hz = USUAL_CENTER_HZ if center_hz is None else center_hz
        self._tunings = coverage.tunings or [_assumed(coverage, center_hz)]
        if not isinstance(channels, Channels):
            channels = _split(path, self._tunings, channels)
        self.channels = channels
        self._columns_of = lru_cache(maxsize=1024)(self._columns_in)
        self._heard = [self._columns_of(one.low_hz, one.high_hz) for one in self._tunings]
        self._all_heard = sorted({column for columns in self._heard for column in columns})
        if not self._all_heard:
            spans = ", ".join(f"{t.low_hz / 1e6:g} to {t.high_hz / 1e6:g}" for t in self._tunings)
            raise InputError(
                f"No channel of the plan lies where {path} has packets: {spans} MHz.",
                "Use a plan for that band, or drop `--plan`.",
            )
        slot_ms = max(slot_ms or _slot_ms(coverage), 1000 * coverage.resolution_s, MIN_SLOT_MS)
        self.band = Band(channels.centers_hz, slot_ms)
        if 1000 * (coverage.length_s or 0) < slot_ms:
            self.evidence = Evidence.BURSTS
        self.caveat = "".join(self._caveats(center_hz))
        self._end_slot = self._slot(coverage.last_s) + self._packet_slots(None)
        self.duration_s = self._end_slot * slot_ms / 1000
        start = coverage.start_time
        self.start_time = start and start + timedelta(seconds=coverage.first_s)
        self.taps: list[SenderTap] = []
        self.text = open_events(path)

    def rows(self) -> Iterator[SlotRows]:
        clock, canvas = EventClock(self._coverage.clocks), Canvas(len(self.channels))
        track = ReceiverTrack(self._tunings, self._coverage.rivals or [[]])
        repeat_s = max(REPEAT_S, self._coverage.resolution_s)
        on_air: dict[str, float] = {}
        for event in read_events(self.text, clock):
            for span in track.spans(event):
                # Of the slots at its ends, it has those in which a row shows the receiver at work.
                first = self._slot(span.first_s) + span.is_margin_first
                end = self._slot(span.last_s) + (not span.is_margin_last) * self._packet_slots(None)
                canvas.paint(first, end, self._heard[span.tuning], IDLE)
            if event.sender:
                before_s = on_air.pop(event.sender, -math.inf)
                self._send(canvas, event, before_s if event.time_s - before_s <= repeat_s else None)
                on_air[event.sender] = event.time_s
                while event.time_s - on_air[oldest := next(iter(on_air))] > repeat_s:
                    del on_air[oldest]
            yield from canvas.take(min(self._slot(event.time_s - track.held_s), self._end_slot))
        yield from canvas.take(self._end_slot, is_last=True)
        if clock.steps_back:
            message = "In %s, the clock goes back %d time(s). Each time, the log is read on."
            self.text.warn(message, self.text.path, clock.steps_back)

    def _caveats(self, center_hz: int) -> Iterator[str]:
        coverage, clocks = self._coverage, self._coverage.clocks
        yield CAVEAT
        if self.evidence is Evidence.BURSTS:
            yield NO_LENGTHS.format(self._packet_slots(None) * self.band.slot_ms)
        if not coverage.tunings:
            yield NO_FREQUENCIES.format(center_hz / 1e6)
        elif coverage.unplaced and len(self._all_heard) > 1:
            yield UNPLACED.format(coverage.unplaced)
        if any(coverage.rivals):
            yield HOPS
        elif len(coverage.tunings) > 1:
            yield AT_ONCE.format(len(coverage.tunings))
        if clocks.apart_s:
            yield TWO_CLOCKS.format(clocks.apart_s)
        elif clocks.reorder_s > REORDER_S:
            yield DISORDERED.format(clocks.reorder_s - REORDER_S)

    def _slot(self, time_s: float) -> int:
        elapsed_ms = 1000 * max(time_s - self._coverage.first_s, 0)
        return math.floor(elapsed_ms / self.band.slot_ms + 1e-6)

    def _packet_slots(self, length_s: float | None) -> int:
        length_s = length_s or self._coverage.length_s
        if length_s is None:
            return math.ceil(1000 * PACKET_S / self.band.slot_ms)
        return max(round(1000 * length_s / self.band.slot_ms), 1)

    def _send(self, canvas: Canvas, event: LogEvent, repeats_s: float | None) -> None:
        """`repeats_s` is the time of the packet that this one repeats, if there is one."""
        slot = self._slot(event.time_s)
        columns = self._columns_of(*event.span_hz) if event.span_hz else self._all_heard
        first = slot if repeats_s is None or event.length_s else self._slot(repeats_s)
        canvas.paint(first, slot + self._packet_slots(event.length_s), columns, BUSY)
        for tap in self.taps if repeats_s is None else ():
            for column in columns:
                tap(slot, column, event.sender or "")

    def _columns_in(self, low_hz: float, high_hz: float) -> list[int]:
        reach_hz = self.channels.width_hz / 2 + SIDEBAND_HZ
        centers_hz = np.array(self.channels.centers_hz)
        inside = (centers_hz > low_hz - reach_hz) & (centers_hz < high_hz + reach_hz)
        return list(map(int, np.flatnonzero(inside)))


def _slot_ms(coverage: Coverage) -> float:
    most_ms = 1000 * (coverage.length_s or math.inf) / 2
    return next((ms for ms in SLOTS_MS if ms <= most_ms), SLOTS_MS[-1])


def _assumed(coverage: Coverage, center_hz: int) -> HeardBand:
    half_hz = USUAL_WIDTH_HZ / 2 - SIDEBAND_HZ
    return HeardBand(center_hz - half_hz, center_hz + half_hz, coverage.whole.times_s)


def _split(path: Path, tunings: list[HeardBand], count: int | None) -> Channels:
    """By default, each band gets as few channels of the usual width as cover it."""
    spans_hz = [one.high_hz - one.low_hz + 2 * SIDEBAND_HZ for one in tunings]
    width_hz = max(spans_hz) / count if count else USUAL_WIDTH_HZ
    counts = [math.ceil(span_hz / width_hz - 1e-6) for span_hz in spans_hz]
    if sum(counts) > MAX_CHANNELS:
        raise InputError(
            f"{path} would make {sum(counts):,} channels, and the limit is {MAX_CHANNELS:,}.",
            "Ask for fewer with `--channels`, or pick some with `--plan`.",
        )
    centers_hz = (
        round((one.low_hz + one.high_hz) / 2 + (n - (count - 1) / 2) * width_hz)
        for one, count in zip(tunings, counts, strict=True)
        for n in range(count)
    )
    return Channels(tuple(centers_hz), width_hz)
