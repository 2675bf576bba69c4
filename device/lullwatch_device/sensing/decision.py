# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""Decides each slot's cells from its steps."""

import math
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memset

from lullwatch_device.sensing.filter_bank import FilterBank
from lullwatch_device.sensing.grid import Grid
from lullwatch_device.sensing.noise import NoiseLaw
from lullwatch_device.sensing.steps import BATCH_STEPS, Condition, Steps
from lullwatch_device.values.status import Status
from lullwatch_models import occupancy
from lullwatch_models.errors import InputError

FALSE_ALARM_RATES = (1e-9, 0.5)  # The range in which the threshold can be computed.
LEAST_MARGIN = 1.12  # 0.5 dB. Wide channels and long slots average finer than the floor is known.
NEARBY_FILTERS = 32  # About as many as a channel in doubt has. They share its false alarms.
SPLATTER_HZ = 30_000  # This close to a clipping signal, energy is taken to be its sidebands.
OWN_SIGNAL = 100  # 20 dB over the floor. Our own radio is near, and so is far louder.
READY_SLOTS = 1024  # The most in a block, but for one batch.
READY_CELLS = 2**18
# -6 dB. The worst product of clipping, the third harmonic, is at -9.5 dB.
STRONGEST = cython.declare(cython.float, 0.25)

STATUS = {
    Condition.GOOD: Status.OK,
    Condition.JAMMED: Status.JAMMED,
    Condition.UNCALIBRATED: Status.WARMUP,
    Condition.DEAF: Status.NO_ANTENNA,
    Condition.CLIPPED: Status.OVERLOAD,
    Condition.LOST: Status.STALE,
    Condition.BLANKED: Status.OK,
}
GOOD = cython.declare(cython.int, Condition.GOOD)
JAMMED = cython.declare(cython.int, Condition.JAMMED)
CLIPPED = cython.declare(cython.int, Condition.CLIPPED)
LOST = cython.declare(cython.int, Condition.LOST)
BLANKED = cython.declare(cython.int, Condition.BLANKED)
IDLE = cython.declare(cython.schar, occupancy.IDLE)
BUSY = cython.declare(cython.schar, occupancy.BUSY)
UNKNOWN = cython.declare(cython.schar, occupancy.UNKNOWN)

Index = cython.typedef(cython.Py_ssize_t)


@cython.final
@cython.cclass
class Decider:
    # Slots are written into rows of these, and handed out as views. Full ones are replaced.
    _all_cells: Any
    _cells: cython.schar[:, ::1]
    _status: cython.uchar[::1]
    _powers: cython.float[:, ::1]
    _own_signal: Any
    """None unless a slot that has not been taken is blanked."""
    _capacity: Index
    _taken: Index
    _row: Index
    _has_trouble: cython.bint
    """Whether any slot that has not been taken has a status."""
    _status_of: cython.uchar[::1]

    _slot_steps: Index
    _threshold: cython.float
    _nearby_threshold: cython.float
    _hang_slots: cython.int
    _hang_left: cython.int[::1]

    # The slot so far.
    _steps: Index
    _worst: cython.int
    _ratio_sums: cython.float[::1]
    _energy_sums: cython.float[::1]
    _culprits: cython.uchar[::1]
    _busy_below: cython.int[::1]
    """For each filter, how many of the tiling filters before it are busy."""

    _channel_bins: cython.double
    _subband_bins: cython.double
    _splatter_bins: cython.double
    _first_bins: cython.int[::1]
    _nearby: cython.int[:, ::1]
    _unheard: cython.uchar[::1]
    _conditions: cython.uchar[::1]
    _energies: cython.float[:, ::1]
    _subbands: cython.float[:, ::1]
    _ratios: cython.float[:, ::1]

    def __init__(
        self, grid: Grid, bank: FilterBank, steps: Steps, false_alarm_rate: float, hang_ms: float
    ) -> None:
        if not FALSE_ALARM_RATES[0] <= false_alarm_rate <= FALSE_ALARM_RATES[1]:
            raise InputError(
                f"The detector can't aim for a false-alarm rate of {false_alarm_rate:g}.",
                "Ask for a rate between {:g} and {:g}.".format(*FALSE_ALARM_RATES),
            )
        if not 0 <= hang_ms < math.inf:
            raise InputError(f"A hang of {hang_ms:g} ms is no duration.", "Set it to 0 or more.")
        self._slot_steps = slot_steps = grid.steps_per_slot
        law = NoiseLaw.of(grid, grid.channel_bins, slot_steps)
        nearby_rate = max(false_alarm_rate / NEARBY_FILTERS, FALSE_ALARM_RATES[0])
        self._threshold = slot_steps * max(law.exceeded_with(false_alarm_rate), LEAST_MARGIN)
        self._nearby_threshold = slot_steps * max(law.exceeded_with(nearby_rate), LEAST_MARGIN)
        self._hang_slots = math.ceil(round(hang_ms / 1e3 / (grid.step_s * slot_steps), 6))
        self._hang_left = np.zeros(bank.channels, np.int32)

        self._capacity = min(READY_SLOTS, READY_CELLS // bank.channels)
        shape = (self._capacity + BATCH_STEPS, bank.channels)
        self._cells = self._all_cells = np.empty(shape, np.int8)
        self._status = np.zeros(shape[0], np.uint8)
        self._powers = np.zeros(shape, np.float32)
        self._energy_sums = np.zeros(bank.channels, np.float32)
        self._status_of = np.array([STATUS[one] for one in Condition], np.uint8)
        self._ratio_sums = np.zeros(len(bank.first_bins), np.float32)
        self._culprits = np.zeros(bank.channels, np.uint8)
        self._busy_below = np.zeros(len(bank.first_bins) + 1, np.int32)

        self._channel_bins, self._subband_bins = grid.channel_bins, grid.subband_bins
        self._splatter_bins = SPLATTER_HZ * grid.fft_size / grid.sample_rate_hz
        self._first_bins, self._nearby = bank.first_bins, bank.nearby
        self._unheard = bank.unheard
        self._conditions, self._ratios = steps.conditions, steps.ratios
        self._energies, self._subbands = steps.energies, steps.subbands

    def decide(self, rows: Index, filters: Index, with_energies: cython.bint) -> bool:
        """Adds the batch's first rows to their slots. Returns whether those must now be taken."""
        fits = rows <= len(self._conditions) and len(self._culprits) <= filters
        if not (fits and filters <= len(self._ratio_sums) and self._row < self._capacity):
            raise ValueError("The batch doesn't fit, or the slots were not taken.")
        for row in range(rows):
            self._add_step(row, filters)
            if self._steps == self._slot_steps:
                self._end_slot(filters, with_energies)
        return self._row >= self._capacity

    def skip(self, lost_steps: int) -> int:
        """Returns how many slots these steps complete. All of those are lost, and none is kept."""
        slots, self._steps = divmod(lost_steps + self._steps, int(self._slot_steps))
        self._worst = LOST if self._steps else GOOD
        hang_left = np.asarray(self._hang_left)
        np.maximum(hang_left - min(slots, int(self._hang_slots)), 0, out=hang_left)
        return int(slots)

    def take(self, with_energies: cython.bint) -> tuple[Any, Any, Any, Any] | None:
        """The new slots' cells, statuses, mean energies and own signal, as `Block` has them."""
        if self._taken == self._row:
            return None
        rows = slice(self._taken, self._row)
        slots = (
            self._all_cells[rows],
            np.array(self._status[self._taken : self._row]) if self._has_trouble else None,
            np.array(self._powers[self._taken : self._row]) if with_energies else None,
            None if self._own_signal is None else self._own_signal[rows],
        )
        if self._row >= self._capacity:
            self._cells = self._all_cells = np.empty_like(self._all_cells)
            self._row = 0
        self._taken, self._has_trouble, self._own_signal = self._row, False, None
        return slots

    @cython.cfunc
    def _add_step(self, row: Index, filters: Index) -> cython.void:
        channels: Index = len(self._culprits)
        sums, ratios = cython.address(self._ratio_sums[0]), cython.address(self._ratios[row, 0])
        powers = cython.address(self._energy_sums[0])
        energies = cython.address(self._energies[row, 0])
        if self._steps == 0:
            memset(sums, 0, filters * cython.sizeof(cython.float))
            memset(powers, 0, channels * cython.sizeof(cython.float))
            memset(cython.address(self._culprits[0]), 0, channels)
        for column in range(filters):
            sums[column] += ratios[column]
        for channel in range(channels):
            powers[channel] += energies[channel]
        if self._conditions[row] == CLIPPED:
            self._find_culprits(row)
        self._worst = max(self._worst, self._conditions[row])
        self._steps += 1

    @cython.cfunc
    def _find_culprits(self, row: Index) -> cython.void:
        """Marks the channels of a clipped step that surely hold a signal, not a product of one."""
        loudest: Index = 0
        for subband in range(self._subbands.shape[1]):
            if self._subbands[row, subband] > self._subbands[row, loudest]:
                loudest = subband
        strongest: cython.float = 0
        for channel in range(len(self._culprits)):
            strongest = max(strongest, self._energies[row, channel])
        for channel in range(len(self._culprits)):
            energy: cython.float = self._energies[row, channel]
            middle: cython.double = self._first_bins[channel] + self._channel_bins / 2
            gap: cython.double = abs((loudest + 0.5) * self._subband_bins - middle)
            # What clips may lie outside the plan, and then the strongest channel is a ghost.
            real: cython.bint = (
                energy >= STRONGEST * self._subbands[row, loudest]
                or gap - self._channel_bins / 2 <= self._splatter_bins
            )
            self._culprits[channel] |= real and energy >= STRONGEST * strongest

    @cython.cfunc
    def _end_slot(self, filters: Index, with_energies: cython.bint) -> cython.void:
        cells: cython.schar[::1] = self._cells[self._row]
        worst: cython.int = self._worst
        if worst <= JAMMED:
            self._compare(cells, filters)
        else:
            for channel in range(len(cells)):
                cells[channel] = BUSY if worst == CLIPPED and self._culprits[channel] else UNKNOWN
        if worst == BLANKED:
            self._find_own_signal()
        if self._hang_slots:
            self._hang(cells, worst <= JAMMED or worst == CLIPPED)
        unheard: cython.uchar[::1] = self._unheard
        unknown: cython.schar = UNKNOWN
        for channel in range(len(cells)):
            cells[channel] = unknown if unheard[channel] else cells[channel]
        if with_energies:
            scale: cython.float = math.nan if worst >= LOST else 1.0 / self._slot_steps
            for channel in range(len(cells)):
                self._powers[self._row, channel] = scale * self._energy_sums[channel]
        self._status[self._row] = self._status_of[worst]
        self._has_trouble |= self._status_of[worst] != 0
        self._row += 1
        self._steps, self._worst = 0, GOOD

    @cython.cfunc
    def _find_own_signal(self) -> cython.void:
        if self._own_signal is None:
            self._own_signal = np.zeros(self._all_cells.shape, np.bool_)
        ratios = np.asarray(self._ratio_sums)[: len(self._culprits)]
        self._own_signal[self._row] = ratios > OWN_SIGNAL * self._slot_steps

    @cython.cfunc
    def _compare(self, cells: cython.schar[::1], filters: Index) -> cython.void:
        sums: cython.float[::1] = self._ratio_sums
        threshold: cython.float = self._threshold
        busy: cython.schar = BUSY
        idle: cython.schar = IDLE
        channels: Index = len(cells)
        for channel in range(channels):
            cells[channel] = idle if sums[channel] <= threshold else busy
        if filters == channels:
            return
        below: cython.int[::1] = self._busy_below
        for column in range(channels, filters):
            below[column + 1] = below[column] + (sums[column] > self._nearby_threshold)
        for channel in range(channels):
            if below[self._nearby[channel, 1]] > below[self._nearby[channel, 0]]:
                cells[channel] = BUSY

    @cython.cfunc
    def _hang(self, cells: cython.schar[::1], heard: cython.bint) -> cython.void:
        for channel in range(len(cells)):
            if cells[channel] == BUSY:
                self._hang_left[channel] = self._hang_slots
            elif self._hang_left[channel]:
                self._hang_left[channel] -= 1
                if heard:
                    cells[channel] = BUSY
