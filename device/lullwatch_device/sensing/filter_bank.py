"""Where in the spectrum each channel lies, given the error of the receiver's crystal."""

import math

import numpy as np

from lullwatch_device.config.channels import Channels
from lullwatch_device.sensing.grid import Grid
from lullwatch_device.values.stream import Capture, Crystal
from lullwatch_models.occupancy import Floats

TOLERANCE = 0.25  # Of a channel's width. This far off, a signal loses 1.2 dB at the most.
LEAST_INSIDE = 0.8  # Of a channel, in the pass band. Signals keep clear of a channel's edges.


class FilterBank:
    """A filter is a run of bins, one channel wide, whose energy is measured.

    The first filters are the channels, where the crystal's estimated error puts them. The others
    tile the capture, overlapping by half. They are in use only while that error is in doubt: a
    channel is then busy if there is a signal anywhere that the channel could be.
    """

    def __init__(self, grid: Grid, capture: Capture, channels: Channels) -> None:
        self._grid = grid
        self._center_hz = capture.center_hz
        self.channels_hz = np.array(channels.centers_hz, np.float64)
        self._width_hz = channels.width_hz
        self._pitch = max(1, grid.channel_bins // 2)
        self.channels = len(channels)
        tiles = np.arange(0, grid.fft_size - grid.channel_bins + 1, self._pitch)
        self.first_bins = np.concatenate([np.zeros(self.channels), tiles]).astype(np.int32)
        """Bins rise with frequency, and DC is bin `fft_size // 2`."""
        self.nearby = np.zeros((self.channels, 2), np.int32)
        """For each channel, the first and the end of the tiling filters where it could be."""
        self.unheard = np.zeros(self.channels, np.uint8)
        """The channels that lie outside the receiver's pass band."""
        self.in_use = self.channels
        self.allow_for(Crystal())

    def allow_for(self, crystal: Crystal) -> None:
        grid, channels = self._grid, self.channels
        self.crystal = crystal
        bin_hz = grid.sample_rate_hz / grid.fft_size
        # The tuner and the sample clock both run fast by the crystal's error.
        offsets_hz = self.channels_hz / (1 + crystal.error_ppm / 1e6) - self._center_hz
        first = np.floor(grid.fft_size // 2 + offsets_hz / bin_hz - grid.channel_bins / 2 + 1)
        self.first_bins[:channels] = first = first.clip(0, grid.fft_size - grid.channel_bins)

        doubt_hz = crystal.doubt_ppm / 1e6 * abs(self._center_hz)
        if doubt_hz <= TOLERANCE * self._width_hz:
            self.in_use = channels
            return
        self.in_use = len(self.first_bins)
        reach = math.ceil(doubt_hz / bin_hz)
        ends = np.rint((first[:, None] + [-reach, reach]) / self._pitch) + np.array([0, 1])
        self.nearby[:] = (channels + ends).clip(channels, self.in_use)

    def keep_within(self, low_subbands: float, high_subbands: float) -> None:
        """Takes the edges of the pass band."""
        first, bins = self.first_bins[: self.channels], self._grid.channel_bins
        low, high = (self._grid.subband_bins * edge for edge in (low_subbands, high_subbands))
        inside = np.minimum(first + bins, high) - np.maximum(first, low)
        self.unheard[:] = inside < LEAST_INSIDE * bins

    def energies(self, subbands: Floats) -> Floats:
        """Each filter's share of these, if a sub-band's bins follow the slope to its neighbours."""
        grid = self._grid
        middles = (np.arange(grid.subbands) + 0.5) * grid.subband_bins - 0.5
        bins = np.interp(np.arange(grid.fft_size), middles, subbands).reshape(grid.subbands, -1)
        bins *= (subbands / bins.sum(axis=1))[:, None]
        below = np.concatenate([[0], np.cumsum(bins)])
        return np.asarray(below[self.first_bins + grid.channel_bins] - below[self.first_bins])
