"""Occupancy of a wide plan, from a receiver that hears one segment of it at a time."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from threading import Event
from typing import Protocol

import numpy as np

from lullwatch_device.config.channels import Channels
from lullwatch_device.receivers.floor.memory import FloorMemory
from lullwatch_device.receivers.floor.watch import FloorWatch
from lullwatch_device.receivers.scanning.schedule import Schedule
from lullwatch_device.sensing.detector import Detector
from lullwatch_device.sensing.grid import slot_samples
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.values.chirps import Chirps, Correction
from lullwatch_device.values.spans import Spans
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block, IqSource, Samples, SampleTap, unknown_blocks
from lullwatch_models.occupancy import Band, SensingErrors, unknown_cells

log = logging.getLogger(__name__)

# Gaps and warm-ups are part of scanning. Their cells are unknown, so a channel that stays so still
# gets no advice.
_SHOWN_STATUS = np.zeros(max(Status) + 1, np.uint8)
for _status in (Status.OVERLOAD, Status.JAMMED, Status.NO_ANTENNA):
    _SHOWN_STATUS[_status] = _status


class Tuner(IqSource, Protocol):
    """An `IqSource` whose runs each name their `Visit`. Its `capture` is the first segment's."""

    def tune_to(self, segment: int) -> None:
        """Takes effect at the end of some later run. Asking again does no harm."""


class ScannedSource:
    """A `Source` that owns `tuner` and `floors`, and closes them.

    Each segment keeps a detector of its own, to which the time between visits is a gap. So its
    floor, DC offset and image are still known when the tuner comes back.
    """

    duration_s = None

    def __init__(
        self,
        tuner: Tuner,
        channels: Channels,
        schedule: Schedule,
        *,
        slot_ms: float,
        hang_ms: float = 0.0,
        false_alarm_rate: float = 1e-4,
        taps: Sequence[SampleTap] = (),
        on_air: Spans | None = None,
        floors: FloorMemory | None = None,
        levels_wanted: Event | None = None,
    ) -> None:
        self.band = Band(channels.centers_hz, slot_ms, SensingErrors(false_alarm_rate))
        self._tuner = tuner
        self._schedule = schedule
        self._taps = taps
        self._detectors = [
            Detector(
                one.capture,
                one.channels,
                slot_ms=slot_ms,
                hang_ms=hang_ms,
                false_alarm_rate=false_alarm_rate,
                on_air=on_air,
            )
            for one in schedule.segments
        ]
        faults = FaultLog(log)
        for detector in self._detectors:
            FloorWatch(detector.floor, floors, faults, lambda: self._next_slot * slot_ms / 1000)
        self._floors = floors
        self._floor_dbfs = np.full(len(channels), np.nan, np.float32)
        self._floor_moved_db = 0.0
        self._levels_wanted = levels_wanted or Event()
        self._slot_samples = slot_samples(slot_ms, tuner.capture.sample_rate_hz)
        self._next_slot = 0
        # The end of a visit's last packet is found on the next, in slots that have gone out.
        self._chirps: list[Chirps] = []
        self._corrections: list[Correction] = []

    def blocks(self) -> Iterator[Block]:
        schedule, settled_sample = self._schedule, 0
        for run in self._tuner.samples():
            if run.visit is None:
                nothing = unknown_cells(0, len(self.band.channels_hz))
                yield Block(self._next_slot, nothing, origin_s=run.origin_s, fault=run.fault)
                continue
            segment, end_sample = run.visit.segment, run.first_sample + len(run.iq)
            if (first := max(run.first_sample, settled_sample)) < end_sample:
                schedule.heard(segment, self._slot_of(first), self._slot_of(end_sample))
                # Before the detector and the nets take their time, so that the order is prompt.
                if schedule.segment != segment:
                    self._tuner.tune_to(schedule.segment)
                settled = replace(run, first_sample=first, iq=run.iq[first - run.first_sample :])
                yield from self._detect(segment, settled)
            if run.visit.ends:
                # These slots are unknown whatever comes, so advice need not wait for them.
                settled_sample = end_sample + int(schedule.pace.retune_slots * self._slot_samples)
                yield from self._unheard(self._slot_of(settled_sample), run.origin_s)

    def close(self) -> None:
        self._tuner.close()
        if self._floors:
            self._floors.close()

    def _detect(self, segment: int, run: Samples) -> Iterator[Block]:
        detector = self._detectors[segment]
        for tap in self._taps:
            tap(self._schedule.segments[segment].capture, run)
        floor_dbfs = detector.floor.channels_dbfs
        blocks = detector.feed(run, self._levels_wanted.is_set())
        if detector.floor.channels_dbfs is not floor_dbfs:
            self._note_floor(segment)
        columns = self._schedule.segments[segment].columns
        for block in blocks:
            self._chirps += (one.moved(columns) for one in block.chirps or ())
            self._corrections += (one.moved(columns) for one in block.corrections)
            if block.is_long_gap:
                yield from self._unheard(block.end_slot, run.origin_s)
            elif block.end_slot > self._next_slot:
                yield self._widened(segment, block)

    def _note_floor(self, segment: int) -> None:
        self._floor_moved_db = sum(one.floor.moved_db for one in self._detectors)
        columns = list(self._schedule.segments[segment].columns)
        self._floor_dbfs = self._floor_dbfs.copy()
        self._floor_dbfs[columns] = self._detectors[segment].floor.channels_dbfs

    def _widened(self, segment: int, heard: Block) -> Block:
        """Takes the next slots, to the end of those that one segment's detector has `heard`."""
        columns, first = (
            self._schedule.segments[segment].columns,
            self._next_slot - heard.first_slot,
        )
        cells = unknown_cells(len(heard.cells) - first, len(self.band.channels_hz))
        cells[:, columns] = heard.cells[first:]
        levels_dbfs = None
        if heard.levels_dbfs is not None:
            levels_dbfs = np.full(cells.shape, np.nan, np.float32)
            levels_dbfs[:, columns] = heard.levels_dbfs[first:]
        is_home, own_signal = self._schedule.home in (None, segment), None
        if is_home and heard.own_signal is not None:
            own_signal = np.zeros(cells.shape, np.bool_)
            own_signal[:, columns] = heard.own_signal[first:]
        # An overload or a jammer in another segment is not the radio's trouble.
        status = heard.status if is_home else None
        block = Block(
            self._next_slot,
            cells,
            None if status is None else _SHOWN_STATUS[status[first:]],
            origin_s=heard.origin_s,
            floor_dbfs=self._floor_dbfs,
            levels_dbfs=levels_dbfs,
            floor_moved_db=self._floor_moved_db,
            own_signal=own_signal,
            chirps=None if heard.chirps is None else tuple(self._chirps),
            corrections=tuple(self._corrections),
        )
        self._chirps, self._corrections = [], []
        self._next_slot = block.end_slot
        return block

    def _unheard(self, end_slot: int, origin_s: float | None) -> Iterator[Block]:
        """Takes the slots up to there."""
        for block in unknown_blocks(self._next_slot, end_slot, len(self.band.channels_hz)):
            self._next_slot = block.end_slot
            yield replace(
                block,
                origin_s=origin_s,
                floor_dbfs=self._floor_dbfs,
                floor_moved_db=self._floor_moved_db,
            )

    def _slot_of(self, sample: int) -> int:
        return sample // self._slot_samples
