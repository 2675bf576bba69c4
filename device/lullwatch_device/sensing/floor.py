"""The noise floor: a common level that moves quickly, times a shape that moves slowly.

It counts time in good steps, so it holds still through gaps, overloads and our own transmissions.
"""

import math
from statistics import median

import numpy as np

from lullwatch_device.sensing.censoring import CensoredMean
from lullwatch_device.sensing.grid import Grid
from lullwatch_device.sensing.level import Level
from lullwatch_device.sensing.noise import NoiseLaw
from lullwatch_device.sensing.shape import ShapeFit
from lullwatch_device.sensing.steps import GOOD, UNCALIBRATED, Steps
from lullwatch_models.occupancy import Floats

PERIOD_S = 0.032  # Between updates of the level. Four of them follow a gain step within 150 ms.
MIN_PERIOD_STEPS = 3
SHAPE_PERIODS = 64  # The shape's memory, and the time between its updates: about two seconds.
WARMUP_ERROR = 0.035  # Of a sub-band's mean. Any noisier, and the first shape shows false signals.
WARMUP_PERIODS = (3, 12)  # At least enough for the clean-up to settle; at most 0.4 s.
LEVEL_SEED = 0.05  # The share of the band that must be quiet; more than any one sub-band.
LEVEL_ENERGIES = 2048  # Give the level to 1%. Sorting more of a period would be wasted.
LEVEL_MIN_SHAPE = 0.25  # Further down the roll-off, the ADC's own noise ignores a gain change.
SHAPE_SEED = 0.02  # The share of the time that a sub-band must be quiet to be measured.
SHAPE_ENERGIES_PER_PERIOD = 32_768  # Spreads the sorting out, so that no block is late for it.
MIN_READ_AHEAD_STEPS = 8  # Fewer say nothing about the noise.
MIN_SHAPE = 1e-9  # Keeps a sub-band that a digital filter has emptied from dividing by zero.


class Floor:
    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        law = NoiseLaw.of(grid, grid.subband_bins)
        self._mean = CensoredMean(law)
        self._fit = ShapeFit(grid.subbands)
        self._period = max(MIN_PERIOD_STEPS, grid.steps_in(PERIOD_S))
        energies = self._period * grid.subbands
        self._level_stride = max(1, energies // LEVEL_ENERGIES)
        self._level_error = math.sqrt(law.variance * self._level_stride / energies)
        warmup = math.ceil(law.variance / WARMUP_ERROR**2 / self._period)
        warmup = min(max(warmup, WARMUP_PERIODS[0]), WARMUP_PERIODS[1])

        self._level: Level | None = None
        self._shape: Floats = np.ones(grid.subbands, np.float32)
        self._channel_shape: Floats = np.ones(len(grid.first_bins), np.float32)

        self._waiting = np.empty((warmup * self._period, grid.subbands), np.float32)
        self._waiting_steps = 0
        # A ring of energies over their period's level: `(subbands, steps)`.
        self._history = np.empty((grid.subbands, SHAPE_PERIODS * self._period), np.float32)
        self._periods = 0
        self._shape_due = 0
        self._measured: list[Floats] = []

    @property
    def noise_power(self) -> float | None:
        """Per complex sample, in the passband and in the samples' units. None while warming up."""
        return None if self._level is None else self._level.value / self._grid.subband_bins

    def divide(self, steps: Steps) -> Floats:
        """Each channel's energy over the floor that earlier steps gave: `(steps, channels)`.

        Learns from the good steps, and marks those that came too early as `UNCALIBRATED`.
        """
        ratios = np.zeros(steps.channels.shape, np.float32)
        good = (steps.conditions == GOOD).nonzero()[0]
        start = 0
        while start < len(ratios):
            room = len(self._waiting) - self._waiting_steps
            taken, good = good[:room], good[room:]
            end = taken[-1] + 1 if len(taken) == room else len(ratios)
            if self._level is None:
                steps.conditions[taken] = UNCALIBRATED
            else:
                floor = self._channel_shape * self._level.value
                np.divide(steps.channels[start:end], floor, out=ratios[start:end])
            self._learn(steps.subbands.take(taken, axis=0))
            start = end
        return ratios

    def calibrate(self, energies: Floats) -> None:
        """Sets the floor from good steps, `(steps, subbands)`, unless there are too few."""
        if len(energies) < MIN_READ_AHEAD_STEPS:
            return
        self._set_shape(self._mean.over_time(np.ascontiguousarray(energies.T), SHAPE_SEED))
        count = min(len(energies) // self._period, SHAPE_PERIODS)
        periods = np.split(energies[: count * self._period], count) if count else []
        levels = [self._remember(period) for period in periods] or [self._estimate(energies)]
        # The opening's own level, unless a burst across the whole band has raised it.
        level = min(median(levels[: WARMUP_PERIODS[0]]), median(levels))
        self._level = Level(level, self._level_error)
        self._waiting = self._waiting[: self._period]

    def _learn(self, energies: Floats) -> None:
        start = self._waiting_steps
        self._waiting_steps += len(energies)
        self._waiting[start : self._waiting_steps] = energies
        if self._waiting_steps < len(self._waiting):
            return
        self._waiting_steps = 0
        if self._level is None:
            self.calibrate(self._waiting)
            return
        self._level.update(self._remember(self._waiting))
        if self._periods >= self._shape_due:
            self._measure_shape(self._level)

    def _estimate(self, energies: Floats) -> float:
        flattened = energies[:: self._level_stride] / self._shape
        passband = flattened.compress(self._shape > LEVEL_MIN_SHAPE, axis=1)
        return float(self._mean.of(passband.reshape(1, -1), LEVEL_SEED)[0])

    def _remember(self, period: Floats) -> float:
        """Adds a period to the history, and returns its level."""
        level = self._estimate(period)
        start = self._periods % SHAPE_PERIODS * self._period
        self._history[:, start : start + self._period] = (period / level).T
        self._periods += 1
        return level

    def _measure_shape(self, level: Level) -> None:
        """Measures the next few sub-bands, and adopts the new shape after the last."""
        steps = min(self._periods, SHAPE_PERIODS) * self._period
        first = sum(map(len, self._measured))
        end = first + max(1, SHAPE_ENERGIES_PER_PERIOD // steps)
        self._measured.append(self._mean.over_time(self._history[first:end, :steps], SHAPE_SEED))
        if end >= self._grid.subbands:
            before = self._shape
            self._set_shape(np.concatenate(self._measured))
            level.value *= median((before / self._shape).tolist())
            self._measured.clear()
            # A young shape rests on few steps, so it is redone whenever their number doubles.
            self._shape_due = self._periods + min(self._periods, SHAPE_PERIODS)

    def _set_shape(self, measured: Floats) -> None:
        grid = self._grid
        shape = self._fit.without_signals(np.maximum(measured / measured.max(), MIN_SHAPE))
        self._shape = shape / median(shape.tolist())

        # Each sub-band's noise is shared among its bins along the slope to its neighbours.
        middles = (np.arange(grid.subbands) + 0.5) * grid.subband_bins - 0.5
        bins = np.interp(np.arange(grid.fft_size), middles, self._shape).reshape(grid.subbands, -1)
        bins *= (self._shape / bins.sum(axis=1))[:, None]
        below = np.concatenate([[0], np.cumsum(bins)])
        first = np.array(grid.first_bins)
        self._channel_shape = (below[first + grid.channel_bins] - below[first]).astype(np.float32)
