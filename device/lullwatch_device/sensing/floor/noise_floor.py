"""The floor's slow work: its calibration, its shape, and the limits that the quiet floor sets."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import numpy as np

from lullwatch_device.sensing.floor.offset import own_offset_power
from lullwatch_device.sensing.floor.quiet import DEAF_FALL, JAM_RISE, QuietFloor, QuietLearner
from lullwatch_device.sensing.floor.shape import ShapeFit
from lullwatch_device.sensing.floor.tracker import (
    HISTORY_PERIODS,
    REPORT_REVIEWS,
    REVIEW_PERIODS,
    WARMUP_PERIODS,
    Tracker,
)
from lullwatch_device.sensing.grid import Grid
from lullwatch_device.sensing.noise import NoiseLaw
from lullwatch_device.sensing.probes import Probes
from lullwatch_device.sensing.steps import Steps
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Capture
from lullwatch_models.occupancy import Floats

PASSBAND_SHAPE = 0.25  # Further down the roll-off, the ADC's own noise hides what the antenna does.
SHAPE_SEED = 0.02  # The share of the time that a sub-band must be quiet to be measured.
SHAPE_ENERGIES_PER_REVIEW = 131_072  # Spreads the work out, so that no block is late for it.
MAX_BIAS = 1.12  # 0.5 dB, between the means over time and over frequency.
MIN_READ_AHEAD_STEPS = 8  # Fewer say nothing about the noise.
MIN_SHAPE = 1e-9  # Keeps a sub-band that a digital filter has emptied from dividing by zero.
MAX_REPORTS = 64
LONG_JAM_REVIEWS = 4  # Half a second.
MISLED_REVIEWS = 24  # Longer than the level waits before it takes a large rise.
LOW_SIGMAS = 3  # The lowest of many means lies about this far under the truth.
QUIET_QUANTILE = 0.1  # Carriers that never stop are part of the quiet floor, but only raise it.
FAINT_LSB = 0.54  # Even with no noise at all, a converter that toggles between two codes gives 0.5.
AUDIBLE = 10.0  # A burst this far over the whole capture's noise shows that the antenna works.


@dataclass(frozen=True)
class FloorReport:
    status: Status
    """`OK`, `JAMMED` or `NO_ANTENNA`."""
    noise_dbfs: float
    """What is heard now, over the whole capture."""
    quiet: QuietFloor | None
    """None while there has never been enough noise to measure."""
    heard_s: float
    has_carrier: bool
    """Whether a channel holds a DC offset that is too large to be the receiver's own."""


class NoiseFloor:
    def __init__(self, grid: Grid, capture: Capture, probes: Probes, steps: Steps) -> None:
        self.reports: deque[FloorReport] = deque(maxlen=MAX_REPORTS)
        """One after the warm-up, and then about one a second. Its reader takes them out."""
        self.channels_dbfs: Floats | None = None
        """The noise in each channel, renewed with each report."""
        self.recall: Callable[[], QuietFloor | None] = lambda: None
        """Asked once, at the end of the warm-up, for the quiet floor of earlier runs."""
        self._grid = grid
        self._capture = capture
        self._probes = probes
        law = NoiseLaw.of(grid, grid.subband_bins)
        self.tracker = tracker = Tracker(grid, law, probes, steps)
        self._level = tracker.level
        self._shape = np.asarray(tracker.shape)
        self._passband = np.asarray(tracker.passband).view(np.bool_)
        self._history = np.asarray(tracker.history)
        self._probe_shape = np.asarray(tracker.probe_shape)
        self._quiet_energies = np.asarray(tracker.jamming.quiet)
        self._latest_totals = np.asarray(tracker.latest_totals)
        self._report_totals = np.asarray(tracker.report_totals)
        self._fit = ShapeFit(grid.subbands)
        self._jammed_reviews = 0
        self._measured: list[Floats] = []

        # A sub-band's energy, if the noise were as strong as a full-scale tone, or as one LSB.
        self._full_scale = (
            grid.subband_bins * (capture.full_scale or capture.format.full_scale) ** 2
        )
        self._one_lsb = 0 if capture.format.dtype.kind == "f" else 2 * grid.subband_bins
        self._quiet: QuietLearner | None = None
        self._review_steps = REVIEW_PERIODS * tracker.period_steps
        self._review_error = math.sqrt(law.variance / self._review_steps)
        self._review_s = self._review_steps * grid.step_s
        self._was_deaf = False

    def take_turn(self) -> None:
        """Does what the tracker is waiting for."""
        if self._level.value:
            self._review()
        else:
            self._calibrate(np.asarray(self.tracker.gathered))
        self.tracker.resume()

    def read_ahead(self, energies: Floats) -> None:
        """Calibrates from good steps, `(steps, subbands)`, that are yet to be divided."""
        if len(energies) < MIN_READ_AHEAD_STEPS:
            return
        # A recording with too little noise still shows its strong bursts, if it has any.
        totals = energies.sum(axis=1, dtype=np.float64)
        self.tracker.minds_faintness = totals.max() < AUDIBLE * np.quantile(totals, SHAPE_SEED)
        self._calibrate(energies)
        self.tracker.resume()

    def move_probes(self) -> None:
        self._probe_shape[:] = self._probes.energies(self._shape)

    def _calibrate(self, energies: Floats) -> None:
        """Sets the floor, unless the noise is too faint."""
        tracker, level, size = self.tracker, self._level, self.tracker.period_steps
        measured = self._noise_in(energies)
        self._set_floor(self._without_signals(measured))
        level.deaf = level.value < self._faint_level()
        if level.deaf:
            self._report(measured)
            level.value = 0
            return
        starts = range(0, max(len(energies) - size, 0) + 1, size)[:HISTORY_PERIODS]
        periods = [energies[start : start + size] for start in starts]
        levels = [tracker.estimate(period) for period in periods]
        if len(energies) >= size:
            for period, its_level in zip(periods, levels, strict=True):
                tracker.remember(period, its_level)
        if self._quiet is None:
            self._quiet = QuietLearner(self._opening_floor(levels, measured), self.recall())
        if self._adopt(measured):
            tracker.remembered = 0
            levels = [tracker.estimate(period) for period in periods]

        # The opening's own level, unless a burst across the whole band has raised it.
        level.start(min(median(levels[: WARMUP_PERIODS[0]]), median(levels)))
        self._report(measured)

    def _opening_floor(self, levels: list[float], measured: Floats) -> Floats:
        """The lowest that the noise stays at for a review's length, in the quiet floor's units."""
        if steps := self._history_steps():
            runs = range(max(len(levels) - REVIEW_PERIODS, 0) + 1)
            lowest = min(median(levels[first : first + REVIEW_PERIODS]) for first in runs)
            measured = lowest * self._noise_in(self._history[:steps])
        # From so few steps, one sub-band may come out far too low, and it would never rise again.
        around = np.minimum(np.roll(measured, 1), np.roll(measured, -1))
        return np.asarray(np.maximum(measured, around) / self._full_scale)

    def _review(self) -> None:
        tracker, level = self.tracker, self._level
        means = self._latest_totals / self._review_steps
        self._learn_quiet_floor(means)
        jammed = self._status() == Status.JAMMED
        if not jammed and self._jammed_reviews >= LONG_JAM_REVIEWS:
            self._forget_shape()  # One that crept in may have bent it before it was noticed.
        self._jammed_reviews = self._jammed_reviews + 1 if jammed else 0
        if tracker.remembered >= max(tracker.shape_due, 1) and not level.refused:
            self._measure_shape()
        if tracker.reviews % REPORT_REVIEWS == 0:
            self._report(means)

        # A wrong shape can mislead the level, which then learns nothing that would mend it.
        not_jammed = self._jammed_reviews >= MISLED_REVIEWS and not tracker.mostly_raised
        not_deaf = level.deaf and median((means / self._shape).tolist()) > JAM_RISE * level.bottom
        if not_jammed or not_deaf:
            self._forget_shape()
            level.value = self._jammed_reviews = 0

    def _learn_quiet_floor(self, means: Floats) -> None:
        assert self._quiet is not None
        quiet, before = self._quiet, self._quiet.floor
        margin = LOW_SIGMAS * self._review_error
        if self.tracker.was_deaf:
            self._was_deaf = True
            quiet.hear_nothing()
        else:
            quiet.hear_briefly(means * ((1 + margin) / self._full_scale))
        if self.tracker.reviews % REPORT_REVIEWS == 0:
            scale = (1 + margin / math.sqrt(REPORT_REVIEWS)) / self._full_scale
            lasting = self._report_totals * (scale / REPORT_REVIEWS / self._review_steps)
            if not self._was_deaf:
                quiet.hear(lasting, REPORT_REVIEWS * self._review_s, self._jammed_reviews > 0)
            self._report_totals.fill(0)
            self._was_deaf = False
        if quiet.floor is not before:
            self._set_limits()

    def _forget_shape(self) -> None:
        self.tracker.remembered, self.tracker.shape_due = 0, WARMUP_PERIODS[0]
        self._measured.clear()

    def _noise_in(self, steps: Floats, subbands: slice = slice(None)) -> Floats:
        return np.asarray(self.tracker.mean.over_time(steps, SHAPE_SEED, subbands))

    def _measure_shape(self) -> None:
        """Measures the next few sub-bands, and adopts the new shape after the last."""
        tracker, steps = self.tracker, self._history_steps()
        first = sum(map(len, self._measured))
        end = first + max(1, SHAPE_ENERGIES_PER_REVIEW // steps)
        self._measured.append(self._noise_in(self._history[:steps], slice(first, end)))
        if end >= self._grid.subbands:
            level_before, measured = self._level.value, np.concatenate(self._measured)
            # What all sub-bands share is the level's to say, unless it is too much to be a bias.
            shared = min(max(median((measured / self._shape).tolist()), 1 / MAX_BIAS), MAX_BIAS)
            self._adopt(level_before * measured / shared)
            self._history[:steps] *= level_before / self._level.value
            self._measured.clear()
            # A young shape rests on few steps, so it is redone whenever their number doubles.
            tracker.shape_due = tracker.remembered + min(tracker.remembered, HISTORY_PERIODS)

    def _adopt(self, measured: Floats) -> bool:
        """Sets the floor from each sub-band's noise. Returns whether it had to overrule some."""
        assert self._quiet is not None
        floor, quiet = self._without_signals(measured), self._quiet.floor.lowest * self._full_scale
        signal = floor > JAM_RISE * quiet
        if overruled := bool(signal.any()):
            floor = self._without_signals(np.where(signal, quiet, measured))
        self._set_floor(floor)
        self._set_limits()
        return overruled

    def _without_signals(self, measured: Floats) -> Floats:
        highest = measured.max()
        return np.asarray(
            highest * self._fit.without_signals(np.maximum(measured / highest, MIN_SHAPE))
        )

    def _set_floor(self, floor: Floats) -> None:
        self._level.value = median(floor.tolist())
        self._shape[:] = floor / self._level.value
        self._passband[:] = self._shape > PASSBAND_SHAPE
        self.move_probes()

    def _set_limits(self) -> None:
        assert self._quiet is not None
        grid, level, quiet = self._grid, self._level, self._quiet.floor
        self._quiet_energies[:] = quiet.lowest * self._full_scale
        level.ceiling = JAM_RISE * self._level_of(quiet.lowest)
        level.bottom = self._faint_level()
        if quiet.settled:
            rounding = self._one_lsb / 12  # The noise of quantisation does not fall with the rest.
            fallen = (self._level_of(quiet.usual) - rounding) / DEAF_FALL + rounding
            level.bottom = max(level.bottom, fallen)

        noise = level.value / grid.subband_bins
        self.tracker.own_offset_power = own_offset_power(self._capture, grid, noise)

    def _level_of(self, quiet: Floats) -> float:
        levels = (quiet / self._shape)[self._passband]
        rank = int(QUIET_QUANTILE * len(levels))
        levels.partition(rank)
        return float(levels[rank]) * self._full_scale

    def _faint_level(self) -> float:
        if not self.tracker.minds_faintness:
            return 0.0
        return FAINT_LSB**2 * self._one_lsb * len(self._shape) / float(self._shape.sum())

    def _status(self) -> Status:
        if self._level.deaf:
            return Status.NO_ANTENNA
        return Status.JAMMED if self._level.jammed or self.tracker.mostly_raised else Status.OK

    def _report(self, heard: Floats) -> None:
        """`heard` stands in for the floor when that is not following the noise."""
        level, channels = self._level, self._probes.channels
        status = self._status()
        if status == Status.OK:
            noise, in_probes = level.value, level.value * self._probe_shape.astype(np.float64)
        else:
            noise, in_probes = median(heard.tolist()), self._probes.energies(heard)
        powers = in_probes[:channels] / (self._full_scale * self._grid.subbands)
        channels_dbfs = (10 * np.log10(np.maximum(powers, 1e-60))).astype(np.float32)
        channels_dbfs.flags.writeable = False
        report = FloorReport(
            status,
            10 * math.log10(noise / self._full_scale),
            self._quiet.floor if self._quiet else None,
            self.tracker.reviews * self._review_s,
            self.tracker.has_carrier,
        )
        self.reports.append(report)
        self.channels_dbfs = channels_dbfs

    def _history_steps(self) -> int:
        return int(min(self.tracker.remembered, HISTORY_PERIODS) * self.tracker.period_steps)
