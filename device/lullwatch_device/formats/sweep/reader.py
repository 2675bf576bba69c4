"""Occupancy from the log of a program that sweeps a band. A sweep is a slot."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TypeAlias

import numpy as np

from lullwatch_device.config.channels import Channels
from lullwatch_device.formats.rows.reader import (
    CORRECT_THE_TIME,
    MAX_JUMP_SLOTS,
    RowReader,
    SlotRows,
)
from lullwatch_device.formats.sweep.decision import DEFAULT_THRESHOLD_DB, SweepDecider
from lullwatch_device.formats.sweep.floor import QUANTILE
from lullwatch_device.formats.sweep.layout import Bins, read_layout
from lullwatch_device.formats.sweep.rows import HopRow
from lullwatch_device.formats.sweep.sweeps import HopRows, open_rows, sweeps_in
from lullwatch_device.values.stream import Evidence
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import BUSY, Band, Floats, unknown_cells

DEFAULT_CHANNELS = 32  # A log spans many stations, and this many rows still fit a screen.
MAX_WARNINGS = 5
MAX_PACKET_SWEEP_MS = 50.0  # Most packets fall between slower sweeps, or are averaged away in them.
STATION_HZ = 300e3  # In a narrower span, the lowest bins may be the skirts of one FM station.
LEVEL_DB = 2.0  # Skirts slope, and noise is level to within this.
NARROW_HZ = 1e6  # One flat signal could well fill a narrower span.
WIDEST_SIGNAL_HZ = (
    20e6  # Television and cellular signals are as flat as noise, and up to this wide.
)

_CURE = "Sweep a wider span, or give the noise level with `--floor-db`."
NO_FLOOR = f"The noise floor can't be told: one signal may fill this log's {{:,.0f}} kHz. {_CURE}"
DOUBTFUL_FLOOR = (
    "Nothing stands out in this log's {:,.0f} kHz. That is read as noise, but one wide signal "
    f"would look the same. {_CURE}"
)

SweepTap: TypeAlias = Callable[[int, Floats], None]
"""Sees each sweep's slot and its levels in dB, `(bins,)`."""

log = logging.getLogger(__name__)


class SweepLog(RowReader):
    """`channels` may be a count, which splits the log's span evenly."""

    channels: Channels

    def __init__(
        self,
        path: Path,
        channels: Channels | int | None = None,
        *,
        threshold_db: float = DEFAULT_THRESHOLD_DB,
        floor_db: float | None = None,
        packet_ms: float | None = None,
    ) -> None:
        self._layout = read_layout(path)
        self.bins = bins = self._layout.bins
        if not isinstance(channels, Channels):
            channels = _split(bins, channels or min(DEFAULT_CHANNELS, len(bins.centers_hz)))
        _check_inside(path, bins, channels)
        self.channels = channels
        self.band = Band(channels.centers_hz, round(self._layout.pace.sweep_s * 1000, 6))
        self.start_time = self._layout.start_time
        self.taps: list[SweepTap] = []
        self.decider = SweepDecider(bins, channels, threshold_db=threshold_db, floor_db=floor_db)
        span_hz = bins.span_hz[1] - bins.span_hz[0]
        is_sure = floor_db is not None or span_hz >= WIDEST_SIGNAL_HZ
        is_sure = is_sure or self._shows_a_floor(path, threshold_db, span_hz)
        self._has_floor = is_sure or span_hz >= NARROW_HZ
        caveat = DOUBTFUL_FLOOR if self._has_floor else NO_FLOOR
        self.caveat = None if is_sure else caveat.format(span_hz / 1000)
        if self.band.slot_ms > min(packet_ms or MAX_PACKET_SWEEP_MS, MAX_PACKET_SWEEP_MS):
            self.evidence = Evidence.DUTY
        self._rows = open_rows(path)
        self.text = self._rows.text

    def rows(self) -> Iterator[SlotRows]:
        unreadable, unknown = 0, unknown_cells(1, len(self.channels))
        for slot, sweep in self._placed():
            levels_db = self._levels_db(self._rows, sweep)
            for tap in self.taps:
                tap(slot, levels_db)
            cells = self.decider.decide(levels_db)[None] if self._has_floor else unknown.copy()
            yield np.array([slot]), cells
            unreadable += np.isnan(np.concatenate([row.levels_db for row in sweep])).sum()
        if unreadable:
            log.warning("%d levels in %s are no numbers, so unknown.", unreadable, self.text.path)

    def _shows_a_floor(self, path: Path, threshold_db: float, span_hz: float) -> bool:
        """Whether anything in the log stands over its floor. In most, something does at once."""
        whole = _split(self.bins, 1)
        decider = SweepDecider(self.bins, whole, threshold_db=threshold_db, floor_db=None)
        rows = open_rows(path, is_preview=True)
        with closing(rows.text):
            for sweep in sweeps_in(rows):
                levels_db = self._levels_db(rows, sweep)
                stands_out = decider.decide(levels_db)[0] == BUSY
                if stands_out and (span_hz > STATION_HZ or _is_mostly_level(levels_db)):
                    return True
        return False

    def _levels_db(self, rows: HopRows, sweep: list[HopRow]) -> Floats:
        levels_db = np.full(len(self.bins.centers_hz), np.nan)
        for row in sweep:
            if row.hop not in self.bins.places:
                raise rows.text.error(
                    row.line,
                    f"the first sweeps have no such hop as this, from {row.hop.first_hz:.12g} Hz.",
                    "Split the log where its settings change.",
                )
            levels_db[self.bins.places[row.hop]] = row.levels_db
        return levels_db

    def _placed(self) -> Iterator[tuple[int, list[HopRow]]]:
        """Each sweep with its slot. After a pause, that counts from the clock's last change."""
        pace, slot, steps_back = self._layout.pace, -1, 0
        stamp_s, stamp_slot = None, 0
        for sweep in sweeps_in(self._rows):
            row, slot = sweep[0], slot + 1
            interval_s = 0.0 if stamp_s is None else row.time_s - stamp_s
            if interval_s < -pace.slack_s and (steps_back := steps_back + 1) <= MAX_WARNINGS:
                log.warning(
                    "In %s, line %d: the clock goes back by %g s. The sweep is taken as the next.",
                    *(self.text.path, row.line, -interval_s),
                )
            if interval_s > MAX_JUMP_SLOTS * pace.sweep_s:
                raise self.text.error(
                    row.line,
                    f"the time is over {MAX_JUMP_SLOTS:,} sweeps after the row before.",
                    CORRECT_THE_TIME,
                )
            if pace.is_pause(interval_s):
                slot = max(slot, stamp_slot + round(interval_s / pace.sweep_s))
            if row.time_s != stamp_s:
                stamp_s, stamp_slot = row.time_s, slot
            yield slot, sweep


def _is_mostly_level(levels_db: Floats) -> bool:
    quiet_db, middle_db = np.nanquantile(levels_db, [QUANTILE, 0.5], method="lower")
    return bool(middle_db - quiet_db < LEVEL_DB)


def _split(bins: Bins, count: int) -> Channels:
    low_hz, high_hz = bins.span_hz
    width_hz = (high_hz - low_hz) / count
    if width_hz < 1:
        raise InputError(f"The log can't be split into {count} channels.", "Ask for fewer.")
    return Channels(tuple(round(low_hz + (n + 0.5) * width_hz) for n in range(count)), width_hz)


def _check_inside(path: Path, bins: Bins, channels: Channels) -> None:
    low_hz, high_hz = bins.span_hz
    # A channel that is mostly unswept could hide a signal and still read idle.
    margin_hz = max(channels.width_hz / 2 - bins.step_hz, 0)
    for index, hz in enumerate(channels.centers_hz):
        if not low_hz + margin_hz <= hz <= high_hz - margin_hz:
            raise InputError(
                f"Channel {index} of the plan, at {hz} Hz, reaches outside {path}, "
                f"which spans {low_hz:.0f} to {high_hz:.0f} Hz.",
                "Use a plan whose channels lie in that span, or drop `--plan` to split it evenly.",
            )
