"""The noise floor: a level, which `FloorMachine` follows, times a shape across the sub-bands.

Every 2 s the shape is measured, and the quiet floor falls with it. Every 2 minutes the quiet floor
becomes the least that was heard in them, which is how a harmless rise becomes the floor.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from statistics import median

import numpy as np
from numpy.typing import NDArray

from lullwatch_device.sensing.filter_bank import FilterBank
from lullwatch_device.sensing.floor.censoring import LEVEL_ENERGIES
from lullwatch_device.sensing.floor.gauge import Gauge
from lullwatch_device.sensing.floor.machine import (
    DEAF,
    JAMMED,
    PERIOD_S,
    SAGGED,
    SECOND,
    FloorMachine,
)
from lullwatch_device.sensing.floor.quiet import (
    JAM_RISE,
    MOST_RISE,
    STRONG_RISE,
    SURE_FALL,
    QuietFloor,
)
from lullwatch_device.sensing.floor.shape import Shape, find_shape
from lullwatch_device.sensing.grid import Grid
from lullwatch_device.sensing.noise import NoiseLaw
from lullwatch_device.sensing.offset import offset_limits
from lullwatch_device.sensing.steps import Condition, Steps
from lullwatch_device.values.stream import Capture
from lullwatch_models.occupancy import Floats

RENEWAL_S = 120.0
SETTLING_S = 3600.0
WARMUP_ERROR = 0.035  # Of a sub-band's mean. Any noisier, and the first shape shows false signals.
WARMUP_PERIODS = (3, 12)  # At least enough for the clean-up to settle; at most 0.4 s.
FEWEST_STEPS = 8  # Fewer say nothing about the noise.
TOO_STEADY = 0.3  # Of the variance of noise. It takes a constant envelope 8 dB over the noise.
LEAST_STEP = 1.12  # 0.5 dB. Smaller changes of the level are drift.
MOVE_DB = 2.5  # A quiet floor that has changed by less is still the same floor.
DEAF_FALL = 10**0.9  # 9 dB, so that a fall of 10 dB can't be mistaken.
LOUD_DBFS = -22.0  # 7 LSB of 8 bits: 9 dB over the noise that `doctor` aims for.
FAINT_LSB = 0.54  # Even with no noise at all, a converter that toggles between two codes gives 0.5.


class NoiseFloor:
    """Levels are a sub-band's energy in one step."""

    shape: Shape
    quiet: QuietFloor
    """Both exist once `machine.level` is set."""

    def __init__(self, grid: Grid, capture: Capture, bank: FilterBank, steps: Steps) -> None:
        self.recall: Callable[[int], QuietFloor | None] = lambda subbands: None
        """Asked once, at the end of the warm-up, for the quiet floor of earlier runs."""
        self.on_report: Callable[[], None] = lambda: None
        """Called then, and about once a second, when the next two have been renewed."""
        self.noise_dbfs = math.nan
        self.channels_dbfs: Floats | None = None
        self.moved_db = 0.0
        """The sum of the quiet floor's lasting steps."""
        self.loud_dbfs = LOUD_DBFS if capture.has_scale else math.inf
        """Louder noise may well be a signal."""
        self.grid, self.capture, self.bank, self._steps = grid, capture, bank, steps
        self._full_scale = grid.subband_bins * capture.swing**2
        self._one_lsb = 0 if capture.format.dtype.kind == "f" else 2 * grid.subband_bins

        law, period = NoiseLaw.of(grid, grid.subband_bins), max(3, grid.steps_in(PERIOD_S))
        error = math.sqrt(law.variance / min(period * grid.subbands, LEVEL_ENERGIES))
        step = max(LEAST_STEP, 1 + 5 * error)
        self.machine = FloorMachine(period, step, FAINT_LSB**2 * self._one_lsb)
        self.gauge = Gauge(self.machine, grid, law, bank, steps)
        self._history, self._mean = np.asarray(self.gauge.history), self.gauge.mean
        self._variance, self._period = law.variance, period
        warmup = math.ceil(law.variance / WARMUP_ERROR**2 / period)
        self._warmup_steps = min(max(warmup, WARMUP_PERIODS[0]), WARMUP_PERIODS[1]) * period
        self._due = 2 * self._warmup_steps

        self._periods, self._reported_level = 0, 0.0
        self._least = np.full(grid.subbands, np.inf)
        self._reviewed_s, self._renewal_s, self._settling_s = 0.0, RENEWAL_S, SETTLING_S
        self._opening_signal: tuple[int, float] | None = None

    @property
    def heard_s(self) -> float:
        return float(self._periods * self._period * self.grid.step_s)

    @property
    def is_loud(self) -> bool:
        """Whether the lowest floor that is known may itself be a signal."""
        return self._level_of(self.quiet.baseline) > self._loud_level

    @property
    def _loud_level(self) -> float:
        return float(10 ** (self.loud_dbfs / 10) * self._full_scale)

    def take_turn(self) -> None:
        """Judges the period that the gauge has just gathered."""
        gauge, machine = self.gauge, self.machine
        if not machine.level:
            if gauge.filled >= self._warmup_steps:
                self._calibrate()
            return
        if self._opening_signal:
            self._outlast(self._last_period(), *self._opening_signal)
        anew = gauge.hear_period()
        self._periods += 1
        if self._periods % SECOND == 0:
            self._report(self._last_period())
        gauge.flatten(gauge.filled, machine.noise_in(machine.heard))
        if anew:
            kept = np.arange(gauge.filled - anew * self._period, gauge.filled)
            self._history[: len(kept)] = self._history[kept]
            gauge.filled, self._due = len(kept), WARMUP_PERIODS[0] * self._period
        elif gauge.filled >= self._due:
            self._review()
        gauge.follow()

    def read_ahead(self, conditions: NDArray[np.uint8], opening: Floats) -> None:
        """Learns from steps, `(steps, subbands)`, that are yet to be divided."""
        gauge, good = self.gauge, opening[conditions <= Condition.DEAF]
        if len(good) < FEWEST_STEPS:
            return
        # A recording with too little noise still shows its strong bursts, if it has any.
        totals = good.sum(axis=1, dtype=np.float64)
        if totals.max() > STRONG_RISE * np.quantile(totals, 0.02):
            gauge.minds_faintness, self.machine.faint_level = False, 0
        on_report, self.on_report = self.on_report, lambda: None
        for condition, step in zip(conditions.tolist(), opening, strict=True):
            if gauge.gather(condition, step):
                self.take_turn()
        if not self.machine.level:
            self._calibrate()
        elif gauge.filled > self._warmup_steps:
            gauge.filled -= gauge.filled % self._period
            self._review()
        self.on_report, self.moved_db = on_report, 0.0
        if self.machine.level:
            self._begin(good[: self._warmup_steps])

    def move_filters(self) -> None:
        if self.machine.level:
            self.bank.keep_within(*self.shape.edges)
            np.asarray(self.gauge.filter_shape)[:] = self.bank.energies(self.gauge.shape)

    def _last_period(self) -> Floats:
        return self._history[self.gauge.filled - self._period : self.gauge.filled]

    def _calibrate(self) -> None:
        """Takes the first floor, unless the noise is too faint."""
        gauge, machine, steps = self.gauge, self.machine, self._history[: self.gauge.filled]
        if len(steps) < FEWEST_STEPS:
            return
        measured = self._mean.subbands(steps)
        shape = find_shape(measured, machine.faint_level, self._loud_level)
        if median(shape.floor[shape.passband].tolist()) < machine.faint_level:
            machine.state, gauge.filled = DEAF, 0
            gauge.follow()
            self._report(steps)
            return
        opening, remembered = measured / self._full_scale, self.recall(len(measured))
        self.quiet = remembered or QuietFloor(opening, opening)
        # Scaled down to a low gain, a floor may come out under the converter's own noise.
        typical = median(self.quiet.current[shape.passband].tolist()) * self._full_scale
        self.quiet = self.quiet.scaled(max(machine.faint_level / typical, 1))
        self._set_floor(measured, has_sagged=True)
        if not remembered and self._is_too_steady(steps):
            hidden = np.minimum(measured, self.shape.floor / MOST_RISE) / self._full_scale
            self.quiet = QuietFloor(hidden, hidden)
            self._set_floor(measured)
        loudest = steps.max(axis=0)
        subband = int((loudest / self.shape.floor).argmax())
        if not remembered and loudest[subband] > STRONG_RISE**2 * self.shape.floor[subband]:
            self._opening_signal = subband, loudest[subband] / STRONG_RISE
        self._begin(steps)
        gauge.filled -= gauge.filled % self._period
        for end in range(self._period, gauge.filled + 1, self._period):
            gauge.flatten(end, machine.noise_in(self._mean.level(steps[end - self._period : end])))

    def _is_too_steady(self, steps: Floats) -> bool:
        """The power of noise varies from step to step. That of a swept or FM jammer doesn't."""
        floor = self.shape.floor[self.shape.passband].astype(np.float64)
        # Noise that takes only a few of the converter's codes can be steady too.
        can_tell = len(steps) >= self._warmup_steps and self.machine.level > 2 * self._one_lsb
        spread = steps.sum(axis=1, dtype=np.float64).var()
        return can_tell and spread < TOO_STEADY * self._variance * float(floor @ floor)

    def _begin(self, steps: Floats) -> None:
        """Enters the state that these steps show, as if it had always been so."""
        gauge, machine = self.gauge, self.machine
        heard, self._reported_level = self._mean.level(steps), self._level_of(self.quiet.current)
        if machine.level / SURE_FALL < heard < machine.ceiling:
            machine.level = heard
        self._restart_gauge(self._mean.subbands(steps))
        has_strong_signal = (steps > STRONG_RISE * np.asarray(gauge.quiet)).any()
        machine.hear(heard, gauge.jammed, has_strong_signal)
        gauge.follow()
        self._report(steps)

    def _restart_gauge(self, means: Floats) -> None:
        limits = offset_limits(self.capture, self.grid, self.machine.level / self.grid.subband_bins)
        self.gauge.restart(means, complex(self._steps.offset[0]), *limits)

    def _outlast(self, period: Floats, subband: int, gone: float) -> None:
        """A strong signal may have sagged the first floor, which shows as soon as it stops."""
        clear, machine = period[period[:, subband] < gone], self.machine
        if 4 * len(clear) >= len(period):
            self._opening_signal, rise = None, self._mean.level(clear) / machine.level
            if machine.step < rise < JAM_RISE * STRONG_RISE and machine.state is not JAMMED:
                # The signal's own sub-bands were measured between its bursts, with no sag.
                most = SURE_FALL * clear.mean(axis=0) / self._full_scale
                self.quiet, self._least = self.quiet.scaled(rise).lowered(most), rise * self._least
                machine.level *= rise
                self._reported_level *= rise
                self._set_limits()

    def _review(self) -> None:
        """Measures the history, and renews the shape and the quiet floor."""
        gauge, state, size = self.gauge, self.machine.state, len(self._history)
        means = self._mean.subbands(self._history[: gauge.filled])
        passed_s, self._reviewed_s = self.heard_s - self._reviewed_s, self.heard_s
        # A young shape rests on few steps, so it is redone whenever their number doubles.
        gauge.filled, self._due = gauge.filled % size, min(2 * self._due, size)
        if state is DEAF:  # That explains any fall that led up to it.
            self.quiet = self.quiet.restored()
        if state in (SAGGED, DEAF):
            self._set_floor(self.machine.heard * means, has_sagged=True)
            return

        measured = self.machine.level * means
        self.quiet = self.quiet.lowered(measured / self._full_scale)
        self._least = np.minimum(self._least, measured / self._full_scale)
        self._renewal_s -= passed_s
        self._settling_s -= passed_s * (state is not JAMMED)
        if self._settling_s <= 0 and not (self.quiet.settled or self.is_loud):
            self.quiet = replace(self.quiet, settled=True)
        if self._renewal_s <= 0:
            self.quiet = self.quiet.renewed(self._least)
            self._least, self._renewal_s = np.full(len(means), np.inf), RENEWAL_S
            self._set_floor(measured)
            self._restart_gauge(measured)
        elif not self.machine.holds:
            self._set_floor(measured)
        else:
            self._set_limits()
        level = self._level_of(self.quiet.current)
        if abs(moved_db := 10 * math.log10(level / self._reported_level)) >= MOVE_DB:
            self.moved_db += moved_db
            self._reported_level, self._settling_s = level, SETTLING_S

    def _set_floor(self, measured: Floats, has_sagged: bool = False) -> None:
        """Leaves out signals: those that the spectrum shows, and those over the quiet floor."""
        machine, quiet = self.machine, self.quiet.reference * self._full_scale
        limits = machine.faint_level, self._loud_level
        shape = find_shape(measured, *limits)
        if (jammed := np.minimum(shape.floor, measured) > JAM_RISE * quiet).any():
            rise = (measured / quiet)[shape.passband].min()  # What the rest has drifted by.
            under = quiet * (rise if 1 < rise < JAM_RISE else 1)
            shape = find_shape(np.where(jammed, under, measured), *limits)
        self.shape, machine.level = shape, median(shape.floor[shape.passband].tolist())
        np.asarray(self.gauge.shape)[:] = shape.floor / machine.level
        np.asarray(self.gauge.passband)[:] = shape.passband
        np.asarray(self.gauge.free)[:] = shape.free
        self.move_filters()
        self._set_limits()
        if has_sagged:
            machine.level = max(machine.level, machine.quiet_level)

    def _set_limits(self) -> None:
        quiet, shape = self.quiet.reference * self._full_scale, self.shape
        np.asarray(self.gauge.quiet)[:] = np.where(shape.passband, quiet, shape.floor)
        self.machine.quiet_level = self._level_of(self.quiet.reference)
        rounding = self._one_lsb / 12  # The noise of quantisation does not fall with the rest.
        fallen = (self._level_of(self.quiet.baseline) - rounding) / DEAF_FALL + rounding
        self.machine.deaf_level = fallen if self.quiet.settled else 0

    def _level_of(self, quiet: Floats) -> float:
        levels = (quiet / self.gauge.shape)[self.shape.free]
        return float(median(levels.tolist()) * self._full_scale)

    def _report(self, steps: Floats) -> None:
        """The steps stand in for the floor when that is not following the noise."""
        bank, noise = self.bank, self.machine.level
        in_filters: Floats = noise * np.asarray(self.gauge.filter_shape, np.float64)
        if self.machine.state in (JAMMED, DEAF):
            means = steps.mean(axis=0, dtype=np.float64)
            noise, in_filters = median(means.tolist()), bank.energies(means)
        powers = in_filters[: bank.channels] / (self._full_scale * self.grid.subbands)
        levels_dbfs = np.where(bank.unheard, np.nan, 10 * np.log10(np.maximum(powers, 1e-60)))
        self.channels_dbfs = levels_dbfs.astype(np.float32)
        self.channels_dbfs.flags.writeable = False
        self.noise_dbfs = 10 * math.log10(noise / self._full_scale)
        self.on_report()
