"""The arithmetic on every sample: clean-up, window, transform, and sums of squares."""

import cmath
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lullwatch_device.sensing.framer import Batch
from lullwatch_device.sensing.grid import Grid
from lullwatch_models.fft import Complexes, Fft
from lullwatch_models.occupancy import Floats

CHUNK_STEPS = 11  # A live block at once, and yet few enough for both buffers to stay in the cache.


class Periodogram:
    """Bins rise with frequency, and are scaled so that their energy is the power per sample."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._taper = grid.window() / np.linalg.norm(grid.window())
        self._dc_gain = float(self._taper.sum())
        self._taper[1::2] *= -1  # Moves DC to the middle, so that each channel is one run of bins.
        self._window = np.empty(2 * grid.fft_size, np.float32)
        self.cancel_image(0)

        # Each of the transform's two buffers is used again while it is free.
        self._fft = Fft(CHUNK_STEPS, grid.fft_size)
        self._samples = self._fft.output.reshape(-1)
        self._floats = self._fft.input.view(np.float32)
        self._subbands = self._floats.reshape(CHUNK_STEPS, grid.subbands, -1)
        self._runs = sliding_window_view(self._floats, 2 * grid.channel_bins, axis=1)[:, ::2]
        self._first_bins = _as_index(grid.first_bins, grid.channel_bins)
        self._ones = np.ones(2 * grid.fft_size, np.float32)
        self._last_row = 0

    def cancel_image(self, image: complex) -> None:
        """From now on, `x - image × conj(x)` is transformed.

        Turned by half the image's angle, that is just one gain on I and another on Q, which the
        window applies at no cost.
        """
        size, angle = cmath.polar(image)
        self._turn = np.complex64(cmath.rect(1, -angle / 2))
        self._window[::2], self._window[1::2] = self._taper * (1 - size), self._taper * (1 + size)

    def measure(self, batch: Batch, dc: np.complex64) -> tuple[Floats, Floats, Complexes]:
        """For each step, less `dc`: the channels' and sub-bands' energies, and the mean."""
        grid, count = self._grid, len(batch)
        channels = np.empty((count, len(grid.first_bins)), np.float32)
        subbands = np.empty((count, grid.subbands), np.float32)
        means = np.empty(count, np.complex64)
        for part in batch.parts(CHUNK_STEPS):
            rows = slice(part.first_step - batch.first_step, part.end_step - batch.first_step)
            spectra = self._spectra(part, dc)
            means[rows], steps = spectra[:, grid.fft_size // 2], len(spectra)
            np.square(spectra.view(np.float32), out=self._floats[:steps])
            self._add_up(self._subbands[:steps], subbands[rows])
            self._add_up(self._runs[:steps, self._first_bins], channels[rows])
            self._last_row = steps - 1
        means /= self._turn * self._dc_gain
        return channels, subbands, means

    def last_spectrum(self) -> Complexes:
        spectrum: Complexes = self._fft.output[self._last_row] / self._turn
        return spectrum

    def _spectra(self, batch: Batch, dc: np.complex64) -> Complexes:
        samples = self._samples[: len(batch.values) // 2]
        floats = samples.view(np.float32)
        floats[:] = batch.values
        samples -= dc
        samples *= self._turn
        np.multiply(batch.windows(floats), self._window, out=self._floats[: len(batch)])
        return self._fft.run(len(batch))

    def _add_up(self, squares: Floats, out: Floats) -> None:
        # BLAS is several times quicker than `sum` on such short runs.
        np.matmul(squares, self._ones[: squares.shape[2]], out=out)


def _as_index(first_bins: tuple[int, ...], width: int) -> slice | NDArray[Any]:
    """A slice if the channels are evenly spaced, which saves copying their bins."""
    step = max(first_bins[1] - first_bins[0], width) if len(first_bins) > 1 else width
    even = range(first_bins[0], first_bins[-1] + 1, step)
    return slice(even.start, even.stop, step) if tuple(even) == first_bins else np.array(first_bins)
