"""A sweep's noise floor, taken across frequency: over time, a station looks like noise."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lullwatch_models.occupancy import Flags, Floats

QUANTILE = 0.1  # The share of a region that must be quiet.
REGION_HZ = 100e6  # Wider than a broadcast or cellular block; a tuner's gain is even across it.
MEMORY_SWEEPS = 64  # Keeps a burst across the whole span busy.

PATH_CHANGES_HZ = ((2140e6, 2180e6), (2730e6, 2760e6))
"""Where a HackRF's noise steps, as it switches its mixer out and in again.

That is at 2,170 and 2,740 MHz, or 2,150 and 2,750 with older firmware. Its hops interleave, so
those within 10 MHz may lie on either side of the step.
"""
HOP_HZ = 5e6
NARROW_SIDE_HZ = 60e6  # One cellular band could fill this much, and pass for the step.
MAX_STEP = 10 ** (15 / 10)  # So on a narrower side, the floor is at most 15 dB over the other's.


@dataclass(frozen=True)
class _PathChange:
    """Each is an index among the regions. A side that was not swept has none."""

    sides: list[int]
    narrow_sides: list[int]
    hops: slice


class SweepFloor:
    def __init__(self, bins_hz: Floats, step_hz: float, flat: Flags) -> None:
        self._flat = flat
        low_hz, high_hz = bins_hz[0] - step_hz / 2, bins_hz[-1] + step_hz / 2
        # Unless the span reaches past a change, there is no side to compare its hops with.
        changes = [
            (first, last)
            for first, last in PATH_CHANGES_HZ
            if low_hz + HOP_HZ < first < high_hz or low_hz < last < high_hz - HOP_HZ
        ]
        cuts_hz = np.clip([low_hz, *np.ravel(changes), high_hz], low_hz, high_hz)
        starts_hz = [
            start_hz
            for n, (first, last) in enumerate(pairwise(cuts_hz))
            for start_hz in _even_starts(first, last, HOP_HZ if n % 2 else REGION_HZ)
        ]
        used, self._region = np.unique(
            np.searchsorted(starts_hz, bins_hz, "right") - 1, return_inverse=True
        )
        self._region_starts = np.flatnonzero(np.diff(self._region)) + 1
        self._changes = [
            _path_change(np.array(starts_hz)[used], first, last, (low_hz, high_hz))
            for first, last in changes
        ]
        self._recent: deque[Floats] = deque(maxlen=MEMORY_SWEEPS)

    def under(self, power: Floats, window: int) -> Floats:
        """`(bins,)`: each region's in this sweep, or its recent median if that is lower."""
        regions = np.split(np.where(self._flat, power, np.nan), self._region_starts)
        floors = np.array([_quiet_level(region[~np.isnan(region)], window) for region in regions])
        self._recent.append(floors)
        usual = np.sort(self._recent, axis=0)[(len(self._recent) - 1) // 2]
        usual = np.where(np.isnan(usual), floors, usual)
        floors = np.fmin(floors, usual)
        for change in self._changes:
            lowest = np.fmin.reduce(floors[change.sides])
            floors[change.narrow_sides] = np.minimum(floors[change.narrow_sides], lowest * MAX_STEP)
            sides = floors[change.sides]
            distance = np.abs(np.log(usual[change.hops, None] / sides))
            floors[change.hops] = sides[np.nan_to_num(distance, nan=np.inf).argmin(axis=1)]
        return np.asarray(floors[self._region])


def running_means(values: Floats, window: int) -> Floats:
    """Of each run of `window` values. What is missing counts as nothing."""
    return np.convolve(np.where(np.isnan(values), 0, values), np.full(window, 1 / window), "valid")


def _even_starts(first_hz: float, last_hz: float, most_hz: float) -> Floats:
    return np.linspace(first_hz, last_hz, math.ceil((last_hz - first_hz) / most_hz), endpoint=False)


def _path_change(
    starts_hz: Floats, first_hz: float, last_hz: float, span_hz: tuple[float, float]
) -> _PathChange:
    first, end = np.searchsorted(starts_hz, [first_hz, last_hz]).tolist()
    widths_hz = {first - 1: first_hz - span_hz[0], end: span_hz[1] - last_hz}
    sides = [index for index in widths_hz if 0 <= index < len(starts_hz)] or [first]
    narrow = [index for index in sides if widths_hz.get(index, 0) < NARROW_SIDE_HZ]
    return _PathChange(sides, narrow, slice(first, end))


def _quiet_level(power: Floats, window: int) -> float:
    if not len(power):
        return math.nan
    means = np.sort(running_means(power, min(window, len(power))))
    return float(means[int(QUANTILE * len(means))])
