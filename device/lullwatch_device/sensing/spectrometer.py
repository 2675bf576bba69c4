"""Turns raw samples into the energy in each channel and sub-band, step by step."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lullwatch_device.sensing.cleanup import DcOffset, IqImage
from lullwatch_device.sensing.fft import Fft
from lullwatch_device.sensing.grid import Grid
from lullwatch_device.sensing.screening import Screen
from lullwatch_device.sensing.steps import BLANKED, CLIPPED, GOOD, LOST, Steps
from lullwatch_device.sources.base import SampleFormat
from lullwatch_models.occupancy import Flags, Floats

BATCH_STEPS = 32  # The most that is transformed at once. The clean-up learns after each batch.


class Spectrometer:
    def __init__(self, grid: Grid, sample_format: SampleFormat) -> None:
        self._grid = grid
        self._screen = Screen(sample_format, grid.fft_size)
        self._is_float = sample_format.dtype.kind == "f"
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
        self._samples, self._mirror = np.zeros((2, longest), np.complex64)
        self._fft = Fft(BATCH_STEPS, grid.fft_size)
        bins = self._fft.output.view(np.float32)
        self._subband_bins = bins.reshape(BATCH_STEPS, grid.subbands, -1)
        self._bins_from = sliding_window_view(bins, 2 * grid.channel_bins, axis=1)[:, ::2]
        self._first_bins = np.array(grid.first_bins)

    def measure(
        self, values: NDArray[Any], first_step: int, end_step: int, blanked: Flags | None
    ) -> Steps:
        """Measures steps that lie between two multiples of `BATCH_STEPS`.

        `values` holds I and Q in turn, from the first window's start to the last one's end.
        `blanked` is `(1 + steps,)`, and begins with the step before the first.
        """
        count = end_step - first_step
        conditions = self._screen.conditions(values, self._windows(values, first_step, end_step))
        with np.errstate(all="ignore"):  # A float file may hold anything.
            windows = self._windows(self._clean(values), first_step, end_step)
            np.multiply(windows, self._window, out=self._fft.input[:count].view(np.float32))
            self._fft.run(count)
            steps = Steps(
                conditions,
                _energy(self._bins_from[:count, self._first_bins]),
                _energy(self._subband_bins[:count]),
            )
            if self._is_float:
                readable = np.isfinite(steps.subbands.sum(axis=1)) & steps.subbands.any(axis=1)
                conditions[~readable] = LOST
                steps.channels[~readable] = steps.subbands[~readable] = 0
            if blanked is not None:
                # A window reaches back into the step before, and our own signal may clip it there.
                conditions[blanked[1:] | (blanked[:-1] & (conditions == CLIPPED))] = BLANKED
            self._learn(first_step, conditions == GOOD)
        return steps

    def _clean(self, values: NDArray[Any]) -> Floats:
        samples, mirror = self._samples[: len(values) // 2], self._mirror[: len(values) // 2]
        cleaned = samples.view(np.float32)
        cleaned[:] = values
        samples -= np.complex64(self._dc.value)
        np.conjugate(samples, out=mirror)
        mirror *= np.complex64(self._image.value)
        cleaned -= mirror.view(np.float32)
        return cleaned

    def _windows(self, values: NDArray[Any], first_step: int, end_step: int) -> NDArray[Any]:
        """Cuts `values` into `(steps, 2 × fft_size)`, without a copy if the steps are even."""
        grid, size = self._grid, values.itemsize
        if grid.step_samples.denominator == 1 and first_step > 0:
            shape = (end_step - first_step, 2 * grid.fft_size)
            strides = (2 * grid.step_samples.numerator * size, size)
            return np.ndarray(shape, values.dtype, values.data, strides=strides)
        starts = grid.window_starts(first_step, end_step)
        return sliding_window_view(values, 2 * grid.fft_size)[2 * (starts - starts[0])]

    def _learn(self, first_step: int, good: Flags) -> None:
        spectra = self._fft.output[: len(good)]
        first = first_step % BATCH_STEPS
        end = first + len(good)
        self._dc_residues[first:end] = np.where(good, spectra[:, self._grid.fft_size // 2], np.nan)
        if end == BATCH_STEPS:
            self._dc.update(self._dc_residues[~np.isnan(self._dc_residues)] / self._dc_gain)
            self._dc_residues[:] = np.nan
            if good[-1]:
                self._image.update(spectra[-1])

    def skip(self) -> None:
        """Forgets a batch that a gap has cut short."""
        self._dc_residues[:] = np.nan


def _energy(bins: Floats) -> Floats:
    """Sums the squares over the last axis of `(steps, groups, I and Q of each bin)`."""
    energy: Floats = np.einsum("ijk,ijk->ij", bins, bins)
    return energy
