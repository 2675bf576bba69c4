"""Decides a sweep's cells from its levels: a log has no noise statistics to set a threshold by."""

import numpy as np

from lullwatch_device.config.channels import Channels
from lullwatch_device.formats.sweep.floor import SweepFloor, running_means
from lullwatch_device.formats.sweep.layout import Bins
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Cells, Flags, Floats, Ints

DEFAULT_THRESHOLD_DB = 6.0
NOISE_SPREAD_DB = 1.0  # Bins are averaged down to this, so that noise stays under the threshold.
MIN_SPREAD_BINS = 16  # Among fewer, signals could pass for rough noise.
HANN_BINS = 2  # In a single FFT with hackrf_sweep's window, this many bins count as one.
QUARTILE_SIGMAS = 0.45  # The lower quartile of |a - b|, for normal a and b with a σ of 1.


class SweepDecider:
    """A channel is busy if any part of it stands `threshold_db` over the floor."""

    def __init__(
        self, bins: Bins, channels: Channels, *, threshold_db: float, floor_db: float | None
    ) -> None:
        bins_hz, step_hz = bins.centers_hz, bins.step_hz
        self._threshold = 10 ** (threshold_db / 10)
        self._fixed_floor = None if floor_db is None else 10 ** (floor_db / 10)
        self._is_hackrf = all(hop.is_hackrf for hop in bins.places)
        self._floor = SweepFloor(bins_hz, step_hz, bins.flat)

        # A channel takes the bins whose centres it covers or, if it is narrower, the bin it is in.
        centers_hz, half_hz = np.array(channels.centers_hz), max(channels.width_hz, step_hz) / 2
        self._first, self._end = np.searchsorted(
            bins_hz, [centers_hz - half_hz, centers_hz + half_hz]
        )
        self.bin_ranges = self._first, self._end
        self._latest_floor: float | Floats = np.nan
        self._bins = len(bins_hz)
        self._covered = self._end > self._first
        self._least_bins = int((self._end - self._first)[self._covered].min(initial=len(bins_hz)))

    @property
    def floor_db(self) -> Floats:
        """`(bins,)`: what the latest sweep was compared with."""
        return np.broadcast_to(10 * np.log10(self._latest_floor), self._bins)

    def decide(self, levels_db: Floats) -> Cells:
        """`(channels,)`, from `(bins,)` with NaN for what is missing. It uses no later sweep."""
        power = 10 ** (levels_db / 10)
        window = self._window_bins(levels_db)
        self._latest_floor = floor = self._fixed_floor or self._floor.under(power, window)
        ratios = power / floor
        window = min(window, self._least_bins)
        over = running_means(ratios, window) > self._threshold
        loud = _in_ranges(over, self._first, self._end, window)
        missing = _in_ranges(np.isnan(ratios), self._first, self._end, 1) | ~self._covered
        return np.where(loud, BUSY, np.where(missing, UNKNOWN, IDLE)).astype(np.int8)

    def _window_bins(self, levels_db: Floats) -> int:
        """One for rtl_power's long averages; some thirty for hackrf_sweep's single FFTs."""
        steps_db = np.abs(np.diff(levels_db))
        steps_db = np.sort(steps_db[~np.isnan(steps_db)])
        if len(steps_db) < MIN_SPREAD_BINS:
            return 1
        spread_db = steps_db[len(steps_db) // 4] / QUARTILE_SIGMAS
        window = max(round(float(spread_db / NOISE_SPREAD_DB) ** 2), 1)
        return window * HANN_BINS if self._is_hackrf and window > HANN_BINS**2 else window


def _in_ranges(flags: Flags, first: Ints, end: Ints, window: int) -> Flags:
    """Whether any window that lies wholly in each range of bins is flagged."""
    before = np.append(0, np.cumsum(flags))
    last = np.clip(end - window + 1, 0, len(flags))
    return np.asarray(before[last] > before[np.minimum(first, last)])
