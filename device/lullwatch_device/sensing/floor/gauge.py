# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""The floor's work on every step and period: it divides by the floor, and feeds the machine.

Time is counted in good steps, so the floor holds still through gaps, overloads and our own
transmissions.
"""

import math
from typing import Any

import cython
import numpy as np

from lullwatch_device.sensing.filter_bank import FilterBank
from lullwatch_device.sensing.floor.censoring import CensoredMean
from lullwatch_device.sensing.floor.machine import FloorMachine, FloorState
from lullwatch_device.sensing.floor.quiet import JAM_RISE, STRONG_RISE
from lullwatch_device.sensing.grid import Grid
from lullwatch_device.sensing.noise import NoiseLaw
from lullwatch_device.sensing.steps import Condition, Steps

HISTORY_PERIODS = 64
SPAN_ERROR = 0.1  # Jamming is judged in spans of steps, whose mean is this sure: 0.4 dB.
JAM_S = 0.18  # Traffic leaves a pause more often than this.
JAM_SHARES = (0.55, 0.4)  # Of the pass band: where jamming begins, and where it ends.
RELEASE_S = 0.2  # A receiver's gain has recovered this long after a strong signal.
LOUD = cython.declare(cython.float, JAM_RISE)
PAUSE = cython.declare(cython.float, 2.25)  # 3.5 dB. A jammer at 6 dB never dips so low.
STRONG = cython.declare(cython.float, STRONG_RISE)

GOOD = cython.declare(cython.int, Condition.GOOD)
JAMMED = cython.declare(cython.int, Condition.JAMMED)
DEAF = cython.declare(cython.int, Condition.DEAF)
CLIPPED = cython.declare(cython.int, Condition.CLIPPED)

_DEAF, _SAGGED = FloorState.DEAF, FloorState.SAGGED

Index = cython.typedef(cython.Py_ssize_t)


@cython.final
@cython.cclass
class Gauge:
    # `NoiseFloor` sets these, the arrays in place. The floor is the machine's level times a shape.
    minds_faintness = cython.declare(cython.bint, visibility="public")
    shape = cython.declare(cython.float[::1], visibility="readonly")
    filter_shape = cython.declare(cython.float[::1], visibility="readonly")
    passband = cython.declare(cython.uchar[::1], visibility="readonly")
    free = cython.declare(cython.uchar[::1], visibility="readonly")
    quiet = cython.declare(cython.float[::1], visibility="readonly")

    # And it reads these.
    mean = cython.declare(object, visibility="readonly")
    history = cython.declare(cython.float[:, ::1], visibility="readonly")
    """`(steps, subbands)`: the energies so far. `NoiseFloor` sets `filled` back."""
    filled = cython.declare(Index, visibility="public")
    jammed = cython.declare(cython.bint, visibility="readonly")
    has_carrier = cython.declare(cython.bint, visibility="readonly")

    # What the machine last decided.
    _machine: Any
    _condition: cython.int
    _level: cython.float
    _sagged_level: cython.float
    """Unless it is 0, it stands in for the level in each step whose noise is as low."""
    _quiet_scale: cython.float
    """Under 1 while the floor is under `quiet`. Jamming is judged against their product."""

    _period_steps: Index
    _heard_strong: cython.bint
    """Whether a strong signal was on in this period, or had just been."""
    _release_steps: Index
    _release_left: Index
    _span_steps: Index
    _span_filled: Index
    _jam_spans: cython.int
    _sums: cython.float[::1]
    _loud_spans: cython.int[::1]
    """For each sub-band, the loud spans since its last pause, less the others."""
    _looked_quiet: cython.bint

    _own_offset: cython.floatcomplex
    _most_offset: cython.float
    _most_change: cython.float

    _channels: Index
    _bins: Index
    _channel_bins: Index
    _subband_bins: Index
    _first_bins: cython.int[::1]
    _conditions: cython.uchar[::1]
    _energies: cython.float[:, ::1]
    _subbands: cython.float[:, ::1]
    _offset: cython.floatcomplex[::1]
    _ratios: cython.float[:, ::1]

    def __init__(
        self, machine: FloorMachine, grid: Grid, law: NoiseLaw, bank: FilterBank, steps: Steps
    ) -> None:
        self._machine, self._period_steps = machine, machine.period_steps
        self._condition, self.minds_faintness = Condition.UNCALIBRATED, True
        self.history = np.zeros((HISTORY_PERIODS * self._period_steps, grid.subbands), np.float32)
        self.shape, self._sums = np.ones((2, grid.subbands), np.float32)
        self.quiet = np.full(grid.subbands, math.inf, np.float32)
        self.filter_shape = np.ones(len(bank.first_bins), np.float32)
        self.passband, self.free = np.ones((2, grid.subbands), np.uint8)
        self.mean = CensoredMean(law, self.shape, self.free)

        self._release_steps = grid.steps_in(RELEASE_S)
        self._span_steps = max(math.ceil(law.variance / SPAN_ERROR**2), 1)
        self._jam_spans = max(round(JAM_S / grid.step_s / self._span_steps), 3)
        self._loud_spans = np.zeros(grid.subbands, np.int32)

        self._channel_bins, self._subband_bins = grid.channel_bins, grid.subband_bins
        self._channels, self._bins, self._offset = bank.channels, grid.fft_size, steps.offset
        self._first_bins, self._conditions = bank.first_bins, steps.conditions
        self._energies, self._subbands, self._ratios = steps.energies, steps.subbands, steps.ratios

    def divide(self, row: Index, end: Index, filters: Index) -> int:
        """Gives these rows their ratios, by the floor from earlier steps, and gathers them.

        If a period ends, it stops, and returns the row to go on from. Otherwise -1.
        """
        if row < 0 or end > len(self._conditions) or filters > len(self._first_bins):
            raise ValueError("These rows or filters are not in the batch.")
        while row < end:
            condition: cython.int = self._conditions[row]
            if condition <= DEAF:
                least: cython.int = condition if self.minds_faintness else GOOD
                self._conditions[row] = max(least, self._judge(row, filters))
            elif self._level:  # The ratios show where our own signal is.
                self._divide_by(self._level, row, filters)
            row += 1
            if self.gather(condition, self._subbands[row - 1]):
                return row
        return -1

    @cython.ccall
    def gather(self, condition: cython.int, energies: cython.float[::1]) -> cython.bint:
        """Takes one step's sub-bands, and returns whether that ends a period."""
        if len(energies) != len(self.quiet) or not 0 <= self.filled < self.history.shape[0]:
            raise ValueError("There is no room for this step.")
        if condition > DEAF:
            if condition == CLIPPED:  # No signal is stronger.
                self._release_left = self._release_steps
            return False
        kept, sums = cython.address(self.history[self.filled, 0]), cython.address(self._sums[0])
        quiet = cython.address(self.quiet[0])
        strong: cython.int = 0
        factor: cython.float = STRONG
        for subband in range(len(energies)):
            kept[subband] = energies[subband]
            sums[subband] += energies[subband]
            strong += energies[subband] > factor * quiet[subband]
        # The longer a signal has been on, the longer the gain takes to come back.
        self._heard_strong |= strong > 0 or self._release_left > 0
        self._release_left += 1 if strong else -1
        self._release_left = min(max(self._release_left, 0), self._release_steps)
        self._span_filled += 1
        if self._span_filled == self._span_steps:
            self._end_span()
        self.filled += 1
        return self.filled % self._period_steps == 0

    def hear_period(self) -> int | None:
        """Shows the machine the period that has just ended, and gives its answer."""
        heard = self.mean.level(self.history[self.filled - self._period_steps : self.filled])
        anew = self._machine.hear(heard, self.jammed, self._heard_strong)
        self._heard_strong = False
        return anew

    def flatten(self, end: Index, level: cython.float) -> None:
        """Divides the period that ends there, which keeps the level's moves out of the history."""
        if not self._period_steps <= end <= self.filled:
            raise ValueError("No period ends there.")
        energies = cython.address(self.history[end - self._period_steps, 0])
        scale: cython.float = 1 / level
        for n in range(self._period_steps * len(self.shape)):
            energies[n] *= scale

    @cython.ccall
    def follow(self) -> None:
        """Judges the coming steps as the machine now says."""
        machine = self._machine
        self._condition = DEAF if machine.state is _DEAF else GOOD
        self._level = machine.level
        self._sagged_level = machine.heard if machine.state is _SAGGED else 0
        self._quiet_scale = min(machine.level / machine.quiet_level, 1) if machine.level else 1

    def restart(self, means: Any, offset: complex, most_offset: float, most_change: float) -> None:
        """Takes it that the sub-bands and the DC offset have long been so. See `offset_limits`."""
        self.follow()
        self._own_offset, self._most_offset, self._most_change = offset, most_offset, most_change
        is_loud = means > LOUD * self._quiet_scale * np.asarray(self.quiet)
        np.asarray(self._sums)[:] = self._span_steps * means
        np.asarray(self._loud_spans)[:], self.jammed = self._jam_spans * is_loud, False
        self._end_span()

    @cython.cfunc
    def _judge(self, row: Index, filters: Index) -> cython.int:
        if self._condition != GOOD:
            return self._condition
        self._restore_carrier(row, filters)
        self._divide_by(self._sagged_level if self._is_sagged(row) else self._level, row, filters)
        if not self.jammed or self._has_stopped(row):
            return GOOD
        # At 6 dB, one cell in twenty would otherwise pass for noise.
        for column in range(filters):
            first: Index = self._first_bins[column]
            last: Index = first + self._channel_bins - 1
            for subband in range(first // self._subband_bins, last // self._subband_bins + 1):
                if self._is_rising(subband):
                    self._ratios[row, column] = math.inf
        return JAMMED

    @cython.cfunc
    def _divide_by(self, level: cython.float, row: Index, filters: Index) -> cython.void:
        ratios, shape = cython.address(self._ratios[row, 0]), cython.address(self.filter_shape[0])
        energies = cython.address(self._energies[row, 0])
        for column in range(filters):
            ratios[column] = energies[column] / (level * shape[column])

    @cython.cfunc
    def _restore_carrier(self, row: Index, filters: Index) -> cython.void:
        """The filters that hold the centre, or touch it, get back what the clean-up took."""
        offset: cython.floatcomplex = self._offset[0]
        power: cython.float = _power(offset)
        changed: cython.bint = _power(offset - self._own_offset) > self._most_change
        self.has_carrier = False
        if power > self._most_offset or (changed and power > _power(self._own_offset)):
            for column in range(filters):
                if -1 <= self._bins // 2 - self._first_bins[column] <= self._channel_bins:
                    self._energies[row, column] += power * self._bins
                    self.has_carrier |= column < self._channels

    @cython.cfunc
    def _is_sagged(self, row: Index) -> cython.bint:
        """Half of the free sub-bands lie under their mean, and hardly any under a lower one."""
        if not self._sagged_level:
            return False
        votes: Index = 0
        for subband in range(len(self.shape)):
            if self.free[subband]:
                low = self._subbands[row, subband] < self._sagged_level * self.shape[subband]
                votes += 4 if low else -1
        return votes > 0

    @cython.cfunc
    def _has_stopped(self, row: Index) -> cython.bint:
        """Whether this step and the last look quiet. One alone may do so by chance."""
        votes: Index = 0
        for subband in range(len(self.shape)):
            if self.passband[subband] and self._is_rising(subband):
                pause = PAUSE * self._quiet_scale * self.quiet[subband]
                votes += -2 if self._subbands[row, subband] > pause else 1
        before: cython.bint = self._looked_quiet
        self._looked_quiet = votes > 0
        return before and votes > 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def _end_span(self) -> cython.void:
        """Heavy traffic is loud in most spans too, but one pause starts the count again."""
        raised: cython.int = 0
        judged: cython.int = 0
        sums, counts = cython.address(self._sums[0]), cython.address(self._loud_spans[0])
        scale: cython.float = self._span_steps * self._quiet_scale
        loud, pause, enough = LOUD * scale, PAUSE * scale, self._jam_spans
        for subband in range(len(self._sums)):
            total, quiet = sums[subband], self.quiet[subband]
            spans: cython.int = counts[subband] + (1 if total > loud * quiet else -1)
            spans = 0 if total < pause * quiet else min(max(spans, 0), 2 * enough)
            counts[subband], sums[subband] = spans, 0
            raised += self.passband[subband] & (spans >= enough)
            judged += self.passband[subband]
        self._span_filled, self.jammed = 0, raised > JAM_SHARES[self.jammed] * judged

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_rising(self, subband: Index) -> cython.bint:
        """Jammed, or well on its way there."""
        return 2 * self._loud_spans[subband] >= self._jam_spans


@cython.cfunc
@cython.exceptval(check=False)
def _power(value: cython.floatcomplex) -> cython.float:
    return value.real * value.real + value.imag * value.imag
