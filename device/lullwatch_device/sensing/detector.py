# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""The energy detector: samples in, cells out, with no clock and no I/O.

    spectrometer -> noise floor -> decider

Every stage updates on fixed step numbers, so the cells don't depend on how the input was cut.
It is compiled because a live block finds the caches cold, and each line of Python then costs
about as much as a transform.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import cython
import numpy as np

from lullwatch_device.config.channels import Channels
from lullwatch_device.sensing.chirps.detector import chirp_detector
from lullwatch_device.sensing.decision import Decider
from lullwatch_device.sensing.energy.spectrometer import Spectrometer
from lullwatch_device.sensing.filter_bank import FilterBank
from lullwatch_device.sensing.floor.noise_floor import NoiseFloor
from lullwatch_device.sensing.grid import lay_out
from lullwatch_device.sensing.steps import Steps
from lullwatch_device.values.spans import Spans
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block, Capture, Samples, unknown_blocks

Index = cython.typedef(cython.Py_ssize_t)


@cython.final
@cython.cclass
class Detector:
    """`on_air` holds the slots of our own transmissions, from which nothing is learnt."""

    floor = cython.declare(object, visibility="readonly")
    next_slot = cython.declare(cython.longlong, visibility="readonly")
    _bank: Any
    _steps: Any
    _spectrometer: Any
    _decider: Any
    _chirps: Any
    _crystal: Any
    _filters: Any
    _floor_dbfs: Any
    _moved_db: Any
    _full_scale_energy: cython.double
    # The stages' methods, looked up once.
    _load: Any
    _measure: Any
    _divide: Any
    _decide: Any
    _take: Any

    def __init__(
        self,
        capture: Capture,
        channels: Channels,
        *,
        slot_ms: float,
        hang_ms: float,
        false_alarm_rate: float,
        on_air: Spans | None = None,
    ) -> None:
        grid = lay_out(capture, channels, slot_ms)
        self._bank = bank = FilterBank(grid, capture, channels)
        self._steps = steps = Steps(grid, bank)
        self._decider = Decider(grid, bank, steps, false_alarm_rate, hang_ms)
        self._spectrometer = Spectrometer(grid, capture, bank, steps, on_air or Spans())
        self.floor = NoiseFloor(grid, capture, bank, steps)
        self._chirps = chirp_detector(capture, channels, slot_ms, on_air or Spans())
        self._crystal, self._filters, self._moved_db = bank.crystal, bank.in_use, 0.0
        self._full_scale_energy = grid.fft_size * capture.swing**2
        self._load, self._measure = self._spectrometer.load, self._spectrometer.measure
        self._divide = self.floor.gauge.divide
        self._decide, self._take = self._decider.decide, self._decider.take

    def read_ahead(self, opening: Iterable[Samples]) -> None:
        """Learns from samples that will then be fed from the start, so that there is no warm-up."""
        steps, conditions, energies = self._steps, [], []
        for run in opening:
            self._load(run.first_sample, run.iq)
            while rows := self._measure(self._filters):
                conditions.append(steps.conditions[:rows].copy())
                energies.append(steps.subbands[:rows].copy())
        self._spectrometer.rewind()
        if energies:
            self.floor.read_ahead(np.concatenate(conditions), np.concatenate(energies))
            self._floor_dbfs = self.floor.channels_dbfs

    def feed(self, run: Samples, with_levels: cython.bint = False) -> list[Block]:
        """The slots that this run completes, after those of any gap before it."""
        blocks: list[Block] = []
        if run.crystal is not self._crystal:
            self._allow_for(run.crystal)
        if lost_steps := self._load(run.first_sample, run.iq):
            self._add_gap(blocks, run, self._decider.skip(lost_steps))
        filters = self._filters
        while rows := self._measure(filters):
            row: Index = 0
            while (row := self._divide(row, rows, filters)) >= 0:
                self.floor.take_turn()
                self._floor_dbfs, self._moved_db = self.floor.channels_dbfs, self.floor.moved_db
            if self._decide(rows, filters, with_levels):
                self._add_decided(blocks, run, with_levels)
        self._add_decided(blocks, run, with_levels)
        if self._chirps is not None:
            self._chirps.mark(run, blocks)
        return blocks

    @cython.cfunc
    def _allow_for(self, crystal: Any) -> cython.void:
        if crystal != self._crystal:
            self._bank.allow_for(crystal)
            self.floor.move_filters()
        self._crystal, self._filters = crystal, self._bank.in_use

    @cython.cfunc
    def _add_gap(self, blocks: list[Block], run: Samples, slots: Any) -> cython.void:
        for gap in unknown_blocks(self.next_slot, self.next_slot + slots, self._bank.channels):
            status = np.broadcast_to(np.uint8(Status.STALE), slots)
            floor = {"floor_dbfs": self._floor_dbfs, "floor_moved_db": self._moved_db}
            blocks.append(replace(gap, status=status, origin_s=run.origin_s, **floor))
        self.next_slot += slots

    @cython.cfunc
    def _add_decided(
        self, blocks: list[Block], run: Samples, with_levels: cython.bint
    ) -> cython.void:
        slots = self._take(with_levels)
        if slots is None:
            return
        cells, status, levels, own = slots
        if levels is not None:
            with np.errstate(divide="ignore"):
                levels = 10 * np.log10(levels / self._full_scale_energy)
        truth = fault = None  # Keyword arguments would cost a dictionary for each block.
        first, origin_s, floor, moved = (
            self.next_slot,
            run.origin_s,
            self._floor_dbfs,
            self._moved_db,
        )
        blocks.append(
            Block(first, cells, status, truth, origin_s, fault, floor, levels, moved, own)
        )
        self.next_slot += len(cells)
