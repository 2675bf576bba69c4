"""Turns raw samples into the energy in each channel and sub-band, step by step."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lullwatch_device.sensing.cleanup import DcOffset, IqImage
from lullwatch_device.sensing.fft import Fft
from lullwatch_device.sensing.framer import BATCH_STEPS, Batch
from lullwatch_device.sensing.grid import Grid
from lullwatch_device.sensing.screening import Screen
from lullwatch_device.sensing.steps import BLANKED, CLIPPED, GOOD, LOST, Steps
from lullwatch_device.sources.base import SampleFormat
from lullwatch_models.occupancy import Flags, Floats

# No receiver gives energies outside this range, and the floor's sums would leave that of float32.
MIN_ENERGY, MAX_ENERGY = 1e-25, 1e25
IMAGE_BATCHES = 4  # Between measurements of the image, which hardly changes.


class Spectrometer:
    def __init__(self, grid: Grid, sample_format: SampleFormat) -> None:
        self._grid = grid
        self._screen = Screen(sample_format, grid.fft_size)
        self._dc = DcOffset(sample_format.zero * (1 + 1j))
        self._image = IqImage(grid.subband_bins)
        self._dc_residues = np.full(BATCH_STEPS, np.nan, np.complex64)

        # Scaled so that a bin's energy is the noise power per sample. Alternating signs move DC
        # to the middle bin, which makes every channel one run of bins.
        window = grid.window() / np.linalg.norm(grid.window())
        self._dc_gain = float(window.sum())
        window[1::2] *= -1
        self._window = np.repeat(window, 2)

        longest = grid.window_start(BATCH_STEPS) + 2 * grid.fft_size
        self._samples = np.zeros(longest, np.complex64)
        self._fft = Fft(BATCH_STEPS + 2, grid.fft_size)
        self._mirror = self._fft.input.reshape(
            -1
        )  # Free until the windows go in, and in the cache.
        bins = self._fft.output.view(np.float32)
        self._subband_bins = bins.reshape(len(bins), grid.subbands, -1)
        self._bins_from = sliding_window_view(bins, 2 * grid.channel_bins, axis=1)[:, ::2]
        self._first_bins = np.array(grid.first_bins)

    def measure(self, batch: Batch, blanked: Flags | None) -> Steps:
        """`blanked` is `(1 + steps,)`, and begins with the step before the batch."""
        with np.errstate(all="ignore"):  # A float file may hold anything.
            steps = self._lost(batch) if batch.values is None else self._read(batch, batch.values)
            if blanked is not None:
                # A window reaches back into the step before, and our own signal may clip it there.
                spilt = blanked[:-1] & (steps.conditions == CLIPPED)
                steps.conditions[blanked[1:] | spilt] = BLANKED
            if batch.values is not None:
                self._learn(batch.first_step, steps.conditions == GOOD)
        return steps

    def _lost(self, batch: Batch) -> Steps:
        self._dc_residues[:] = np.nan
        return Steps(
            np.full(len(batch), LOST, np.uint8),
            np.zeros((len(batch), len(self._first_bins)), np.float32),
            np.zeros((len(batch), self._grid.subbands), np.float32),
        )

    def _read(self, batch: Batch, values: NDArray[Any]) -> Steps:
        count = len(batch)
        conditions = self._screen.conditions(values, self._windows(batch, values))
        windows = self._windows(batch, self._clean(values))
        np.multiply(windows, self._window, out=self._fft.input[:count].view(np.float32))
        self._fft.run(count)
        channels = _energy(self._bins_from[:count, self._first_bins])
        subbands = _energy(self._subband_bins[:count])
        if not (subbands.min() > MIN_ENERGY and subbands.max() < MAX_ENERGY):
            unreadable = ~((subbands > MIN_ENERGY) & (subbands < MAX_ENERGY)).all(axis=1)
            conditions[unreadable] = LOST
            channels[unreadable] = subbands[unreadable] = 0
        return Steps(conditions, channels, subbands)

    def _clean(self, values: NDArray[Any]) -> Floats:
        samples, mirror = self._samples[: len(values) // 2], self._mirror[: len(values) // 2]
        cleaned = samples.view(np.float32)
        cleaned[:] = values
        samples -= np.complex64(self._dc.value)
        np.conjugate(samples, out=mirror)
        mirror *= np.complex64(self._image.value)
        cleaned -= mirror.view(np.float32)
        return cleaned

    def _windows(self, batch: Batch, values: NDArray[Any]) -> NDArray[Any]:
        """Cuts `values` into `(steps, 2 × fft_size)`, without a copy if the steps are even."""
        grid, size = self._grid, values.itemsize
        if grid.step_samples.denominator == 1 and batch.first_step > 0:
            strides = (2 * grid.step_samples.numerator * size, size)
            return np.ndarray((len(batch), 2 * grid.fft_size), values.dtype, values, 0, strides)
        starts = grid.window_starts(batch.first_step, batch.end_step)
        return np.asarray(sliding_window_view(values, 2 * grid.fft_size)[2 * (starts - starts[0])])

    def _learn(self, first_step: int, good: Flags) -> None:
        spectra = self._fft.output[: len(good)]
        first = first_step % BATCH_STEPS
        end = first + len(good)
        self._dc_residues[first:end] = np.where(good, spectra[:, self._grid.fft_size // 2], np.nan)
        if end == BATCH_STEPS:
            self._dc.update(self._dc_residues[~np.isnan(self._dc_residues)] / self._dc_gain)
            if good[-1] and first_step // BATCH_STEPS % IMAGE_BATCHES == 0:
                self._image.update(spectra[-1])


def _energy(bins: Floats) -> Floats:
    """Sums the squares over the last axis of `(steps, groups, I and Q of each bin)`."""
    energy: Floats = np.einsum("ijk,ijk->ij", bins, bins)
    return energy
